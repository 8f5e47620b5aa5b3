package dagbench_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/harness"
	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/testenv"
)

// allowedRefusals are the only reasons for which a built-in backend may skip a case.
var allowedRefusals = []string{
	"bytes of shared memory", "a device-launched CUDA graph, which cannot be updated", "cannot be split into chunks",
}

func TestConformanceOnGPU(t *testing.T) {
	m := dagbenchtest.GPU(t)
	for _, spec := range append(gpuModes(), variants...) {
		t.Run(spec, func(t *testing.T) {
			dagbenchtest.StrictConformance(t, m, dagbenchtest.Backend(t, spec), allowedRefusals...)
		})
	}
}

func TestDynparAroundThePoolSizeOnGPU(t *testing.T) {
	m := dagbenchtest.GPU(t)
	modes := []string{
		"mode=auto", "mode=task", "mode=task,pending=2048", "mode=task,continue=true",
		"mode=tail", "mode=ordered", "mode=ordered,pending=2048", "mode=ahead", "mode=ahead,pending=16",
		"mode=aggregate,scope=warp", "mode=aggregate,scope=block", "mode=aggregate,scope=grid",
	}
	for _, mode := range modes {
		t.Run(mode, func(t *testing.T) {
			for _, spec := range []string{
				"fanout:width=2047", "fanout:width=2048", "fanout:width=2049", "fanout:width=10000,join=true",
				"chain:steps=24", "chain:steps=25", "chain:steps=2049", "chain:steps=32768",
			} {
				g := testenv.Workload(t, spec)
				row := dagbenchtest.Verify(t, m, g, dagbenchtest.Backend(t, "dynpar:"+mode))
				minLaunches := 1
				if mode == "mode=task" || mode == "mode=task,pending=2048" {
					minLaunches = g.Len()
				} else if strings.HasPrefix(mode, "mode=ahead") {
					minLaunches = len(g.Levels()) - 1 // the host may launch the first level
				}
				if row.Launches != 1 || row.DeviceLaunches < minLaunches {
					t.Errorf("%s: %d host and %d device launches; want 1 and at least %d", spec, row.Launches, row.DeviceLaunches, minLaunches)
				}
			}
		})
	}
}

// requireAllOK measures g, and stops the test unless every row verifies and all agree on the numbers of iterations
// and spawns.
func requireAllOK(t *testing.T, m *dagbench.Machine, name string, g *dag.Graph, entries []harness.Entry, o harness.Options) []result.Row {
	t.Helper()
	o.SkipTiming = true
	o.SkipTrial = true
	// A wait for the GPU cannot be interrupted, so a watchdog ends the process if a run hangs, and names the run.
	watchdog := time.AfterFunc(time.Hour, func() {})
	defer func() { watchdog.Stop() }()
	o.Progress = func(activity string) {
		watchdog.Stop()
		if strings.HasPrefix(activity, "running ") {
			watchdog = time.AfterFunc(30*time.Second, func() { panic(name + " hangs while " + activity) })
		}
	}
	rows, err := m.Measure(t.Context(), name, g, entries, o)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range rows {
		if r.Status != result.OK || len(r.Samples) != o.Samples {
			t.Errorf("%s on %s: %s %s", name, r.Backend, r.Status, r.Reason)
		} else if last := rows[len(rows)-1]; last.Timing != nil && (r.Turns != last.Turns || r.Spawns != last.Spawns) {
			t.Errorf("%s: %d iterations and %d spawns on %s, but %d and %d on %s",
				name, r.Turns, r.Spawns, r.Backend, last.Turns, last.Spawns, last.Backend)
		}
	}
	if t.Failed() {
		t.FailNow()
	}
	return rows
}

// everyBackend returns one entry per backend. Successive values of n cycle through the modes of each.
func everyBackend(t *testing.T, n int) (entries []harness.Entry) {
	for _, b := range dagbench.Backends() {
		modes := append([]string{b.Name}, b.Modes...)
		entries = append(entries, dagbenchtest.Backend(t, modes[n%len(modes)]))
	}
	return entries
}

