package acceptance

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Request is one call of an API.
type Request struct {
	Method, Endpoint, Path string
	Header                 http.Header
	Body                   any
	// ErrorField is where a reply has the API's own kind of error.
	ErrorField string
}

// Reply is the answer to a [Request].
type Reply struct {
	Value
	Status int
	Header http.Header

	request, problem string
}

// OK reports whether the API said yes.
func (r Reply) OK() bool { return r.Status/100 == 2 }

// Refused reports whether the API itself said no, and so changed nothing.
func (r Reply) Refused() bool { return r.Status/100 == 4 && r.problem != "" }

func (r Reply) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s answered %d %s", r.request, r.Status, r.problem))
}

// Send makes the call once.
func (r Request) Send(ctx context.Context) (Reply, error) {
	if r.Method != http.MethodGet {
		// An interrupt waits for the reply, which names what there is to clean up.
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	out, err := r.encode(ctx)
	if err != nil {
		return Reply{}, err
	}
	response, err := http.DefaultClient.Do(out)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()

	answer := Reply{request: r.Method + " " + r.Path, Status: response.StatusCode, Header: response.Header}
	if answer.Status == http.StatusNoContent {
		return answer, nil
	}
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber()
	if err := decoder.Decode(&answer.JSON); err != nil {
		return answer, fmt.Errorf("%s, and not in JSON: %w", answer, err)
	}
	if problem := answer.At(r.ErrorField); len(problem.List()) > 0 || problem.Text("code") != "" {
		answer.problem = fmt.Sprint(problem.JSON)
	}
	return answer, nil
}

func (r Request) encode(ctx context.Context) (out *http.Request, err error) {
	var body []byte
	if r.Body != nil {
		if body, err = json.Marshal(r.Body); err != nil {
			return nil, err
		}
	}
	out, err = http.NewRequestWithContext(ctx, r.Method, strings.TrimRight(r.Endpoint, "/")+r.Path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	out.Header = r.Header.Clone()
	out.Header.Set("Content-Type", "application/json")
	return out, nil
}

// Succeeded turns a reply that is not a yes into an error.
func Succeeded(answer Reply, err error) (Reply, error) {
	if err == nil && !answer.OK() {
		err = fmt.Errorf("%s", answer)
	}
	return answer, err
}
