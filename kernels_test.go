package dagbench_test

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/compile/ptx"
	"github.com/dagbench/dagbench/internal/execute"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/testenv"
)

// userModule has a short-running kernel, one with a loop, one with an atomic, and one that cannot be lifted because it reads %smid.
var userModule = &dag.Module{File: "own.cu", Variables: []dag.Variable{{Name: "factor", Data: []byte{3, 0, 0, 0}}}, Code: []byte(`
__constant__ unsigned factor;
__global__ void scale(unsigned* x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= factor; }
__global__ void slow(unsigned* x) { for (unsigned i = 0; i < x[0]; i++) x[1 + threadIdx.x] += x[i]; }
__global__ void count(unsigned* x) { atomicAdd(x, 1); }
__global__ void placed(unsigned* x) { asm("mov.u32 %0, %%smid;" : "=r"(x[blockIdx.x])); }
`)}

// chainsOf returns that many unconnected chains of the named kernels, each with that many blocks of 256 threads.
func chainsOf(tb testing.TB, chains, blocks int, names ...string) *dag.Graph {
	var b dag.Builder
	named := map[string]*dag.Kernel{}
	for chain := range chains {
		x := b.AddBuffer(dag.Buffer{
			Name: fmt.Sprint("x", chain), Len: 256 * blocks, Output: true,
			Fill: func(_ uint64, data []byte) { data[4] = 1 },
		})
		var after []dag.TaskID
		for _, name := range names {
			named[name] = cmp.Or(named[name], &dag.Kernel{Module: userModule, Name: name})
			launch := &dag.Launch{Kernel: named[name], Grid: [3]int{blocks}, Block: [3]int{256}, Args: dag.Values(dag.InOut(x.At(0)))}
			after = []dag.TaskID{b.AddTask(dag.Task{Launch: launch}, after...)}
		}
	}
	g, err := b.Build()
	if err != nil {
		tb.Fatal(err)
	}
	return g
}

func planKernels(tb testing.TB, spec string, g *dag.Graph, arch int) (*plan.Plan, error) {
	backend := dagbenchtest.Backend(tb, spec).Backend.(*execute.Backend)
	toolkit := func() (*cuda.Toolkit, error) { return testenv.Toolkit(tb), nil }
	p, _, err := backend.MakePlan(g, plan.Assumed(cuda.Typical(arch)), toolkit)
	return p, err
}

// factsFor returns the facts of an H100, with g's kernels compiled as a backend needs them.
func factsFor(t *testing.T, backend *execute.Backend, g *dag.Graph) plan.Facts {
	facts := testenv.H100()
	options := kernels.Options{Arch: facts.Device.Arch, DependentLaunch: backend.DependentLaunch}
	var err error
	facts.Compiled, err = kernels.Compile(g, testenv.Toolkit(t), options)
	noError(t, err)
	return facts
}

// planWithoutSpills is testenv.Plan for a graph with kernel tasks. It compiles no generated code.
func planWithoutSpills(t *testing.T, spec string, g *dag.Graph) *plan.Plan {
	backend := dagbenchtest.Backend(t, spec).Backend.(*execute.Backend)
	p, err := plan.Make(backend, g, factsFor(t, backend, g), func(plan.Code) (*cuda.Binary, error) { return &cuda.Binary{}, nil })
	noError(t, err)
	return p
}

func TestOnlyShortTasksWithoutAtomicsAcquireByFence(t *testing.T) {
	for _, c := range []struct {
		kernel string
		cost   float64
		want   bool
	}{{"scale", 2, true}, {"scale", 50, false}, {"count", 2, false}} {
		b := chainsOf(t, 1, 64, "scale", c.kernel).Edit()
		b.Task(0).Cost = 2
		b.Task(1).Cost = c.cost
		g, err := b.Build()
		noError(t, err)
		p, err := planKernels(t, "persistent", g, 90)
		noError(t, err)
		if !strings.Contains(p.Code.Text, fmt.Sprint("kMayAcquireByFence = ", c.want)) {
			t.Errorf("with %s taking %g us, kMayAcquireByFence is not %t", c.kernel, c.cost, c.want)
		}
	}
}

