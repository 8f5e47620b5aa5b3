package execute_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/internal/testenv"
	"github.com/dagbench/dagbench/internal/testenv/fakegpu"
)

// These tests run the host side of a runtime on a fake GPU. make test-race selects some of them by name.

func forEachRuntimeSpec(t *testing.T, test func(t *testing.T, spec string)) {
	testenv.Toolkit(t)
	for _, spec := range []string{"streams", "fused", "graphs", "graphs:mode=tasks", "dynpar", "persistent"} {
		t.Run(spec, func(t *testing.T) { test(t, spec) })
	}
}

// withRuntime opens a runtime on f and calls use. If use leaves the runtime open, closing the machine closes it.
func withRuntime(
	t *testing.T, f *fakegpu.GPU, spec string, example *dag.Graph, inFlight int, use func(*dagbench.Runtime) error,
) error {
	return f.WithMachine(func(m *dagbench.Machine) error {
		options := dagbench.RuntimeOptions{InFlight: inFlight, Tasks: 100}
		r, err := m.OpenRuntime(t.Context(), example, dagbenchtest.Backend(t, spec).Backend, options)
		if err != nil {
			return err
		}
		return use(r)
	})
}

// testRuntime is withRuntime on a new fake GPU. It stops the test on an error, a leak or a misuse of the driver.
func testRuntime(t *testing.T, spec string, example *dag.Graph, inFlight int, use func(*fakegpu.GPU, *dagbench.Runtime) error) {
	t.Helper()
	f := fakegpu.Large()
	err := withRuntime(t, f, spec, example, inFlight, func(r *dagbench.Runtime) error { return use(f, r) })
	f.RequireClean(t)
	if err != nil {
		t.Fatal(err)
	}
}

