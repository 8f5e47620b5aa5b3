package graphs

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/testenv"
)

func TestReduceDropsExactlyTheImpliedEdges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := testenv.Graph(t, true)
		before := testenv.Ancestors(g)
		for id, got := range reduce(g) {
			preds := g.Preds(dag.TaskID(id))
			want := slices.DeleteFunc(slices.Clone(preds), func(p dag.TaskID) bool {
				return slices.ContainsFunc(preds, func(other dag.TaskID) bool { return before[other][p] })
			})
			if !slices.Equal(got, want) {
				t.Fatalf("task %d keeps %v of %v; want %v", id, got, preds, want)
			}
		}
	})
}
