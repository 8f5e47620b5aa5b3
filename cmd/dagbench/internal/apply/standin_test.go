package apply

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestOnAStandIn(t *testing.T) {
	r := newStandInRig(t)
	r.testAnyDriver(t)
	t.Run("keeps the faster form", r.testTrial)
	t.Run("knows what libraries only read", func(t *testing.T) { r.expect(t, "library-calls", "5 nodes, depth 5 -> 2") })
	t.Run("survives each failure of the driver", r.testFailures)
	t.Run("leaves graphs that it cannot follow alone", r.testRefusals)
	t.Run("stops rewriting graphs that are hardly launched", r.testWaste)
	t.Run("says that a program made no graph", r.testNoGraph)
	t.Run("knows every version of a function that the runtime asks for", r.testRuntime)
}

// testAnyDriver runs the tests that also hold on a GPU. The stand-in's clock makes each rewritten form the faster one,
// but on a GPU they show only that results stay the same.
func (r rig) testAnyDriver(t *testing.T) {
	t.Run("gives random programs the same results", r.testRandom)
	t.Run("lets a program change its graph", r.testChanges)
	t.Run("orders the launches of both forms", r.testOrder)
	t.Run("shares memory within a pool", r.testSharing)
	t.Run("keeps to its memory", r.testMemory)
	t.Run("follows child processes", r.testChildren)
	t.Run("lets the program outlive dagbench", r.testDeath)
}

// expect runs steps with and without dagbench. On the stand-in, each graph's line must contain the text for it.
func (r rig) expect(t *testing.T, steps string, want ...string) *Report {
	t.Helper()
	report := r.compare(t, r.program(steps))
	lines := report.Lines()
	if len(lines) != len(want) || r.isStandIn && !slices.EqualFunc(lines, want, strings.Contains) {
		t.Fatalf("%s:\ngot  %q\nwant %q", steps, lines, want)
	}
	return report
}

func (r rig) testRandom(t *testing.T) {
	const programs = 1000
	report := r.compare(t, r.program(fmt.Sprintf("random:%d threads:10", programs)))
	var timed, moved, overlapped, heldBack int
	for _, g := range report.Graphs {
		if g.RewrittenUS > 0 {
			timed++
			moved += min(g.Rewrite.MovedTensors, 1)
			overlapped += min(g.Rewrite.DependentLaunches, 1)
			heldBack += min(len(g.HeldBack), 1)
		}
	}
	t.Logf("%d graphs ran in both forms: %d with moved tensors, %d with dependent launch, %d held back", timed, moved, overlapped, heldBack)
	if timed < programs*9/10 || min(moved, heldBack) < programs/5 || r.isStandIn && overlapped < programs/5 || report.Notes != nil {
		t.Errorf("that is too few to show anything, or there are notes: %q", report.Notes)
	}
}

func (r rig) testTrial(t *testing.T) {
	g := r.expect(t, "model:4 launch:20", "graph 1: 12 nodes, depth 12 -> 3, 120.0 -> 24.0 µs (5.00x); rewritten").Graphs[0]
	if want := (Rewrite{Depth: 3, MovedTensors: 3, DependentLaunches: 8, ExtraBytes: arenaUnit}); *g.Rewrite != want {
		t.Errorf("got %+v, want %+v", *g.Rewrite, want)
	}
	r.with("STANDIN_SLOW_BRANCHES=1").expect(t, "model:4 launch:20", "unchanged: the rewritten form was not faster")
	r.expect(t, "model:4 launch:5", "depth 12 -> 3; unchanged: "+undecided)
}

