package capture

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/cmd/dagbench/internal/inject/injecttest"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/recording"
)

func taskNames(d *draft) string {
	var names []string
	for _, t := range d.Tasks {
		names = append(names, strings.Split(t.Name, "-")[0])
	}
	return strings.Join(names, " ")
}

// graphOf returns the draft's graph, once its launches have been checked against their kernels.
func (s standIn) graphOf(t *testing.T, d *draft) *dag.Graph {
	t.Helper()
	b, err := d.proof().Builder(recording.Needed)
	must(t, err)
	g, err := b.Build()
	must(t, err)
	_, err = kernels.Compile(g, s.Toolkit, kernels.Options{Arch: 90})
	must(t, err)
	return g
}

// checkReplays checks that each program is recorded as the given tasks, and that they give its results in any order.
func (s standIn) checkReplays(t *testing.T, tasksBySteps map[string]string) {
	for steps, want := range tasksBySteps {
		d := s.recordAndOpen(t, steps)
		err := d.finishSimulated()
		if err != nil || taskNames(d) != want || strings.Contains(fmt.Sprint(d.Notes), "warning") {
			t.Errorf("%s: got %s, %v, with the notes %q; want %s", steps, taskNames(d), err, d.Notes, want)
			continue
		}
		must(t, d.Check())
		s.graphOf(t, d)
	}
}

func (s standIn) testLowering(t *testing.T) {
	const grids = "allocate:0:512 allocate:1024:512 count:0:512 "
	s.checkReplays(t, map[string]string{
		grids + "rectangle:1024:0":           "copy_rows",
		grids + "box:1024:0:16 box:1:1027:5": "copy_rows copy_rows",
		grids + "box:4:-1:12 box:-1:0:16":    "upload upload_rows download_rows download",
		grids + "fill:2":                     "memset_rows",

		"add set-weight swap add next-host set-weight swap add": "add upload add upload add",
		// The next run must not start with the second value.
		"set-weight add next-host set-weight swap add": "upload add upload add",

		"managed add sync host-write add":          "add upload add",
		"managed swap add swap sync host-fill add": "add upload add",
		"managed upload add download":              "upload add download",
		"managed swap add swap free-x":             "add",
		"add free free-x":                          "add",
		"add free":                                 "add",

		"updated-graph":    "add add add add add add add",
		"allocating-graph": "add add add add",
		"linear add":       "add",
	})
}

func (s standIn) testHostWrites(t *testing.T) {
	// Each upload is given as the bytes that it writes.
	for steps, want := range map[string]string{
		"managed swap add swap sync host-write add":             "[8:12]",
		"managed swap add swap sync host-rewrite add":           "[4:8]",
		"pinned add sync host-rewrite host-write add sync add":  "[4:12]",
		"pinned swap add sync swap add":                         "",
		"managed add sync swap zero swap host-rewrite sync add": "[4:8]",
		"registered add sync host-fill add":                     "[0:16]",
		"managed add sync host-rewrite start swap add sync add": "",
	} {
		d := s.recordAndOpen(t, steps)
		must(t, d.finishSimulated())
		got := ""
		for _, task := range d.Tasks {
			if c := task.Copy; c != nil {
				got += fmt.Sprintf("[%d:%d]", c.To.Offset, c.To.Offset+c.Bytes)
			}
		}
		if got != want {
			t.Errorf("%s: got the uploads %s, want %s", steps, got, want)
		}
	}
	if d := s.recordAndOpen(t, "managed swap add swap download free-x"); d.Buffers[1].Final.IsZero() {
		t.Error("managed memory is a result, even if it is freed and the region has a download")
	}
}

func (s standIn) testWriteWatch(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("stores are followed only on x86-64")
	}
	injecttest.Run(t, s.Tools, "g++", "-shared", "-fPIC", "-o", "libcrashes.so", "crashes.cpp")
	injecttest.Run(t, s.Tools, "g++", "-std=c++20", "-O1", "-Iinclude", "-isystem", s.Toolkit.HeaderDirs()[0],
		"-o", "write_watch", "write_watch.cpp")
	if got, err := s.Run(t.Context(), "./write_watch"); string(got) != "end\n" {
		t.Errorf("these were not followed: %s%v", got, err)
	}
}

