package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/dagbench/dagbench/harness/internal/memo"
	"github.com/dagbench/dagbench/harness/internal/verify"
	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/execute"
	"github.com/dagbench/dagbench/internal/measure/nvml"
	"github.com/dagbench/dagbench/internal/measure/search"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/plan/tune"
	"github.com/dagbench/dagbench/spec"
)

const (
	// A trial aims to end within trialTime, or within trialRuns runs of the default plan if that is longer.
	// Planning and compiling are not counted.
	trialTime = 2 * time.Second
	trialRuns = 16
	// trialSampleBudget is the Options.Budget of each plan in one round of a trial.
	trialSampleBudget = 10 * time.Millisecond
	// maxTrialTasks is the size of graph beyond which a dozen plans at once take too much time and memory.
	maxTrialTasks = 1 << 17
)

// A trialKey holds what a trial's choice depends on, besides the graph and the machine.
type trialKey struct {
	Backend         string
	Cold, HideCosts bool
	Changing        result.Change
	Measured        taskCosts
}

// A trialChoice is the outcome of a trial. It is cached as JSON.
type trialChoice struct {
	// Spec is the fastest spec, which may be the backend's name alone.
	Spec string
	// Failures has a warning for each of the other plans that failed.
	Failures []string
}

// chooseOptions gives a backend that was named without options the ones that are fastest for this graph. It runs a
// trial, unless the choice is cached. It leaves any other backend as it is.
func (m *measurement) chooseOptions(w *verify.Workspace, p *participant) error {
	b, ok := p.Backend.(*execute.Backend)
	if !ok || b.Bare == nil || m.SkipTrial || m.Once {
		return nil
	}
	if w.Graph.Len() > maxTrialTasks {
		p.note(fmt.Sprintf("a graph of more than %d tasks gets no trial", maxTrialTasks))
		return nil
	}

	start := time.Now()
	key := trialKey{Backend: b.Bare.Name, Cold: m.Cold, HideCosts: m.HideCosts, Changing: m.Changing, Measured: m.measuredCosts}
	choice, cached := memo.Get[trialChoice](m.memoOf(w), key)
	chosen, err := b.Bare.New(choice.Spec)
	if !cached || err != nil || spec.Name(choice.Spec) != b.Bare.Name {
		t := &trial{measurement: m, workspace: w, backend: b.Bare, planned: map[string]Entry{}}
		choice, err = t.run()
		if err != nil {
			return err
		}
		unreliable := choice.Failures != nil || nvml.Disturbed(w.Target.Device)
		memo.Put(m.memo, key, choice, unreliable)
		chosen, err = b.Bare.New(choice.Spec)
		if err != nil {
			return err
		}
	}

	p.Backend = chosen
	p.timing.Settled = choice.Spec
	p.warn(choice.Failures...)
	if choice.Spec != b.Bare.Name {
		p.note("a trial chose " + choice.Spec)
	}
	p.addHarnessPhase(result.TrialPhase, time.Since(start))
	return nil
}

// A trial is a short search for the fastest of one backend's plans. It verifies every run.
type trial struct {
	*measurement
	workspace *verify.Workspace
	backend   *execute.Bare
	search    search.Search
	// planned holds the entry of each spec that distinctEntries has kept.
	planned map[string]Entry
	// triedPlans lets distinctEntries recognise a spec that leads to a plan that was already tried.
	triedPlans []*plan.Plan
	// timeLimit is zero until the default plan has run once.
	elapsed, timeLimit time.Duration
}

// run searches from the default plan and the backend's other modes. It fails if the default plan does.
func (t *trial) run() (trialChoice, error) {
	name := t.backend.Name
	variants := search.Variants{New: t.backend.New, Traits: tune.TraitsOf(t.plannerGraph, t.workspace.Target.Device.SMs)}
	starts := append([]string{name}, variants.Modes(name)...)
	t.search = search.Search{
		Space:       search.Space{Starts: [][]string{starts}, Neighbours: variants.Neighbours},
		Screen:      t.screen,
		HasTimeLeft: func() bool { return t.elapsed < t.timeLimit },
		BeamRatio:   1.25,
		BeamWidth:   2,
	}
	best, err := t.search.Choose(t.ctx, name)
	if err != nil {
		return trialChoice{}, err
	}
	if row := t.search.Rows[name]; row.Status == result.Failed {
		return trialChoice{}, errors.New(row.Reason)
	}

	choice := trialChoice{Spec: best}
	for _, backend := range t.search.Reported {
		if row := t.search.Rows[backend]; row.Status == result.Failed {
			choice.Failures = append(choice.Failures, fmt.Sprintf("in the trial, %s failed: %s", backend, row.Reason))
		}
	}
	return choice, nil
}

