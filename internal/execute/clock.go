package execute

import (
	"cmp"
	"errors"
	"slices"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plan"
)

// A transferClock puts copies and memsets in a trace. It times them with
// events, since a kernel that read the clock for them would have to wait for an
// SM, and hold the transfer up meanwhile.
type transferClock struct {
	trace     *backends.Trace
	transfers []timedTransfer

	// After a run, read writes the kernels' time to reading, between two events.
	stream        *cuda.Stream
	read          cuda.Launch
	reading       []uint64
	ahead, anchor cuda.Event
}

type timedTransfer struct {
	task       dag.TaskID
	start, end cuda.Event
}

func newTransferClock(s *cuda.Scope, m *cuda.Module, trace *backends.Trace) *transferClock {
	page := s.Pinned(8)
	return &transferClock{
		trace: trace, stream: s.Stream(false), reading: dag.View[uint64](page), ahead: s.TimedEvent(), anchor: s.TimedEvent(),
		read: cuda.Launch{Kernel: m.Kernel(plan.ClockKernel, 0), Blocks: 1, Threads: 1, Args: cuda.Args{uint64(cuda.Address(page))}},
	}
}

func (c *transferClock) around(s *cuda.Scope, id dag.TaskID, calls []call) []call {
	t := timedTransfer{id, s.TimedEvent(), s.TimedEvent()}
	c.transfers = append(c.transfers, t)
	return slices.Concat([]call{{stamp: &t.start}}, calls, []call{{stamp: &t.end}})
}

// set reads the kernels' clock just before the anchor, again if the host was held up between them.
func (c *transferClock) set(device *cuda.Device) error {
	const tries = 100
	for range tries {
		if err := cmp.Or(c.stream.Record(c.ahead), c.stream.Launch(&c.read), c.stream.Record(c.anchor), c.stream.Synchronize()); err != nil {
			return err
		}
		if gap, err := device.Elapsed(c.ahead, c.anchor); err != nil || gap < backends.TransferSkew {
			return err
		}
	}
	return errors.New("the device is too busy to put transfers on the kernels' clock")
}

// collect adds the spans of a finished run.
func (c *transferClock) collect(device *cuda.Device) error {
	if len(c.transfers) == 0 {
		return nil
	}
	err := c.set(device)
	at := func(e cuda.Event) uint64 {
		before, elapsedErr := device.Elapsed(e, c.anchor)
		err = cmp.Or(err, elapsedErr)
		return c.reading[0] - uint64(before)
	}
	for _, t := range c.transfers {
		start := at(t.start)
		c.trace.Add(backends.Span{Arrive: start, Start: start, End: max(start, at(t.end)), Task: t.task, Blocks: 1})
	}
	return err
}