func (s standIn) testStoredPointers(t *testing.T) {
	// The table is at 0, and the arrays are at 512 and 1024.
	const arrays = "allocate:0:256 allocate:512:64 allocate:1024:64 count:512:64 "
	const tensors = "pytorch:lazy allocate:0:2048 tensor:0:256 tensor:512:64 tensor:1024:64 count:512:64 "
	many := "allocate:0:256 "
	for i := range 20 {
		many += fmt.Sprintf("allocate:%d:16 store:%d:%[1]d ", 512+32*i, 8*i)
	}
	s.checkReplays(t, map[string]string{
		arrays + "store:0:512 store:8:1024 start batch:0:running":      "store_pointers batch",
		arrays + "store:16:528 store:24:1040 start batch:16:running":   "store_pointers batch",
		arrays + "store:0:512 store:8:1024 start batch:0:running-bare": "store_pointers batch",
		// These are relocated only once a replay has failed.
		arrays + "store:0:528 store:8:1040 start batch:0:running-bare":  "store_pointers batch",
		tensors + "store:0:512 store:8:1024 start batch:0:running-bare": "store_pointers batch",

		// The host changes only the low half of a pointer in managed memory.
		"managed:256:128 " + arrays + "store:256:512 store:264:1024 start rectangle:0:256 sync store:256:528 batch:256:running": "store_pointers copy_rows upload store_pointers batch",
		arrays + "send:0:512 send:8:1024 batch:0:running":                                                                       "upload store_pointers upload store_pointers batch",
		many + "start batch:136:running":                                                                                        "store_pointers store_pointers batch",
		"load:running:indirect set-target indirect":                                                                             "indirect",
		"load:running:indirect set-target start indirect":                                                                       "indirect",
	})

	// Junk that nothing follows is left alone.
	if d := s.recordAndOpen(t, tensors+"store:0:512 start launch:bare:sum:0:0:1024"); taskNames(d) != "sum" {
		t.Errorf("got %s", taskNames(d))
	}
}

func (s standIn) testLoweredEdges(t *testing.T) {
	const arrays = "allocate:0:256 allocate:512:64 allocate:1024:64 allocate:2048:64 "
	for steps, want := range map[string]string{
		// The memsets write the table's second target, and memory that it does not point to.
		arrays + "store:0:512 store:8:1024 start batch:0:running zero:1024:8 zero:2048:8": "[[] [0] [1] []]",
		// The rectangle covers 56 bytes.
		arrays + "start rectangle:0:128 zero:48:8 zero:64:8":                      "[[] [0] []]",
		arrays + "load:running:indirect set-target indirect swap add zero:2048:8": "[[] [0] []]",
		"add set-weight add": "[[] [0] [1]]",
	} {
		g := s.graphOf(t, s.recordAndOpen(t, steps))
		var preds [][]dag.TaskID
		for id := range dag.TaskID(g.Len()) {
			preds = append(preds, g.Preds(id))
		}
		if fmt.Sprint(preds) != want {
			t.Errorf("%s: got the predecessors %v, want %s", steps, preds, want)
		}
	}
}

func (s standIn) testBufferNames(t *testing.T) {
	d := s.recordAndOpen(t, "upload upload add download free")
	d.Tasks[2].Launch.Writes = []recording.Range{{Buffer: 1, To: 16}}
	must(t, d.finishSimulated())
	var got []string
	for _, b := range d.Buffers {
		got = append(got, fmt.Sprint(b.Name, " ", !b.Initial.IsZero(), " ", !b.Final.IsZero()))
	}
	want := []string{
		"alloc0_add_arg0 false true", "alloc1_add_arg1 false false",
		"sent_to_alloc0 true false", "sent_to_alloc0_2 true false", "received_from_alloc1 false true",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the buffers, and whether each is an input and an output, are %q", got)
	}
}

func (s standIn) testTensorNames(t *testing.T) {
	d := s.recordAndOpen(t, "pytorch:lazy allocate:0:1024 allocate:2048:1024 shaped:0:0 tensor:512:64 start "+
		"shaped:128:1 shaped:2048:0 launch:bare:sum:2048:0:128 launch:bare:sum:0:512:128")
	dir := t.TempDir()
	must(t, d.SaveNames(dir))
	got, err := os.ReadFile(filepath.Join(dir, recording.NamesFile))
	must(t, err)
	const want = `buffers:
  # allocation 3 of the program, a segment of PyTorch's cache; first used as argument 0 of sum
  #   at byte 0: float32[2,8]; first used as argument 0 of sum
  alloc3_sum_arg0_float32_2x8: alloc3_sum_arg0_float32_2x8
  # allocation 2 of the program, a segment of PyTorch's cache; first used as argument 1 of sum
  #   at byte 0: float32[2,8]; first used as argument 1 of sum
  #   at byte 128: bfloat16[32]; first used as argument 2 of sum
  #   at byte 512: 64 bytes; first used as argument 1 of sum
  alloc2_sum_arg1: alloc2_sum_arg1
`
	if !strings.HasSuffix(string(got), want) {
		t.Errorf("got:\n%s", got)
	}
}

