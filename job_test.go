package dagbench_test

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/internal/execute"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/testenv"
)

// runtimeSpecs are the backends and modes that can run graphs that change.
var runtimeSpecs = []string{
	"streams", "streams:mode=serial", "fused", "fused:mode=levels", "graphs", "graphs:mode=tasks", "dynpar",
	"dynpar:mode=ordered", "dynpar:mode=ahead", "persistent",
}

// planRuntime returns a runtime's plan for graphs like the example, and a function that makes the job of such a graph.
// The staging buffer starts full of garbage, as if earlier jobs had used it.
func planRuntime(tb testing.TB, spec string, example *dag.Graph) (*plan.Plan, func(*dag.Graph) (*plan.Job, error)) {
	tb.Helper()
	s, err := execute.ForRuntime(dagbenchtest.Backend(tb, spec).Backend, plan.Limits{InFlight: 8, Tasks: 100})
	if err != nil {
		tb.Fatal(err)
	}
	p, _, err := s.MakePlan(example, testenv.H100(), func() (*cuda.Toolkit, error) { return testenv.Toolkit(tb), nil })
	if err != nil {
		tb.Fatal(err)
	}
	job := &plan.Job{Staging: slices.Repeat([]byte{0xee}, p.Tables[len(p.Tables)-1].Bytes)}
	for i := range p.Tables {
		job.Tables = append(job.Tables, cuda.Ptr(i+1)<<48)
	}
	for i := range example.Buffers() {
		job.Buffers = append(job.Buffers, cuda.Ptr(i+1)<<32)
	}
	return p, func(g *dag.Graph) (*plan.Job, error) {
		job.Clear()
		return job, s.Scheduler()(g, job)
	}
}

type taskSet = map[dag.TaskID]bool

// A jobChecker follows a job as the driver and the kernels would. It takes a task to have ended only if their waits
// guarantee that. It reads the records by their layout in the device headers, and not through the Go types.
type jobChecker struct {
	*rapid.T
	plan *plan.Plan
	g    *dag.Graph
	job  *plan.Job
	// left holds the blocks of each task that have yet to run.
	left map[dag.TaskID]map[int]bool
}

// bytes returns part of the staging buffer, by its device address.
func (r *jobChecker) bytes(address uint64, offset, count int) []byte {
	at := int(address) - int(r.job.StagingAddress()) + offset
	if at < 0 || at+count > r.job.StagedBytes {
		r.Fatalf("bytes %d to %d of the staging buffer are not uploaded", at, at+count)
	}
	return r.job.Staging[at : at+count]
}

// words returns one record of an array whose records are count 32-bit words each.
func (r *jobChecker) words(address uint64, record, count int) []uint32 {
	return dag.View[uint32](r.bytes(address, 4*count*record, 4*count))
}

// record returns one Task of an array.
func (r *jobChecker) record(tasks uint64, index int) []byte { return r.bytes(tasks, 128*index, 128) }

// begin checks that a task's predecessors are known to have ended.
func (r *jobChecker) begin(id dag.TaskID, ended taskSet) {
	for _, pred := range r.g.Preds(id) {
		if !ended[pred] {
			r.Fatalf("task %d may start before %d has ended", id, pred)
		}
	}
}

// run checks a Task record, and marks its blocks first, first+stride and so on as having run, in a block with the given
// number of threads.
func (r *jobChecker) run(record []byte, first, stride, threads int, ended taskSet) dag.TaskID {
	words := dag.View[uint64](record)
	id := dag.TaskID(uint32(words[0]))
	blocks := int(words[5] >> 32)
	args := words[7:]
	t := r.g.Task(id)
	r.begin(id, ended)
	threadsMatch := int(words[0]>>48) == t.Threads && threads >= t.Threads
	countsMatch := words[1] == uint64(len(t.Args))<<32|uint64(t.Extent())
	sizeMatches := (words[2] != 0) == (t.Size != nil)
	if !threadsMatch || !countsMatch || !sizeMatches {
		r.Fatalf("task %d has the record %x in a block of %d", id, words, threads)
	}
	if len(t.Args) > len(args) {
		args = dag.View[uint64](r.bytes(words[6], 0, 8*len(t.Args)))
	}
	for i, a := range t.Args {
		want := uint64(a.Int())
		if ref, ok := a.Ref(); ok {
			want = uint64(r.job.Buffers[ref.Buffer].Add(ref.Offset))
		}
		if args[i] != want {
			r.Fatalf("argument %d of task %d is %#x; want %#x", i, id, args[i], want)
		}
	}
	if r.left[id] == nil {
		r.left[id] = map[int]bool{}
		for block := range blocks {
			r.left[id][block] = true
		}
	}
	for block := first; block == first || block < blocks; block += stride {
		if !r.left[id][block] {
			r.Fatalf("block %d of task %d does not exist, or runs twice", block, id)
		}
		delete(r.left[id], block)
	}
	return id
}

