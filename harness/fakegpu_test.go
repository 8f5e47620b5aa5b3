package harness_test

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/harness"
	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/testenv"
	"github.com/dagbench/dagbench/internal/testenv/fakegpu"
)

// These tests measure the real backends on a fake GPU. They need a toolkit, but no device.

// The fake GPU computes nothing, so this checks only the clean-up, and not the rows.
func TestMeasuringLeaksNothingWhenACallFails(t *testing.T) {
	testenv.Toolkit(t)
	g := fakegpu.Mixed(t)
	entries := []harness.Entry{dagbenchtest.Backend(t, "streams"), dagbenchtest.Backend(t, "dynpar")}
	options := harness.Options{Samples: 2, SkipTiming: true, SkipTrial: true}
	for call := 1; ; call++ {
		f := fakegpu.Large()
		f.FailAt = call
		err := f.WithMachine(func(m *dagbench.Machine) error {
			_, err := m.Measure(t.Context(), "mixed", g, entries, options)
			return err
		})
		f.RequireClean(t)
		if f.Failed == nil {
			if err != nil || f.Launches == 0 {
				t.Fatalf("with no call failing: %d launches, error %v", f.Launches, err)
			}
			return
		}
	}
}

func TestAStagedCopyThatStopsRunningFailsItsRow(t *testing.T) {
	testenv.Toolkit(t)
	want := bytes.Repeat([]byte{7}, 48)
	g := fakegpu.Graph(t, func(b *fakegpu.Builder) {
		// The fake GPU's memory reads as zeros, so this expected output verifies.
		b.Buffer(b.Word.Buffer).Expect = make([]byte, 64)
		out := b.AddBuffer(dag.Buffer{Name: "out", Type: dag.Uint8, Len: len(want), Space: dag.Pageable, Output: true, Expect: want})
		b.AddTask(dag.Task{Copy: &dag.Copy{Dst: out.At(0), Src: b.Word, Bytes: len(want)}}, b.AddTouch(dag.Task{}))
	})
	entries := []harness.Entry{dagbenchtest.Backend(t, "graphs:stage=true")}
	options := harness.Options{Samples: 3, SkipTiming: true, SkipTrial: true, SkipTrace: true, SkipBound: true}

	for copies, wantStatus := range map[int]result.Status{1: result.Failed, math.MaxInt: result.OK} {
		f := fakegpu.Large()
		// The fake GPU runs no kernel, so this stands in for the copy's body, in only that many runs.
		f.OnEnqueue = func(e fakegpu.Enqueued) {
			if e.Call == "launchGraph" && copies > 0 {
				copy(f.Pinned(len(want))[0], want)
				copies--
			}
		}
		var rows []result.Row
		err := f.WithMachine(func(m *dagbench.Machine) (err error) {
			rows, err = m.Measure(t.Context(), "staged", g, entries, options)
			return err
		})
		if err != nil || rows[0].Status != wantStatus {
			t.Errorf("got %+v and the error %v; want the status %s", rows, err, wantStatus)
		}
	}
}

func TestEachSampleOfAChangingGraphIsANewGraph(t *testing.T) {
	testenv.Toolkit(t)
	g := fakegpu.Graph(t, func(b *fakegpu.Builder) {
		// The fake GPU's memory reads as zeros, so this expected output verifies.
		b.Buffer(b.Word.Buffer).Expect = make([]byte, 64)
		for range 40 {
			b.AddTouch(dag.Task{}, b.AddTouch(dag.Task{}))
		}
	})
	entries := []harness.Entry{dagbenchtest.Backend(t, "graphs:mode=tasks"), dagbenchtest.Backend(t, "persistent:mode=static")}
	for _, change := range []result.Change{result.Shape, result.Arguments} {
		f := fakegpu.Large()
		var rows []result.Row
		err := f.WithMachine(func(m *dagbench.Machine) (err error) {
			rows, err = m.Measure(t.Context(), "pairs", g, entries, harness.Options{Changing: change, InFlight: 2, Samples: 6})
			return err
		})
		f.RequireClean(t)
		if err != nil {
			t.Fatal(err)
		}

		if r := rows[0]; r.Status != result.OK || len(r.Samples) != 6 || r.Changing != change ||
			r.Load.InFlight != 2 || r.Load.GraphsPerSecond <= 0 || r.Load.P99 <= 0 {
			t.Errorf("%s: got %+v", change, r)
		}
		if r := rows[1]; r.Status != result.Unsupported || r.Changing != change {
			t.Errorf("%s: got %+v", change, r)
		}

		runs := f.Calls["launchGraph"]
		builds := f.Calls["instantiate"]
		updates := f.Calls["setNode"]
		switch {
		case runs < 6+2*16: // the samples, and two batches of 8 graphs per slot
			t.Errorf("%s: only %d runs", change, runs)
		case change == result.Shape && builds != runs:
			t.Errorf("%d runs built %d CUDA graphs; want one per run", runs, builds)
		case change == result.Arguments && updates != (runs-builds)*g.Len():
			t.Errorf("%d runs made %d builds and %d updates; want each run to build, or update every node", runs, builds, updates)
		}
	}
}

