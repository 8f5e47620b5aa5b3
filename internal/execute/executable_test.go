package execute_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/internal/data/store"
	"github.com/dagbench/dagbench/internal/testenv"
	"github.com/dagbench/dagbench/internal/testenv/fakegpu"
)

// These tests execute the plans of the real backends on a fake GPU. They need a toolkit, but no device.

// forEachGPUMode runs a subtest for every mode of every GPU backend, and for the extra specs.
func forEachGPUMode(t *testing.T, test func(*testing.T, backends.Backend), extra ...string) {
	testenv.Toolkit(t)
	specs := extra
	for _, b := range dagbench.Backends() {
		if b.Name != "cpu" {
			specs = append(specs, b.Name)
			specs = append(specs, b.Modes...)
		}
	}
	for _, spec := range specs {
		t.Run(spec, func(t *testing.T) { test(t, dagbenchtest.Backend(t, spec).Backend) })
	}
}

// runAsProgram prepares g as a Program, runs it twice, reads its results and closes it. It returns the first error.
func runAsProgram(ctx context.Context, f *fakegpu.GPU, g *dag.Graph, backend backends.Backend) error {
	return f.WithMachine(func(m *dagbench.Machine) error {
		p, err := m.Prepare(ctx, g, backend, dagbench.Options{})
		if err != nil {
			return err
		}
		runErr := cmp.Or(p.Run(ctx), p.Run(ctx))
		_, infoErr := p.Info(ctx)
		_, readErr := p.Read(ctx, "words")
		return cmp.Or(runErr, infoErr, readErr, p.Close())
	})
}

// withExecutable prepares g as the harness does, calls use, and closes everything. trace may be nil.
func withExecutable(
	t *testing.T, f *fakegpu.GPU, g *dag.Graph, backend backends.Backend, trace *backends.Trace, use func(backends.Executable) error,
) (err error) {
	device, err := f.Open()
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, device.Close()) }()

	return device.Do(func() (err error) {
		scope := device.NewScope()
		defer func() { err = cmp.Or(err, scope.Close()) }()
		target := backends.Target{Device: device, Toolkit: testenv.Toolkit(t), Stream: scope.MainStream(), Trace: trace}
		if trace != nil {
			trace.Log = scope.Alloc(cuda.SizeOf[backends.TraceLog]())
		}
		memory, err := store.OnDevice(scope, g, nil, 0)
		if err != nil {
			return err
		}
		target.Memory = memory.Memory

		x, err := backend.Prepare(g, target)
		if err != nil {
			return err
		}
		scope.Defer(x.Close)
		return use(x)
	})
}

func runOnce(x backends.Executable) error {
	if err := x.Submit(); err != nil {
		return err
	}
	return x.Wait()
}

// failEachCall runs a scenario once per driver call that it makes, and fails a different call each time. The
// scenario must return that call's error, and leak nothing.
func failEachCall(t *testing.T, scenario func(*fakegpu.GPU) error) {
	t.Helper()
	for call := 1; ; call++ {
		f := fakegpu.Large()
		f.FailAt = call
		err := scenario(f)
		f.RequireClean(t)
		if f.Failed == nil {
			if err != nil || f.Launches == 0 {
				t.Fatalf("with no call failing: %d launches, error %v", f.Launches, err)
			}
			return
		}
		if !errors.Is(err, f.Failed) {
			t.Fatalf("call %d failed with %v, but the caller got %v", call, f.Failed, err)
		}
	}
}

func TestEachDriverCallFailsCleanly(t *testing.T) {
	forEachGPUMode(t, func(t *testing.T, backend backends.Backend) {
		t.Parallel()
		wide := fakegpu.Wide(t)
		mixed := fakegpu.Mixed(t)
		failEachCall(t, func(f *fakegpu.GPU) error { return runAsProgram(t.Context(), f, wide, backend) })
		failEachCall(t, func(f *fakegpu.GPU) error { return runAsProgram(t.Context(), f, mixed, backend) })
		failEachCall(t, func(f *fakegpu.GPU) error { return withExecutable(t, f, mixed, backend, &backends.Trace{}, runOnce) })
	}, "streams:threads=3,priority=true", "fused:stage=true")
}

func TestEachDriverCallForAKernelTaskFailsCleanly(t *testing.T) {
	testenv.Toolkit(t)
	g := fakegpu.WithKernelTask(t)
	backend := dagbenchtest.Backend(t, "graphs").Backend
	claimAndRun := func(x backends.Executable) error { return cmp.Or(x.(backends.Claimer).Claim(), runOnce(x)) }
	failEachCall(t, func(f *fakegpu.GPU) error { return withExecutable(t, f, g, backend, &backends.Trace{}, claimAndRun) })
}

