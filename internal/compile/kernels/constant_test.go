package kernels_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/compile/ptx"
	"github.com/dagbench/dagbench/internal/testenv"
)

// The kernel that is lifted loads an f32 through its first pointer, and a u8 through its second.
const constantSource = `
using byte = unsigned char;
__device__ __noinline__ float fetch(const float* p) { return __ldg(p); }
__global__ void direct(const float* a, const byte* b, float* out, int n) { *out = __ldg(a + n) + __ldg(b); }
__global__ void either(const float* a, const byte* b, float* out, int n) { *out = __ldg(*out ? out + 1 : a); }
__global__ void called(const float* a, const byte* b, float* out, int n) { *out = fetch(a) + __ldg(b); }
__global__ void loaded(const float* a, const byte* b, float* out, int n) { *out = __ldg(*(const float**)a) + __ldg(b); }
__global__ void reads(float* p, float* out) { *out = *p; }
__global__ void maybe(float* p, float* out, float x) { if (x != 0) *p = x; }
__global__ void leaks(float* p, float** out) { *out = p; }
__global__ void follows(float* p, float** out) { **out = *p; }
__global__ void tabled(float** table, float* out) { *out = **table; }
`

func TestALoadStaysNonCoherentOnlyIfNothingCanWriteItsBuffer(t *testing.T) {
	const a, b, out = dag.BufferID(0), dag.BufferID(1), dag.BufferID(2)
	source := &dag.Module{File: "constant.cu", Code: []byte(constantSource)}
	named := map[string]*dag.Kernel{}
	launch := func(name string, args ...dag.Arg) dag.Task {
		if named[name] == nil {
			named[name] = &dag.Kernel{Module: source, Name: name}
		}
		return dag.Task{Launch: &dag.Launch{Kernel: named[name], Args: dag.Values(args...)}}
	}
	inA := dag.In(a.At(0))
	result := dag.InOut(out.At(0))
	loads := func(name string, first dag.Arg, n dag.Arg) dag.Task {
		return launch(name, first, dag.In(b.At(0)), result, n)
	}
	direct := loads("direct", inA, dag.Int(0))

	packed := loads("direct", inA, dag.Int(0))
	packed.Launch.Packed = true
	tabled := launch("tabled", inA, result)
	tabled.Launch.Args[0] = dag.Value{Table: dag.Values(inA)}
	compiled, err := testenv.Toolkit(t).CompileFile(cuda.File{Name: source.File, Text: constantSource, Arch: 90})
	must(t, err)
	machineCode := launch("reads", inA, result)
	machineCode.Launch.Kernel = &dag.Kernel{Module: &dag.Module{File: "k.cubin", Code: compiled.Binary.Image}, Name: "reads"}

	for name, c := range map[string]struct {
		tasks []dag.Task
		want  string
	}{
		"alone":                 {[]dag.Task{direct}, "f32 u8"},
		"recorded":              {[]dag.Task{packed}, "f32 u8"},
		"read by a kernel":      {[]dag.Task{direct, launch("reads", inA, result)}, "f32 u8"},
		"read by a copy":        {[]dag.Task{direct, {Copy: &dag.Copy{Dst: out.At(0), Src: a.At(0), Bytes: 4}}}, "f32 u8"},
		"written by a copy":     {[]dag.Task{direct, {Copy: &dag.Copy{Dst: a.At(8), Src: out.At(0), Bytes: 4}}}, "u8"},
		"written by a memset":   {[]dag.Task{direct, {Memset: &dag.Memset{Dst: b.At(8), Bytes: 1}}}, "f32"},
		"marked as written":     {[]dag.Task{direct, launch("reads", dag.InOut(a.At(0)), result)}, "u8"},
		"perhaps wrongly in":    {[]dag.Task{direct, launch("maybe", inA, result, dag.Float(0))}, "u8"},
		"address passed on":     {[]dag.Task{direct, launch("leaks", inA, result)}, "u8"},
		"beside a wild store":   {[]dag.Task{direct, launch("follows", inA, result)}, "u8"},
		"in a table":            {[]dag.Task{direct, tabled}, "u8"},
		"given to machine code": {[]dag.Task{direct, machineCode}, "u8"},
		"given to a body":       {[]dag.Task{direct, {Body: &dag.Body{Name: "f", Source: "f"}, Args: []dag.Arg{inA}}}, "u8"},
		"another launch":        {[]dag.Task{direct, loads("direct", dag.In(out.At(0)), dag.Int(0)), direct}, "u8"},
		"in a function":         {[]dag.Task{loads("called", inA, dag.Int(0))}, "u8"},
		"a loaded address":      {[]dag.Task{loads("loaded", inA, dag.Int(0))}, "u8"},
		"one of two addresses":  {[]dag.Task{loads("either", inA, dag.Int(0))}, ""},
	} {
		var builder dag.Builder
		for _, name := range []string{"a", "b", "out"} {
			builder.AddBuffer(dag.Buffer{Name: name, Type: dag.Uint8, Len: 64})
		}
		var after []dag.TaskID
		for _, task := range c.tasks {
			after = []dag.TaskID{builder.AddTask(task, after...)}
		}
		g, err := builder.Build()
		must(t, err)
		if got := nonCoherentTypes(t, g); got != c.want {
			t.Errorf("%s: the non-coherent loads are of %q; want %q", name, got, c.want)
		}
	}
}