func TestWhatEachBackendDoesWithKernels(t *testing.T) {
	oneChain := chainsOf(t, 1, 4, "scale", "placed", "scale")
	twoChains := chainsOf(t, 2, 4, "scale", "placed", "scale")
	for _, c := range []struct {
		spec  string
		graph *dag.Graph
		// own counts the host's launches of the user's own kernels, and linked the modules linked into generated code.
		own, linked   int
		summary, note string
	}{
		{"streams", oneChain, 3, 0, "one kernel per task", ""},
		{"streams:pdl=true", oneChain, 3, 0, "one kernel per task", "rebuilt to wait"},
		{"graphs", oneChain, 3, 0, "one node per task", ""},
		{"fused", oneChain, 1, 0, "lifted: 1 of 2", "kernel placed is launched as its own kernel, by the host: it uses a hardware identifier (%smid)"},
		{"persistent", oneChain, 1, 0, "lifted: 1 of 2", "kernel placed is launched as its own kernel, by the host"},
		{"dynpar:early=false", oneChain, 0, 1, "ordered levels, with 2048 pending-launch slots", ""},
		{"dynpar", oneChain, 0, 1, "launched ahead, with 2048 pending-launch slots, lifted: 1 of 2", "kernel placed is launched as its own kernel, by the device"},
		{"dynpar", twoChains, 0, 1, "lifted: 1 of 2", "kernel placed is launched as its own kernel, by the device"},
		{"dynpar:mode=task", twoChains, 0, 1, "one child per task", ""},
		{"dynpar:mode=ordered,lift=true", twoChains, 0, 1, "ordered levels, with 2048 pending-launch slots, lifted: 1 of 2", "kernel placed is launched as its own kernel, by the device"},
	} {
		p, err := planKernels(t, c.spec, c.graph, 90)
		if err != nil {
			t.Fatal(err)
		}
		own := 0
		notes := strings.Join(p.Notes, "; ")
		for _, op := range slices.Concat(p.Ops, p.Ops[0].Graph) {
			if op.Launch == nil || p.Kernels[op.Launch.Kernel].Module == 0 {
				continue
			}
			own++
			if op.Launch.Overlap != strings.Contains(c.spec, "pdl=true") {
				t.Errorf("%s: task %d overlaps: %v", c.spec, op.Task, op.Launch.Overlap)
			}
		}
		notesMatch := strings.Contains(notes, c.note) && (c.note != "" || notes == "")
		if own != c.own || len(p.Code.Linked) != c.linked || !strings.Contains(p.Summary, c.summary) || !notesMatch {
			t.Errorf("%s: %d not lifted, %d linked, %q, %q; want %+v", c.spec, own, len(p.Code.Linked), p.Summary, notes, c)
		}
		// However a module's kernels run, they share one copy of its variables.
		variables := slices.DeleteFunc(p.Tables, func(t plan.Table) bool { return !strings.HasSuffix(t.Name, "factor") })
		if len(variables) != 1 || variables[0].Module != 1-c.linked {
			t.Errorf("%s: variables %+v", c.spec, variables)
		}
	}
}

// The kernel scaled has two non-coherent loads, and no task writes what one of them reads.
func TestLiftedKernelsKeepNonCoherentLoadsExceptInARuntime(t *testing.T) {
	g := casesNamed(t, "kernels with constant factors")[0].Graph
	count := func(p *plan.Plan) (loads int) {
		for _, h := range p.Code.Headers {
			loads += strings.Count(h.Text, "ld.global.nc")
		}
		return loads
	}
	for _, spec := range []string{"fused", "persistent"} {
		p := planWithoutSpills(t, spec, g)
		backend := dagbenchtest.Backend(t, spec).Backend.(*execute.Backend)
		runtime, _, err := backend.Planner.(plan.RuntimePlanner).PlanRuntime(g, factsFor(t, backend, g), plan.Limits{})
		noError(t, err)
		// Each of the graph's two chains has its own module, and so its own body.
		if count(p) != 2 || count(runtime) != 0 {
			t.Errorf("%s: %d non-coherent loads in the plan, and %d in the runtime; want 2 and 0", spec, count(p), count(runtime))
		}
	}
}

var demandingModule = &dag.Module{File: "demanding.cu", Code: []byte(`
__global__ void light(unsigned* x) { x[threadIdx.x]++; }
__global__ void heavy(volatile unsigned* x) {
  unsigned held[140];
#pragma unroll
  for (int i = 0; i < 140; i++) held[i] = x[i];
#pragma unroll
  for (int i = 0; i < 140; i++) x[i] = held[139 - i];
}
`)}

