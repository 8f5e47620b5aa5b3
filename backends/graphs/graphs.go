// Package graphs builds a CUDA graph once and replays it.
package graphs

import (
	"fmt"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/backends/internal/batch"
	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/codegen"
	"github.com/dagbench/dagbench/internal/execute"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/tune"
	"github.com/dagbench/dagbench/spec"
)

type planner struct {
	mode  string
	group int
	pdl   build.Overlap
}

// New returns the backend that the options describe. The caller checks o.Err.
func New(o *spec.Options) backends.Backend {
	p := &planner{
		mode:  o.Choice("mode", "chosen from the graph, a node for each task, or a node for each level", "auto", "tasks", "levels"),
		group: o.Int("group", 0, 0, dag.MaxTasks, "most tasks in a node; 0 is no limit"),
		pdl:   build.OverlapOption(o),
	}
	if p.mode == "tasks" && o.Has("group") {
		o.Rejectf("mode=tasks has one task in a node, so it takes no group")
	}
	return &execute.Backend{Planner: p, Waiting: p.pdl.Always()}
}

func (*planner) Knobs(s tune.Shape) []tune.Knob {
	return []tune.Knob{tune.Switch(s.Tasks > 1, "pdl"), tune.Below(s.Width, "group", 32, 256)}
}

func (p *planner) Plan(g *dag.Graph, facts plan.Facts) (*plan.Plan, error) {
	if p.mode != "tasks" {
		b, err := build.New("graphs", g, facts, build.Options{Nested: codegen.Flat, Lower: true})
		if err != nil {
			return nil, err
		}
		auto := p.mode == "auto"
		grids, name := batch.Choose(b, auto, batch.Options{Group: p.group, Chains: auto, Local: auto, WideAlone: auto}, b.Costs.KernelGap, b.Costs.KernelGap)
		// Kernel tasks are nodes either way, so levels need a body to gain anything.
		if !auto || p.group > 0 || b.Bodies() > 0 && grids.Time <= estimate.ByKernels(g, &b.Device, b.Costs.KernelGap, b.Costs.NodeRate) {
			nodes, err := grids.Quotient(b.Graph)
			if err != nil {
				return nil, err
			}
			b.AllowOverlap(p.pdl)
			return finish(b, nodes, grids.Ops(b), grids.Describe(b)+", "+name)
		}
	}
	b, err := build.New("graphs", g, facts, build.Options{Nested: codegen.Flat})
	if err != nil {
		return nil, err
	}
	b.AllowOverlap(p.pdl)
	return finish(b, g, b.TaskOps(), "a node a task")
}

// justAKernel reports whether an op is one node, which is a kernel. One that is untraced lies between two events.
func justAKernel(op plan.Op) bool { return op.Launch != nil && !op.Launch.Untraced }

// finish makes one CUDA graph from the op of each task in nodes. A kernel overlaps the
// one before it only where neither has another neighbour on that side, as it would in a stream.
func finish(b *build.Builder, nodes *dag.Graph, ops []plan.Op, name string) (*plan.Plan, error) {
	preds, succs := reduce(nodes), make([]int, len(ops))
	for _, list := range preds {
		for _, p := range list {
			succs[p]++
		}
	}
	graph, place := make([]plan.Op, len(ops)), make([]int, len(ops))
	for i, id := range nodes.Order() {
		op, before := ops[id], preds[id]
		for _, p := range before {
			op.After = append(op.After, place[p])
		}
		if op.Launch != nil && (len(before) != 1 || succs[before[0]] != 1 || !justAKernel(op) || !justAKernel(ops[before[0]])) {
			op.Launch.Overlap = false
		}
		graph[i], place[id] = op, i
	}
	b.Plan.Streams, b.Plan.Ops = []plan.Stream{{}}, []plan.Op{{Graph: graph, Task: graph[0].Task, Tasks: b.Graph.Len()}}
	return b.Finish(fmt.Sprintf("%s, nodes: %d", name, len(graph)))
}
