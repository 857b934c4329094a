package hetznertest

import (
	"crypto/rand"
	"strings"
)

// Project holds resources. A token sees all of one project, and nothing of another.
type Project struct {
	sim    *Simulator
	token  string
	bucket bucket
	lastID int64

	servers      table[*Server]
	balancers    table[*LoadBalancer]
	networks     table[*Network]
	certificates table[*Certificate]
	primaryIPs   table[*PrimaryIP]
	actions      []*action // in order of ID
	health       map[string]Health
}

type token struct {
	project  *Project
	readOnly bool
}

// AddProject adds an empty project to the account.
func (s *Simulator) AddProject() *Project {
	defer s.lock()()
	p := &Project{
		sim:          s,
		lastID:       firstID,
		servers:      newTable[*Server](kindServer),
		balancers:    newTable[*LoadBalancer](kindBalancer),
		networks:     newTable[*Network](kindNetwork),
		certificates: newTable[*Certificate](kindCertificate),
		primaryIPs:   newTable[*PrimaryIP](kindPrimaryIP),
		health:       map[string]Health{},
	}
	p.token = p.newToken(false)
	s.projects = append(s.projects, p)
	return p
}

// Token returns the project's first token, which may write.
func (p *Project) Token() string { return p.token }

// AddToken returns a new token that may write.
func (p *Project) AddToken() string {
	defer p.sim.lock()()
	return p.newToken(false)
}

// AddReadOnlyToken returns a new token that may only read.
func (p *Project) AddReadOnlyToken() string {
	defer p.sim.lock()()
	return p.newToken(true)
}

// RevokeToken makes a token invalid.
func (s *Simulator) RevokeToken(token string) {
	defer s.lock()()
	delete(s.tokens, token)
}

func (p *Project) newToken(readOnly bool) string {
	const length = 64
	text := strings.Repeat(rand.Text(), 3)[:length]
	p.sim.tokens[text] = token{project: p, readOnly: readOnly}
	return text
}

func (p *Project) nextID() int64 {
	if !p.sim.quirks.IDsPerProject {
		p.lastID = p.sim.lastID
	}
	return p.useID(p.lastID + 1)
}

// useID keeps an ID from being handed out later.
func (p *Project) useID(id int64) int64 {
	p.lastID = max(p.lastID, id)
	p.sim.lastID = max(p.sim.lastID, id)
	return id
}
