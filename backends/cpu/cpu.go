// Package cpu runs the bodies' Go twins on a pool of goroutines, each task as
// soon as its predecessors are done.
package cpu

import (
	"cmp"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/reference"
	"github.com/dagbench/dagbench/spec"
)

type backend struct{ workers int }

// New returns the backend that the options describe. The caller checks o.Err.
func New(o *spec.Options) backends.Backend {
	return backend{o.Int("workers", 0, 0, 4096, "goroutines; 0 is one for each processor")}
}

// A part is a range of one task's blocks or items.
type part struct {
	task          dag.TaskID
	index, parts  int
	lo, hi, count int
}

type executable struct {
	graph   *dag.Graph
	target  backends.Target
	workers int
	origin  time.Time

	// queue holds every part that can be ready at once, so that sending never blocks.
	queue   chan part
	waiting []atomic.Int32 // predecessors not yet done
	running []atomic.Int32 // parts not yet done
	tasks   sync.WaitGroup
	pool    sync.WaitGroup
	failure atomic.Pointer[error]
	stop    func()
}

func (b backend) Prepare(g *dag.Graph, t backends.Target) (backends.Executable, error) {
	if err := reference.CheckTwins(g); err != nil {
		return nil, backends.Unsupportedf("%v", err)
	}
	x := &executable{
		graph: g, target: t, workers: cmp.Or(b.workers, runtime.GOMAXPROCS(0)), origin: time.Now(),
		waiting: make([]atomic.Int32, g.Len()), running: make([]atomic.Int32, g.Len()),
	}
	capacity := 0
	for id := range dag.TaskID(g.Len()) {
		capacity += x.parts(g.Task(id).Extent())
	}
	x.queue = make(chan part, capacity)
	x.stop = sync.OnceFunc(func() { close(x.queue) })
	for worker := range x.workers {
		x.pool.Go(func() {
			for p := range x.queue {
				x.run(p, worker)
			}
		})
	}
	return x, nil
}

// parts gives each worker several, to even out blocks of unequal cost.
func (x *executable) parts(count int) int { return max(1, min(count, 8*x.workers)) }

func (x *executable) Submit() error {
	for id := range dag.TaskID(x.graph.Len()) {
		x.waiting[id].Store(int32(len(x.graph.Preds(id))))
	}
	x.tasks.Add(x.graph.Len())
	for _, id := range x.graph.Order() {
		if len(x.graph.Preds(id)) > 0 {
			break
		}
		x.start(id)
	}
	return nil
}

func (x *executable) start(id dag.TaskID) {
	count, err := reference.Extent(x.graph, id, x.target.Memory.Host)
	x.note(err)
	parts := x.parts(count)
	x.running[id].Store(int32(parts))
	for i := range parts {
		x.queue <- part{id, i, parts, count * i / parts, count * (i + 1) / parts, count}
	}
}

func (x *executable) note(err error) {
	if err != nil {
		x.failure.CompareAndSwap(nil, &err)
	}
}

// run does a part and starts what it was the last to hold up. After a failure
// the rest of the graph drains without running.
func (x *executable) run(p part, worker int) {
	switch {
	case x.failure.Load() != nil:
	case x.target.Trace == nil:
		x.note(reference.RunParts(x.graph, p.task, x.target.Memory.Host, p.lo, p.hi, p.count))
	case x.graph.Task(p.task).Nested != nil:
		x.traced(p, worker)
	default:
		for block := p.lo; block < p.hi; block++ {
			x.traced(part{p.task, block, p.count, block, block + 1, p.count}, worker)
		}
	}
	if x.running[p.task].Add(-1) > 0 {
		return
	}
	for _, s := range x.graph.Succs(p.task) {
		if x.waiting[s].Add(-1) == 0 {
			x.start(s)
		}
	}
	x.tasks.Done()
}

func (x *executable) traced(p part, worker int) {
	start := uint64(time.Since(x.origin))
	x.note(reference.RunParts(x.graph, p.task, x.target.Memory.Host, p.lo, p.hi, p.count))
	x.target.Trace.Add(backends.Span{
		Arrive: start, Start: start, End: uint64(time.Since(x.origin)),
		Task: p.task, Block: uint32(p.index), Blocks: uint32(p.parts), SM: uint16(worker),
	})
}

func (x *executable) Wait() error {
	x.tasks.Wait()
	if err := x.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (x *executable) Info() (backends.Info, error) {
	return backends.Info{Plan: fmt.Sprintf("goroutines: %d", x.workers)}, nil
}

func (x *executable) Close() error {
	x.tasks.Wait()
	x.stop()
	x.pool.Wait()
	return nil
}