func TestPersistentLeavesTheFewestKernelsWhole(t *testing.T) {
	light := &dag.Kernel{Module: demandingModule, Name: "light"}
	heavy := &dag.Kernel{Module: demandingModule, Name: "heavy"}
	task := func(k *dag.Kernel, blocks, threads, shared int) dag.Task {
		args := dag.Values(dag.InOut(dag.BufferID(0).At(0)))
		return dag.Task{Shared: shared, Launch: &dag.Launch{Kernel: k, Grid: [3]int{blocks}, Block: [3]int{threads}, Args: args}}
	}
	small := task(light, 100, 128, 0)
	// An H100 holds all the blocks of this task at once, unless another task makes the workers few.
	wide := task(light, 2000, 128, 0)
	largeBlock := task(light, 1, 1024, 0)

	for name, c := range map[string]struct {
		chain []dag.Task
		whole []dag.TaskID
		note  string
	}{
		"all fit":          {[]dag.Task{small, wide, wide}, nil, ""},
		"nothing suffers":  {[]dag.Task{small, largeBlock, small}, nil, ""},
		"very many blocks": {[]dag.Task{small, task(light, 20000, 128, 0), small}, []dag.TaskID{1}, "20000 blocks are too many"},
		"one suffers":      {[]dag.Task{largeBlock, wide, largeBlock}, []dag.TaskID{1}, "2000 blocks are too many for at most 264"},
		"a large block":    {[]dag.Task{wide, largeBlock, wide}, []dag.TaskID{1}, "limit the workers to 2 per SM"},
		"shared memory":    {[]dag.Task{wide, wide, task(light, 1, 128, 60<<10)}, []dag.TaskID{2}, "limit the workers to 3 per SM"},
		"many registers":   {[]dag.Task{task(heavy, 1, 128, 0), wide, wide}, []dag.TaskID{0}, "kernel heavy is launched as its own"},
		"a body sets them": {[]dag.Task{{Body: emptyBody("f"), Threads: 1024}, wide, wide}, []dag.TaskID{0}, "body f is launched"},
	} {
		var b dag.Builder
		b.AddBuffer(dag.Buffer{Name: "x", Len: 1024})
		var after []dag.TaskID
		for _, task := range c.chain {
			after = []dag.TaskID{b.AddTask(task, after...)}
		}
		g, err := b.Build()
		noError(t, err)

		p := planWithoutSpills(t, "persistent:whole=true", g)
		var whole []dag.TaskID
		for _, op := range p.Ops {
			if isResident := op.Launch.Kernel == 0; !isResident {
				whole = append(whole, op.Task)
			}
		}
		if !slices.Equal(whole, c.whole) || !strings.Contains(strings.Join(p.Notes, "; "), c.note) {
			t.Errorf("%s: the host launches %v, with the notes %q; want %v and %q", name, whole, p.Notes, c.whole, c.note)
		}
		// A trial skips a plan that it has already tried.
		byDefault := planWithoutSpills(t, "persistent", g)
		if len(byDefault.Ops) != 1 || reflect.DeepEqual(p, byDefault) != (c.whole == nil) {
			t.Errorf("%s: by default the plan is %q, and with whole=true it is %q", name, byDefault.Summary, p.Summary)
		}
	}
}

func TestNoKernelStartsEarlyAfterOneThatHasChildren(t *testing.T) {
	parent := &dag.Module{File: "parent.cu", Options: []string{"-rdc=true"}, Code: []byte(`
__global__ void child(unsigned* x) { *x = 2; }
__global__ void parent(unsigned* x) { child<<<1, 1>>>(x); }`)}
	var b dag.Builder
	x := b.AddBuffer(dag.Buffer{Name: "x", Len: 1024})
	var after []dag.TaskID
	for _, k := range []*dag.Kernel{{Module: parent, Name: "parent"}, {Module: demandingModule, Name: "light"}} {
		launch := &dag.Launch{Kernel: k, Grid: [3]int{1}, Block: [3]int{1}, Args: dag.Values(dag.InOut(x.At(0)))}
		after = []dag.TaskID{b.AddTask(dag.Task{Launch: launch}, after...)}
	}
	g, err := b.Build()
	noError(t, err)

	p, err := planKernels(t, "streams:pdl=true", g, 90)
	noError(t, err)
	if len(p.Ops) != 2 || p.Ops[1].Launch.Overlap || strings.Contains(strings.Join(p.Notes, ""), "rebuilt") {
		t.Errorf("got the ops %+v, and the notes %q", p.Ops, p.Notes)
	}
}

