package hetznertest

import (
	"net/http"
	"strconv"
	"time"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
)

// RealRateLimit is how many requests a project may make in an hour by default.
const RealRateLimit = 3600

// unlimited is what the headers report where no limit is set.
const unlimited = 36_000_000

// SetRateLimit gives each project a full bucket of perHour requests, which refills evenly. Zero is no limit.
func (s *Simulator) SetRateLimit(perHour int) {
	defer s.lock()()
	s.rateLimit = perHour
	for _, p := range s.projects {
		p.bucket = bucket{}
	}
}

// Spend uses up to n of the project's requests, as other tools would.
func (p *Project) Spend(n int) {
	defer p.sim.lock()()
	for n > 0 && p.sim.rateLimit > 0 && p.bucket.take(p.sim.rateLimit) {
		n--
	}
}

// Remaining is how many requests the project could make now.
func (p *Project) Remaining() int {
	defer p.sim.lock()()
	if p.sim.rateLimit == 0 {
		return unlimited
	}
	return p.bucket.remaining(p.sim.rateLimit)
}

// Throttle is a fault that answers as an empty bucket of the real size does.
func Throttle() simulator.Effect {
	reply := replyTo("", nil, throttled())
	reply.Header = http.Header{}
	reply.Header.Set("RateLimit-Limit", strconv.Itoa(RealRateLimit))
	reply.Header.Set("RateLimit-Remaining", "0")
	return simulator.Answer(reply)
}

func throttled() error {
	return refusal(http.StatusTooManyRequests, "rate_limit_exceeded", "the limit of requests for an hour is reached")
}

// bucket is described by the moment at which it will be full again.
type bucket struct{ full time.Time }

func (b bucket) remaining(perHour int) int {
	return int((time.Hour - max(time.Until(b.full), 0)) / (time.Hour / time.Duration(perHour)))
}

func (b *bucket) take(perHour int) bool {
	if b.remaining(perHour) == 0 {
		return false
	}
	b.full = time.Now().Add(max(time.Until(b.full), 0) + time.Hour/time.Duration(perHour))
	return true
}

// admit counts a request, and reports the bucket in the reply's headers. A refused request costs nothing.
func (p *Project) admit(header http.Header) bool {
	limit, remaining, full, admitted := unlimited, unlimited, time.Now(), true
	if p.sim.rateLimit > 0 {
		limit = p.sim.rateLimit
		admitted = p.bucket.take(limit)
		remaining, full = p.bucket.remaining(limit), p.bucket.full
	}
	header.Set("RateLimit-Limit", strconv.Itoa(limit))
	header.Set("RateLimit-Remaining", strconv.Itoa(remaining))
	header.Set("RateLimit-Reset", strconv.FormatInt(full.Add(time.Second-1).Unix(), 10))
	return admitted
}