// wasTimed reports whether an earlier round has timed a spec.
func (t *trial) wasTimed(backend string) bool { return t.search.Rows[backend].Timing != nil }

// screen runs one round of the trial. It compares the first spec with as many of the others as there is time for.
func (t *trial) screen(ctx context.Context, specs []string) (rows []result.Row, err error) {
	entries, err := t.distinctEntries(specs)
	if err != nil {
		return nil, err
	}
	if len(entries) == 1 && t.wasTimed(specs[0]) {
		return nil, nil
	}

	start := time.Now()
	round := &measurement{
		Case:         t.Case,
		Options:      Options{Budget: trialSampleBudget, CutoffRatio: search.CutoffRatio, Progress: t.Progress},
		ctx:          ctx,
		plannerGraph: t.plannerGraph,
		screening:    true,
		changing:     t.changing,
	}
	round.active, err = t.startAll(ctx, entries)
	if err == nil {
		round.sample(t.workspace)
	}
	for _, p := range round.active {
		p.fail(p.close())
	}
	t.elapsed += time.Since(start)
	if err != nil || ctx.Err() != nil {
		return nil, cmp.Or(err, ctx.Err())
	}

	for _, p := range round.active {
		rows = append(rows, p.finalRow())
	}
	return rows, nil
}

// startAll prepares the entries and runs each once, until time runs out or the first entry fails.
// The caller must close the participants, even if there is an error.
func (t *trial) startAll(ctx context.Context, entries []Entry) (started []*participant, err error) {
	w := t.workspace
	start := time.Now()
	for i, entry := range entries {
		// Each entry that has run once will run at least twice more.
		outOfTime := !t.wasTimed(entry.Name) && t.elapsed+3*time.Since(start) > t.timeLimit
		if ctx.Err() != nil {
			return started, nil //nolint:nilerr // The trial ends with what it has, and its caller reports the context's error.
		}
		if i > 0 && (outOfTime || !started[0].ok()) {
			break
		}

		t.progress("trying " + entry.Name)
		p := &participant{Entry: entry, onGPU: true, row: result.Row{Backend: entry.Name}}
		started = append(started, p)
		p.fail(p.prepare(w, t.plannerGraph))
		if p.ok() {
			p.fail(p.firstRun(w, false, w.Check))
		}
		if t.timeLimit == 0 {
			t.timeLimit = max(trialTime, time.Duration(trialRuns*p.timing.FirstRun)*time.Microsecond)
		}

		// A GPU fault is a sticky error, so every later plan would appear to fail too.
		if i > 0 && !p.ok() && w.Target.Device.Synchronize() != nil {
			return started, fmt.Errorf("in the trial, %s failed: %w", entry.Name, p.err)
		}
	}
	return started, nil
}

// distinctEntries returns an entry for each spec, with its plan made and compiled. After the first spec, it omits any that
// is unsupported, or whose plan has already been tried under another name.
func (t *trial) distinctEntries(specs []string) (kept []Entry, err error) {
	var unplanned []Entry
	for _, name := range specs {
		if _, planned := t.planned[name]; planned {
			continue
		}
		backend, err := t.backend.New(name)
		if err != nil {
			return nil, err
		}
		unplanned = append(unplanned, Entry{Name: name, Backend: backend})
	}

	t.progress("compiling for the trial of " + t.backend.Name)
	plans, errs := t.precompile(t.workspace.Target, unplanned)
	for i, entry := range unplanned {
		samePlan := func(tried *plan.Plan) bool { return reflect.DeepEqual(plans[i], tried) }
		if entry.Name != specs[0] && (errors.Is(errs[i], errors.ErrUnsupported) || slices.ContainsFunc(t.triedPlans, samePlan)) {
			continue
		}
		if plans[i] != nil {
			// Planning a recording can take hundreds of times as long as running it.
			entry.Backend.(*execute.Backend).Planned = plans[i]
			t.triedPlans = append(t.triedPlans, plans[i])
		}
		t.planned[entry.Name] = entry
	}

	for _, name := range specs {
		if entry, planned := t.planned[name]; planned {
			kept = append(kept, entry)
		}
	}
	return kept, nil
}