func TestALaunchThatWasNotAnalysedMakesItsKernelsLoadsCoherent(t *testing.T) {
	kernel := &dag.Kernel{Module: &dag.Module{File: "constant.cu", Code: []byte(constantSource)}, Name: "direct"}
	weights := dag.In(dag.BufferID(dag.Uint8).At(0))
	floats := dag.BufferID(dag.Float32)
	b := graphOf(t, dag.Launch{Kernel: kernel, Args: dag.Values(weights, weights, dag.Out(floats.At(0)), dag.Int(0))}, 1).Edit()
	// The second launch leaves the first one's weights constant, but loads what that one wrote.
	other := dag.In(b.AddBuffer(dag.Buffer{Name: "other", Type: dag.Uint8, Len: 1}).At(0))
	args := dag.Values(dag.In(floats.At(0)), other, dag.Out(floats.At(4)), dag.Int(0))
	b.AddTask(dag.Task{Launch: &dag.Launch{Kernel: kernel, Args: args}}, 0)
	g, err := b.Build()
	must(t, err)
	set, err := kernels.Compile(g, testenv.Toolkit(t), kernels.Options{Arch: 90})
	must(t, err)

	for launches, want := range map[int]int{1: 0, 2: 1} {
		set.FindConstantLoadsWithin(g, launches)
		if got := set.ConstantLoads[set.Of[kernel]]; len(got) != want {
			t.Errorf("with %d of 2 launches analysed, instructions %v stay non-coherent; want %d", launches, got, want)
		}
	}
}

var nonCoherentLoad = regexp.MustCompile(`ld\.global\.nc\.(\w+)`)

// nonCoherentTypes lifts the kernel of g's first task, and lists the types of the body's non-coherent loads.
func nonCoherentTypes(t *testing.T, g *dag.Graph) string {
	set, err := kernels.Compile(g, testenv.Toolkit(t), kernels.Options{Arch: 90})
	must(t, err)
	k := set.Of[g.Task(0).Launch.Kernel]
	lifted, err := set.Modules[k.Module].PTX.Lift(k.Symbol, "body", ptx.Dimensions{Rank: 1}, ptx.Known{ConstantLoads: set.ConstantLoads[k]})
	must(t, err)
	var types []string
	for _, match := range nonCoherentLoad.FindAllStringSubmatch(lifted.Source, -1) {
		types = append(types, match[1])
	}
	return strings.Join(types, " ")
}
