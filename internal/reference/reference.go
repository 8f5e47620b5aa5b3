// Package reference computes on the host what a graph must produce, and
// compares results with it.
package reference

import (
	"sync/atomic"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/parallel"
)

// Poison fills memory that a run must write. It is a NaN in every float type.
const Poison = 0xff

// Initial returns the contents that buffer id has before a run.
func Initial(g *dag.Graph, id dag.BufferID, seed uint64) []byte {
	b := &g.Buffers()[id]
	// Whole words keep the allocation aligned for every element type.
	data := make([]byte, (b.Bytes()+7)&^7)[:b.Bytes():b.Bytes()]
	if b.Fill == nil {
		Set(data, Poison)
	} else {
		b.Fill(seed, data)
	}
	return data
}

// Inputs returns every buffer as it is before a run.
func Inputs(g *dag.Graph, seed uint64) dag.Memory {
	m := make(dag.Memory, len(g.Buffers()))
	parallel.Ranges(len(m), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			m[i] = Initial(g, dag.BufferID(i), seed)
		}
	})
	return m
}

// Solve turns the inputs in m into the expected outputs, by the graph's oracle
// if it has one and else by its twins.
func Solve(g *dag.Graph, m dag.Memory) error {
	if oracle := g.Oracle(); oracle != nil {
		oracle(m)
		return nil
	}
	return RunTwins(g, m)
}

// RunTwins runs the graph on the host, with a barrier after each level.
func RunTwins(g *dag.Graph, m dag.Memory) error {
	if err := CheckTwins(g); err != nil {
		return err
	}
	var failure atomic.Pointer[error]
	note := func(err error) {
		if err != nil {
			failure.CompareAndSwap(nil, &err)
		}
	}
	for _, level := range g.Levels() {
		parallel.Ranges(len(level), func(lo, hi int) {
			for _, id := range level[lo:hi] {
				count, err := Extent(g, id, m)
				note(err)
				parallel.Ranges(count, func(lo, hi int) { note(RunParts(g, id, m, lo, hi, count)) })
			}
		})
		if err := failure.Load(); err != nil {
			return *err
		}
	}
	return nil
}
