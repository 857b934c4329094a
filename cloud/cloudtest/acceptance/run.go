package acceptance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// API is what a run needs of a cloud in order to clean up.
type API struct {
	// Collections are the paths under which checks create things, in the order in which those can be deleted. What is in
	// the first is deleted after each check, so that the account's limit is not met.
	Collections []string
	// NameField holds an item's name.
	NameField string
	// HasTag reports whether an item carries the run's tag other than in its name, if it can.
	HasTag func(collection string, item Value) bool
	List   func(ctx context.Context, collection string) ([]Value, error)
	Delete func(context.Context, Made) (Reply, error)
	// Command is how the user starts a run, such as "make acceptance".
	Command string
}

// Made is something that a run has created.
type Made struct {
	Path  string
	Token string // with which it was created; empty for the main one
}

// Run is one run's record of what it has created on an account.
type Run struct {
	// Tag is on all that the run creates, and starts each name.
	Tag string
	// Patience is how long it waits for anything.
	Patience time.Duration

	api   API
	out   io.Writer
	names int
	// made holds what has not been deleted yet, oldest first.
	made []Made
	// unanswered holds the names of creates that may have landed though no reply said so.
	unanswered map[string]bool
}

// NewRun returns a run with a new tag, which prints to out.
func NewRun(api API, out io.Writer) *Run {
	var random [4]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return &Run{
		Tag: fmt.Sprintf("mooring-test-%x", random), Patience: 3 * time.Minute,
		api: api, out: out, unanswered: map[string]bool{},
	}
}

// IsTag reports whether text can be the tag of a run.
func IsTag(text string) bool {
	return regexp.MustCompile(`^mooring-test-[0-9a-f]{8}$`).MatchString(text)
}

// Printf tells the user something.
func (r *Run) Printf(format string, args ...any) {
	_, _ = fmt.Fprintf(r.out, format, args...) // A closed terminal must not stop the clean-up.
}

// NextName returns a name by which the clean-up can find something.
func (r *Run) NextName() string {
	r.names++
	return fmt.Sprintf("%s-%d", r.Tag, r.names)
}

// Owns reports whether a path is that of something that the run has created, or below it.
func (r *Run) Owns(path string) bool {
	return slices.ContainsFunc(r.made, func(m Made) bool { return strings.HasPrefix(path+"/", m.Path+"/") })
}

// Created records something to delete.
func (r *Run) Created(m Made) { r.made = append(r.made, m) }

// MayHaveCreated records a create that was neither accepted nor refused. The clean-up waits for it to show.
func (r *Run) MayHaveCreated(name string) { r.unanswered[name] = true }

// Deleted records that something is gone.
func (r *Run) Deleted(path string) {
	r.made = slices.DeleteFunc(r.made, func(m Made) bool { return m.Path == path })
}

// Poll reports whether done came to hold in time. It asks ever less often, so that it suits both a simulator and an API.
func (r *Run) Poll(ctx context.Context, done func() bool) bool {
	deadline := time.Now().Add(r.Patience)
	for pause := 5 * time.Millisecond; !done(); pause = min(2*pause, 5*time.Second) {
		if time.Now().After(deadline) {
			return false
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
	}
	return true
}

// CleanUp deletes all that has the run's tag. An interrupt does not stop it.
func (r *Run) CleanUp(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	var err error
	if !r.Poll(ctx, func() bool { err = r.findTagged(ctx); return len(r.unanswered) == 0 }) {
		err = errors.Join(err, fmt.Errorf("%d creates got no answer, and may still land", len(r.unanswered)))
	}
	for _, collection := range r.api.Collections {
		err = errors.Join(err, r.removeAll(ctx, collection))
	}
	if err != nil {
		return fmt.Errorf("%w\nsomething may be left, and billed: run %s CLEAN=%s", err, r.api.Command, r.Tag)
	}
	r.Printf("Everything with the tag %s is deleted.\n", r.Tag)
	return nil
}

// findTagged adds to what the replies have named. It trusts no filter, since all that it finds is deleted.
func (r *Run) findTagged(ctx context.Context) (failed error) {
	for _, collection := range r.api.Collections {
		items, err := r.api.List(ctx, collection)
		failed = errors.Join(failed, err)
		for _, item := range items {
			name, path := item.Text(r.api.NameField), collection+"/"+item.Text("id")
			if r.api.HasTag(collection, item) && strings.HasPrefix(name, r.Tag+"-") && !r.Owns(path) {
				r.Created(Made{Path: path})
				delete(r.unanswered, name)
			}
		}
	}
	return failed
}

func (r *Run) removeAll(ctx context.Context, collection string) (err error) {
	for _, m := range slices.Clone(r.made) {
		if strings.HasPrefix(m.Path, collection+"/") {
			err = errors.Join(err, r.remove(ctx, m))
		}
	}
	return err
}

// remove deletes one thing, and waits out what holds it, such as a machine that is still leaving its network.
func (r *Run) remove(ctx context.Context, m Made) error {
	var answer Reply
	var err error
	gone := r.Poll(ctx, func() bool {
		answer, err = r.api.Delete(ctx, m)
		return err == nil && (answer.OK() || answer.Refused() && answer.Status == http.StatusNotFound)
	})
	if !gone {
		return errors.Join(fmt.Errorf("%s is not deleted: %s", m.Path, answer), err)
	}
	r.Deleted(m.Path)
	return nil
}
