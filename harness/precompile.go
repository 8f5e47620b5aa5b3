package harness

import (
	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/execute"
	"github.com/dagbench/dagbench/internal/host/parallel"
	"github.com/dagbench/dagbench/internal/plan"
)

// precompile plans for all the entries in parallel, and compiles each distinct module once, into the toolkit's cache.
// It returns each entry's plan, which is nil if the backend has no planner, and its error in planning. Any error recurs
// when the entry is prepared.
func (m *measurement) precompile(target backends.Target, entries []Entry) (plans []*plan.Plan, errs []error) {
	plans = make([]*plan.Plan, len(entries))
	errs = make([]error, len(entries))
	parallel.Ranges(len(entries), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			if b, ok := entries[i].Backend.(*execute.Backend); ok {
				plans[i], _, errs[i] = b.MakePlan(m.plannerGraph, execute.FactsOf(target), func() (*cuda.Toolkit, error) {
					return target.Toolkit, nil
				})
			}
		}
	})

	var codes []plan.Code
	seen := map[string]bool{}
	for _, p := range plans {
		if p != nil && !seen[p.Code.Text] {
			seen[p.Code.Text] = true
			codes = append(codes, p.Code)
		}
	}

	parallel.Ranges(len(codes), func(lo, hi int) {
		for _, code := range codes[lo:hi] {
			_, _ = code.Compile(target.Toolkit)
		}
	})
	return plans, errs
}