// oneBlock is a stride so large that only the first block runs.
const oneBlock = 1 << 40

// chain runs consecutive records in one block, and returns the tasks that have then ended.
func (r *jobChecker) chain(tasks uint64, first, length, block, stride, threads int, ended taskSet) taskSet {
	ended = maps.Clone(ended)
	for i := range length {
		id := r.run(r.record(tasks, first+i), block, stride, threads, ended)
		t := r.g.Task(id)
		singleBlock := t.Blocks == 1 && t.Nested == nil && t.Size == nil
		if length > 1 && !singleBlock {
			r.Fatalf("task %d is in a chain, and is not one plain block", id)
		}
		ended[id] = true
	}
	return ended
}

// grid follows the device function run_grid.
func (r *jobChecker) grid(tasks, chains uint64, count, blocks, threads int, ended taskSet) {
	before := maps.Clone(ended)
	for me := range blocks {
		first := me
		length := 1
		block := 0
		if chains != 0 {
			n := count - 1
			for int(r.words(chains, n, 4)[2]) > me {
				n--
			}
			c := r.words(chains, n, 4)
			first = int(c[0])
			length = int(c[1])
			block = me - int(c[2])
		} else if count == 1 {
			first = 0
			block = me
		}
		maps.Copy(ended, r.chain(tasks, first, length, block, oneBlock, threads, before))
	}
}

// tickets follows the device function run_tickets.
func (r *jobChecker) tickets(args []uint64, threads int, ended taskSet) {
	before := maps.Clone(ended)
	after := []taskSet{}
	ticket := 0
	for n := range int(args[3]) {
		c := r.words(args[1], n, 8)
		known := maps.Clone(before)
		if int(c[2]) != ticket || c[3] == 0 || c[6] != 0 || r.words(args[2], 0, 1)[0] != 0 {
			r.Fatalf("chain %d is %v after %d tickets", n, c, ticket)
		}
		for i := range int(c[5]) {
			maps.Copy(known, after[r.words(args[2], int(c[4])+i, 1)[0]])
		}
		after = append(after, nil)
		ticket += int(c[3])
		for share := range int(c[3]) {
			after[n] = r.chain(args[0], int(c[0]), int(c[1]), share, int(c[3]), threads, known)
		}
		maps.Copy(ended, after[n])
	}
	if ticket != int(args[4]) {
		r.Fatalf("%d tickets are drawn of %d", args[4], ticket)
	}
}

// parent follows the dynpar backend's parent kernel, in levels.cuh.
func (r *jobChecker) parent(target uint32, ended taskSet) {
	for target != ^uint32(0) {
		g := r.words(uint64(r.job.StagingAddress()), int(target), 16)
		r.words(uint64(r.job.StagingAddress()), int(target)+1, 16)
		pointers := dag.View[uint64](cuda.Bytes(g))
		r.grid(pointers[0], pointers[1], int(g[6]), int(g[7]), int(g[8]), ended)
		target = g[13]
	}
}

// aheadParent follows the parent of ahead.cuh, whose children the dynpar package's own model runs in every order.
func (r *jobChecker) aheadParent(target uint32, ended taskSet) {
	first := r.words(uint64(r.job.StagingAddress()), int(target), 24)
	ticket := uint32(0)
	for target != ^uint32(0) {
		s := r.words(uint64(r.job.StagingAddress()), int(target), 24)
		sameChild := slices.Equal(s[8:11], first[8:11])
		endsStretch := s[20] == target
		if !sameChild || s[16] != ticket || s[17] == 0 || s[17] > s[7] || endsStretch != (s[13] == ^uint32(0)) {
			r.Fatalf("step %d is %v after %d tickets", target, s, ticket)
		}
		pointers := dag.View[uint64](cuda.Bytes(s))
		r.grid(pointers[0], pointers[1], int(s[6]), int(s[7]), int(s[8]), ended)
		ticket += s[17]
		target = s[13]
	}
}

