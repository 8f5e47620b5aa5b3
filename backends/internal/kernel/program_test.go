package kernel

import (
	"errors"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/testenv"
)

func program(t *testing.T, task dag.Task) (*Program, error) {
	t.Helper()
	var b dag.Builder
	b.AddBuffer(dag.Buffer{Name: "words", Len: 1 << 20})
	b.AddTask(task)
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	return NewProgram("test", g, cuda.Typical(90), Flat)
}

func TestBodiesCannotSeeTheRealBlock(t *testing.T) {
	toolkit := testenv.Toolkit(t)
	for statement, want := range map[string]string{
		"*c.ptr<int>(0) = threadIdx.x;": "ctx_thread",
		"*c.ptr<int>(0) = blockIdx.x;":  "ctx_block",
		"__syncthreads();":              "ctx_sync",
		"__shared__ int tile[4];":       "ctx_shared",
	} {
		body := &dag.Body{Name: "f", File: "mine.cu", Line: 7, Source: "__device__ void f(const Ctx& c) {\n" + statement + "\n}"}
		p, err := program(t, dag.Task{Body: body})
		if err != nil {
			t.Fatal(err)
		}
		p.TaskEntries()
		if _, err := p.Compile(toolkit, false); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "mine.cu(8)") {
			t.Errorf("%s: got %v; want %s at mine.cu(8)", statement, err, want)
		}
	}
}

func TestNamesAreNeverCode(t *testing.T) {
	const hostile = "x\"\n#error escaped\n//\\"
	p, err := program(t, dag.Task{Name: hostile, Body: &dag.Body{Name: "f", File: hostile, Source: "__device__ void f(const Ctx&) {}"}})
	if err != nil {
		t.Fatal(err)
	}
	p.TaskEntries()
	if _, err := p.Compile(testenv.Toolkit(t), false); err != nil {
		t.Error(err)
	}
}

func TestTooMuchSharedMemoryIsUnsupported(t *testing.T) {
	_, err := program(t, dag.Task{Name: "big", Body: &dag.Body{Name: "f"}, Shared: 1 << 20})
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
		{dag.Nested{Items: 1_000_000, Inner: 169}, 1_000_000, 41260}, // 16 iterations a thread
		{dag.Nested{Items: 1 << 20, Lengths: lengths}, 0, 0},
		{dag.Nested{Items: 1 << 20, Lengths: lengths}, 3, 96},
		{dag.Nested{Items: 1 << 20, Lengths: lengths}, 5000, 4096},
	} {
		p, err := program(t, dag.Task{Body: &dag.Body{Name: "f"}, Nested: &c.nested})
		if err != nil {
			t.Fatal(err)
		}
		if got := p.BlocksFor(0, c.extent); got != c.want {
			t.Errorf("%d of %+v: %d blocks; want %d", c.extent, c.nested, got, c.want)
		}
	}
}
