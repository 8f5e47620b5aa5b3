package dynpar

import (
	_ "embed" // for the CUDA source
	"fmt"

	"github.com/dagbench/dagbench/backends/internal/batch"
	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/backends/internal/kernel"
	"github.com/dagbench/dagbench/backends/internal/segment"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
)

//go:embed launch.cuh
var launchHeader string

// Costs of device-side launches in microseconds, as in docs/dynpar.md.
const (
	childHop   = 13.6
	tailHop    = 11.5
	orderedHop = 7.0
	childRate  = 0.35 // between independent children
	// orderedStart is the parent's own launch, and its first child's.
	orderedStart = 20.0
)

// A strategy is one way to hand out a segment's work from the device.
type strategy interface {
	// pendingAtOnce bounds the launches in the pool if nothing throttled them.
	pendingAtOnce() int
	// upload returns the host's launch for each segment. No round may make more than budget launches.
	upload(l *kernel.Loaded, segments segment.Partition, budget int) []cuda.Launch
}

// A design is all that is decided before a device is touched.
type design struct {
	strategy
	program  *kernel.Program
	segments segment.Partition
	name     string
}

func (b *backend) design(g *dag.Graph, device cuda.Properties) (*design, error) {
	g, err := kernel.Lower(g)
	if err != nil {
		return nil, err
	}
	byLevels := b.mode == "tail" || b.mode == "ordered"
	form := kernel.Loop // the shape of a nested task's parent grid
	if byLevels {
		form = kernel.Flat
	}
	p, err := kernel.NewProgram("dynpar", g, device, form)
	if err != nil {
		return nil, err
	}
	p.DeviceRuntime = true
	p.Append("launch.cuh", launchHeader)
	d := &design{program: p, segments: segment.Cut(g), name: b.mode}
	grouping := batch.Options{Chains: b.flow.continuation, SizedAlone: true, WideAlone: b.mode == "auto"}
	switch {
	case byLevels:
		d.strategy = newLevels(p, batch.Levels(p, d.segments, grouping, orderedHop), b.mode == "tail")
		return d, nil
	case b.mode == "auto" && !anyNested(g):
		plan, name := batch.BestLevels(p, d.segments, grouping, orderedHop)
		if plan.Time <= timeByFlow(g, device.SMs) {
			// A tail chain of one grid would launch nothing from the device.
			grids := float64(len(plan.Grids))
			tail := len(d.segments.Parts) == 1 && grids > 1 && (grids-1)*tailHop < orderedStart+grids*orderedHop
			if d.name = "ordered " + name; tail {
				d.name = "tail-launched " + name
			}
			d.strategy = newLevels(p, plan, tail)
			return d, nil
		}
	}
	d.strategy = newFlow(p, d.segments, b.flow)
	if b.flow.scope != noScope {
		d.name = fmt.Sprintf("aggregate by %s", scopeNames[b.flow.scope])
	}
	return d, nil
}

func anyNested(g *dag.Graph) bool {
	for id := range dag.TaskID(g.Len()) {
		if g.Task(id).Nested != nil {
			return true
		}
	}
	return false
}

// timeByFlow estimates dataflow, which has no barriers but pays for each task,
// and of whose grids only so many are resident at once.
func timeByFlow(g *dag.Graph, sms int) float64 {
	const residentGrids = 128
	var alone float64
	for id := range dag.TaskID(g.Len()) {
		alone += estimate.Duration(g, id)
	}
	return max(estimate.Bound(g, sms, childHop), childRate*float64(g.Len()), alone/residentGrids)
}
