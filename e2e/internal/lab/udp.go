//go:build linux

package lab

import (
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

const largestDatagram = 1024

// udpPort plays a NodeBalancer's UDP port, which HAProxy cannot. Each datagram goes to the next backend,
// and one reply comes back. No backend is checked, and none has a mode.
type udpPort struct {
	host     *host
	socket   net.PacketConn
	backends atomic.Pointer[[]string]
}

// followUDP opens and closes the NodeBalancer's UDP ports, and gives each its backends.
func (b *nodeBalancer) followUDP(address string, configs []linodetest.Config) error {
	configs = slices.DeleteFunc(slices.Clone(configs), func(config linodetest.Config) bool { return config.Protocol != "udp" })
	for number, port := range b.udpPorts {
		if !slices.ContainsFunc(configs, func(config linodetest.Config) bool { return config.Port == number }) {
			delete(b.udpPorts, number)
			if err := port.socket.Close(); err != nil {
				return err
			}
		}
	}
	for _, config := range configs {
		if port, open := b.udpPorts[config.Port]; open {
			port.backends.Store(new(config.Addresses()))
			continue
		}
		socket, err := b.host.listenUDP(fmt.Sprint(address, ":", config.Port))
		if err != nil {
			return err
		}
		port := &udpPort{host: b.host, socket: socket}
		port.backends.Store(new(config.Addresses()))
		b.udpPorts[config.Port] = port
		go port.serve()
	}
	return nil
}

// serve runs until the socket is closed.
func (p *udpPort) serve() {
	for turn := 0; ; turn++ {
		datagram := make([]byte, largestDatagram)
		size, client, err := p.socket.ReadFrom(datagram)
		if err != nil {
			return
		}
		if backends := *p.backends.Load(); len(backends) > 0 {
			// An error here is the client's lost request.
			go func() { _ = p.forward(datagram[:size], client, backends[turn%len(backends)]) }()
		}
	}
}

func (p *udpPort) forward(datagram []byte, client net.Addr, backend string) error {
	var conn net.Conn
	err := p.host.do(func() (err error) {
		conn, err = net.Dial("udp4", backend)
		return err
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	reply, err := exchangeDatagrams(conn, datagram, requestTimeout)
	if err == nil {
		_, err = p.socket.WriteTo(reply, client)
	}
	return err
}

// exchangeDatagrams sends one datagram, and returns the reply.
func exchangeDatagrams(conn net.Conn, datagram []byte, timeout time.Duration) ([]byte, error) {
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return nil, err
	}
	if _, err := conn.Write(datagram); err != nil {
		return nil, err
	}
	reply := make([]byte, largestDatagram)
	size, err := conn.Read(reply)
	return reply[:size], err
}

func (h *host) listenUDP(address string) (socket net.PacketConn, err error) {
	err = h.do(func() (err error) {
		socket, err = net.ListenPacket("udp4", address)
		return err
	})
	return socket, err
}
