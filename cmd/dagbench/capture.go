package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dagbench/dagbench/cmd/dagbench/internal/capture"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/recording"
	"github.com/dagbench/dagbench/internal/text/plain"
	"github.com/dagbench/dagbench/internal/text/textfile"
)

// A programExit makes dagbench exit with the non-zero status of the program that it recorded.
type programExit struct {
	status int
	// err is dagbench's own error, if it had one too.
	err error
}

func (e programExit) Error() string { return fmt.Sprint("exit status ", e.status) }

func captureCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "capture --out=DIR [--] PROGRAM [ARG]...",
		Short: "Record a region of a CUDA program as a workload",
		Long: `Run an unchanged CUDA program, C++ or Python, and record one region of it as a workload.

The recording holds the region's kernels, copies and data, and the dependencies that
its reads and writes imply. Give its folder to any command that takes a workload.
The region runs from cudaProfilerStart to cudaProfilerStop, or is the whole run if the
program calls neither; --step, --nvtx and --launches choose another. The program's
output and exit status are passed through.`,
		Example: `  dagbench capture --out=step -- python model.py
  dagbench capture --out=step --step -- ./simulate
  dagbench capture --out=step --nvtx=forward -- ./train --epochs=1
  dagbench advise step`,
		Args: cobra.MinimumNArgs(1),
	}

	var program capture.Program
	f := cmd.Flags()
	f.SetInterspersed(false) // flags after the program's name belong to the program
	f.StringVar(&program.Out, "out", "", "write the recording to the folder `DIR` (required)")
	f.BoolVar(&program.Step, "step", false, "find the program's main loop, record one iteration, and make parameters of what changes")
	f.StringVar(&program.NVTX, "nvtx", "", "record the first NVTX range with this `NAME`")
	f.Func("launches", "record the kernel and CUDA graph launches `FIRST:COUNT`, counting from 0",
		func(text string) (err error) {
			program.First, program.Count, err = parseLaunches(text)
			return err
		})
	f.IntVar(&program.Device, "device", 0, "index of the GPU that replays the recording to verify it")
	f.DurationVar(&program.Timeout, "timeout", 2*time.Minute, "give up if one replay takes longer than this")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	cmd.MarkFlagsMutuallyExclusive("step", "nvtx", "launches")

	cmd.RunE = func(_ *cobra.Command, args []string) error {
		program.Command = args
		return runCapture(cmd, program)
	}
	return cmd
}

// parseLaunches parses the FIRST:COUNT of --launches.
func parseLaunches(text string) (first, count int, err error) {
	firstText, countText, _ := strings.Cut(text, ":")
	first, firstErr := strconv.Atoi(firstText)
	count, countErr := strconv.Atoi(countText)
	if firstErr != nil || countErr != nil || first < 0 || count < 1 || count > recording.MaxTasks {
		return 0, 0, fmt.Errorf("it needs a first launch and a count of up to %d, such as 100:20", recording.MaxTasks)
	}
	return first, count, nil
}

func runCapture(cmd *cobra.Command, program capture.Program) error {
	outAsTyped := program.Out
	if err := checkCapture(&program); err != nil {
		return err
	}
	toolkit, err := toolkitForDevice(program.Device)
	if err != nil {
		return err
	}

	notify := func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), "dagbench:", plain.Text(text)) }
	program.Stdin = cmd.InOrStdin()
	program.Stdout = cmd.OutOrStdout()
	program.Stderr = cmd.ErrOrStderr()
	program.Progress = notify

	// The heap is mostly a few large buffers, which are cheap to collect and would otherwise take twice their size.
	defer debug.SetGCPercent(debug.SetGCPercent(20))

	ctx, stop := interruptible(cmd.Context())
	defer stop()
	recorded, status, err := program.Run(ctx, toolkit)
	if errors.Is(err, context.Canceled) {
		err = errInterrupted
	}

	if err == nil {
		for _, note := range recorded.Notes {
			notify(note)
		}
		notify(fmt.Sprintf("recorded and verified %s. For advice:\n  dagbench advise %s",
			textfile.Count(len(recorded.Tasks), "task"), shellQuote(workloadArgument(outAsTyped))))
	}
	if status != 0 {
		return programExit{status, err}
	}
	return asFailure(err)
}

// checkCapture validates the flags before the program runs, and resolves program.Out to an absolute path.
func checkCapture(program *capture.Program) (err error) {
	out := program.Out
	if out == "" || program.Device < 0 || program.Timeout <= 0 {
		return errors.New("--out needs a folder, --device cannot be negative, and --timeout must be above zero")
	}

	// The path must be absolute because the program may change its working directory. Symbolic links are resolved so
	// that the recording replaces a link's target and not the link.
	program.Out, err = filepath.Abs(out)
	if err != nil {
		return err
	}
	if target, err := filepath.EvalSymlinks(program.Out); err == nil {
		program.Out = target
	}

	_, lookErr := exec.LookPath(program.Command[0])
	return cmp.Or(lookErr, recording.Replaceable(program.Out), checkWritable("--out="+out, filepath.Dir(program.Out)))
}

// toolkitForDevice finds a toolkit that suits the GPU with that index and its driver.
func toolkitForDevice(index int) (*cuda.Toolkit, error) {
	device, err := cuda.Describe(index)
	if err != nil {
		return nil, err
	}
	return cuda.FindToolkitFor(device.Arch, cuda.DriverVersion())
}