// testRoles records a kernel that reads x and writes y, both of which are older than the region.
func (s standIn) testRoles(t *testing.T) {
	for _, c := range []struct {
		steps                string
		writes               int
		overwritten, scratch bool
	}{
		{"start add", 16, true, false},
		{"start add download", 16, true, true},
		{"start add download", 8, false, false},
		{"start download add", 16, false, false},
		{"swap managed swap start add download", 16, false, false},
	} {
		d := s.recordAndOpen(t, c.steps)
		l := d.Tasks[slices.IndexFunc(d.Tasks, func(t recording.Task) bool { return t.Launch != nil })].Launch
		x := l.Pointers[0].Buffer
		y := l.Pointers[1].Buffer
		l.Unseen = false
		l.Reads = []recording.Range{{Buffer: x, To: 16}}
		l.Writes = []recording.Range{{Buffer: y, To: c.writes}}
		must(t, d.finishSimulated())
		buffers := s.graphOf(t, d).Buffers()
		if b := buffers[y]; b.Overwritten != c.overwritten || b.Scratch != c.scratch || b.Fill == nil || !b.Output {
			t.Errorf("%s, writing %d bytes: y is %+v", c.steps, c.writes, b)
		}
		if b := buffers[x]; b.Overwritten || b.Scratch {
			t.Errorf("%s: x is %+v", c.steps, b)
		}
	}
}

func (s standIn) testOlderScratch(t *testing.T) {
	for steps, isInput := range map[string]bool{
		"start upload add":               false,
		"start add upload add":           true,
		"start download-to-x:4 add":      true,
		"swap start add swap upload add": true,
	} {
		d := s.recordAndOpen(t, steps)
		must(t, d.finishSimulated())
		x := d.Buffers[slices.IndexFunc(d.Buffers, func(b recording.Buffer) bool { return strings.HasPrefix(b.Name, "alloc0") })]
		if x.Initial.IsZero() == isInput {
			t.Errorf("%s: x is an input: %v", steps, !isInput)
		}
	}
}

func (s standIn) testDiagnoses(t *testing.T) {
	d := s.recordAndOpen(t, "add add add-pageable add")
	err := d.log.explain(d.finishSimulated())
	for _, want := range []string{"at launch 2, argument 0 of kernel add points to memory that is not recorded", "--launches=0:2"} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}

	// The observed replay ends in the second launch.
	d = s.recordAndOpen(t, "add zero add add")
	fault := errors.New("a fault")
	fails := func() ([]dag.Memory, error) { return nil, fault }
	err = d.settle(fails, func() error { return d.blameUnobserved(strings.NewReader(`{"symbol":"add"}`), fault) })
	if want := "at launch 1, task add-2 goes wrong: its replay fails: a fault"; fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}

	// The second launch gives another result, which is then downloaded.
	d = s.recordAndOpen(t, "add add download free")
	d.Tasks[1].Launch.Arguments[19]++
	d.Tasks[1].Launch.Writes = []recording.Range{{Buffer: 1, To: 16}}
	if err := d.finishSimulated(); !strings.HasPrefix(fmt.Sprint(err), "at launch 1, task add-1 goes wrong: its replay differs") {
		t.Errorf("got %v", err)
	}
}

func (s standIn) testEarlyLimit(t *testing.T) {
	var stderr strings.Builder
	p := s.program(Program{Stderr: &stderr}, "add add add add print")
	logs := t.TempDir()
	env := slices.Concat(s.env, p.recorderSettings(logs), []string{"DAGBENCH_CAPTURE_TASKS=3"})
	log, _, _, err := p.recordRegion(t.Context(), env, logs)
	must(t, err)
	if text := stderr.String(); !strings.Contains(text, "over the limit of 3 tasks") || !strings.HasSuffix(text, "\nmessage\n") {
		t.Errorf("the program printed %q", text)
	}
	if err := log.check(); !strings.Contains(fmt.Sprint(err), "--launches=0:3") {
		t.Errorf("got %v", err)
	}
}

func (s standIn) testWatchLimit(t *testing.T) {
	// The recorder may copy twice the limit on its data, which is 100 times this allocation.
	for waits, isRefused := range map[int]bool{100: false, 101: true} {
		p := s.program(Program{}, "managed:0:4000"+strings.Repeat(" launch:kernels:sum:0:0:0 sync", waits))
		logs := t.TempDir()
		env := slices.Concat(s.env, p.recorderSettings(logs), []string{"DAGBENCH_CAPTURE_BYTES=200000"})
		log, _, _, err := p.recordRegion(t.Context(), env, logs)
		must(t, err)
		if err := log.check(); (err != nil) != isRefused || isRefused && !strings.Contains(err.Error(), "it waits too often") {
			t.Errorf("%d waits: got %v", waits, err)
		}
	}
}
