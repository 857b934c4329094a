package harness

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"

	"k8s.io/client-go/rest"
)

// Proxy stands before the API server, for a binary that is given its URL as --master.
// It calls before with each request, which may hold it up.
func (e *Env) Proxy(before func(*http.Request)) *httptest.Server {
	e.t.Helper()
	target, err := url.Parse(e.plane.admin.Host)
	e.Must(err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = log.New(io.Discard, "", 0)
	forward.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(e.plane.admin))
	e.Must(err)
	pair, err := tls.LoadX509KeyPair(e.plane.path("tls.crt"), e.plane.path("tls.key"))
	e.Must(err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		before(request)
		forward.ServeHTTP(w, request)
	}))
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, forward.ErrorLog
	server.StartTLS()
	e.t.Cleanup(func() {
		// Close alone would wait for the watches, which reconnect.
		_ = server.Listener.Close()
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

// Probe asks for a path as a kubelet does, with no credentials, and returns the status or 0.
func (c *CCM) Probe(path string) int {
	response, err := c.client.Get(c.url + path)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}
