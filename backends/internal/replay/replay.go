// Package replay issues a stream plan to the device.
package replay

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/dagbench/dagbench/backends/internal/kernel"
	"github.com/dagbench/dagbench/backends/internal/streamplan"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
)

// An Executable walks a plan and decides nothing.
type Executable struct {
	*kernel.Loaded
	streams []*cuda.Stream
	threads [][]step
	run     uint64
	failed  atomic.Bool
}

type step struct {
	stream *cuda.Stream
	waits  []*event
	ops    []kernel.Op
	record *event
}

type event struct {
	cuda.Event
	// recorded is the last run that recorded the event. A wait issued before
	// that, by another thread, would wait for the previous run's record.
	recorded atomic.Uint64
}

// New binds a plan to the ops of each of its tasks.
func New(l *kernel.Loaded, plan streamplan.Plan, opsOf func(dag.TaskID) []kernel.Op) *Executable {
	x := &Executable{Loaded: l}
	for _, s := range plan.Streams {
		x.streams = append(x.streams, l.Scope.Stream(s.Urgent))
		for len(x.threads) <= s.Thread {
			x.threads = append(x.threads, nil)
		}
	}
	events := map[dag.TaskID]*event{}
	for _, planned := range plan.Steps {
		s := step{stream: x.streams[planned.Stream], ops: opsOf(planned.Task)}
		for _, id := range planned.Waits {
			s.waits = append(s.waits, events[id])
		}
		for _, op := range s.ops {
			if op.Launch != nil {
				op.Launch.Overlap = op.MayOverlap
				l.Report.Launches++
			}
		}
		if planned.Record {
			s.record = &event{Event: l.Scope.Event()}
			events[planned.Task] = s.record
		}
		thread := plan.Streams[planned.Stream].Thread
		x.threads[thread] = append(x.threads[thread], s)
	}
	l.Phase("upload")
	return x
}

// Runs returns the number of runs submitted.
func (x *Executable) Runs() uint64 { return x.run }

// Submit implements backends.Executable.
func (x *Executable) Submit() error {
	x.run++
	if len(x.threads) == 1 {
		return x.issue(x.threads[0])
	}
	errs := make([]error, len(x.threads))
	finish := func(thread int, err error) {
		if errs[thread] = err; err != nil {
			x.failed.Store(true)
		}
	}
	var others sync.WaitGroup
	for i := 1; i < len(x.threads); i++ {
		others.Go(func() { finish(i, x.Scope.Device().Assist(func() error { return x.issue(x.threads[i]) })) })
	}
	finish(0, x.issue(x.threads[0]))
	others.Wait()
	return cmp.Or(errs...)
}

func (x *Executable) issue(steps []step) error {
	for i := range steps {
		s := &steps[i]
		for _, e := range s.waits {
			for e.recorded.Load() != x.run {
				if x.failed.Load() {
					return nil
				}
				runtime.Gosched()
			}
			if err := s.stream.Wait(e.Event); err != nil {
				return err
			}
		}
		for j := range s.ops {
			if err := queue(s.stream, &s.ops[j]); err != nil {
				return err
			}
		}
		if s.record != nil {
			if err := s.stream.Record(s.record.Event); err != nil {
				return err
			}
			s.record.recorded.Store(x.run)
		}
	}
	return nil
}

func queue(s *cuda.Stream, op *kernel.Op) error {
	if op.Before != nil {
		if err := op.Before(s); err != nil || op.Launch.Blocks == 0 {
			return err
		}
	}
	switch {
	case op.Launch != nil:
		return s.Launch(op.Launch)
	case op.Copy != nil:
		return s.Copy(*op.Copy)
	case op.Record != nil:
		return s.Record(*op.Record)
	default:
		return s.Fill(*op.Fill)
	}
}

// Wait implements backends.Executable.
func (x *Executable) Wait() error {
	var err error
	if len(x.streams) == 1 {
		err = x.streams[0].Synchronize()
	} else {
		err = x.Scope.Device().Synchronize()
	}
	if err != nil {
		return err
	}
	return x.Complete()
}