func TestRandomGraphsOnGPU(t *testing.T) {
	const parts, seedsPerPart = 10, 100
	m := dagbenchtest.GPU(t)
	for part := range parts {
		t.Run(fmt.Sprint(part), func(t *testing.T) {
			for seed := part * seedsPerPart; seed < (part+1)*seedsPerPart; seed++ {
				spec := fmt.Sprintf("random:tasks=%d,degree=%d,iters=%d,seed=%d", 1+seed*37%113, 1+seed/7%4, seed/11%3*300, seed)
				o := harness.Options{Seed: uint64(seed), Samples: 1, SkipBound: true, SkipTrace: seed%13 > 0}
				requireAllOK(t, m, spec, testenv.Workload(t, spec), everyBackend(t, seed), o)
			}
		})
	}
}

// Tasks of unequal lengths make a join that waited for only some of its predecessors fail, in its outputs or its trace.
func TestDependentLaunchAtForksAndJoinsOnGPU(t *testing.T) {
	m := dagbenchtest.GPU(t)
	entries := []harness.Entry{dagbenchtest.Backend(t, "graphs:mode=tasks,pdl=true,branches=true")}
	for seed := range 20 {
		o := harness.Options{Seed: uint64(seed), Samples: 6, SkipBound: true}
		for _, spec := range []string{
			fmt.Sprintf("random:tasks=100,degree=%d,iters=300,seed=%d", 1+seed%4, seed),
			fmt.Sprintf("layered:layers=6,width=%d,min_us=1,max_us=3,long=2,long_min_us=60,long_max_us=90", 2+3*seed),
		} {
			requireAllOK(t, m, spec, testenv.Workload(t, spec), entries, o)
		}
		requireAllOK(t, m, fmt.Sprint("loops ", seed), dagbenchtest.RandomLoops(t, seed), entries, o)
	}
}

func TestRandomLoopsOnGPU(t *testing.T) {
	m := dagbenchtest.GPU(t)
	for seed := range 1000 {
		t.Run(fmt.Sprintf("%03d", seed), func(t *testing.T) {
			// One graph in 25 is also run repeatedly, and traced.
			o := harness.Options{Seed: uint64(seed), Samples: 1, SkipBound: true, Once: seed%25 > 0}
			requireAllOK(t, m, fmt.Sprint("seed ", seed), dagbenchtest.RandomLoops(t, seed), everyMode(t), o)
		})
	}
}

// Children that are launched ahead wait for each other, so they are also run with a pool that ends a round every few
// launches, and while another process shares the GPU.
func TestRandomLoopsLaunchedAheadOnGPU(t *testing.T) {
	const parts, seedsPerPart = 10, 100
	m := dagbenchtest.GPU(t)
	var entries []harness.Entry
	for _, spec := range []string{"dynpar:mode=ahead", "dynpar:mode=ahead,pending=16", "cpu"} {
		entries = append(entries, dagbenchtest.Backend(t, spec))
	}
	startNeighbour(t)
	for part := range parts {
		t.Run(fmt.Sprint(part), func(t *testing.T) {
			for seed := part * seedsPerPart; seed < (part+1)*seedsPerPart; seed++ {
				o := harness.Options{Seed: uint64(seed), Samples: 1, SkipBound: true, Once: true}
				requireAllOK(t, m, fmt.Sprint("seed ", seed), dagbenchtest.RandomLoops(t, seed), entries, o)
			}
		})
	}
}

// neighbourVariable is set in the process that startNeighbour starts.
const neighbourVariable = "DAGBENCH_TEST_NEIGHBOUR"

// startNeighbour starts another process that keeps using the GPU until the test ends.
func startNeighbour(t *testing.T) {
	neighbour := exec.Command(os.Args[0], "-test.run=^TestNeighbourProcess$")
	neighbour.Env = append(os.Environ(), neighbourVariable+"=1")
	in, inErr := neighbour.StdinPipe()
	out, outErr := neighbour.StdoutPipe()
	noError(t, errors.Join(inErr, outErr))
	noError(t, neighbour.Start())
	t.Cleanup(func() {
		if err := errors.Join(in.Close(), neighbour.Wait()); err != nil {
			t.Errorf("the other process failed: %v", err)
		}
	})
	if line, _ := bufio.NewReader(out).ReadString('\n'); line != "running\n" {
		t.Fatalf("the other process says %q", line)
	}
}

