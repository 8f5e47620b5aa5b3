package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/plain"
	"github.com/dagbench/dagbench/internal/worker"
	"github.com/dagbench/dagbench/report"
)

// defaultSuite is short enough for the cpu backend too.
var defaultSuite = []string{
	"chain:steps=1000",
	"stencil_1d:width=32,steps=100",
	"hetero:width=64,steps=10,iters=50",
	"layered:layers=8,width=128,long=2",
	"interp:points=20000,grid=256",
}

type runner struct {
	backends, workloads []string
	job                 worker.Job
	pool                worker.Pool
	in                  *input
	out                 *output
}

func runCommand() *cobra.Command {
	r := &runner{}
	cmd := &cobra.Command{
		Use:   "run [SPEC|FILE]...",
		Short: "Verify and time workloads on backends",
		Example: "  dagbench run\n" +
			"  dagbench run --backend=dynpar --backend=fused --workload=stencil_1d:width=128\n" +
			"  dagbench run --backend=all --workload=graph.dot --out=results.csv",
		RunE: r.run,
	}
	r.in, r.out = addInputFlags(cmd), addOutputFlags(cmd, report.Formats()...)
	f := cmd.Flags()
	f.StringArrayVarP(&r.backends, "backend", "b", nil, "a backend `SPEC`, or all; may be repeated (default: every one available)")
	f.StringArrayVarP(&r.workloads, "workload", "w", nil, "a workload `SPEC` or file; may be repeated (default: a short suite)")
	f.Uint64Var(&r.job.Seed, "seed", 1, "seed of the input data")
	f.IntVar(&r.job.Samples, "samples", 0, "timed runs for each row (default: until the interval is tight or the budget spent)")
	f.DurationVar(&r.job.Budget, "budget", time.Second, "time for sampling each row")
	f.BoolVar(&r.job.Trace, "trace", true, "make the traced run, which gives achieved occupancy and checks the order of tasks")
	f.BoolVar(&r.job.Bound, "bound", true, "time each task alone, for the lower bound")
	f.StringVar(&r.job.SaveDir, "save", "", "write the workload's verified output buffers to `DIR`, as .npy")
	f.IntVar(&r.pool.Device, "device", 0, "number of the GPU")
	f.DurationVar(&r.pool.Timeout, "timeout", 2*time.Minute, "fail a row whose compilation, reference or run takes longer")
	return cmd
}

// check finds every fault in the flags and workloads before any is measured, and counts their tasks.
func (r *runner) check(stderr io.Writer) (tasks []int, err error) {
	if r.job.Samples < 0 || r.pool.Device < 0 || r.job.Budget <= 0 || r.pool.Timeout <= 0 {
		return nil, errors.New("--samples and --device cannot be negative, and --budget and --timeout must be above zero")
	}
	if r.backends, err = expandBackends(r.backends); err != nil {
		return nil, err
	}
	if err := cmp.Or(r.out.check(), r.in.check(r.workloads)); err != nil {
		return nil, err
	}
	for _, workload := range r.workloads {
		g, _, err := r.in.load(workload)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, g.Len())
		for _, note := range g.Notes() {
			// A table on standard output shows them anyway.
			if r.out.format != "table" || r.out.path != "" {
				fmt.Fprintln(stderr, plain.Line(workload+": "+note))
			}
		}
	}
	if r.job.SaveDir == "" {
		return tasks, nil
	}
	if len(r.workloads) != 1 {
		return nil, errors.New("--save takes exactly one workload")
	}
	if err := os.MkdirAll(r.job.SaveDir, 0o755); err != nil {
		return nil, fmt.Errorf("--save: %w", err)
	}
	return tasks, checkWritable("--save", r.job.SaveDir)
}

// start starts the worker. Only when no backend was named may the host stand in for a missing GPU.
func (r *runner) start(ctx context.Context, cmd *cobra.Command) error {
	if len(r.backends) > 0 {
		if !slices.ContainsFunc(r.backends, worker.NeedsGPU) {
			r.pool.Device = -1
		}
		if err := r.pool.Start(ctx); err != nil {
			return err
		}
		return checkToolkit(r.backends)
	}
	err := r.pool.Start(ctx)
	if errors.Is(err, cuda.ErrUnavailable) && !cmd.Flags().Changed("device") {
		fmt.Fprintf(cmd.ErrOrStderr(), "%v\nRunning the cpu backend only.\n", err)
		r.backends, r.pool.Device = []string{"cpu"}, -1
		return r.pool.Start(ctx)
	}
	for _, b := range dagbench.Backends() {
		if lack := checkToolkit([]string{b.Name}); lack == nil {
			r.backends = append(r.backends, b.Name)
		} else if err == nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "Leaving out %v\n", lack)
		}
	}
	return err
}

func (r *runner) run(cmd *cobra.Command, args []string) error {
	if r.workloads = append(r.workloads, args...); len(r.workloads) == 0 {
		r.workloads = defaultSuite
	}
	tasks, err := r.check(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	write, err := report.WriterFor(r.out.format)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	progress := newProgress(cmd.ErrOrStderr(), len(r.workloads))
	r.pool.Progress, r.pool.Log = progress.activity, cmd.ErrOrStderr()
	defer r.pool.Close()
	if err := r.start(ctx, cmd); err != nil {
		return failed(err)
	}

	file := &result.File{SchemaVersion: result.SchemaVersion, Rows: []result.Row{}}
	r.job.Backends, r.job.Files = r.backends, r.in.files
	for i := 0; i < len(r.workloads) && err == nil; i++ {
		var rows []result.Row
		r.job.Workload = r.workloads[i]
		progress.begin(i, r.job.Workload)
		rows, err = r.pool.Measure(ctx, r.job, tasks[i])
		file.Rows = append(file.Rows, rows...)
	}
	progress.end()
	file.Environment = r.pool.Environment
	file.Environment.Seed = r.job.Seed
	if err != nil {
		err = fmt.Errorf("interrupted, with %d of %d rows finished", len(file.Rows), len(r.workloads)*len(r.backends))
	}
	return failed(cmp.Or(r.out.write(func(w io.Writer) error { return write(w, file) }), err, firstFailure(file.Rows)))
}

func firstFailure(rows []result.Row) error {
	bad := slices.DeleteFunc(slices.Clone(rows), func(r result.Row) bool { return r.Status != result.Failed })
	if len(bad) == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d rows failed; the first is %s on %s: %s", len(bad), len(rows), bad[0].Workload, bad[0].Backend, bad[0].Reason)
}
