// Package search looks for the fastest backend spec by hill climbing, adding one option at a time. Both the trial of a
// backend and the advice use it. They differ only in where they start, and in how widely and how long they search.
// Start reading at Search.Run.
package search

import (
	"cmp"
	"context"
	"slices"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/measure/verdict"
	"github.com/dagbench/dagbench/spec"
)

// These are ratios of a spec's cost to the best cost so far.
const (
	// CutoffRatio is the harness.Options.CutoffRatio to measure with during a search.
	CutoffRatio = 2
	// ContenderRatio is the ratio within which a few samples cannot rule a spec out.
	ContenderRatio = 1.08
	// closeRatio is the ratio within which one option often makes up the difference.
	closeRatio = 1.25
	// defaultPlanRatio is the ratio within which a backend named without options is still tuned. A planner that chose
	// badly is seldom further behind than this.
	defaultPlanRatio = 6
)

// A Search holds the settings and the results of one search. Set the first group of fields, and call Run or Choose.
type Search struct {
	Space Space
	// Screen takes a few interleaved samples of each spec. The first spec is the one to beat. Screen may omit the row of
	// any other, for example when time runs out.
	Screen func(ctx context.Context, specs []string) ([]result.Row, error)
	// HasTimeLeft reports whether another round may start. The first round always takes place.
	HasTimeLeft func() bool
	// Runs is the number of runs that share one set-up, or zero for so many that the set-up does not count.
	Runs int
	// The search climbs from each backend named without options, and from each backend's BeamWidth best specs among
	// those that cost at most BeamRatio times the best.
	BeamRatio float64
	BeamWidth int

	// Rows holds the latest row of each spec that was measured.
	Rows map[string]result.Row
	// Reported lists the specs worth reporting: the starts, those that beat the spec they were derived from, and those
	// that failed.
	Reported []string
	// screened holds every spec that has been passed to Screen.
	screened map[string]bool
}

// Run measures the starting specs, and then climbs from them. It returns only the errors of Screen.
func (s *Search) Run(ctx context.Context) error {
	s.Rows = map[string]result.Row{}
	s.screened = map[string]bool{}
	for i, specs := range s.Space.Starts {
		ranked := s.Ranked(s.Reported)
		if len(specs) == 0 {
			continue
		}
		if i > 0 && len(ranked) > 0 && !s.HasTimeLeft() {
			continue
		}

		// The best spec so far, if there is one, goes first as the one to beat.
		best := ranked[:min(1, len(ranked))]
		s.Reported = append(s.Reported, specs...)
		if err := s.screen(ctx, slices.Concat(best, specs)); err != nil {
			return err
		}
	}
	return s.climb(ctx)
}

// Record stores rows in s.Rows, replacing earlier rows of the same specs.
func (s *Search) Record(rows []result.Row) {
	for _, row := range rows {
		s.Rows[row.Backend] = row
		if row.Status == result.Failed {
			s.report(row.Backend)
		}
	}
}

// screen measures one round of specs, and records their rows.
func (s *Search) screen(ctx context.Context, specs []string) error {
	for _, backend := range specs {
		s.screened[backend] = true
	}
	rows, err := s.Screen(ctx, specs)
	s.Record(rows)
	return err
}

// report adds a spec to s.Reported, unless it is already there.
func (s *Search) report(backend string) {
	if !slices.Contains(s.Reported, backend) {
		s.Reported = append(s.Reported, backend)
	}
}

func (s *Search) cost(backend string) float64 { return Cost(s.Rows[backend], s.Runs) }

// verified reports whether a spec has a row with timings.
func (s *Search) verified(backend string) bool { return s.Rows[backend].Timing != nil }

// Ranked returns the given specs that have a verified row, lowest cost first.
func (s *Search) Ranked(specs []string) []string {
	specs = slices.DeleteFunc(slices.Clone(specs), func(backend string) bool { return !s.verified(backend) })
	slices.SortStableFunc(specs, func(a, b string) int { return cmp.Compare(s.cost(a), s.cost(b)) })
	return specs
}

