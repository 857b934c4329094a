package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/acceptance"
)

// The collections in which the suite creates things.
const (
	balancers    = "/load_balancers"
	servers      = "/servers"
	primaryIPs   = "/primary_ips"
	certificates = "/certificates"
	networks     = "/networks"
)

const (
	// tagLabel holds the run's tag on all that it creates.
	tagLabel = "mooring-test"
	command  = "make acceptance PROVIDER=hetzner"
)

type (
	object = map[string]any
	value  = acceptance.Value
	reply  = acceptance.Reply
)

// target is where the suite runs. The read-only token, the domain and Robot's login may be empty.
type target struct {
	endpoint, token, readOnlyToken          string
	location, serverType, domain            string
	robotEndpoint, robotUser, robotPassword string
}

// project is one run's view of a project. It writes only to what the run has created.
type project struct {
	target
	*acceptance.Run
	billed map[string]int // by collection
	// worker and network are created by the first check that needs them, for all.
	worker, network thing
}

func newProject(at target, out io.Writer) *project {
	p := &project{target: at, billed: map[string]int{}}
	p.Run = acceptance.NewRun(acceptance.API{
		Collections: []string{balancers, servers, primaryIPs, certificates, networks},
		NameField:   "name",
		HasTag:      func(_ string, item value) bool { return item.Text("labels."+tagLabel) == p.Tag },
		List:        p.fetchAll,
		Delete:      p.destroy,
		Command:     command,
	}, out)
	return p
}

func (p *project) send(ctx context.Context, method, path string, body any) (reply, error) {
	return p.sendAs(ctx, p.token, acceptance.Request{Method: method, Path: path, Body: body})
}

// sendAs repeats a request for as long as the API says that it is throttled.
func (p *project) sendAs(ctx context.Context, token string, r acceptance.Request) (answer reply, err error) {
	r.Endpoint, r.ErrorField, r.Header = p.endpoint, "error", http.Header{"Authorization": {"Bearer " + token}}
	_ = p.Poll(ctx, func() bool {
		answer, err = r.Send(ctx)
		return err != nil || answer.Status != http.StatusTooManyRequests
	})
	return answer, err
}

// fetchAll reads every page of a list. The path may have a query.
func (p *project) fetchAll(ctx context.Context, path string) (items []value, err error) {
	path, query, _ := strings.Cut(path, "?")
	for page := 1; page > 0; {
		pagePath := strings.TrimSuffix(fmt.Sprintf("%s?per_page=50&page=%d&%s", path, page, query), "&")
		answer, err := acceptance.Succeeded(p.send(ctx, http.MethodGet, pagePath, nil))
		if err != nil {
			return nil, err
		}
		items = append(items, answer.At(path[strings.LastIndex(path, "/")+1:]).List()...)
		page, _ = strconv.Atoi(answer.Text("meta.pagination.next_page")) // The last page has none.
	}
	return items, nil
}

// singular is the field that holds one item of a collection.
func singular(collection string) string { return strings.TrimSuffix(collection[1:], "s") }

// create marks a new resource as the run's, and keeps to the cost that was announced.
func (p *project) create(ctx context.Context, token, collection string, fields object) (reply, error) {
	if most, billed := allowance()[collection]; billed && p.billed[collection] >= most {
		return reply{}, fmt.Errorf("the run has created the %d of %s that it announced", most, collection)
	}
	body := with(object{"name": p.NextName()}, fields)
	labels, _ := fields["labels"].(object)
	body["labels"] = with(labels, object{tagLabel: p.Tag})

	answer, err := p.sendAs(ctx, token, acceptance.Request{Method: http.MethodPost, Path: collection, Body: body})
	if answer.Refused() {
		return answer, err
	}
	p.billed[collection]++
	if id := answer.At(singular(collection)).Text("id"); answer.OK() && id != "" {
		p.Created(acceptance.Made{Path: collection + "/" + id})
	} else {
		p.MayHaveCreated(fmt.Sprint(body["name"]))
	}
	return answer, err
}

// destroy deletes something, and waits until that is done. If it is protected, the next attempt can succeed.
func (p *project) destroy(ctx context.Context, m acceptance.Made) (reply, error) {
	answer, err := p.send(ctx, http.MethodDelete, m.Path, nil)
	switch {
	case err != nil:
	case code(answer) == "protected":
		_, err = p.send(ctx, http.MethodPost, m.Path+"/actions/change_protection", object{"delete": false})
	case answer.OK():
		err = p.await(ctx, answer)
	}
	return answer, err
}

// await waits for the action in a reply, if it has one, to succeed.
func (p *project) await(ctx context.Context, answer reply) (err error) {
	action := answer.At("action")
	path := "/actions/" + action.Text("id")
	ended := action.Text("status") != "running" || p.Poll(ctx, func() bool {
		answer, err = acceptance.Succeeded(p.send(ctx, http.MethodGet, path, nil))
		action = answer.At("action")
		return err != nil || action.Text("status") != "running"
	})
	switch {
	case err != nil:
		return err
	case !ended:
		return fmt.Errorf("gave up waiting for the action %s", action.Text("command"))
	case action.Text("status") == "error":
		return fmt.Errorf("the action %s failed: %s", action.Text("command"), action.Text("error"))
	}
	return nil
}

func code(answer reply) string { return answer.Text("error.code") }

func with(base object, changes ...object) object {
	merged := object{}
	for _, fields := range append([]object{base}, changes...) {
		maps.Copy(merged, fields)
	}
	return merged
}
