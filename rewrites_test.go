package dagbench_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plan"
)

func TestEveryOtherLargeLiftedTaskIsReversed(t *testing.T) {
	// An H100 holds 1,056 blocks of 256 threads at once.
	for name, c := range map[string]struct {
		blocks  int
		kernels []string
		want    []bool
	}{
		"large":                        {1057, []string{"scale", "scale", "scale", "scale"}, []bool{false, true, false, true}},
		"all resident":                 {1056, []string{"scale", "scale"}, []bool{false, false}},
		"after one that is not lifted": {1057, []string{"scale", "placed", "scale"}, []bool{false, false, true}},
	} {
		p, err := planKernels(t, "graphs:mode=tasks,lift=true,reverse=true", chainsOf(t, 1, c.blocks, c.kernels...), 90)
		noError(t, err)
		// Task::reversed is the low half of this word of the record.
		const word = 4
		var got []bool
		for _, node := range p.Ops[0].Graph {
			got = append(got, node.Launch.Generated && uint32(node.Launch.Args[word].Number) != 0)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the reversed tasks are %v, not %v", name, got, c.want)
		}
	}
}

func TestSpecialisingGivesASmallGridMoreRegisters(t *testing.T) {
	// An H100 has 132 SMs, of 2,048 threads each.
	for _, c := range []struct {
		options string
		blocks  int
		want    string
	}{
		{"specialise=true", 66, "(256, 1)"},
		{"specialise=true", 264, "(256, 4)"},
		{"specialise=true", 265, "(256)"},
		{"specialise=false", 66, "(256)"},
	} {
		p, err := planKernels(t, "graphs:lift=true,"+c.options, chainsOf(t, 1, c.blocks, "slow"), 90)
		noError(t, err)
		if !strings.Contains(p.Code.Text, "__launch_bounds__"+c.want) {
			t.Errorf("with %s, a grid of %d blocks lacks the launch bounds %s", c.options, c.blocks, c.want)
		}
	}
}

func TestAVariableGridGetsTheRegistersOfItsLargestSize(t *testing.T) {
	b := chainsOf(t, 1, 4000, "slow").Edit()
	launch := *b.Task(0).Launch
	launch.VariableGrid[0] = b.AddParameter(dag.Parameter{Name: "n", Initial: dag.Int(4), Min: dag.Int(1), Max: dag.Int(4000)})
	*b.Task(0) = dag.Task{Launch: &launch}
	g, err := b.Build()
	noError(t, err)
	p, err := planKernels(t, "graphs:lift=true,specialise=true", g, 90)
	noError(t, err)
	if !strings.Contains(p.Code.Text, "__launch_bounds__(256)") {
		t.Error("the launch bounds assume a small grid")
	}
}

// ancestorOps returns, for each op, the set of earlier ops that its stream and its After make it wait for.
func ancestorOps(ops []plan.Op) []map[int]bool {
	ancestors := make([]map[int]bool, len(ops))
	for i, op := range ops {
		ancestors[i] = map[int]bool{}
		for earlier := range i {
			if ops[earlier].Stream != op.Stream && !slices.Contains(op.After, earlier) {
				continue
			}
			ancestors[i][earlier] = true
			for further := range ancestors[earlier] {
				ancestors[i][further] = true
			}
		}
	}
	return ancestors
}

func TestTheHostsPartOfStagedCopiesSurroundsTheRun(t *testing.T) {
	g := casesNamed(t, "small pageable copies")[0].Graph
	// The buffer "both ways" is written and then read, "large" is over the limit, and "marked" has a marked copy.
	wantStaged := []string{"sent", "sent", "received", "received"}
	for _, spec := range []string{"fused:stage=true", "graphs:stage=true", "dynpar:stage=true", "persistent:stage=true,graph=true"} {
		ops := planWithoutSpills(t, spec, g).Ops
		ancestors := ancestorOps(ops)
		var staged []string
		var downloads []dag.TaskID
		for i, op := range ops {
			if !op.CopiesOnHost() {
				continue
			}
			isDownload, _, _ := op.Copy.Src.Split()
			host := op.Copy.Src
			if isDownload {
				host = op.Copy.Dst
				downloads = append(downloads, op.Task)
			}
			_, buffer, _ := host.Split()
			staged = append(staged, g.Buffers()[buffer].Name)

			for j, other := range ops {
				ordered := isDownload && ancestors[i][j] || !isDownload && ancestors[j][i]
				if !ordered && !other.CopiesOnHost() {
					t.Errorf("%s: op %d may overlap the host's copy in op %d", spec, j, i)
				}
			}
		}
		if !slices.Equal(staged, wantStaged) || !slices.IsSorted(downloads) {
			t.Errorf("%s: the host copies %q, with the downloads %v; want %q, in the graph's order", spec, staged, downloads, wantStaged)
		}
	}
}