// beats reports whether both specs have verified rows, and the challenger is significantly faster.
func (s *Search) beats(challenger, incumbent string) bool {
	return s.verified(challenger) && s.verified(incumbent) &&
		Compare(s.Rows[incumbent], s.Rows[challenger], s.Runs).Outcome == verdict.Faster
}

func hasNoOptions(backend string) bool { return backend == spec.Name(backend) }

// beam returns the specs to climb from, best first.
func (s *Search) beam() []string {
	inBeam := map[string]bool{}
	perBackend := map[string]int{}
	for _, backend := range s.Contenders(s.BeamRatio, len(s.Reported)) {
		perBackend[spec.Name(backend)]++
		if perBackend[spec.Name(backend)] <= s.BeamWidth {
			inBeam[backend] = true
		}
	}
	return slices.DeleteFunc(s.Ranked(s.Reported), func(backend string) bool {
		return !hasNoOptions(backend) && !inBeam[backend]
	})
}

// climb adds one option at a time, starting with the best spec. It takes a step only for a significant gain, so that it
// never recommends an option that makes no difference.
func (s *Search) climb(ctx context.Context) error {
	// A backend's first step usually gains the most. So each backend that starts close to the best takes one step
	// before any takes a second.
	closeStarts := s.Contenders(closeRatio, len(s.Reported))
	tuned := map[string]bool{} // by the backend's name
	isDue := func(backend string) bool { return !tuned[spec.Name(backend)] && slices.Contains(closeStarts, backend) }

	for queue := s.beam(); len(queue) > 0; {
		turn := max(0, slices.IndexFunc(queue, isDue))
		from := queue[turn]
		queue = slices.Delete(queue, turn, turn+1)
		tuned[spec.Name(from)] = true

		leader := s.Ranked(s.Reported)[0]
		maxRatio := s.BeamRatio
		if hasNoOptions(from) {
			maxRatio = defaultPlanRatio
		}
		next := slices.DeleteFunc(s.Space.Neighbours(from), func(backend string) bool { return s.screened[backend] })
		if len(next) == 0 || s.cost(from) > maxRatio*s.cost(leader) || !s.HasTimeLeft() {
			continue
		}
		if err := s.screen(ctx, append([]string{from}, next...)); err != nil {
			return err
		}

		// The best-ranked neighbour may lead by luck, with too few samples to beat anything, so the others are tried too.
		next = s.Ranked(next)
		i := slices.IndexFunc(next, func(challenger string) bool { return s.beats(challenger, from) })
		if i < 0 {
			continue
		}
		step := next[i]
		s.report(step)

		// A step that only catches up is often converging on the leader's own plan, so it goes to the back of the queue.
		if s.beats(step, leader) {
			queue = slices.Insert(queue, 0, step)
		} else {
			queue = append(queue, step)
		}
	}
	return nil
}

// Contenders returns up to maxSpecs of the reported specs that cost at most ratio times the best, best first.
// It omits a spec whose options only spell out its backend's default plan.
func (s *Search) Contenders(ratio float64, maxSpecs int) []string {
	specs := s.Ranked(s.Reported)
	if len(specs) == 0 {
		return nil
	}
	limit := ratio * s.cost(specs[0])
	specs = slices.DeleteFunc(specs, func(backend string) bool { return s.cost(backend) > limit || s.restatesDefault(backend) })
	return specs[:min(maxSpecs, len(specs))]
}

// restatesDefault reports whether a spec has options, but has the same plan and speed as its backend has without them.
func (s *Search) restatesDefault(backend string) bool {
	name := spec.Name(backend)
	if hasNoOptions(backend) || !s.verified(name) {
		return false
	}
	row := s.Rows[backend]
	defaultRow := s.Rows[name]
	return row.Plan == defaultRow.Plan && Compare(defaultRow, row, s.Runs).Outcome == verdict.Tie
}
