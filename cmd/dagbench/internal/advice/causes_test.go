package advice

import (
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/harness/result"
)

// okRow returns an untraced row whose samples lie tightly around the median.
func okRow(backend string, median float64) result.Row {
	kernels := &result.Kernels{Launches: 1, Registers: 32, Theoretical: 1}
	t := &result.Timing{Plan: backend, Median: median, FirstRun: median, Submit: 2, Kernels: kernels}
	for i := range 9 {
		t.Samples = append(t.Samples, median*(1+float64(i-4)/1e3))
	}
	return result.Row{Workload: "w", Backend: backend, Status: result.OK, Tasks: 1000, Width: 500, Timing: t}
}

// tracedRow returns a row with that critical path, changed by edit unless that is nil. The row has no backend name,
// which shows that causes come from measurements alone.
func tracedRow(p result.Path, edit func(*result.Row)) result.Row {
	r := okRow("", p.Kernels+p.Copies+p.Idle+p.Barrier+p.Crowded+p.Queued)
	r.Traced = &result.Traced{DeviceTime: r.Median, Achieved: 0.5, Useful: 0.5, Path: &p}
	if edit != nil {
		edit(&r)
	}
	return r
}

func TestCauses(t *testing.T) {
	winner := tracedRow(result.Path{Kernels: 90, Idle: 10, PeakTasks: 500}, nil)
	hostBound := func(r *result.Row) { r.Submit = r.Median - 5 }
	sparse := func(r *result.Row) {
		r.Achieved = 0.01
		r.Useful = 0.01
	}
	for name, c := range map[string]struct {
		loser result.Row
		want  []CauseKind
	}{
		"gaps behind a busy host": {tracedRow(result.Path{Kernels: 90, Idle: 400, Queued: 500, PeakTasks: 9}, hostBound),
			[]CauseKind{hostSubmission}},
		"gaps while the host waits for a pageable copy": {tracedRow(result.Path{Kernels: 90, Idle: 900, PeakTasks: 500}, func(r *result.Row) {
			hostBound(r)
			r.PageableCopies = true
		}), []CauseKind{launchLatency}},
		"gaps behind a busy host, before a pageable copy": {tracedRow(result.Path{Kernels: 90, Idle: 900, PeakTasks: 500}, func(r *result.Row) {
			hostBound(r)
			r.PageableCopies = true
			r.Launches = 300
		}), []CauseKind{hostSubmission}},
		"gaps with the host done": {tracedRow(result.Path{Kernels: 90, Idle: 900, PeakTasks: 500}, nil), []CauseKind{launchLatency}},
		"barriers, then gaps": {tracedRow(result.Path{Kernels: 90, Idle: 300, Barrier: 600, PeakTasks: 500}, nil),
			[]CauseKind{levelBarriers, launchLatency}},
		"128 at once": {tracedRow(result.Path{Kernels: 90, Crowded: 300, PeakTasks: 128}, nil), []CauseKind{gridLimit}},
		"128 at once, in one grid": {tracedRow(result.Path{Kernels: 90, Crowded: 300, PeakTasks: 128}, func(r *result.Row) {
			r.Useful = 0.25
		}), []CauseKind{queueing}},
		"32 at once": {tracedRow(result.Path{Kernels: 90, Crowded: 300, PeakTasks: 32}, nil), []CauseKind{queueing}},
		"serial, with the host blocked on a full queue": {tracedRow(result.Path{Kernels: 90, Idle: 20, Crowded: 900,
			PeakTasks: 1}, hostBound), []CauseKind{serialisation}},
		"copies": {tracedRow(result.Path{Kernels: 90, Copies: 90, PeakTasks: 500}, nil), []CauseKind{copyTime}},
		"slower": {tracedRow(result.Path{Kernels: 190, PeakTasks: 500}, nil), []CauseKind{taskTime}},
		"slower, with spills": {tracedRow(result.Path{Kernels: 190, PeakTasks: 500}, func(r *result.Row) { r.SpillBytes = 80 }),
			[]CauseKind{registerPressure}},
		"slower, with children": {tracedRow(result.Path{Kernels: 900, PeakTasks: 500}, func(r *result.Row) {
			r.DeviceLaunches = 1e5
		}), []CauseKind{launchLatency}},
		"a few at a time, at the launch rate": {tracedRow(result.Path{Kernels: 90, Barrier: 400, PeakTasks: 5}, sparse),
			[]CauseKind{launchLatency}},
		"a few at a time, below the launch rate": {tracedRow(result.Path{Kernels: 90, Barrier: 9000, PeakTasks: 5}, sparse),
			[]CauseKind{queueing}},
		"untraced": {okRow("", 900), nil},
	} {
		var got []CauseKind
		total := 0.0
		for _, cause := range findCauses(winner, c.loser, 0) {
			got = append(got, cause.Kind)
			total += cause.Time
			if cause.Evidence == "" {
				t.Errorf("%s: %s has no evidence", name, cause.Kind)
			}
		}
		if !slices.Equal(got, c.want) || total > c.loser.Median-winner.Median+1e-9 {
			t.Errorf("%s: got %q for %v us, want %q", name, got, total, c.want)
		}
	}
}

