// Package capture implements `dagbench capture`. It records one region of an unmodified CUDA program, and then replays
// the region to find and verify the dependencies between its tasks. docs/capture.md describes it for users.
//
// Start at [Program.Run]. The steps are:
//
//  1. Record. The driver loads the C++ library in recorder/ into the program. It writes a log, which log.go reads.
//     memory.go and ends.go find what each address in it refers to, and modules.go the code that ran. draft.go then
//     makes a draft recording, with buffers.go, streams.go, transfers.go, pointers.go, conditions.go and textures.go.
//     For --step, step.go chooses the region while the program runs, and changes.go, parameters.go and padding.go find
//     what differs between iterations.
//  2. Observe. A replay with the C++ library in observer/ shows which memory each kernel accesses (observe.go
//     and overruns.go).
//  3. Reproduce. Replays in the program's order must give the program's results (verify.go), and no kernel may be able
//     to follow an address of the program's (stale.go).
//  4. Reorder. Replays in other orders verify the edges that those accesses imply (relax.go).
//
// Replays run in a child process (replayer.go and replay.go). tools.go builds the two libraries from their embedded source.
// refusal.go and diagnose.go say where and why a region cannot be recorded.
package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dagbench/dagbench/cmd/dagbench/internal/inject"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/recording"
	"github.com/dagbench/dagbench/internal/text/textfile"
)

// A Program describes a program to record, and which region of it.
//
// By default the region runs from cudaProfilerStart to cudaProfilerStop, or is the whole run if the program never
// starts the profiler. Step, NVTX or Count selects another region.
type Program struct {
	// Command is the program and its arguments.
	Command []string
	// Out is the folder to write the recording to.
	Out string
	// Step makes the region one iteration of the program's main loop.
	Step bool
	// NVTX, unless empty, makes the region the first NVTX range with this name.
	NVTX string
	// Count, unless zero, makes the region that many launches of kernels and CUDA graphs, starting with launch number
	// First. Launches are numbered from 0.
	First, Count int
	// Device is the number of the GPU that replays the region.
	Device int
	// Timeout limits each replay.
	Timeout time.Duration

	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Progress is called with a description of each step as it starts. It must not be nil.
	Progress func(step string)
}

// Run runs the program, records its region and saves the recording in p.Out. The status is the program's exit status as
// a shell would report it. If Run returns no recording, p.Out is unchanged.
func (p Program) Run(ctx context.Context, toolkit *cuda.Toolkit) (r *recording.Recording, status int, err error) {
	// The working folder is on the same file system as Out, which has to have space for the recording anyway, and from
	// which the recording can be moved into place atomically.
	work, err := os.MkdirTemp(filepath.Dir(p.Out), ".dagbench-capture-")
	if err != nil {
		return nil, 0, err
	}
	defer func() { err = cmp.Or(ctx.Err(), err, os.RemoveAll(work)) }()

	t, err := newTools(toolkit, filepath.Join(work, "tools"))
	if err != nil {
		return nil, 0, err
	}
	p.Progress("building the recorder")
	env, err := t.buildRecorder(ctx, p.NVTX != "")
	if err != nil {
		return nil, 0, err
	}
	d, status, err := p.record(ctx, t, env, filepath.Join(work, "logs"))
	if err != nil {
		return nil, status, err
	}

	draftDir := filepath.Join(work, "draft")
	player := &replayer{draftDir: draftDir, outDir: filepath.Join(work, "replay"), device: p.Device, timeout: p.Timeout}
	defer player.stop()
	if err := p.analyse(ctx, d, t, player); err != nil {
		return nil, status, d.log.explain(err)
	}

	if err := cmp.Or(d.Save(draftDir), d.SaveNames(draftDir), ctx.Err(), recording.Replaceable(p.Out)); err != nil {
		return nil, status, err
	}
	if err := d.InheritNames(draftDir, p.Out); err != nil {
		p.Progress(fmt.Sprintf("warning: your changes to %s do not suit the new recording, and are now comments: %v", recording.NamesFile, err))
	}
	if p.Step {
		p.reportChanges(d)
	} else if hint := d.log.stepHint(); hint != "" {
		p.Progress(hint)
	}
	return d.Recording, status, replaceFolder(p.Out, draftDir)
}

