package execute_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/internal/testenv"
	"github.com/dagbench/dagbench/internal/testenv/fakegpu"
)

// machineCodeChain returns a chain of tasks, and those of them that the host must time. They are two copies of 8 KiB
// and two launches of a kernel without PTX, each of which lies between bodies.
func machineCodeChain(t *testing.T) (g *dag.Graph, timed []dag.TaskID) {
	binary, err := testenv.Toolkit(t).Compile(cuda.Source{Text: `extern "C" __global__ void nothing() {}`, Arch: 90})
	if err != nil {
		t.Fatal(err)
	}
	kernel := &dag.Kernel{Module: &dag.Module{File: "own.cubin", Code: binary.Image}, Name: "nothing"}
	g = fakegpu.Graph(t, func(b *fakegpu.Builder) {
		host := b.AddBuffer(dag.Buffer{Name: "host", Len: 2048, Space: dag.Pinned}).At(0)
		device := b.AddBuffer(dag.Buffer{Name: "device", Len: 2048}).At(0)
		last := b.AddTouch(dag.Task{})
		for _, task := range []dag.Task{
			{Launch: &dag.Launch{Kernel: kernel}},
			{Copy: &dag.Copy{Dst: host, Src: device, Bytes: 8192}},
			{Launch: &dag.Launch{Kernel: kernel}},
			{Copy: &dag.Copy{Dst: device, Src: host, Bytes: 8192}},
		} {
			id := b.AddTask(task, last)
			timed = append(timed, id)
			last = b.AddTouch(dag.Task{}, id)
		}
	})
	return g, timed
}

func profiledGPU() *fakegpu.GPU {
	f := fakegpu.Large()
	f.Profiler = &fakegpu.Profiler{}
	return f
}

// spansOfSecondRun makes two traced runs, and returns the spans that the host gives the second, in order of time.
func spansOfSecondRun(t *testing.T, f *fakegpu.GPU, g *dag.Graph, backend backends.Backend) ([]backends.Span, error) {
	var trace backends.Trace
	err := withExecutable(t, f, g, backend, &trace, func(x backends.Executable) error {
		err := runOnce(x)
		trace.Take()
		return cmp.Or(err, runOnce(x))
	})
	f.RequireClean(t)
	spans := trace.Take()
	slices.SortStableFunc(spans, func(a, b backends.Span) int { return cmp.Compare(a.Start, b.Start) })
	return spans, err
}

func tasksOf(spans []backends.Span) (tasks []dag.TaskID) {
	for _, s := range spans {
		tasks = append(tasks, s.Task)
	}
	return tasks
}

func TestEventsTimeMachineCodeWithoutAProfiler(t *testing.T) {
	g, timed := machineCodeChain(t)
	forEachGPUMode(t, func(t *testing.T, backend backends.Backend) {
		spans, err := spansOfSecondRun(t, fakegpu.Large(), g, backend)
		if err != nil || !slices.Equal(tasksOf(spans), timed) {
			t.Errorf("timed tasks %v, error %v; want tasks %v", tasksOf(spans), err, timed)
		}
	})
}

func TestAProfilerTimesMachineCode(t *testing.T) {
	g, timed := machineCodeChain(t)
	for _, spec := range []string{"streams", "fused", "graphs", "graphs:mode=tasks", "persistent"} {
		f := profiledGPU()
		spans, err := spansOfSecondRun(t, f, g, dagbenchtest.Backend(t, spec).Backend)
		if err != nil || !slices.Equal(tasksOf(spans), timed) || f.Calls["elapsed"] > 0 {
			t.Fatalf("%s: timed tasks %v with %d events, error %v; want tasks %v", spec, tasksOf(spans), f.Calls["elapsed"], err, timed)
		}
		// One body runs between any two of the tasks.
		const length = fakegpu.ClockRatio * fakegpu.ActivityNS
		for i, s := range spans {
			if s.End-s.Start != length || s.Start != spans[0].Start+uint64(i)*4*length {
				t.Errorf("%s: task %d ran from %d to %d, and the first from %d", spec, s.Task, s.Start, s.End, spans[0].Start)
			}
		}
	}
}

func TestTheSpanOfACopyCoversItsParts(t *testing.T) {
	g, timed := machineCodeChain(t)
	f := profiledGPU()
	// The driver splits every call in two, and the plan splits each copy.
	f.Profiler.OnTake = func(activities []cuda.Activity) (halves []cuda.Activity) {
		for _, first := range activities {
			second := first
			first.End -= fakegpu.ActivityNS / 2
			second.Start = first.End
			halves = append(halves, first, second)
		}
		return halves
	}
	spans, err := spansOfSecondRun(t, f, g, dagbenchtest.Backend(t, "streams:chunk=4KiB").Backend)
	if err != nil || !slices.Equal(tasksOf(spans), timed) {
		t.Fatalf("timed tasks %v, error %v; want tasks %v", tasksOf(spans), err, timed)
	}
	if got := spans[1].End - spans[1].Start; got != 3*fakegpu.ClockRatio*fakegpu.ActivityNS {
		t.Errorf("a copy of two chunks took %d ns", got)
	}
}

