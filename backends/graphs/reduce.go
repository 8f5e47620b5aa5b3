package graphs

import (
	"slices"

	"github.com/dagbench/dagbench/dag"
)

// reduce returns each task's predecessors, less those that a longer path
// implies. The search is bounded, so past some 10,000 tasks it may leave a few.
func reduce(g *dag.Graph) [][]dag.TaskID {
	const budget = 200_000_000
	levelOf := make([]int32, g.Len())
	for level, tasks := range g.Levels() {
		for _, id := range tasks {
			levelOf[id] = int32(level)
		}
	}
	kept := make([][]dag.TaskID, g.Len())
	reached := slices.Repeat([]dag.TaskID{-1}, g.Len()) // the last task found to follow each indirectly
	var stack []dag.TaskID
	for _, id := range g.Order() {
		preds, lowest := g.Preds(id), levelOf[id]
		for _, p := range preds {
			lowest = min(lowest, levelOf[p])
		}
		stack = append(stack[:0], preds...)
		for visits := budget / g.Len(); len(stack) > 0 && visits > 0; visits-- {
			from := stack[len(stack)-1]
			if stack = stack[:len(stack)-1]; levelOf[from] <= lowest {
				continue
			}
			for _, p := range kept[from] {
				if reached[p] != id {
					reached[p], stack = id, append(stack, p)
				}
			}
		}
		kept[id] = slices.DeleteFunc(slices.Clone(preds), func(p dag.TaskID) bool { return reached[p] == id })
	}
	return kept
}
