package build

import (
	"github.com/dagbench/dagbench/backends/internal/segment"
	"github.com/dagbench/dagbench/backends/internal/streamplan"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plan"
)

// ScheduleOnStreams sets the plan's streams and ops. The outline is the builder's graph or a Quotient of it, and ops
// holds the op of each of its tasks. Each op gets a stream and its dependencies, and the op of a loop gets its Loop.
func (b *Builder) ScheduleOnStreams(outline *dag.Graph, o streamplan.Options, ops []plan.Op) (err error) {
	s := &streamScheduler{builder: b, outline: outline, options: o, ops: ops, sideStreams: map[sideStream]int{}}
	b.Plan.Ops, _, err = s.schedule(dag.NoLoop, 0, 0)
	return err
}

// ScheduleSegments sets the plan's streams and ops, with one op per segment. It calls start for the op of each segment,
// except where the segment is a task that the host issues. The device's segments run one at a time, and the host's tasks
// may overlap them.
func (b *Builder) ScheduleSegments(segments segment.Segments, start func(segment.Segment) (plan.Op, error)) error {
	outline, err := segments.Outline(b.Graph, b.IssuedByHost)
	if err != nil {
		return err
	}
	ops := make([]plan.Op, len(segments.List))
	for i, s := range segments.List {
		tasks := segments.Tasks(s)
		if b.IssuedByHost(tasks[0]) {
			ops[i] = b.TaskOp(tasks[0])
			continue
		}
		ops[i], err = start(s)
		if err != nil {
			return err
		}
		ops[i].Task = tasks[0]
		ops[i].Tasks = len(tasks)
	}

	// These calls come last, so that they are ignored if start has noted a finer unit.
	for i, s := range segments.List {
		if tasks := segments.Tasks(s); !b.IssuedByHost(tasks[0]) {
			b.NoteGroup(plan.OneSegment, i, tasks...)
		}
	}
	return b.ScheduleOnStreams(outline, streamplan.Coarse, ops)
}

// A streamScheduler holds the state of ScheduleOnStreams.
type streamScheduler struct {
	builder *Builder
	outline *dag.Graph
	options streamplan.Options
	ops     []plan.Op
	// sideStreams holds the index of each side stream among the plan's streams.
	sideStreams map[sideStream]int
}

// A sideStream runs some of a loop's tasks concurrently with those on the loop's own stream. The loops that one host
// thread issues at one depth of nesting share their side streams, which are numbered from 1.
type sideStream struct{ thread, depth, number int }

// schedule returns the ops of one iteration of a loop, or of the whole run if loop is dag.NoLoop. For a loop, thread is
// the host thread that issues it and depth counts from 1, and exits holds the index of the last op on each side stream.
func (s *streamScheduler) schedule(loop dag.TaskID, thread, depth int) (ops []plan.Op, exits []int, err error) {
	b := s.builder
	inLoop := loop != dag.NoLoop
	members, outlineIDs, err := segment.Subgraph(s.outline, s.outline.Members(loop))
	if err != nil {
		return nil, nil, err
	}
	options := s.options
	if inLoop {
		options.Threads = 1
		options.Priority = false
	}
	placement := streamplan.New(members, options, b.Costs)

	if inLoop {
		exits = make([]int, len(placement.Streams)-1)
	} else {
		b.Plan.Streams = placement.Streams
	}
	if len(exits) > 0 {
		// Op 0 does nothing but mark the start of the iteration, for the side streams to wait for.
		ops = append(ops, plan.Op{Task: s.ops[loop].Task})
	}

	indexOf := make([]int, members.Len())
	for _, step := range placement.Steps {
		id := outlineIDs[step.Task]
		indexOf[step.Task] = len(ops)
		op := s.ops[id]
		op.Stream = step.Stream
		for _, earlier := range step.Waits {
			op.After = append(op.After, indexOf[earlier])
		}

		if inLoop && step.Stream > 0 {
			firstOnStream := exits[step.Stream-1] == 0
			if firstOnStream && op.After == nil {
				op.After = []int{0}
			}
			op.Stream = s.streamIndex(sideStream{thread, depth, step.Stream})
			exits[step.Stream-1] = len(ops)
		}

		if s.outline.Task(id).Kind() == dag.LoopTask {
			if !inLoop {
				thread = b.Plan.Streams[op.Stream].Thread
			}
			iteration, innerExits, err := s.schedule(id, thread, depth+1)
			if err != nil {
				return nil, nil, err
			}
			op.Loop = b.NewLoop(op.Task, iteration, innerExits)
		}
		ops = append(ops, op)
	}
	return ops, exits, nil
}

// streamIndex returns the index of a side stream among the plan's streams, and adds it on first use.
func (s *streamScheduler) streamIndex(side sideStream) int {
	index, added := s.sideStreams[side]
	if !added {
		p := &s.builder.Plan
		index = len(p.Streams)
		s.sideStreams[side] = index
		p.Streams = append(p.Streams, plan.Stream{Thread: side.thread})
	}
	return index
}
