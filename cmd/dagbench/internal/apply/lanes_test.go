package apply

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func lanesOf(after [][]int) schedule { return inLanes(after, slices.Repeat([]int{1}, len(after))) }

func (s schedule) roots() int {
	return len(slices.DeleteFunc(slices.Clone(s.after), func(preds []int) bool { return len(preds) > 0 }))
}

func TestRootsShareLanesWithoutMakingTheGraphDeeper(t *testing.T) {
	// Each layer is a chain of five kernels, and has two more that prepare its weights.
	const layers = 50
	after := [][]int{nil}
	for range layers {
		n := len(after)
		after = append(after, nil, []int{n}, []int{n - 1}, []int{n + 2}, []int{n + 1, n + 3}, []int{n + 4}, []int{n + 5})
	}
	if s := lanesOf(after); s.roots() != 2 || s.depth != 1+5*layers {
		t.Errorf("got %d roots and the depth %d", s.roots(), s.depth)
	}
}

func TestUrgentRootsFillTheLanesEvenly(t *testing.T) {
	after := append(make([][]int, 1+10*maxLanes), []int{10 * maxLanes})
	if s := lanesOf(after); s.roots() != 1+maxLanes || s.depth != 10 {
		t.Errorf("got %d roots and the depth %d", s.roots(), s.depth)
	}
}

func TestLanesKeepEveryNeededEdgeAndMakeNoCycle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		after := make([][]int, rapid.IntRange(1, 40).Draw(t, "tasks"))
		for i := 1; i < len(after); i++ {
			after[i] = rapid.SliceOfNDistinct(rapid.IntRange(0, i-1), 0, min(i, 3), rapid.ID).Draw(t, "preds")
		}
		s := lanesOf(after)
		for i := range after {
			ancestors := map[int]bool{}
			for queue := slices.Clone(s.after[i]); len(queue) > 0; queue = queue[1:] {
				if !ancestors[queue[0]] {
					ancestors[queue[0]] = true
					queue = append(queue, s.after[queue[0]]...)
				}
			}
			if ancestors[i] || !all(after[i], func(before int) bool { return ancestors[before] }) {
				t.Fatalf("task %d follows %v", i, ancestors)
			}
		}
	})
}
