// Package fakegpu lets tests run the host side of the real backends on a machine without a GPU.
//
// Start with GPU, a driver that checks how it is called but runs nothing. Large and Small return one, and
// GPU.WithMachine opens it. graphs.go has small graphs to run on it, and a History describes what they would have run.
package fakegpu

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/host/driver"
	"github.com/dagbench/dagbench/internal/plan/costs"
)

// A GPU is a driver that runs no kernels and copies no data: device memory always reads as zeros. It tracks every
// handle, records each misuse that a real driver would reject or crash on, and can make any one call fail.
type GPU struct {
	cuda.Properties
	// MPS is the value of the device attribute, which is 1 under the Multi-Process Service.
	MPS int
	// Memory is the size of the device's memory, and Peak the most that was in use at once, in bytes.
	Memory, Peak int
	// FailAt is the number of the call to fail, counting from 1. Failed is that call's error, once it has been made.
	FailAt int
	Failed *cuda.Error
	// Launches counts the kernels that were launched, or added to or updated in a CUDA graph.
	Launches int
	// Calls counts, by name, the calls that need a context.
	Calls map[string]int
	// Stalled keeps busy streams busy when they are queried. Synchronising still ends their work.
	Stalled atomic.Bool
	// OnEnqueue, if set, is told of each call that is queued on a stream. It must not call the driver.
	OnEnqueue func(Enqueued)
	// Profiler is nil for a machine without CUPTI.
	Profiler *Profiler

	mu           sync.Mutex
	callCount    int
	lastHandle   driver.Handle
	objects      map[driver.Handle]*object // those not yet destroyed
	contextDepth map[int]int               // contexts pushed, by thread ID
	usedBytes    int
	limits       map[int]int
	pinned       [][]byte // oldest first
	problems     []string
	history      *History // nil unless KeepHistory was called
}

// Enqueued describes a call on a stream.
type Enqueued struct {
	// Call is its name, as in GPU.Calls.
	Call   string
	Stream driver.Handle
	// Event is set for a record or a wait, and Overlap for a programmatic dependent launch.
	Event   driver.Handle
	Overlap bool
}

// An object is anything that has a handle. An allocation's handle is its address.
type object struct {
	kind string
	// name is the name of a function or variable, the kind of a node, or the graph that an exec was made from.
	name string
	// size is the size of an allocation or variable, or a function's limit on dynamic shared memory, in bytes.
	size int
	// data holds pinned memory, or a module's image.
	data []byte
	// parent is the object whose destruction destroys this one too, if any.
	parent driver.Handle
	// busy is set for a stream with work that nobody has waited for.
	busy bool
}

// Large returns a fake sm_90 GPU with 80 GiB of memory.
func Large() *GPU {
	f := &GPU{Properties: cuda.Typical(90), Memory: 80 << 30}
	f.CopyEngines = 3
	return withKnownCosts(f)
}

// Small returns a fake sm_80 GPU with 64 MiB of memory and one copy engine.
func Small() *GPU {
	f := &GPU{Properties: cuda.Typical(80), Memory: 64 << 20}
	f.SMs = 78
	f.CopyEngines = 1
	return withKnownCosts(f)
}

// withKnownCosts gives GPUs like f the default launch costs, in this process only, so that no machine measures them.
func withKnownCosts(f *GPU) *GPU {
	alike := &GPU{Properties: f.Properties}
	device, err := alike.Open()
	if err != nil {
		panic(err) // FailAt is not set, so no call can fail
	}
	costs.Store(device, costs.Default, true)
	return f
}

// Open is like cuda.Open, for the fake GPU.
func (f *GPU) Open() (*cuda.Device, error) {
	f.objects = map[driver.Handle]*object{}
	f.contextDepth = map[int]int{}
	f.limits = map[int]int{driver.LimitPendingLaunches: cuda.DefaultPending, driver.LimitStack: 1024, driver.LimitHeap: 8 << 20}
	f.Calls = map[string]int{}
	device, err := driver.OpenDevice(fakeDriver{f})
	if err != nil {
		return nil, err
	}
	return device.(*cuda.Device), nil
}

// WithMachine opens a machine on the fake GPU, calls use and closes the machine. It returns the first error.
func (f *GPU) WithMachine(use func(*dagbench.Machine) error) error {
	device, err := f.Open()
	if err != nil {
		return err
	}
	m, err := dagbench.OnDevice(device)
	if err != nil {
		return err
	}
	return cmp.Or(use(m), m.Close())
}

// HeapAndStack returns the context's limits, in bytes.
func (f *GPU) HeapAndStack() (heap, stack int) {
	return f.limits[driver.LimitHeap], f.limits[driver.LimitStack]
}