// runEach submits the graphs one at a time, and waits for each.
func runEach(ctx context.Context, r *dagbench.Runtime, graphs ...*dag.Graph) error {
	for _, g := range graphs {
		run, err := r.Submit(ctx, g)
		if err == nil {
			err = run.Wait(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ladder returns a graph of a memset, that many levels of two tasks, and a copy. All of them use the word with that
// index in the device buffer.
func ladder(t *testing.T, levels, index int) *dag.Graph {
	return fakegpu.Graph(t, func(b *fakegpu.Builder) {
		b.Word.Offset = 4 * index
		last := []dag.TaskID{b.AddTask(dag.Task{Memset: &dag.Memset{Dst: b.Word, Bytes: 4}})}
		for range levels {
			last = []dag.TaskID{b.AddTouch(dag.Task{}, last...), b.AddTouch(dag.Task{}, last...)}
		}
		pinned := b.AddBuffer(dag.Buffer{Name: "pinned", Len: 1, Space: dag.Pinned}).At(0)
		b.AddTask(dag.Task{Copy: &dag.Copy{Dst: pinned, Src: b.Word, Bytes: 4}}, last...)
	})
}

func TestEachOfARuntimesDriverCallsFailsCleanly(t *testing.T) {
	forEachRuntimeSpec(t, func(t *testing.T, spec string) {
		t.Parallel()
		if spec == "streams" {
			spec += ":count=2"
		}
		graphs := []*dag.Graph{fakegpu.Mixed(t), ladder(t, 2, 0), ladder(t, 2, 1)}
		runAndClose := func(r *dagbench.Runtime) error { return cmp.Or(runEach(t.Context(), r, graphs...), r.Close()) }
		failEachCall(t, func(f *fakegpu.GPU) error { return withRuntime(t, f, spec, graphs[0], 2, runAndClose) })
	})
}

func TestARuntimeLoadsAndAllocatesOnlyWhenOpened(t *testing.T) {
	setUpCalls := []string{
		"create memory", "allocPinned", "create module", "find function", "create stream", "synchronize", "write",
	}
	forEachRuntimeSpec(t, func(t *testing.T, spec string) {
		sequences := [][]*dag.Graph{{fakegpu.Mixed(t), ladder(t, 9, 2)}, {fakegpu.Wide(t)}, {fakegpu.WithKernelTask(t)}}
		for _, graphs := range sequences {
			testRuntime(t, spec, graphs[0], 2, func(f *fakegpu.GPU, r *dagbench.Runtime) error {
				clear(f.Calls)
				err := runEach(t.Context(), r, graphs...)
				for _, call := range setUpCalls {
					if f.Calls[call] > 0 || f.Launches == 0 {
						t.Errorf("%d launches took %d calls of %s", f.Launches, f.Calls[call], call)
					}
				}
				return err
			})
		}
	})
}

func TestARuntimeUpdatesItsGraphWhereItCan(t *testing.T) {
	testenv.Toolkit(t)
	first := ladder(t, 3, 0)
	// With one node per level, only the memset and the copy have their pointers in nodes.
	for spec, nodesWithPointers := range map[string]int{"graphs": 2, "graphs:mode=tasks": 8} {
		testRuntime(t, spec, first, 1, func(f *fakegpu.GPU, r *dagbench.Runtime) error {
			for i, c := range []struct {
				g               *dag.Graph
				builds, updates int
			}{
				{first, 1, 0},
				{first, 0, 0},
				{ladder(t, 3, 0), 0, 0},                 // an equal graph
				{ladder(t, 3, 1), 0, nodesWithPointers}, // other pointers
				{first, 0, nodesWithPointers},
				{ladder(t, 4, 0), 1, 0}, // another shape
			} {
				clear(f.Calls)
				if err := runEach(t.Context(), r, c.g); err != nil {
					return err
				}
				if f.Calls["instantiate"] != c.builds || f.Calls["setNode"] != c.updates || f.Calls["launchGraph"] != 1 {
					t.Errorf("%s: graph %d takes %v", spec, i, maps.Clone(f.Calls))
				}
			}
			return nil
		})
	}
}

func TestAFullRuntimeMakesItsCallerWait(t *testing.T) {
	testenv.Toolkit(t)
	g := ladder(t, 2, 0)
	testRuntime(t, "persistent", g, 2, func(f *fakegpu.GPU, r *dagbench.Runtime) error {
		f.Stalled.Store(true)
		defer f.Stalled.Store(false)
		first, firstErr := r.Submit(t.Context(), g)
		_, secondErr := r.Submit(t.Context(), g)
		if err := cmp.Or(firstErr, secondErr); err != nil {
			return err
		}

		expiring, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
		defer cancel()
		if _, err := r.Submit(expiring, g); !errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("with two graphs in flight, a third gives %w", err)
		}
		if err := first.Wait(expiring); !errors.Is(err, context.DeadlineExceeded) || first.Done() {
			return fmt.Errorf("a stalled graph is done, or waiting for it gives %w", err)
		}

		// The runtime must notice by itself that those two have ended, since nobody has waited for them.
		f.Stalled.Store(false)
		return cmp.Or(runEach(t.Context(), r, g), first.Wait(t.Context()))
	})
}

func TestARuntimeKeepsEachGraphsErrorToItself(t *testing.T) {
	testenv.Toolkit(t)
	good := fakegpu.Mixed(t)
	testRuntime(t, "persistent", good, 2, func(f *fakegpu.GPU, r *dagbench.Runtime) error {
		for want, buffer := range map[string]dag.Buffer{
			`did you mean "pinned"`:    {Name: "pined", Len: 1},
			"needs 68 bytes of pinned": {Name: "pinned", Len: 17, Space: dag.Pinned},
			"of device memory":         {Name: "pinned", Len: 1},
		} {
			bad := fakegpu.Graph(t, func(b *fakegpu.Builder) {
				b.AddBuffer(buffer)
				b.AddTouch(dag.Task{})
			})
			if err := runEach(t.Context(), r, bad); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v; want %q", err, want)
			}
		}

		// Stalling the GPU puts the two graphs in flight together.
		f.Stalled.Store(true)
		failing, failingErr := r.Submit(t.Context(), good)
		other, otherErr := r.Submit(t.Context(), good)
		f.Stalled.Store(false)
		if err := cmp.Or(failingErr, otherErr); err != nil {
			return err
		}
		// Write the first slot's fault word as its kernels would, to report that task 3 was given 10 blocks.
		dag.View[uint64](f.Pinned(8)[0])[0] = 1<<56 | 3<<32 | 10
		if err := failing.Wait(t.Context()); err == nil || !strings.Contains(err.Error(), "#3") {
			t.Errorf("the failing graph gives %v", err)
		}

		clear(f.Calls)
		err := cmp.Or(other.Wait(t.Context()), runEach(t.Context(), r, good))
		if memsets := f.Calls["memsetAsync"]; memsets != 2 {
			t.Errorf("the next graph has %d memsets; want its own, and one that clears the failure", memsets)
		}
		return err
	})
}

// submitUntilClosed submits graphs until the runtime closes, and then checks that all of them succeeded. It calls
// warmedUp once: after 30 graphs, or on an earlier failure.
func submitUntilClosed(t *testing.T, r *dagbench.Runtime, submitter int, warmedUp func()) {
	const warmUp = 30
	warmedUp = sync.OnceFunc(warmedUp)
	defer warmedUp()

	var runs []*dagbench.Run
	for i := 0; ; i++ {
		run, err := r.Submit(t.Context(), ladder(t, 1+(submitter+i)%5, submitter))
		if err == nil && i%2 == 0 {
			err = run.Wait(t.Context())
		}
		if err != nil {
			if i < warmUp || err.Error() != "the runtime is closed" {
				t.Errorf("graph %d: %v", i, err)
			}
			break
		}
		runs = append(runs, run)
		if i == warmUp {
			warmedUp()
		}
	}
	for _, run := range runs {
		if err := run.Wait(t.Context()); err != nil {
			t.Error(err)
		}
	}
}

func TestARuntimeIsClosedWhileEightGoroutinesSubmit(t *testing.T) {
	forEachRuntimeSpec(t, func(t *testing.T, spec string) {
		testRuntime(t, spec, fakegpu.Mixed(t), 3, func(_ *fakegpu.GPU, r *dagbench.Runtime) error {
			var warmingUp, submitters sync.WaitGroup
			defer submitters.Wait()
			for n := range 8 {
				warmingUp.Add(1)
				submitters.Go(func() { submitUntilClosed(t, r, n, warmingUp.Done) })
			}
			warmingUp.Wait()
			_, err := r.Read(t.Context(), "pinned")
			return cmp.Or(err, r.Close(), r.Close())
		})
	})
}
