package execute

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plan"
)

// A profilerClock takes its tasks' times from a profiler's activities. It knows the task of an activity by its node if
// it is part of a CUDA graph, and otherwise by its place on its stream.
//
// Under a profiler, the host takes longer to launch a CUDA graph than the device takes to run it. So a kernel holds the
// stream until the launch has returned, and the nodes then run at their usual pace.
type profilerClock struct {
	scope    *cuda.Scope
	trace    *backends.Trace
	profiler *cuda.Profiler

	// streamTasks has, for each stream's ID, the task of each of a run's launches, copies and memsets, in order. It is
	// backends.NoTask for a call that is not timed.
	streamTasks map[uint32][]dag.TaskID
	nodeTasks   map[uint64]dag.TaskID

	// holdKernel waits for one of the words in releases, of which there is one per CUDA graph.
	holdKernel *cuda.Kernel
	releases   []*uint32

	// reader runs once before each run and once after it. before is the reading from the first.
	reader       clockReader
	readerStream uint32
	before       uint64
}

func newProfilerClock(
	s *cuda.Scope, generated *cuda.Module, reader clockReader, trace *backends.Trace, p *cuda.Profiler,
) *profilerClock {
	return &profilerClock{
		scope:        s,
		trace:        trace,
		profiler:     p,
		streamTasks:  map[uint32][]dag.TaskID{},
		nodeTasks:    map[uint64]dag.TaskID{},
		holdKernel:   generated.Kernel(plan.HoldKernel, 0),
		reader:       reader,
		readerStream: p.StreamID(reader.stream),
	}
}

func (*profilerClock) timeTask(task dag.TaskID, calls []call) []call {
	for i := range calls {
		calls[i].profiled = &task
	}
	return calls
}

func (c *profilerClock) attach(threads [][]call) {
	for i, own := range threads {
		threads[i] = nil
		for _, next := range own {
			if next.kind == launchGraph {
				threads[i] = append(threads[i], c.hold(next)...)
			} else {
				threads[i] = append(threads[i], next)
			}
		}
		for _, next := range threads[i] {
			c.expect(next)
		}
	}
	readerCall := []dag.TaskID{backends.NoTask}
	c.streamTasks[c.readerStream] = slices.Concat(readerCall, c.streamTasks[c.readerStream], readerCall)
}

// hold returns the launch of a CUDA graph between the calls that hold and release its stream.
func (c *profilerClock) hold(launch call) []call {
	word := c.scope.Pinned(4)
	if c.scope.Err() != nil {
		return nil
	}
	release := &dag.View[uint32](word)[0]
	c.releases = append(c.releases, release)
	wait := cuda.Call{
		Kernel: c.holdKernel,
		Grid:   plan.Linear(1),
		Block:  plan.Linear(1),
		Params: cuda.NewParams([]uint64{uint64(cuda.Address(word))}, []int{0}),
	}
	return []call{{kind: launchKernel, stream: launch.stream, launch: wait}, launch, {kind: releaseStream, release: release}}
}

// expect notes the activities of a call.
func (c *profilerClock) expect(next call) {
	switch next.kind {
	case launchKernel, copyMemory, setMemory:
		task := backends.NoTask
		if next.profiled != nil {
			task = *next.profiled
		}
		id := c.profiler.StreamID(next.stream.Stream)
		c.streamTasks[id] = append(c.streamTasks[id], task)
	case launchGraph:
		for _, n := range next.graph.profiled {
			c.nodeTasks[c.profiler.NodeID(next.graph.exec, n.node)] = n.task
		}
	}
}

func (c *profilerClock) readClock() (uint64, error) {
	err := cmp.Or(c.reader.stream.Launch(&c.reader.launch), c.reader.stream.Synchronize())
	return c.reader.reading[0], err
}

func (c *profilerClock) beforeRun() (err error) {
	// The caller's own work since the last run may have been on the same stream.
	if _, err := c.profiler.Take(); err != nil {
		return err
	}
	for _, release := range c.releases {
		*release = 0
	}
	c.before, err = c.readClock()
	return err
}

// errIncompleteProfile leaves a run untraced. It does not fail the row, because the run's outputs are checked anyway.
var errIncompleteProfile = backends.Unsupportedf("CUPTI did not report all of the run's work")

func (c *profilerClock) collect() error {
	after, readErr := c.readClock()
	activities, takeErr := c.profiler.Take()
	if err := cmp.Or(readErr, takeErr); err != nil {
		return err
	}

	activities = slices.DeleteFunc(activities, func(a cuda.Activity) bool { return !isTimed(a) })
	onStreams, inGraphs := mergeByCall(activities)
	periods, complete := c.periodsOfTasks(onStreams, inGraphs)
	if !complete {
		return errIncompleteProfile
	}

	// The two readings give both the offset between the clocks and the ratio of their rates.
	withReadings := onStreams[c.readerStream]
	first := withReadings[0].End
	last := withReadings[len(withReadings)-1].End
	rate := float64(after-c.before) / float64(last-first)
	convert := func(at uint64) uint64 { return c.before + uint64(math.Round(rate*float64(at-first))) }
	for _, task := range slices.Sorted(maps.Keys(periods)) {
		c.trace.Add(wholeSpan(task, convert(periods[task].Start), convert(periods[task].End)))
	}
	return nil
}

// isTimed reports whether an activity has its times. CUPTI leaves them at zero if it could not take them.
func isTimed(a cuda.Activity) bool { return a.Start != 0 && a.End != 0 }

// periodsOfTasks returns, for each timed task, an activity that covers all its calls. It reports whether every call had
// an activity.
func (c *profilerClock) periodsOfTasks(
	onStreams map[uint32][]cuda.Activity, inGraphs map[uint64]cuda.Activity,
) (periods map[dag.TaskID]cuda.Activity, complete bool) {
	periods = map[dag.TaskID]cuda.Activity{}
	for stream, tasks := range c.streamTasks {
		if len(onStreams[stream]) != len(tasks) {
			return nil, false
		}
		for i, task := range tasks {
			periods[task] = cover(periods[task], onStreams[stream][i])
		}
	}
	delete(periods, backends.NoTask)

	for node, task := range c.nodeTasks {
		a, found := inGraphs[node]
		if !found {
			return nil, false
		}
		periods[task] = cover(periods[task], a)
	}
	return periods, true
}

// mergeByCall returns one activity per call on each stream, in the order of the calls, and one per node of a CUDA graph.
func mergeByCall(activities []cuda.Activity) (onStreams map[uint32][]cuda.Activity, inGraphs map[uint64]cuda.Activity) {
	onStreams = map[uint32][]cuda.Activity{}
	inGraphs = map[uint64]cuda.Activity{}
	slices.SortFunc(activities, func(a, b cuda.Activity) int { return cmp.Compare(a.Call, b.Call) })
	for _, a := range activities {
		calls := onStreams[a.Stream]
		switch last := len(calls) - 1; {
		case a.Node != 0:
			inGraphs[a.Node] = cover(inGraphs[a.Node], a)
		case last >= 0 && calls[last].Call == a.Call:
			calls[last] = cover(calls[last], a)
		default:
			onStreams[a.Stream] = append(calls, a)
		}
	}
	return onStreams, inGraphs
}

// cover returns next, extended to cover the time of earlier unless that is the zero value.
func cover(earlier, next cuda.Activity) cuda.Activity {
	if earlier.End != 0 {
		next.Start = min(next.Start, earlier.Start)
		next.End = max(next.End, earlier.End)
	}
	return next
}
