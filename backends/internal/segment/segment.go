// Package segment cuts a graph at the tasks that only the host can issue, such
// as copies to and from itself, so that the segments between can live on the device.
package segment

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/dag"
)

// A Partition divides a graph's tasks so that no edge leads to an earlier part.
type Partition struct {
	// Parts lists each part's tasks in topological order.
	Parts [][]dag.TaskID
	// Of gives each task's part.
	Of []int32
}

// NewPartition indexes parts, which hold every task of g once.
func NewPartition(g *dag.Graph, parts [][]dag.TaskID) Partition {
	p := Partition{parts, make([]int32, g.Len())}
	for i, tasks := range parts {
		for _, id := range tasks {
			p.Of[id] = int32(i)
		}
	}
	return p
}

// IsCopy reports whether the task crosses to or from the host.
func IsCopy(g *dag.Graph, id dag.TaskID) bool { return g.Direction(id) != dag.OnDevice }

// Cut gives each of the host's tasks a part of its own, and gathers the others by
// the last of those that they need and the first that needs them. No task then
// waits for a later one, or holds up an earlier one, than its edges make it.
func Cut(g *dag.Graph, byHost func(dag.TaskID) bool) Partition {
	// Both numbers only grow along an edge, so sorting by them is topological.
	type key struct{ after, before int32 }
	const never, itself = math.MaxInt32, -1
	keys := make([]key, g.Len())
	var cuts int32
	for _, id := range g.Order() {
		for _, p := range g.Preds(id) {
			keys[id].after = max(keys[id].after, keys[p].after)
		}
		if keys[id].before = never; byHost(id) {
			cuts++
			keys[id] = key{cuts, itself}
		}
	}
	if cuts == 0 {
		return NewPartition(g, [][]dag.TaskID{g.Order()})
	}
	for _, id := range slices.Backward(g.Order()) {
		for _, s := range g.Succs(id) {
			next := keys[s].before
			if next == itself {
				next = keys[s].after
			}
			keys[id].before = min(keys[id].before, next)
		}
	}
	members := map[key][]dag.TaskID{}
	for _, id := range g.Order() {
		members[keys[id]] = append(members[keys[id]], id)
	}
	var parts [][]dag.TaskID
	for _, k := range slices.SortedFunc(maps.Keys(members), func(a, b key) int {
		return cmp.Or(cmp.Compare(a.after, b.after), cmp.Compare(a.before, b.before))
	}) {
		parts = append(parts, members[k])
	}
	return NewPartition(g, parts)
}

// Quotient returns the graph of the parts, for the planners: a copy stays a
// copy, and any other part becomes a synthetic task of the given cost. Those
// for which inTurn holds are also chained, so that one runs at a time.
func (p Partition) Quotient(g *dag.Graph, inTurn func(first dag.TaskID) bool, cost func(part int) float64) (*dag.Graph, error) {
	var b dag.Builder
	for _, buffer := range g.Buffers() {
		b.AddBuffer(buffer)
	}
	previous, standIn := dag.TaskID(-1), &dag.Synthetic{}
	linked := make([]int, len(p.Parts)) // the last part, from 1, given an edge from each
	for i, tasks := range p.Parts {
		first := g.Task(tasks[0])
		t := dag.Task{Copy: first.Copy, Cost: first.Cost, Submitter: first.Submitter}
		if !IsCopy(g, tasks[0]) {
			t.Copy, t.Synthetic, t.Cost = nil, standIn, cost(i)
		}
		if inTurn(tasks[0]) {
			if previous >= 0 {
				b.AddEdge(previous, dag.TaskID(i))
			}
			previous = dag.TaskID(i)
		}
		for _, id := range tasks {
			for _, pred := range g.Preds(id) {
				if from := p.Of[pred]; int(from) != i && linked[from] != i+1 {
					linked[from] = i + 1
					b.AddEdge(dag.TaskID(from), dag.TaskID(i))
				}
			}
		}
		b.AddTask(t)
	}
	return b.Build()
}

// Outline returns the Quotient of segments that each take the whole device.
func (p Partition) Outline(g *dag.Graph, byHost func(dag.TaskID) bool) (*dag.Graph, error) {
	return p.Quotient(g, func(id dag.TaskID) bool { return !byHost(id) }, func(part int) (total float64) {
		for _, id := range p.Parts[part] {
			total += estimate.Duration(g, id)
		}
		return total
	})
}

// Subgraph returns one part as a graph of its own, and the ID in g of each of its tasks.
func (p Partition) Subgraph(g *dag.Graph, part int) (*dag.Graph, []dag.TaskID, error) {
	ids := slices.Sorted(slices.Values(p.Parts[part]))
	if len(p.Parts) == 1 {
		return g, ids, nil
	}
	var b dag.Builder
	standIn := &dag.Synthetic{}
	for _, id := range ids {
		t := g.Task(id)
		local := b.AddTask(dag.Task{
			Synthetic: standIn, Blocks: t.Extent(), Threads: t.Threads, Cost: estimate.Duration(g, id), Load: t.Load,
		})
		for _, pred := range g.Preds(id) {
			if from, ok := slices.BinarySearch(ids, pred); ok {
				b.AddEdge(dag.TaskID(from), local)
			}
		}
	}
	sub, err := b.Build()
	return sub, ids, err
}
