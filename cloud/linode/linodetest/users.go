package linodetest

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
)

// Access is a restricted user's grant on one object.
type Access int

// The levels of a grant.
const (
	NoAccess Access = iota
	ReadOnly
	ReadWrite
)

// User is a login of an account. Rate limits are per user.
type User struct {
	account      *Account
	uid          int
	restricted   bool
	cannotCreate bool
	grants       map[int]Access
}

type token struct {
	user   *User
	scopes []string
}

// AddUser adds a user who sees the whole account.
func (a *Account) AddUser() *User {
	defer a.server.lock()()
	return &User{account: a, uid: a.server.nextID(), grants: map[int]Access{}}
}

// AddRestrictedUser adds a user who sees only what it is granted and what it creates.
func (a *Account) AddRestrictedUser() *User {
	u := a.AddUser()
	u.SetRestricted(true)
	return u
}

// UID is the uid in the user's profile.
func (u *User) UID() int { return u.uid }

// SetRestricted changes whether grants apply to the user.
func (u *User) SetRestricted(restricted bool) {
	defer u.account.server.lock()()
	u.restricted = restricted
}

// SetMayCreate gives or takes a restricted user's right to create NodeBalancers and firewalls. It starts with it.
func (u *User) SetMayCreate(may bool) {
	defer u.account.server.lock()()
	u.cannotCreate = !may
}

// Grant sets the user's access to Linodes, NodeBalancers, firewalls or VPCs by ID. NoAccess takes a grant away.
func (u *User) Grant(access Access, ids ...int) {
	defer u.account.server.lock()()
	for _, id := range ids {
		u.grants[id] = access
	}
}

// AddToken returns a new token with scopes such as "linodes:read_only" or "nodebalancers:read_write"; with none
// given it has them all.
func (u *User) AddToken(scopes ...string) string {
	if len(scopes) == 0 {
		scopes = []string{"*"}
	}
	for _, scope := range scopes {
		if _, level, _ := strings.Cut(scope, ":"); scope != "*" && level != "read_only" && level != "read_write" {
			panic(fmt.Sprintf("linodetest: scope %q must end in :read_only or :read_write", scope))
		}
	}
	defer u.account.server.lock()()
	secret := strings.ToLower(rand.Text())
	u.account.server.tokens[secret] = &token{user: u, scopes: slices.Clone(scopes)}
	return secret
}

// Revoke makes a token invalid.
func (s *Server) Revoke(token string) {
	defer s.lock()()
	delete(s.tokens, token)
}

func (u *User) name() string { return fmt.Sprintf("user%d", u.uid) }

func (u *User) access(id int) Access {
	if !u.restricted {
		return ReadWrite
	}
	return u.grants[id]
}

func (u *User) mayCreate() bool { return !u.restricted || !u.cannotCreate }

func (t *token) allows(needed string) bool {
	area, _, _ := strings.Cut(needed, ":")
	return needed == "*" || slices.ContainsFunc(t.scopes, func(scope string) bool {
		return scope == "*" || scope == needed || scope == area+":read_write"
	})
}

func getProfile(c *call) (any, error) {
	return object{
		"uid": c.user.uid, "username": c.user.name(), "email": c.user.name() + "@example.com",
		"restricted": c.user.restricted, "timezone": "GMT", "authentication_type": "password", "user_type": "default",
	}, nil
}