// step follows one step. It recognises a copy by its length, which withArguments has set.
func (r *jobChecker) step(s *plan.Step, ended taskSet) {
	if !s.IsLaunch() {
		id := dag.TaskID(s.Copy.Bytes - 1)
		c := r.g.Task(id).Copy
		r.begin(id, ended)
		if r.left[id] != nil || s.Copy.Dst != r.job.Buffers[c.Dst.Buffer] || s.Copy.Src != r.job.Buffers[c.Src.Buffer] {
			r.Fatalf("copy %d runs twice, or as %+v", id, s.Copy)
		}
		r.left[id] = map[int]bool{}
		ended[id] = true
		return
	}
	k := r.plan.Kernels[s.Kernel]
	args := r.job.ArgsOf(s)
	switch {
	case k.Params[len(k.Params)-1] != 8*(len(args)-1):
		r.Fatalf("%s is given %d words", k.Name, len(args))
	case k.Name == "dynpar_parent":
		r.parent(uint32(args[0]), ended)
	case k.Name == "dynpar_ahead":
		r.aheadParent(uint32(args[0]), ended)
	case strings.HasPrefix(k.Name, "persistent"):
		r.tickets(args, s.Block[0], ended)
	case len(k.Params) == 2:
		for block := range s.Grid[0] {
			r.run(cuda.Bytes(args[:16]), block, oneBlock, s.Block[0], ended)
		}
		ended[dag.TaskID(binary.LittleEndian.Uint32(cuda.Bytes(args)))] = true
	default:
		r.grid(args[0], args[1], int(args[2]), s.Grid[0], s.Block[0], ended)
	}
}

// check follows the whole job, and checks that every block of every task has run.
func (r *jobChecker) check() {
	var steps []taskSet
	streams := make([]taskSet, len(r.plan.Streams))
	for i := range r.job.Steps {
		s := &r.job.Steps[i]
		ended := taskSet{}
		if !r.job.AsGraph {
			maps.Copy(ended, streams[s.Stream])
		}
		for _, earlier := range r.job.Dependencies(s) {
			maps.Copy(ended, steps[earlier])
		}
		followsKernel := i > 0 && r.job.Steps[i-1].IsLaunch()
		if s.Overlap && len(r.plan.Kernels[s.Kernel].Params) > 2 && !followsKernel {
			r.Fatalf("step %d reads its tables early, with no kernel ahead", i)
		}
		r.step(s, ended)
		steps = append(steps, ended)
		streams[s.Stream] = ended
	}
	for id := range dag.TaskID(r.g.Len()) {
		if left, ran := r.left[id]; !ran || len(left) > 0 {
			r.Fatalf("task %d does not run, or not its blocks %v", id, left)
		}
	}
}

