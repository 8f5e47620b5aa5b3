package dag

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dagbench/dagbench/internal/deps"
)

// A CycleError reports tasks that depend on themselves.
type CycleError struct {
	// Tasks lists one cycle. Each task has an edge to the next, and the last has an edge to the first.
	Tasks []TaskID
	names []string
}

func (e *CycleError) Error() string {
	const maxShown = 12
	if len(e.names) == 1 {
		return fmt.Sprintf("task %s depends on itself", e.names[0])
	}
	path := slices.Clone(e.names[:min(len(e.names), maxShown)])
	if rest := len(e.names) - maxShown; rest > 0 {
		path = append(path, fmt.Sprintf("(%d more)", rest))
	}
	return "cycle: " + strings.Join(append(path, e.names[0]), " -> ")
}

// sortTopologically fills in g.order with Kahn's algorithm, one level at a time. It fails if the graph has a cycle.
func (g *Graph) sortTopologically() error {
	unsortedPreds := make([]int32, g.Len())
	g.order = make([]TaskID, 0, g.Len())
	for id := range TaskID(g.Len()) {
		unsortedPreds[id] = int32(len(g.Preds(id)))
		if unsortedPreds[id] == 0 {
			g.order = append(g.order, id)
		}
	}

	// Each pass takes the latest level, g.order[start:], and appends the next.
	for start := 0; start < len(g.order); {
		level := g.order[start:]
		start = len(g.order)
		for _, id := range level {
			for _, succ := range g.Succs(id) {
				unsortedPreds[succ]--
				if unsortedPreds[succ] == 0 {
					g.order = append(g.order, succ)
				}
			}
		}
		slices.Sort(g.order[start:])
	}

	if len(g.order) < g.Len() {
		return g.findCycle(unsortedPreds)
	}
	return nil
}

// findCycle returns a cycle among the tasks that could not be sorted. Each of those has an unsorted predecessor, so
// walking backwards through them must reach some task twice.
func (g *Graph) findCycle(unsortedPreds []int32) *CycleError {
	isUnsorted := func(id TaskID) bool { return unsortedPreds[id] > 0 }
	id := TaskID(slices.IndexFunc(unsortedPreds, func(n int32) bool { return n > 0 }))
	var path []TaskID
	seen := make([]bool, g.Len())
	for !seen[id] {
		seen[id] = true
		path = append(path, id)
		preds := g.Preds(id)
		id = preds[slices.IndexFunc(preds, isUnsorted)]
	}

	// The cycle is the part of the path from the repeated task onwards, and was walked against its edges.
	cycle := path[slices.Index(path, id):]
	slices.Reverse(cycle[1:])

	e := &CycleError{Tasks: cycle}
	for _, id := range cycle {
		e.names = append(e.names, strconv.Quote(g.Name(id)))
	}
	return e
}

// Levels groups the tasks by level. A task's level is the number of edges on the longest path that leads to it, so the
// tasks of one level are independent of each other. The number of levels is the graph's depth.
func (g *Graph) Levels() [][]TaskID {
	levelOf := make([]int32, g.Len())
	for _, id := range g.order {
		for _, pred := range g.Preds(id) {
			levelOf[id] = max(levelOf[id], levelOf[pred]+1)
		}
	}

	// g.order is sorted by level, so each level is a slice of it.
	levels := make([][]TaskID, 0, slices.Max(levelOf)+1)
	start := 0
	for i, id := range g.order {
		if int(levelOf[id]) > len(levels) {
			levels = append(levels, g.order[start:i:i])
			start = i
		}
	}
	return append(levels, g.order[start:])
}

// Remaining returns, for each task, the total weight of the heaviest path that starts with that task, including the
// task's own weight. The scheduling literature calls this the bottom level. The largest is the critical path.
func (g *Graph) Remaining(weight func(TaskID) float64) []float64 { return deps.Remaining(g, weight) }

// CriticalPath returns the total weight of the tasks on the heaviest path.
func (g *Graph) CriticalPath(weight func(TaskID) float64) float64 {
	return slices.Max(g.Remaining(weight))
}
