package capture

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/recording"
)

func rangeText(r recording.Range) string { return fmt.Sprintf("%d[%d:%d]", r.Buffer, r.From, r.To) }

// pointersOf lists each pointer of each launch as its offset in its allocation, and that allocation. A temporary tensor
// is marked with a t, and a dangling pointer is a question mark.
func pointersOf(d *draft) string {
	var launches []string
	for _, t := range d.Tasks {
		if t.Launch == nil {
			continue
		}
		var words []string
		for _, p := range t.Launch.Pointers {
			allocation := d.Allocation(p.Place)
			word := fmt.Sprint(rangeText(allocation), "+", p.Offset-allocation.From)
			switch {
			case p.Dangling:
				word = "?"
			case p.Tensor > 0 && d.Tensors[p.Tensor-1].Temporary:
				word = "t" + word
			}
			words = append(words, word)
		}
		launches = append(launches, strings.Join(words, " "))
	}
	return strings.Join(launches, ", ")
}

func (s standIn) testTensors(t *testing.T) {
	// A weight exists before the region, and so does a tensor that is never used. Two temporaries have the same address.
	const step = " tensor:0:64 tensor:512:64 start " +
		"tensor:128:64 launch:bare:sum:0:8:128 tensor:256:64 launch:bare:sum:128:700:256 tensor:128:-64 " +
		"tensor:128:32 launch:bare:sum:256:256:128 tensor:128:-32 tensor:256:-64 zero:0:8"
	const divided = "0[0:64]+0 0[0:64]+8 t0[128:192]+0, t0[128:192]+0 ? t0[256:320]+0, t0[256:320]+0 t0[256:320]+0 t0[128:160]+0"
	const whole = "0[0:1024]+0 0[0:1024]+8 0[0:1024]+128, 0[0:1024]+128 0[0:1024]+700 0[0:1024]+256, " +
		"0[0:1024]+256 0[0:1024]+256 0[0:1024]+128"
	const segment = "pytorch:lazy allocate:0:1024 "
	for _, c := range []struct {
		name, steps, pointers string
		tensors               int
		ignored               string
	}{
		{"a segment", segment + step, divided, 4, "[{64 512} {576 1024}]"},
		{"a read-only table of imports", "pytorch:now allocate:0:1024" + step, divided, 4, "[{64 512} {576 1024}]"},
		{"an expandable segment", "pytorch:lazy map:0:144 map:144:880" + step, divided, 4, "[{64 512} {576 1024}]"},
		{"a tensor was missed", segment + "silent-tensor:640:64" + step, whole, 0, "[]"},
		{"a CUDA graph's pool", segment + "begin-capture tensor:640:64 tensor:640:-64 end-capture" + step, whole, 0, "[]"},
		{
			"a CUDA graph's nodes", segment + "tensor:0:64 tensor:64:64 graph:0:64",
			"0[0:1024]+0 0[0:1024]+64, 0[0:1024]+64 0[0:1024]+0", 0, "[]",
		},
		{
			"a result that is freed at once", segment + "tensor:0:64 start tensor:128:64 launch:bare:sum:0:0:128 tensor:128:-64",
			"0[0:64]+0 0[0:64]+0 0[128:192]+0", 2, "[{64 128} {192 1024}]",
		},
		{
			"the end of a tensor", segment + "tensor:0:16 tensor:16:16 launch:kernels:scale:0:16:16 launch:bare:scale:16:32:0",
			"0[0:16]+0 0[0:16]+16 0[16:32]+0, 0[16:32]+0 0[16:32]+16 0[0:16]+0", 2, "[{32 1024}]",
		},
	} {
		d := s.recordAndOpen(t, c.steps)
		if pointersOf(d) != c.pointers || len(d.Tensors) != c.tensors || fmt.Sprint(d.Buffers[0].Ignored) != c.ignored {
			t.Errorf("%s: got %s, with %d tensors, ignoring %v", c.name, pointersOf(d), len(d.Tensors), d.Buffers[0].Ignored)
		}
	}
}

func (s standIn) testFirstCallsTensors(t *testing.T) {
	d := s.recordAndOpenWith(t, Program{Count: 2}, "pytorch:lazy allocate:0:1024 tensor:0:64 zero:0:64 "+
		"tensor:128:64 launch:bare:sum:0:0:128 launch:bare:sum:128:128:0 zero:0:8")
	for _, r := range d.history.referents[d.eventOf[0]] {
		if isOutput := r.address%1024 == 128; r.tensor.isNew != isOutput {
			t.Errorf("the tensor at %d is new: %v", r.address%1024, r.tensor.isNew)
		}
	}
}

