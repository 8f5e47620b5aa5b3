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

// A timetable estimates when tasks run. Their durations are unknown, so each counts as one step.
type timetable struct {
	// A task can start at any step from earliest to latest without making the graph longer.
	earliest, latest []int
}

func newTimetable(after [][]int) timetable {
	t := timetable{earliest: make([]int, len(after))}
	end := 0
	for i := range after {
		for _, before := range after[i] {
			t.earliest[i] = max(t.earliest[i], t.earliest[before]+1)
		}
		end = max(end, t.earliest[i])
	}
	t.latest = slices.Repeat([]int{end}, len(after))
	for i := range slices.Backward(after) {
		for _, before := range after[i] {
			t.latest[before] = min(t.latest[before], t.latest[i]-1)
		}
	}
	return t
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

// inLanes adds edges that join the chains of the roots that can wait, with the most urgent first.
func inLanes(after [][]int) schedule {
	latest := newTimetable(after).latest
	chains := slices.DeleteFunc(rootChains(after), func(chain []int) bool { return latest[chain[0]] == 0 })
	slices.SortStableFunc(chains, func(x, y []int) int { return cmp.Compare(latest[x[0]], latest[y[0]]) })

	joined := slices.Clone(after)
	var lanes [][]int
	for _, chain := range chains {
		slices.SortStableFunc(lanes, func(x, y []int) int { return len(x) - len(y) })
		// A chain uses only half its slack, since the steps are estimates.
		if len(lanes) == 0 || len(lanes[0]) > latest[chain[0]]/2 && len(lanes) < maxLanes {
			lanes = append(lanes, chain)
			continue
		}
		joined[chain[0]] = []int{lanes[0][len(lanes[0])-1]}
		lanes[0] = append(lanes[0], chain...)
	}

	// Nothing outside a lane comes before any of its tasks.
	order := slices.Concat(lanes...)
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
