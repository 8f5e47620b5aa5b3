package search

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/spec"
)

func row(backend string, median float64, samples int) result.Row {
	t := &result.Timing{Plan: backend, Median: median, FirstRun: median}
	for i := range samples {
		t.Samples = append(t.Samples, median*(1+float64(i-samples/2)/1e3))
	}
	return result.Row{Backend: backend, Status: result.OK, Timing: t}
}

func neighbours(from string) (specs []string) {
	for _, key := range []string{"x", "y"} {
		if !strings.Contains(from, key+"=") {
			specs = append(specs, spec.With(from, key, "1"))
		}
	}
	return specs
}

// fakeScreen returns a Screen that gives each spec its medians in order, and then repeats the last one.
// A median of zero is a failure, and a spec that is not listed takes 100 us.
func fakeScreen(medians map[string][]float64) func(context.Context, []string) ([]result.Row, error) {
	times := map[string]int{}
	return func(_ context.Context, specs []string) (rows []result.Row, _ error) {
		for _, backend := range specs {
			median := 100.0
			if list := medians[backend]; list != nil {
				median = list[min(times[backend], len(list)-1)]
			}
			times[backend]++
			if median == 0 {
				rows = append(rows, result.Row{Backend: backend, Status: result.Failed})
			} else {
				rows = append(rows, row(backend, median, 9))
			}
		}
		return rows, nil
	}
}

func TestChoose(t *testing.T) {
	for name, c := range map[string]struct {
		medians map[string][]float64
		late    bool
		want    string
	}{
		"nothing gains":             {want: "a"},
		"an insignificant gain":     {medians: map[string][]float64{"a:x=1": {99}, "a:mode=m": {98.5}}, want: "a"},
		"a mode":                    {medians: map[string][]float64{"a:mode=m": {50}}, want: "a:mode=m"},
		"two options":               {medians: map[string][]float64{"a:y=1": {90}, "a:y=1,x=1": {80}}, want: "a:y=1,x=1"},
		"a mode that starts behind": {medians: map[string][]float64{"a:mode=m": {115}, "a:mode=m,x=1": {70}}, want: "a:mode=m,x=1"},
		"a default far behind":      {medians: map[string][]float64{"a:mode=m": {30}, "a:x=1": {20}}, want: "a:x=1"},
		"a fluke":                   {medians: map[string][]float64{"a:x=1": {95, 95, 104}}, want: "a"},
		"fails in its second round": {medians: map[string][]float64{"a:x=1": {50, 0}}, want: "a"},
		"the default plan fails":    {medians: map[string][]float64{"a": {0}, "a:mode=m": {50}}, want: "a"},
		"out of time":               {medians: map[string][]float64{"a:mode=m": {90}, "a:x=1": {20}}, late: true, want: "a:mode=m"},
	} {
		s := Search{
			Space: Space{[][]string{{"a", "a:mode=m"}}, neighbours}, Screen: fakeScreen(c.medians),
			HasTimeLeft: func() bool { return !c.late }, BeamRatio: 1.25, BeamWidth: 2,
		}
		if got, err := s.Choose(t.Context(), "a"); err != nil || got != c.want {
			t.Errorf("%s: chose %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestALuckySampleDoesNotHideASignificantGain(t *testing.T) {
	known := map[string]result.Row{"a:x=1": row("a:x=1", 80, 2), "a:y=1": row("a:y=1", 85, 9)}
	s := Search{
		Space: Space{[][]string{{"a"}}, neighbours}, HasTimeLeft: func() bool { return true }, BeamRatio: 1.25, BeamWidth: 2,
		Screen: func(_ context.Context, specs []string) (rows []result.Row, _ error) {
			for _, backend := range specs {
				r, ok := known[backend]
				if !ok {
					r = row(backend, 100, 9)
				}
				rows = append(rows, r)
			}
			return rows, nil
		},
	}
	if got, err := s.Choose(t.Context(), "a"); err != nil || got != "a:y=1" {
		t.Errorf("chose %q, %v", got, err)
	}
}

func TestABackendFarBehindIsStillTuned(t *testing.T) {
	s := Search{
		Space:       Space{[][]string{{"a", "b", "c"}}, neighbours},
		HasTimeLeft: func() bool { return true }, BeamRatio: 1.5, BeamWidth: 4,
		Screen: fakeScreen(map[string][]float64{"b": {400}, "b:x=1": {90}, "c": {900}, "c:x=1": {1}}),
	}
	if err := s.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := s.Ranked(s.Reported); !slices.Equal(got, []string{"b:x=1", "a", "b", "c"}) {
		t.Errorf("got %q", got)
	}
}

func TestARowThatWasCutOffStillLoses(t *testing.T) {
	s := Search{Rows: map[string]result.Row{
		"far behind": row("far behind", 300, 1),
		"unsure":     row("unsure", 110, 1),
		"fast":       row("fast", 100, 9),
	}}
	if !s.beats("fast", "far behind") || s.beats("fast", "unsure") || s.beats("far behind", "fast") {
		t.Error("one sample must decide when it is far behind, and only then")
	}
}

func TestSetUpLeavesOutWhatIsDoneAhead(t *testing.T) {
	r := row("a", 100, 9)
	r.Setup = 7040
	r.FirstRun = 105
	r.Phases = map[string]float64{"compile": 1000, result.TimingPhase: 2000, result.TrialPhase: 4000, "upload": 30}
	if got := SetUp(r); got != 45 {
		t.Errorf("got %v", got)
	}
}

// The best spec is reached from b:mode=m. All of a's specs start ahead of it, but a's steps only catch up with the leader.
func TestOneBackendDoesNotUseUpTheTime(t *testing.T) {
	screen := fakeScreen(map[string][]float64{
		"a": {80}, "a:mode=m": {84}, "a:mode=m,x=1": {80}, "a:mode=n": {85}, "a:mode=n,x=1": {80},
		"b": {83}, "b:mode=m": {86}, "b:mode=m,y=1": {70}, "b:mode=m,y=1,x=1": {60}, "c": {110},
	})
	rounds := 0
	s := Search{
		Space: Space{[][]string{{"a", "a:mode=m", "a:mode=n", "b", "b:mode=m", "c"}}, neighbours}, BeamRatio: 1.5, BeamWidth: 2,
		HasTimeLeft: func() bool { return rounds < 6 },
		Screen: func(ctx context.Context, specs []string) ([]result.Row, error) {
			rounds++
			return screen(ctx, specs)
		},
	}
	if err := s.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := s.Ranked(s.Reported); got[0] != "b:mode=m,y=1,x=1" {
		t.Errorf("got %q", got)
	}
}

// Every step of a's gains a little, and b's first step gains much more.
func TestEachCloseBackendTakesAStepBeforeTheLeaderTakesTwo(t *testing.T) {
	screen := fakeScreen(map[string][]float64{"a": {80}, "a:x=1": {75}, "a:x=1,y=1": {70}, "b": {90}, "b:y=1": {50}})
	rounds := 0
	s := Search{
		Space: Space{[][]string{{"a", "b"}}, neighbours}, BeamRatio: 1.5, BeamWidth: 2,
		HasTimeLeft: func() bool { return rounds < 3 },
		Screen: func(ctx context.Context, specs []string) ([]result.Row, error) {
			rounds++
			return screen(ctx, specs)
		},
	}
	if err := s.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := s.Ranked(s.Reported); got[0] != "b:y=1" {
		t.Errorf("got %q", got)
	}
}
