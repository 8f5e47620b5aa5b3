package cuda

import (
	"cmp"

	"github.com/dagbench/dagbench/internal/host/driver"
)

// A Profiler records when kernels, copies and memsets run, without adding work to their streams or nodes to their CUDA
// graphs. It does slow down the host's launches, by a microsecond or two per kernel, even for a kernel in a graph.
type Profiler struct {
	scope  *Scope
	driver driver.Profiler
}

// An Activity is one run of a kernel, a copy or a memset, as a Profiler saw it.
type Activity = driver.Activity

// Profiler attaches the toolkit's CUPTI to the process until the scope closes. It returns nil if the toolkit has no
// suitable CUPTI, or if another profiler is attached.
func (s *Scope) Profiler(t *Toolkit) *Profiler {
	p, err := s.device.driver.StartProfiler(t.CUPTI())
	if err != nil {
		return nil
	}
	s.Defer(func() error { return cmp.Or(s.device.Synchronize(), p.Stop()) })
	return &Profiler{scope: s, driver: p}
}

// StreamID returns the Stream of the activities that are issued on s. An error is left in the profiler's scope.
func (p *Profiler) StreamID(s *Stream) uint32 {
	return attempt(p.scope, func() (uint32, error) { return p.driver.StreamID(s.Handle()) })
}

// NodeID returns the Node of the activities of a node in exec. An error is left in the profiler's scope.
func (p *Profiler) NodeID(exec GraphExec, node Node) uint64 {
	return attempt(p.scope, func() (uint64, error) { return p.driver.NodeID(exec.handle, node) })
}

// Take waits for the device, and returns the activities since the last call.
func (p *Profiler) Take() ([]Activity, error) {
	if err := p.scope.device.Synchronize(); err != nil {
		return nil, err
	}
	return p.driver.Take()
}
