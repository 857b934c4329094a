package simulator

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
)

// RoundTrip answers a request in process, whatever its host, so that a Front can be a client's transport under
// testing/synctest. As on a network, a client that gives up does not stop what it has sent.
func (f *Front) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := readBody(r)
	if err = errors.Join(err, r.Context().Err()); err != nil {
		return nil, err
	}
	sent, answered := r.Clone(r.Context()), make(chan Reply, 1)
	go func() { answered <- f.serve(sent, body) }()

	var reply Reply
	select {
	case reply = <-answered:
	case <-r.Context().Done():
	}
	switch {
	case r.Context().Err() != nil:
		return nil, r.Context().Err()
	case reply.Status == 0:
		return nil, io.ErrUnexpectedEOF
	}
	recorder := httptest.NewRecorder()
	reply.write(recorder)
	response := recorder.Result()
	response.Request = r
	return response, nil
}

func readBody(r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	body, err := io.ReadAll(r.Body)
	return body, errors.Join(err, r.Body.Close())
}
