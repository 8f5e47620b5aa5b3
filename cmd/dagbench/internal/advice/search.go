package advice

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/verdict"
	"github.com/dagbench/dagbench/spec"
)

// A Round is one measurement of a search, whose backends take turns.
type Round struct {
	Backends []string
	// Budget and Hopeless are as in harness.Options, but no budget means one sample and no bound.
	Budget   time.Duration
	Hopeless float64
	// Trace asks for the traced run and the lower bound.
	Trace bool
}

// A Search looks for the best backend for one workload.
type Search struct {
	Space Space
	// Measure returns a row for each of the round's backends.
	Measure func(context.Context, Round) ([]result.Row, error)
	// Runs is how many runs share a set-up, or zero for so many that it does not count.
	Runs int
	// Spent returns the share of the time allowed that is gone. The first round
	// and the confirmation take place whatever it says.
	Spent func() float64

	// rows has the latest row of each spec tried, and shown the specs that the advice lists.
	rows  map[string]result.Row
	shown []string
	cut   bool
}

// Ratios to the best cost so far.
const (
	hopeless = 2
	// Options seldom make up more than this.
	worthTuning = 1.5
	// A short round cannot rule out a rival as close as this.
	closeBehind = 1.08
)

// Run returns an error if the context ends, or if no backend gives a verified result.
func (s *Search) Run(ctx context.Context) (*Advice, error) {
	s.rows = map[string]result.Row{}
	for _, step := range []func(context.Context) error{s.survey, s.tune} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	confirmed, err := s.confirm(ctx)
	if err == nil {
		err = s.traceLosers(ctx, confirmed)
	}
	if err != nil {
		return nil, err
	}
	var rest []result.Row
	for _, backend := range s.shown {
		if !slices.Contains(confirmed, backend) {
			rest = append(rest, s.rows[backend])
		}
	}
	a := judge(s.rowsOf(confirmed), rest, s.Runs)
	a.Tried, a.OutOfTime = len(s.rows), s.cut
	return a, nil
}

// within reports whether there is time for a step that must start before that share is gone.
func (s *Search) within(share float64) bool {
	ok := s.Spent() < share
	s.cut = s.cut || !ok
	return ok
}

func (s *Search) measure(ctx context.Context, r Round) error {
	rows, err := s.Measure(ctx, r)
	for _, row := range rows {
		if s.rows[row.Backend] = row; row.Status == result.Failed {
			s.show(row.Backend)
		}
	}
	return err
}

func (s *Search) skim(ctx context.Context, specs []string) error {
	return s.measure(ctx, Round{Backends: specs, Budget: 40 * time.Millisecond, Hopeless: hopeless})
}

func (s *Search) show(backend string) {
	if !slices.Contains(s.shown, backend) {
		s.shown = append(s.shown, backend)
	}
}

func (s *Search) rowsOf(specs []string) (rows []result.Row) {
	for _, backend := range specs {
		rows = append(rows, s.rows[backend])
	}
	return rows
}

func (s *Search) cost(backend string) float64 { return cost(s.rows[backend], s.Runs) }

// ranked returns those of the specs that have a verified row, best first.
func (s *Search) ranked(specs []string) []string {
	specs = slices.DeleteFunc(slices.Clone(specs), func(backend string) bool { return s.rows[backend].Timing == nil })
	slices.SortStableFunc(specs, func(a, b string) int { return cmp.Compare(s.cost(a), s.cost(b)) })
	return specs
}

func (s *Search) survey(ctx context.Context) error {
	for i, specs := range s.Space.Starts {
		best := s.ranked(s.shown)
		if len(specs) == 0 || i > 0 && len(best) > 0 && !s.within(0.5) {
			continue
		}
		s.shown = append(s.shown, specs...)
		// The best so far runs too, as the measure of what is hopeless.
		if err := s.skim(ctx, slices.Concat(best[:min(1, len(best))], specs)); err != nil {
			return err
		}
	}
	return nil
}

