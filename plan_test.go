package dagbench_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/internal/compile/cubin"
	"github.com/dagbench/dagbench/internal/execute"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/testenv"
	"github.com/dagbench/dagbench/internal/testenv/fakegpu"
)

var update = flag.Bool("update", false, "rewrite the golden plans")

// transfers has every kind of task, with a copy to the host between its kernels.
func transfers(tb testing.TB) *dag.Graph {
	var b dag.Builder
	words := b.AddBuffer(dag.Buffer{Name: "words", Len: 16, Output: true})
	host := b.AddBuffer(dag.Buffer{Name: "host", Len: 16, Space: dag.Pinned})
	body := &dag.Body{Name: "f", Source: "__device__ void f(const Ctx&) {}"}
	args := []dag.Arg{dag.InOut(words.At(8)), dag.Int(7)}
	fill := b.AddTask(dag.Task{Name: "fill", Memset: &dag.Memset{Dst: words.At(0), Bytes: 64}})
	first := b.AddTask(dag.Task{Name: "first", Body: body, Args: args, Threads: 64, Shared: 4096}, fill)
	out := b.AddTask(dag.Task{Name: "out", Copy: &dag.Copy{Dst: host.At(0), Src: words.At(0), Bytes: 4}}, first)
	sized := b.AddTask(dag.Task{Name: "sized", Body: body, Args: args, Blocks: 9, Size: new(words.At(0))}, first)
	b.AddTask(dag.Task{Name: "nested", Body: body, Args: args, Nested: &dag.Nested{Items: 2, Lengths: new(words.At(0))}}, sized, out)
	g, err := b.Build()
	if err != nil {
		tb.Fatal(err)
	}
	return g
}

// variableChain has a memset whose offset varies, and then a body whose grid and arguments do.
func variableChain(tb testing.TB) *dag.Graph {
	return fakegpu.Graph(tb, func(b *fakegpu.Builder) {
		n := b.AddParameter(dag.Parameter{Name: "n", Initial: dag.Int(2), Min: dag.Int(1), Max: dag.Int(3)})
		at := b.Word.Buffer.AtVariable(n.Times(dag.Constant(dag.Int(4))))
		fill := b.AddTask(dag.Task{Name: "fill", Memset: &dag.Memset{Dst: at, Bytes: 8}})
		b.AddTask(dag.Task{Name: "wide", Body: fakegpu.Touch, Args: []dag.Arg{dag.Out(at), dag.Number(n)}, VariableBlocks: n}, fill)
	})
}

// After an intended change, run go test -run Golden -update, and review the difference.
func TestGoldenPlans(t *testing.T) {
	graphs := []*dag.Graph{
		testenv.Workload(t, "chain:steps=3"), testenv.Workload(t, "stencil_1d:width=3,steps=2"),
		testenv.Workload(t, "cg:grid=32"), dagbenchtest.Recursion(t, 2, 3), variableChain(t), transfers(t),
	}
	for _, spec := range gpuModes() {
		backend := dagbenchtest.Backend(t, spec).Backend
		var got bytes.Buffer
		for i, g := range graphs {
			if len(g.Parameters()) > 0 && strings.Contains(spec, "launch=device") {
				continue
			}
			p := testenv.Plan(t, backend, g)
			if again := testenv.Plan(t, backend, g); !reflect.DeepEqual(p, again) {
				t.Errorf("%s: two plans of graph %d differ", spec, i)
			}
			sum := crc32.NewIEEE()
			// The text leaves out the tables' contents, and the records that launches pass by value.
			hidden := []any{p.Tables, p.Ops, p.DeviceGraphs}
			if p.Formulas != nil {
				hidden = append(hidden, p.Formulas)
			}
			if err := cmp.Or(p.Print(&got, g), json.NewEncoder(sum).Encode(hidden)); err != nil {
				t.Fatal(err)
			}
			fmt.Fprintf(&got, "\nchecksum of the tables and ops: %08x\n\n", sum.Sum32())
			if i == len(graphs)-1 && !strings.Contains(spec, ":") {
				got.WriteString(p.Code.Text)
			}
		}
		checkGolden(t, strings.NewReplacer(":mode=", "-", ":launch=", "-").Replace(spec), got.Bytes())
	}
}

