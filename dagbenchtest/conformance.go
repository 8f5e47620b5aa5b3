package dagbenchtest

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/harness"
	"github.com/dagbench/dagbench/internal/execute"
	"github.com/dagbench/dagbench/workloads"
)

// A Case is a small graph that every backend must run.
type Case struct {
	Name  string
	Graph *dag.Graph
}

// Cases returns the graphs that every backend must run: a small instance of each built-in workload that neither loops
// nor spawns, and graphs for corner cases of the task model.
func Cases(tb testing.TB) []Case {
	tb.Helper()
	specs := []string{
		"all_to_all:width=13,steps=3", "stencil_1d:width=1,steps=3", "fft:width=2,steps=4", "stencil_1d:width=1100,steps=3",
		"chain:steps=25,iters=2", "hetero:width=8,steps=5,iters=20", "fanout:width=300,join=true",
		"random:tasks=60,degree=3,iters=5", "layered:layers=5,width=4,min_us=1,max_us=2,long=2,long_min_us=60,long_max_us=90",
		"interp:points=700,grid=40", "interp:points=300,grid=7,precision=f32,dist=cluster",
		"interp:points=3000,grid=75,method=tiled", "interp:points=3000,grid=9,method=tiled,precision=f32,dist=cluster",
		"mandelbrot:size=128,dwell=64,tile=32,leaf=4", "spmv:rows=900,skew=1.5", "bfs:scale=9,degree=4",
		"packets:count=3,size=4100,work=19", "packets:count=3,size=9000,work=19,batch=2,memory=pageable",
		"packets:count=2,size=4100,only=copies", "stages:size=20KiB,work=5",
		"contention:size=64KiB,kernels=4,work=3", "contention:size=64KiB,kernels=4,work=3,small=d2h",
		"twostage:blocks=3,pressure=50,reads=21",
	}
	const patterns = "trivial no_comm stencil_1d stencil_1d_periodic dom tree fft all_to_all nearest spread"
	for _, pattern := range strings.Fields(patterns) {
		specs = append(specs, pattern+":width=5,steps=6,iters=3")
	}
	return append(builtInCases(tb, specs...),
		Case{"mixed shapes", build(tb, mixedShapes)},
		Case{"crowded shared memory", build(tb, crowdedShared)},
		Case{"unaligned transfers", build(tb, unalignedTransfers)},
		Case{"small pageable copies", build(tb, smallPageableCopies)},
		Case{"sized to nothing", build(tb, deviceSized(0))},
		Case{"sized to some", build(tb, deviceSized(5))},
		Case{"sized to the maximum", build(tb, deviceSized(maxDeviceSize))},
		Case{"join behind a slow grandchild", build(tb, slowGrandchild)},
	)
}

// builtInCases returns one case per workload spec, named after the spec.
func builtInCases(tb testing.TB, specs ...string) (cases []Case) {
	tb.Helper()
	for _, spec := range specs {
		g, err := workloads.Build(spec)
		if err != nil {
			tb.Fatal(err)
		}
		cases = append(cases, Case{spec, g})
	}
	return cases
}

// Conformance runs the suite that every backend must pass, with one subtest per case. A backend may refuse some cases as
// unsupported, which skips them, but it must not refuse them all. Every backend gets [Cases]. A backends.Launcher also
// gets [KernelCases], a backends.Dynamic gets [DynamicCases], and a backend that is both gets [DynamicKernelCases].
// A built-in GPU backend also gets [VariableCases], whose parameters and buffers change from run to run.
func Conformance(t *testing.T, m *dagbench.Machine, backend harness.Entry) {
	t.Helper()
	StrictConformance(t, m, backend, anyReason...)
}

// StrictConformance is like [Conformance], but a refusal fails the test unless its reason contains one of the allowed
// strings.
func StrictConformance(t *testing.T, m *dagbench.Machine, backend harness.Entry, allowed ...string) {
	t.Helper()
	launcher, ok := backend.Backend.(backends.Launcher)
	runsKernels := ok && launcher.RunsKernelTasks()
	dynamic, ok := backend.Backend.(backends.Dynamic)
	runsLoops := ok && dynamic.RunsLoopsAndSpawns()

	cases := Cases(t)
	overLimit := []Case{{"sized past the maximum", build(t, deviceSized(maxDeviceSize+1))}}
	if runsKernels {
		cases = append(cases, KernelCases(t)...)
	}
	if runsLoops {
		cases = append(cases, DynamicCases(t)...)
		overLimit = append(overLimit, dynamicOverLimitCases(t)...)
	}
	if runsKernels && runsLoops {
		cases = append(cases, DynamicKernelCases(t)...)
	}

	tried := 0
	passed := 0
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			tried++
			verify(t, m, c.Graph, backend, allowed)
			passed++
		})
	}
	// If -run selected only a few cases, the backend may legitimately have refused all of those.
	if tried == len(cases) && passed == 0 && !t.Failed() {
		t.Errorf("%s refused every graph", backend.Name)
	}

	if _, isBuiltIn := backend.Backend.(*execute.Backend); isBuiltIn {
		for _, c := range VariableCases(t) {
			t.Run(c.Name, func(t *testing.T) { checkUpdates(t, m, c.Graph, backend, allowed) })
		}
	}

	for _, c := range overLimit {
		t.Run(c.Name, func(t *testing.T) { checkRunFails(t, m, c, backend, allowed) })
	}
}

// checkRunFails checks that running a case fails, with an error that names the task that exceeded its maximum. The first
// word of the case's name must be that task's name.
func checkRunFails(t *testing.T, m *dagbench.Machine, c Case, backend harness.Entry, allowed []string) {
	// Measure cannot be used here, because its reference run would find the error before the backend runs.
	p, err := m.Prepare(t.Context(), c.Graph, backend.Backend, dagbench.Options{})
	if errors.Is(err, errors.ErrUnsupported) {
		skipUnsupported(t, backend.Name, err.Error(), allowed)
	} else if err != nil {
		t.Fatal(err)
	}

	task, _, _ := strings.Cut(c.Name, " ")
	err = cmp.Or(p.Run(t.Context()), p.Close())
	if err == nil || !strings.Contains(err.Error(), `task "`+task+`"`) {
		t.Fatalf("the run gave %v; want a failure that names the task", err)
	}
}

// build returns the graph that add puts into an empty builder.
func build(tb testing.TB, add func(*dag.Builder)) *dag.Graph {
	tb.Helper()
	var b dag.Builder
	add(&b)
	g, err := b.Build()
	if err != nil {
		tb.Fatal(err)
	}
	return g
}
