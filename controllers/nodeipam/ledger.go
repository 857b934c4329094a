package nodeipam

import (
	"net/netip"
	"slices"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/address"
)

// ledger holds what is taken, in the order of first addresses. Entries may overlap.
type ledger []cloud.Taken

func byAddress(a, b cloud.Taken) int { return a.Range.Addr().Compare(b.Range.Addr()) }

func newLedger(taken []cloud.Taken) ledger {
	l := make(ledger, len(taken))
	for i, entry := range taken {
		l[i] = cloud.Taken{Range: entry.Range.Masked(), By: entry.By}
	}
	slices.SortStableFunc(l, byAddress)
	return l
}

func (l *ledger) add(entry cloud.Taken) {
	i, _ := slices.BinarySearchFunc(*l, entry, byAddress)
	*l = slices.Insert(*l, i, entry)
}

// firstFree returns the lowest block of the pool that overlaps nothing taken.
// It steps over entries, not blocks, since an IPv6 pool has too many to count.
func (l ledger) firstFree(pool netip.Prefix, bits int) (netip.Prefix, bool) {
	block := netip.PrefixFrom(pool.Addr(), bits)
	for _, entry := range l {
		if entry.Range.Overlaps(block) {
			wider := netip.PrefixFrom(block.Addr(), min(bits, entry.Range.Bits()))
			block = netip.PrefixFrom(address.Last(wider).Next(), bits)
		}
	}
	return block, block.IsValid() && address.Within(block, pool)
}
