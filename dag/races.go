package dag

import (
	"cmp"
	"fmt"
	"slices"
)

// A conflict is two tasks that touch a buffer, at least one of them writing.
// The first comes earlier in the graph's order.
type conflict struct {
	buffer        BufferID
	first, second TaskID
}

// searchBudget bounds the steps spent looking for paths, beyond 64 passes over
// the graph. No linear algorithm answers every such question.
const searchBudget = 1 << 28

// raceWarnings names the buffers that unordered tasks share, but that are not Concurrent.
func (g *Graph) raceWarnings() (warnings []string) {
	const shown = 8
	unordered, unchecked := findRaces(g, searchBudget)
	for _, c := range unordered[:min(len(unordered), shown)] {
		warnings = append(warnings, fmt.Sprintf("warning: tasks %.80q and %.80q are unordered and touch buffer %.80q, which one of them writes; "+
			`add an edge or, if that is safe, give the buffer "concurrent: true"`, g.Name(c.first), g.Name(c.second), g.buffers[c.buffer].Name))
	}
	if rest := len(unordered) - shown; rest > 0 {
		warnings = append(warnings, fmt.Sprintf("warning: the same goes for %d more of the buffers", rest))
	}
	if len(unchecked) > 0 {
		warnings = append(warnings, fmt.Sprintf("warning: the graph is too large to check %d of the buffers for unordered tasks", len(unchecked)))
	}
	return warnings
}

// findRaces returns one conflict for each buffer that has one with no path
// between its tasks, and one for each that the budget left undecided.
func findRaces(g *Graph, budget int) (unordered, unchecked []conflict) {
	order, rank := g.Order(), make([]int, g.Len())
	for i, id := range order {
		rank[id] = i
	}
	pending := conflicts(g)
	slices.SortStableFunc(pending, func(a, b conflict) int { return cmp.Compare(rank[a.first], rank[b.first]) })
	budget += 64 * (g.Len() + g.Edges())

	// Each pass gives 64 first tasks a bit, and carries the bits along the edges.
	reached := make([]uint64, g.Len())
	for len(pending) > 0 && budget > 0 {
		bits, n, start, end := map[TaskID]uint64{}, 0, rank[pending[0].first], 0
		for ; n < len(pending) && (len(bits) < 64 || bits[pending[n].first] != 0); n++ {
			if bits[pending[n].first] == 0 {
				bits[pending[n].first] = 1 << len(bits)
			}
			end = max(end, rank[pending[n].second])
		}
		window := order[start : end+1]
		for id, bit := range bits {
			reached[id] = bit
		}
		for _, id := range window {
			for _, p := range g.Preds(id) {
				reached[id] |= reached[p]
			}
			budget -= 1 + len(g.Preds(id))
		}
		for _, c := range pending[:n] {
			if reached[c.second]&bits[c.first] == 0 {
				unordered = append(unordered, c)
			}
		}
		for _, id := range window {
			reached[id] = 0
		}
		pending = pending[n:]
	}
	return onePerBuffer(unordered), onePerBuffer(pending)
}

// conflicts returns enough pairs that all are ordered if these are: each task
// with the last writer, and each writer with the readers since. It leaves out
// those that an edge joins.
func conflicts(g *Graph) (list []conflict) {
	type history struct {
		writers, readers []TaskID // the last writer, if any, and the readers since
	}
	histories := make([]history, len(g.Buffers()))
	for _, id := range g.Order() {
		g.Task(id).Touches(func(r Ref, access Access) {
			if g.buffers[r.Buffer].Concurrent {
				return
			}
			follow := func(earlier []TaskID) {
				for _, first := range earlier {
					if _, direct := slices.BinarySearch(g.Preds(id), first); !direct && first != id {
						list = append(list, conflict{r.Buffer, first, id})
					}
				}
			}
			h := &histories[r.Buffer]
			follow(h.writers)
			if access == Reads {
				h.readers = append(h.readers, id)
				return
			}
			follow(h.readers)
			h.writers, h.readers = append(h.writers[:0], id), h.readers[:0]
		})
	}
	return list
}

func onePerBuffer(list []conflict) []conflict {
	slices.SortStableFunc(list, func(a, b conflict) int { return cmp.Compare(a.buffer, b.buffer) })
	return slices.CompactFunc(list, func(a, b conflict) bool { return a.buffer == b.buffer })
}
