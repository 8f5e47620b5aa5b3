package apply

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/dagbench/dagbench/cmd/dagbench/internal/inject"
	"github.com/dagbench/dagbench/internal/compile/cubin"
	"github.com/dagbench/dagbench/internal/compile/footprint"
	"github.com/dagbench/dagbench/internal/deps"
	"github.com/dagbench/dagbench/internal/recording"
)

// This file decides which tensors get memory of their own, so that their users need not wait for each other.

var errTooManyConflicts = errors.New("its nodes conflict in too many ways to compare")

// arrange returns the needed edges if the given blocks move. They do so only if that shortens the graph.
func (a *analysis) arrange(moving []*block) (recording.Rewrite, error) {
	isMoving := map[*block]bool{}
	for _, b := range moving {
		isMoving[b] = true
	}
	for i, b := range a.blocks {
		a.proof.Tensors[i].Temporary = isMoving[b]
	}
	w, ok := a.proof.Rewrite()
	if !ok {
		return w, errTooManyConflicts
	}
	return w, nil
}

func (a *analysis) blocksAt(indices []int) (blocks []*block) {
	for _, i := range indices {
		blocks = append(blocks, a.blocks[i])
	}
	return blocks
}

// worthMoving returns the tensors that may move, and whose staying would cost an edge. The smallest come first.
func (a *analysis) worthMoving() ([]*block, error) {
	if !a.graph.Alone {
		// Another graph may use the same tensors.
		return nil, nil
	}
	a.pinAroundBarriers()
	a.pinDoubtfulTargets()
	a.pinLeftovers()
	candidates := a.temporaries()
	if len(candidates) == 0 {
		return nil, nil
	}
	best, err := a.arrange(candidates)
	if err != nil {
		return nil, err
	}

	moved := map[*block]bool{}
	for _, b := range a.blocksAt(best.Moved) {
		moved[b] = true
	}
	staying := slices.DeleteFunc(slices.Clone(a.blocks), func(b *block) bool { return moved[b] })
	var needed []*block
	for _, b := range a.blocksAt(best.Moved) {
		costsEdge := func(other *block) bool { return b.Overlaps(other.AddressRange) && !areOrdered(b, other, best.Order) }
		if slices.ContainsFunc(staying, costsEdge) {
			needed = append(needed, b)
		} else {
			staying = append(staying, b)
		}
	}
	slices.SortStableFunc(needed, func(x, y *block) int { return cmp.Compare(x.Bytes(), y.Bytes()) })
	return needed, nil
}

// areOrdered reports whether all the users of one block come before the first user of the other.
func areOrdered(x, y *block, order *deps.Closure) bool {
	if x.users[0] > y.users[0] {
		x, y = y, x
	}
	return all(x.users, func(user int) bool { return order.Before(user, y.users[0]) })
}

// temporaries returns the tensors that nothing outside the graph can see. Such a tensor was allocated and freed during
// the capture, and its memory then went to another tensor that the graph uses. Being freed is not enough, since servers
// such as vLLM free a graph's results and go on reading them through views.
func (a *analysis) temporaries() (list []*block) {
	tensors := slices.DeleteFunc(slices.Clone(a.blocks), func(b *block) bool { return b.tensor == nil })
	slices.SortFunc(tensors, func(x, y *block) int { return cmp.Compare(y.tensor.Allocated, x.tensor.Allocated) })
	rangeOf := func(b *block) deps.Range { return deps.Range{From: int(b.AddressRange[0]), To: int(b.AddressRange[1])} }
	cells := deps.NewCells(func(yield func(deps.Range)) {
		for _, b := range tensors {
			yield(rangeOf(b))
		}
	})

	usedLater := make([]bool, cells.Len())
	for _, b := range tensors {
		from, to := cells.Span(rangeOf(b))
		if b.tensor.Allocated > a.graph.Start && !b.pinned && slices.Contains(usedLater[from:to], true) {
			list = append(list, b)
		}
		for cell := from; cell < to; cell++ {
			usedLater[cell] = true
		}
	}
	return list
}

