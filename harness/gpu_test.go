package harness_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/harness"
	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/data/element"
	"github.com/dagbench/dagbench/internal/testenv"
)

func TestAnUnwrittenIntegerFailsOnGPU(t *testing.T) {
	m := dagbenchtest.GPU(t)
	entries := []harness.Entry{dagbenchtest.Backend(t, "streams")}
	body := &dag.Body{Name: "number", Source: `__device__ void number(const Ctx& c) { c.ptr<unsigned>(0)[c.thread] = c.thread; }`}
	for words, want := range map[int]result.Status{32: result.OK, 33: result.Failed} {
		var b dag.Builder
		out := b.AddBuffer(dag.Buffer{Name: "out", Type: dag.Uint32, Len: words, Output: true})
		b.AddTask(dag.Task{Body: body, Threads: 32, Args: []dag.Arg{dag.Out(out.At(0))}})
		g, err := b.Build()
		if err != nil {
			t.Fatal(err)
		}
		rows, err := m.Measure(t.Context(), "number", g, entries, harness.Options{Samples: 1, SkipTrial: true})
		if err != nil {
			t.Fatal(err)
		}
		r := rows[0]
		if r.Status != want || (want == result.Failed && !strings.Contains(r.Reason, "element 32 ")) {
			t.Errorf("32 threads on %d words: %s %s; want %s", words, r.Status, r.Reason, want)
		}
	}
}

// Only the first run is compared on the host, so the check kernels must find an error that starts in the second run.
func TestEveryTypeIsCheckedOnGPU(t *testing.T) {
	m := dagbenchtest.GPU(t)
	streams := dagbenchtest.Backend(t, "streams")
	for _, kind := range element.Types {
		for _, exact := range []bool{true, false} {
			const length = 1001
			want := make([]byte, length*kind.Size())
			one, _ := element.FromInt(kind, 1)
			for i := range length {
				element.Set(kind, want, i, one)
			}
			tolerance := 0.01
			if exact {
				tolerance = 0
			}

			var b dag.Builder
			fill := func(_ uint64, data []byte) { copy(data, want) }
			in := b.AddBuffer(dag.Buffer{Name: "in", Type: kind, Len: length, Fill: fill})
			out := b.AddBuffer(dag.Buffer{Name: "out", Type: kind, Len: length, Expect: want, Tolerance: tolerance})
			b.AddTask(dag.Task{Copy: &dag.Copy{Dst: out.At(0), Src: in.At(0), Bytes: len(want)}})
			g, err := b.Build()
			if err != nil {
				t.Fatal(err)
			}

			entries := []harness.Entry{streams, {Name: "corrupting", Backend: corruptingBackend{streams.Backend.(backends.GPU)}}}
			options := harness.Options{Samples: 1, SkipBound: true, SkipTrace: true, SkipTrial: true}
			rows, err := m.Measure(t.Context(), "copy", g, entries, options)
			if err != nil {
				t.Fatal(err)
			}
			right := rows[0]
			wrong := rows[1]
			caught := strings.Contains(wrong.Reason, "on a repeat run") && strings.Contains(wrong.Reason, "element 1000 is 0")
			if right.Status != result.OK || !caught {
				t.Errorf("%v, exact %v: a right copy is %s %s; a wrong one is %s %s",
					kind, exact, right.Status, right.Reason, wrong.Status, wrong.Reason)
			}
		}
	}
}

// A corruptingBackend zeroes the last element of buffer 1 after each run except the first.
type corruptingBackend struct{ backends.GPU }

type corruptingExecutable struct {
	backends.Executable
	corrupt func() error
	runs    int
}

func (c corruptingBackend) Prepare(g *dag.Graph, t backends.Target) (backends.Executable, error) {
	x, err := c.GPU.Prepare(g, t)
	b := g.Buffers()[1]
	last := t.Memory.Addresses[1].Add(b.Bytes() - b.Type.Size())
	corrupt := func() error { return t.Device.Write(last, make([]byte, b.Type.Size())) }
	return &corruptingExecutable{Executable: x, corrupt: corrupt}, err
}

func (x *corruptingExecutable) Wait() error {
	x.runs++
	if err := x.Executable.Wait(); err != nil || x.runs == 1 {
		return err
	}
	return x.corrupt()
}

func TestMachineCodeHasNoOccupancyOnGPU(t *testing.T) {
	m := dagbenchtest.GPU(t)
	const source = `extern "C" __global__ void twice(unsigned* x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }`
	binary, err := testenv.Toolkit(t).Compile(cuda.Source{Text: source, Arch: m.Device().Arch})
	if err != nil {
		t.Fatal(err)
	}
	for _, module := range []*dag.Module{{File: "twice.cu", Code: []byte(source)}, {File: "twice.cubin", Code: binary.Image}} {
		var b dag.Builder
		x := b.AddBuffer(dag.Buffer{
			Name:   "x",
			Len:    120,
			Fill:   func(_ uint64, data []byte) { copy(data, bytes.Repeat([]byte{1}, 480)) },
			Expect: bytes.Repeat([]byte{4}, 480),
		})
		twice := dag.Task{Launch: &dag.Launch{
			Kernel: &dag.Kernel{Module: module, Name: "twice"},
			Grid:   [3]int{3},
			Block:  [3]int{40},
			Args:   dag.Values(dag.InOut(x.At(0))),
		}}
		b.AddTask(twice, b.AddTask(twice))
		g, err := b.Build()
		if err != nil {
			t.Fatal(err)
		}
		entries := []harness.Entry{dagbenchtest.Backend(t, "streams"), dagbenchtest.Backend(t, "graphs")}
		rows, err := m.Measure(t.Context(), module.File, g, entries, harness.Options{Samples: 1, SkipTrial: true})
		if err != nil {
			t.Fatal(err)
		}
		known := module.File == "twice.cu"
		for _, r := range rows {
			if r.Status != result.OK || r.Traced == nil {
				t.Errorf("%s on %s: %s %s", module.File, r.Backend, r.Status, r.Reason)
			} else if r.HasOccupancy() != known || (r.Achieved > 0) != known || (r.Bound > 0) != known || r.DeviceTime <= 0 {
				t.Errorf("%s on %s: bound %v, %+v", module.File, r.Backend, r.Bound, r.Traced)
			}
		}
	}
}

