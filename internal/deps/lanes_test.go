package deps

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func lanesOf(after [][]int) Lists {
	return ListsOf(after).InLanes(slices.Repeat([]float64{1}, len(after)))
}

func TestRootsShareLanesWithoutMakingTheGraphDeeper(t *testing.T) {
	// Each layer is a chain of five kernels, and has two more that prepare its weights.
	const layers = 50
	after := [][]int{nil}
	for range layers {
		n := len(after)
		after = append(after, nil, []int{n}, []int{n - 1}, []int{n + 2}, []int{n + 1, n + 3}, []int{n + 4}, []int{n + 5})
	}
	if s := lanesOf(after); s.Roots() != 2 || s.Depth() != 1+5*layers {
		t.Errorf("got %d roots and the depth %d", s.Roots(), s.Depth())
	}
}

func TestUrgentRootsFillTheLanesEvenly(t *testing.T) {
	after := append(make([][]int, 1+10*maxLanes), []int{10 * maxLanes})
	if s := lanesOf(after); s.Roots() != 1+maxLanes || s.Depth() != 10 {
		t.Errorf("got %d roots and the depth %d", s.Roots(), s.Depth())
	}
}

func TestLanesKeepEveryNeededEdgeAndMakeNoCycle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		after := make([][]int, rapid.IntRange(1, 40).Draw(t, "tasks"))
		for i := 1; i < len(after); i++ {
			after[i] = rapid.SliceOfNDistinct(rapid.IntRange(0, i-1), 0, min(i, 3), rapid.ID).Draw(t, "preds")
		}
		s := lanesOf(after)
		if rapid.Bool().Draw(t, "by urgency") {
			s = s.ByUrgency(rapid.SliceOfN(rapid.Float64Range(1e-3, 1e308), len(after), len(after)).Draw(t, "costs"))
		}
		for i := range after {
			ancestors := map[int]bool{}
			for queue := slices.Clone(s.After[i]); len(queue) > 0; queue = queue[1:] {
				if !ancestors[queue[0]] {
					ancestors[queue[0]] = true
					queue = append(queue, s.After[queue[0]]...)
				}
			}
			if ancestors[i] || slices.ContainsFunc(after[i], func(before int) bool { return !ancestors[before] }) {
				t.Fatalf("task %d follows %v", i, ancestors)
			}
			isLater := func(before int) bool { return slices.Index(s.Sorted, before) > slices.Index(s.Sorted, i) }
			if len(s.Sorted) != len(after) || slices.ContainsFunc(s.After[i], isLater) {
				t.Fatalf("task %d follows %v, and the order is %v", i, s.After[i], s.Sorted)
			}
		}
	})
}

func TestByUrgencyPutsARootJustBeforeItsUse(t *testing.T) {
	// Tasks 0 and 1 are needed by the last and the second task of the chain 2, 3, 4, 5.
	g := ListsOf([][]int{nil, nil, nil, {1, 2}, {3}, {0, 4}})
	if got := g.ByUrgency([]float64{1, 1, 2, 2, 2, 2}).Sorted; !slices.Equal(got, []int{2, 1, 3, 4, 0, 5}) {
		t.Errorf("got the order %v", got)
	}
}
