//go:build linux

package lab

import (
	"bufio"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// The ranges that clients connect from. Each connection picks an address, so stickiness does not pin them all to one Node.
var (
	Office    = netip.MustParsePrefix("203.0.113.0/24")
	Elsewhere = netip.MustParsePrefix("198.51.100.0/24")
	// Neighbours are the private addresses of other customers in the region, and OthersBalancers those of their NodeBalancers.
	Neighbours      = netip.MustParsePrefix("192.168.200.0/24")
	OthersBalancers = netip.MustParsePrefix("192.168.255.128/25")
)

const (
	// requestTimeout is long, so that a busy machine loses no request.
	requestTimeout = 15 * time.Second
	// blockedTimeout is how long a request that must not be answered waits. It covers a repeated SYN.
	blockedTimeout = 2 * time.Second
	batchSize      = 60
)

// Target is where requests go, and how.
type Target struct {
	Address netip.AddrPort
	From    netip.Prefix
	TLS     bool
	UDP     bool
}

// OverUDP returns the target with a datagram for each request.
func (t Target) OverUDP() Target {
	t.UDP = true
	return t
}

// OverTLS returns the target with TLS on.
func (t Target) OverTLS() Target {
	t.TLS = true
	return t
}

// FromElsewhere returns the target with clients that are outside the Office range.
func (t Target) FromElsewhere() Target {
	t.From = Elsewhere
	return t
}

// Answer is what both ends saw of one request.
type Answer struct {
	// Pod answered for Service. It saw the address Peer, from the PROXY header if there was one, and this X-Forwarded-For.
	Pod, Service, Peer, ForwardedFor string
	// Client is the address that the request came from, and Certificate the common name that it was shown.
	Client, Certificate string `json:"-"`
}

// Check says whether an answer is the right one. A wrong one counts as lost.
type Check func(Answer) bool

// Via checks that a request entered the cluster through a Node, whose address the pod then sees. Under Local it does not.
func Via(node *Node) Check {
	return func(a Answer) bool { return slices.Contains(node.addresses(), a.Peer) || a.Peer == node.podAddress(1) }
}

// Send sends a batch of requests, each on a connection of its own. None may be lost.
func (l *Lab) Send(label string, target Target, checks ...Check) {
	l.sendBatch(l.newTally(label), target, requestTimeout, checks)
}

// SendBlocked sends a batch of requests, of which none may be answered.
func (l *Lab) SendBlocked(label string, target Target) {
	t := l.newTally(label)
	t.goal, t.unwanted = allLost, true
	l.sendBatch(t, target, blockedTimeout, nil)
}

// SendLossy sends a batch of requests, of which some must be lost and some answered.
func (l *Lab) SendLossy(label string, target Target) {
	t := l.newTally(label)
	t.goal = partLost
	l.sendBatch(t, target, blockedTimeout, nil)
}

// Answers sends one request, which is not counted, and reports whether it gets the right answer.
func (l *Lab) Answers(target Target, checks ...Check) bool {
	return l.request(target, blockedTimeout, checks) == nil
}

// WaitAnswer sends requests, which are not counted, until one gets the right answer.
func (l *Lab) WaitAnswer(target Target, checks ...Check) {
	l.Eventually(func() error { return l.request(target, blockedTimeout, checks) })
}

// WaitNoneLost sends batches of requests, which are not counted, until a whole batch is answered.
func (l *Lab) WaitNoneLost(target Target) {
	l.Until(target.Address.String()+" answers every request", func() bool {
		var lost atomic.Bool
		probeAll([]Target{target}, func(target Target) {
			if l.request(target, blockedTimeout, nil) != nil {
				lost.Store(true)
			}
		})
		return !lost.Load()
	})
}

func (l *Lab) sendBatch(t *tally, target Target, timeout time.Duration, checks []Check) {
	var requests sync.WaitGroup
	for range batchSize {
		requests.Go(func() { t.count(l.request(target, timeout, checks)) })
	}
	requests.Wait()
}

// request sends one request on a new connection. Nothing is ever retried.
func (l *Lab) request(target Target, timeout time.Duration, checks []Check) error {
	answer, err := l.exchange(target, timeout)
	for _, check := range checks {
		if err == nil && !check(answer) {
			err = fmt.Errorf("wrong answer: %+v", answer)
		}
	}
	return err
}

func (l *Lab) exchange(target Target, timeout time.Duration) (answer Answer, err error) {
	conn, err := l.connect(target, timeout)
	if err != nil {
		return answer, err
	}
	defer conn.Close()
	if !target.UDP {
		answer, _, err = conn.get(timeout)
		return answer, err
	}
	reply, err := exchangeDatagrams(conn, []byte("hello"), timeout)
	if err == nil {
		err = json.Unmarshal(reply, &answer)
	}
	return answer, err
}

type connection struct {
	net.Conn
	reader *bufio.Reader
	client netip.Addr
}

func (l *Lab) connect(target Target, timeout time.Duration) (*connection, error) {
	from := target.From.Addr().As4()
	from[3] += byte(1 + rand.IntN(1<<(32-target.From.Bits())-2))
	network, dialer := "tcp4", net.Dialer{LocalAddr: &net.TCPAddr{IP: from[:]}, Timeout: timeout}
	if target.UDP {
		network, dialer.LocalAddr = "udp4", &net.UDPAddr{IP: from[:]}
	}
	conn, err := dialer.DialContext(l.ctx, network, target.Address.String())
	if err != nil {
		return nil, err
	}
	if target.TLS {
		// The scenario checks which certificate is served.
		conn = tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
	}
	return &connection{Conn: conn, reader: bufio.NewReader(conn), client: netip.AddrFrom4(from)}, nil
}

// get sends a request, and reports whether the server asked to close the connection after it.
func (c *connection) get(timeout time.Duration) (answer Answer, last bool, err error) {
	if err := c.SetDeadline(time.Now().Add(timeout)); err != nil {
		return answer, true, err
	}
	if _, err := io.WriteString(c, "GET / HTTP/1.1\r\nHost: lab\r\n\r\n"); err != nil {
		return answer, true, err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return answer, true, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return answer, true, errors.New(response.Status)
	}
	answer.Client = c.client.String()
	if secure, ok := c.Conn.(*tls.Conn); ok {
		answer.Certificate = secure.ConnectionState().PeerCertificates[0].Subject.CommonName
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer, response.Close, err
}
