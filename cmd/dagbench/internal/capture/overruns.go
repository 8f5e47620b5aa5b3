package capture

import (
	"maps"
	"slices"

	"github.com/dagbench/dagbench/internal/data/arith"
	"github.com/dagbench/dagbench/internal/recording"
)

// This file handles kernels that run over the ends of an allocation, as a stencil does that loads a row above the first
// and then discards it. The program works because it happens to have other memory there. A run with other addresses could
// fault, so the allocation's buffer gets margins.

// margins are the bytes of a buffer before and after its allocations.
type margins struct{ before, after int }

func (m margins) hull(other margins) margins {
	return margins{max(m.before, other.before), max(m.after, other.after)}
}

// An overrun is how far the kernels have gone past the ends of a buffer, and the first task that did.
type overrun struct {
	margins
	task int
}

// addOverruns notes the accesses of a launch that fall in the gaps beside the buffers that it is given.
func (d *draft) addOverruns(found map[int]overrun, task int, seen observation, buffers bufferIndex) {
	if len(buffers) == 0 {
		return
	}
	isGiven := func(b placedBuffer) bool {
		return slices.ContainsFunc(d.Tasks[task].Launch.Pointers, func(p recording.Pointer) bool { return p.Buffer == b.index })
	}
	note := func(b placedBuffer, m margins) {
		if max(m.before, m.after) > gapBytes+marginFor(b.bytes) || !isGiven(b) {
			return
		}
		o, isKnown := found[b.index]
		if !isKnown {
			o.task = task
		}
		o.margins = o.hull(m)
		found[b.index] = o
	}
	for _, access := range slices.Concat(seen.Reads, seen.Writes) {
		first := buffers.firstEndingAfter(access[0])
		// Gap i lies below buffer i. The first and the last have a buffer on one side only.
		for i := first; i <= len(buffers); i++ {
			gap := addressRange{0, access[1]}
			if i > 0 {
				gap[0] = buffers[i-1].address + uint64(arith.RoundUp(buffers[i-1].bytes, recording.Sector))
			}
			if i < len(buffers) {
				gap[1] = buffers[i].address
			}
			from := max(access[0], gap[0])
			to := min(access[1], gap[1])
			if gap[0] >= access[1] {
				break
			}
			switch {
			case from >= to:
			case i == len(buffers) || i > 0 && isGiven(buffers[i-1]) && (from-gap[0] <= gap[1]-to || !isGiven(buffers[i])):
				note(buffers[i-1], margins{after: int(to-buffers[i-1].address) - buffers[i-1].bytes})
			default:
				note(buffers[i], margins{before: int(gap[1] - from)})
			}
		}
	}
}

// addMargins gives margins to the clusters that were overrun and have none, and reports whether there were any. The
// draft must then be made again.
func (d *draft) addMargins() (added bool) {
	// The allocations must stay as aligned as the driver makes them.
	const alignment = 512
	for c, buffer := range d.bufferOf {
		if o, isOverrun := d.overrunToAllowFor(buffer); isOverrun && c.margins == (margins{}) {
			c.margins = margins{arith.RoundUp(o.before, alignment), arith.RoundUp(o.after, alignment)}
			c.overrunBy = d.Tasks[o.task].Name
			added = true
		}
	}
	return added
}

// overrunToAllowFor returns the overrun that a buffer's margins must hold. The buffers of a step that may take each
// other's places need the same margins, or a swap would shift their contents.
func (d *draft) overrunToAllowFor(buffer int) (widest overrun, found bool) {
	for _, other := range slices.Sorted(maps.Keys(d.overruns)) {
		maySwap := d.isMoved[buffer] && d.isMoved[other] && d.Buffers[buffer].Bytes == d.Buffers[other].Bytes
		if other != buffer && !maySwap {
			continue
		}
		o := d.overruns[other]
		if !found {
			widest.task = o.task
		}
		widest.margins = widest.hull(o.margins)
		found = true
	}
	return widest, found
}

// withoutMargins returns the part of an allocation in the recording that was the program's own memory.
func (d *draft) withoutMargins(a recording.Range) recording.Range {
	m := d.marginsOf[a.Buffer]
	a.From = max(a.From, m.before)
	a.To = min(a.To, d.Buffers[a.Buffer].Bytes-m.after)
	return a
}