// tune climbs from each of the contenders, an option at a time. It takes a step
// only for a real gain, so that no option is recommended for nothing.
func (s *Search) tune(ctx context.Context) error {
	const mostContenders = 4
	for open := s.contenders(worthTuning, mostContenders); len(open) > 0; {
		from := open[0]
		open = open[1:]
		best := s.ranked(s.shown)
		if s.rows[from].Timing == nil || s.cost(from) > worthTuning*s.cost(best[0]) {
			continue
		}
		next := slices.DeleteFunc(s.Space.Neighbours(from), func(backend string) bool { return s.rows[backend].Status != "" })
		if len(next) == 0 || !s.within(0.55) {
			continue
		}
		if err := s.skim(ctx, append([]string{from}, next...)); err != nil {
			return err
		}
		if next = s.ranked(next); len(next) > 0 && s.rows[from].Timing != nil &&
			compare(s.rows[from], s.rows[next[0]], s.Runs).Outcome == verdict.Faster {
			s.show(next[0])
			open = append(open, next[0])
		}
	}
	return nil
}

// contenders returns the best specs within a ratio of the first, less those that
// only spell out the plan that their backend chose by itself.
func (s *Search) contenders(ratio float64, most int) []string {
	specs := s.ranked(s.shown)
	if len(specs) == 0 {
		return nil
	}
	limit := ratio * s.cost(specs[0])
	specs = slices.DeleteFunc(specs, func(backend string) bool {
		row, bare := s.rows[backend], s.rows[spec.Name(backend)]
		return s.cost(backend) > limit || backend != bare.Backend && bare.Timing != nil && row.Plan == bare.Plan &&
			compare(bare, row, s.Runs).Outcome == verdict.Tie
	})
	return specs[:min(most, len(specs))]
}

// confirm measures the leaders afresh, since picking the best of many flatters
// its samples. The best of each other backend runs beside them.
func (s *Search) confirm(ctx context.Context) ([]string, error) {
	const mostLeaders = 4
	for {
		specs := s.contenders(closeBehind, mostLeaders)
		for _, backend := range s.ranked(s.shown) {
			if !slices.ContainsFunc(specs, func(other string) bool { return spec.Name(other) == spec.Name(backend) }) {
				if bare := s.rows[spec.Name(backend)]; bare.Timing != nil && compare(bare, s.rows[backend], s.Runs).Outcome == verdict.Tie {
					backend = bare.Backend
				}
				specs = append(specs, backend)
			}
		}
		if len(specs) == 0 {
			return nil, s.nothingRan()
		}
		round := Round{Backends: specs, Budget: 300 * time.Millisecond, Trace: true}
		if s.Runs == 0 {
			round.Hopeless = 4 * hopeless
		}
		if err := s.measure(ctx, round); err != nil {
			return nil, err
		}
		// A leader that fails now leaves its place to the next.
		if len(s.ranked(specs)) == len(specs) {
			return specs, nil
		}
	}
}

func (s *Search) nothingRan() error {
	for _, row := range s.rowsOf(s.shown) {
		if row.Reason != "" {
			return errors.New("no backend gave a verified result; " + row.Backend + ": " + row.Reason)
		}
	}
	return errors.New("there is no backend to try")
}

// traceLosers uses what time is left to find the causes of the other losses, the closest first.
func (s *Search) traceLosers(ctx context.Context, confirmed []string) error {
	// Tracing takes several runs, which for one this slow would overrun the budget.
	const slowest = 1e6
	for _, backend := range s.ranked(s.shown) {
		if slices.Contains(confirmed, backend) || s.Spent() >= 0.9 || s.rows[backend].Median > slowest {
			continue
		}
		// The samples that it has were taken in turn with others, and so are the ones to keep.
		rows, err := s.Measure(ctx, Round{Backends: []string{backend}, Trace: true})
		if err != nil {
			return err
		}
		if rows[0].Timing == nil {
			s.rows[backend] = rows[0]
		} else {
			s.rows[backend].Traced = rows[0].Traced
		}
	}
	return nil
}