// Problems lists each misuse of the driver so far, and each handle that is still alive.
func (f *GPU) Problems() []string {
	problems := slices.Clone(f.problems)
	for _, o := range f.objects {
		if o.parent == 0 {
			problems = append(problems, "leaked: "+o.kind)
		}
	}
	for _, depth := range f.contextDepth {
		if depth != 0 {
			problems = append(problems, "a thread was left in the context")
		}
	}
	return problems
}

// RequireClean stops the test if there are any Problems. Call it after the device has been closed.
func (f *GPU) RequireClean(tb testing.TB) {
	tb.Helper()
	if problems := f.Problems(); len(problems) > 0 {
		tb.Fatalf("with call %d failing (%v): %s", f.FailAt, f.Failed, strings.Join(problems, "; "))
	}
}

// Pinned returns the pinned allocations of that size, oldest first, so that a test can write what a kernel would.
func (f *GPU) Pinned(bytes int) [][]byte {
	return slices.DeleteFunc(slices.Clone(f.pinned), func(data []byte) bool { return len(data) != bytes })
}

func (f *GPU) complain(format string, args ...any) {
	f.problems = append(f.problems, fmt.Sprintf(format, args...))
}

// countCall counts a call, and returns an error if FailAt selects it. The caller holds the lock.
func (f *GPU) countCall(name string) error {
	f.callCount++
	if f.callCount != f.FailAt {
		return nil
	}
	f.Failed = &cuda.Error{Call: name, Code: 999, Name: "CUDA_ERROR_UNKNOWN"}
	return f.Failed
}

// callWithoutContext makes a call that needs no current context.
func (f *GPU) callWithoutContext(name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.countCall(name)
}

// call makes a call that needs a current context. It runs effect, with the lock held, unless the call fails.
func (f *GPU) call(name string, effect func()) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.contextDepth[unix.Gettid()] == 0 {
		f.complain("%s on a thread without the context", name)
	}
	f.Calls[name]++
	err := f.countCall(name)
	if err == nil {
		effect()
	}
	return err
}

// cleanUp is like call, but runs effect even if the call fails. Code that has tried to clean up can do no more, so
// the failure must not count as a leak.
func (f *GPU) cleanUp(name string, effect func()) error {
	err := f.call(name, effect)
	if err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		effect()
	}
	return err
}

// alignment is the spacing of handles, which double as device addresses.
const alignment = 256

// add gives an object a new handle, and reserves the addresses that its size covers.
func (f *GPU) add(o object) driver.Handle {
	h := f.lastHandle + alignment
	f.lastHandle = h + driver.Handle(o.size)&^(alignment-1)
	f.objects[h] = &o
	return h
}

// live returns the object with that handle. If there is no live object of that kind, it complains and returns a blank.
func (f *GPU) live(kind string, h driver.Handle) *object {
	o := f.objects[h]
	orphaned := o != nil && o.parent != 0 && f.objects[o.parent] == nil
	if o == nil || o.kind != kind || orphaned {
		f.complain("%#x is not a live %s", h, kind)
		return &object{}
	}
	return o
}

func (f *GPU) create(o object) (h driver.Handle, err error) {
	err = f.call("create "+o.kind, func() { h = f.add(o) })
	return h, err
}

func (f *GPU) destroy(kind string, h driver.Handle) error {
	return f.cleanUp("destroy "+kind, func() {
		if o := f.live(kind, h); o.busy {
			f.complain("a stream was destroyed with work in it")
		} else if kind == "memory" {
			f.usedBytes -= o.size
		}
		delete(f.objects, h)
	})
}

// checkRange complains unless the bytes lie within one allocation or variable. Host addresses, which are far above
// any handle, are not checked.
func (f *GPU) checkRange(p driver.Ptr, bytes int) {
	if driver.Handle(p) > f.lastHandle+alignment {
		return
	}
	if _, o := f.findMemory(p, bytes); o == nil {
		f.complain("%d bytes at %#x are out of bounds", bytes, p)
	}
}

// findMemory returns the allocation or variable that holds the bytes, with its address, or else nil.
func (f *GPU) findMemory(p driver.Ptr, bytes int) (driver.Handle, *object) {
	start := driver.Handle(p)
	end := start + driver.Handle(bytes)
	for h, o := range f.objects {
		isMemory := o.kind == "memory" || o.kind == "variable"
		if isMemory && h <= start && end <= h+driver.Handle(o.size) {
			return h, o
		}
	}
	return 0, nil
}

// findPinned returns the index of the pinned allocation that holds an address, and the offset there.
func (f *GPU) findPinned(p driver.Ptr) (index, offset int, ok bool) {
	for i, data := range f.pinned {
		if offset := uint64(p) - uint64(cuda.Address(data)); offset < uint64(len(data)) {
			return i, int(offset), true
		}
	}
	return 0, 0, false
}

func (f *GPU) checkCopy(c driver.Copy) {
	f.checkRange(c.Dst, c.Bytes)
	f.checkRange(c.Src, c.Bytes)
}
