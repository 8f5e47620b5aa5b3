// Package advice searches for the best way to run a workload, and says why the other ways lose.
//
// Start with [Search.Run], which measures the backends and returns an [Advice]. causes.go splits a slower backend's
// extra time into causes, and text.go prints the result. recording.go and program.go advise on a recorded program, and
// changing.go on a graph that changes between runs.
package advice

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/measure/search"
	"github.com/dagbench/dagbench/internal/measure/verdict"
	"github.com/dagbench/dagbench/spec"
)

// Advice is the outcome of a search. Backends are given as specs, and times are in microseconds.
//
// Backends are ranked by cost: the median time of a run, plus that run's share of the set-up time.
type Advice struct {
	Workload string `json:"workload"`
	// Runs is the number of runs that share one set-up, or zero if set-up time does not count.
	Runs        int    `json:"runs,omitempty"`
	Recommended string `json:"recommended"`
	// Ties lists the backends that were as good as the recommended one in the confirmation round.
	Ties []string `json:"ties"`
	// RunnerUp is the best backend that lost in the confirmation round. Margin compares its cost with the
	// recommended backend's.
	RunnerUp string           `json:"runner_up,omitempty"`
	Margin   *verdict.Verdict `json:"margin,omitempty"`
	// Bound is the lower bound on a run's time, and BoundRatio is the recommended backend's median divided by it.
	// Both are zero if there is no bound.
	Bound      float64 `json:"bound_us,omitempty"`
	BoundRatio float64 `json:"bound_ratio,omitempty"`
	// Paybacks lists each change of the cheapest backend as the number of runs grows. It is empty if one backend is
	// always the cheapest.
	Paybacks []Payback `json:"paybacks,omitempty"`
	// Candidates starts with the recommended backend. The others follow by cost, and those without a result come last.
	Candidates []Candidate `json:"candidates"`
	// Tried is the number of specs measured, including those that gained nothing and so are not candidates.
	Tried int `json:"tried"`
	// OutOfTime is set if the budget stopped the search early.
	OutOfTime bool `json:"out_of_time,omitempty"`
	// Caching is set for a graph that changes between runs, unless no backend could be measured on a fixed graph.
	Caching *Caching `json:"caching,omitempty"`
	// Program is set for a recording.
	Program *Program `json:"program,omitempty"`
	// Rows holds the candidates' measurements, in the same order.
	Rows result.Rows `json:"results"`
}

// A Candidate compares one backend with the recommended backend.
type Candidate struct {
	Backend string `json:"backend"`
	// Confirmed is set if the backend was measured again in the confirmation round, interleaved with the recommended
	// backend. Otherwise its verdict rests on the search's short samples.
	Confirmed bool `json:"confirmed"`
	// Verdict is nil if the backend failed or does not support the workload.
	Verdict *verdict.Verdict `json:"verdict,omitempty"`
	// Causes holds the main reasons why a slower backend loses, the largest first.
	Causes []Cause `json:"causes,omitempty"`
}

// A Payback says that Backend takes longer to set up than the backend Over, but takes less time in total once the
// graph is run at least Runs times.
type Payback struct {
	Backend string `json:"backend"`
	Over    string `json:"over"`
	Runs    int    `json:"runs"`
}

// recommend chooses one of the confirmed rows, which must all be ok, and compares every other row with it.
func recommend(confirmed, unconfirmed []result.Row, runs int) *Advice {
	byCost := func(a, b result.Row) int {
		if a.Timing == nil || b.Timing == nil {
			return cmp.Compare(statusRank(a), statusRank(b))
		}
		return cmp.Compare(search.Cost(a, runs), search.Cost(b, runs))
	}
	slices.SortStableFunc(confirmed, byCost)
	winner := simplestOfBest(confirmed, runs)

	a := &Advice{Workload: winner.Workload, Runs: runs, Recommended: winner.Backend, Ties: []string{}, Bound: winner.Bound}
	if a.Bound > 0 {
		a.BoundRatio = winner.Median / a.Bound
	}

	others := slices.DeleteFunc(slices.Concat(confirmed, unconfirmed), func(r result.Row) bool {
		return r.Backend == winner.Backend || repeatsUnsupported(r, unconfirmed)
	})
	slices.SortStableFunc(others, byCost)
	a.Rows = append([]result.Row{winner}, others...)
	for _, r := range a.Rows {
		isConfirmed := slices.ContainsFunc(confirmed, func(c result.Row) bool { return c.Backend == r.Backend })
		a.addCandidate(r, isConfirmed)
	}

	// A runtime is opened only once, so its set-up time plays no part in the choice.
	if !winner.UsesRuntime() {
		// A rival that ties with the winner would take the winner's place in the paybacks, and only confuse them.
		ties := func(r result.Row) bool {
			return r.Backend != winner.Backend && !isFasterPerRun(r, winner) && !isFasterPerRun(winner, r)
		}
		a.Paybacks = findPaybacks(slices.DeleteFunc(slices.Clone(confirmed), ties))
	}
	return a
}