// replaceFolder atomically moves the folder from to the path to. If a folder is there already, the two are exchanged.
func replaceFolder(to, from string) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_EXCHANGE)
	// EINVAL means that the file system cannot exchange.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.EINVAL) {
		return os.Rename(from, to)
	}
	return err
}

// record runs the program with the recorder, which the environment variables in env load, and returns the draft that
// its log describes. Each process of the program writes a log in a folder of its own under logsDir.
func (p Program) record(ctx context.Context, t *tools, env []string, logsDir string) (_ *draft, status int, err error) {
	if err := os.Mkdir(logsDir, 0o700); err != nil {
		return nil, 0, err
	}
	p.Progress("running the program")
	run := p.recordRegion
	if p.Step {
		run = p.recordStep
	}
	log, step, status, err := run(ctx, slices.Concat(env, p.recorderSettings(logsDir)), logsDir)
	if err == nil {
		err = log.check()
	}
	if err != nil {
		return nil, status, err
	}

	s, err := newSource(ctx, log, step, t)
	if err != nil {
		return nil, status, log.explain(err)
	}
	d, err := s.firstDraft()
	if err != nil {
		return nil, status, log.explain(err)
	}
	return d, status, nil
}

// recordRegion runs the program, and returns the log of the region that the recorder chose by itself.
func (p Program) recordRegion(ctx context.Context, env []string, logsDir string) (*processLog, *step, int, error) {
	status, err := p.runProgram(ctx, env)
	if err != nil {
		return nil, nil, status, err
	}
	log, err := chooseLog(logsDir)
	return log, nil, status, err
}

// recordStep runs the program, and returns its step with the log of one iteration.
func (p Program) recordStep(ctx context.Context, env []string, logsDir string) (*processLog, *step, int, error) {
	server, err := serveTraces(logsDir)
	if err != nil {
		return nil, nil, 0, err
	}
	status, runErr := p.runProgram(ctx, append(env, "DAGBENCH_CAPTURE_SOCKET="+server.socket))
	searches, err := server.finish()
	if err := cmp.Or(runErr, err, failureToStart(logsDir)); err != nil {
		return nil, nil, status, err
	}
	step, err := chooseStep(searches)
	if err != nil {
		return nil, nil, status, err
	}
	p.Progress(step.String())
	log, err := readLog(step.logDir)
	return log, step, status, err
}

// reportChanges tells the user what differs between the iterations of a step.
func (p Program) reportChanges(d *draft) {
	const maxLines = 30
	lines := d.report()
	if len(lines) > maxLines {
		lines = append(lines[:maxLines:maxLines], fmt.Sprintf("and %d more", len(lines)-maxLines))
	}
	if len(lines) == 0 {
		p.Progress("no parameter or buffer changes from one iteration to the next")
		return
	}
	p.Progress(fmt.Sprintf("these change from one iteration to the next; rename them in %s:\n  %s",
		recording.NamesFile, strings.Join(lines, "\n  ")))
}

// recorderSettings returns the environment variables that recorder/region.h reads.
func (p Program) recorderSettings(logsDir string) []string {
	var env []string
	set := func(name string, value any) { env = append(env, fmt.Sprintf("DAGBENCH_CAPTURE_%s=%v", name, value)) }
	set("FOLDER", logsDir)
	set("BYTES", recording.MaxBytes)
	set("TASKS", recording.MaxTasks)
	set("NVTX", p.NVTX)
	if p.Count > 0 {
		set("FIRST", p.First)
		set("COUNT", p.Count)
	}
	return env
}

// runProgram runs the program with extra environment variables. A non-zero exit status is not an error, but a signal
// is.
func (p Program) runProgram(ctx context.Context, env []string) (status int, err error) {
	cmd := exec.CommandContext(ctx, p.Command[0], p.Command[1:]...)
	cmd.Env = slices.Concat(os.Environ(), env)
	cmd.Stdin = p.Stdin
	cmd.Stdout = p.Stdout
	cmd.Stderr = p.Stderr
	// On cancellation, the program gets a chance to exit cleanly before it is killed.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second

	err = cmd.Run()
	if cmd.ProcessState == nil {
		// The program could not be started.
		return 0, err
	}
	status, signal := inject.ExitStatus(cmd.ProcessState)
	if signal != nil {
		return status, fmt.Errorf("the program was ended by a signal (%v), so nothing is recorded", signal)
	}
	return status, nil
}

