package linodetest

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// Account is one customer's users and objects. Another account's objects answer 404.
type Account struct {
	server     *Server
	owner      *User
	ownerToken string

	linodes       map[int]*Linode
	nodeBalancers map[int]*NodeBalancer
	firewalls     map[int]*Firewall
	locks         map[int]*resourceLock
	vpcs          map[int]*VPC
	subnets       map[int]*Subnet
	reservedIPs   map[string]*ReservedIP
	events        []event
	reloads       int

	interfacesForNewLinodes string

	defaultFirewalls defaultFirewalls
	backendStatus    map[string]string // by IP address or ip:port
	lag              lag

	// backendOwners indexes the Linodes by address; nil after a Linode has changed.
	backendOwners map[backendKey]*Linode
}

// AddAccount adds an empty account with an unrestricted owner.
func (s *Server) AddAccount() *Account {
	a := &Account{
		server:        s,
		linodes:       map[int]*Linode{},
		nodeBalancers: map[int]*NodeBalancer{},
		firewalls:     map[int]*Firewall{},
		locks:         map[int]*resourceLock{},
		vpcs:          map[int]*VPC{},
		subnets:       map[int]*Subnet{},
		reservedIPs:   map[string]*ReservedIP{},
		backendStatus: map[string]string{},

		defaultFirewalls: defaultFirewalls{"linode": nil, "nodebalancer": nil, "public_interface": nil, "vpc_interface": nil},
	}
	a.owner = a.AddUser()
	a.ownerToken = a.owner.AddToken()
	return a
}

// Owner is the account's first user.
func (a *Account) Owner() *User { return a.owner }

// Token is a token of the owner, with every scope.
func (a *Account) Token() string { return a.ownerToken }

func (a *Account) sameLabel(one, other string) bool {
	return one == other || a.server.quirks.CaseInsensitiveFilters && strings.EqualFold(one, other)
}

// visible returns, in order of ID, the objects that the caller may read.
func visible[T any](c *call, objects map[int]*T) []*T {
	var list []*T
	for _, id := range slices.Sorted(maps.Keys(objects)) {
		if c.user.access(id) >= ReadOnly {
			list = append(list, objects[id])
		}
	}
	return list
}

// find returns the object that the path names first, if the caller's grant covers the request.
func find[T any](c *call, objects map[int]*T) (*T, error) {
	found, access := objects[c.ids[0]], c.user.access(c.ids[0])
	switch {
	case found == nil, access == NoAccess && c.server.quirks.NotFoundWithoutGrant:
		return nil, notFound()
	case access == NoAccess, access == ReadOnly && c.request.Write:
		return nil, forbidden()
	}
	return found, nil
}

func inOrder[K cmp.Ordered, T any](objects map[K]*T) []*T {
	return each(slices.Sorted(maps.Keys(objects)), func(key K) *T { return objects[key] })
}

// each converts a list; the result is never nil.
func each[T, U any](list []T, convert func(T) U) []U {
	converted := make([]U, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

func mustFind[T any](objects map[int]*T, kind string, id int) *T {
	if objects[id] == nil {
		panic(fmt.Sprintf("linodetest: the account has no %s %d", kind, id))
	}
	return objects[id]
}

// sequence hands out consecutive addresses.
type sequence struct{ last netip.Addr }

func newSequence(after string) sequence { return sequence{netip.MustParseAddr(after)} }

func (s *sequence) next() string {
	s.last = s.last.Next()
	return s.last.String()
}