func (r rig) testChanges(t *testing.T) {
	const updated = "reverted: the program updated it"
	for _, change := range []string{"update", "set", "disable"} {
		r.expect(t, "model:8 launch:20 "+change+" launch:3", updated)
		r.expect(t, "model:8 launch:4 "+change+" launch:20", "unchanged: the program updated it")
	}
	r.expect(t, "model:8 inspect edit-graph launch:20 inspect destroy-graph launch:3", "; rewritten")
	r.expect(t, "model:8 launch:20 edit-graph instantiate launch:20", "; rewritten", "1 node kept in order (fill: it was not captured as it is now")
	// A clone's tensors are unknown, so its temporaries stay where they are.
	r.expect(t, "model:8 clone destroy instantiate launch:20 inspect", undecided, "depth 24 -> 24")
	r.expect(t, "model:8 launch:20 queue destroy finish instantiate launch:20", "; rewritten", "; rewritten")
	r.expect(t, "model:8 launch:20 reset model:8 launch:20", "; rewritten", "; rewritten")
	r.expect(t, "model:8 "+strings.Repeat("launch-in-capture ", 20)+"disable-in-capture launch:3", updated)
}

// testOrder launches a graph in several streams, with nothing else to order the launches.
func (r rig) testOrder(t *testing.T) {
	const burst = "queue queue-aside queue-per-thread queue queue-aside finish "
	r.expect(t, "model:8 "+strings.Repeat(burst, 6), "; rewritten")
	r.expect(t, "model:8 launch:20 queue set "+burst, "reverted: the program updated it")
}

func (r rig) testSharing(t *testing.T) {
	// One arena holds a model's seven moved temporaries.
	const steps = "temporary-mib:8 pool note-free model-in-same-pool:8 model-in-same-pool:8 model-in-same-pool:4 launch:20 check-taken-mib:80"
	for _, g := range r.expect(t, steps, "; rewritten", "; rewritten", "; rewritten").Graphs {
		if g.Rewrite == nil || g.Rewrite.Depth != 3 || g.Rewrite.ExtraBytes < 7*8<<20 {
			t.Errorf("graph %d has %+v", g.Graph, g.Rewrite)
		}
	}
	r.expect(t, "temporary-mib:2 model:8 model:8 launch-side-by-side:20", "; rewritten", "; rewritten")
}

func (r rig) testMemory(t *testing.T) {
	report := r.compare(t, r.program("temporary-mib:8 model:8 model:8 launch:20"), "--memory=20")
	first := report.Graphs[0]
	second := report.Graphs[1]
	if first.Rewrite.MovedTensors != 2 || first.Rewrite.ExtraBytes > 20<<20 || second.Rewrite != nil && second.Rewrite.ExtraBytes > 0 ||
		!slices.Contains(first.HeldBack, "5 tensors not moved, for lack of memory") {
		t.Errorf("got %q", report.Lines())
	}

	const model = "temporary-mib:32 pool note-free model-in-same-pool:6 launch:20 "
	r.expect(t, model+"queue destroy finish instantiate:0 destroy check-taken-mib:64", "; rewritten", undecided)
	r.expect(t, model+"ask-too-much launch:3", "; rewritten")
	r.expect(t, model+"queue exhaust-in-capture:96 launch:3", "reverted: the program ran out of device memory")
}

func (r rig) testChildren(t *testing.T) {
	script := `"$@" model:4 launch:20 && (exec "$@" model:8 launch:20)`
	lines := r.compare(t, append([]string{"sh", "-c", script, "sh"}, r.program("")...)).Lines()
	if len(lines) != 2 || !strings.Contains(lines[0], "12 nodes") || !strings.HasPrefix(lines[1], "graph 1 of process ") {
		t.Errorf("got %q", lines)
	}
}

