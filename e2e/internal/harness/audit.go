package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

// Request is one call that the binary made to the Kubernetes API.
type Request struct {
	User      string
	Verb      string
	Resource  string // with any subresource: "nodes/status"
	Namespace string
	Name      string
	Code      int
	Received  time.Time
}

func (r Request) String() string {
	return fmt.Sprintf("%s %s %s: %d", r.Verb, r.Resource, path.Join(r.Namespace, r.Name), r.Code)
}

// Requests is a part of the audit log.
type Requests []Request

// Where keeps the requests that match.
func (rs Requests) Where(match func(Request) bool) Requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r Request) bool { return !match(r) })
}

// On keeps the requests for a resource or one of its subresources.
func (rs Requests) On(resource string) Requests {
	return rs.Where(func(r Request) bool { return r.Resource == resource || path.Dir(r.Resource) == resource })
}

// By keeps one installation's requests.
func (rs Requests) By(in *Install) Requests {
	return rs.Where(func(r Request) bool { return r.User == in.User })
}

// Unused returns the grants that no request needed.
func (rs Requests) Unused(grants []Grant) []Grant {
	return slices.DeleteFunc(slices.Clone(grants), func(g Grant) bool {
		return slices.ContainsFunc(rs, func(r Request) bool {
			return r.Code != http.StatusForbidden && r.Verb == g.Verb && r.Resource == g.Resource &&
				(g.Namespace == "" || g.Namespace == r.Namespace) && (g.Name == "" || g.Name == r.Name)
		})
	})
}

// Named keeps the requests for objects of one name.
func (rs Requests) Named(name string) Requests {
	return rs.Where(func(r Request) bool { return r.Name == name })
}

// Verb keeps the requests with one of the verbs.
func (rs Requests) Verb(verbs ...string) Requests {
	return rs.Where(func(r Request) bool { return slices.Contains(verbs, r.Verb) })
}

// Writes drops the reads, and the reviews, which store nothing.
func (rs Requests) Writes() Requests {
	return rs.Verb("create", "update", "patch", "delete", "deletecollection").
		Where(func(r Request) bool { return !strings.HasSuffix(r.Resource, "reviews") })
}

// Forbidden keeps the requests that RBAC refused.
func (rs Requests) Forbidden() Requests {
	return rs.Where(func(r Request) bool { return r.Code == http.StatusForbidden })
}

// Audit returns the binary's requests during this scenario, oldest first.
func (e *Env) Audit() Requests {
	e.t.Helper()
	log, err := os.Open(e.plane.path("audit.log"))
	e.Must(err)
	defer log.Close()
	_, err = log.Seek(e.auditOffset, io.SeekStart)
	e.Must(err)
	text, err := io.ReadAll(log)
	e.Must(err)

	var requests Requests
	seen := map[string]bool{} // a watch is logged when it starts and again when it ends
	for line := range bytes.Lines(text) {
		var event auditv1.Event
		if json.Unmarshal(line, &event) != nil {
			continue // the first and last lines may have been caught half written
		}
		if event.RequestReceivedTimestamp.Time.Before(e.began) || seen[string(event.AuditID)] {
			continue
		}
		seen[string(event.AuditID)] = true
		request := Request{User: event.User.Username, Verb: event.Verb, Resource: event.RequestURI, Received: event.RequestReceivedTimestamp.Time}
		if ref := event.ObjectRef; ref != nil {
			request.Resource, request.Namespace, request.Name = path.Join(ref.Resource, ref.Subresource), ref.Namespace, ref.Name
		}
		if event.ResponseStatus != nil {
			request.Code = int(event.ResponseStatus.Code)
		}
		requests = append(requests, request)
	}
	return requests
}

// ExpectForbidden lets this scenario pass although RBAC refuses requests for the resource.
func (e *Env) ExpectForbidden(resource string) {
	e.mayBeForbidden = append(e.mayBeForbidden, resource)
}

func (e *Env) checkAudit() {
	unexpected := e.Audit().Forbidden().Where(func(r Request) bool { return !slices.Contains(e.mayBeForbidden, r.Resource) })
	if len(unexpected) > 0 {
		e.t.Errorf("the chart does not grant what the binary asked for: %v",
			slices.CompactFunc(unexpected, func(a, b Request) bool { return a.String() == b.String() }))
	}
}