// Each kernel spins for its own time, so one that was given the span of a shorter kernel, or of a transfer, would show.
func TestMachineCodeGetsItsOwnSpansOnGPU(t *testing.T) {
	m := dagbenchtest.GPU(t)
	const source = `extern "C" __global__ void spin(unsigned* x, long long ns) {
	  long long start, now;
	  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
	  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
	  while (now - start < ns);
	  *x += 1;
	}`
	binary, err := testenv.Toolkit(t).Compile(cuda.Source{Text: source, Arch: m.Device().Arch})
	if err != nil {
		t.Fatal(err)
	}
	spin := &dag.Kernel{Module: &dag.Module{File: "spin.cubin", Code: binary.Image}, Name: "spin"}
	double := &dag.Body{Name: "twice", Source: `__device__ void twice(const Ctx& c) { if (c.thread == 0) *c.ptr<unsigned>(0) *= 2; }`}

	var b dag.Builder
	spinUS := map[string]float64{}
	for chain, space := range []dag.Space{dag.Pinned, dag.Pageable, dag.Device} {
		x := b.AddBuffer(dag.Buffer{Name: fmt.Sprint("x", chain), Len: 1}).At(0)
		out := b.AddBuffer(dag.Buffer{Name: fmt.Sprint("out", chain), Len: 1, Space: space, Expect: []byte{14, 0, 0, 0}}).At(0)
		last := b.AddTask(dag.Task{Memset: &dag.Memset{Dst: x, Bytes: 4}})
		for range 3 {
			name := fmt.Sprint("spin", len(spinUS))
			us := 50 * (len(spinUS) + 1)
			spinUS[name] = float64(us)
			args := []dag.Value{dag.Values(dag.InOut(x))[0], {Type: new(dag.Int64), Arg: dag.Int(1000 * us)}}
			last = b.AddTask(dag.Task{Name: name, Launch: &dag.Launch{Kernel: spin, Args: args}}, last)
			last = b.AddTask(dag.Task{Body: double, Args: []dag.Arg{dag.InOut(x)}}, last)
		}
		b.AddTask(dag.Task{Copy: &dag.Copy{Dst: out, Src: x, Bytes: 4}}, last)
	}
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}

	var entries []harness.Entry
	for _, spec := range []string{"streams", "fused", "graphs", "graphs:mode=tasks,pdl=true,branches=true", "persistent", "dynpar"} {
		entries = append(entries, dagbenchtest.Backend(t, spec))
	}
	rows, err := m.Measure(t.Context(), "spin", g, entries, harness.Options{Samples: 5, SkipTrial: true, SkipBound: true, Timeline: true})
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range rows {
		if r.Status != result.OK || r.Timeline == nil || r.OpaqueTasks != len(spinUS) {
			t.Errorf("%s: %s %s, with warnings %q", r.Backend, r.Status, r.Reason, r.Warnings)
			continue
		}
		for _, bar := range r.Timeline.Bars {
			name := r.Timeline.Tasks[bar.Task]
			if us := bar.End - bar.Start; us < 0.98*spinUS[name] {
				t.Errorf("%s: %s spins for %v us, but its span lasts %v us", r.Backend, name, spinUS[name], us)
			}
		}
	}
}

func TestHiddenCostsAreMeasuredOnGPU(t *testing.T) {
	m := dagbenchtest.GPU(t)
	g := testenv.Workload(t, "layered:layers=2,width=600,min_us=20,max_us=40,long=1,long_min_us=900,long_max_us=900")
	planned, settled, err := m.Settle(t.Context(), g, dagbenchtest.Backend(t, "fused"), harness.Options{HideCosts: true})
	if err != nil {
		t.Fatal(err)
	}
	var longest, measuredLongest dag.TaskID
	for id := range dag.TaskID(g.Len()) {
		if got := planned.Task(id); got.Cost <= 0 || got.Load <= 0 {
			t.Fatalf("task %d has cost %v and load %v", id, got.Cost, got.Load)
		}
		if g.Task(id).Cost > g.Task(longest).Cost {
			longest = id
		}
		if planned.Task(id).Cost > planned.Task(measuredLongest).Cost {
			measuredLongest = id
		}
	}
	if measuredLongest != longest || planned.Task(longest).Cost == g.Task(longest).Cost {
		t.Errorf("task %d is the longest, at %v us, but the longest measured is task %d, at %v us",
			longest, g.Task(longest).Cost, measuredLongest, planned.Task(measuredLongest).Cost)
	}
	dagbenchtest.Verify(t, m, planned, settled)
}
