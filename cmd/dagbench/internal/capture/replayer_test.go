package capture

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/dagbench/dagbench/internal/recording"
	"github.com/dagbench/dagbench/internal/recording/recordingtest"
	"github.com/dagbench/dagbench/internal/testenv"
	"github.com/dagbench/dagbench/internal/testenv/fakegpu"
)

func TestARequestLeavesNothingOnTheGPU(t *testing.T) {
	r := recordingtest.Program([]int{64}, recording.Task{Memset: &recording.Memset{Bytes: 8, Value: 1}})
	request := replayRequest{Schedule: programOrder, Repeat: true, RecordingDir: t.TempDir(), OutDir: t.TempDir()}
	must(t, r.Prove().SaveDraft(request.RecordingDir, filepath.Join(request.OutDir, footprintsFile)))
	must(t, os.WriteFile(filepath.Join(request.OutDir, programStartsFile), nil, 0o600))

	gpu := fakegpu.Large()
	device, err := gpu.Open()
	must(t, err)
	s := &session{device: device, toolkit: testenv.Toolkit(t)}
	must(t, device.Do(func() error { return s.serve(request) }))
	must(t, device.Close())
	gpu.RequireClean(t)
	if replays, err := readResults(request.OutDir, r.Buffers); len(replays) < 4 || len(replays[3][0]) != 64 {
		t.Errorf("got %v, %v", replays, err)
	}
}

func TestAReplayProcessServesRequestsUntilOneFails(t *testing.T) {
	c, err := startReplayProcess(exec.Command("sh", "-c",
		`for i in 1 2; do read -r request; echo from a kernel; printf . >&3; done; read -r request; echo a fault >&2; exit 1`))
	must(t, err)
	defer c.kill()
	for i, want := range []string{"<nil>", "<nil>", "a fault"} {
		if err := c.serve(t.Context(), replayRequest{}); fmt.Sprint(err) != want {
			t.Errorf("request %d: got %v, want %s", i, err, want)
		}
	}
}

func TestAReplayProcessThatHangsIsKilled(t *testing.T) {
	c, err := startReplayProcess(exec.Command("sleep", "600"))
	must(t, err)
	defer c.kill()
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if err := c.serve(ctx, replayRequest{}); fmt.Sprint(err) != "signal: killed" {
		t.Errorf("got %v", err)
	}
}
