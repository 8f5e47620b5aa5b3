package capture

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/store"
	"github.com/dagbench/dagbench/internal/measure/reference"
	"github.com/dagbench/dagbench/internal/recording"
	"github.com/dagbench/dagbench/internal/recording/recordingtest"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// replayOnHost is a replayFunc that needs no GPU.
func (d *draft) replayOnHost(s schedule) (dag.Memory, error) {
	g, err := s.graph(d.proof())
	if err != nil {
		return nil, err
	}
	return recordingtest.Run(g, g.Order()), nil
}

// twice returns a repeatFunc that makes two replays.
func twice(run replayFunc) repeatFunc {
	return func() ([]dag.Memory, error) {
		first, firstErr := run(programOrder)
		second, secondErr := run(programOrder)
		return []dag.Memory{first, second}, errors.Join(firstErr, secondErr)
	}
}

// at returns an offset in buffer 0.
func at(offset int) recording.Place { return recording.Place{Offset: offset} }

func TestARelaxedDraftVerifiesInAnyOrder(t *testing.T) {
	separated := 0
	kept := 0
	rapid.Check(t, func(t *rapid.T) {
		d := &draft{Recording: recordingtest.Draw(t, 8)}
		must(t, errors.Join(d.reproduce(twice(d.replayOnHost)), d.relax(d.replayOnHost)))
		random := taskOrder(rapid.Uint64().Draw(t, "seed"))
		must(t, d.verify(d.replayOnHost, programOrder,
			schedule{Edges: recording.Needed, Order: random}, schedule{Edges: recording.Observed, Order: random}))
		if notes := fmt.Sprint(d.Notes); strings.Contains(notes, "did not give enough") || strings.Contains(notes, "proved edges") {
			t.Fatal(d.Notes)
		}
		if d.Separate {
			separated++
			kept += len(d.Kept)
		}
	})
	if separated == 0 || kept == 0 {
		t.Errorf("%d drafts had separate temporaries, with %d ranges kept; want some of each", separated, kept)
	}
}

func TestARepeatedStepCannotPassByDoingNothing(t *testing.T) {
	// The task writes bytes 32 to 52, which the observer would see as the whole sector from 32 to 64.
	d := &draft{Recording: recordingtest.Program([]int{96}, recordingtest.Mix(at(0), at(32), 40))}
	launch := d.Tasks[0].Launch
	launch.Arguments[16] = 20
	launch.Reads[0].To = 32
	launch.Writes[0].To = 64

	// The buffer starts with the results of an earlier run.
	got, _ := d.replayOnHost(programOrder)
	d.Buffers[0].Initial = recording.DataOf(got[0])
	d.Buffers[0].Final = recording.DataOf(got[0])
	if err := d.pruneResults(); !errors.Is(err, errNothingToVerify) {
		t.Errorf("before poisoning: got %v", err)
	}

	must(t, errors.Join(d.relax(d.replayOnHost), d.pruneResults(), d.verify(d.replayOnHost, programOrder)))
	if !slices.Equal(d.Buffers[0].Initial.Bytes, got[0]) || d.Buffers[0].Poisoned.IsZero() {
		t.Fatal("the poison must be kept apart from the true initial contents")
	}
	for i, b := range d.Buffers[0].Poisoned.Bytes {
		poisoned := b != got[0][i]
		written := 32 <= i && i < 52
		if poisoned != written {
			t.Errorf("byte %d starts as %d and ends as %d", i, b, got[0][i])
		}
	}
}

func TestObservationsThatMissAnAccessAreNotReliedOn(t *testing.T) {
	d := &draft{Recording: recordingtest.Program([]int{96},
		recordingtest.Mix(at(0), at(32), 32),
		recordingtest.Mix(at(32), at(64), 32))}
	d.Tasks[1].Launch.Reads = nil
	must(t, d.relax(d.replayOnHost))
	if !d.Tasks[1].Launch.Unseen || !strings.Contains(fmt.Sprint(d.Notes), "does not rely on them") {
		t.Errorf("notes: %q", d.Notes)
	}
}

func TestKernelsThatLeaveTheirTensorsKeepTheirOrder(t *testing.T) {
	// The first launch writes on into the second tensor, unobserved.
	tensors := []recording.Tensor{{Range: recording.Range{To: 32}}, {Range: recording.Range{From: 32, To: 96}}}
	first := recordingtest.Mix(recording.Place{Tensor: 1}, recording.Place{Tensor: 1}, 64)
	second := recordingtest.Mix(recording.Place{Offset: 32, Tensor: 2}, recording.Place{Offset: 64, Tensor: 2}, 32)
	r := recordingtest.ProgramWithTensors([]int{96}, tensors, first, second)
	r.Modules = append(r.Modules, r.Modules[0])
	first.Launch.Module = 1
	first.Launch.Reads = nil
	first.Launch.Writes = nil
	d := &draft{Recording: r}
	must(t, d.relax(d.replayOnHost))
	if !strings.Contains(fmt.Sprint(d.Notes), "every kernel keeps the recorded order") {
		t.Errorf("notes: %q", d.Notes)
	}
}

