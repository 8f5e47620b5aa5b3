// Package backends defines the interfaces of a backend, which is one way of running a graph. The built-in backends are
// in the folders below this one.
//
// Start with [Backend] and [Executable], which every backend implements. The other interfaces are optional abilities.
// A backend that is asked for a [Trace] records a [Span] for each block, from which the harness checks its order.
package backends

import (
	"errors"
	"fmt"
	"time"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
)

// A Backend is one way of running graphs, with its options already chosen.
// It runs on the host unless it also implements GPU.
type Backend interface {
	// Prepare does all the work that need not be repeated for each run. An error that matches errors.ErrUnsupported
	// means that the backend cannot run such a graph, and not that it is broken.
	Prepare(g *dag.Graph, t Target) (Executable, error)
}

// A GPU backend runs on a device. Its Prepare, and every method of its Executable, is called inside the device's Do.
type GPU interface {
	Backend
	// Compile builds the code that Prepare would load on a device with those properties. It needs no GPU.
	Compile(g *dag.Graph, toolkit *cuda.Toolkit, device cuda.Properties) (*cuda.Binary, error)
}

// A Launcher is a backend that may be given graphs with kernel tasks, if its method reports true. On any other
// backend those graphs are unsupported.
type Launcher interface {
	RunsKernelTasks() bool
}

// A Dynamic backend may be given graphs with loops and with tasks that spawn, if its method reports true. On any
// other backend those graphs are unsupported.
type Dynamic interface {
	RunsLoopsAndSpawns() bool
}

// Prepare calls b.Prepare, unless g has tasks that need a Launcher or a Dynamic backend and b is not one. The error
// then matches errors.ErrUnsupported.
func Prepare(b Backend, g *dag.Graph, t Target) (Executable, error) {
	launcher, ok := b.(Launcher)
	runsKernels := ok && launcher.RunsKernelTasks()
	dynamic, ok := b.(Dynamic)
	runsLoops := ok && dynamic.RunsLoopsAndSpawns()

	for id := range dag.TaskID(g.Len()) {
		task := g.Task(id)
		repeats := task.Kind() == dag.LoopTask || task.Spawns > 0
		switch {
		case task.Kind() == dag.KernelTask && !runsKernels:
			return nil, Unsupportedf(
				"task %q is a CUDA kernel, which this backend cannot launch; use a built-in GPU backend, such as streams",
				g.Name(id))
		case repeats && !runsLoops:
			return nil, Unsupportedf("task %q loops or spawns, and this backend runs each task once", g.Name(id))
		}
	}
	return b.Prepare(g, t)
}

// A Linked backend reports whether its code must be linked with the toolkit's device runtime. Other backends work
// with a toolkit that lacks it.
type Linked interface {
	NeedsDeviceRuntime() bool
}

// A Process backend depends on environment variables that the driver reads when it starts, so it may need a process
// of its own.
type Process interface {
	// Environment lists the variables as NAME=value.
	Environment() []string
}

// A Target is where a graph is to run.
type Target struct {
	// Device and Toolkit are nil for a backend on the host.
	Device  *cuda.Device
	Toolkit *cuda.Toolkit
	Memory  Memory
	// Stream, if not nil, may serve as one of the executable's streams. The caller uses it only between runs.
	Stream *cuda.Stream
	// Trace, if set, asks for an executable that records a Span for each block.
	Trace *Trace
	// Updatable asks for an executable that is an Updater, if the backend has such a thing.
	Updatable bool
}

// Memory locates a graph's buffers, by dag.BufferID. It outlives the executable.
type Memory struct {
	// Host holds the buffers that are in host memory. Without a device, that is all of them.
	Host dag.Memory
	// Addresses holds the address of every buffer, if there is a device.
	Addresses []cuda.Ptr
}

// Address returns the address of a location in a buffer.
func (m Memory) Address(r dag.Ref) cuda.Ptr { return m.Addresses[r.Buffer].Add(r.Offset) }

// An Executable runs one graph any number of times. Each run is a call of Submit followed by a call of Wait. After
// either fails, only Close may be called.
type Executable interface {
	// Submit starts a run. It includes resetting any state that the previous run left behind.
	Submit() error
	// Wait returns when the run is known to be complete.
	Wait() error
	// Info describes the executable and its runs so far.
	Info() (Info, error)
	// Close frees what the executable holds.
	Close() error
}

// A Claimer is an executable that needs device-wide settings, which another executable may change between its runs.
// Its Submit applies the settings if necessary. A caller that times runs calls Claim first, to keep that out of the
// time. Claim also restores any device variables that the graph's own kernels write.
type Claimer interface {
	Claim() error
}

// An Updater is an executable whose variable parameters can be set, and whose device buffers can be moved, between
// runs. Any other executable runs its graph with the parameters' initial values. A change takes effect at the next
// Submit. The methods need not be called inside the device's Do, and the caller has checked their arguments.
type Updater interface {
	// Set gives a value to the parameter with that index.
	Set(parameter int, value dag.Arg)
	// CanRebind returns an error that matches errors.ErrUnsupported if the buffer must stay where it is.
	CanRebind(id dag.BufferID) error
	Rebind(id dag.BufferID, address cuda.Ptr)
}

// Info describes how an executable runs.
type Info struct {
	// Plan says in a few words what the backend chose to do.
	Plan string
	// Launches is the number of kernels and CUDA graphs that the host launches per run. DeviceLaunches is the mean
	// number that kernels launch per run, as counted on the device.
	Launches, DeviceLaunches int
	// Registers and SpillBytes are per thread, and are the largest of any kernel.
	Registers, SpillBytes int
	// Occupancy is the theoretical occupancy, from 0 to 1, of the kernel that does the most work.
	Occupancy float64
	// Phases divide the time that Prepare took.
	Phases []Phase
	// Notes are added to the notes of the result's row. They say, for example, why a kernel was not lifted.
	Notes []string
	// Turns is the mean number of iterations per run, over all loops. Spawns is the mean number of tasks spawned per run.
	Turns, Spawns int
}

// A Phase is one part of the set-up, such as "compile".
type Phase struct {
	Name string
	Time time.Duration
}

// Unsupportedf returns an error with the formatted message, which matches errors.ErrUnsupported.
func Unsupportedf(format string, args ...any) error {
	return unsupported(fmt.Sprintf(format, args...))
}

type unsupported string

func (u unsupported) Error() string { return string(u) }
func (unsupported) Unwrap() error   { return errors.ErrUnsupported }
