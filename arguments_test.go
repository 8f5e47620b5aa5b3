package dagbench_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/dagfile"
	"github.com/dagbench/dagbench/internal/execute"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/testenv"
)

func kernelFixture(tb testing.TB, name string) *dag.Graph {
	g, err := dagfile.Read(filepath.Join("testdata/kernels", name), dagfile.Options{})
	noError(tb, err)
	return g
}

// followTable returns the pointers at the start of the table that p points into.
func followTable(t *testing.T, made *plan.Plan, p plan.Pointer, count int) []plan.Pointer {
	isTable, index, offset := p.Split()
	if !isTable {
		t.Fatalf("%v is not in a table", p)
	}
	table := made.Tables[index]
	for word := offset / 8; word < offset/8+count; word++ {
		if !slices.Contains(table.Pointers, int32(word)) {
			t.Errorf("word %d of %s would not become an address", word, table.Name)
		}
	}
	return dag.View[plan.Pointer](table.Data[offset:])[:count]
}

func TestStoredPointersAreResolvedWhenAPlanIsLoaded(t *testing.T) {
	g := kernelFixture(t, "tables.yaml")
	const x, y, z dag.BufferID = 0, 1, 2
	p, err := planKernels(t, "streams:mode=serial", g, 90)
	noError(t, err)
	got := followTable(t, p, p.Ops[0].Launch.Args[1].Pointer, 3)
	if want := []plan.Pointer{plan.InBuffer(x.At(0)), plan.InBuffer(x.At(8)), plan.InBuffer(x.At(16))}; !slices.Equal(got, want) {
		t.Errorf("the argument's table holds %v; want %v", got, want)
	}

	settings := slices.IndexFunc(p.Tables, func(table plan.Table) bool { return table.Name == "settings" })
	rows := followTable(t, p, plan.InTable(settings).Add(16), 1)[0]
	if got := followTable(t, p, rows, 2); got[0] != plan.InBuffer(z.At(0)) || got[1] != plan.InBuffer(y.At(0)) {
		t.Errorf("the variable's table holds %v", got)
	}
}

func TestKernelsWithTablesAndOfSeveralFilesAreLifted(t *testing.T) {
	for name, want := range map[string]string{"tables.yaml": "lifted: 3 of 3", "linked.yaml": "lifted: 2 of 2"} {
		p, err := planKernels(t, "persistent", kernelFixture(t, name), 90)
		noError(t, err)
		_, err = p.Code.Compile(testenv.Toolkit(t))
		noError(t, err)
		if !strings.HasSuffix(p.Summary, want) || p.Notes != nil {
			t.Errorf("%s: %s, with the notes %q", name, p.Summary, p.Notes)
		}
		if slices.ContainsFunc(p.Tables, func(table plan.Table) bool { return strings.Contains(table.Name, "device_runtime") }) {
			t.Errorf("%s: the plan restores the device runtime's variables", name)
		}
	}
}

var swapKernel = &dag.Kernel{Name: "swap", Module: &dag.Module{File: "swap.cu", Code: []byte(`
__global__ void swap(unsigned** p) { unsigned first = *p[0]; *p[0] = *p[1]; *p[1] = first; }`)}}

// swapGraph swaps two elements of a buffer that starts as 0, 1, 2, 3.
func swapGraph(tb testing.TB, i, j int) *dag.Graph {
	var b dag.Builder
	x := b.AddBuffer(dag.Buffer{Name: "x", Len: 4, Fill: func(_ uint64, data []byte) {
		copy(dag.View[uint32](data), []uint32{0, 1, 2, 3})
	}})
	table := dag.Value{Table: dag.Values(dag.InOut(x.At(4*i)), dag.InOut(x.At(4*j)))}
	b.AddTask(dag.Task{Launch: &dag.Launch{Kernel: swapKernel, Args: []dag.Value{table}}})
	g, err := b.Build()
	noError(tb, err)
	return g
}

