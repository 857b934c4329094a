// Package inprocess lets tests call an HTTP handler with no socket, which testing/synctest cannot wait on.
package inprocess

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
)

// RoundTrip hands a request to a handler. An aborted reply becomes the error that a dropped connection gives.
func RoundTrip(handler http.Handler, request *http.Request) (response *http.Response, err error) {
	defer func() {
		switch aborted := recover(); aborted {
		case nil:
		case http.ErrAbortHandler:
			err = errors.Join(request.Context().Err(), io.ErrUnexpectedEOF)
		default:
			panic(aborted)
		}
	}()
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)
	return recorder.Result(), nil
}
