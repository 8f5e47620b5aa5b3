package report

import (
	"fmt"
	"slices"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/report/internal/rank"
)

// A deviceVerdict keeps the points of sweeps apart, since they are many and alike.
type deviceVerdict struct {
	Name, Headline    string
	Workloads, Points []standing
	FailedInSweeps    int
}

// A standing is a contest's line in the verdict.
type standing struct {
	Workload            string
	Winners             []badge
	Tie                 bool
	Alone               bool // no other row has a timing
	Median, Lead, Bound string
	Failed, Doubted     int
}

// A badge names a backend's fastest mode, and counts the others that tie.
type badge struct {
	Family, Options, Color string
	More                   int
}

// A finding is what one series of a sweep shows.
type finding struct {
	Head    string
	Details []string
}

func (k *contest) swept() bool {
	return !slices.ContainsFunc(k.entries, func(e entry) bool { return e.Sweep == nil })
}

func judge(onDevice []*contest, p *palette) deviceVerdict {
	v := deviceVerdict{Name: onDevice[0].device, Headline: headline(onDevice)}
	for _, k := range onDevice {
		s := standing{Workload: k.entries[0].workload(), Lead: k.lead("×"), Tie: len(k.winners) > 1, Alone: len(k.ranked) == 1}
		for _, modes := range byFamily(k.winners) {
			name := family(modes[0].Backend)
			s.Winners = append(s.Winners, badge{name, modes[0].label[len(name):], hex(p.look(name).color), len(modes) - 1})
		}
		if len(k.ranked) > 0 {
			best := k.ranked[0]
			if s.Median = duration(best.Median); best.Bound > 0 {
				s.Bound = decimals(best.Median/best.Bound, 2) + "×"
			}
		}
		for _, e := range k.entries {
			if e.Status == result.Failed {
				s.Failed++
			} else if len(e.Warnings) > 0 {
				s.Doubted++
			}
		}
		if k.swept() {
			v.Points, v.FailedInSweeps = append(v.Points, s), v.FailedInSweeps+s.Failed
		} else {
			v.Workloads = append(v.Workloads, s)
		}
	}
	return v
}

// headline counts the workloads that each backend wins or ties, in any mode, of those where it met another.
func headline(onDevice []*contest) string {
	var wins []string
	entered, total := map[string]int{}, 0
	for _, k := range onDevice {
		rivals := k.bestOfEachFamily()
		if len(rivals) < 2 || k.swept() {
			continue
		}
		total++
		for _, e := range rivals {
			entered[family(e.Backend)]++
		}
		for _, modes := range byFamily(k.winners) {
			wins = append(wins, family(modes[0].Backend))
		}
	}
	if total < 2 {
		return ""
	}
	tally := groupBy(wins, func(name string) string { return name })
	slices.SortStableFunc(tally, func(a, b []string) int { return len(b) - len(a) })
	sentence := fmt.Sprintf("%s wins or ties in %d of its %d workloads", tally[0][0], len(tally[0]), entered[tally[0][0]])
	for _, won := range tally[1:] {
		sentence += fmt.Sprintf(", %s in %d of %d", won[0], len(won), entered[won[0]])
	}
	return sentence + "."
}

// summariseSweeps puts the series along one axis together.
func summariseSweeps(files []*result.File) rank.Summary {
	var rows []result.Row
	for _, e := range entries(files) {
		if e.Sweep == nil || !measured(e.Row) {
			continue
		}
		row, point := *e.Row, *e.Sweep
		if e.flushed {
			point.Workload = "(cold) " + point.Workload // in front, since options are added behind
		}
		row.Sweep = &point
		rows = append(rows, row)
	}
	byAxis := groupBy(rank.Summarise(rows).Series, func(s rank.Series) [2]string { return [2]string{s.Device, s.Key} })
	return rank.Summary{Series: slices.Concat(byAxis...)}
}

func findings(summary rank.Summary) (list []finding) {
	for _, series := range summary.Series {
		lines := rank.Summary{Series: []rank.Series{series}}.Lines()
		list = append(list, finding{lines[0], lines[1:]})
	}
	return list
}
