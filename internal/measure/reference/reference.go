// Package reference computes a graph's expected outputs on the host, and compares actual outputs with them.
//
// Start reading at Solve and Compare. limits.go says how far a float may be from its expected value. twin.go holds the
// rules for running one task, which the cpu backend shares.
package reference

import (
	"bytes"
	"math"
	"sync"
	"sync/atomic"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/element"
	"github.com/dagbench/dagbench/internal/host/parallel"
)

// Poison is the byte that fills memory that a run must write. Repeated, it is a NaN in every float type.
const Poison = 0xff

// A Poisoner is an executable through whose own memory a run's data passes. Unless that memory is poisoned too, a run that
// fails to write it passes on the right data of the run before.
type Poisoner interface {
	// Poison fills that memory with a value. No run may be in flight.
	Poison(value byte)
}

// Initial returns the contents of a buffer before a run: what its Fill gives for that seed, or else poison.
func Initial(g *dag.Graph, id dag.BufferID, seed uint64) []byte {
	b := &g.Buffers()[id]
	// Allocating a multiple of 8 bytes keeps the data aligned for every element type.
	data := make([]byte, (b.Bytes()+7)&^7)[:b.Bytes():b.Bytes()]
	if b.Fill == nil {
		Set(data, Poison)
	} else {
		b.Fill(seed, data)
	}
	return data
}

// CheckedInitial is Initial for a run that will be checked. It must not be changed, since it may be the buffer's
// Poisoned contents.
func CheckedInitial(g *dag.Graph, id dag.BufferID, seed uint64) []byte {
	if poisoned := g.Buffers()[id].Poisoned; poisoned != nil {
		return poisoned
	}
	return Initial(g, id, seed)
}

// PoisonUnlike returns the contents for an output without a Fill to start with, if some of its expected elements equal
// the poison, as an integer -1 or a NaN does. Those elements start as something else, so that a run must write them
// too. It returns nil if plain poison will do.
func PoisonUnlike(b *dag.Buffer, want []byte) []byte {
	// Repeated, this byte is neither -1 nor a NaN.
	const otherPoison = 0x7b
	t := b.Type
	size := t.Size()
	isFloat := element.IsFloat(t)
	switch {
	case isFloat && b.Expect == nil:
		return nil // A NaN never passes.
	case !isFloat && !bytes.Contains(want, bytes.Repeat([]byte{Poison}, size)):
		return nil
	}

	var contents []byte
	for i := range len(want) / size {
		bits := element.Get(t, want, i)
		if bits == element.Mask(t) || (isFloat && math.IsNaN(element.Float(t, bits))) {
			if contents == nil {
				contents = bytes.Repeat([]byte{Poison}, len(want))
			}
			Set(contents[i*size:][:size], otherPoison)
		}
	}
	return contents
}

// Inputs returns the Initial contents of every buffer.
func Inputs(g *dag.Graph, seed uint64) dag.Memory {
	m := make(dag.Memory, len(g.Buffers()))
	parallel.Ranges(len(m), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			m[i] = Initial(g, dag.BufferID(i), seed)
		}
	})
	return m
}

// Solve computes the expected outputs in place, from the inputs in m. It uses the graph's oracle if there is one, and
// otherwise the Go twins.
func Solve(g *dag.Graph, m dag.Memory) error {
	if oracle := g.Oracle(); oracle != nil {
		oracle(m)
		return nil
	}
	return RunTwins(g, m)
}

// RunTwins runs the graph's Go twins on m, with a barrier after each level and after each generation of spawned tasks.
func RunTwins(g *dag.Graph, m dag.Memory) error {
	if err := CheckTwins(g); err != nil {
		return err
	}

	r := &hostRun{graph: g, memory: m, levels: map[dag.TaskID][][]dag.TaskID{}}
	for _, level := range g.Levels() {
		byLoop := map[dag.TaskID][]dag.TaskID{}
		for _, id := range level {
			byLoop[g.LoopOf(id)] = append(byLoop[g.LoopOf(id)], id)
		}
		for loop, tasks := range byLoop {
			r.levels[loop] = append(r.levels[loop], tasks)
		}
	}

	r.runIteration(dag.NoLoop)
	return r.Err()
}

// A hostRun is the state of one call of RunTwins.
type hostRun struct {
	FirstError
	graph  *dag.Graph
	memory dag.Memory
	// levels holds the tasks of each loop, level by level. The tasks outside all loops are under dag.NoLoop.
	levels map[dag.TaskID][][]dag.TaskID
}

// runIteration runs each of a loop's tasks once.
func (r *hostRun) runIteration(loop dag.TaskID) {
	for _, level := range r.levels[loop] {
		parallel.Ranges(len(level), func(lo, hi int) {
			for i := lo; i < hi && r.Err() == nil; i++ {
				if id := level[i]; r.graph.Task(id).Kind() == dag.LoopTask {
					r.runLoop(id)
				} else {
					r.runTask(id)
				}
			}
		})
	}
}

func (r *hostRun) runLoop(id dag.TaskID) {
	for iterations := 0; ; iterations++ {
		continues, err := LoopContinues(r.graph, id, r.memory, iterations)
		r.Record(err)
		if !continues || r.Err() != nil {
			return
		}
		r.runIteration(id)
	}
}

// runTask runs a task that is not a loop, and then the tasks that it spawns, one generation at a time.
func (r *hostRun) runTask(id dag.TaskID) {
	count, err := Extent(r.graph, id, r.memory)
	r.Record(err)

	generation := []Grid{{Task: id, Count: count, Spawned: new(atomic.Int64)}}
	for len(generation) > 0 && r.Err() == nil {
		var mu sync.Mutex
		var next []Grid
		parallel.Ranges(len(generation), func(lo, hi int) {
			for _, grid := range generation[lo:hi] {
				parallel.Ranges(grid.Count, func(lo, hi int) {
					children, err := grid.Run(r.graph, r.memory, lo, hi)
					r.Record(err)
					mu.Lock()
					defer mu.Unlock()
					next = append(next, children...)
				})
			}
		})
		generation = next
	}
}

// A FirstError keeps the first error that any of several goroutines records. The zero value is ready to use.
type FirstError struct{ first atomic.Pointer[error] }

// Record keeps err, unless it is nil or an error has already been recorded.
func (f *FirstError) Record(err error) {
	if err != nil {
		f.first.CompareAndSwap(nil, &err)
	}
}

// Err returns the first error, or nil.
func (f *FirstError) Err() error {
	if err := f.first.Load(); err != nil {
		return *err
	}
	return nil
}
