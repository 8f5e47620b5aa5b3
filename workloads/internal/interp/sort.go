package interp

import (
	_ "embed"
	"sync/atomic"

	"github.com/dagbench/dagbench/dag"
)

//go:embed sort.cu
var sortSource string

// isLoose reports whether a bin is added with atomics, and not by the owners of its cells.
func isLoose(row, column int, count uint32, side int) bool {
	return count > crowd || max(row, column)*binSide+span > side
}

// sortRange returns the points that a block of the sort handles.
func sortRange(b *dag.Block) (lo, hi int) {
	lo = b.Index * sortThreads * sortItems
	return lo, min(lo+sortThreads*sortItems, b.Args[1].Int())
}

func binTwin[T float](b *dag.Block) {
	points, side := dag.Slice[T](b, 0), b.Args[2].Int()
	counts, tickets := dag.Slice[uint32](b, 3), dag.Slice[uint32](b, 4)
	for i, hi := sortRange(b); i < hi; i++ {
		x, _ := locate(points[i*fields], side)
		y, _ := locate(points[i*fields+1], side)
		bin := x/binSide*ceilDiv(side, binSide) + y/binSide
		tickets[2*i], tickets[2*i+1] = uint32(bin), atomic.AddUint32(&counts[bin], 1)-1
	}
}

func scanTwin(b *dag.Block) {
	row, bins, side := b.Index, b.Count, b.Args[2].Int()
	counts, cursors := dag.Slice[uint32](b, 0)[row*bins:][:bins], dag.Slice[uint32](b, 3)
	places, starts := dag.Slice[uint32](b, 4)[row*bins:], dag.Slice[uint32](b, 5)[row*(bins+1):]
	var owned, loose uint32
	for column, n := range counts {
		if isLoose(row, column, n, side) {
			loose += n
		} else {
			owned += n
		}
	}
	front := atomic.AddUint32(&cursors[0], owned) - owned
	back := uint32(b.Args[1].Int()) - (atomic.AddUint32(&cursors[1], loose) - loose)
	for column, n := range counts {
		starts[column] = front
		if isLoose(row, column, n, side) {
			back -= n
			places[column] = back
		} else {
			places[column] = front
			front += n
		}
	}
	starts[bins] = front
}

func scatterTwin(b *dag.Block) {
	tickets, places, order := dag.Slice[uint32](b, 0), dag.Slice[uint32](b, 2), dag.Slice[uint32](b, 3)
	for i, hi := sortRange(b); i < hi; i++ {
		order[places[tickets[2*i]]+tickets[2*i+1]] = uint32(i)
	}
}
