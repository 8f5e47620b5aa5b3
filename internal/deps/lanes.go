package deps

import (
	"cmp"
	"slices"
)

// This file arranges the nodes of a CUDA graph for the driver, by how long each can wait.
//
// The driver gives every root a stream of its own, and each of those delays a launch by about a microsecond. A model can
// have a hundred roots, such as the kernels that prepare each layer's weights. Most are not needed for a long time, so
// they lose nothing by waiting for each other in a few lanes.

// maxLanes is the number of hardware queues that the driver uses by default.
const maxLanes = 8

// deadlines returns the latest time at which each task can start without making the graph longer.
func (g Lists) deadlines(costs []float64) []float64 {
	remaining := g.remaining(costs)
	end := slices.Max(append(remaining, 0))
	latest := make([]float64, len(costs))
	for i := range latest {
		latest[i] = end - remaining[i]
	}
	return latest
}

// ByUrgency returns g with its tasks sorted by their deadlines, given costs that are above zero.
//
// The driver's schedule for a CUDA graph depends on the order in which its nodes were added. With the lanes first, a
// convolutional network takes about a tenth longer than in this order.
func (g Lists) ByUrgency(costs []float64) Lists {
	latest := g.deadlines(costs)
	sorted := slices.Clone(g.Sorted)
	slices.SortStableFunc(sorted, func(x, y int) int { return cmp.Compare(latest[x], latest[y]) })
	return Lists{After: g.After, Sorted: sorted}
}

// rootChains returns each root with the tasks that follow it in line, up to the first fork or join.
func rootChains(after [][]int) (chains [][]int) {
	successors := make([][]int, len(after))
	for i := range after {
		for _, before := range after[i] {
			successors[before] = append(successors[before], i)
		}
	}
	for root := range after {
		if len(after[root]) > 0 {
			continue
		}
		chain := []int{root}
		for next := successors[root]; len(next) == 1 && len(after[next[0]]) == 1; next = successors[next[0]] {
			chain = append(chain, next[0])
		}
		chains = append(chains, chain)
	}
	return chains
}

// A lane is some chains, one after another.
type lane struct {
	tasks []int
	end   float64
}

// InLanes returns g with edges that join the chains of the roots that can wait, with the most urgent first. Every further
// lane costs time, so a chain takes the first one that ends by its deadline. Once there are maxLanes, a chain may miss
// its deadline. g should have no edges that others imply, and the result has none.
func (g Lists) InLanes(costs []float64) Lists {
	latest := g.deadlines(costs)
	chains := slices.DeleteFunc(rootChains(g.After), func(chain []int) bool { return latest[chain[0]] == 0 })
	slices.SortStableFunc(chains, func(x, y []int) int { return cmp.Compare(latest[x[0]], latest[y[0]]) })
	if len(chains) < 2 {
		return g
	}

	joined := Lists{After: slices.Clone(g.After)}
	var lanes []*lane
	for _, chain := range chains {
		l := &lane{}
		switch n := slices.IndexFunc(lanes, func(l *lane) bool { return l.end <= latest[chain[0]] }); {
		case n >= 0:
			l = lanes[n]
		case len(lanes) == maxLanes:
			l = slices.MinFunc(lanes, func(x, y *lane) int { return cmp.Compare(x.end, y.end) })
		default:
			lanes = append(lanes, l)
		}
		if len(l.tasks) > 0 {
			joined.After[chain[0]] = []int{l.tasks[len(l.tasks)-1]}
		}
		for _, i := range chain {
			l.tasks = append(l.tasks, i)
			l.end += costs[i]
		}
	}

	// Nothing outside a lane comes before any of its tasks.
	inLane := make([]bool, len(g.After))
	for _, l := range lanes {
		for _, i := range l.tasks {
			joined.Sorted = append(joined.Sorted, i)
			inLane[i] = true
		}
	}
	for _, i := range g.Sorted {
		if !inLane[i] {
			joined.Sorted = append(joined.Sorted, i)
		}
	}
	return Reduced(joined)
}
