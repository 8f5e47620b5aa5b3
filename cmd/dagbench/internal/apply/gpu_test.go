package apply

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/dagbenchtest"
)

// lostTrack matches what holds a node back if the rewriter has missed one of the program's calls, or misread its code.
var lostTrack = regexp.MustCompile(`does not follow|not captured as it is|its parameters are not|failed with error|dagbench does not know`)

// compareAndLog is like compare. It also checks that the program made graphs, and that dagbench could follow them.
func (r rig) compareAndLog(t *testing.T, command ...string) *Report {
	t.Helper()
	report := r.compare(t, command)
	lines := strings.Join(report.Lines(), "\n")
	t.Log(lines)
	if len(report.Graphs) == 0 || report.Notes != nil || lostTrack.MatchString(lines) {
		t.Fatal("dagbench did not follow the program")
	}
	return report
}

func TestApplyOnGPU(t *testing.T) {
	arch := dagbenchtest.GPU(t).Device().Arch
	r := newRig(t, arch)

	t.Run("the runtime", func(t *testing.T) {
		if r.Toolkit.Find("bin/cuobjdump") == "" {
			t.Skip("the toolkit has no cuobjdump")
		}
		r.nvcc(t, arch, "runtime.cu -std=c++17 -o runtime")
		graphs := r.compareAndLog(t, r.path("runtime")).Graphs[1:]
		if len(graphs) != 3 || graphs[0].RewrittenUS == 0 || graphs[1].RewrittenUS == 0 || !strings.Contains(graphs[2].Reason, "allocate") {
			t.Fatal("of the launched graphs, two must run in both forms, and the third must be refused")
		}
		if w := graphs[0].Rewrite; w.Depth != 9 || arch >= 90 && w.DependentLaunches != 8*7 {
			t.Errorf("eight chains of nine kernels became %+v", *w)
		}
	})
	t.Run("the driver", r.testAnyDriver)

	for _, c := range []struct {
		module, function string
		// moves is set if some graph must run with moved tensors.
		moves bool
	}{
		{"torch", "convolutions", true}, {"torch", "training", true}, {"torch", "operands", false}, {"torch", "tables", false},
		{"torch", "compiled", true}, {"cupy", "", false}, {"jax", "", false},
	} {
		t.Run(strings.TrimSpace(c.module+" "+c.function), func(t *testing.T) {
			if exec.Command("python3", "-c", "import importlib.util as u; assert u.find_spec('"+c.module+"')").Run() != nil {
				t.Skipf("python3 lacks %s", c.module)
			}
			graphs := r.compareAndLog(t, "python3", r.path("with_"+c.module+".py"), c.function).Graphs
			ranMoved := func(g Result) bool { return g.RewrittenUS > 0 && g.Rewrite.MovedTensors > 0 }
			if c.moves && !slices.ContainsFunc(graphs, ranMoved) {
				t.Error("no graph ran with moved tensors")
			}
		})
	}
}