// A backend that leaves every kernel to the host is unsupported, which the conformance suite would not allow.
func TestWholeTakesEveryConformanceCaseWithKernelsButNoRuntime(t *testing.T) {
	const spec = "persistent:whole=true"
	var example *dag.Graph
	for _, c := range casesNamed(t, "") {
		if _, hasKernels := kernels.FirstTask(c.Graph); hasKernels {
			planWithoutSpills(t, spec, c.Graph)
			example = c.Graph
		}
	}
	planner := dagbenchtest.Backend(t, spec).Backend.(*execute.Backend).Planner.(plan.RuntimePlanner)
	_, _, err := planner.PlanRuntime(example, testenv.H100(), plan.Limits{})
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "whole=true") {
		t.Errorf("a runtime gives %v", err)
	}
}

func TestTransfersOnTheDeviceDoNotBreakAChainOfDependentLaunches(t *testing.T) {
	g := casesNamed(t, "kernels around transfers")[0].Graph
	for _, c := range []struct {
		spec string
		arch int
		// Each of the two chains has three kernel tasks, and a copy and a memset on the device.
		launches, overlapping int
	}{
		{"graphs:mode=tasks,pdl=true", 90, 10, 8},
		{"graphs:mode=tasks,pdl=true", 80, 6, 0},
		{"graphs:mode=tasks", 90, 6, 0},
	} {
		p, err := planKernels(t, c.spec, g, c.arch)
		noError(t, err)
		nodes := slices.DeleteFunc(p.Ops[0].Graph, func(op plan.Op) bool { return op.Launch == nil })
		launches := len(nodes)
		overlapping := len(slices.DeleteFunc(nodes, func(op plan.Op) bool { return !op.Launch.Overlap }))
		if launches != c.launches || overlapping != c.overlapping {
			t.Errorf("%+v: %d of %d launches overlap", c, overlapping, launches)
		}
	}
}

func TestOneFunctionUnderTwoNamesGetsTheLargerSharedMemory(t *testing.T) {
	b := chainsOf(t, 1, 1, "scale", "_Z5scalePj").Edit()
	b.Task(0).Shared = 100 << 10
	b.Task(1).Shared = 30 << 10
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	p, err := planKernels(t, "streams", g, 90)
	if err != nil || len(p.Kernels) != 1 || p.Kernels[0].Shared != 100<<10 {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestArchitectureSpecificPTXIsLiftedAndNeverLinked(t *testing.T) {
	const text = ".version 8.0\n.target sm_90a\n.address_size 64\n.visible .entry nothing() { ret; }"
	var b dag.Builder
	kernel := &dag.Kernel{Module: &dag.Module{File: "own.ptx", Code: []byte(text)}, Name: "nothing"}
	b.AddTask(dag.Task{Launch: &dag.Launch{Kernel: kernel}})
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	p, err := planKernels(t, "dynpar", g, 90)
	if err != nil || p.Code.Linked != nil || !strings.HasSuffix(p.Summary, "lifted: 1 of 1") {
		t.Errorf("got %+v, %v", p, err)
	}
	_, err = planKernels(t, "dynpar:mode=task", g, 90)
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "architecture-specific") {
		t.Errorf("mode=task: got %v", err)
	}
}

func TestABackendThatLiftsNothingIsUnsupported(t *testing.T) {
	for _, spec := range []string{"fused", "persistent"} {
		_, err := planKernels(t, spec, chainsOf(t, 1, 4, "placed"), 90)
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "%smid") {
			t.Errorf("%s: got %v", spec, err)
		}
	}
}

