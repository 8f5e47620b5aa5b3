package harness_test

import (
	"strings"
	"testing"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/harness"
	"github.com/dagbench/dagbench/harness/result"
)

func TestAnUnwrittenIntegerFailsOnGPU(t *testing.T) {
	m, entries := dagbenchtest.GPU(t), []harness.Entry{dagbenchtest.Backend(t, "streams")}
	body := &dag.Body{Name: "number", Source: `__device__ void number(const Ctx& c) { c.ptr<unsigned>(0)[c.thread] = c.thread; }`}
	for words, want := range map[int]result.Status{32: result.OK, 33: result.Failed} {
		var b dag.Builder
		out := b.AddBuffer(dag.Buffer{Name: "out", Type: dag.Uint32, Len: words, Output: true})
		b.AddTask(dag.Task{Body: body, Threads: 32, Args: []dag.Arg{dag.Out(out.At(0))}})
		g, err := b.Build()
		if err != nil {
			t.Fatal(err)
		}
		rows, err := m.Measure(t.Context(), "number", g, entries, harness.Options{Samples: 1})
		if err != nil {
			t.Fatal(err)
		}
		if r := rows[0]; r.Status != want || want == result.Failed && !strings.Contains(r.Reason, "element 32 ") {
			t.Errorf("32 threads on %d words: %s %s; want %s", words, r.Status, r.Reason, want)
		}
	}
}
