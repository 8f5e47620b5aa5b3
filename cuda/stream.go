package cuda

import "time"

// Args are a kernel's parameters, each 8 bytes wide. It may declare fewer.
type Args [4]uint64

// A Launch is a one-dimensional grid.
type Launch struct {
	Kernel                  *Kernel
	Blocks, Threads, Shared int
	Args                    Args
	// Overlap lets the grid start before the kernel ahead of it has ended, by
	// programmatic dependent launch. It must then wait for that kernel itself.
	Overlap bool
}

// A Copy moves bytes in the direction that its addresses imply.
type Copy struct {
	Dst, Src Ptr
	Bytes    int
}

// A Fill sets bytes of device memory.
type Fill struct {
	Dst   Ptr
	Bytes int
	Value byte
}

// A Stream is a queue of work that does not wait for the default stream. One
// goroutine uses it at a time, and its methods do not allocate.
type Stream struct {
	driver driver
	handle handle
	frame  frame
}

// An Event marks a place in a stream.
type Event struct{ handle handle }

// Stream creates a stream. An urgent one has the device's highest priority.
func (s *Scope) Stream(urgent bool) *Stream {
	drv := s.device.driver
	return &Stream{driver: drv, handle: own(s, func() (handle, error) { return drv.createStream(urgent) }, drv.destroyStream)}
}

// Event creates an event that keeps no time.
func (s *Scope) Event() Event { return s.event(eventDisableTiming) }

// TimedEvent creates an event for Elapsed, which costs more to record.
func (s *Scope) TimedEvent() Event { return s.event(0) }

func (s *Scope) event(flags int) Event {
	drv := s.device.driver
	return Event{own(s, func() (handle, error) { return drv.createEvent(flags) }, drv.destroyEvent)}
}

// Elapsed returns the device's time between two timed events that have passed.
func (d *Device) Elapsed(from, to Event) (time.Duration, error) {
	ms, err := d.driver.elapsed(from.handle, to.handle)
	return time.Duration(float64(ms) * float64(time.Millisecond)), err
}

// Launch queues a kernel.
func (s *Stream) Launch(l *Launch) error { return s.driver.launch(s, l) }

// Copy queues a copy.
func (s *Stream) Copy(c Copy) error { return s.driver.copyAsync(s, c) }

// Fill queues a fill.
func (s *Stream) Fill(f Fill) error { return s.driver.fillAsync(s, f) }

// Record moves the event to the end of the stream.
func (s *Stream) Record(e Event) error { return s.driver.record(s, e.handle) }

// Wait holds later work back until the event, as now recorded, has passed.
func (s *Stream) Wait(e Event) error { return s.driver.wait(s, e.handle) }

// Replay queues a graph.
func (s *Stream) Replay(g GraphExec) error { return s.driver.launchGraph(s, g.handle) }

// Synchronize waits for the stream's work.
func (s *Stream) Synchronize() error { return s.driver.synchronizeStream(s) }
