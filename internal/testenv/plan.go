package testenv

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/spec"
)

// H100 returns the facts that tests plan with.
func H100() plan.Facts { return plan.Assumed(cuda.Typical(90)) }

// Plan plans g without a compiler: every kernel is taken to spill nothing.
func Plan(tb testing.TB, backend backends.Backend, g *dag.Graph) *plan.Plan {
	tb.Helper()
	p, err := plan.Make(backend.(plan.Planner), g, H100(), func(plan.Code) (*cuda.Binary, error) { return &cuda.Binary{}, nil })
	if err != nil {
		tb.Fatal(err)
	}
	return p
}

// Configure returns the backend that a spec's options describe.
func Configure(tb testing.TB, newBackend func(*spec.Options) backends.Backend, text string) backends.Backend {
	tb.Helper()
	_, o, err := spec.Parse(text)
	if err != nil {
		tb.Fatal(err)
	}
	backend := newBackend(o)
	if err := o.Err(); err != nil {
		tb.Fatal(err)
	}
	return backend
}

// BenchmarkPlanning times a backend's planner on a million tasks and on a tenth of that. B/op
// is all that it allocates; graph-MB is what the graph itself holds.
func BenchmarkPlanning(b *testing.B, backend backends.Backend) {
	b.Helper()
	for _, tasks := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint("tasks=", tasks), func(b *testing.B) {
			g := Large(b, tasks)
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			b.ReportAllocs()
			for b.Loop() {
				Plan(b, backend, g)
			}
			b.ReportMetric(float64(memory.HeapAlloc)/1e6, "graph-MB")
		})
	}
}
