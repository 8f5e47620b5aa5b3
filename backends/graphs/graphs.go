// Package graphs builds a CUDA graph once and replays it.
package graphs

import (
	"fmt"
	"time"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/backends/internal/batch"
	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/backends/internal/kernel"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/spec"
)

// nodeRate is the time between independent nodes of a large graph, in microseconds.
const nodeRate = 0.35

type backend struct {
	mode  string
	group int
	pdl   kernel.Overlap
}

// New returns the backend that the options describe. The caller checks o.Err.
func New(o *spec.Options) backends.Backend {
	b := &backend{
		mode:  o.Choice("mode", "chosen from the graph, a node for each task, or a node for each level", "auto", "tasks", "levels"),
		group: o.Int("group", 0, 0, dag.MaxTasks, "most tasks in a node; 0 is no limit"),
		pdl:   kernel.OverlapOption(o),
	}
	if b.mode == "tasks" && o.Has("group") {
		o.Rejectf("mode=tasks has one task in a node, so it takes no group")
	}
	return b
}

// A design is all that is decided before a device is touched.
type design struct {
	program *kernel.Program
	// nodes has a task for each piece of work, whose ops come from ops.
	nodes *dag.Graph
	ops   func(*kernel.Loaded) func(dag.TaskID) []kernel.Op
	name  string
}

func (b *backend) design(g *dag.Graph, device cuda.Properties) (*design, error) {
	if b.mode != "tasks" {
		lowered, err := kernel.Lower(g)
		if err != nil {
			return nil, err
		}
		p, err := b.program(lowered, device)
		if err != nil {
			return nil, err
		}
		auto := b.mode == "auto"
		plan, name := batch.Choose(p, auto, batch.Options{Group: b.group, Chains: auto, Local: auto, WideAlone: auto}, estimate.KernelGap, estimate.KernelGap)
		if !auto || b.group > 0 || plan.Time <= estimate.ByKernels(g, device.SMs, estimate.KernelGap, nodeRate) {
			nodes, err := plan.Quotient(lowered)
			return &design{p, nodes, batch.GenerateForHost(p, plan).Ops, name}, err
		}
	}
	p, err := b.program(g, device)
	if err != nil {
		return nil, err
	}
	entries := p.TaskEntries()
	return &design{p, g, func(l *kernel.Loaded) func(dag.TaskID) []kernel.Op {
		records := l.UploadAllRecords()
		return func(id dag.TaskID) []kernel.Op {
			if g.Task(id).Body == nil {
				return l.Transfer(id, 0)
			}
			return []kernel.Op{l.TaskOp(id, entries[id], records)}
		}
	}, "a node a task"}, nil
}

func (b *backend) program(g *dag.Graph, device cuda.Properties) (*kernel.Program, error) {
	p, err := kernel.NewProgram("graphs", g, device, kernel.Flat)
	if err == nil {
		p.AllowOverlap(b.pdl)
	}
	return p, err
}

func (b *backend) Compile(g *dag.Graph, toolkit *cuda.Toolkit, device cuda.Properties) (*cuda.Binary, error) {
	d, err := b.design(g, device)
	if err != nil {
		return nil, err
	}
	return d.program.Compile(toolkit, false)
}

type executable struct {
	*kernel.Loaded
	stream *cuda.Stream
	graph  cuda.GraphExec
}

func (b *backend) Prepare(g *dag.Graph, t backends.Target) (backends.Executable, error) {
	start := time.Now()
	d, err := b.design(g, t.Device.Properties)
	if err != nil {
		return nil, err
	}
	preds := reduce(d.nodes)
	l, err := d.program.Load(t, start)
	if err != nil {
		return nil, err
	}
	opsOf := d.ops(l)
	x := &executable{Loaded: l, stream: l.Scope.Stream(false)}
	l.Phase("upload")
	graph := build(l, d.nodes, preds, opsOf)
	l.Phase("build")
	x.graph = graph.Instantiate()
	l.Phase("instantiate")
	l.Report.Launches, l.Report.Plan = 1, fmt.Sprintf("%s, nodes: %d", d.name, d.nodes.Len())
	return l.Finish(x)
}

// build adds every op as a node. A kernel overlaps the one before it only where
// neither has another neighbour on that side, as it would in a stream.
func build(l *kernel.Loaded, nodes *dag.Graph, preds [][]dag.TaskID, opsOf func(dag.TaskID) []kernel.Op) *cuda.Graph {
	graph := l.Scope.Graph()
	succs := make([]int, nodes.Len())
	for _, list := range preds {
		for _, p := range list {
			succs[p]++
		}
	}
	last, isKernel := make([]cuda.Node, nodes.Len()), make([]bool, nodes.Len())
	var after []cuda.Node
	for _, id := range nodes.Order() {
		after = after[:0]
		for _, p := range preds[id] {
			after = append(after, last[p])
		}
		inLine := len(after) == 1 && succs[preds[id][0]] == 1 && isKernel[preds[id][0]]
		for _, op := range opsOf(id) {
			switch {
			case op.Launch != nil:
				op.Launch.Overlap = inLine && op.MayOverlap
				last[id] = graph.Launch(op.Launch, after)
			case op.Copy != nil:
				last[id] = graph.Copy(*op.Copy, after)
			case op.Record != nil:
				last[id] = graph.Record(*op.Record, after)
			default:
				last[id] = graph.Fill(*op.Fill, after)
			}
			after, isKernel[id] = append(after[:0], last[id]), op.Launch != nil
		}
	}
	return graph
}

func (x *executable) Submit() error { return x.stream.Replay(x.graph) }

func (x *executable) Wait() error {
	if err := x.stream.Synchronize(); err != nil {
		return err
	}
	return x.Complete()
}