func (s standIn) testLinks(t *testing.T) {
	const (
		arrays  = "allocate:0:64 allocate:128:64 allocate:256:64 "
		tensors = "pytorch:lazy allocate:0:1024 tensor:0:64 tensor:128:64 "
		launch  = " launch:kernels:sum:0:0:128 "
	)
	for _, c := range []struct{ name, steps, want string }{
		{"at the start", arrays + "store:8:130 store:32:192 start" + launch + "store:8:3000 store:32:3000", "0[8:40]>1[0:64]"},
		{"at the end", arrays + "start" + launch + "store:136:0", "1[8:16]>0[0:64]"},
		{"in an upload", arrays + "start send:8:128" + launch + "store:8:3000", "2[0:8]>1[0:64]"},
		{"to memory that is not recorded", arrays + "store:8:256 start" + launch, ""},
		{"to a freed allocation", arrays + "start" + launch + "free:128 store:8:128", ""},
		{"between tensors", tensors + "tensor:512:64 store:8:520 start" + launch, "0[8:16]>0[512:576]"},
		{"from and to freed tensors", tensors + "store:8:520 store:256:0 start" + launch, ""},
	} {
		var got []string
		for _, l := range s.recordAndOpen(t, c.steps).Links {
			got = append(got, rangeText(l.Holder)+">"+rangeText(l.Target))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

// adjacent allocates three arrays, of which the second starts where the first ends.
const adjacent = "allocate:0:16 allocate:16:16 allocate:64:16 start "

func (s standIn) testEnds(t *testing.T) {
	const isEnd = "0[0:16]+0 0[0:16]+16 1[0:16]+0"
	const isStart = "0[0:16]+0 1[0:16]+0 2[0:16]+0"
	for launch, want := range map[string]string{
		"kernels:scale:0:16:16":  isEnd,
		"kernels:walk:0:16:16":   isEnd,
		"kernels:count:0:16:16":  isEnd,
		"kernels:scale:0:16:64":  isEnd,
		"kernels:last:64:16:64":  "0[0:16]+0 1[0:16]+16 0[0:16]+0",
		"kernels:sum:0:16:64":    isStart,
		"kernels:gather:0:16:64": isStart,
		"kernels:span:0:16:20":   "0[0:32]+0 0[0:32]+16 0[0:32]+20",
		// The allocation below was saved in case it was meant, but is not kept.
		"kernels:sum:16:16:64": "0[0:16]+0 0[0:16]+0 1[0:16]+0",
	} {
		d := s.recordAndOpen(t, adjacent+"launch:"+launch)
		buffers := 1 + slices.MaxFunc(d.Tasks[0].Launch.Pointers, func(a, b recording.Pointer) int { return a.Buffer - b.Buffer }).Buffer
		if pointersOf(d) != want || len(d.Buffers) != buffers {
			t.Errorf("%s: got %s in %d buffers, want %s", launch, pointersOf(d), len(d.Buffers), want)
		}
	}
}

// testOverruns records a kernel that reads x and writes y. In the observed replays they are at 10240 and 20480.
func (s standIn) testOverruns(t *testing.T) {
	for reads, want := range map[string]string{
		"[10240,10272]":               "0[0:16]+0 1[0:16]+0",
		"[9216,10272]":                "0[0:1040]+1024 1[0:16]+0",
		"[10240,10272],[10304,10336]": "0[0:528]+0 1[0:16]+0",
		"[20000,20032],[20512,20544]": "0[0:16]+0 1[0:1040]+512",
		// This is far from any buffer, as a module's variable is.
		"[90000,90032]": "0[0:16]+0 1[0:16]+0",
	} {
		d := s.recordAndOpen(t, "add")
		observe := func() error {
			return d.addObservations(strings.NewReader(`{"symbol":"add","reads":[`+reads+`]}`), []uint64{10240, 20480})
		}
		must(t, d.settle(twice(d.simulate), observe))
		isWarned := strings.Contains(fmt.Sprint(d.Notes), "task add-0 accesses memory outside its allocations")
		if pointersOf(d) != want || isWarned != (d.Buffers[0].Bytes+d.Buffers[1].Bytes > 32) {
			t.Errorf("%s: got %s, want %s; the notes are %q", reads, pointersOf(d), want, d.Notes)
		}
	}
}

func (s standIn) testGuesses(t *testing.T) {
	const (
		apart    = "0[0:16]+0 1[0:16]+0 1[0:16]+0"
		together = "0[0:32]+0 0[0:32]+16 0[0:32]+16"
		// In the observed replay, the two buffers are at 10000 and 20000.
		bothBuffers = `{"symbol":"scale","reads":[[10000,10016]],"writes":[[20000,20016]]}`
	)
	for _, c := range []struct {
		name        string
		failsApart  bool
		observation string
		want        string
	}{
		{"it holds", false, bothBuffers, apart},
		{"the replay differs", true, bothBuffers, together},
		{"the kernel reads the gap", false, `{"symbol":"scale","reads":[[10000,20000]],"writes":[[20000,20016]]}`, together},
		{"the kernel does nothing", false, `{"symbol":"scale"}`, together},
		{"nothing is observed", false, "", together},
	} {
		d := s.recordAndOpen(t, adjacent+"launch:bare:scale:0:16:16")
		run := func(schedule) (got dag.Memory, err error) {
			if c.failsApart && len(d.Buffers) > 1 {
				return nil, errors.New("an illegal address")
			}
			for _, b := range d.Buffers {
				got = append(got, b.Final.Bytes)
			}
			return got, nil
		}
		must(t, d.settle(twice(run), func() error { return d.addObservations(strings.NewReader(c.observation), []uint64{10000, 20000}) }))
		if pointersOf(d) != c.want {
			t.Errorf("%s: got %s, want %s", c.name, pointersOf(d), c.want)
		}
	}
}
