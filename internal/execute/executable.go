package execute

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/measure/reference"
	"github.com/dagbench/dagbench/internal/plan"
)

// An executable is a plan that has been loaded on a device. It implements backends.Executable.
type executable struct {
	graph *dag.Graph
	// scope owns all the executable's driver objects.
	scope  *cuda.Scope
	info   backends.Info
	groups plan.Groups

	streams []*stream
	// threads holds the calls of one run, for each host thread.
	threads [][]call
	// pendingSlots is the size of pending-launch pool that the plan needs, or zero if it needs none.
	pendingSlots int
	// joinEvent is the event with which orderAfter makes streams wait. It is created when first needed.
	joinEvent *cuda.Event

	// runs is the number of runs submitted, and so also numbers the current run.
	runs uint64
	// loopLaunches counts the launches that the host has made inside loops, over all runs.
	loopLaunches atomic.Uint64
	// threadFailed is set once a host thread has stopped issuing because of an error.
	threadFailed atomic.Bool

	// fault is the one word of pinned memory where kernels report an error.
	fault []uint64
	// clock is nil unless the plan is traced.
	clock     clock
	counters  counters
	variables []savedVariable
	// pinnedTables holds the memory of the tables that are on the host, by index.
	pinnedTables map[int][]byte
	// updater is nil unless the target is Updatable.
	updater *updater
}

var (
	_ plan.Grouped       = (*executable)(nil)
	_ reference.Poisoner = (*executable)(nil)
)

// A savedVariable is a device variable that the graph's own kernels change, with its initial contents.
type savedVariable struct {
	address cuda.Ptr
	initial []byte
}

// newExecutable returns an executable that must still be loaded, and must be closed even if loading fails.
func newExecutable(g *dag.Graph, p *compiledPlan, device *cuda.Device) *executable {
	return &executable{
		graph:        g,
		scope:        device.NewScope(),
		info:         backends.Info{Plan: p.Summary, Notes: p.Notes, Phases: p.phases},
		groups:       p.Groups,
		pendingSlots: p.Pool,
	}
}

// Groups implements plan.Grouped.
func (x *executable) Groups() plan.Groups { return x.groups }

// Claim implements backends.Claimer. It sizes the pending-launch pool, and restores the initial contents of variables,
// as the caller does for buffers.
func (x *executable) Claim() error {
	device := x.scope.Device()
	for _, v := range x.variables {
		if err := device.Write(v.address, v.initial); err != nil {
			return err
		}
	}

	if err := x.awaitPool(); err != nil {
		return err
	}
	// A context has only one pool. If that is larger than the plan needs, it slows all launches, even the host's.
	if x.pendingSlots == 0 {
		return device.ShrinkPending()
	}
	return device.SetPending(x.pendingSlots)
}

// Poison implements reference.Poisoner. Staged copies pass through the pinned tables.
func (x *executable) Poison(value byte) {
	for _, table := range x.pinnedTables {
		reference.Set(table, value)
	}
}

// Submit implements backends.Executable.
func (x *executable) Submit() error {
	if x.pendingSlots > 0 {
		if err := x.reservePool(); err != nil {
			return err
		}
	}
	if x.updater != nil {
		if err := x.update(); err != nil {
			return err
		}
	}
	if x.clock != nil {
		if err := x.clock.beforeRun(); err != nil {
			return err
		}
	}
	x.runs++
	if len(x.threads) == 1 {
		return x.issueAll(x.threads[0])
	}
	return x.issueInParallel()
}

// issueInParallel issues the calls of thread 0 itself, and those of each other thread from a new goroutine.
func (x *executable) issueInParallel() error {
	errs := make([]error, len(x.threads))
	finish := func(thread int, err error) {
		if err != nil && !errors.Is(err, errAnotherThreadFailed) {
			errs[thread] = err
			x.threadFailed.Store(true)
		}
	}

	var others sync.WaitGroup
	for i := 1; i < len(x.threads); i++ {
		others.Go(func() {
			err := x.scope.Device().Assist(func() error { return x.issueAll(x.threads[i]) })
			finish(i, err)
		})
	}
	finish(0, x.issueAll(x.threads[0]))
	others.Wait()
	return cmp.Or(errs...)
}

// Wait implements backends.Executable.
func (x *executable) Wait() error {
	var err error
	if len(x.streams) == 1 {
		err = x.streams[0].Synchronize()
	} else {
		err = x.scope.Device().Synchronize()
	}
	if err != nil {
		return err
	}

	if word := x.fault[0]; word != 0 {
		return faultError(x.graph, word)
	}
	if x.clock != nil {
		return x.clock.collect()
	}
	return nil
}

// Close implements backends.Executable. It waits for the device first, because a run that failed half-way may still be
// using what is about to be freed.
func (x *executable) Close() error {
	poolUsers.CompareAndDelete(x.scope.Device(), x)
	return cmp.Or(x.scope.Device().Synchronize(), x.scope.Close())
}
