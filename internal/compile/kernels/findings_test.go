package kernels_test

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/testenv"
)

// doubtfulLaunch returns a launch that has a constant load, and a store to an input that earns a warning.
func doubtfulLaunch() dag.Launch {
	m := &dag.Module{File: "k.cu", Code: []byte(`
__global__ void k(const int* in, float* p, float x) { if (x != 0) *p = __ldg(in); }`)}
	args := dag.Values(dag.In(dag.BufferID(dag.Int32).At(0)), dag.In(dag.BufferID(dag.Float32).At(0)), dag.Float(1))
	return dag.Launch{Kernel: &dag.Kernel{Module: m, Name: "k"}, Args: args}
}

func TestCompilingAGraphAgainSharesItsFindings(t *testing.T) {
	l := doubtfulLaunch()
	g := graphOf(t, l, 1)
	first, err := kernels.Compile(g, testenv.Toolkit(t), kernels.Options{Arch: 90})
	must(t, err)
	second, err := kernels.Compile(g, testenv.Toolkit(t), kernels.Options{Arch: 90, Traced: true})
	must(t, err)

	if reflect.ValueOf(first.KeepsTables).Pointer() != reflect.ValueOf(second.KeepsTables).Pointer() {
		t.Error("the launches were analysed again")
	}
	if len(first.Warnings) != 1 || !slices.Equal(second.Warnings, first.Warnings) {
		t.Errorf("the warnings are %q and then %q; want the same one", first.Warnings, second.Warnings)
	}
	want := first.ConstantLoads[first.Of[l.Kernel]]
	if got := second.ConstantLoads[second.Of[l.Kernel]]; len(want) != 1 || !slices.Equal(got, want) {
		t.Errorf("the constant loads are %v and then %v; want the same one", want, got)
	}
}

func TestAGraphIsAnalysedAgainIfAHeaderChanges(t *testing.T) {
	dir := t.TempDir()
	m := &dag.Module{File: filepath.Join(dir, "k.cu"), Code: []byte(`#include "index.h"
__global__ void k(int* p) { p[INDEX] = 1; }`)}
	l := args(pointerTo(dag.Int32, 0))
	l.Kernel = &dag.Kernel{Module: m, Name: "k"}
	g := graphOf(t, l, 1)
	compileWith := func(index string) error {
		must(t, os.WriteFile(filepath.Join(dir, "index.h"), []byte("#define INDEX "+index+"\n"), 0o644))
		_, err := kernels.Compile(g, testenv.Toolkit(t), kernels.Options{Arch: 90})
		return err
	}

	must(t, compileWith("63"))
	for range 2 {
		if err := compileWith("64"); err == nil || !strings.Contains(err.Error(), "writes bytes 256 to 260") {
			t.Errorf("got %v; want the overrun", err)
		}
	}
}

func TestFindingsDoNotKeepTheirGraphAlive(t *testing.T) {
	g := graphOf(t, doubtfulLaunch(), 1)
	_, err := kernels.Compile(g, testenv.Toolkit(t), kernels.Options{Arch: 90})
	must(t, err)
	graph := weak.Make(g)
	runtime.GC()
	if graph.Value() != nil {
		t.Error("the graph is still reachable")
	}
}