func TestAStagedDownloadWaitsForTheStreamAndReachesItsBuffer(t *testing.T) {
	testenv.Toolkit(t)
	f := fakegpu.Large()
	want := bytes.Repeat([]byte{7}, 64)
	err := f.WithMachine(func(m *dagbench.Machine) error {
		p, err := m.Prepare(t.Context(), fakegpu.Mixed(t), dagbenchtest.Backend(t, "graphs:stage=true").Backend, dagbench.Options{})
		if err != nil {
			return err
		}
		// The fake GPU runs no kernel, so this stands in for the copy's body. The graph's own pinned buffer is as large as
		// the table, and older.
		table := f.Pinned(len(want))[1]
		f.OnEnqueue = func(e fakegpu.Enqueued) {
			if e.Call == "launchGraph" {
				copy(table, want)
			}
		}
		before := f.Calls["synchronizeStream"]
		runErr := p.Run(t.Context())
		waits := f.Calls["synchronizeStream"] - before
		got, readErr := p.Read(t.Context(), "pageable")
		if !bytes.Equal(got, want) || waits != 2 {
			t.Errorf("the buffer holds %v after %d waits; want %v after one for the copy and one for the run", got, waits, want)
		}
		return cmp.Or(runErr, readErr, p.Close())
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestRunsDoNotAllocate(t *testing.T) {
	forEachGPUMode(t, func(t *testing.T, backend backends.Backend) {
		for _, g := range []*dag.Graph{fakegpu.Wide(t), fakegpu.Mixed(t), fakegpu.WithKernelTask(t)} {
			err := withExecutable(t, fakegpu.Large(), g, backend, nil, func(x backends.Executable) (err error) {
				if n := testing.AllocsPerRun(20, func() { err = cmp.Or(err, runOnce(x)) }); n > 0 {
					t.Errorf("%v allocations in a run of %d tasks", n, g.Len())
				}
				return err
			})
			if err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestLaunchesFitASmallGPU(t *testing.T) {
	forEachGPUMode(t, func(t *testing.T, backend backends.Backend) {
		t.Parallel()
		for _, g := range []*dag.Graph{fakegpu.Wide(t), fakegpu.Mixed(t)} {
			f := fakegpu.Small()
			if err := runAsProgram(t.Context(), f, g, backend); err != nil || f.Launches == 0 {
				t.Errorf("%d launches, error %v", f.Launches, err)
			}
			f.RequireClean(t)
		}
	})
}

func TestASmallGPURefusesWhatCannotFit(t *testing.T) {
	large := fakegpu.Graph(t, func(b *fakegpu.Builder) {
		for i := range 3 {
			b.AddBuffer(dag.Buffer{Name: fmt.Sprint("third", i), Type: dag.Uint8, Len: 30 << 20})
		}
		b.AddTouch(dag.Task{})
	})
	greedy := fakegpu.Graph(t, func(b *fakegpu.Builder) { b.AddTouch(dag.Task{Name: "greedy", Shared: 200 << 10}) })
	forEachGPUMode(t, func(t *testing.T, backend backends.Backend) {
		f := fakegpu.Small()
		err := runAsProgram(t.Context(), f, large, backend)
		if err == nil || !strings.Contains(err.Error(), "need 90 MiB") || f.Peak > 0 {
			t.Errorf("too much memory: allocated %d bytes, and got %v", f.Peak, err)
		}
		f.RequireClean(t)

		f = fakegpu.Small()
		err = runAsProgram(t.Context(), f, greedy, backend)
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), `"greedy"`) || f.Launches > 0 {
			t.Errorf("too much shared memory: %d launches, and got %v", f.Launches, err)
		}
		f.RequireClean(t)
	})
}

func TestOnlyDeviceLaunchesAreUnsupportedUnderMPS(t *testing.T) {
	forEachGPUMode(t, func(t *testing.T, backend backends.Backend) {
		f := fakegpu.Large()
		f.MPS = 1
		err := runAsProgram(t.Context(), f, fakegpu.Wide(t), backend)
		if strings.Contains(t.Name(), "/dynpar") {
			if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "MPS") {
				t.Errorf("got %v; want it unsupported because of MPS", err)
			}
		} else if err != nil {
			t.Error(err)
		}
		f.RequireClean(t)
	})
}

func TestOnlyDeviceLaunchedGraphsOutliveTheirPrograms(t *testing.T) {
	testenv.Toolkit(t)
	plain := testenv.Workload(t, "chain:steps=2")
	looping := testenv.Workload(t, "cg:grid=8")
	for _, spec := range []string{"graphs", "graphs:launch=device"} {
		programs := []struct {
			g           *dag.Graph
			spec        string
			leavesGraph bool
		}{
			{plain, "graphs", false},
			{looping, spec, spec == "graphs:launch=device"},
			{plain, "graphs", false},
		}
		f := fakegpu.Large()
		aliveGraphs := func() int { return strings.Count(fmt.Sprint(f.Problems()), "leaked: exec") }
		err := f.WithMachine(func(m *dagbench.Machine) error {
			for i, c := range programs {
				before := aliveGraphs()
				p, err := m.Prepare(t.Context(), c.g, dagbenchtest.Backend(t, c.spec).Backend, dagbench.Options{})
				if err != nil {
					return err
				}
				if err := p.Close(); err != nil {
					return err
				}
				if after := aliveGraphs(); (after > before) != c.leavesGraph {
					t.Errorf("%s: %d executable graphs before program %d, and %d after it", spec, before, i, after)
				}
			}
			return nil
		})
		f.RequireClean(t)
		if err != nil {
			t.Errorf("%s: %v", spec, err)
		}
	}
}

func TestLoopsAndSpawningLoadAndRun(t *testing.T) {
	forEachGPUMode(t, func(t *testing.T, backend backends.Backend) {
		t.Parallel()
		f := fakegpu.Large()
		if err := withExecutable(t, f, dagbenchtest.RandomLoops(t, 0), backend, &backends.Trace{}, runOnce); err != nil {
			t.Error(err)
		}
		f.RequireClean(t)
	})
}
