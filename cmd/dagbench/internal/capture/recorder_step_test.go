package capture

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/dag"
)

func checkLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func (s standIn) testStepper(t *testing.T) {
	d := s.recordAndOpenWith(t, Program{Step: true}, "stepper:200")
	checkLines(t, append([]string{d.step.String(), d.Buffers[0].About}, d.report()...),
		"the step is iteration 3 of 200 (--launches=6:3)",
		"allocation 2 of the program, f32[16384]; first used as argument 0 of diffuse; swaps with alloc3_diffuse_arg1",
		"parameter diffuse_arg3, a float, seen from 0.1 to 0.2875: argument 3 of diffuse-0, argument 2 of decay-1",
		"parameter probe_arg3, 0 to 199: the offset of argument 2 of probe-2 (4x), argument 3 of probe-2",
		"buffers alloc2_diffuse_arg0 and alloc3_diffuse_arg1 swap: argument 0 of diffuse-0, argument 1 of diffuse-0, argument 0 of probe-2")

	// The graph must have the arguments of a step that was not recorded.
	g, err := s.graphOf(t, d).Fix([]dag.Arg{dag.Float(0.25), dag.Int(150)})
	must(t, err)
	diffuse := pack(g.Task(0).Launch.Args)
	probe := dag.View[uint32](pack(g.Task(2).Launch.Args))
	got := fmt.Sprint(dag.View[int32](diffuse)[4], dag.View[float32](diffuse)[5], probe[4], probe[6], g.Preds(1), g.Preds(2), d.Notes)
	if got != "16384 0.25 600 150 [] [0 1] []" {
		t.Errorf("got %s", got)
	}
}

// testOverrunSteps gives margins to some of the stepper's buffers, which must change nothing in what the user is told to do.
func (s standIn) testOverrunSteps(t *testing.T) {
	for _, m := range []margins{{before: 64}, {after: 1024}} {
		d := s.recordAndOpenWith(t, Program{Step: true}, "stepper:8")
		want := d.report()
		d.overruns = map[int]overrun{0: {margins: m}}
		d.addMargins()
		must(t, d.remake())
		checkLines(t, d.report(), want...)
		if d.Buffers[0].Bytes != d.Buffers[1].Bytes || d.Tasks[0].Launch.Pointers[0].Offset != d.Tasks[0].Launch.Pointers[1].Offset {
			t.Errorf("%+v: the buffers that swap have different margins: %s", m, pointersOf(d))
		}
	}
}

func (s standIn) testDecoder(t *testing.T) {
	d := s.recordAndOpenWith(t, Program{Step: true}, "decoder:8")
	lines := slices.Concat([]string{taskNames(d)}, d.report(), d.Notes)
	for i, line := range lines {
		lines[i], _, _ = strings.Cut(line, "attend-2")
	}
	checkLines(t, lines,
		"upload attend attend attend attend attend attend decay download",
		"parameter attend_arg0_at16, 1 to 8: the grid's x of attend-1, "+
			"the offset of argument 0 at byte 8 of attend-1 (32x-32), argument 0 at byte 16 (as i32) of attend-1, the grid's x of ",
		"parameter attend_arg0_at20, a float, seen from 0.1 to 0.333333: argument 0 at byte 20 (as f32) of attend-1, argument 0 at byte 20 (as f32) of ",
		"parameter attend_arg0_at24, a float, seen from 0.0714286 to 0.142857: argument 0 at byte 24 (as f64) of attend-1, argument 0 at byte 24 (as f64) of ",
		"buffer sent_to_alloc4 holds other data; write it before each run",
		"warning: these change from step to step, but cannot be parameters, and stay as recorded: the block's x of decay-7")
	s.graphOf(t, d)
}

