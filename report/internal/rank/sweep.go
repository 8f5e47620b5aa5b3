package rank

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/verdict"
	"github.com/dagbench/dagbench/spec"
)

// A Summary is what the rows of a sweep show.
type Summary struct {
	Series []Series `json:"series"`
}

// A Series follows one workload along one of its axes, on one device. A sweep
// of backend options alone has a series of one point, with no Key.
type Series struct {
	// Workload is the spec with the values of the other axes.
	Workload string `json:"workload"`
	Device   string `json:"device"`
	Key      string `json:"key,omitempty"`
	// Points are in the order of the rows, and only those with a verified row.
	Points  []Standing `json:"points"`
	Changes []Change   `json:"changes,omitempty"`
	// METG is set if the axis changes the size of the tasks and not their number.
	METG []METG `json:"metg,omitempty"`
}

// A Standing is the outcome at one value of an axis.
type Standing struct {
	Value string `json:"value,omitempty"`
	// Winner stays the previous point's for as long as that ties with the fastest.
	Winner string `json:"winner"`
	// Ties are the other backends that tie with the fastest.
	Ties []string      `json:"ties,omitempty"`
	Rows []*result.Row `json:"-"`
}

// A Change is a step along an axis at which the winner is beaten.
type Change struct {
	Before string `json:"before"`
	After  string `json:"after"`
	From   string `json:"from"`
	To     string `json:"to"`
}

// Summarise ignores rows that belong to no sweep.
func Summarise(rows []result.Row) Summary {
	series := gather(rows)
	for i := range series {
		series[i].rank()
		series[i].METG = granularities(series[i].Points)
	}
	return Summary{series}
}

func gather(rows []result.Row) (series []Series) {
	index := map[[3]string]int{}
	add := func(r *result.Row, workload string, at result.Setting) {
		id := [3]string{workload, r.Device, at.Key}
		if _, ok := index[id]; !ok {
			index[id], series = len(series), append(series, Series{Workload: workload, Device: r.Device, Key: at.Key})
		}
		s := &series[index[id]]
		p := slices.IndexFunc(s.Points, func(p Standing) bool { return p.Value == at.Value })
		if p < 0 {
			p, s.Points = len(s.Points), append(s.Points, Standing{Value: at.Value})
		}
		s.Points[p].Rows = append(s.Points[p].Rows, r)
	}
	for i := range rows {
		r := &rows[i]
		if r.Sweep == nil || r.Timing == nil {
			continue
		}
		axes := slices.DeleteFunc(slices.Clone(r.Sweep.Settings), func(s result.Setting) bool { return s.OfBackend })
		if len(axes) == 0 {
			add(r, r.Sweep.Workload, result.Setting{})
		}
		for n, at := range axes {
			add(r, withSettings(r.Sweep.Workload, slices.Concat(axes[:n], axes[n+1:])), at)
		}
	}
	return series
}

func (s *Series) rank() {
	for i := range s.Points {
		p := &s.Points[i]
		fastest := p.Rows[0]
		for _, r := range p.Rows {
			if r.Median < fastest.Median {
				fastest = r
			}
		}
		leaders := []string{fastest.Backend}
		for _, r := range p.Rows {
			if !slices.Contains(leaders, r.Backend) && verdict.Compare(fastest.Samples, r.Samples).Outcome == verdict.Tie {
				leaders = append(leaders, r.Backend)
			}
		}
		if p.Winner = fastest.Backend; i > 0 {
			if before := s.Points[i-1]; slices.Contains(leaders, before.Winner) {
				p.Winner = before.Winner
			} else {
				s.Changes = append(s.Changes, Change{before.Value, p.Value, before.Winner, p.Winner})
			}
		}
		p.Ties = slices.DeleteFunc(leaders, func(name string) bool { return name == p.Winner })
	}
}

// Lines puts the summary in sentences. They hold users' text as it was given.
func (s Summary) Lines() (lines []string) {
	for _, series := range s.Series {
		first := series.Points[0]
		winner := first.Winner
		if len(first.Ties) > 0 {
			winner += " (tied with " + strings.Join(first.Ties, " and ") + ")"
		}
		switch head := series.Workload + " on " + series.Device; {
		case series.Key == "":
			lines = append(lines, fmt.Sprintf("%s: %s wins", head, winner))
		case len(series.Changes) == 0:
			lines = append(lines, fmt.Sprintf("%s: %s wins or ties at every %s", head, first.Winner, series.Key))
		default:
			lines = append(lines, fmt.Sprintf("%s: %s wins at %s=%s", head, winner, series.Key, first.Value))
		}
		for _, c := range series.Changes {
			lines = append(lines, fmt.Sprintf("  between %s=%s and %s, %s overtakes %s", series.Key, c.Before, c.After, c.To, c.From))
		}
		for _, m := range series.METG {
			lines = append(lines, "  METG(50%) of "+m.Backend+": "+m.String())
		}
	}
	return lines
}

// withSettings adds options to a spec.
func withSettings(text string, settings []result.Setting) string {
	for _, s := range settings {
		text = spec.With(text, s.Key, s.Value)
	}
	return text
}
