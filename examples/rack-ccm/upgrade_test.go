package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// secondFormat is a Service's file as the second release wrote it, when no Service had a record.
const secondFormat = `# {"Name":"NAME","Address":"NET.17","Sources":["NET.0/24"],"Sticky":false,"ProxyProtocol":"none","HealthPort":0,` +
	`"Ports":[{"Port":9080,"NodePort":30080,"Certificate":""}],"Backends":[{"Node":"one","Address":"NET.100","State":0}]}
# Written by rack-ccm, which undoes any edit.
defaults
  mode tcp
  log global
  timeout connect 2s
  timeout client 1h
  timeout server 1h
  retries 3
  option redispatch 1
  option allbackups
  balance roundrobin
  hash-type consistent

frontend NAME:9080:NET.17:0123456789ab
  bind NET.17:9080
  acl allowed src NET.0/24
  tcp-request connection reject unless allowed
  default_backend NAME:9080
backend NAME:9080
  server one:0123456789ab NET.100:30080 check inter 2s fall 2 rise 2 weight 1
`

func (s *testService) runSecondFormat() {
	text := strings.NewReplacer("NAME", nameOf(s.Service), "NET.", s.r.network).Replace(secondFormat)
	require.NoError(s.r.t, replaceFile(s.path(), text))
	require.NoError(s.r.t, haproxy{socket: s.r.path("master.sock")}.reload(s.r.t.Context()))
	s.Service.Spec.LoadBalancerSourceRanges = []string{s.r.network + "0/24"}
	s.Service.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{IP: s.r.network + "17"}}
}

func TestAFileOfTheSecondReleaseIsAdopted(t *testing.T) {
	r := parallelRack(t)
	web := r.newService("web", r.addMachine("one"))
	web.runSecondFormat()
	held, err := greet(r.dial("1", web.at(80)))
	require.NoError(t, err)
	defer held.Close()

	changes := web.ensure().Changes
	require.Len(t, changes, 1)
	assert.Equal(t, cloud.Change{Action: cloud.Update, Target: titleOf(nameOf(web.Service)), Details: []string{"reload"}}, changes[0])
	assert.Equal(t, r.network+"17", web.ip())
	assert.Equal(t, "one", web.answering())
	assert.Empty(t, web.ensure().Changes)

	_, err = fmt.Fprintln(held, "still there")
	require.NoError(t, err)
	echo, err := held.line()
	require.NoError(t, err)
	assert.Equal(t, "still there", echo)
}

func TestAFileOfTheSecondReleaseGoesWithItsService(t *testing.T) {
	r := parallelRack(t)
	web := r.newService("web", r.addMachine("one"))
	web.runSecondFormat()
	web.remove()
	assert.Empty(t, r.files())
	assert.Empty(t, web.nodePorts())
}

// The first release published every Service at the proxy's address, and wrote files for a proxy of the user's own.
func TestServicesOfTheFirstReleaseKeepTheirAddress(t *testing.T) {
	r, one := sharedRack(t)
	web, shop := r.newService("web", one), r.newService("shop", one)
	shop.Service.Spec.Ports = nil
	shop.addPort(443)
	for _, s := range []*testService{web, shop} {
		s.Service.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{IP: r.network + "16"}}
	}
	web.Publisher = func(string) *v1.Service { return shop.Service }
	shop.Publisher = func(string) *v1.Service { return web.Service }
	for _, s := range []*testService{web, shop} {
		file, port := string(s.Service.UID)+".conf", s.Service.Spec.Ports[0]
		text := fmt.Sprintf("%d one %s100:%d\n", port.Port, r.network, port.NodePort)
		r.write(file, text)
		s.ensure()
		assert.Equal(t, r.network+"16", s.ip())
		assert.Equal(t, text, r.read(r.path(file)))
	}
	assert.Equal(t, []int32{portOffset + 80, portOffset + 443}, r.openPorts())
}
