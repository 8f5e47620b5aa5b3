package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/verdict"
)

// What became of a row that has no timings on one side or both.
const (
	added   = "added"
	removed = "removed"
	broken  = "broken"
	fixed   = "fixed"
	untimed = "untimed"
)

// A Comparison sets new results against old ones, row by row.
type Comparison struct {
	// Warnings give reasons to doubt the comparison, such as environments that differ.
	Warnings []string
	// Shared counts the rows that are on both sides, and Regressions those of them
	// that are no longer ok, or are slower by more than the threshold.
	Shared, Regressions int

	changes []change
}

// A change is one row of a comparison.
type change struct {
	Workload string `json:"workload"`
	Backend  string `json:"backend"`
	Device   string `json:"device"`
	// Outcome is that of the test, if both sides have timings.
	Outcome    string `json:"outcome"`
	Regression bool   `json:"regression"`
	Old        side   `json:"old,omitzero"`
	New        side   `json:"new,omitzero"`
	*verdict.Verdict
}

// A side is zero where the row is absent.
type side struct {
	Status  result.Status `json:"status"`
	Reason  string        `json:"reason,omitempty"`
	Median  float64       `json:"median_us,omitempty"`
	Samples int           `json:"samples,omitempty"`
}

func sideOf(r *result.Row) (s side) {
	if r == nil {
		return s
	}
	if s.Status, s.Reason = r.Status, r.Reason; measured(r) {
		s.Median, s.Samples = r.Median, len(r.Samples)
	}
	return s
}

// Compare matches rows by workload and backend, and by device too if either side has several.
// Rows that repeat are matched in order. A threshold of 0.05 allows a row to be 5% slower.
func Compare(before, after []*result.File, threshold float64) *Comparison {
	c := &Comparison{Warnings: []string{}, changes: []change{}}
	if list := differences(before, after); len(list) > 0 {
		c.Warnings = append(c.Warnings, "the environments differ: "+strings.Join(list, "; "))
	}
	was, is := entries(before), entries(after)
	byDevice := severalMachines(was) || severalMachines(is)
	key := func(e entry) [3]string {
		if byDevice {
			return [3]string{e.Workload, e.Backend, e.machine}
		}
		return [3]string{e.Workload, e.Backend}
	}
	waiting := map[[3]string][]int{}
	for i, e := range is {
		waiting[key(e)] = append(waiting[key(e)], i)
	}
	taken := make([]bool, len(is))
	for _, e := range was {
		var partner *result.Row
		if queue := waiting[key(e)]; len(queue) > 0 {
			partner, taken[queue[0]], waiting[key(e)] = is[queue[0]].Row, true, queue[1:]
		}
		c.add(e.Row, partner, threshold)
	}
	for i, e := range is {
		if !taken[i] {
			c.add(nil, e.Row, threshold)
		}
	}

	const fewestToTell = 5 // as verdict.Compare states
	if slices.ContainsFunc(c.changes, func(ch change) bool { return ch.Verdict != nil && min(ch.Old.Samples, ch.New.Samples) < fewestToTell }) {
		c.Warnings = append(c.Warnings, fmt.Sprintf("some rows have fewer than %d samples, so a tie there may hide any change", fewestToTell))
	}
	if gone := len(was) - c.Shared; gone > 0 {
		c.Warnings = append(c.Warnings, fmt.Sprintf("the new results lack %d of the %d old rows", gone, len(was)))
	}
	return c
}

func severalMachines(list []entry) bool {
	return slices.ContainsFunc(list, func(e entry) bool { return e.machine != list[0].machine })
}

// add takes nil for a row that is absent.
func (c *Comparison) add(was, is *result.Row, threshold float64) {
	r := cmp.Or(is, was)
	ch := change{Workload: r.Workload, Backend: r.Backend, Device: r.Device, Old: sideOf(was), New: sideOf(is)}
	switch {
	case was == nil:
		ch.Outcome = added
	case is == nil:
		ch.Outcome = removed
	case measured(was) && measured(is):
		v := verdict.Compare(was.Samples, is.Samples)
		ch.Verdict, ch.Outcome, ch.Regression = &v, string(v.Outcome), v.Outcome == verdict.Slower && v.Ratio > 1+threshold
	case measured(was):
		ch.Outcome, ch.Regression = broken, true
	case measured(is):
		ch.Outcome = fixed
	default:
		ch.Outcome = untimed
	}
	if was != nil && is != nil {
		c.Shared++
		if was.Tasks != is.Tasks {
			c.Warnings = append(c.Warnings, fmt.Sprintf("%s on %s had %d tasks, and has %d", r.Workload, r.Backend, was.Tasks, is.Tasks))
		}
	}
	if ch.Regression {
		c.Regressions++
	}
	c.changes = append(c.changes, ch)
}