func TestGoldenPlansOfKernelTasks(t *testing.T) {
	g := casesNamed(t, "kernels around transfers")[0].Graph
	for name, spec := range map[string]string{
		"kernels-persistent-whole": "persistent:whole=true", "kernels-graphs-pdl": "graphs:mode=tasks,pdl=true",
	} {
		var got bytes.Buffer
		noError(t, planWithoutSpills(t, spec, g).Print(&got, g))
		checkGolden(t, name, got.Bytes())
	}
}

// checkGolden compares text with the golden plan of that name.
func checkGolden(t *testing.T, name string, got []byte) {
	t.Helper()
	path := filepath.Join("testdata", "plans", name+".txt")
	if *update {
		noError(t, os.WriteFile(path, got, 0o644))
	}
	if want, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the plan differs from %s (%v):\n%s", path, err, got)
	}
}

// The graphs backend rewrites the last argument of a Generated launch, so a wrong flag would corrupt a user's kernel.
func TestOnlyLaunchesOfGeneratedKernelsAreMarkedGenerated(t *testing.T) {
	own := &dag.Kernel{Module: &dag.Module{File: "own.cu", Code: []byte("__global__ void own(int) {}")}, Name: "own"}
	launch := &dag.Launch{Kernel: own, Args: dag.Values(dag.Int(7)), Cooperative: true}
	g := graphOf(t, dag.Task{Body: emptyBody("f")}, dag.Task{Launch: launch})
	toolkit := func() (*cuda.Toolkit, error) { return testenv.Toolkit(t), nil }
	for _, spec := range []string{"streams", "fused", "graphs", "dynpar", "dynpar:mode=task", "persistent"} {
		p, _, err := dagbenchtest.Backend(t, spec).Backend.(*execute.Backend).MakePlan(g, testenv.H100(), toolkit)
		noError(t, err)
		ops := p.Ops
		if nodes := ops[0].Graph; nodes != nil {
			ops = nodes
		}
		if len(ops) != 2 {
			t.Fatalf("%s: %d ops for two tasks", spec, len(ops))
		}
		for _, op := range ops {
			k := p.Kernels[op.Launch.Kernel]
			if op.Launch.Generated != (k.Module == 0) {
				t.Errorf("%s: the launch of %s, in module %d, has Generated: %v", spec, k.Name, k.Module, op.Launch.Generated)
			}
		}
	}
}

// The driver copies each parameter from the offset that the plan gives, so a wrong offset passes the kernel junk.
func TestAPlanHasItsKernelsParametersWhereTheCompilerPutThem(t *testing.T) {
	toolkit := testenv.Toolkit(t)
	bodies := casesNamed(t, "variable bodies")[0].Graph
	for spec, g := range map[string]*dag.Graph{
		"streams": bodies, "fused": bodies, "persistent:mode=chains": bodies, "graphs:lift=true,pack=true": longArguments(t),
	} {
		backend := dagbenchtest.Backend(t, spec).Backend.(*execute.Backend)
		p, _, err := backend.MakePlan(g, testenv.H100(), func() (*cuda.Toolkit, error) { return toolkit, nil })
		noError(t, err)
		binary, err := p.Code.Compile(toolkit)
		noError(t, err)
		image, err := cubin.Read(binary.Image)
		noError(t, err)

		compiled := map[string][]int{}
		for _, k := range image.Kernels {
			for _, param := range k.Params {
				compiled[k.Symbol] = append(compiled[k.Symbol], param.Offset)
			}
		}
		for _, k := range p.Kernels {
			if !slices.Equal(k.Params, compiled[k.Name]) {
				t.Errorf("%s: the parameters of %s are at %v, and the plan says %v", spec, k.Name, compiled[k.Name], k.Params)
			}
		}
	}
}