func TestPersistentUsesOneClusterPerChainOnlyWhereThatIsFaster(t *testing.T) {
	for _, c := range []struct {
		kernel               string
		chains, blocks, arch int
		want                 string
	}{
		{"scale", 1, 64, 90, "one cluster per chain"},
		{"scale", 1, 64, 80, "one block group per chain"},
		{"scale", 1, 512, 90, "one block group per chain"}, // a cluster would need too many rounds
		{"slow", 1, 16, 90, "one cluster per chain"},
		{"slow", 1, 64, 90, "one block group per chain"}, // in one cluster, the blocks might slow each other
		{"scale", 100, 4, 90, "static lists"},
	} {
		p, err := planKernels(t, "persistent", chainsOf(t, c.chains, c.blocks, c.kernel, c.kernel), c.arch)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasPrefix(p.Summary, c.want) {
			t.Errorf("%+v: got %s", c, p.Summary)
		}
	}
}

// recordedGraph returns a graph like one from a recording. It has machine code beside its PTX, packed arguments, and
// a kernel whose cluster size is set when it is loaded.
func recordedGraph(tb testing.TB, arch int) *dag.Graph {
	c, err := testenv.Toolkit(tb).CompileFile(cuda.File{Name: "held.cu", Arch: arch, Text: `
extern "C" __global__ void count(unsigned* x) { asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(x[blockIdx.y * 2 + blockIdx.x])); }
extern "C" __global__ void add(short a, unsigned b, unsigned* x) { x[threadIdx.x] += a * b; }`})
	noError(tb, err)
	var b dag.Builder
	module := &dag.Module{File: "held.cubin", Code: c.Binary.Image, PTX: c.PTX}
	x := b.AddBuffer(dag.Buffer{Name: "x", Len: 4, Expect: cuda.Bytes([]uint32{19, 19, 4, 4})}).At(0)
	count := &dag.Launch{
		Kernel: &dag.Kernel{Module: module, Name: "count", Cluster: [3]int{2, 2}},
		Grid:   [3]int{2, 2},
		Args:   dag.Values(dag.Out(x)),
	}
	add := &dag.Launch{
		Kernel: &dag.Kernel{Module: module, Name: "add"},
		Block:  [3]int{2},
		Packed: true,
		Args:   dag.Values(dag.Int(5<<32|3), dag.InOut(x)), // a is 3 and b is 5
	}
	b.AddTask(dag.Task{Launch: add}, b.AddTask(dag.Task{Launch: count}))
	g, err := b.Build()
	noError(tb, err)
	return g
}

func TestMachineCodeIsLaunchedAndItsPTXLifted(t *testing.T) {
	g := recordedGraph(t, 90)
	p, err := planKernels(t, "persistent", g, 90)
	noError(t, err)
	own := p.Kernels[slices.IndexFunc(p.Kernels, func(k plan.Kernel) bool { return k.Module > 0 })]
	if !strings.HasSuffix(p.Summary, "lifted: 1 of 2") || own.Cluster != 4 || own.ClusterSides != [3]int{2, 2, 1} ||
		!slices.Equal(p.Modules[0].Image, g.Task(0).Launch.Kernel.Module.Code) {
		t.Errorf("%s, with %+v", p.Summary, own)
	}
}

func TestKernelsAsRecordedOnGPU(t *testing.T) {
	m := dagbenchtest.GPU(t)
	if m.Device().Arch < 90 {
		t.Skip("clusters need sm_90")
	}
	for _, spec := range append(bare, "graphs:mode=tasks") {
		t.Run(spec, func(t *testing.T) {
			dagbenchtest.Verify(t, m, recordedGraph(t, m.Device().Arch), dagbenchtest.Backend(t, spec))
		})
	}
}

// The graph has more kernels than the pending-launch pool has slots, and with mode=task each kernel takes three slots.
func TestThousandsOfChildKernelsOnGPU(t *testing.T) {
	m := dagbenchtest.GPU(t)
	for _, spec := range []string{"dynpar:mode=task", "dynpar:mode=task,pending=2048", "dynpar:mode=ordered,pending=2048", "dynpar:mode=tail"} {
		g := chainsOf(t, 100, 1, slices.Repeat([]string{"scale"}, 30)...)
		if row := dagbenchtest.Verify(t, m, g, dagbenchtest.Backend(t, spec)); row.DeviceLaunches < g.Len() {
			t.Errorf("%s: %d device launches for %d kernels", spec, row.DeviceLaunches, g.Len())
		}
	}
}