func TestReplaysMayDifferOnlyByRoundingOrAddresses(t *testing.T) {
	const (
		address = 0x7f0000000000
		differs = "differs from the program"
	)
	floats := func(x float32) []byte { return cuda.Bytes([]float32{1e30, x, 2.5, 3}) }
	words := func(x ...uint64) []byte { return cuda.Bytes(x) }
	for _, c := range []struct {
		name string
		// program is the program's result. Replays alternate between the other two.
		program, even, odd []byte
		want               string
	}{
		{"rounding varies", floats(1.1), floats(1.1000001), floats(1.100001), "compared as f32"},
		{"always the same error", floats(1.1), floats(1.1000001), floats(1.1000001), differs},
		{"a large error", floats(1.1), floats(1.1), floats(-9), differs + ": w"},
		{"integers vary", words(5, 1), words(6, 1), words(5, 1), differs},
		{"large integers vary", words(5000, 1), words(5001, 1), words(5000, 1), differs},
		{"addresses", words(address+8, 1), words(address<<1, 1), words(address<<1, 1), "leaves addresses in buffer x"},
		{"addresses and data", words(address+8, 1), words(address<<1, 2), words(address<<1, 2), differs},
	} {
		b := recording.Buffer{Name: "x", Bytes: 16, Space: "device", Final: recording.DataOf(c.program)}
		d := &draft{
			Recording:        &recording.Recording{Buffers: []recording.Buffer{b}},
			programAddresses: []addressRange{{address, address + 64}},
		}
		err := d.reproduce(func() ([]dag.Memory, error) { return []dag.Memory{{c.even}, {c.odd}}, nil })
		got := fmt.Sprint(err, d.Notes)
		if !strings.Contains(got, c.want) || (err != nil) != strings.HasPrefix(c.want, differs) {
			t.Errorf("%s: got %s; want %q", c.name, got, c.want)
		}

		// Neither a large element nor an address may hide an error beside it.
		for _, wrong := range [][]byte{floats(1.101), slices.Concat(c.program[:8], words(2))} {
			if d.checkResults(dag.Memory{wrong}) == nil {
				t.Errorf("%s: %+v passes a wrong result", c.name, d.Buffers[0])
			}
		}
	}
}

func TestEveryReplayOfAChildReachesItsParent(t *testing.T) {
	r := recordingtest.Program([]int{32, 32}, recordingtest.Mix(at(0), at(0), 32))
	g, err := programOrder.graph(r.Prove())
	must(t, err)
	dir := t.TempDir()
	results := newResultWriter(dir, r)
	var want []dag.Memory
	for _, firstByte := range []byte{1, 2, 1, 3, 2} {
		m := reference.Inputs(g, 0)
		m[0][0] = firstByte
		if firstByte == 2 {
			m[0] = r.Buffers[0].Final.Bytes
		}
		want = append(want, m)
		must(t, results.save(store.OnHost(g, m)))
	}
	got, err := readResults(dir, r.Buffers)
	if err != nil || !reflect.DeepEqual(got, want) || results.savedBytes != 32 {
		t.Errorf("got %v and %v, from %d more bytes; want %v", got, err, results.savedBytes, want)
	}
}

func TestObservedAddressesBecomeRangesOfBuffers(t *testing.T) {
	r := recordingtest.Program([]int{1 << 14, 40}, recordingtest.Mix(at(0), at(32), 8), recordingtest.Mix(at(0), at(32), 8))
	d := &draft{Recording: r, hasDeviceVariables: map[int]bool{0: true}}
	addresses := []uint64{50000, 1000}
	var strided []string
	for i := range 100 {
		strided = append(strided, fmt.Sprintf("[%d,%d]", 50000+64*i, 50032+64*i))
	}
	log := `{"symbol":"mix","reads":[[1000,1064],[7,8]],"writes":[[50000,50032]]}
		{"symbol":"the driver's memset"}
		{"symbol":"mix","writes":[` + strings.Join(strided, ",") + `,[60000,60032]]}`

	err := d.addObservations(strings.NewReader(log[:len(log)/20]), addresses)
	if err == nil || d.Tasks[0].Launch.ReadsVariables {
		t.Errorf("a truncated log gave %v", err)
	}
	must(t, d.addObservations(strings.NewReader(log), addresses))

	// The first launch's read is clipped to its buffer, and address 7 counts as a variable.
	first := d.Tasks[0].Launch
	readsOK := slices.Equal(first.Reads, []recording.Range{{Buffer: 1, To: 40}}) && first.ReadsVariables
	writesOK := slices.Equal(first.Writes, []recording.Range{{To: 32}}) && !first.WritesVariables
	if !readsOK || !writesOK {
		t.Errorf("got %+v", first)
	}

	if !first.Outside || d.Tasks[1].Launch.Outside {
		t.Error("the first launch, and only that, reads a buffer that it is not given")
	}

	// The second launch's strided writes merge into one range, which also counts as a read.
	second := d.Tasks[1].Launch
	merged := recording.Range{To: 64*99 + 32}
	readsOK = slices.Equal(second.Reads, []recording.Range{merged})
	writesOK = slices.Equal(second.Writes, []recording.Range{merged, {From: 10000, To: 10032}})
	if !readsOK || !writesOK {
		t.Errorf("got %+v", second)
	}
}