// No field of a plan may hold a closure, a handle or an address.
func TestAPlanIsPlainData(t *testing.T) {
	seen := map[reflect.Type]bool{}
	var visit func(path string, typ reflect.Type)
	visit = func(path string, typ reflect.Type) {
		// A parameter holds only constants, and encodes itself.
		if seen[typ] || typ == reflect.TypeFor[dag.Parameter]() {
			return
		}
		seen[typ] = true
		switch typ.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			visit(path, typ.Elem())
		case reflect.Struct:
			for i := range typ.NumField() {
				if f := typ.Field(i); f.IsExported() && f.Type != reflect.TypeFor[cuda.Ptr]() {
					visit(path+"."+f.Name, f.Type)
				} else {
					t.Errorf("%s.%s is hidden, or an address", path, f.Name)
				}
			}
		case reflect.Func, reflect.Interface, reflect.Chan, reflect.Uintptr, reflect.UnsafePointer:
			t.Errorf("%s is a %s", path, typ.Kind())
		}
	}
	visit("Plan", reflect.TypeFor[plan.Plan]())
}

func TestStreamsStoresRecordsOnlyForSmallGrids(t *testing.T) {
	for workload, want := range map[string]bool{"chain:steps=2": true, "twostage": false} {
		p := testenv.Plan(t, dagbenchtest.Backend(t, "streams").Backend, testenv.Workload(t, workload))
		if got := slices.ContainsFunc(p.Tables, func(table plan.Table) bool { return table.Name == "tasks" }); got != want {
			t.Errorf("%s has a table of records: %v", workload, got)
		}
	}
}

func TestStreamsFlattensNestedTasksByDefault(t *testing.T) {
	g := testenv.Workload(t, "interp:points=1000")
	blocks := func(spec string) int {
		ops := testenv.Plan(t, dagbenchtest.Backend(t, spec).Backend, g).Ops
		return ops[len(ops)-1].Launch.Grid.Count()
	}
	streams := blocks("streams")
	fused := blocks("fused")
	loop := blocks("streams:nested=loop")
	if streams != fused || streams <= loop {
		t.Errorf("%d blocks; fused has %d, and one thread per item has %d", streams, fused, loop)
	}
}

// manyBodies returns four levels of one-block tasks that each have a body of their own.
func manyBodies(tb testing.TB, count int) *dag.Graph {
	var b dag.Builder
	out := b.AddBuffer(dag.Buffer{Name: "out", Len: count, Output: true})
	for i := range count {
		body := &dag.Body{
			Name: fmt.Sprint("f", i), Source: fmt.Sprintf("__device__ void f%d(const Ctx& c) { *c.ptr<unsigned>(0) = %[1]d; }", i),
			Twin: func(b *dag.Block) { dag.Slice[uint32](b, 0)[0] = uint32(i) },
		}
		if id := b.AddTask(dag.Task{Body: body, Args: []dag.Arg{dag.Out(out.At(4 * i))}}); i >= count/4 {
			b.AddEdge(id-dag.TaskID(count/4), id)
		}
	}
	g, err := b.Build()
	if err != nil {
		tb.Fatal(err)
	}
	return g
}

// compileOn compiles g with a backend, for sm_90.
func compileOn(tb testing.TB, spec string, g *dag.Graph) *cuda.Binary {
	backend := dagbenchtest.Backend(tb, spec).Backend.(backends.GPU)
	binary, err := backend.Compile(g, testenv.Toolkit(tb), cuda.Typical(90))
	if err != nil {
		tb.Fatal(err)
	}
	return binary
}

