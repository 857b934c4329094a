package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/mooring-ccm/mooring/cloud"
)

type inventory struct {
	// Pool holds the addresses that Services get, one each.
	Pool []netip.Prefix `json:"pool,omitempty"`
	// Proxy is the address that all Services share when there is no pool.
	Proxy netip.Addr `json:"proxy"`
	// Machines is keyed by name, which is never used twice.
	Machines map[string]machine `json:"machines"`
}

type machine struct {
	Address netip.Addr `json:"address"`
	Zone    string     `json:"zone"`
	// State is "stopped", "retired", or empty for a machine that runs.
	State string `json:"state"`
}

func (i inventory) inPool(address netip.Addr) bool {
	return slices.ContainsFunc(i.Pool, func(r netip.Prefix) bool { return r.Contains(address) })
}

// inventoryFile is looked at for each question, so that an edit needs no restart, and parsed only when it has changed.
type inventoryFile struct {
	path string

	mu sync.Mutex
	// text is what was last parsed, into parsed or else faults.
	text   []byte
	parsed inventory
	faults error
	// settled describes the file that held the text, once any further edit would show in its time of change.
	settled fs.FileInfo
}

// coarsestClock is the longest time within which a file system gives two edits the same time of change.
const coarsestClock = 2 * time.Second

// read returns an inventory that must not be modified.
func (f *inventoryFile) read() (inventory, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.refresh(); err != nil {
		return inventory{}, f.unusable(fileFault(err), "create it or let this user read it, or correct --rack-dir")
	}
	if f.faults != nil {
		return inventory{}, f.unusable(f.faults, "correct the file")
	}
	return f.parsed, nil
}

func (f *inventoryFile) refresh() error {
	began := time.Now()
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || f.settled != nil && unchanged(f.settled, info) {
		return err
	}
	text, err := io.ReadAll(io.LimitReader(file, largestInventory+1))
	if err != nil {
		return err
	}
	if f.text == nil || !bytes.Equal(text, f.text) {
		f.text = text
		f.parsed, f.faults = parseInventory(text)
	}
	f.settled = nil
	if began.Sub(info.ModTime()) > coarsestClock {
		f.settled = info
	}
	return nil
}

func unchanged(before, now fs.FileInfo) bool {
	return os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}

func (f *inventoryFile) unusable(why error, fix string) error {
	return cloud.Problem{Reason: "InventoryUnreadable", Cause: fmt.Sprintf("%s cannot be used: %v", f.path, why), Fix: fix}
}

// fileFault drops the name of the system call and the path, for a message that names the file already.
func fileFault(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
