package deps

import "slices"

// Lists is a Graph that is held as plain lists.
type Lists struct {
	// After holds the direct predecessors of each task.
	After [][]int
	// Sorted holds every task, each one after its predecessors.
	Sorted []int
}

// ListsOf returns the graph with those predecessors, each of which must have a lower index than its successor.
func ListsOf(after [][]int) Lists {
	g := Lists{After: after, Sorted: make([]int, len(after))}
	for i := range g.Sorted {
		g.Sorted[i] = i
	}
	return g
}

// Reduced returns the TransitiveReduction of g, with g's order.
func Reduced[T ID](g Graph[T]) Lists {
	toInts := func(ids []T) []int {
		ints := make([]int, len(ids))
		for i, id := range ids {
			ints[i] = int(id)
		}
		return ints
	}
	reduced := Lists{After: make([][]int, len(g.Order())), Sorted: toInts(g.Order())}
	for id, preds := range TransitiveReduction(g) {
		reduced.After[id] = toInts(preds)
	}
	return reduced
}

// Order implements Graph.
func (g Lists) Order() []int { return g.Sorted }

// Preds implements Graph.
func (g Lists) Preds(task int) []int { return g.After[task] }

// Roots returns the number of tasks without predecessors.
func (g Lists) Roots() (count int) {
	for _, preds := range g.After {
		if len(preds) == 0 {
			count++
		}
	}
	return count
}

// Length returns the total cost of the longest path.
func (g Lists) Length(costs []float64) float64 { return slices.Max(append(g.remaining(costs), 0)) }

// Depth returns the number of tasks on the longest path.
func (g Lists) Depth() int { return int(g.Length(slices.Repeat([]float64{1}, len(g.After)))) }

// remaining is Remaining, given each task's cost.
func (g Lists) remaining(costs []float64) []float64 {
	return Remaining(g, func(task int) float64 { return costs[task] })
}