func TestAPackedGridHasAWorkerForEveryBlockInFewRounds(t *testing.T) {
	for blocks, want := range map[int]struct{ grid, rounds int }{100: {100, 1}, 256: {128, 1}, 4096: {256, 4}, 20000: {264, 19}} {
		p, err := planKernels(t, "graphs:lift=true,pack=true", chainsOf(t, 1, blocks, "scale"), 90)
		noError(t, err)
		l := p.Ops[0].Graph[0].Launch
		workers := l.Grid.Count() * l.Block.Count() / 256
		if l.Grid.Count() != want.grid || (blocks+workers-1)/workers != want.rounds {
			t.Errorf("%d blocks run on %v blocks of %v threads; want %+v", blocks, l.Grid, l.Block, want)
		}
	}
}

func TestOnlyAGridOfFewBlocksReleasesTheNextKernelEarly(t *testing.T) {
	const waitAndRelease, waitOnly = 1, 2
	for blocks, want := range map[int]int{ptx.MaxReleasingBlocks: waitAndRelease, ptx.MaxReleasingBlocks + 1: waitOnly} {
		p, err := planKernels(t, "graphs:mode=tasks,lift=true,pdl=true", chainsOf(t, 1, blocks, "scale", "scale", "scale"), 90)
		noError(t, err)
		if args := p.Ops[0].Graph[1].Launch.Args; args[len(args)-1].Number != want {
			t.Errorf("a grid of %d blocks has the gate %v, not %d", blocks, args[len(args)-1], want)
		}
	}
}

func TestPersistentsCUDAGraphKeepsTheOrderOfItsStreams(t *testing.T) {
	g := transfers(t)
	onStreams := planWithoutSpills(t, "persistent", g).Ops
	p := planWithoutSpills(t, "persistent:graph=true", g)
	if len(p.Ops) != 1 || len(p.Ops[0].Graph) != len(onStreams) {
		t.Fatalf("%d ops became %+v", len(onStreams), p.Ops)
	}
	for i, node := range p.Ops[0].Graph {
		want := slices.Clone(onStreams[i].After)
		for earlier, op := range slices.Backward(onStreams[:i]) {
			if op.Stream == onStreams[i].Stream {
				want = append(want, earlier)
				break
			}
		}
		if !slices.Equal(node.After, want) || node.Task != onStreams[i].Task {
			t.Errorf("node %d follows %v, not %v", i, node.After, want)
		}
	}
}

// longArguments returns a chain of two launches, of many blocks and of few, with more arguments than a record holds.
func longArguments(tb testing.TB) *dag.Graph {
	const numbers = 10
	module := &dag.Module{File: "long.cu", Code: []byte(`
__global__ void mix(unsigned* x, long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
  unsigned& own = x[blockIdx.x * blockDim.x + threadIdx.x];
  own = own * a + b * c + d * e + f * g + h * i + j + blockIdx.x;
}`)}
	kernel := &dag.Kernel{Module: module, Name: "mix"}
	var b dag.Builder
	x := b.AddBuffer(dag.Buffer{Name: "x", Len: 64 * 9000, Output: true, Fill: func(_ uint64, data []byte) { data[4] = 1 }})
	var after []dag.TaskID
	for _, blocks := range []int{9000, 3} {
		args := []dag.Arg{dag.InOut(x.At(0))}
		for i := range numbers {
			args = append(args, dag.Int(3+i+i%2*blocks))
		}
		launch := &dag.Launch{Kernel: kernel, Grid: [3]int{blocks}, Block: [3]int{64}, Args: dag.Values(args...)}
		after = []dag.TaskID{b.AddTask(dag.Task{Launch: launch}, after...)}
	}
	g, err := b.Build()
	noError(tb, err)
	return g
}

func TestLiftedKernelsWithLongArgumentsOnGPU(t *testing.T) {
	for _, spec := range []string{
		"graphs:lift=true,pack=true,pdl=true", "graphs:lift=true,specialise=true", "persistent:mode=chains", "persistent:mode=static",
		"dynpar:mode=ahead", "dynpar:mode=ahead,pack=true",
	} {
		dagbenchtest.Verify(t, dagbenchtest.GPU(t), longArguments(t), dagbenchtest.Backend(t, spec))
	}
}
