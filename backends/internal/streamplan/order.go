package streamplan

import (
	"cmp"
	"slices"

	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/dag"
)

// Order is the order in which the host issues tasks.
type Order string

// The orders.
const (
	// Critical issues the task with the longest path ahead of it first.
	Critical Order = "critical"
	// Depth follows each task with a successor, when one is ready.
	Depth Order = "depth"
	// Breadth issues level by level.
	Breadth Order = "breadth"
)

func (o Order) of(g *dag.Graph) []dag.TaskID {
	switch o {
	case Breadth:
		return g.Order()
	case Depth:
		return depthFirst(g)
	}
	// A stable sort of a topological order stays one, even where rounding makes two paths equal.
	order, remaining := slices.Clone(g.Order()), estimate.Remaining(g, estimate.KernelGap)
	slices.SortStableFunc(order, func(a, b dag.TaskID) int { return cmp.Compare(remaining[b], remaining[a]) })
	return order
}

func depthFirst(g *dag.Graph) []dag.TaskID {
	order := make([]dag.TaskID, 0, g.Len())
	issued := make([]int, g.Len())
	stack := slices.Clone(g.Levels()[0])
	slices.Reverse(stack)
	for len(stack) > 0 {
		id := stack[len(stack)-1]
		order, stack = append(order, id), stack[:len(stack)-1]
		for _, s := range slices.Backward(g.Succs(id)) {
			if issued[s]++; issued[s] == len(g.Preds(s)) {
				stack = append(stack, s)
			}
		}
	}
	return order
}

// urgent picks the tasks that deserve priority: the marked task that is first
// able to finish, with all that it needs, or else the critical path.
func urgent(g *dag.Graph) []bool {
	finish := make([]float64, g.Len())
	goal := dag.TaskID(-1)
	for _, id := range g.Order() {
		for _, p := range g.Preds(id) {
			finish[id] = max(finish[id], finish[p])
		}
		finish[id] += estimate.Duration(g, id)
		if g.Task(id).Marked && (goal < 0 || finish[id] < finish[goal]) {
			goal = id
		}
	}
	chosen := make([]bool, g.Len())
	if goal >= 0 {
		for _, id := range slices.Backward(g.Order()) {
			chosen[id] = id == goal || slices.ContainsFunc(g.Succs(id), func(s dag.TaskID) bool { return chosen[s] })
		}
		return chosen
	}
	for next := g.Order(); len(next) > 0; {
		id := slices.MaxFunc(next, func(a, b dag.TaskID) int { return cmp.Compare(finish[a], finish[b]) })
		chosen[id], next = true, g.Preds(id)
	}
	return chosen
}
