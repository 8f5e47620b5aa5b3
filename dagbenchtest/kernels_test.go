package dagbenchtest

import (
	"testing"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/compile/ptx"
	"github.com/dagbench/dagbench/internal/testenv"
)

// The cases must compile, and every kernel except "placed" must be liftable. Otherwise the cases would pass without
// testing what they are named for.
func TestKernelCasesCompileAndLift(t *testing.T) {
	toolkit := testenv.Toolkit(t)
	for _, c := range KernelCases(t) {
		set, err := kernels.Compile(c.Graph, toolkit, kernels.Options{Arch: 90})
		if err != nil || len(c.Graph.Notes()) > 0 {
			t.Fatalf("%s: %v, with notes %q", c.Name, err, c.Graph.Notes())
		}
		for id := range dag.TaskID(c.Graph.Len()) {
			if l := c.Graph.Task(id).Launch; l != nil {
				k := set.Of[l.Kernel]
				_, err := set.Modules[k.Module].PTX.Lift(k.Symbol, "body", ptx.Dimensions{Block: l.Block, Rank: 3}, ptx.Known{})
				if wantErr := k.Name == "placed"; (err != nil) != wantErr {
					t.Errorf("%s: lifting %s for blocks of %v gives %v", c.Name, k.Name, l.Block, err)
				}
			}
		}
	}
}
