package rank

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/dagbench/dagbench/harness/result"
)

// rowsOf sweeps 1000 tasks of each size over backends that run ten at once, each with its overhead and slowdown.
func rowsOf(sizes []float64, backends map[string][2]float64) (rows []result.Row) {
	for _, us := range sizes {
		for name, b := range backends {
			timing := &result.Timing{Median: 100 * (b[0] + b[1]*us)}
			for i := range 9 {
				timing.Samples = append(timing.Samples, timing.Median*(1+float64(i-4)/1e4))
			}
			point := &result.SweepPoint{Workload: "w", Backend: name, Settings: []result.Setting{{Key: "us", Value: fmt.Sprint(us)}}}
			rows = append(rows, result.Row{Backend: name, Device: "gpu", Status: result.OK, Tasks: 1000, TaskTime: us, Sweep: point, Timing: timing})
		}
	}
	return rows
}

func TestWinnersAndMETG(t *testing.T) {
	var sizes []float64
	for i := range 17 {
		sizes = append(sizes, math.Ldexp(1, i))
	}
	rows := rowsOf(sizes, map[string][2]float64{"light": {0.5, 1.5}, "heavy": {12, 1}, "hopeless": {50, 3}})
	s := Sweeps([]*result.File{{Rows: append(rows, result.Row{Backend: "of no sweep", Status: result.OK, Timing: &result.Timing{}})}})
	if len(s) != 1 || len(s[0].Lines()) != 5 || !slices.Equal(s[0].Lines()[:2], []string{"w on gpu: light wins at us=1", "  between us=16 and 32, heavy overtakes light"}) {
		t.Fatalf("got %d series: %q", len(s), s[0].Lines())
	}
	// Half of the time is overhead when a task is as long as that, and granularity counts both.
	want := map[string]METG{"heavy": {Time: 24}, "light": {Time: 2}, "hopeless": {}}
	for _, m := range s[0].METG {
		if math.Abs(m.Time-want[m.Backend].Time) > 0.03*m.Time || (m.Time == 0) != (m.Backend == "hopeless") || m.AtMost != (m.Backend == "light") {
			t.Errorf("%s: METG is %v", m.Backend, m)
		}
		delete(want, m.Backend)
	}
	if len(want) > 0 {
		t.Errorf("no METG for %v", want)
	}
}

func TestATieIsNoChange(t *testing.T) {
	s := Sweeps([]*result.File{{Rows: rowsOf([]float64{100, 300}, map[string][2]float64{"a": {0, 1.005}, "b": {1, 1}})}})[0]
	if len(s.Lines()) != 1 || s.Points[1].winner != "a" || !slices.Equal(s.Points[1].ties, []string{"b"}) {
		t.Errorf("got %+v", s)
	}
}