func TestEachJobStoresItsOwnTables(t *testing.T) {
	p, schedule := planRuntime(t, "streams", swapGraph(t, 0, 1))
	if slices.ContainsFunc(p.Tables, func(table plan.Table) bool { return table.Pointers != nil }) {
		t.Errorf("the runtime's plan points into the example's buffers: %+v", p.Tables)
	}
	job, err := schedule(swapGraph(t, 3, 2))
	noError(t, err)
	offset := int(job.ArgsOf(&job.Steps[0])[0] - uint64(job.StagingAddress()))
	got := dag.View[cuda.Ptr](job.Staging[offset:job.StagedBytes])
	if want := []cuda.Ptr{job.Buffers[0].Add(12), job.Buffers[0].Add(8)}; !slices.Equal(got, want) {
		t.Errorf("the table holds %x; want %x", got, want)
	}

	s, err := execute.ForRuntime(dagbenchtest.Backend(t, "streams").Backend, execute.DefaultLimits)
	noError(t, err)
	toolkit := func() (*cuda.Toolkit, error) { return testenv.Toolkit(t), nil }
	_, _, err = s.MakePlan(kernelFixture(t, "tables.yaml"), testenv.H100(), toolkit)
	if !strings.Contains(fmt.Sprint(err), "variable settings holds a pointer") {
		t.Errorf("a variable that would keep the example's address gives %v", err)
	}
}

// launchingPTX returns the graph of linked_launch.yaml, with its module as PTX and without options.
func launchingPTX(tb testing.TB, arch int) *dag.Graph {
	g := kernelFixture(tb, "linked_launch.yaml")
	m := g.Task(0).Launch.Kernel.Module
	c, err := testenv.Toolkit(tb).CompileFile(cuda.File{
		Name: m.File, Text: string(m.Code), Options: m.Options, Arch: arch,
		Linked: []cuda.Header{{Name: m.Linked[0].File, Text: string(m.Linked[0].Code)}},
	})
	noError(tb, err)
	*m = dag.Module{File: "launching.ptx", Code: []byte(c.PTX), Variables: []dag.Variable{{Name: "offset", Data: []byte{10, 0, 0, 0}}}}
	return g
}

func TestPTXThatLaunchesKernelsIsLinkedWithTheDeviceRuntime(t *testing.T) {
	p, err := planKernels(t, "graphs", launchingPTX(t, 90), 90)
	noError(t, err)
	if p.Pool == 0 {
		t.Error("the plan has no pending-launch pool")
	}
}

func TestAKernelThatLaunchesKernelsIsNeverANodeOfACUDAGraph(t *testing.T) {
	cases := dagbenchtest.DynamicKernelCases(t)
	g := cases[slices.IndexFunc(cases, func(c dagbenchtest.Case) bool { return c.Name == "kernel that launches kernels" })].Graph
	if _, err := planKernels(t, "graphs:launch=host", g, 90); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("launch=host gives %v", err)
	}

	for _, spec := range []string{"graphs", "graphs:mode=tasks", "graphs:mode=levels", "graphs:launch=device"} {
		p, err := planKernels(t, spec, g, 90)
		noError(t, err)
		launchedByHost := slices.IndexFunc(p.Ops, func(op plan.Op) bool { return op.Launch != nil })
		if launchedByHost < 0 || g.Task(p.Ops[launchedByHost].Task).Launch.Kernel.Module.File != "launching.cu" {
			t.Errorf("%s: the host does not launch the kernel between the CUDA graphs: %+v", spec, p.Ops)
		}
	}
}

func TestTablesAndLinkedFilesOnGPU(t *testing.T) {
	m := dagbenchtest.GPU(t)
	graphs := map[string]*dag.Graph{"PTX": launchingPTX(t, m.Device().Arch)}
	for _, name := range []string{"tables", "linked", "linked_launch", "shared"} {
		graphs[name] = kernelFixture(t, name+".yaml")
	}
	for name, g := range graphs {
		for _, spec := range gpuModes() {
			t.Run(name+"/"+spec, func(t *testing.T) { dagbenchtest.Verify(t, m, g, dagbenchtest.Backend(t, spec)) })
		}
	}
}

func TestTablesOfChangingGraphsOnGPU(t *testing.T) {
	m := dagbenchtest.GPU(t)
	for _, spec := range runtimeSpecs {
		t.Run(spec, func(t *testing.T) {
			backend := dagbenchtest.Backend(t, spec).Backend
			r, err := m.OpenRuntime(t.Context(), swapGraph(t, 0, 1), backend, dagbench.RuntimeOptions{Tasks: 10})
			noError(t, err)
			defer func() { noError(t, r.Close()) }()
			for i := range 3 {
				run, err := r.Submit(t.Context(), swapGraph(t, i, i+1))
				noError(t, err)
				noError(t, run.Wait(t.Context()))
			}
			got, err := r.Read(t.Context(), "x")
			noError(t, err)
			if want := []uint32{1, 2, 3, 0}; !slices.Equal(dag.View[uint32](got), want) {
				t.Errorf("got %v; want %v", dag.View[uint32](got), want)
			}
		})
	}
}
