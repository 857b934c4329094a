package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/acceptance"
)

// object is a JSON object to send.
type object = map[string]any

type (
	value = acceptance.Value
	reply = acceptance.Reply
)

func texts(items []value, path string) []string { return acceptance.Texts(items, path) }

// The versions of the API.
const stable, beta = "v4", "v4beta"

type request struct {
	method, path string
	body         any
	filter       object
	// version is that of the check if it is empty, and token the main one.
	version, token string
}

// send repeats a request for as long as the API says that it is throttled or busy.
func (a *account) send(ctx context.Context, r request) (answer reply, err error) {
	_ = a.Poll(ctx, func() bool {
		answer, err = a.sendOnce(ctx, r)
		return err != nil || answer.Status != http.StatusTooManyRequests && !strings.Contains(answer.Text("errors"), "Linode busy")
	})
	return answer, err
}

func (a *account) sendOnce(ctx context.Context, r request) (reply, error) {
	header := http.Header{"Authorization": {"Bearer " + cmp.Or(r.token, a.token)}}
	if r.filter != nil {
		filter, err := json.Marshal(r.filter)
		if err != nil {
			return reply{}, err
		}
		header.Set("X-Filter", string(filter))
	}
	return acceptance.Request{
		Method: r.method, Endpoint: strings.TrimRight(a.url, "/") + "/" + cmp.Or(r.version, a.version), Path: r.path,
		Header: header, Body: r.body, ErrorField: "errors",
	}.Send(ctx)
}

// fetch is send for a request that has to succeed.
func (a *account) fetch(ctx context.Context, r request) (reply, error) {
	return acceptance.Succeeded(a.send(ctx, r))
}

// fetchAll reads every page of a list.
func (a *account) fetchAll(ctx context.Context, r request) (items []value, err error) {
	path := r.path
	for page := 1; ; page++ {
		r.method, r.path = http.MethodGet, fmt.Sprintf("%s?page_size=500&page=%d", path, page)
		answer, err := a.fetch(ctx, r)
		if err != nil {
			return nil, err
		}
		items = append(items, answer.At("data").List()...)
		if pages, _ := strconv.Atoi(answer.Text("pages")); page >= pages {
			return items, nil
		}
	}
}
