package batch

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/dagbench/dagbench/backends/internal/kernel"
	"github.com/dagbench/dagbench/backends/internal/segment"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/testenv"
)

func TestGridsOrderEveryEdge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		byWaves := rapid.Bool().Draw(t, "waves")
		g := testenv.Graph(t, !byWaves)
		p, err := kernel.NewProgram("test", g, cuda.Typical(90), kernel.Flat)
		if err != nil {
			t.Fatal(err)
		}
		o := Options{
			Group: rapid.IntRange(0, 4).Draw(t, "group"), Chains: rapid.Bool().Draw(t, "chains"),
			WideAlone: rapid.Bool().Draw(t, "wide"), SizedAlone: rapid.Bool().Draw(t, "sized"),
		}
		plan := Levels(p, segment.Cut(g), o, 2)
		if byWaves {
			plan = waves(p, segment.Cut(g), o, 2)
		}
		grids, err := plan.Quotient(g)
		if err != nil {
			t.Fatal(err)
		}
		type place struct{ grid, strand, step int }
		at, placed := map[dag.TaskID]place{}, 0
		for i, grid := range plan.Grids {
			if o.Group > 0 && len(grid.Strands) > o.Group {
				t.Fatalf("grid %d has %d strands", i, len(grid.Strands))
			}
			for j, strand := range grid.Strands {
				for k, id := range strand {
					task := g.Task(id)
					if len(strand) > 1 && (!o.Chains || !kernel.Single(task)) || len(grid.Strands) > 1 && (task.Body == nil || o.SizedAlone && task.Size != nil) {
						t.Fatalf("task %d cannot share grid %d", id, i)
					}
					at[id], placed = place{i, j, k}, placed+1
				}
			}
		}
		if placed != g.Len() || len(at) != g.Len() {
			t.Fatalf("%d places for %d of %d tasks", placed, len(at), g.Len())
		}
		before := testenv.Ancestors(grids)
		for id, to := range at {
			for _, pred := range g.Preds(id) {
				from := at[pred]
				inStrand := from.grid == to.grid && from.strand == to.strand && from.step < to.step
				if !inStrand && (from.grid >= to.grid || !before[to.grid][dag.TaskID(from.grid)]) {
					t.Fatalf("nothing orders task %d at %v after %d at %v", id, to, pred, from)
				}
			}
		}
	})
}

func TestChoices(t *testing.T) {
	for _, c := range []struct {
		workload string
		auto     bool
		name     string
		grids    int // 0 for any
	}{
		{"chain:steps=50", true, "levels of chains", 1},
		{"chain:steps=50", false, "levels", 50},
		{"stencil_1d:width=8,steps=5", true, "levels", 5},
		{"twostage:blocks=2", true, "levels", 1},
		{"twostage:blocks=2", false, "levels", 2},
		{"layered", true, "waves by task length", 0},
	} {
		g := testenv.Workload(t, c.workload)
		p, err := kernel.NewProgram("test", g, cuda.Typical(90), kernel.Flat)
		if err != nil {
			t.Fatal(err)
		}
		plan, name := Choose(p, c.auto, Options{Chains: c.auto, Local: c.auto}, 2, 8)
		if name != c.name || c.grids > 0 && len(plan.Grids) != c.grids {
			t.Errorf("%s, auto %v: %q in %d grids; want %q in %d", c.workload, c.auto, name, len(plan.Grids), c.name, c.grids)
		}
	}
}
