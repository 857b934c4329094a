package journal

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

type notes struct {
	Tags []string `json:"tags,omitempty"`
}

// Every later release must read these texts with this meaning.
func TestStoredRecordKeepsItsForm(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	for stored, want := range map[string]balancer.Record{
		`{"nodebalancer":1,"user":"2","creating":"2026-01-02T03:04:05Z","hidden":true,"gone":true,"deleting":3,"adopted":true,"former":[4],` +
			`"unclaimed":[5],"tookOverFrom":"uid","shown":"192.0.2.1","selector":"pool=edge","tags":["\"nodebalancer\":"]}`: {
			ID: 1, Witness: "2", Creating: at, Hidden: true, Gone: true, Deleting: 3, Adopted: true, Former: []balancer.ID{4},
			Unclaimed: []balancer.ID{5}, TookOverFrom: "uid", Published: "192.0.2.1", Selector: "pool=edge",
		},
		`{"sent":"2026-01-02T03:04:05Z","unanswered":2,"labelTakenBy":6,"outcomeUnknown":"2026-01-02T03:04:05Z","unserved":["53/udp"],"applied":"AQ"}`: {
			Sent: at, Unanswered: 2, NameTakenBy: 6, OutcomeUnknown: at, Unserved: []string{"53/udp"}, Applied: "AQ",
		},
		`{"tags":["team"]}`: {},
		`{}`:                {},
	} {
		got, err := Open(stored, "NodeBalancer", &notes{}, nil)
		require.NoError(t, err)
		assert.Equal(t, want, got.Record)
		assert.Equal(t, stored, got.String())
	}
}

func FuzzRecord(f *testing.F) {
	for _, seed := range []string{"", "null", `{"nodebalancer": 7, "tags": ["team"], "applied": "AXGUWwDQ5DDLAaABAQAB"}`, `{"nodebalancer": "7"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stored string) {
		opened, err := Open(stored, "NodeBalancer", &notes{}, nil)
		if err != nil {
			return
		}
		again, err := Open(opened.String(), "NodeBalancer", &notes{}, nil)
		require.NoError(t, err, "what is stored can be read")
		require.Equal(t, opened.String(), again.String())
	})
}

func somePorts(random *rand.Rand, backends int) (ports []balancer.OpenPort) {
	for i := range 1 + random.IntN(3) {
		var list []balancer.Backend
		for j := range backends {
			addr := netip.AddrFrom4([4]byte{192, 168, byte(128 + j), byte(random.IntN(256))})
			if i == 2 {
				addr = netip.AddrFrom16([16]byte{0: 0xfd, 1: byte(j), 8: 0xff, 15: byte(random.IntN(256))})
			}
			list = append(list, balancer.Backend{ID: random.Int64N(1 << 40), Addr: addr, NodePort: 30080, State: cloud.BackendState(random.IntN(3))})
		}
		ports = append(ports, balancer.OpenPort{PortKey: balancer.PortKey{Number: 80 + i, UDP: i == 1}, ID: random.Int64N(99), Backends: slices.Values(list)})
	}
	return ports
}

func TestAppliedReadsBackOnlyWholeAndForItsSettings(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		ports := somePorts(random, random.IntN(20))
		text := EncodeApplied([]byte("settings"), ports)
		read, ok := DecodeApplied(text, []byte("settings"))
		require.True(t, ok, "seed %d", seed)
		require.Len(t, read, len(ports))
		for i, port := range ports {
			require.Equal(t, []any{port.PortKey, port.ID, slices.Collect(port.Backends)}, []any{read[i].PortKey, read[i].ID, slices.Collect(read[i].Backends)})
		}
		_, ok = DecodeApplied(text, []byte("other settings"))
		require.False(t, ok)
		_, ok = DecodeApplied(text[:random.IntN(len(text)-1)], []byte("settings"))
		require.False(t, ok, "seed %d: a text that is cut short", seed)
	}
}

func TestAppliedThatWouldBeTooLongIsLeftOut(t *testing.T) {
	assert.Empty(t, EncodeApplied(nil, somePorts(rand.New(rand.NewPCG(1, 0)), 1000)))
}
