package timeline

import (
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/harness/result"
)

// small is a device with 32 warp slots.
var small = cuda.Properties{SMs: 2, ThreadsPerSM: 512}

var body = &dag.Body{Name: "body"}

func build(t *testing.T, b *dag.Builder) *dag.Graph {
	t.Helper()
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// kernels returns a graph with a one-block task for each list of predecessors.
func kernels(preds ...[]dag.TaskID) *dag.Builder {
	var b dag.Builder
	for _, after := range preds {
		b.AddTask(dag.Task{Body: body}, after...)
	}
	return &b
}

func addUpload(b *dag.Builder) dag.TaskID {
	host := b.AddBuffer(dag.Buffer{Name: "host", Len: 1, Space: dag.Pinned})
	device := b.AddBuffer(dag.Buffer{Name: "device", Len: 1})
	return b.AddTask(dag.Task{Copy: &dag.Copy{Dst: device.At(0), Src: host.At(0), Bytes: 4}})
}

// span returns a task's only block, which has eight warps. The times are in microseconds from an arbitrary origin.
func span(task dag.TaskID, start, end uint64) backends.Span {
	const origin = 5_000_000
	return backends.Span{
		Arrive: origin + nsPerUS*start, Start: origin + nsPerUS*start, End: origin + nsPerUS*end,
		Task: task, Blocks: 1, Warps: 8, Resident: 8,
	}
}

// transfer returns the span of a task that was timed by events.
func transfer(task dag.TaskID, start, end uint64) backends.Span {
	s := span(task, start, end)
	s.Warps = 0
	s.Resident = 0
	return s
}

func timelineOf(t *testing.T, b *dag.Builder, spans ...backends.Span) *Timeline {
	t.Helper()
	line, err := New(build(t, b), spans)
	if err != nil {
		t.Fatal(err)
	}
	return line
}

func TestImpossibleTraces(t *testing.T) {
	second := span(1, 1, 2)
	second.Block = 1
	twiceInItsSlot := span(1, 1, 2)
	twiceInItsSlot.Blocks = 2
	for want, spans := range map[string][]backends.Span{
		"it never ran":               {span(0, 0, 1)},
		"block 0 ran more than once": {span(0, 0, 1), span(1, 1, 2), span(1, 2, 3)},
		"ran more than once":         {span(0, 0, 1), twiceInItsSlot},
		"block 0 of 1 never ran":     {span(0, 0, 1), second},
		"more than its 1 blocks":     {span(0, 0, 1), span(1, 1, 2), second},
		"before its predecessor":     {span(0, 0, 2), span(1, 1, 3)},
		"does not exist":             {span(0, 0, 1), span(1, 1, 2), span(2, 2, 3)},
	} {
		if _, err := New(build(t, kernels(nil, []dag.TaskID{0})), spans); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOrderHoldsThroughATaskOfNoBlocks(t *testing.T) {
	b := kernels(nil, []dag.TaskID{0}, []dag.TaskID{1})
	b.Task(1).Size = new(b.AddBuffer(dag.Buffer{Name: "size", Len: 1}).At(0))
	g := build(t, b)
	if _, err := New(g, []backends.Span{span(0, 0, 2), span(2, 1, 3)}); err == nil {
		t.Error("a task that overtook its predecessor's predecessor passed")
	}
	got := timelineOf(t, g.Edit(), span(0, 0, 2), span(2, 3, 4)).path()
	if *got != (result.Path{Kernels: 3, Idle: 1, PeakTasks: 1}) {
		t.Errorf("got %+v", got)
	}
}

func TestACoarseClockGetsAWarning(t *testing.T) {
	line := timelineOf(t, kernels(nil), span(0, 0, 3))
	fine := line.ResolutionWarnings(0.032)
	coarse := line.ResolutionWarnings(1.024)
	if len(fine) != 0 || len(coarse) != 1 {
		t.Errorf("blocks of 3 us: %q at 32 ns, and %q at 1 us", fine, coarse)
	}
}

func TestOccupancy(t *testing.T) {
	// The second task is resident from the start, and works only in the second half.
	b := kernels(nil, []dag.TaskID{0})
	b.Task(0).Marked = true
	waiter := span(1, 32, 64)
	waiter.Arrive = span(1, 0, 0).Arrive
	got := timelineOf(t, b, span(0, 0, 32), waiter).Summary(small)
	if got.DeviceTime != 64 || got.Achieved != 0.375 || got.Useful != 0.25 || got.CopyHidden != nil || got.Marks[0].Finish != 32 {
		t.Errorf("got %+v", got)
	}
	want := slices.Concat(slices.Repeat([]float64{0.5}, 32), slices.Repeat([]float64{0.25}, 32))
	if !slices.Equal(got.OverTime, want) {
		t.Errorf("over time: %v", got.OverTime)
	}
}

func TestCopyHidden(t *testing.T) {
	b := kernels(nil, nil)
	upload := addUpload(b)
	memset := b.AddTask(dag.Task{Memset: &dag.Memset{Dst: b.Task(upload).Copy.Dst, Bytes: 4}}, upload)
	line := timelineOf(t, b, span(0, 5, 8), span(1, 6, 20), transfer(upload, 0, 10), transfer(memset, 10, 40))
	if got := *line.copyHidden(); got != 0.5 {
		t.Errorf("got %v", got)
	}
}

func TestBoundIsTheTightestOfThree(t *testing.T) {
	chain := kernels(nil, []dag.TaskID{0})
	wide := kernels(make([][]dag.TaskID, 8)...)
	copying := kernels(nil)
	var serial []backends.Span
	for i := range uint64(8) {
		serial = append(serial, span(dag.TaskID(i), 20*i, 20*i+10))
	}
	upload := addUpload(copying)
	second := copying.AddTask(*copying.Task(upload))
	for name, c := range map[string]struct {
		line *Timeline
		want [2]float64 // the bound and the mean
	}{
		"critical path": {timelineOf(t, chain, span(0, 0, 10), span(1, 50, 80)), [2]float64{38.25, 20}},
		"warp slots":    {timelineOf(t, wide, serial...), [2]float64{18.25, 10}},
		"copy engine": {
			timelineOf(t, copying, span(0, 0, 1), transfer(upload, 1, 99), transfer(second, 99, 199)),
			[2]float64{12.25, 5},
		},
	} {
		got := c.line.IsolatedTimes(small, func(dag.TaskID) float64 { return 7 })
		if [2]float64{got.Bound(MinTimes{}), got.Mean} != c.want {
			t.Errorf("%s: the bound is %v and the mean %v, not %v", name, got.Bound(MinTimes{}), got.Mean, c.want)
		}
	}
}

func TestPath(t *testing.T) {
	copying := kernels(nil)
	copying.AddEdge(addUpload(copying), 0)
	for name, c := range map[string]struct {
		line *Timeline
		want result.Path
	}{
		"gaps in a chain": {
			timelineOf(t, kernels(nil, []dag.TaskID{0}), span(0, 0, 1), span(1, 8, 9)),
			result.Path{Kernels: 2, Idle: 7, PeakTasks: 1},
		},
		"held by an unrelated task of the level before": {
			timelineOf(t, kernels(nil, nil, []dag.TaskID{0}), span(0, 0, 1), span(1, 0, 50), span(2, 52, 60)),
			result.Path{Kernels: 9, Barrier: 49, Idle: 2, PeakTasks: 2},
		},
		"the same order, one at a time": {
			timelineOf(t, kernels(nil, nil, []dag.TaskID{0}), span(0, 0, 1), span(1, 1, 50), span(2, 52, 60)),
			result.Path{Kernels: 9, Crowded: 49, Idle: 2, PeakTasks: 1},
		},
		"a full GPU, and then a late start": {
			timelineOf(t, kernels(nil, nil, nil), span(0, 0, 10), span(1, 0, 14), span(2, 13, 20)),
			result.Path{Kernels: 7, Crowded: 10, Queued: 3, PeakTasks: 2},
		},
		"after a copy": {
			timelineOf(t, copying, transfer(1, 0, 30), span(0, 30, 35)),
			result.Path{Kernels: 5, Copies: 30, PeakTasks: 1},
		},
	} {
		if got := *c.line.path(); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestBarsOfManyBlocksMerge(t *testing.T) {
	const blocks = 10_000
	b := kernels(nil)
	b.Task(0).Blocks = blocks
	upload := addUpload(b)
	b.AddEdge(upload, 0)
	spans := []backends.Span{transfer(upload, 0, 10)}
	for i := range uint64(blocks) {
		s := span(0, 10+i, 11+i)
		s.Block = uint32(i)
		s.Blocks = blocks
		s.SM = uint16(i % 2)
		spans = append(spans, s)
	}
	got := timelineOf(t, b, spans...).Detail()
	want := []result.Bar{
		{Track: 0, Start: 10, End: 10_009},
		{Track: 1, Start: 11, End: 10_010},
		{Task: 1, Track: result.TrackToDevice, End: 10},
	}
	if !slices.Equal(got.Bars, want) || !slices.Equal(got.Edges, [][2]int{{1, 0}}) || len(got.Tasks) != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestKernelTasks(t *testing.T) {
	var b dag.Builder
	launch := &dag.Launch{Kernel: &dag.Kernel{Module: &dag.Module{}}, Grid: [3]int{1, 2}}
	b.AddTask(dag.Task{Launch: launch}, b.AddTask(dag.Task{Launch: launch}))
	g := build(t, &b)
	blocks := func(task dag.TaskID, start, end uint64) []backends.Span {
		first := span(task, start, end)
		first.Blocks = 2
		second := first
		second.Block = 1
		return []backends.Span{first, second}
	}
	for name, c := range map[string]struct {
		second   []backends.Span
		wantErr  string
		achieved float64 // zero if unknown
	}{
		"one span per block":     {blocks(1, 100, 200), "", 0.5},
		"a block short":          {blocks(1, 100, 200)[:1], "block 1 of 2 never ran", 0},
		"one block for all":      {[]backends.Span{span(1, 100, 200)}, "block 1 of 2 never ran", 0},
		"a little early":         {blocks(1, 99, 200), "before its predecessor", 0},
		"by events, within skew": {[]backends.Span{transfer(1, 90, 200)}, "", 0},
		"by events, too early":   {[]backends.Span{transfer(1, 70, 200)}, "before its predecessor", 0},
		"by events, twice":       {[]backends.Span{transfer(1, 100, 150), transfer(1, 150, 200)}, "more than once", 0},
	} {
		line, err := New(g, append(blocks(0, 0, 100), c.second...))
		if (err == nil) != (c.wantErr == "") || (err != nil && !strings.Contains(err.Error(), c.wantErr)) {
			t.Errorf("%s: got %v, want %q", name, err, c.wantErr)
		}
		if err != nil {
			continue
		}
		s := line.Summary(small)
		known := c.achieved > 0
		if s.HasOccupancy() != known || s.Achieved != c.achieved || (s.OverTime != nil) != known || s.Path.Kernels != 200 {
			t.Errorf("%s: got %+v with path %+v", name, s, s.Path)
		}
		if known && line.IsolatedTimes(small, nil).Bound(MinTimes{}) != 2*warmTime(100) {
			t.Errorf("%s: the bound is %v, not that of 200 us", name, line.IsolatedTimes(small, nil).Bound(MinTimes{}))
		}
	}
}

// A profiler's times may be late, so a task may seem to start before the opaque task before it has ended.
func TestTheEndOfAnOpaqueTaskHasSkew(t *testing.T) {
	var b dag.Builder
	launch := dag.Task{Launch: &dag.Launch{Kernel: &dag.Kernel{Module: &dag.Module{}}}}
	b.AddTask(launch, b.AddTask(launch, b.AddTask(launch)))
	g := build(t, &b)
	for name, c := range map[string]struct {
		second, third backends.Span
		valid         bool
	}{
		"both within the skew":        {span(1, 90, 92), span(2, 92, 200), true},
		"beyond the skew":             {span(1, 70, 92), span(2, 92, 200), false},
		"overlapping a traced kernel": {span(1, 90, 92), span(2, 91, 200), false},
		"two opaque tasks":            {transfer(1, 70, 110), span(2, 110, 200), false},
	} {
		if _, err := New(g, []backends.Span{transfer(0, 0, 100), c.second, c.third}); (err == nil) != c.valid {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