// TestNeighbourProcess is the body of the process that startNeighbour starts. It ends when its standard input is
// closed, and so also if the test's process dies.
func TestNeighbourProcess(t *testing.T) {
	if os.Getenv(neighbourVariable) == "" {
		t.Skip("startNeighbour runs this")
	}
	g := testenv.Workload(t, "stencil_1d:width=1024,steps=10")
	p, err := dagbenchtest.GPU(t).Prepare(t.Context(), g, dagbenchtest.Backend(t, "fused").Backend, dagbench.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var closed atomic.Bool
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // an error means the same as the end of the input
		closed.Store(true)
	}()
	fmt.Println("running")
	for !closed.Load() {
		noError(t, p.Run(t.Context()))
	}
	noError(t, p.Close())
}

func TestRandomLoopsOnHost(t *testing.T) {
	for seed := range 200 {
		cpu := []harness.Entry{dagbenchtest.Backend(t, "cpu")}
		requireAllOK(t, dagbench.Host(), fmt.Sprint("seed ", seed), dagbenchtest.RandomLoops(t, seed), cpu, harness.Options{Samples: 1})
	}
}

func TestLargeRecursionsOnGPU(t *testing.T) {
	m := dagbenchtest.GPU(t)
	for _, c := range []struct{ depth, width, spawns int }{{10_000, 1, 10_000}, {2, 1000, 1_001_000}, {19, 2, 1<<20 - 2}} {
		name := fmt.Sprintf("%d deep and %d wide", c.depth, c.width)
		g := dagbenchtest.Recursion(t, c.depth, c.width)
		for _, r := range requireAllOK(t, m, name, g, everyMode(t), harness.Options{Once: true, Samples: 1}) {
			t.Logf("%s on %s: %.0f us", name, r.Backend, r.Median)
			if r.Spawns != c.spawns {
				t.Errorf("%s on %s: %d spawns, not %d", name, r.Backend, r.Spawns, c.spawns)
			}
		}
	}
}

func everyMode(t *testing.T) (entries []harness.Entry) {
	for _, spec := range append(gpuModes(), "cpu") {
		entries = append(entries, dagbenchtest.Backend(t, spec))
	}
	return entries
}

// Every sample is verified against the same expected outputs, so this shows that repeated runs give identical results.
func TestRepeatsOnGPU(t *testing.T) {
	m := dagbenchtest.GPU(t)
	entries := append(everyBackend(t, 0), dagbenchtest.Backend(t, "dynpar:mode=task"), dagbenchtest.Backend(t, "persistent:mode=queue"))
	g := testenv.Workload(t, "random:tasks=20,degree=2,seed=5")
	requireAllOK(t, m, "repeats", g, entries, harness.Options{Samples: 10_000, SkipBound: true, SkipTrace: true})
}

func TestStuckRunNamesATaskOnGPU(t *testing.T) {
	m := dagbenchtest.GPU(t)
	var b dag.Builder
	slow := b.AddTask(dag.Task{Name: "slow", Synthetic: &dag.Synthetic{}, Cost: 50_000})
	for _, name := range []string{"left", "right"} {
		b.AddTask(dag.Task{Name: name, Synthetic: &dag.Synthetic{}, Cost: 5}, slow)
	}
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	for _, mode := range []string{"persistent:mode=static", "persistent:mode=queue", "dynpar:mode=ahead"} {
		backend := dagbenchtest.Backend(t, mode+",timeout=2").Backend
		p, err := m.Prepare(t.Context(), nominal(t, g), backend, dagbench.Options{})
		if err != nil {
			t.Fatal(err)
		}
		err = p.Run(t.Context())
		if task, ok := errors.AsType[*dag.TaskError](err); !ok || task.Task == slow || !strings.Contains(err.Error(), "timed out") {
			t.Errorf("%s: got %v; want a time-out that names a waiting task", mode, err)
		}
		if err := p.Close(); err != nil {
			t.Error(err)
		}
	}
}