func TestAThousandBodiesCompile(t *testing.T) {
	for _, spec := range bare {
		t.Run(spec, func(t *testing.T) {
			t.Parallel()
			compileOn(t, spec, manyBodies(t, 1000))
		})
	}
}

// NVRTC would make a device variable of each constexpr in the headers.
func TestAModuleHasFewVariables(t *testing.T) {
	for _, spec := range []string{"streams", "fused", "graphs", "persistent"} {
		binary := compileOn(t, spec, testenv.Workload(t, "stencil_1d"))
		image, err := cubin.Read(binary.Image)
		noError(t, err)
		if slices.ContainsFunc(image.Variables, func(v cubin.Variable) bool { return !strings.HasPrefix(v.Symbol, "dagbench_") }) {
			t.Errorf("%s: %+v", spec, image.Variables)
		}
	}
}

func TestInAGraphOnlyAKernelThatIsOverlappedReleasesEarly(t *testing.T) {
	released := 0
	var check func(nodes []plan.Op)
	check = func(nodes []plan.Op) {
		const releases = 1 // the value of a gate's low bits
		overlapped := map[int]bool{}
		for i, op := range slices.Backward(nodes) {
			l := op.Launch
			if op.Loop != nil {
				check(op.Loop.Ops)
				if op.Loop.Iterations != 1 {
					t.Fatalf("a loop of %d iterations", op.Loop.Iterations)
				}
				l = op.Loop.Enter
			}
			if l == nil {
				continue
			}
			gate := l.Args[len(l.Args)-1]
			last := gate.Number + int(gate.Pointer%4)
			waitsForOne := last != 0 && len(op.After) == 1
			switch {
			case last == releases && !overlapped[i], l.Overlap && !waitsForOne:
				t.Fatalf("node %d after %v: overlap %v, last argument %d", i, op.After, l.Overlap, last)
			case last == releases:
				released++
			}
			if l.Overlap {
				overlapped[op.After[0]] = true
			}
		}
	}
	for seed := range 30 {
		for _, spec := range []string{"graphs", "graphs:mode=tasks", "graphs:launch=device"} {
			p := testenv.Plan(t, dagbenchtest.Backend(t, spec).Backend, dagbenchtest.RandomLoops(t, seed))
			for _, op := range p.Ops {
				check(op.Graph)
			}
			for _, nodes := range p.DeviceGraphs {
				check(nodes)
			}
		}
	}
	if released == 0 {
		t.Error("no kernel releases the next early")
	}
}

// countConditionals returns the largest number of conditional nodes on one path through nodes, and their total number.
// It fails the test if two of them can run concurrently in the body of another.
func countConditionals(t *testing.T, nodes []plan.Op) (longest, all int) {
	t.Helper()
	upTo := make([]int, len(nodes))
	for i, op := range nodes {
		for _, earlier := range op.After {
			upTo[i] = max(upTo[i], upTo[earlier])
		}
		if op.Loop != nil {
			line, count := countConditionals(t, op.Loop.Ops)
			if op.Loop.Kind != plan.Fixed {
				if line < count {
					t.Fatalf("only %d of a body's %d conditional nodes are on one path", line, count)
				}
				line = 1
				count = 1
			}
			upTo[i] += line
			all += count
		}
		longest = max(longest, upTo[i])
	}
	return longest, all
}

func TestInAGraphOnlyOuterLoopsRunSideBySide(t *testing.T) {
	sideBySide := false
	// On a GPU, the graphs of these seeds hang if their inner loops run concurrently.
	for _, seed := range []int{132, 415, 860, 934} {
		for _, spec := range []string{"graphs", "graphs:mode=tasks"} {
			p := testenv.Plan(t, dagbenchtest.Backend(t, spec).Backend, dagbenchtest.RandomLoops(t, seed))
			longest, all := countConditionals(t, p.Ops[0].Graph)
			sideBySide = sideBySide || longest < all
		}
	}
	if !sideBySide {
		t.Error("all outer loops are on one path")
	}
}