// analyse replays the draft to verify it and to find its dependencies. It may replace the draft by another.
func (p Program) analyse(ctx context.Context, d *draft, t *tools, player *replayer) error {
	run := func(s schedule) (dag.Memory, error) {
		memory, _, err := player.run(ctx, d, s, reversed)
		return memory, err
	}
	repeat := func() ([]dag.Memory, error) {
		return player.replay(ctx, d, replayRequest{Schedule: programOrder, Placement: reversed, Repeat: true})
	}
	observerEnv := sync.OnceValues(func() ([]string, error) { return t.buildObserver(ctx, d.Arch) })
	observe := func() error {
		p.Progress("observing what each kernel reads and writes")
		env, err := observerEnv()
		if err != nil {
			return err
		}
		return observeReplay(ctx, d, env, filepath.Join(t.Dir, "accesses"), player)
	}

	p.Progress("replaying " + textfile.Count(len(d.Tasks), "task"))
	return d.finish(run, repeat, observe, p.Progress)
}

// finish is analyse, given the three ways to replay the draft.
func (d *draft) finish(run replayFunc, repeat repeatFunc, observe func() error, progress func(string)) error {
	for {
		if err := d.settleWithoutStaleAddresses(run, repeat, observe); err != nil {
			return err
		}
		d.dropPadding(run)
		progress("verifying other orders")
		if err := d.relax(run); err != nil {
			return err
		}
		if err := d.pruneResults(); !errors.Is(err, errNothingToVerify) {
			return err
		}
		if kept, err := d.keepFreedResults(); err != nil || !kept {
			return cmp.Or(err, errNothingToVerify)
		}
		if err := d.remake(); err != nil {
			return err
		}
	}
}

// settleWithoutStaleAddresses settles the draft, and relocates whatever address a kernel could follow on another input.
func (d *draft) settleWithoutStaleAddresses(run replayFunc, repeat repeatFunc, observe func() error) error {
	for {
		if err := d.settle(repeat, observe); err != nil {
			// A stale address is the better explanation, if a kernel is proved to follow it.
			proved, _ := d.findStaleUses(run)
			return cmp.Or(proved, err)
		}
		if isOutdated, err := d.removeStaleAddresses(run); err != nil || !isOutdated {
			return err
		}
		if err := d.remake(); err != nil {
			return err
		}
	}
}

// settle observes and reproduces the draft. Whenever that casts doubt on a guess, it replaces the draft by one that does
// not depend on the guess, and starts again.
func (d *draft) settle(repeat repeatFunc, observe func() error) error {
	isBeside := func(g guess) bool { return g.isBeside }
	for {
		var gaveUp bool
		// The observed accesses show which results may vary, so they come first.
		observeErr := observe()
		if err := d.reproduce(repeat); err != nil {
			gaveUp = d.giveUpGuesses(isBeside) || d.relocate(reachableAddresses) ||
				d.giveUpGuesses(func(guess) bool { return true }) || d.relocate(reachableWords)
			if !gaveUp {
				return d.diagnose(err, observeErr)
			}
		} else if observeErr != nil {
			d.note("warning: no accesses were observed: %v", observeErr)
			gaveUp = d.giveUpGuesses(isBeside)
		} else {
			gaveUp = d.giveUpGuesses(func(g guess) bool { return g.isDoubted }) || d.addMargins()
		}
		if !gaveUp {
			return nil
		}
		if err := d.remake(); err != nil {
			return err
		}
	}
}

// observeReplay replays the draft with the observer, which the environment variables in env load, and gives each launch
// the accesses that were seen. The observer writes its log at the given path, and needs a child process of its own.
func observeReplay(ctx context.Context, d *draft, env []string, path string, plain *replayer) error {
	// A GPU in exclusive mode admits only one process.
	plain.stop()
	player := *plain
	player.env = append(slices.Clip(env), "DAGBENCH_OBSERVE_LOG="+path)
	defer player.stop()
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	_, addresses, runErr := player.run(ctx, d, programOrder, inProgramOrder)
	log, err := os.Open(path)
	if err != nil {
		return err
	}
	if runErr != nil {
		return cmp.Or(d.blameUnobserved(log, runErr), log.Close())
	}
	return cmp.Or(d.addObservations(log, addresses), log.Close())
}
