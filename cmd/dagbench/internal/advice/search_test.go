package advice

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/measure/search"
	"github.com/dagbench/dagbench/workloads"
)

// A fakeWorker makes up the row of each spec, and records the rounds that a search asks for.
type fakeWorker struct {
	row    func(spec string, r Round) result.Row
	rounds []Round
	spent  float64
}

// withOneMoreOption returns a spec with each of the options x=1 and y=1 that it lacks.
func withOneMoreOption(from string) (specs []string) {
	separator := ":"
	if strings.Contains(from, ":") {
		separator = ","
	}
	for _, option := range []string{"x=1", "y=1"} {
		if !strings.Contains(from, option) {
			specs = append(specs, from+separator+option)
		}
	}
	return specs
}

func (w *fakeWorker) search(t *testing.T, runs int) (*Advice, error) {
	t.Helper()
	s := Search{
		Space:       search.Space{Starts: [][]string{{"a", "b", "c"}, {"a:mode=m"}}, Neighbours: withOneMoreOption},
		Runs:        runs,
		BudgetSpent: func() float64 { return w.spent },
		Measure: func(_ context.Context, r Round) (rows []result.Row, _ error) {
			w.rounds = append(w.rounds, r)
			for _, spec := range r.Backends {
				rows = append(rows, w.row(spec, r))
			}
			return rows, nil
		},
	}
	return s.Run(t.Context())
}

// withMedians returns a worker whose rows have these medians. A spec that is not listed gets the median of its backend.
func withMedians(m map[string]float64) *fakeWorker {
	return &fakeWorker{row: func(spec string, _ Round) result.Row {
		if median, ok := m[spec]; ok {
			return okRow(spec, median)
		}
		return okRow(spec, m[spec[:1]])
	}}
}

func mustSearch(t *testing.T, w *fakeWorker, runs int) *Advice {
	t.Helper()
	a, err := w.search(t, runs)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func (w *fakeWorker) tried(prefix string) bool {
	return slices.ContainsFunc(w.rounds, func(r Round) bool {
		return slices.ContainsFunc(r.Backends, func(spec string) bool { return strings.HasPrefix(spec, prefix) })
	})
}

func TestSearchTunesCloseRivalsButNotThoseFarBehind(t *testing.T) {
	w := withMedians(map[string]float64{"a": 100, "b": 120, "c": 900, "b:x=1": 90, "b:x=1,y=1": 80})
	a := mustSearch(t, w, 0)
	if a.Recommended != "b:x=1,y=1" || a.RunnerUp != "a" || a.Margin.Ratio != 1.25 || len(a.Ties) > 0 || w.tried("c:") {
		t.Errorf("got %+v after %+v", a, w.rounds)
	}
}

func TestATieGoesToTheSpecWithFewestOptions(t *testing.T) {
	a := mustSearch(t, withMedians(map[string]float64{"a": 100, "a:mode=m": 99.5, "a:x=1": 99, "b": 101, "c": 150}), 0)
	if a.Recommended != "a" || !slices.Equal(a.Ties, []string{"a:mode=m", "b"}) || a.RunnerUp != "c" {
		t.Errorf("got %+v", a)
	}
}

func TestFreshSamplesDecide(t *testing.T) {
	for name, later := range map[string]result.Row{
		"slower": okRow("a", 140), "wrong": {Backend: "a", Status: result.Failed, Reason: "wrong"},
	} {
		w := withMedians(map[string]float64{"a": 90, "a:mode=m": 300, "b": 100, "c": 200})
		first := w.row
		w.row = func(spec string, r Round) result.Row {
			if spec == "a" && r.Trace {
				return later
			}
			return first(spec, r)
		}
		if a := mustSearch(t, w, 0); a.Recommended != "b" ||
			!slices.ContainsFunc(a.Rows, func(r result.Row) bool { return r.Backend == "a" }) {
			t.Errorf("%s: got %+v", name, a)
		}
	}
}

func TestSetUpPaysBack(t *testing.T) {
	w := &fakeWorker{row: func(spec string, _ Round) result.Row {
		times := map[byte]struct{ median, setUp float64 }{'a': {100, 10_000}, 'b': {200, 1000}, 'c': {400, 0}}[spec[0]]
		r := okRow(spec, times.median)
		r.Setup = times.setUp + 5e5 // compiling must not count
		r.Phases = map[string]float64{"compile": 5e5}
		return r
	}}
	for runs, want := range map[int]string{1: "c", 20: "b", 1000: "a", 0: "a"} {
		a := mustSearch(t, w, runs)
		if a.Recommended != want || !slices.Equal(a.Paybacks, []Payback{{"b", "c", 6}, {"a", "b", 91}}) {
			t.Errorf("for %d runs: %s, %+v; want %s", runs, a.Recommended, a.Paybacks, want)
		}
	}
}

func TestAPaybackNamesTheWinnerAndNotItsTie(t *testing.T) {
	rows := []result.Row{okRow("a", 100), okRow("a:twin=true", 100), okRow("b", 200)}
	rows[0].Setup = 1000
	rows[1].Setup = 950
	if a := recommend(rows, nil, 0); !slices.Equal(a.Paybacks, []Payback{{a.Recommended, "b", 11}}) {
		t.Errorf("recommended %s, with the paybacks %+v", a.Recommended, a.Paybacks)
	}
}

func TestOutOfTimeStillConfirms(t *testing.T) {
	w := withMedians(map[string]float64{"a": 100, "b": 120, "c": 900})
	w.spent = 2
	if a := mustSearch(t, w, 0); a.Recommended != "a" || !a.OutOfTime || len(w.rounds) != 2 || !w.rounds[1].Trace {
		t.Errorf("got %+v after %+v", a, w.rounds)
	}
}

func TestNothingVerified(t *testing.T) {
	w := &fakeWorker{row: func(spec string, _ Round) result.Row {
		return result.Row{Backend: spec, Status: result.Failed, Reason: "planted"}
	}}
	if _, err := w.search(t, 0); err == nil || !strings.Contains(err.Error(), "planted") {
		t.Errorf("got %v", err)
	}
}

func TestOptionsFollowTheShape(t *testing.T) {
	for _, c := range []struct {
		workload, from, option string
		want                   bool
	}{
		{"interp:points=100,grid=64", "dynpar", "coarsen=", true},
		{"stencil_1d", "dynpar", "coarsen=", false},
		{"stencil_1d", "streams", "count=", true},
		{"chain", "streams", "count=", false},
		{"stencil_1d", "streams:mode=serial", "count=", false},
		{"stencil_1d", "streams:count=4", "count=8", false},
		{"stencil_1d", "streams", "priority=false", false},
		{"stencil_1d:width=1024,steps=2", "persistent", "workers=264", true},
		{"stencil_1d", "persistent", "workers=", false},
	} {
		g, err := workloads.Build(c.workload)
		if err == nil {
			g, err = workloads.Realize(g, workloads.Nominal())
		}
		if err != nil {
			t.Fatal(err)
		}
		specs := SpaceOf(g, dagbench.Backends(), 132).Neighbours(c.from)
		if strings.Contains(strings.Join(specs, " "), c.option) != c.want {
			t.Errorf("%+v: got %q", c, specs)
		}
	}
}
