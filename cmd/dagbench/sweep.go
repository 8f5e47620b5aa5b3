package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/cmd/dagbench/internal/sweep"
	"github.com/dagbench/dagbench/cmd/dagbench/internal/worker"
	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/plain"
	"github.com/dagbench/dagbench/report"
	"github.com/dagbench/dagbench/spec"
	"github.com/dagbench/dagbench/workloads"
)

type sweeper struct {
	*bench
	workloads, axes []string
	fresh           bool
	plan            *sweep.Plan
	// tasks counts each point's.
	tasks []int
}

func sweepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sweep SPEC|FILE... --vary=KEY=VALUES",
		Short: "Measure along axes of options, and find where the winner changes and each backend's METG",
		Example: "  dagbench sweep stencil_1d:width=128 --vary=iters=1..16384x4\n" +
			"  dagbench sweep stencil_1d --vary=width=1,32,1024 --vary=iters=0..1000+250 --out=map.json\n" +
			"  dagbench sweep layered --backend=graphs --vary=group=1..256x4",
	}
	s := &sweeper{bench: newBench(cmd, report.Formats()...)}
	s.addRowFlags("every GPU backend available", 250*time.Millisecond)
	f := cmd.Flags()
	f.StringArrayVarP(&s.workloads, "workload", "w", nil, "a workload `SPEC` or file; may be repeated")
	f.StringArrayVar(&s.axes, "vary", nil, "an `AXIS` over an option, as KEY=1,2,4 or KEY=0..100+10 or KEY=1..4096x4; may be repeated")
	f.BoolVar(&s.fresh, "fresh", false, "measure again the points that an interrupted sweep had finished")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if s.workloads = append(s.workloads, args...); len(s.workloads) == 0 || len(s.axes) == 0 {
			return errors.New("a sweep needs a workload and an axis, as in: dagbench sweep stencil_1d --vary=iters=1..4096x4")
		}
		if err := s.checkAll(); err != nil {
			return err
		}
		return s.withWorker(len(s.plan.Workloads), true, s.run)
	}
	return cmd
}

// checkAll plans for the GPU backends if none is named, since it is not yet known which can run.
func (s *sweeper) checkAll() error {
	if err := s.check(s.workloads); err != nil {
		return err
	}
	backends := s.job.Backends
	if len(backends) == 0 {
		for _, b := range dagbench.Backends() {
			backends = append(backends, b.Name)
		}
		backends = slices.DeleteFunc(backends, isHost)
	}
	if err := s.makePlan(backends); err != nil {
		return err
	}
	// The last point tends to be the largest, and so the one to be refused.
	s.tasks = make([]int, len(s.plan.Workloads))
	for i, point := range slices.Backward(s.plan.Workloads) {
		g, _, err := s.in.load(point.Spec)
		if err != nil {
			return err
		}
		s.tasks[i] = g.Len()
	}
	return nil
}

func (s *sweeper) makePlan(backends []string) (err error) {
	ofWorkloads := sweep.Subjects{Specs: s.workloads, Options: map[string][]spec.Option{}}
	for _, w := range workloads.List() {
		ofWorkloads.Options[w.Name] = w.Options
	}
	ofBackends := sweep.Subjects{Specs: backends, Options: map[string][]spec.Option{}}
	for _, b := range dagbench.Backends() {
		ofBackends.Options[b.Name] = b.Options
	}
	if s.plan, err = sweep.NewPlan(ofWorkloads, ofBackends, s.axes); err == nil {
		_, err = expandBackends(sweep.Specs(s.plan.Backends))
	}
	return err
}

// journal returns that of the same sweep on the same machine, with the same files.
func (s *sweeper) journal() (sweep.Journal, error) {
	var contents [][]byte
	for _, path := range append(slices.Clone(s.workloads), s.job.Files.Costs) {
		if path != "" && worker.IsFile(path) {
			data, _ := os.ReadFile(path) // one that cannot be read fails its rows
			contents = append(contents, data)
		}
	}
	e := s.pool.Environment
	e.Time, e.Calibration = "", nil
	identity, err := json.Marshal(struct {
		Job         worker.Job
		Points      []string
		Contents    [][]byte
		Environment result.Environment
		Device      int
	}{s.job, sweep.Specs(s.plan.Workloads), contents, e, s.pool.Device})
	if err != nil {
		return "", err
	}
	return sweep.OpenJournal(identity)
}

// resume returns the rows of each point that is finished, and adopts their calibration.
func (s *sweeper) resume(journal sweep.Journal) [][]result.Row {
	points, rates, found := make([][]result.Row, len(s.plan.Workloads)), map[string]result.Rate{}, 0
	for i, point := range s.plan.Workloads {
		if f := journal.Read(point.Spec, s.job.Backends); f != nil {
			points[i], found = f.Rows, found+1
			maps.Copy(rates, f.Environment.Calibration)
		}
	}
	if found > 0 {
		s.tell("Resuming, with %d of %d points finished; --fresh starts again.", found, len(points))
		s.pool.UseRates(rates)
	}
	return points
}

func (s *sweeper) run(ctx context.Context) error {
	backends := s.job.Backends
	if !s.cmd.Flags().Changed("backend") && s.pool.Environment.GPU != nil {
		backends = slices.DeleteFunc(backends, isHost)
	}
	if err := s.makePlan(backends); err != nil {
		return err
	}
	s.job.Backends = sweep.Specs(s.plan.Backends)
	journal, err := s.journal()
	if err != nil {
		return fmt.Errorf("no folder to keep finished points in (set DAGBENCH_CACHE): %w", err)
	}
	if s.fresh {
		if err := journal.Clear(); err != nil {
			return err
		}
	}
	points := s.resume(journal)
	interrupted := s.measure(ctx, journal, points)
	rows := slices.Concat(points...)
	if err := s.writeRows(rows, interrupted); err != nil {
		return err
	}
	s.summarise(rows)
	return cmp.Or(firstFailure(rows), journal.Clear())
}

// measure fills in the missing points. One with a failed row is not kept, so that resuming tries it again.
func (s *sweeper) measure(ctx context.Context, journal sweep.Journal, points [][]result.Row) (err error) {
	for i, point := range s.plan.Workloads {
		if points[i] != nil {
			continue
		}
		s.job.Workload = point.Spec
		s.bar.begin(i, point.Spec)
		points[i], err = s.pool.Measure(ctx, s.job, s.tasks[i])
		if s.plan.Place(point, points[i]); len(points[i]) == len(s.job.Backends) && firstFailure(points[i]) == nil {
			if err := journal.Write(point.Spec, s.file(points[i])); err != nil {
				s.tell("%s could not be kept for resuming: %v", point.Spec, err)
			}
		}
		if err != nil {
			return fmt.Errorf("interrupted at point %d of %d; the same command resumes", i+1, len(points))
		}
	}
	return nil
}

// summarise prints the conclusions under a table, or else beside the results, which a program may be reading.
func (s *sweeper) summarise(rows []result.Row) {
	w := s.cmd.ErrOrStderr()
	if s.out.isPrintedTable() {
		w = s.cmd.OutOrStdout()
		fmt.Fprintln(w)
	}
	for _, line := range report.SweepFindings(s.file(rows)) {
		fmt.Fprintln(w, plain.Line(line))
	}
}
