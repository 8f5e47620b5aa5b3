package build

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
)

func TestAVariantsConstantsHoldForAllItsTasks(t *testing.T) {
	const common, mayBePointer = 0, 3
	rapid.Check(t, func(t *rapid.T) {
		tasks := make([]*dag.Task, rapid.IntRange(1, 20).Draw(t, "tasks"))
		for i := range tasks {
			half := rapid.IntRange(0, 2)
			tasks[i] = &dag.Task{Args: []dag.Arg{dag.Int(-5), dag.Int(half.Draw(t, "low") | half.Draw(t, "high")<<32), dag.Int(i), dag.Int(0)}}
		}
		tasks[0].Args[mayBePointer] = dag.In(dag.Ref{})

		variants := chooseVariants(tasks, []int{0, 1, 2, 3, 4, 5, 6, 7})
		count := 0
		for _, v := range variants {
			count += len(v.tasks)
			fields := slices.Sorted(maps.Keys(v.fields))
			if fields[0] != common || fields[len(fields)-1]/2 == mayBePointer {
				t.Fatalf("the constants are %v", v.fields)
			}
			for _, task := range v.tasks {
				for field, value := range v.fields {
					if got := dag.View[uint32](cuda.Bytes([]int{task.Args[field/2].Int()}))[field%2]; got != value {
						t.Fatalf("field %d is %d in a task, and %d in its variant", field, got, value)
					}
				}
			}
		}
		if count != len(tasks) || len(variants) > maxVariants {
			t.Fatalf("%d variants hold %d of %d tasks", len(variants), count, len(tasks))
		}
	})
}
