// Package journal reads and stores a Service's record, and notes in it each write whose reply might be lost.
package journal

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// Journal is a record with a driver's notes.
type Journal struct {
	balancer.Record
	// notes is a pointer to them.
	notes  any
	idKey  string
	stored string
	store  func(context.Context, string) error
}

const plainIDKey = `{"id":`

// Open reads a stored text into a Journal and the notes. The kind is the cloud's word for a load balancer.
func Open(stored, kind string, notes any, store func(context.Context, string) error) (*Journal, error) {
	j := &Journal{notes: notes, stored: stored, store: store, idKey: `"` + strings.ToLower(strings.ReplaceAll(kind, " ", "")) + `":`}
	if stored == "" {
		return j, nil
	}
	text := []byte(strings.Replace(stored, j.idKey, plainIDKey[1:], 1))
	if err := json.Unmarshal(text, &j.Record); err != nil {
		return j, err
	}
	return j, json.Unmarshal(text, notes)
}

// String is the text to store: one JSON object with the fields of both.
func (j *Journal) String() string {
	record, _ := json.Marshal(j.Record)
	if rest, hasID := bytes.CutPrefix(record, []byte(plainIDKey)); hasID {
		record = slices.Concat([]byte("{"+j.idKey), rest)
	}
	notes, _ := json.Marshal(j.notes)
	switch {
	case string(notes) == "{}":
		return string(record)
	case string(record) == "{}":
		return string(notes)
	}
	return string(record[:len(record)-1]) + "," + string(notes[1:])
}

// Save stores the record now, if it has changed.
func (j *Journal) Save(ctx context.Context) (err error) {
	if text := j.String(); text != j.stored {
		if err = j.store(ctx, text); err == nil {
			j.stored = text
		}
	}
	return err
}

// Settle notes that this load balancer is the Service's.
func Settle(r *balancer.Record, id balancer.ID) {
	r.ID, r.Creating, r.Hidden, r.Gone = id, time.Time{}, false, false
	r.Unclaimed = slices.DeleteFunc(r.Unclaimed, func(other balancer.ID) bool { return other == id })
	if r.Deleting == id {
		r.Deleting = 0
	}
}
