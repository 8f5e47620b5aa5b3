package capture

import (
	"cmp"
	"slices"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/arith"
	"github.com/dagbench/dagbench/internal/data/store"
)

// gapBytes is the minimum distance between two buffers in a replay, and their alignment.
const gapBytes = 4096

// marginFor returns the extra distance on each side of a buffer, in which the observer sees a kernel overrun it by a row.
func marginFor(bufferBytes int) int {
	const maxBytes = 1 << 20
	return min(bufferBytes/16, maxBytes) / gapBytes * gapBytes
}

// A placement orders the device buffers of a replay by address. They always lie apart, so that a kernel that relies on
// their distances in the program does not verify by luck.
type placement int

const (
	// reversed is the opposite of the program's order. A range whose ends are in two buffers becomes empty.
	reversed placement = iota
	// inProgramOrder makes such a range include a gap, where the observer sees it.
	inProgramOrder
)

// offsets returns the offset of each device buffer in one block of memory, and the size of that block. programStarts
// holds the addresses in the program of the first buffers. The program did not have the others.
func (p placement) offsets(buffers []dag.Buffer, programStarts []uint64) (offsets map[dag.BufferID]int, bytes int) {
	order := make([]dag.BufferID, len(buffers))
	for i := range order {
		order[i] = dag.BufferID(i)
	}
	original := order[:len(programStarts)]
	slices.SortStableFunc(original, func(a, b dag.BufferID) int { return cmp.Compare(programStarts[a], programStarts[b]) })
	if p == reversed {
		slices.Reverse(original)
	}

	offsets = map[dag.BufferID]int{}
	bytes = gapBytes
	for _, id := range order {
		if b := &buffers[id]; b.Space == dag.Device {
			margin := marginFor(b.Bytes())
			offsets[id] = bytes + margin
			bytes = offsets[id] + arith.RoundUp(b.Bytes(), gapBytes) + margin + gapBytes
		}
	}
	return offsets, bytes
}

// allocate allocates the buffers of a graph in a scope.
func (p placement) allocate(scope *cuda.Scope, g *dag.Graph, programStarts []uint64) (*store.Store, error) {
	offsets, bytes := p.offsets(g.Buffers(), programStarts)
	// The driver aligns a small block less than the buffers need.
	block := scope.Alloc(bytes + gapBytes)
	block = block.Add(int(-uint64(block) % gapBytes))
	addresses := map[dag.BufferID]cuda.Ptr{}
	for id, offset := range offsets {
		addresses[id] = block.Add(offset)
	}
	return store.OnDevice(scope, g, addresses, 0)
}
