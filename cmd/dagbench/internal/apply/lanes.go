package apply

import (
	"cmp"
	"slices"

	"github.com/dagbench/dagbench/internal/deps"
)

// This file puts a graph's roots one after another, in a few lanes. The driver gives every root a stream of its own, and
// each of those delays a launch by about a microsecond. A model can have a hundred roots, such as the kernels that
// prepare each layer's weights. Most are not needed for a long time, so they lose nothing by waiting for each other.

// maxLanes is the number of hardware queues that the driver uses by default.
const maxLanes = 8

// A schedule is the edges of a rewritten graph.
type schedule struct {
	// after lists the tasks that each task follows, without those that other edges imply.
	after [][]int
	depth int
}

// cost estimates a task's duration. All that is known is its size, so a small task counts as half of any other.
func (t *task) cost() int {
	const maxSmallBlocks = 4
	if t.Grid[0]*t.Grid[1]*t.Grid[2] <= maxSmallBlocks {
		return 1
	}
	return 2
}

// deadlines returns the latest time at which each task can start without making the graph longer.
func deadlines(after [][]int, costs []int) []int {
	// remaining is the time from a task's start to the graph's end.
	remaining := slices.Clone(costs)
	for i := range slices.Backward(after) {
		for _, before := range after[i] {
			remaining[before] = max(remaining[before], costs[before]+remaining[i])
		}
	}
	end := slices.Max(append(remaining, 0))
	latest := make([]int, len(after))
	for i := range latest {
		latest[i] = end - remaining[i]
	}
	return latest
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
	end   int
}

// inLanes adds edges that join the chains of the roots that can wait, with the most urgent first. Every further lane
// costs time, so a chain takes the first one that ends by its deadline.
func inLanes(after [][]int, costs []int) schedule {
	latest := deadlines(after, costs)
	chains := slices.DeleteFunc(rootChains(after), func(chain []int) bool { return latest[chain[0]] == 0 })
	slices.SortStableFunc(chains, func(x, y []int) int { return cmp.Compare(latest[x[0]], latest[y[0]]) })

	joined := slices.Clone(after)
	var lanes []*lane
	for _, chain := range chains {
		l := &lane{}
		switch n := slices.IndexFunc(lanes, func(l *lane) bool { return l.end <= latest[chain[0]] }); {
		case n >= 0:
			l = lanes[n]
		case len(lanes) == maxLanes:
			l = slices.MinFunc(lanes, func(x, y *lane) int { return x.end - y.end })
		default:
			lanes = append(lanes, l)
		}
		if len(l.tasks) > 0 {
			joined[chain[0]] = []int{l.tasks[len(l.tasks)-1]}
		}
		for _, i := range chain {
			l.tasks = append(l.tasks, i)
			l.end += costs[i]
		}
	}

	// Nothing outside a lane comes before any of its tasks.
	var order []int
	for _, l := range lanes {
		order = append(order, l.tasks...)
	}
	inLane := map[int]bool{}
	for _, i := range order {
		inLane[i] = true
	}
	for i := range after {
		if !inLane[i] {
			order = append(order, i)
		}
	}
	return reduced(joined, order)
}

// reduced returns the schedule with some edges, given a topological order of its tasks.
func reduced(after [][]int, order []int) schedule {
	s := schedule{after: make([][]int, len(after))}
	positions := make([]int, len(after))
	var closure deps.Closure
	for position, i := range order {
		positions[i] = position
		var preds []int
		for _, before := range after[i] {
			preds = append(preds, positions[before])
		}
		for _, p := range closure.Add(preds) {
			s.after[i] = append(s.after[i], order[p])
		}
		slices.Sort(s.after[i])
	}
	s.depth = closure.Depth()
	return s
}