// pinAroundBarriers pins the tensors that a barrier is given, and all that were alive when it was captured, since it
// may find their addresses in memory. If that time is unknown, it lies between those of the nodes around it.
func (a *analysis) pinAroundBarriers() {
	earliest := make([]uint64, len(a.tasks))
	latest := slices.Repeat([]uint64{math.MaxUint64}, len(a.tasks))
	for i, t := range a.tasks {
		for _, before := range t.after {
			earliest[i] = max(earliest[i], earliest[before])
		}
		earliest[i] = cmp.Or(t.Time, earliest[i])
	}
	for i, t := range slices.Backward(a.tasks) {
		latest[i] = cmp.Or(t.Time, latest[i])
		for _, before := range t.after {
			latest[before] = min(latest[before], latest[i])
		}
	}

	for i, t := range a.tasks {
		if t.barrier == "" {
			continue
		}
		for _, p := range t.pointers {
			p.in.pinned = true
		}
		for _, b := range a.blocks {
			if b.tensor != nil && b.tensor.Allocated <= latest[i] && earliest[i] < b.tensor.Freed {
				b.pinned = true
			}
		}
	}
}

// pinDoubtfulTargets pins each tensor that a word points into which may not be an address. In a struct, a 4-byte field
// and the stale padding after it can look like one, and changing that word would change the field.
//
// A word in a struct counts as an address if the kernel's PTX follows it, or if it is the start of a tensor. If its
// lower half is a common scalar, another launch of the kernel must also have an address in that place.
func (a *analysis) pinDoubtfulTargets() {
	type place struct {
		symbol string
		at     int
	}
	isStart := func(p pointer) bool { return p.address == p.in.AddressRange[0] }
	holdsStarts := map[place]bool{}
	for _, t := range a.tasks {
		for _, p := range t.pointers {
			if isStart(p) && !isCommonScalar(uint32(p.address)) {
				holdsStarts[place{t.Symbol, p.at}] = true
			}
		}
	}

	for i, t := range a.tasks {
		if !t.isFreeKernel() {
			continue
		}
		for n, p := range t.pointers {
			isParameter := slices.Contains(t.Params, cubin.Param{Offset: p.at, Size: inject.PointerBytes})
			isFollowed := slices.ContainsFunc(a.proof.Footprint(i).Accesses, func(x footprint.Access) bool { return x.Pointer == n })
			isLikely := isStart(p) && holdsStarts[place{t.Symbol, p.at}]
			if !isParameter && !isFollowed && !isLikely {
				p.in.pinned = true
			}
		}
	}
}

// pinLeftovers pins each new tensor that is read before it is written, and those that had its memory. Such a read is how
// it looks when code frees a tensor, allocates another, and only then launches the kernel that reads the first.
func (a *analysis) pinLeftovers() {
	for _, b := range a.blocks {
		if b.tensor == nil || b.tensor.Allocated <= a.graph.Start || !a.readsThroughOnePointer(b.users[0], b) {
			continue
		}
		for _, other := range a.blocks {
			other.pinned = other.pinned || other.Overlaps(b.AddressRange)
		}
	}
}

// readsThroughOnePointer reports whether a task is known to have a pointer into a block that it only reads through.
func (a *analysis) readsThroughOnePointer(i int, b *block) bool {
	t := a.tasks[i]
	if t.Kind != kernelNode || t.barrier != "" {
		return t.Kind == copyNode && t.barrier == "" && t.pointers[1].in == b
	}
	f := a.proof.Footprint(i)
	for n, p := range t.pointers {
		reads := slices.ContainsFunc(f.Accesses, func(x footprint.Access) bool { return x.Pointer == n && !x.Write })
		writes := slices.ContainsFunc(f.Accesses, func(x footprint.Access) bool { return x.Pointer == n && x.Write })
		if p.in == b && (reads && !writes || slices.Contains(f.ReadOnly, n)) {
			return true
		}
	}
	return false
}

// isCommonScalar reports whether 4 bytes are a small integer, or a round float such as 1 or 0.375. Those are as aligned
// as addresses are, so only they are at all likely to match the start of a tensor by chance.
func isCommonScalar(bits uint32) bool {
	const lowMantissa = 1<<20 - 1
	size := math.Abs(float64(math.Float32frombits(bits)))
	return bits < 1<<24 || bits&lowMantissa == 0 && 0x1p-16 <= size && size <= 0x1p16
}
