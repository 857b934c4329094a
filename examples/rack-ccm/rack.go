package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/mooring-ccm/mooring/cloud"
)

// rack is the provider. Its cloud is a directory that holds inventory.yaml and the proxy's files.
type rack struct{ dir string }

func (*rack) Name() string { return "rack" }

func (r *rack) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&r.dir, "rack-dir", "", "The directory that holds inventory.yaml.")
}

func (r *rack) Open(cloud.Cluster) (*cloud.Cloud, error) {
	if r.dir == "" {
		return nil, errors.New("--rack-dir is not set: name the directory that holds inventory.yaml")
	}
	return &cloud.Cloud{Instances: instances{r}, LoadBalancers: proxy{r}}, nil
}

type inventory struct {
	// Proxy is the address at which every Service is published.
	Proxy string `json:"proxy"`
	// Machines is keyed by name, which is never used twice.
	Machines map[string]machine `json:"machines"`
}

type machine struct {
	Address string `json:"address"`
	Zone    string `json:"zone"`
	// State is "stopped", "retired", or empty for a machine that runs.
	State string `json:"state"`
}

func (r *rack) inventory() (read inventory, err error) {
	text, err := os.ReadFile(filepath.Join(r.dir, "inventory.yaml"))
	if err == nil {
		err = yaml.UnmarshalStrict(text, &read)
	}
	if err != nil {
		return read, cloud.Problem{Reason: "InventoryUnreadable", Cause: err.Error(), Fix: "mend the file, or --rack-dir"}
	}
	return read, nil
}
