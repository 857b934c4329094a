// Command web takes the place of nginx in make cluster. It answers as the lab's pods do, and shuts down in good order.
package main

import (
	"context"
	"encoding/json"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

func main() {
	terminating, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", ":80")
	if err != nil {
		log.Fatal(err)
	}
	context.AfterFunc(terminating, func() { listener.Close() })

	var connections sync.WaitGroup
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if terminating.Err() != nil {
				w.Header().Set("Connection", "close")
			}
			// An error here is the client's lost request.
			_ = json.NewEncoder(w).Encode(map[string]string{"Pod": os.Getenv("HOSTNAME"), "Service": "web"})
		}),
		ReadTimeout: 15 * time.Second,
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				connections.Add(1)
			case http.StateClosed:
				connections.Done()
			}
		},
	}
	log.Print(server.Serve(listener))
	// Shutdown would close idle connections, on which a request may be under way.
	connections.Wait()
}
