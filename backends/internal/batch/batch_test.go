package batch

import (
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/testenv"
)

func TestGridsOrderEveryEdge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		useWaves := rapid.Bool().Draw(t, "waves")
		g := testenv.Graph(t, !useWaves)
		b, err := build.New("test", g, testenv.H100(), build.Options{Nested: codegen.Flat})
		if err != nil {
			t.Fatal(err)
		}
		o := Options{
			MaxChains:    rapid.IntRange(0, 4).Draw(t, "group"),
			Chains:       rapid.Bool().Draw(t, "chains"),
			IsolateWide:  rapid.Bool().Draw(t, "wide"),
			IsolateSized: rapid.Bool().Draw(t, "sized"),
		}
		long := rapid.SampledFrom([]float64{math.Inf(1), 1000, 4}).Draw(t, "long")
		grouper := newGrouper(b, b.Segments().Partition, o)
		grouping := grouper.levels(long, 2)
		if useWaves {
			grouping = grouper.waves(2)
		}
		grids, err := grouping.Quotient(g)
		if err != nil {
			t.Fatal(err)
		}

		type position struct{ grid, chain, step int }
		at := map[dag.TaskID]position{}
		placed := 0
		for i, grid := range grouping.Grids {
			if o.MaxChains > 0 && len(grid.Chains) > o.MaxChains {
				t.Fatalf("grid %d has %d chains", i, len(grid.Chains))
			}
			for j, chain := range grid.Chains {
				for k, id := range chain {
					task := g.Task(id)
					mayChain := o.Chains && build.IsSingleBlock(task)
					if len(chain) > 1 && !mayChain {
						t.Fatalf("task %d cannot be in a chain of grid %d", id, i)
					}
					isolated := o.IsolateSized && task.Size != nil
					if len(grid.Chains) > 1 && (task.Kind() != dag.BodyTask || isolated) {
						t.Fatalf("task %d cannot share grid %d", id, i)
					}
					at[id] = position{i, j, k}
					placed++
				}
			}
		}
		if placed != g.Len() || len(at) != g.Len() {
			t.Fatalf("%d positions for %d of %d tasks", placed, len(at), g.Len())
		}

		before := testenv.Ancestors(grids)
		for id, to := range at {
			for _, pred := range g.Preds(id) {
				from := at[pred]
				earlierInChain := from.grid == to.grid && from.chain == to.chain && from.step < to.step
				earlierGrid := from.grid < to.grid && before[to.grid][dag.TaskID(from.grid)]
				if !earlierInChain && !earlierGrid {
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
		{"chain:steps=50", true, "grouped into levels of chains", 1},
		{"chain:steps=50", false, "grouped by level", 50},
		{"stencil_1d:width=8,steps=5", true, "grouped by level", 5},
		{"twostage:blocks=2", true, "grouped by level", 1},
		{"twostage:blocks=2", false, "grouped by level", 2},
		{"layered", true, "grouped into stages of short and long tasks", 33},
		{"layered:seed=2", true, "grouped into waves by task length", 0},
	} {
		g := testenv.Workload(t, c.workload)
		b, err := build.New("test", g, testenv.H100(), build.Options{Nested: codegen.Flat})
		if err != nil {
			t.Fatal(err)
		}
		grouping, name := Choose(b, c.auto, Options{Chains: c.auto, Local: c.auto}, 2, 8)
		if name != c.name || (c.grids > 0 && len(grouping.Grids) != c.grids) {
			t.Errorf("%s, auto %v: %q in %d grids; want %q in %d",
				c.workload, c.auto, name, len(grouping.Grids), c.name, c.grids)
		}
	}
}

func TestCopiesAreNotCountedAsGrids(t *testing.T) {
	for want, levels := range map[string]int{"one grid": 1, "3 grids": 3} {
		var b dag.Builder
		device := b.AddBuffer(dag.Buffer{Name: "device", Len: 1, Output: true})
		host := b.AddBuffer(dag.Buffer{Name: "host", Len: 1, Space: dag.Pinned})
		task := dag.Task{Body: &dag.Body{Name: "f", Source: "__device__ void f(const Ctx&) {}"}}
		level := []dag.TaskID{b.AddTask(dag.Task{Copy: &dag.Copy{Dst: device.At(0), Src: host.At(0), Bytes: 4}})}
		for range levels {
			level = []dag.TaskID{b.AddTask(task, level...), b.AddTask(task, level...)}
		}
		g, err := b.Build()
		if err != nil {
			t.Fatal(err)
		}
		builder, err := build.New("test", g, testenv.H100(), build.Options{Nested: codegen.Flat})
		if err != nil {
			t.Fatal(err)
		}
		grouping, _ := Choose(builder, false, Options{}, 2, 8)
		if got := grouping.Describe(builder); got != want {
			t.Errorf("a copy and %d levels are %q; want %q", levels, got, want)
		}
	}
}

func TestWideTasksShareAGridOnlyWithTheSameBodyAndBlockSize(t *testing.T) {
	var b dag.Builder
	f := &dag.Body{Name: "f"}
	g := &dag.Body{Name: "g"}
	for _, task := range []dag.Task{
		{Body: f, Blocks: 500},
		{Body: f, Blocks: 600},
		{Body: g, Blocks: 500},
		{Body: f, Blocks: 500, Threads: 64},
		{Body: f},
		{Body: g},
	} {
		task.Cost = 1
		b.AddTask(task)
	}
	graph, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	builder, err := build.New("test", graph, testenv.H100(), build.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var got [][]dag.TaskID
	for _, grid := range GroupByLevel(builder, builder.Segments().Partition, Options{IsolateWide: true}, 2).Grids {
		got = append(got, grid.Tasks())
	}
	if want := [][]dag.TaskID{{0, 1}, {2}, {3}, {4, 5}}; !reflect.DeepEqual(got, want) {
		t.Errorf("grids %v; want %v", got, want)
	}
}

func TestLayout(t *testing.T) {
	testenv.Layouts(t, nil, map[string]reflect.Type{"Chain": reflect.TypeFor[chainRecord]()})
}

func TestASmallGridWithVariableParametersNeedsNoTable(t *testing.T) {
	for tasks, wantPatches := range map[int]int{4: 0, 5: 5} {
		var builder dag.Builder
		gain := builder.AddParameter(dag.Parameter{Name: "gain", Initial: dag.Int(7), Min: dag.Int(0), Max: dag.Int(9)})
		body := &dag.Body{Name: "f"}
		for range tasks {
			builder.AddTask(dag.Task{Body: body, Blocks: 3, Args: []dag.Arg{dag.Number(gain)}})
		}
		g, err := builder.Build()
		if err != nil {
			t.Fatal(err)
		}
		b, err := build.New("test", g, testenv.H100(), build.Options{Nested: codegen.Flat})
		if err != nil {
			t.Fatal(err)
		}

		launch := newGrouper(b, b.Segments().Partition, Options{}).levels(math.Inf(1), 2).Ops(b)[0].Launch
		patches := 0
		for i := range b.Plan.Tables {
			patches += len(b.Plan.Tables[i].Patches())
		}
		computed := slices.DeleteFunc(slices.Clone(launch.Args), func(a plan.Arg) bool { return a.Formula == 0 })
		if patches != wantPatches || patches+len(computed) != tasks || launch.Grid.Count() != 3*tasks {
			t.Errorf("%d tasks: %d words of tables change, and the launch is %+v", tasks, patches, launch)
		}
	}
}
