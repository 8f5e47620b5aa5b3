// Package fused launches many tasks in each grid, from the host.
package fused

import (
	"fmt"
	"time"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/backends/internal/batch"
	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/backends/internal/kernel"
	"github.com/dagbench/dagbench/backends/internal/replay"
	"github.com/dagbench/dagbench/backends/internal/streamplan"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/spec"
)

type backend struct {
	auto     bool
	pdl      kernel.Overlap
	grouping batch.Options
}

// New returns the backend that the options describe. The caller checks o.Err.
func New(o *spec.Options) backends.Backend {
	auto := o.Choice("mode", "grouping chosen from the graph, or a grid for each level", "auto", "levels") == "auto"
	return &backend{
		auto: auto,
		grouping: batch.Options{
			Group:     o.Int("group", 0, 0, dag.MaxTasks, "most tasks (or chains) in a launch; 0 is no limit"),
			Chains:    o.Bool("chains", auto, "run a task and its only successor in one block; off in mode=levels"),
			Local:     o.Bool("local", auto, "keep thread-local edges in registers; off in mode=levels"),
			WideAlone: auto,
		},
		pdl: kernel.OverlapOption(o),
	}
}

// A design is all that is decided before a device is touched.
type design struct {
	program *kernel.Program
	code    batch.Code
	streams streamplan.Plan
	name    string
}

func (b *backend) design(g *dag.Graph, device cuda.Properties) (*design, error) {
	g, err := kernel.Lower(g)
	if err != nil {
		return nil, err
	}
	p, err := kernel.NewProgram("fused", g, device, kernel.Flat)
	if err != nil {
		return nil, err
	}
	p.AllowOverlap(b.pdl)
	plan, name := batch.Choose(p, b.auto, b.grouping, estimate.HostLaunch, estimate.HostLaunchWithEvents)
	grids, err := plan.Quotient(g)
	if err != nil {
		return nil, err
	}
	return &design{p, batch.GenerateForHost(p, plan), streamplan.Pieces(grids), name}, nil
}

func (b *backend) Compile(g *dag.Graph, toolkit *cuda.Toolkit, device cuda.Properties) (*cuda.Binary, error) {
	d, err := b.design(g, device)
	if err != nil {
		return nil, err
	}
	return d.program.Compile(toolkit, false)
}

func (b *backend) Prepare(g *dag.Graph, t backends.Target) (backends.Executable, error) {
	start := time.Now()
	d, err := b.design(g, t.Device.Properties)
	if err != nil {
		return nil, err
	}
	l, err := d.program.Load(t, start)
	if err != nil {
		return nil, err
	}
	l.Report.Plan = fmt.Sprintf("%s, streams: %d", d.name, len(d.streams.Streams))
	return l.Finish(replay.New(l, d.streams, d.code.Ops(l)))
}
