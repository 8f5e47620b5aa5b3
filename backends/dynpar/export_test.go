package dynpar

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/execute"
	"github.com/dagbench/dagbench/internal/plan"
)

// Sabotaged returns mode=task with one task's block too large to launch.
func Sabotaged(tb testing.TB, task dag.TaskID) backends.Backend {
	return &execute.Backend{Planner: oversized{configure(tb, "dynpar:mode=task"), task}}
}

type oversized struct {
	*planner
	task dag.TaskID
}

// Plan spoils the node that the device reads, past the host's own checks.
func (o oversized) Plan(g *dag.Graph, facts plan.Facts) (*plan.Plan, error) {
	p, err := o.planner.Plan(g, facts)
	if err != nil {
		return nil, err
	}
	nodes := p.Tables[slices.IndexFunc(p.Tables, func(t plan.Table) bool { return t.Name == "nodes" })].Data
	copy(nodes[int(o.task)*cuda.SizeOf[nodeRecord]()+int(unsafe.Offsetof(nodeRecord{}.threads)):], cuda.Bytes([]uint32{2 * dag.MaxThreads}))
	return p, nil
}
