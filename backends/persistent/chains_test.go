package persistent

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/deps"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/testenv"
)

// A block group's blocks advance in a random order, for two runs, and communicate only through their counter.
func TestABlockGroupRunsEachLinkAfterThePreviousLink(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := testenv.Graph(t, false)
		size := rapid.IntRange(1, 6).Draw(t, "blocks")
		b, err := build.New("test", g, testenv.H100(), build.Options{Nested: codegen.Flat, Lower: true})
		if err != nil {
			t.Fatal(err)
		}
		links := linkChain(b, subgraphOf(b.Graph, 1), g.Order(), size, 2, 1)
		counter := uint32(0)
		for run := range uint32(2) {
			at := make([]int, size)            // each block's next link
			done := make([]uint16, len(links)) // the blocks that have run each link
			canPass := func(rank int, link linkRecord) bool {
				return rank >= int(link.busy) || link.awaits == 0 || counter >= run*link.total+link.awaits
			}
			for {
				var runnable []int
				for rank, i := range at {
					if i < len(links) && canPass(rank, links[i]) {
						runnable = append(runnable, rank)
					}
				}
				if len(runnable) == 0 {
					break
				}
				rank := rapid.SampledFrom(runnable).Draw(t, "next")
				i := at[rank]
				at[rank]++
				if rank >= int(links[i].busy) {
					continue
				}
				if i > 0 && (done[i-1] != links[i-1].busy || links[i-1].next != uint32(i)) {
					t.Fatalf("block %d starts link %d when %d of %d have ended the previous link",
						rank, i, done[i-1], links[i-1].busy)
				}
				done[i]++
				counter += uint32(links[i].signals)
			}
			if slices.Min(at) < len(links) || slices.Min(done) == 0 || counter != (run+1)*links[0].total {
				t.Fatalf("run %d stops at %v with the counter at %d", run, at, counter)
			}
		}
	})
}

func TestOnlyBodiesThatNeverHaveSharedMemorySkipTheBarrierBetweenBlocks(t *testing.T) {
	var builder dag.Builder
	var bodies []*dag.Body
	for i := range 34 {
		bodies = append(bodies, &dag.Body{Name: fmt.Sprint("f", i)})
		builder.AddTask(dag.Task{Body: bodies[i], Blocks: 9})
	}
	for _, i := range []int{1, 32} {
		builder.AddTask(dag.Task{Body: bodies[i], Blocks: 9, Shared: 4})
	}
	g, err := builder.Build()
	if err != nil {
		t.Fatal(err)
	}

	const unchanged = "kBodiesWithoutShared = 0 "
	for spillBytes, want := range map[int]string{0: fmt.Sprint("kBodiesWithoutShared = ", 0xfffffffd), 8: unchanged} {
		compile := func(code plan.Code) (*cuda.Binary, error) {
			if strings.Contains(code.Text, unchanged) {
				return &cuda.Binary{}, nil
			}
			return &cuda.Binary{Kernels: []cuda.Usage{{Name: "persistent_0_f0_f1_f2", SpillBytes: spillBytes}}}, nil
		}
		p, err := plan.Make(testenv.Configure(t, New, "persistent:mode=chains").(plan.Planner), g, testenv.H100(), compile)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(p.Code.Text, want) {
			t.Errorf("if skipping spills %d bytes, there is no %q in\n%s", spillBytes, want, p.Code.Text)
		}
	}
}

func TestNoEdgeJoinsTwoComponents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := testenv.Graph(t, false)
		tasks := 0
		for _, set := range deps.ConnectedComponents(g) {
			for i, id := range set {
				if slices.ContainsFunc(g.Preds(id), func(p dag.TaskID) bool { return !slices.Contains(set[:i], p) }) {
					t.Fatalf("task %d comes without a predecessor in %v", id, set)
				}
			}
			tasks += len(set)
		}
		if tasks != g.Len() {
			t.Fatalf("%d of %d tasks", tasks, g.Len())
		}
	})
}