// withArguments gives the tasks of g random arguments and block sizes. It sets the length of each copy to its ID plus 1.
func withArguments(t *rapid.T, g *dag.Graph) *dag.Graph {
	b := g.Edit()
	for id := range dag.TaskID(g.Len()) {
		task := b.Task(id)
		if c := task.Copy; c != nil {
			task.Copy = &dag.Copy{Dst: c.Dst, Src: c.Src, Bytes: int(id) + 1}
			continue
		}
		for i, n := range rapid.SliceOfN(rapid.IntRange(0, 1000), 0, 12).Draw(t, "args") {
			task.Args = append(task.Args, []dag.Arg{dag.Int(n), dag.In(dag.BufferID(0).At(4 * n))}[i%2])
		}
		if task.Nested == nil {
			task.Threads = 32 * rapid.IntRange(1, 8).Draw(t, "warps")
		} else {
			task.Nested = &dag.Nested{Items: rapid.IntRange(1, 1000).Draw(t, "items"), Inner: 3}
		}
	}
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// graphOf returns a graph of independent tasks, with one buffer on the device and one on the host.
func graphOf(tb testing.TB, tasks ...dag.Task) *dag.Graph {
	var b dag.Builder
	b.AddBuffer(dag.Buffer{Name: "device", Len: 1 << 20})
	b.AddBuffer(dag.Buffer{Name: "host", Len: 1 << 20, Space: dag.Pinned})
	for _, t := range tasks {
		b.AddTask(t)
	}
	g, err := b.Build()
	if err != nil {
		tb.Fatal(err)
	}
	return g
}

func emptyBody(name string) *dag.Body {
	return &dag.Body{Name: name, Source: "__device__ void " + name + "(const Ctx&) {}"}
}

func TestAJobRunsEachBlockOnceAndInOrder(t *testing.T) {
	var kinds []dag.Task
	for _, body := range []*dag.Body{emptyBody("first"), emptyBody("second")} {
		kinds = append(kinds, dag.Task{Body: body}, dag.Task{Body: body, Nested: &dag.Nested{Items: 1, Inner: 1}})
	}
	for _, spec := range append(runtimeSpecs, "persistent:workers=3", "streams:count=2") {
		t.Run(spec, func(t *testing.T) {
			p, schedule := planRuntime(t, spec, graphOf(t, kinds...))
			rapid.Check(t, func(t *rapid.T) {
				g := withArguments(t, testenv.Graph(t, true))
				job, err := schedule(g)
				if err != nil {
					t.Fatal(err)
				}
				checker := jobChecker{T: t, plan: p, g: g, job: job, left: map[dag.TaskID]map[int]bool{}}
				checker.check()
			})
		})
	}
}

func TestAGraphUnlikeTheExampleIsRefused(t *testing.T) {
	known := emptyBody("known")
	module := &dag.Module{File: "own.cu", Code: []byte("__global__ void own(int) {}")}
	own := &dag.Kernel{Module: module, Name: "own"}
	launch := &dag.Launch{Kernel: own, Args: dag.Values(dag.Int(1))}
	example := graphOf(t, dag.Task{Body: known, Threads: 64, Shared: 16}, dag.Task{Launch: launch})
	for _, spec := range runtimeSpecs {
		_, schedule := planRuntime(t, spec, example)
		for want, task := range map[string]dag.Task{
			"with its body, other":        {Body: emptyBody("other"), Threads: 64},
			"with its body, known":        {Body: &dag.Body{Name: "known", Source: "changed"}, Threads: 64},
			"known, in such a task":       {Body: known, Nested: &dag.Nested{Items: 1, Inner: 1}},
			"96 threads and 0 bytes":      {Body: known, Threads: 96},
			"64 threads and 17 bytes":     {Body: known, Threads: 64, Shared: 17},
			"loops or spawns":             {Body: known, Threads: 64, Spawns: 1},
			"it is synthetic":             {Synthetic: &dag.Synthetic{}},
			"with its kernel, own":        {Launch: &dag.Launch{Kernel: &dag.Kernel{Module: module, Name: "own"}}},
			"but is given 0 arguments":    {Launch: &dag.Launch{Kernel: own}},
			"it has 8 bytes of shared me": {Launch: &dag.Launch{Kernel: own}, Shared: 8},
		} {
			task.Name = "bad"
			_, err := schedule(graphOf(t, task))
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), `"bad"`) {
				t.Errorf("%s: got %v; want %q", spec, err, want)
			}
		}
		large := graphOf(t, slices.Repeat([]dag.Task{{Body: known, Threads: 32, Args: make([]dag.Arg, 100)}}, 100)...)
		if _, err := schedule(large); err == nil || !strings.Contains(err.Error(), "open it for more tasks") {
			t.Errorf("%s: a graph that is too large gives %v", spec, err)
		}
		if _, err := schedule(example); err != nil {
			t.Errorf("%s: after those, the example gives %v", spec, err)
		}
	}
}