func TestEachSampleOfAGraphWithParametersSetsThem(t *testing.T) {
	testenv.Toolkit(t)
	g := fakegpu.Graph(t, func(b *fakegpu.Builder) {
		n := b.AddParameter(dag.Parameter{Name: "n", Initial: dag.Int(0), Min: dag.Int(0), Max: dag.Int(2)})
		// The fake GPU's memory reads as zeros, which is also what the serial run then finds.
		b.AddTask(dag.Task{Body: fakegpu.Touch, Args: []dag.Arg{dag.Out(b.Word), dag.Number(n)}}, b.AddTouch(dag.Task{}))
	})
	entries := []harness.Entry{dagbenchtest.Backend(t, "graphs:mode=tasks"), dagbenchtest.Backend(t, "cpu")}
	f := fakegpu.Large()
	var rows []result.Row
	err := f.WithMachine(func(m *dagbench.Machine) (err error) {
		rows, err = m.Measure(t.Context(), "pair", g, entries, harness.Options{Changing: result.Arguments, Samples: 6, SkipTiming: true})
		return err
	})
	f.RequireClean(t)
	if err != nil {
		t.Fatal(err)
	}
	if r := rows[0]; r.Status != result.OK || len(r.Samples) != 6 || !r.SetsParameters || r.UsesRuntime() {
		t.Errorf("got %+v", r)
	}
	if r := rows[1]; r.Status != result.Unsupported {
		t.Errorf("got %+v", r)
	}
	runs := f.Calls["launchGraph"]
	builds := f.Calls["instantiate"]
	updates := f.Calls["setNode"]
	if builds != 1 || updates != runs-1 {
		t.Errorf("%d runs made %d builds and %d updates; want each run after the first to update one node", runs, builds, updates)
	}
}

// measureWithTrial measures g on a fake GPU, and checks that Settle agrees with the row. It returns the row, and the
// specs that a trial tried.
func measureWithTrial(t *testing.T, g *dag.Graph, spec string, o harness.Options) (row result.Row, tried []string) {
	entry := dagbenchtest.Backend(t, spec)
	o.Samples = 1
	o.SkipTrace = true
	o.SkipBound = true
	o.Progress = func(activity string) {
		if spec, ok := strings.CutPrefix(activity, "trying "); ok {
			tried = append(tried, spec)
		}
	}

	f := fakegpu.Large()
	err := f.WithMachine(func(m *dagbench.Machine) error {
		rows, err := m.Measure(t.Context(), "diamond", g, []harness.Entry{entry}, o)
		if err != nil || rows[0].Timing == nil {
			t.Fatalf("%s: %v, %+v", spec, err, rows)
		}
		row = rows[0]
		_, settled, err := m.Settle(t.Context(), g, entry, o)
		if settled.Name != cmp.Or(row.Settled, spec) {
			t.Errorf("%s settled on %q in its row, but on %q in Settle", spec, row.Settled, settled.Name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	f.RequireClean(t)
	return row, tried
}

// On a fake GPU any plan may win, so this checks only when a trial happens, and what the row says about it.
func TestOnlyABackendWithoutOptionsHasATrialAndOnlyOnce(t *testing.T) {
	testenv.Toolkit(t)
	t.Setenv("DAGBENCH_CACHE", t.TempDir())
	g := fakegpu.Graph(t, func(b *fakegpu.Builder) {
		task := dag.Task{Cost: 5}
		top := b.AddTouch(task)
		b.AddTouch(task, b.AddTouch(task, top), b.AddTouch(task, top))
	})

	first, tried := measureWithTrial(t, g, "streams", harness.Options{})
	if !slices.Contains(tried, first.Settled) || !slices.Contains(tried, "streams:mode=serial") {
		t.Errorf("tried %q, and settled on %q", tried, first.Settled)
	}
	if trial := first.Phases[result.TrialPhase]; trial <= 0 || first.Setup <= trial {
		t.Errorf("the trial's time is not part of the set-up: %+v", first.Timing)
	}
	noted := slices.Contains(first.Notes, "a trial chose "+first.Settled)
	if first.Backend != "streams" || noted != (first.Settled != "streams") {
		t.Errorf("the row of %s, which settled on %s, has the notes %q", first.Backend, first.Settled, first.Notes)
	}
	if slices.Contains(tried, "streams:pdl=true") {
		t.Error("a plan was tried twice, under two names")
	}

	if again, tried := measureWithTrial(t, g, "streams", harness.Options{}); again.Settled != first.Settled || tried != nil {
		t.Errorf("the second time it tried %q, and settled on %q", tried, again.Settled)
	}
	for _, other := range []harness.Options{{Cold: true}, {HideCosts: true, SkipTiming: true}} {
		if _, tried := measureWithTrial(t, g, "streams", other); tried == nil {
			t.Errorf("the choice was reused with %+v", other)
		}
	}
	noTrial := map[string]harness.Options{"streams": {SkipTrial: true}, "graphs": {Once: true}, "streams:mode=parallel": {}}
	for spec, o := range noTrial {
		if row, tried := measureWithTrial(t, g, spec, o); row.Settled != "" || tried != nil {
			t.Errorf("%s with %+v tried %q", spec, o, tried)
		}
	}
}

// A second stream would slow every CUDA graph down, but graphs in flight must not queue behind each other.
func TestOnlyGraphsInFlightHaveStreamsOfTheirOwn(t *testing.T) {
	testenv.Toolkit(t)
	g := fakegpu.Graph(t, func(b *fakegpu.Builder) {
		b.Buffer(b.Word.Buffer).Expect = make([]byte, 64)
		b.AddTouch(dag.Task{}, b.AddTouch(dag.Task{}))
	})
	entries := []harness.Entry{dagbenchtest.Backend(t, "graphs:mode=tasks")}
	for want, options := range map[int]harness.Options{
		1: {Samples: 2},
		4: {Samples: 2, Changing: result.Arguments, InFlight: 3},
	} {
		f := fakegpu.Large()
		err := f.WithMachine(func(m *dagbench.Machine) error {
			_, err := m.Measure(t.Context(), "pair", g, entries, options)
			return err
		})
		if streams := f.Calls["create stream"]; err != nil || streams != want || f.Calls["launchGraph"] == 0 {
			t.Errorf("%d in flight: made %d streams, error %v; want %d streams", options.InFlight, streams, err, want)
		}
	}
}
