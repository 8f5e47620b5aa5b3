package fakegpu

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dagbench/dagbench/internal/host/driver"
	"github.com/dagbench/dagbench/internal/plan"
)

// A Profiler makes up an activity for each kernel, copy and memset, as if they ran one at a time in the order of their
// calls. The nodes of a CUDA graph run in the order in which they were added.
type Profiler struct {
	// OnTake, if set, returns the activities to report in place of the given ones.
	OnTake func([]driver.Activity) []driver.Activity

	gpu *GPU
	// attached is 0 while the profiler is stopped, and otherwise the handle by which a leak is noticed.
	attached   driver.Handle
	calls      uint32
	now        uint64
	activities []driver.Activity
}

// Each activity lasts ActivityNS by the profiler's clock, and starts that long after the one before it has ended. The
// GPU's clock, which plan.ClockKernel reads as it ends, runs at ClockRatio times the rate of the profiler's.
const (
	ActivityNS = 1000
	ClockRatio = 2
)

func (f fakeDriver) StartProfiler(string) (driver.Profiler, error) {
	p := f.Profiler
	if p == nil || p.attached != 0 {
		return nil, errors.New("no profiler is available")
	}
	p.gpu = f.GPU
	p.attached = f.add(object{kind: "profiler"})
	return p, nil
}

// StreamID implements driver.Profiler.
func (p *Profiler) StreamID(stream driver.Handle) (uint32, error) {
	return uint32(stream), p.gpu.call("streamID", func() { p.gpu.live("stream", stream) })
}

// NodeID implements driver.Profiler.
func (p *Profiler) NodeID(exec driver.Handle, node driver.Node) (uint64, error) {
	return uint64(node), p.gpu.call("nodeID", func() {
		p.gpu.live("exec", exec)
		p.gpu.live("node", driver.Handle(node))
	})
}

// Take implements driver.Profiler. It returns the latest activity first, so that no caller depends on their order.
func (p *Profiler) Take() ([]driver.Activity, error) {
	taken := p.activities
	p.activities = nil
	slices.Reverse(taken)
	if p.OnTake != nil {
		taken = p.OnTake(taken)
	}
	return taken, p.gpu.call("takeActivities", func() {})
}

// Stop implements driver.Profiler.
func (p *Profiler) Stop() error {
	attached := p.attached
	p.attached = 0
	p.activities = nil
	return p.gpu.destroy("profiler", attached)
}

// record adds the activity of a call on a stream, or of one of a CUDA graph's nodes. It does nothing unless the profiler
// is attached.
func (p *Profiler) record(stream, node driver.Handle) {
	if p == nil || p.attached == 0 {
		return
	}
	p.calls++
	p.now += 2 * ActivityNS
	p.activities = append(p.activities, driver.Activity{
		Start: p.now - ActivityNS, End: p.now, Node: uint64(node), Stream: uint32(stream), Call: p.calls,
	})
}

// profileLaunch records a kernel, and does the work of the one that reads the GPU's clock.
func (f *GPU) profileLaunch(stream driver.Handle, l driver.Launch) {
	if f.Profiler == nil {
		return
	}
	f.Profiler.record(stream, 0)
	if f.live("function", l.Function).name == plan.ClockKernel {
		const origin = 1 << 50
		reading := f.live("pinned", *(*driver.Handle)(l.Params[0])).data
		binary.NativeEndian.PutUint64(reading, origin+ClockRatio*f.Profiler.now)
	}
}

// profileGraph records the nodes of an executable graph.
func (f *GPU) profileGraph(stream, exec driver.Handle) {
	if f.Profiler == nil {
		return
	}
	graph := f.live("exec", exec).name
	for _, h := range slices.Sorted(maps.Keys(f.objects)) {
		if o := f.objects[h]; o.kind == "node" && fmt.Sprint(o.parent) == graph {
			f.Profiler.record(stream, h)
		}
	}
}
