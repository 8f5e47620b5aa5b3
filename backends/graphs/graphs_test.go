package graphs

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/testenv"
	"github.com/dagbench/dagbench/spec"
	"github.com/dagbench/dagbench/workloads"
)

func TestAutoFollowsTheShape(t *testing.T) {
	for workload, want := range map[string]string{
		"chain":      "one block, grouped into levels of chains",
		"stencil_1d": "grouped by level",
		"stencil_1d:width=256,steps=20,iters=16384": "grouped by level", // more tasks per level than kernels can be resident
		"hetero":  "waves by task length",
		"layered": "one node per task",
	} {
		got := testenv.Plan(t, New(&spec.Options{}), testenv.Workload(t, workload)).Summary
		if !strings.Contains(got, want+",") {
			t.Errorf("%s: %q; want %q", workload, got, want)
		}
	}
}

// layersWithWeights returns a chain of layers, each of which also needs a root that takes that many microseconds.
func layersWithWeights(t *testing.T, layers int, rootCost float64) *dag.Graph {
	var b dag.Builder
	var previous []dag.TaskID
	for i := range layers {
		weights := b.AddTask(dag.Task{Name: fmt.Sprint("weights", i), Synthetic: &dag.Synthetic{}, Cost: rootCost})
		layer := b.AddTask(dag.Task{Name: fmt.Sprint("layer", i), Synthetic: &dag.Synthetic{}, Cost: 10}, append(previous, weights)...)
		previous = []dag.TaskID{layer}
	}
	g, err := b.Build()
	if err == nil {
		g, err = workloads.Realize(g, workloads.Nominal())
	}
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestRootsShareLanesOnlyIfTheyCanWait(t *testing.T) {
	const layers = 40
	for _, c := range []struct {
		spec     string
		rootCost float64
		roots    int
	}{
		{"graphs:mode=tasks", 2, 2},
		{"graphs:mode=tasks,lanes=false", 2, layers},
		{"graphs:mode=tasks", 1000, layers},
	} {
		p := testenv.Plan(t, testenv.Configure(t, New, c.spec), layersWithWeights(t, layers, c.rootCost))
		roots := slices.DeleteFunc(p.Ops[0].Graph, func(node plan.Op) bool { return len(node.After) > 0 })
		if len(roots) != c.roots {
			t.Errorf("%+v: got %d roots", c, len(roots))
		}
	}
}
