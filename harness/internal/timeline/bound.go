package timeline

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plan/tune"
)

// MinTimes holds the shortest time that each task has taken in any traced run, in microseconds. Each iteration of a
// task in a loop has its own time. The zero value is empty.
type MinTimes struct{ times map[origin]float64 }

// Add records the times of a traced run on any backend. untracedLatency is that backend's latency without timestamps.
// If the tasks on one path took longer than that, the timestamps slowed them, so all times are scaled down to fit.
func (m *MinTimes) Add(t *Timeline, untracedLatency float64) {
	if m.times == nil {
		m.times = make(map[origin]float64, t.graph.Len())
	}
	times := make([]float64, t.graph.Len())
	for id := range times {
		times[id] = t.ownTime(dag.TaskID(id))
	}

	slowdown := max(1, criticalPath(t.graph, overlapLocalEdges(t.graph, times))/untracedLatency)
	for id := range dag.TaskID(len(times)) {
		if t.isLoopTest(id) {
			continue
		}
		time := times[id] / slowdown
		if known, ok := m.times[t.origin(id)]; !ok || time < known {
			m.times[t.origin(id)] = time
		}
	}
}

func criticalPath(g *dag.Graph, times []float64) float64 {
	return g.CriticalPath(func(id dag.TaskID) float64 { return times[id] })
}

// overlapLocalEdges returns a copy of times in which the shorter task of each thread-local edge takes no time.
// A backend may fuse the two tasks, which can hide the shorter one behind the longer.
func overlapLocalEdges(g *dag.Graph, times []float64) []float64 {
	times = slices.Clone(times)
	for _, e := range g.LocalEdges() {
		if times[e.From] < times[e.To] {
			times[e.From] = 0
		} else {
			times[e.To] = 0
		}
	}
	return times
}

// ownTime returns the microseconds that a task needs on any backend. For a task that spawns, only its longest block
// counts, because the gaps between generations of blocks are the backend's overhead.
func (t *Timeline) ownTime(id dag.TaskID) float64 {
	if t.graph.Task(id).Spawns == 0 {
		return t.periods[id].microseconds()
	}
	var longest uint64
	for _, s := range t.byTask[id] {
		longest = max(longest, s.End-s.Start)
	}
	return float64(longest) / nsPerUS
}

// IsolatedTimes holds the time that each task takes when nothing else runs, in microseconds.
type IsolatedTimes struct {
	// Mean is the mean time of a task.
	Mean float64
	// HasWideTask is set if some task has more blocks than the device has SMs. The cost of its blocks' timestamps then
	// accumulates, so the caller should call SetUntracedLatency.
	HasWideTask bool

	// graph has its loops unrolled, and the slices are indexed by its tasks.
	graph   *dag.Graph
	origins []origin
	times   []float64
	// work is how long each task would take if it could spread over all the SMs, or had a copy engine to itself.
	work []float64
	// tracingSlowdown is the factor, at least 1, by which timestamps lengthened the tasks.
	tracingSlowdown float64
}

// IsolatedTimes reads the tasks' times from the timeline of a serial run. It calls transferTime for the microseconds of
// each copy and memset.
func (t *Timeline) IsolatedTimes(device cuda.Properties, transferTime func(dag.TaskID) float64) *IsolatedTimes {
	g := t.graph
	it := &IsolatedTimes{
		graph:           g,
		origins:         make([]origin, g.Len()),
		times:           make([]float64, g.Len()),
		work:            make([]float64, g.Len()),
		tracingSlowdown: 1,
	}
	for id := range dag.TaskID(g.Len()) {
		it.origins[id] = t.origin(id)
		if t.isTransfer(id) {
			it.times[id] = transferTime(t.origin(id).task)
			// A copy that a backend may stage needs no copy engine.
			if g.Direction(id) != dag.OnDevice && !tune.IsSmallPageableCopy(g, id) {
				it.work[id] = it.times[id]
			}
			continue
		}

		it.times[id] = t.ownTime(id)
		it.HasWideTask = it.HasWideTask || len(t.byTask[id]) > device.SMs
		for _, s := range t.byTask[id] {
			share := float64(s.Warps) / warpSlots(device)
			// The blocks of a larger task have already slowed each other down, so their load would count twice.
			if len(t.byTask[id]) == 1 {
				share = max(share, g.Task(id).Load/float64(device.SMs))
			}
			it.work[id] += share * float64(s.End-s.Start) / nsPerUS
		}
	}
	it.Mean = roundToThousandths(floats.Sum(it.times) / t.taskCount())
	return it
}

// SetUntracedLatency corrects for the cost of timestamps, given the latency of the same serial run without them.
// The tasks' true times cannot add up to more than that latency.
func (it *IsolatedTimes) SetUntracedLatency(latency float64) {
	it.tracingSlowdown = max(1, floats.Sum(it.times)/latency)
}

// warmTime returns the least that a task's isolated time could shrink to on an SM that has its code and inputs cached.
// In isolation, its whole first microsecond may be cache misses and timestamps, and L1 is eight times as fast as L2.
func warmTime(us float64) float64 {
	const coldUS, speedUp = 1, 8
	return us - min(us, coldUS)*(1-1.0/speedUp)
}

// Bound returns a lower bound on the graph's latency, in microseconds. It is the largest of the critical path, the work
// of the SMs, and the time of the copies in each direction. No task counts for longer than its time in seen.
func (it *IsolatedTimes) Bound(seen MinTimes) float64 {
	g := it.graph
	times := make([]float64, g.Len())
	for id, time := range it.times {
		if shortest, ok := seen.times[it.origins[id]]; ok {
			time = min(time, shortest)
		}
		times[id] = warmTime(time / it.tracingSlowdown)
	}
	times = overlapLocalEdges(g, times)

	var work [3]float64 // indexed by dag.Direction
	for id, time := range times {
		if time > 0 {
			work[g.Direction(dag.TaskID(id))] += it.work[id] * time / it.times[id]
		}
	}
	return max(criticalPath(g, times), work[dag.OnDevice], work[dag.ToDevice], work[dag.ToHost])
}
