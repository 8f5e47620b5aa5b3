package cuda

import (
	"time"
	"unsafe"

	"github.com/dagbench/dagbench/internal/host/driver"
)

// Args are a kernel's parameters, each 8 bytes wide. The kernel may declare fewer than four.
type Args [4]uint64

// A Launch is a launch of a one-dimensional grid with Args for its parameters. Call is the general form.
type Launch struct {
	Kernel *Kernel
	// Threads is per block, and Shared is the dynamic shared memory per block, in bytes.
	Blocks, Threads, Shared int
	Args                    Args
}

// A Call is a kernel launch of any shape, with any parameters.
type Call struct {
	Kernel *Kernel
	// Grid and Block hold x, y and z, each at least 1.
	Grid, Block [3]int
	// Shared is the dynamic shared memory per block, in bytes.
	Shared int
	Params Params
	// Overlap asks for programmatic dependent launch (PDL): the grid may start before the preceding kernel has ended,
	// and must wait for that kernel itself.
	Overlap bool
	// Cooperative makes all the blocks resident at once. It cannot be combined with Overlap.
	Cooperative bool
}

func (c *Call) forDriver() driver.Launch {
	return driver.Launch{
		Function:    c.Kernel.handle,
		Grid:        c.Grid,
		Block:       c.Block,
		Shared:      c.Shared,
		Params:      c.Params.pointers,
		WordParams:  c.Params.wordSized,
		Overlap:     c.Overlap,
		Cooperative: c.Cooperative,
	}
}

// Params point to the values of a kernel's parameters.
type Params struct {
	pointers []unsafe.Pointer
	// wordSized is set if each parameter has 8 bytes to itself.
	wordSized bool
}

// NewParams returns the parameters that start at those byte offsets in words. It does not copy words: each launch
// takes the values that they hold at that moment.
func NewParams(words []uint64, offsets []int) Params {
	p := Params{pointers: make([]unsafe.Pointer, len(offsets)), wordSized: len(offsets) == len(words)}
	for i, offset := range offsets {
		p.pointers[i] = unsafe.Pointer(&Bytes(words)[offset])
		p.wordSized = p.wordSized && offset == 8*i
	}
	return p
}

// A Copy copies bytes in the direction that its addresses imply.
type Copy struct {
	Dst, Src Ptr
	Bytes    int
}

func (c Copy) forDriver() driver.Copy {
	return driver.Copy{Dst: driver.Ptr(c.Dst), Src: driver.Ptr(c.Src), Bytes: c.Bytes}
}

// A Fill is a memset: it sets bytes of device memory to one value.
type Fill struct {
	Dst   Ptr
	Bytes int
	Value byte
}

func (f Fill) forDriver() driver.Memset {
	return driver.Memset{Dst: driver.Ptr(f.Dst), Bytes: f.Bytes, Value: f.Value}
}

// A Stream is a CUDA stream. One goroutine may use it at a time, and its methods do not allocate.
type Stream struct {
	driver driver.Driver
	raw    driver.Stream
	// args and argPointers are scratch memory for the parameters of Launch.
	args        Args
	argPointers [len(Args{})]unsafe.Pointer
}

// Stream creates a stream that does not synchronise with the default stream. A high-priority stream has the
// device's highest priority.
func (s *Scope) Stream(highPriority bool) *Stream {
	drv := s.device.driver
	create := func() (driver.Handle, error) { return drv.CreateStream(highPriority) }
	return s.device.Borrow(acquire(s, create, drv.DestroyStream))
}

// MainStream returns the same stream to every caller, which lasts until the device closes. Callers that take turns should
// share it: once a context has launched kernels on two streams, every node of its CUDA graphs takes longer, by 0.18 µs
// on an H100.
func (s *Scope) MainStream() *Stream {
	d := s.device
	if d.mainStream != nil {
		return d.mainStream
	}
	stream := d.Borrow(attempt(s, func() (driver.Handle, error) { return d.driver.CreateStream(false) }))
	if s.err == nil {
		d.mainStream = stream
	}
	return stream
}

func (d *Device) destroyMainStream() error {
	s := d.mainStream
	if s == nil {
		return nil
	}
	d.mainStream = nil
	return d.Assist(func() error { return d.driver.DestroyStream(s.Handle()) })
}

// Borrow wraps an existing stream of the device's context, without taking ownership of it. The stream is a CUstream
// or cudaStream_t, or zero for the default stream.
func (d *Device) Borrow(stream uintptr) *Stream {
	return &Stream{driver: d.driver, raw: driver.Stream{Handle: stream}}
}

// Handle returns the stream's CUstream.
func (s *Stream) Handle() uintptr { return s.raw.Handle }

// Launch queues a kernel with a one-dimensional grid.
func (s *Stream) Launch(l *Launch) error {
	s.args = l.Args
	for i := range s.args {
		s.argPointers[i] = unsafe.Pointer(&s.args[i])
	}
	return s.driver.Launch(&s.raw, driver.Launch{
		Function:   l.Kernel.handle,
		Grid:       [3]int{l.Blocks, 1, 1},
		Block:      [3]int{l.Threads, 1, 1},
		Shared:     l.Shared,
		Params:     s.argPointers[:],
		WordParams: true,
	})
}

// Call queues a kernel of any shape.
func (s *Stream) Call(c *Call) error { return s.driver.Launch(&s.raw, c.forDriver()) }

// Copy queues a copy.
func (s *Stream) Copy(c Copy) error { return s.driver.CopyAsync(&s.raw, c.forDriver()) }

// Fill queues a memset.
func (s *Stream) Fill(f Fill) error { return s.driver.MemsetAsync(&s.raw, f.forDriver()) }

// Record records the event after the work that is in the stream now.
func (s *Stream) Record(e Event) error { return s.driver.Record(&s.raw, e.handle) }

// Wait makes the stream's later work wait for the event, as it was last recorded.
func (s *Stream) Wait(e Event) error { return s.driver.Wait(&s.raw, e.handle) }

// Replay queues a launch of a CUDA graph.
func (s *Stream) Replay(g GraphExec) error { return s.driver.LaunchGraph(&s.raw, g.handle) }

// Synchronize waits for the stream's work to end.
func (s *Stream) Synchronize() error { return s.driver.SynchronizeStream(&s.raw) }

// Idle reports whether the stream's work has ended, without waiting for it.
func (s *Stream) Idle() (bool, error) { return s.driver.QueryStream(&s.raw) }

// An Event is a CUDA event, which marks a point in a stream.
type Event struct{ handle driver.Handle }

// Event creates an event with timing disabled.
func (s *Scope) Event() Event { return s.createEvent(driver.EventDisableTiming) }

// TimedEvent creates an event that Elapsed can use. It is slower to record than one from Event.
func (s *Scope) TimedEvent() Event { return s.createEvent(0) }

func (s *Scope) createEvent(flags int) Event {
	drv := s.device.driver
	return Event{acquire(s, func() (driver.Handle, error) { return drv.CreateEvent(flags) }, drv.DestroyEvent)}
}

// Elapsed returns the time on the device between two timed events, both of which must have completed.
func (d *Device) Elapsed(from, to Event) (time.Duration, error) {
	ms, err := d.driver.Elapsed(from.handle, to.handle)
	return time.Duration(float64(ms) * float64(time.Millisecond)), err
}

// SynchronizeEvent waits for the work that was before the event when it was last recorded, if it ever was.
func (d *Device) SynchronizeEvent(e Event) error { return d.driver.SynchronizeEvent(e.handle) }