// testPadding records a kernel whose results depend on the float and on the first integer of its struct.
func (s standIn) testPadding(t *testing.T) {
	const rate, size, counter = "padded_arg1 ", "padded_arg1_at4 ", "padded_arg1_at8 "
	for file, want := range map[string]string{
		"loops-bare": rate + counter + size + "[changes that no result depends on are taken for padding, and stay as recorded: 3 words, such as",
		"loops":      rate + counter + "padded_arg1_at16 " + size + "padded_arg1_at12 [warning: these change",
	} {
		d := s.recordAndOpenWith(t, Program{Step: true}, "padded:"+file)
		recorded := slices.Clone(d.Tasks[0].Launch.Arguments)
		d.dropPadding(func(schedule) (dag.Memory, error) {
			if !bytes.Equal(d.Tasks[0].Launch.Arguments[:16], recorded[:16]) {
				return dag.Memory{{9, 9, 9, 9}}, nil
			}
			return dag.Memory{d.Buffers[0].Final.Bytes}, nil
		})
		got := ""
		for _, p := range d.Parameters {
			got += p.Name + " "
		}
		got += fmt.Sprint(d.Notes)
		if !strings.HasPrefix(got, want) || len(d.report()) != len(d.Parameters) {
			t.Errorf("%s: got %s, want %s", file, got, want)
		}
		if !bytes.Equal(d.Tasks[0].Launch.Arguments, recorded) {
			t.Errorf("%s: the arguments were not restored", file)
		}
		must(t, d.Check())
	}
}

func (s standIn) testOtherSteps(t *testing.T) {
	times := func(n int, steps string) string { return strings.Repeat(steps+" ", n) }
	padded := func(word int) string { return fmt.Sprintf("launch:kernels:last:%d:8:0 ", word) }
	output := func(at int) string {
		return fmt.Sprintf("tensor:%d:64 launch:kernels:sum:0:0:%[1]d tensor:%[1]d:-64 ", at)
	}
	const tables = "allocate:0:64 allocate:512:64 allocate:1024:64 store:8:512 "
	for steps, want := range map[string]string{
		"write-value " + times(6, "zero add download"): "memset add download: []",
		times(12, "add") + times(30, "add zero copy"):  "add memset copy: []",
		times(6, "graph"):                    "add memset add: []",
		times(6, "next-host set-weight add"): "upload add: [buffer sent_to_weight holds other data",
		times(6, "managed add"):              "add: [buffer alloc4_add_arg0 is other memory; rebind it",
		tables + times(4, "send:0:512 batch:0:running send:0:1024 batch:0:running"):                  "stay as recorded: the data of upload-1",
		times(600, "upload") + times(6, "add zero"):                                                  "add memset: []",
		times(6, "copying-graph"):                                                                    "add copy: []",
		times(2, "add zero zero copy zero upload copy copy upload upload zero") + times(10, "graph"): "add memset add: []",
		"pinned " + times(4, "add download-to-x:0 add download-to-x:4"):                              "the offset of the destination of copy-1",
		"rotating:6": "[parameter rotate_arg1, a float, seen from 0.166667 to 1: argument 1 (as f32) of rotate-0]",
		"tagged:6":   "(as f32) of tagged-0 parameter tagged_arg1, ",
		// One iteration has an address where the others have none, as the padding of a struct may.
		tables + times(2, padded(3000)) + padded(512) + times(3, padded(3000)): "last: [] []",
		// Each iteration's output is allocated just before its first launch, at another address.
		"pytorch:lazy allocate:0:2048 tensor:0:64 zero:0:64 " + times(3, output(512)+output(1024)): "sum: [] []",
		"growing:6": "of decay-0] [warning: these change from step to step, but cannot be parameters, and stay as recorded: the grid's x of decay-0, argument 1",
		"managed " + times(6, "add sync host-write"): "[buffer alloc2_add_arg0 was managed or mapped; if the host changes it",
		"add child":                          "several processes",
		"add zero":                           "no sequence of launches repeats in the 1 that were seen",
		"sync":                               "made no launch",
		times(2, "zero add add-left copy"):   "only 2 times; let the program run for longer, or use --launches=2:2",
		times(6, "add add-left write-value"): "it calls cuStreamWriteValue32",
		"allocate:0:4096 " + times(3, "zero:0:8 add zero:0:8 add"): "memset add: []",
	} {
		d, _, err := s.record(t, Program{Step: true}, steps)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(taskNames(d), ": ", d.report(), d.Notes)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", steps, got, want)
		}
	}
}