// repeatsUnsupported reports whether row is for a backend with options, and is unsupported for the same reason as that
// backend without options. Such a row tells the user nothing new.
func repeatsUnsupported(row result.Row, rows []result.Row) bool {
	name := spec.Name(row.Backend)
	if row.Status != result.Unsupported || row.Backend == name {
		return false
	}
	return slices.ContainsFunc(rows, func(r result.Row) bool { return r.Backend == name && r.Reason == row.Reason })
}

func statusRank(r result.Row) int {
	return slices.Index([]result.Status{result.OK, result.Failed, result.Unsupported}, r.Status)
}

// simplestOfBest returns the row with the fewest options among those that cost about the same as the first. The rows
// must be sorted by cost.
func simplestOfBest(rows []result.Row, runs int) result.Row {
	optionCount := func(r result.Row) int { return strings.Count(r.Backend, "=") }
	simplest := rows[0]
	for _, r := range rows[1:] {
		// This tests the ratio and not the outcome, since a slower row can tie merely because its samples are noisy.
		closeToBest := search.Compare(rows[0], r, runs).Ratio <= 1+verdict.MinEffect
		if closeToBest && optionCount(r) < optionCount(simplest) {
			simplest = r
		}
	}
	return simplest
}

// addCandidate compares a row with the winner, and updates Ties and RunnerUp. Rows must be added in order of cost.
func (a *Advice) addCandidate(row result.Row, confirmed bool) {
	winner := a.Rows[0]
	c := Candidate{Backend: row.Backend, Confirmed: confirmed}
	if row.Timing != nil {
		c.Verdict = new(search.Compare(winner, row, a.Runs))
	}

	switch {
	case c.Verdict == nil || row.Backend == a.Recommended:
	case c.Verdict.Outcome == verdict.Slower:
		c.Causes = findCauses(winner, row, a.Runs)
		if confirmed && a.Margin == nil {
			a.RunnerUp = row.Backend
			a.Margin = c.Verdict
		}
	case confirmed:
		a.Ties = append(a.Ties, row.Backend)
	}
	a.Candidates = append(a.Candidates, c)
}

// findPaybacks starts from the backend that is cheapest for a single run. It then repeatedly moves to the faster
// backend whose extra set-up time is repaid after the fewest runs.
func findPaybacks(rows []result.Row) (paybacks []Payback) {
	current := slices.MinFunc(rows, func(a, b result.Row) int { return cmp.Compare(search.Cost(a, 1), search.Cost(b, 1)) })
	for {
		next := current
		fewestRuns := math.Inf(1)
		for _, r := range rows {
			if !isFasterPerRun(r, current) {
				continue
			}
			breakEven := (search.SetUp(r) - search.SetUp(current)) / (current.Median - r.Median)
			if breakEven < fewestRuns {
				next = r
				fewestRuns = breakEven
			}
		}
		if next.Backend == current.Backend {
			return paybacks
		}

		paybacks = append(paybacks, Payback{Backend: next.Backend, Over: current.Backend, Runs: int(fewestRuns) + 1})
		current = next
	}
}

// isCheaper reports whether a costs significantly less than b, if that many runs share one set-up.
func isCheaper(a, b result.Row, runs int) bool {
	return search.Compare(a, b, runs).Outcome == verdict.Slower
}

// isFasterPerRun reports whether a is significantly faster than b, ignoring set-up time.
func isFasterPerRun(a, b result.Row) bool { return isCheaper(a, b, 0) }
