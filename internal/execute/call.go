package execute

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/measure/reference"
	"github.com/dagbench/dagbench/internal/plan"
)

// A call is one request to the driver, with all its addresses and handles resolved. A plan's ops become calls when the
// plan is loaded, and a job's steps as the job starts. Either way, a call is then issued on its stream or added to a
// CUDA graph, by the functions in this file.
//
// The launch is held by value, so that a thread's calls are contiguous in memory. The host's caches are cold when a
// run starts.
type call struct {
	kind   callKind
	stream *stream

	launch   cuda.Call
	size     *sizeReadBack
	copy     *cuda.Copy
	hostCopy *hostCopy
	memset   *cuda.Fill
	event    *event
	graph    *instantiatedGraph
	loop     *hostLoop
	// release is the word of pinned memory that a plan.HoldKernel waits for.
	release *uint32
	// profiled is set if a profilerClock times the call, as part of that task.
	profiled *dag.TaskID
	// site is set if an updater may change the call.
	site *site
}

// A callKind says what a call does, and so which of its fields are set.
type callKind uint8

const (
	// These can be issued on a stream or be nodes of a CUDA graph.

	launchKernel    callKind = iota // launch
	copyMemory                      // copy
	setMemory                       // memset
	recordTimestamp                 // event

	// These can only be issued on a stream.

	launchSizedKernel // launch and size
	launchGraph       // graph
	runLoop           // loop
	signalEvent       // event
	waitForEvent      // event
	releaseStream     // release
	synchronize
	copyOnHost // hostCopy
)

// isLaunch reports whether the call counts among the host's launches.
func (c *call) isLaunch() bool {
	return c.kind == launchKernel || c.kind == launchSizedKernel || c.kind == launchGraph
}

// A stream is a CUDA stream of an executable.
type stream struct {
	*cuda.Stream
	// launchedIn is the number of the last run that launched a kernel on the stream.
	launchedIn atomic.Uint64
}

// An event is a CUDA event that one host thread may signal and another may wait for.
type event struct {
	cuda.Event
	// signalledIn is the number of the last run that signalled the event. A wait that was issued before this run's
	// signal would only wait for the previous run's.
	signalledIn atomic.Uint64
}

// A sizeReadBack sizes the grid of a device-sized task in the only way that the host can: it copies the task's extent
// back from the device, and waits for it.
type sizeReadBack struct {
	spread plan.Spread
	task   dag.TaskID
	// fetch copies the extent to extent[0], which is in pinned memory.
	fetch  call
	extent []uint32
}

// A hostCopy is a copy that the host makes itself. It fills dst.
type hostCopy struct{ dst, src []byte }

// errAnotherThreadFailed ends a thread's wait for a signal that will never come.
var errAnotherThreadFailed = errors.New("another thread failed")

// issueAll issues calls in order, and stops at the first error.
func (x *executable) issueAll(calls []call) error {
	for i := range calls {
		if err := x.issue(&calls[i]); err != nil {
			return err
		}
	}
	return nil
}

// issue issues a call on its stream. It does not allocate.
func (x *executable) issue(c *call) error {
	switch c.kind {
	case launchKernel:
		return x.launch(c.stream, &c.launch)
	case copyMemory:
		return c.stream.Copy(*c.copy)
	case setMemory:
		return c.stream.Fill(*c.memset)
	case recordTimestamp:
		return c.stream.Record(c.event.Event)
	case launchSizedKernel:
		return x.launchSized(c)
	case launchGraph:
		return c.stream.Replay(c.graph.exec)
	case runLoop:
		return x.runLoop(c.stream, c.loop)
	case signalEvent:
		err := c.stream.Record(c.event.Event)
		c.event.signalledIn.Store(x.runs)
		return err
	case waitForEvent:
		return x.waitFor(c.stream, c.event)
	case releaseStream:
		atomic.StoreUint32(c.release, 1)
		return nil
	case synchronize:
		return c.stream.Synchronize()
	case copyOnHost:
		copy(c.hostCopy.dst, c.hostCopy.src)
		return nil
	}
	panic(fmt.Sprint("execute: cannot issue a call of kind ", c.kind))
}

// launch launches a kernel. A run's first kernel on each stream never uses programmatic dependent launch: the kernel
// before it is not part of the run, and might have children, which a dependent kernel's wait does not cover. This is
// not left to the planner, because a launch in a loop is the first only in the loop's first iteration.
func (x *executable) launch(s *stream, c *cuda.Call) error {
	if s.launchedIn.Load() == x.runs {
		return s.Call(c)
	}
	first := *c
	first.Overlap = false
	err := s.Call(&first)
	s.launchedIn.Store(x.runs)
	return err
}

// waitFor makes a stream wait for an event. It first spins until the event's thread has signalled it in this run.
func (x *executable) waitFor(s *stream, e *event) error {
	for e.signalledIn.Load() != x.runs {
		if x.threadFailed.Load() {
			return errAnotherThreadFailed
		}
		runtime.Gosched()
	}
	return s.Wait(e.Event)
}

// launchSized reads back the extent of a device-sized task, and launches just enough blocks for it, if any.
func (x *executable) launchSized(c *call) error {
	if err := cmp.Or(c.stream.Copy(*c.size.fetch.copy), c.stream.Synchronize()); err != nil {
		return err
	}
	extent := int(c.size.extent[0])
	if extent > x.graph.Task(c.size.task).Extent() {
		return reference.TooLarge(x.graph, c.size.task, extent)
	}
	blocks := c.size.spread.Blocks(extent)
	if blocks == 0 {
		return nil
	}
	c.launch.Grid[0] = blocks
	return x.launch(c.stream, &c.launch)
}

// addNode adds the call to a CUDA graph, as a node that depends on the nodes in after. An error is left in the graph's
// scope.
func (c *call) addNode(graph *cuda.Graph, after []cuda.Node) cuda.Node {
	switch c.kind {
	case launchKernel:
		return graph.Call(&c.launch, after)
	case copyMemory:
		return graph.Copy(*c.copy, after)
	case setMemory:
		return graph.Fill(*c.memset, after)
	case recordTimestamp:
		return graph.Record(c.event.Event, after)
	}
	panic(fmt.Sprint("execute: a CUDA graph cannot hold a call of kind ", c.kind))
}

// updateNode gives the call's parameters to a node of an instantiated graph. The node must be of the same kind.
func (c *call) updateNode(graph *cuda.Graph, exec cuda.GraphExec, node cuda.Node) error {
	switch c.kind {
	case launchKernel:
		return graph.SetCall(exec, node, &c.launch)
	case copyMemory:
		return graph.SetCopy(exec, node, *c.copy)
	case setMemory:
		return graph.SetFill(exec, node, *c.memset)
	}
	panic(fmt.Sprint("execute: cannot update a node with a call of kind ", c.kind))
}
