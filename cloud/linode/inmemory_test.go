package linode_test

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

// serveInMemory points the provider at the simulator through pipes, since a fake clock cannot wait on a socket.
// The provider's HTTP client is a copy of the default transport.
func serveInMemory(t *testing.T, sim *linodetest.Server) {
	// Without it every call would happen at one instant, and any cached read would count as fresh.
	sim.SetLatency(time.Millisecond)
	listener := &pipeListener{accepted: make(chan net.Conn), closed: make(chan struct{})}
	server, original := &http.Server{Handler: sim, ReadHeaderTimeout: time.Hour}, http.DefaultTransport
	go func() { _ = server.Serve(listener) }()
	http.DefaultTransport = &http.Transport{DialContext: listener.dial}
	t.Cleanup(func() {
		http.DefaultTransport = original
		require.NoError(t, server.Close())
	})

	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "LINODE_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("LINODE_URL", "http://simulator.invalid")
	t.Setenv("LINODE_REGION", linodetest.Region)
	t.Setenv("LINODE_API_TOKEN", sim.Token())
	t.Setenv("LINODE_API_TOKEN_FILE", filepath.Join(t.TempDir(), "absent"))
}

type pipeListener struct {
	accepted chan net.Conn
	closed   chan struct{}
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case l.accepted <- server:
		return client, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	close(l.closed)
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "simulator"} }