func TestAKernelIsLiftedInTheExamplesShapeAndOnlyInThat(t *testing.T) {
	code := "__constant__ int step; __global__ void own(int* p, int n) { p[blockIdx.y] += n * step; }"
	own := &dag.Kernel{Module: &dag.Module{File: "own.cu", Code: []byte(code)}, Name: "own"}
	graph := func(threads int) *dag.Graph {
		args := dag.Values(dag.InOut(dag.BufferID(0).At(8)), dag.Int(threads))
		return graphOf(t, dag.Task{Launch: &dag.Launch{Kernel: own, Grid: [3]int{2, 3}, Block: [3]int{threads}, Args: args}})
	}
	p, schedule := planRuntime(t, "fused", graph(40))
	job, err := schedule(graph(40))
	if err != nil {
		t.Fatal(err)
	}
	// An ordinary plan of the same graph has the same record, except that it holds pointers and not addresses.
	fused := dagbenchtest.Backend(t, "fused").Backend.(*execute.Backend)
	alone, _, err := fused.MakePlan(graph(40), testenv.H100(), func() (*cuda.Toolkit, error) { return testenv.Toolkit(t), nil })
	if err != nil {
		t.Fatal(err)
	}
	for i, arg := range alone.Ops[0].Launch.Args[:16] {
		want := uint64(arg.Number)
		if arg.Pointer != 0 {
			want = uint64(job.Address(arg.Pointer))
		}
		if got := dag.View[uint64](job.Staging)[i]; got != want {
			t.Errorf("word %d of the record is %#x; want %#x", i, got, want)
		}
	}
	job, err = schedule(graph(41))
	if err != nil {
		t.Fatal(err)
	}
	s := &job.Steps[0]
	wantArgs := []uint64{uint64(job.Buffers[0]) + 8, 41}
	if p.Kernels[s.Kernel].Module != 1 || s.Block != plan.Linear(41) || !slices.Equal(job.ArgsOf(s), wantArgs) {
		t.Errorf("in another shape it is %+v with %x", s, job.ArgsOf(s))
	}
}

func TestModesThatNeedAFixedGraphOpenNoRuntime(t *testing.T) {
	for spec, workload := range map[string]string{
		"cpu": "chain", "persistent:mode=static": "chain", "dynpar:mode=task": "chain",
		"dynpar:pending=16": "chain", "graphs:launch=device": "chain", "fused": "cg:grid=8",
		"persistent:whole=true": "chain", "persistent:graph=true": "chain", "persistent:threads=1024": "chain",
		"dynpar:specialise=true": "chain", "graphs:stage=true": "chain", "fused:reverse=true": "chain",
	} {
		s, err := execute.ForRuntime(dagbenchtest.Backend(t, spec).Backend, plan.Limits{InFlight: 8})
		if err == nil {
			_, err = s.Plan(testenv.Workload(t, workload), testenv.H100())
		}
		if !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%s on %s: got %v", workload, spec, err)
		}
	}
}

// BenchmarkScheduling times the host's work on a new graph, except for the calls to the driver.
func BenchmarkScheduling(b *testing.B) {
	for _, workload := range []string{"chain:steps=1000", "stencil_1d:width=32", "stencil_1d:width=1024,steps=10"} {
		g := testenv.Workload(b, workload)
		for _, spec := range []string{"streams", "fused", "graphs:mode=tasks", "dynpar", "persistent"} {
			b.Run("workload="+workload+"/backend="+spec, func(b *testing.B) {
				_, schedule := planRuntime(b, spec, g)
				b.ReportAllocs()
				for b.Loop() {
					if _, err := schedule(g); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*g.Len()), "ns/task")
			})
		}
	}
}

func TestARuntimeLaunchesAheadOnlyIfItsChainsAreShort(t *testing.T) {
	body := &dag.Body{Name: "nothing", Source: `__device__ void nothing(const Ctx&) {}`}
	for length, want := range map[int]string{2: "dynpar_ahead", 25: "dynpar_parent"} {
		// Tasks of two blocks separate three chains. No task is long by itself.
		var b dag.Builder
		var last []dag.TaskID
		for chain := range 3 {
			if chain > 0 {
				last = []dag.TaskID{b.AddTask(dag.Task{Body: body, Cost: 2, Blocks: 2}, last...)}
			}
			for range length {
				last = []dag.TaskID{b.AddTask(dag.Task{Body: body, Cost: 2}, last...)}
			}
		}
		g, err := b.Build()
		if err != nil {
			t.Fatal(err)
		}
		p, schedule := planRuntime(t, "dynpar", g)
		job, err := schedule(g)
		if err != nil {
			t.Fatal(err)
		}
		if got := p.Kernels[job.Steps[len(job.Steps)-1].Kernel].Name; got != want {
			t.Errorf("chains of %d tasks are launched by %s; want %s", length, got, want)
		}
	}
}