func (r rig) testDeath(t *testing.T) {
	// The first graph has its rewritten form when dagbench ends, the second is in its trial, and the third is made later.
	program := r.program("model:8 launch:20 model:8 launch:5 pause launch:20 model:8 launch:20")
	want, _ := r.run(t, program)

	// The pipes are the test's own, since those of exec.Cmd would close when dagbench ends.
	stdin, resume, err := os.Pipe()
	must(t, err)
	output, stdout, err := os.Pipe()
	must(t, err)
	tmp, err := os.MkdirTemp("", "")
	must(t, err)
	defer func() { must(t, os.RemoveAll(tmp)) }()
	cmd := r.with("TMPDIR="+tmp).command(t, r.applied(program))
	cmd.Stdin = stdin
	cmd.Stdout = stdout
	cmd.Stderr = stdout
	must(t, cmd.Start())
	must(t, stdout.Close())

	var got strings.Builder
	lines := bufio.NewScanner(io.TeeReader(output, &got))
	var messages []string
	for lines.Scan() {
		if lines.Text() == "paused" {
			must(t, cmd.Process.Signal(syscall.SIGKILL))
			_ = cmd.Wait()
			must(t, resume.Close())
		}
		if strings.HasPrefix(lines.Text(), "dagbench:") {
			messages = append(messages, lines.Text())
		}
	}
	if len(messages) != 1 || !strings.Contains(messages[0], "runs its own CUDA graphs from now on: dagbench cannot be reached") ||
		strings.Replace(got.String(), messages[0]+"\n", "", 1) != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
}

func (r rig) testFailures(t *testing.T) {
	// These are the functions that only the rewriter calls, and whose failure it does not expect.
	for name := range strings.FieldsSeq(`cuCtxGetCurrent cuCtxGetDevice cuCtxPushCurrent cuDeviceGetAttribute cuFuncGetName
		cuGraphGetNodes cuGraphNodeGetType cuGraphKernelNodeGetParams cuGraphClone cuGraphNodeFindInClone cuGraphRemoveDependencies
		cuGraphKernelNodeSetParams cuGraphAddDependencies cuMemAddressReserve cuMemCreate cuMemMap cuMemSetAccess cuStreamGetCtx
		cuEventElapsedTime`) {
		r.with("STANDIN_FAIL="+name).expect(t, "temporary-mib:1 pool note-free model-in-same-pool:4 launch:20 check-taken-mib:1", name)
	}
	r.with("STANDIN_FAIL=cuEventRecord").expect(t, "model:4 launch:20", "recording an event failed")
	r.with("STANDIN_FAIL=cuStreamWaitEvent").expect(t, "model:4 "+strings.Repeat("queue queue-aside queue finish ", 9), "; rewritten")
}

func (r rig) testRefusals(t *testing.T) {
	const deviceLaunchFlag = 4
	r.expect(t, fmt.Sprintf("model:4 instantiate:%d launch:20", deviceLaunchFlag), undecided, "12 nodes, depth 12; unchanged: it can be launched from the device")
	r.with("STANDIN_BUSY=1").expect(t, "model:4 launch:20", "since the GPU stayed busy")
	r.expect(t, "miss-a-tensor model:4 launch:20", "depth 12 -> 12")
	r.expect(t, "pool note-free model-in-same-pool:4 launch:20 unknown-function-in-capture launch:3 model:4 launch:20 check-taken-mib:1",
		"graph 1", "from some point on: it uses a version of cuGraphExecTeleport that dagbench does not know")
}

func (r rig) testWaste(t *testing.T) {
	const graphs = 300
	report := r.compare(t, r.program("model:4 "+strings.Repeat("launch:1 destroy instantiate ", graphs)))
	if len(report.Graphs) > 2*maxWasted || len(report.Notes) != 1 {
		t.Errorf("%d of %d graphs were examined, with the notes %q", len(report.Graphs), graphs, report.Notes)
	}
}

// testRuntime runs a program that uses the real CUDA runtime. That looks up all the driver's functions as it starts, and
// then gives up on the stand-in.
func (r rig) testRuntime(t *testing.T) {
	r.nvcc(t, 90, "runtime.cu -std=c++17 -o runtime")
	messages, _ := r.command(t, r.applied([]string{r.path("runtime")})).CombinedOutput()
	if !strings.Contains(string(messages), "dagbench: the program made no CUDA graph") {
		t.Errorf("got %s", messages)
	}
}

func (r rig) testNoGraph(t *testing.T) {
	_, stderr := r.run(t, r.applied(r.program("pool")))
	if !strings.HasPrefix(stderr, "dagbench: the program made no CUDA graph") || !strings.Contains(stderr, "dagbench capture") {
		t.Errorf("got %q", stderr)
	}
}
