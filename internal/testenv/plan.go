package testenv

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/dagbench/dagbench/dag"
)

// BenchmarkPlanning times plan on a million tasks and on a tenth of that. B/op
// is all that it allocates; graph-MB is what the graph itself holds.
func BenchmarkPlanning(b *testing.B, plan func(*dag.Graph) error) {
	b.Helper()
	for _, tasks := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint("tasks=", tasks), func(b *testing.B) {
			g := Large(b, tasks)
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			b.ReportAllocs()
			for b.Loop() {
				if err := plan(g); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(memory.HeapAlloc)/1e6, "graph-MB")
		})
	}
}
