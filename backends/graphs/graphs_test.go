package graphs

import (
	"testing"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/testenv"
	"github.com/dagbench/dagbench/spec"
)

func TestAutoFollowsTheShape(t *testing.T) {
	for workload, want := range map[string]string{
		"chain":      "levels of chains",
		"stencil_1d": "levels",
		"stencil_1d:width=256,steps=20,iters=16384": "levels", // more than can be resident as kernels
		"hetero":  "waves by task length",
		"layered": "a node a task",
	} {
		d, err := New(&spec.Options{}).(*backend).design(testenv.Workload(t, workload), cuda.Typical(90))
		if err != nil {
			t.Fatal(err)
		}
		if d.name != want {
			t.Errorf("%s: %q; want %q", workload, d.name, want)
		}
	}
}
