package execute

import (
	"cmp"
	"slices"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
)

// An eventClock times each task by an event before it and one after it. A kernel that read the clock in their place
// would have to wait for a free SM, and would delay a transfer meanwhile.
//
// Events give only relative times. So after each run, a kernel reads the device's clock just before an anchor event,
// which relates the two.
type eventClock struct {
	scope *cuda.Scope
	trace *backends.Trace
	tasks []bracketedTask

	// reader runs between the events beforeRead and anchor.
	reader             clockReader
	beforeRead, anchor cuda.Event
}

// A bracketedTask has the events that are recorded just before and after a task.
type bracketedTask struct {
	task       dag.TaskID
	start, end *event
}

func newEventClock(s *cuda.Scope, reader clockReader, trace *backends.Trace) *eventClock {
	return &eventClock{
		scope:      s,
		trace:      trace,
		reader:     reader,
		beforeRead: s.TimedEvent(),
		anchor:     s.TimedEvent(),
	}
}

func (c *eventClock) timeTask(task dag.TaskID, calls []call) []call {
	start := &event{Event: c.scope.TimedEvent()}
	end := &event{Event: c.scope.TimedEvent()}
	c.tasks = append(c.tasks, bracketedTask{task, start, end})
	return slices.Concat([]call{{kind: recordTimestamp, event: start}}, calls, []call{{kind: recordTimestamp, event: end}})
}

func (*eventClock) attach([][]call) {}

func (*eventClock) beforeRun() error { return nil }

// calibrate reads the device's clock just before the anchor. It tries again if the events around the reading are too
// far apart, as they are if the host was interrupted between them.
func (c *eventClock) calibrate() error {
	const tries = 100
	s := c.reader.stream
	for range tries {
		if err := cmp.Or(s.Record(c.beforeRead), s.Launch(&c.reader.launch), s.Record(c.anchor), s.Synchronize()); err != nil {
			return err
		}
		gap, err := c.scope.Device().Elapsed(c.beforeRead, c.anchor)
		if err != nil || gap < backends.TransferSkew {
			return err
		}
	}
	return backends.Unsupportedf("the device is too busy to align the times of transfers with the kernels' clock")
}

func (c *eventClock) collect() error {
	if len(c.tasks) == 0 {
		return nil
	}
	err := c.calibrate()
	timeOf := func(e *event) uint64 {
		beforeAnchor, elapsedErr := c.scope.Device().Elapsed(e.Event, c.anchor)
		err = cmp.Or(err, elapsedErr)
		return c.reader.reading[0] - uint64(beforeAnchor)
	}
	for _, t := range c.tasks {
		c.trace.Add(wholeSpan(t.task, timeOf(t.start), timeOf(t.end)))
	}
	return err
}
