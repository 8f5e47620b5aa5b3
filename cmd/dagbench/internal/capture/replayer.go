package capture

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
)

// A replayer runs replays in a child process. Opening a GPU takes longer than most replays, so one child serves them all
// until one fails.
type replayer struct {
	// draftDir is where the draft is saved for the child to read, and outDir is where the child writes its outputs.
	draftDir, outDir string
	device           int
	timeout          time.Duration
	// env holds the child's extra environment variables.
	env []string
	// child is nil unless one is running.
	child *replayProcess
}

// run replays a draft once. It returns the contents of each buffer that may be written or is a result, with nil for the
// others, and the address of every buffer.
func (p *replayer) run(ctx context.Context, d *draft, s schedule, where placement) (dag.Memory, []uint64, error) {
	replays, err := p.replay(ctx, d, replayRequest{Schedule: s, Placement: where})
	if err != nil {
		return nil, nil, err
	}
	addresses, err := os.ReadFile(filepath.Join(p.outDir, addressesFile))
	return replays[0], dag.View[uint64](addresses), err
}

// replay completes a request, has the child carry it out, and returns the results of each replay.
func (p *replayer) replay(ctx context.Context, d *draft, request replayRequest) ([]dag.Memory, error) {
	var programStarts []uint64
	for _, extent := range d.programAddresses {
		programStarts = append(programStarts, extent[0])
	}
	err := cmp.Or(os.RemoveAll(p.outDir), os.Mkdir(p.outDir, 0o700),
		d.proof().SaveDraft(p.draftDir, filepath.Join(p.outDir, footprintsFile)),
		os.WriteFile(filepath.Join(p.outDir, programStartsFile), cuda.Bytes(programStarts), 0o600),
		p.start())
	if err != nil {
		return nil, err
	}

	request.RecordingDir = p.draftDir
	request.OutDir = p.outDir
	limited, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	if err := p.child.serve(limited, request); err != nil {
		p.stop()
		if limited.Err() != nil {
			err = fmt.Errorf("it took longer than %v; raise the limit with --timeout", p.timeout)
		}
		return nil, cmp.Or(ctx.Err(), err)
	}
	return readResults(p.outDir, d.Buffers)
}

// start starts this executable again as the child, unless one is running.
func (p *replayer) start() error {
	if p.child != nil {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self)
	cmd.Env = slices.Concat(os.Environ(), p.env, []string{fmt.Sprint(Variable, "=", p.device)})
	p.child, err = startReplayProcess(cmd)
	return err
}

// stop ends the child, if one is running.
func (p *replayer) stop() {
	if p.child != nil {
		p.child.kill()
		p.child = nil
	}
}

// A replayProcess is a running child. It reads requests from its standard input, and writes a byte to doneDescriptor
// after each. If one fails, it prints the error and exits.
type replayProcess struct {
	cmd      *exec.Cmd
	requests io.Writer
	done     *os.File
	output   lastOutput
}

func startReplayProcess(cmd *exec.Cmd) (_ *replayProcess, err error) {
	c := &replayProcess{cmd: cmd}
	cmd.Stdout = &c.output
	cmd.Stderr = &c.output
	c.requests, err = cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	done, childsEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c.done = done
	cmd.ExtraFiles = []*os.File{childsEnd}
	if err := cmp.Or(cmd.Start(), childsEnd.Close()); err != nil {
		return nil, errors.Join(err, done.Close())
	}
	return c, nil
}

// serve waits until the child has carried out a request. After an error, the child has ended.
func (c *replayProcess) serve(ctx context.Context, request replayRequest) error {
	stop := context.AfterFunc(ctx, func() { _ = c.cmd.Process.Kill() }) // It may have exited already.
	defer stop()
	_ = json.NewEncoder(c.requests).Encode(request) // This fails only if the child has exited, which the read finds.
	if _, err := c.done.Read(make([]byte, 1)); err == nil {
		return nil
	}
	exit := c.cmd.Wait()
	// The error message is the last line. Anything before it was printed by the kernels.
	lines := strings.Split(strings.TrimSpace(string(c.output)), "\n")
	return errors.New(cmp.Or(lines[len(lines)-1], fmt.Sprint(exit)))
}

// kill ends the child if it is still running. It holds nothing that needs a clean exit.
func (c *replayProcess) kill() {
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
	_ = c.done.Close()
}

// lastOutput is a writer that keeps only the end of what it is given, since kernels may print without limit.
type lastOutput []byte

func (o *lastOutput) Write(text []byte) (int, error) {
	const maxBytes = 1 << 16
	*o = append(*o, text...)
	*o = (*o)[max(len(*o)-maxBytes, 0):]
	return len(text), nil
}
