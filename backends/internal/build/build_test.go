package build

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/testenv"
)

// newBuilder starts the plan of a graph of one task.
func newBuilder(t *testing.T, task dag.Task) (*Builder, error) {
	t.Helper()
	var b dag.Builder
	b.AddBuffer(dag.Buffer{Name: "words", Len: 1 << 20})
	b.AddTask(task)
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	return New("test", g, testenv.H100(), Options{Nested: codegen.Flat})
}

// compile compiles the plan that runs one task by itself.
func compile(t *testing.T, task dag.Task) (*cuda.Binary, error) {
	t.Helper()
	b, err := newBuilder(t, task)
	if err != nil {
		t.Fatal(err)
	}
	b.TaskOps()
	p, err := b.Finish("")
	if err != nil {
		t.Fatal(err)
	}
	return p.Code.Compile(testenv.Toolkit(t))
}

func TestBodiesCannotSeeTheRealBlock(t *testing.T) {
	for statement, want := range map[string]string{
		"*c.ptr<int>(0) = threadIdx.x;": "ctx_thread",
		"*c.ptr<int>(0) = blockIdx.x;":  "ctx_block",
		"__syncthreads();":              "ctx_sync",
		"__syncthreads_count(1);":       "ctx_sync",
		"__syncthreads_and(1);":         "ctx_sync",
		"__syncthreads_or(1);":          "ctx_sync",
		"__barrier_sync(1);":            "ctx_sync",
		"__shared__ int tile[4];":       "ctx_shared",
	} {
		source := "__device__ void f(const Ctx& c) {\n" + statement + "\n}"
		body := &dag.Body{Name: "f", File: "mine.cu", Line: 7, Source: source}
		_, err := compile(t, dag.Task{Body: body})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "mine.cu(8)") {
			t.Errorf("%s: got %v; want %s at mine.cu(8)", statement, err, want)
		}
	}
}

func TestLdgIsAnOrdinaryLoad(t *testing.T) {
	image := func(load string) []byte {
		source := "__device__ void f(const Ctx& c) { *c.ptr<float>(0) = " + load + "(c.ptr<float>(1)); }"
		binary, err := compile(t, dag.Task{Body: &dag.Body{Name: "f", Source: source}})
		if err != nil {
			t.Fatal(err)
		}
		return binary.Image
	}
	if !bytes.Equal(image("__ldg"), image("*")) || bytes.Equal(image("__ldcg"), image("*")) {
		t.Error("__ldg should compile as a plain load does, and __ldcg should not")
	}
}

func TestNamesAreNeverCode(t *testing.T) {
	const hostile = "x\"\n#error escaped\n//\\"
	body := &dag.Body{Name: "f", File: hostile, Source: "__device__ void f(const Ctx&) {}"}
	if _, err := compile(t, dag.Task{Name: hostile, Body: body}); err != nil {
		t.Error(err)
	}
}

func TestBodiesMayReuseTheGeneratedCodesNames(t *testing.T) {
	for _, name := range []string{"X", "S", "c", "call", "Body0", "Settings", "Task", "Worker", "run_task", "u32"} {
		source := "#define threads 3\n#define kNone 4\n__device__ void " + name + "(const Ctx&) {}"
		if _, err := compile(t, dag.Task{Body: &dag.Body{Name: name, Source: source}}); err != nil {
			t.Error(err)
		}
	}
}

func TestHeadersCompileAlone(t *testing.T) { testenv.CompileAlone(t, nil) }

func TestLayouts(t *testing.T) {
	testenv.Layouts(t, nil, map[string]reflect.Type{
		"Task":     reflect.TypeFor[Task](),
		"Span":     reflect.TypeFor[backends.Span](),
		"SpanSlot": reflect.TypeFor[backends.SpanSlot](),
		"TraceLog": reflect.TypeFor[backends.TraceLog](),
		"Loop":     reflect.TypeFor[loopRecord](),
		"Family":   reflect.TypeFor[familyRecord](),
		"Spawned":  reflect.TypeFor[spawnedRecord](),
	})
}

func TestOnlyPointerArgumentsAreRelocated(t *testing.T) {
	// A number can have the same bits as a pointer.
	lookalike := dag.Int(int(plan.InBuffer(dag.Ref{})))
	location := dag.Ref{Offset: 64}
	for _, count := range []int{2, codegen.InlineArgs, codegen.InlineArgs + 1} {
		args := append(slices.Repeat([]dag.Arg{lookalike}, count-1), dag.In(location))
		b, err := newBuilder(t, dag.Task{Body: &dag.Body{Name: "f"}, Args: args})
		if err != nil {
			t.Fatal(err)
		}
		b.AddAllTasks()
		var got []plan.Pointer
		for _, table := range b.Plan.Tables {
			for _, word := range table.Pointers {
				got = append(got, dag.View[plan.Pointer](table.Data)[word])
			}
		}
		want := []plan.Pointer{plan.InBuffer(location)}
		if count > codegen.InlineArgs {
			want = append(want, plan.InTable(0))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d arguments: pointers %v; want %v", count, got, want)
		}
	}
}

func TestTooMuchSharedMemoryIsUnsupported(t *testing.T) {
	_, err := newBuilder(t, dag.Task{Name: "big", Body: &dag.Body{Name: "f"}, Shared: 1 << 20})
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), `"big"`) {
		t.Errorf("got %v", err)
	}
}

func TestFlatGrids(t *testing.T) {
	lengths := &dag.Ref{}
	for _, c := range []struct {
		nested       dag.Nested
		extent, want int
	}{
		{dag.Nested{Items: 10, Inner: 169}, 10, 7},
		{dag.Nested{Items: 1_000_000, Inner: 169}, 1_000_000, 41260}, // 16 iterations per thread
		{dag.Nested{Items: 1 << 20, Lengths: lengths}, 0, 0},
		{dag.Nested{Items: 1 << 20, Lengths: lengths}, 3, 96},
		{dag.Nested{Items: 1 << 20, Lengths: lengths}, 5000, 4096},
	} {
		b, err := newBuilder(t, dag.Task{Body: &dag.Body{Name: "f"}, Nested: &c.nested})
		if err != nil {
			t.Fatal(err)
		}
		if got := b.Spread(0).Blocks(c.extent); got != c.want {
			t.Errorf("%d of %+v: %d blocks; want %d", c.extent, c.nested, got, c.want)
		}
	}
}