// Any activity that is missing from a stream would shift the others onto the wrong tasks.
func TestALostActivityLeavesTheRunUntraced(t *testing.T) {
	g, _ := machineCodeChain(t)
	for spec, lost := range map[string]int{"streams": 1, "graphs:mode=tasks": 2, "fused": 0} {
		f := profiledGPU()
		f.Profiler.OnTake = func(latestFirst []cuda.Activity) []cuda.Activity {
			if isRun := len(latestFirst) > 2; isRun {
				latestFirst[lost].Start = 0
			}
			return latestFirst
		}
		if spans, err := spansOfSecondRun(t, f, g, dagbenchtest.Backend(t, spec).Backend); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%s: got spans %v and error %v", spec, spans, err)
		}
	}
}

func TestEventsStandInForAProfilerThatSeesNothing(t *testing.T) {
	g, timed := machineCodeChain(t)
	f := profiledGPU()
	f.Profiler.OnTake = func([]cuda.Activity) []cuda.Activity { return nil }
	spans, err := spansOfSecondRun(t, f, g, dagbenchtest.Backend(t, "graphs").Backend)
	if err != nil || !slices.Equal(tasksOf(spans), timed) {
		t.Errorf("timed tasks %v, error %v; want tasks %v", tasksOf(spans), err, timed)
	}
}

func TestAProfiledCUDAGraphIsHeldUntilItIsLaunched(t *testing.T) {
	g, _ := machineCodeChain(t)
	f := profiledGPU()
	err := withExecutable(t, f, g, dagbenchtest.Backend(t, "graphs").Backend, &backends.Trace{}, func(x backends.Executable) error {
		release := dag.View[uint32](f.Pinned(4)[0])
		f.OnEnqueue = func(e fakegpu.Enqueued) {
			if e.Call == "launchGraph" && release[0] != 0 {
				t.Error("the stream was released before the graph was launched")
			}
		}
		err := cmp.Or(runOnce(x), runOnce(x))
		if release[0] == 0 {
			t.Error("the stream was not released")
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyMachineCodeNeedsAProfiler(t *testing.T) {
	testenv.Toolkit(t)
	f := profiledGPU()
	_, err := spansOfSecondRun(t, f, fakegpu.WithKernelTask(t), dagbenchtest.Backend(t, "graphs").Backend)
	if err != nil || f.Calls["streamID"] > 0 {
		t.Errorf("%d calls of the profiler, error %v", f.Calls["streamID"], err)
	}
}

func TestEachDriverCallUnderAProfilerFailsCleanly(t *testing.T) {
	g, _ := machineCodeChain(t)
	for _, spec := range []string{"streams", "graphs"} {
		backend := dagbenchtest.Backend(t, spec).Backend
		failEachCall(t, func(f *fakegpu.GPU) error {
			f.Profiler = &fakegpu.Profiler{}
			return withExecutable(t, f, g, backend, &backends.Trace{}, runOnce)
		})
	}
}

// fillsRegisters returns a chain of two launches of 1,024 threads, each of which keeps that many values in registers.
func fillsRegisters(t *testing.T, values int) *dag.Graph {
	source := fmt.Sprintf(`#define EACH _Pragma("unroll") for (int i = 0; i < %d; i++)
	__global__ void churn(volatile unsigned* p, int rounds) {
	  unsigned a[%[1]d];
	  EACH a[i] = p[i];
	  _Pragma("unroll 1") for (int round = 0; round < rounds; round++) EACH a[i] = a[i] * a[(i + 1) %% %[1]d] + round;
	  EACH p[i] = a[i];
	}`, values)
	kernel := &dag.Kernel{Module: &dag.Module{File: "own.cu", Code: []byte(source)}, Name: "churn"}
	return fakegpu.Graph(t, func(b *fakegpu.Builder) {
		words := b.AddBuffer(dag.Buffer{Name: "values", Len: values}).At(0)
		task := dag.Task{Launch: &dag.Launch{Kernel: kernel, Block: [3]int{1024}, Args: dag.Values(dag.InOut(words), dag.Int(1))}}
		b.AddTask(task, b.AddTask(task))
	})
}

// Its span would include its wait, and so overlap that of its predecessor.
func TestAKernelWithoutRegistersForTimestampsDoesNotStartEarly(t *testing.T) {
	testenv.Toolkit(t)
	backend := dagbenchtest.Backend(t, "graphs:pdl=true").Backend
	for values := 50; values < 64; values++ {
		f := profiledGPU()
		spans, err := spansOfSecondRun(t, f, fillsRegisters(t, values), backend)
		timedAsAWhole := len(spans) > 0
		if startsEarly := f.Calls["addOverlap"] > 0; err != nil || startsEarly == timedAsAWhole {
			t.Fatalf("%d values: starts early %v, timed as a whole %v, error %v", values, startsEarly, timedAsAWhole, err)
		}
		if timedAsAWhole {
			return
		}
	}
	t.Error("every kernel had registers to spare")
}