func TestDynparBuildsManyKernelsAsRelocatableCode(t *testing.T) {
	for bodies, want := range map[int]bool{8: true, 240: false} {
		b := manyBodies(t, bodies).Edit()
		first := b.Task(0)
		first.Nested = &dag.Nested{Items: 1, Inner: 1}
		first.Blocks = 0
		first.Threads = 0
		g, err := b.Build()
		noError(t, err)
		if p := testenv.Plan(t, dagbenchtest.Backend(t, "dynpar:mode=task").Backend, g); p.Code.WholeProgram != want {
			t.Errorf("%d bodies: whole program: %v", bodies, p.Code.WholeProgram)
		}
	}
}

// This many bodies are enough for the generated code to split them into groups.
func TestManyBodiesOnGPU(t *testing.T) {
	for _, spec := range []string{"streams", "fused", "dynpar", "dynpar:mode=task", "persistent", "persistent:mode=static"} {
		t.Run(spec, func(t *testing.T) {
			dagbenchtest.Verify(t, dagbenchtest.GPU(t), manyBodies(t, 240), dagbenchtest.Backend(t, spec))
		})
	}
}

// Run with -benchtime=1x and an empty DAGBENCH_CACHE, since a second compilation would come from the cache.
func BenchmarkCompileBodies(b *testing.B) {
	for _, spec := range gpuModes() {
		for _, count := range []int{250, 500, 1000} {
			b.Run(fmt.Sprint(spec, "/bodies=", count), func(b *testing.B) {
				g := manyBodies(b, count)
				for b.Loop() {
					compileOn(b, spec, g)
				}
			})
		}
	}
}

// A copy is in no grid. With a queue, the device distributes the tasks, so the plan knows only their segment.
func TestPlansSayWhatTasksShare(t *testing.T) {
	stencil := testenv.Workload(t, "stencil_1d:width=3,steps=2")
	chains := testenv.Workload(t, "no_comm:width=2,steps=2,iters=100000")
	for _, c := range []struct {
		spec string
		g    *dag.Graph
		want string
	}{
		{"streams", chains, "{stream [0 1 0 1]}"},
		{"streams:mode=serial", testenv.Workload(t, "cg:grid=32"), "{stream [0 0 0 0 -1]}"},
		{"fused:mode=levels", stencil, "{grid [0 0 0 1 1 1]}"},
		{"fused", transfers(t), "{grid [0 0 -1 1 3]}"},
		{"graphs:mode=levels", stencil, "{grid [0 0 0 1 1 1]}"},
		{"graphs:mode=tasks", stencil, "{grid [0 1 2 3 4 5]}"},
		{"dynpar:mode=tail", stencil, "{grid [0 0 0 1 1 1]}"},
		{"dynpar:mode=task", transfers(t), "{segment [0 0 -1 1 3]}"},
		{"persistent:mode=static", chains, "{worker [0 1 0 1]}"},
		{"persistent:mode=static", transfers(t), "{worker [0 0 -1 -1 -1]}"},
		{"persistent:mode=chains", chains, "{block group [0 1 0 1]}"},
		{"persistent:mode=queue", chains, "{segment [0 0 0 0]}"},
	} {
		if got := fmt.Sprint(testenv.Plan(t, dagbenchtest.Backend(t, c.spec).Backend, c.g).Groups); got != c.want {
			t.Errorf("%s: got %s, want %s", c.spec, got, c.want)
		}
	}
}

func TestDynparHoldsASpawningKernelTo64Registers(t *testing.T) {
	binary := compileOn(t, "dynpar", testenv.Workload(t, "quadtree:points=1000"))
	if u := binary.Usage("dynpar_0_quadtree"); u.Registers == 0 || u.Registers > 64 || u.SpillBytes > 0 {
		t.Errorf("got %+v", u)
	}
}