func TestUnknownOccupancyIsNoEvidence(t *testing.T) {
	opaque := func(r *result.Row) {
		r.OpaqueTasks = 1
		r.Achieved = 0
		r.Useful = 0
	}
	got := findCauses(tracedRow(result.Path{Kernels: 90, PeakTasks: 5}, opaque),
		tracedRow(result.Path{Kernels: 400, Barrier: 400, PeakTasks: 5}, opaque), 0)
	if len(got) != 2 || got[0].Kind != levelBarriers || got[1].Kind != taskTime || strings.Contains(got[1].Evidence, "occupancy") {
		t.Errorf("got %+v", got)
	}
}

func TestCausesInLoops(t *testing.T) {
	winner := tracedRow(result.Path{Kernels: 90, Idle: 10, PeakTasks: 500}, nil)
	looping := func(r *result.Row) { r.Turns = 5000 }
	waiting := func(r *result.Row) {
		r.Turns = 5000
		r.Submit = r.Median - 5
	}
	for name, c := range map[string]struct {
		loser    result.Row
		kind     CauseKind
		evidence string
	}{
		"one device launch per iteration is not launch latency": {tracedRow(result.Path{Kernels: 900, PeakTasks: 500},
			func(r *result.Row) {
				looping(r)
				r.DeviceLaunches = 5000
			}), taskTime, ""},
		"one grid per iteration does not hit the grid limit": {tracedRow(result.Path{Kernels: 90, Crowded: 300, PeakTasks: 128},
			func(r *result.Row) {
				looping(r)
				r.Launches = 5000
			}), queueing, ""},
		"the host may be waiting": {tracedRow(result.Path{Kernels: 90, Idle: 900, PeakTasks: 9}, waiting),
			hostSubmission, "or waits"},
		"a waiting host is not blamed for barriers": {tracedRow(result.Path{Kernels: 90, Barrier: 900, PeakTasks: 9}, waiting),
			queueing, ""},
	} {
		if got := findCauses(winner, c.loser, 0); len(got) != 1 || got[0].Kind != c.kind ||
			!strings.Contains(got[0].Evidence, c.evidence) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	untraced := okRow("", 900)
	waiting(&untraced)
	if findCauses(winner, untraced, 0) != nil {
		t.Error("a host that may be waiting is blamed without a trace")
	}
}

func TestEvidenceNeverContradictsItsCause(t *testing.T) {
	hidden := func(share float64) func(*result.Row) { return func(r *result.Row) { r.CopyHidden = &share } }
	winner := tracedRow(result.Path{Kernels: 90, Copies: 5, Queued: 5, PeakTasks: 300}, hidden(0.5))
	for want, loser := range map[string]result.Row{
		"at once is 32, against the winner's 300":   tracedRow(result.Path{Kernels: 90, Queued: 300, PeakTasks: 32}, nil),
		"for 300 us, against the winner's 5.0 us":   tracedRow(result.Path{Kernels: 90, Queued: 300, PeakTasks: 400}, nil),
		"10% of its copy time overlaps":             tracedRow(result.Path{Kernels: 90, Copies: 200}, hidden(0.1)),
		"for 200 us, against the winner's 5.0 us":   tracedRow(result.Path{Kernels: 90, Copies: 200}, hidden(0.9)),
		"take 190 us, against the winner's 90.0 us": tracedRow(result.Path{Kernels: 190}, func(r *result.Row) { r.Useful = 0.9 }),
	} {
		if got := findCauses(winner, loser, 0); len(got) != 1 || !strings.Contains(got[0].Evidence, want) {
			t.Errorf("want %q in %+v", want, got)
		}
	}
}
