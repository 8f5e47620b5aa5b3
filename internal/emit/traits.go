package emit

import (
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plan"
)

// traits are the properties of a plan that matter to the program that launches it.
type traits struct {
	// Host counts the work that the host issues on streams, and Nodes the work in CUDA graphs. Each loop counts as one
	// iteration.
	Host, Nodes work
	// Graphs is the number of CUDA graphs that the host launches.
	Graphs int
	// Threads is the number of host threads that issue them.
	Threads int
	// Waits is the reason why the host waits for the device during a launch, or empty if it does not.
	Waits string
	// NotCapturable is the reason why a launch cannot be captured into a CUDA graph, or empty if it can.
	NotCapturable string
	// Pageable is set if the host issues a copy of pageable memory.
	Pageable bool
	// Staged is set if the host itself copies between a buffer and a pinned table, for which it waits for the stream.
	Staged bool
	// Resident is the largest number of blocks that must be resident at once. NotCooperative is set if such blocks are
	// not launched cooperatively, so that the driver does not guarantee it.
	Resident       int
	NotCooperative bool
	// Conditional is set if a CUDA graph has conditional nodes.
	Conditional bool
	// Heap and Stack are the least limits that the context must have, in bytes. Zero means the default.
	Heap, Stack int
}

// work counts kernel launches, and copies and memsets.
type work struct{ Launches, Transfers int }

func traitsOf(p *plan.Plan, g *dag.Graph) (t traits) {
	t.Heap, t.Stack = g.HeapAndStack()
	for _, s := range p.Streams {
		t.Threads = max(t.Threads, s.Thread+1)
	}
	t.visit(p.Ops, g, true)
	for _, nodes := range p.DeviceGraphs {
		t.visit(nodes, g, false)
	}

	switch {
	case len(p.DeviceGraphs) > 0:
		t.NotCapturable = "the CUDA graphs that its kernels launch would not start until the caller's whole graph has ended"
	case p.Pool > 0 && t.Host.Launches > 0:
		// With driver 580 a CUDA graph does not wait for its kernels' tail launches, and reports no error.
		t.NotCapturable = "its kernels launch kernels, which can give wrong results when they are nodes of a CUDA graph"
	default:
		t.NotCapturable = t.Waits
	}
	return t
}

// visit adds the traits of ops. byHost is set if the host issues them, and clear if they are nodes of a CUDA graph.
func (t *traits) visit(ops []plan.Op, g *dag.Graph, byHost bool) {
	pageable := func(p plan.Pointer) bool {
		table, index, _ := p.Split()
		return !table && g.Buffers()[index].Space == dag.Pageable
	}
	count := &t.Nodes
	if byHost {
		count = &t.Host
	}
	for _, op := range ops {
		if l := op.Launch; l != nil && l.Resident {
			t.Resident = max(t.Resident, l.Grid.Count())
			t.NotCooperative = t.NotCooperative || !l.Cooperative
		}
		if l := op.Loop; l != nil {
			switch {
			case l.Kind == plan.Fixed:
			case byHost:
				t.Waits = "the host reads back a loop's condition"
			default:
				t.Conditional = true
			}
			t.visit(l.Ops, g, byHost)
		}

		switch {
		case op.Graph != nil:
			t.Graphs++
			t.visit(op.Graph, g, false)
		case op.Launch != nil:
			count.Launches++
			if op.Launch.Sized != nil {
				t.Waits = "the host reads back the size of a task"
			}
		case op.Copy != nil:
			count.Transfers++
			t.Staged = t.Staged || op.Copy.OnHost
			t.Pageable = t.Pageable || byHost && (pageable(op.Copy.Dst) || pageable(op.Copy.Src))
		case op.Memset != nil:
			count.Transfers++
		}
	}
}
