package kernels_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/compile/ptx"
	"github.com/dagbench/dagbench/internal/data/element"
	"github.com/dagbench/dagbench/internal/testenv"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func module(tb testing.TB, path string) *dag.Module {
	code, err := os.ReadFile(path)
	must(tb, err)
	return &dag.Module{File: path, Code: code}
}

// threeForms returns testdata/kernels.cu as CUDA source, as PTX and as machine code.
func threeForms(tb testing.TB) (source, ptx, cubin *dag.Module) {
	source = module(tb, "testdata/kernels.cu")
	c, err := testenv.Toolkit(tb).CompileFile(cuda.File{Name: source.File, Text: string(source.Code), Arch: 90})
	must(tb, err)
	return source, &dag.Module{File: "k.ptx", Code: []byte(c.PTX)}, &dag.Module{File: "k.cubin", Code: c.Binary.Image}
}

// graphOf returns a graph of tasks that all make the same launch, of which the first is named "step". It has one buffer
// per element type, whose ID is that type.
func graphOf(tb testing.TB, l dag.Launch, tasks int) *dag.Graph {
	var b dag.Builder
	for t := range dag.Type(len(element.Types)) {
		b.AddBuffer(dag.Buffer{Name: t.String() + "s", Type: t, Len: 64})
	}
	for range tasks {
		b.AddTask(dag.Task{Launch: &l})
	}
	b.Task(0).Name = "step"
	g, err := b.Build()
	must(tb, err)
	return g
}

// compile compiles a graph whose only task launches the named kernel of m.
func compile(t *testing.T, m *dag.Module, name string, l dag.Launch) (*kernels.Set, *kernels.Kernel, error) {
	l.Kernel = &dag.Kernel{Module: m, Name: name}
	set, err := kernels.Compile(graphOf(t, l, 1), testenv.Toolkit(t), kernels.Options{Arch: 90})
	if err != nil {
		return nil, nil, err
	}
	return set, set.Of[l.Kernel], nil
}

// These make arguments. pointerTo points at a byte offset in graphOf's buffer of type t.
func pointerTo(t dag.Type, offset int) dag.Value {
	return dag.Value{Arg: dag.InOut(dag.BufferID(t).At(offset))}
}
func integer(n int) dag.Value                 { return dag.Value{Arg: dag.Int(n)} }
func float(x float64) dag.Value               { return dag.Value{Arg: dag.Float(x)} }
func typed(t dag.Type, v dag.Value) dag.Value { return dag.Value{Arg: v.Arg, Type: &t} }
func fields(v ...dag.Value) dag.Value         { return dag.Value{Fields: v} }
func args(v ...dag.Value) dag.Launch          { return dag.Launch{Args: v} }

// mentions reports whether err contains want or, if want is empty, whether err is nil.
func mentions(err error, want string) bool {
	return (err == nil) == (want == "") && strings.Contains(fmt.Sprint(err), want)
}

var floats = pointerTo(dag.Float32, 0)

func TestArgumentsArePackedIntoWords(t *testing.T) {
	source, ptx, cubin := threeForms(t)
	table := fields(
		typed(dag.Int8, integer(-1)),
		pointerTo(dag.Int32, 4),
		fields(typed(dag.Uint16, integer(1)), typed(dag.Uint16, integer(2))),
		typed(dag.Float32, integer(1)))
	for _, m := range []*dag.Module{source, ptx, cubin} {
		for name, c := range map[string]struct {
			args []dag.Value
			want []dag.Arg
		}{
			"none": {},
			"numbers": {
				[]dag.Value{
					integer(1), integer(-2), integer(-3), integer(2),
					float(1e3), float(0.5), integer(1), float(-2), typed(dag.Int32, integer(7)),
				},
				[]dag.Arg{
					dag.Int(0x40000000_fffd_fe_01), dag.Int(1000),
					dag.Int(int(math.Float64bits(0.5))), dag.Int(0x7_c000_3c00),
				},
			},
			"table": {
				[]dag.Value{integer(5), table},
				[]dag.Arg{dag.Int(5), dag.Int(0xff), pointerTo(dag.Int32, 4).Arg, dag.Int(0x3f800000_0002_0001)},
			},
			"plain": {
				[]dag.Value{floats, typed(dag.Int32, integer(-1)), float(1)},
				[]dag.Arg{floats.Arg, dag.Int(0x3f800000_ffffffff)},
			},
			"packed<float, short int>": {
				[]dag.Value{integer(1), integer(-1)},
				[]dag.Arg{dag.Int(0xffff_3f800000)},
			},
		} {
			_, k, err := compile(t, m, name, args(c.args...))
			if err != nil {
				t.Errorf("%s of %s: %v", name, m.File, err)
			} else if got := k.Words(&dag.Launch{Args: c.args}, nil); !slices.Equal(got, c.want) {
				t.Errorf("%s of %s: got %v; want %v", name, m.File, got, c.want)
			}
		}
	}
}

func TestMismatchesNameTheTaskAndTheParameter(t *testing.T) {
	source, ptx, cubin := threeForms(t)
	// number and point launch the kernels "numbers" and "pointers" with argument i set to v, and the others zero.
	number := func(i int, v dag.Value) dag.Launch {
		l := args(slices.Repeat([]dag.Value{integer(0)}, 9)...)
		l.Args[i] = v
		return l
	}
	point := func(i int, v dag.Value) dag.Launch { return dag.Launch{Args: number(i, v).Args[:6]} }
	byte1 := typed(dag.Int8, integer(1))
	int1 := typed(dag.Int32, integer(1))
	all := []*dag.Module{source, ptx, cubin}
	text := []*dag.Module{source, ptx}
	compiled := []*dag.Module{ptx, cubin}
	for _, c := range []struct {
		modules []*dag.Module
		kernel  string
		launch  dag.Launch
		want    string
	}{
		{all, "table", args(integer(1)), `task "step": table(int, Table) has 2 parameters, but is given 1`},
		{all, "numbers", number(0, integer(2)), `task "step": parameter 0 of numbers (bool): it takes only 0 or 1`},
		{all, "numbers", number(1, integer(200)), ""},
		{all, "numbers", number(1, integer(256)), "256 is outside the range"},
		{all, "numbers", number(2, integer(40000)), "outside the range of i16"},
		{all, "numbers", number(2, float(1.5)), "1.5 is not exactly a whole number"},
		{all, "numbers", number(3, float(1e39)), "too large for f32"},
		{all, "numbers", number(3, int1), "cannot take a number of type i32"},
		{all, "numbers", number(3, fields(int1)), "it takes a float, but is given a struct"},
		{all, "numbers", number(4, integer(-1)), "-1 is negative"},
		{all, "numbers", number(4, typed(dag.Uint64, integer(-1))), ""},
		{all, "numbers", number(4, floats),
			"parameter 4 of numbers (unsigned long): it takes an integer, but is given a pointer"},
		{all, "numbers", number(6, typed(dag.BFloat16, integer(1))), "cannot take a number of type bf16"},
		{text, "numbers", number(8, float(0.5)), "not exactly a whole number"},

		{all, "pointers", point(0, integer(64)), "(float const*): it takes a pointer, but is given a number"},
		{all, "pointers", point(0, pointerTo(dag.Uint32, 0)), `it points to f32, but buffer "u32s" holds u32`},
		{all, "pointers", point(0, pointerTo(dag.Float64, 0)), "holds f64"},
		{all, "pointers", point(0, pointerTo(dag.Uint8, 4)), ""},
		{all, "pointers", point(0, pointerTo(dag.Uint8, 2)), "aligned to 4 bytes, but is 2 bytes into"},
		{all, "pointers", point(1, pointerTo(dag.Uint32, 0)), ""},
		{all, "pointers", point(2, pointerTo(dag.Uint16, 0)), ""},
		{all, "pointers", point(2, pointerTo(dag.BFloat16, 0)), "holds bf16"},
		{all, "pointers", point(3, pointerTo(dag.Float16, 16)), ""},
		{all, "pointers", point(3, pointerTo(dag.Float32, 8)), "aligned to 16 bytes"},
		{all, "pointers", point(4, pointerTo(dag.Float64, 1)), ""},
		{all, "pointers", point(5, pointerTo(dag.Float64, 1)), ""},

		{all, "table", args(integer(1), integer(1)), "it takes a struct's fields, but is given a number"},
		{all[:1], "table", args(integer(1), fields(byte1, pointerTo(dag.Int32, 0))), "which leaves out unsigned short shape"},
		{compiled, "table", args(integer(1), fields(byte1, floats)), "it has 24 bytes, but its fields, laid out as in C, take 16"},
		{compiled, "table", args(integer(1), fields(byte1, floats, fields(int1, integer(1)))),
			"field 2: field 1: a number in a struct needs a type"},
		{all, "table", args(integer(1), fields(typed(dag.Int8, integer(300)), floats, floats)), "): 300 is outside"},
		{all[:1], "pair", args(fields(floats)), "field 0 (int a): it takes an integer, but is given a pointer"},
		{text[1:], "pair", args(fields(floats)), "aligned to 4 bytes, so it cannot hold a field that C aligns to 8"},

		{all, "plain", args(floats, floats, integer(1)), "parameter 1 of plain"},
		{text, "plain", args(floats, integer(1<<32), integer(1)), "outside the range"},
		{text, "plain", args(floats, float(0.5), integer(1)), "): 0.5 is not exactly"},
		{all[:1], "plain", args(pointerTo(dag.Int32, 0), integer(1), integer(1)), `(float*): it points to f32, but buffer "i32s"`},
		{all[2:], "plain", args(floats, integer(0), integer(2)), "parameter 2 of plain (4 bytes): the kernel's file does not say"},
		{all[2:], "plain", args(floats, integer(2), integer(0)), "give the number a type, as in {i32: 2} or {f32: 2}"},
		{all[2:], "plain", args(floats, int1, integer(0)), ""},

		{all, "bounded", dag.Launch{Block: [3]int{8, 8}}, ""},
		{all, "bounded", dag.Launch{Block: [3]int{8, 3, 3}}, "launch bounds of bounded allow 64 threads"},
		{all, "clustered", dag.Launch{Grid: [3]int{4}}, ""},
		{all, "clustered", dag.Launch{Grid: [3]int{3}}, "clusters of [2 1 1]"},
		{all, "crowded", dag.Launch{Block: [3]int{1024}, Args: []dag.Value{floats}}, "too many for a block of 1024"},
	} {
		for _, m := range c.modules {
			if _, _, err := compile(t, m, c.kernel, c.launch); !mentions(err, c.want) {
				t.Errorf("%s of %s: got %v; want %q", c.kernel, m.File, err, c.want)
			}
		}
	}
}

func TestKernelsAreFoundByName(t *testing.T) {
	source, _, cubin := threeForms(t)
	for name, want := range map[string]string{
		"hidden":                  "hidden",
		"local":                   "local",
		"ns::local":               "ns::local",
		"_Z5localPf":              "local",
		"scale":                   "ns::scale<float, 2u>",
		"ns::scale<float, 2>":     "ns::scale<float, 2u>",
		"::ns::scale< float,2u >": "ns::scale<float, 2u>",
		"twice(const float *)":    "twice",
		"twice":                   "twice",
		"void ns::scale<float, (unsigned int)2>(T1 *)": "ns::scale<float, 2u>",
		"<unnamed>::hidden(float *)":                   "hidden",
	} {
		for _, m := range []*dag.Module{source, cubin} {
			if _, k, err := compile(t, m, name, args(floats)); err != nil || k.Name != want {
				t.Errorf("%q in %s: got %+v, %v; want %s", name, m.File, k, err, want)
			}
		}
	}
	for name, want := range map[string]string{
		"ns::scale<unsigned>": "",
		"twice":               `2 kernels are named "twice"; choose from ["twice(float const*)" "twice(int*)"]`,
		"hiden":               `no kernel is named "hiden"; the file has ["hidden(float*)"`,
		"ns::scale<oops>":     `identifier "oops" is undefined`,
	} {
		if _, _, err := compile(t, source, name, args(pointerTo(dag.Uint8, 0))); !mentions(err, want) {
			t.Errorf("%q: got %v; want %q", name, err, want)
		}
	}
}

func TestVariablesTakeDataOfTheirSize(t *testing.T) {
	source, _, cubin := threeForms(t)
	for _, m := range []*dag.Module{source, cubin} {
		m.Variables = []dag.Variable{{Name: "ns::weights", Data: make([]byte, 20)}, {Name: "count", Data: make([]byte, 4)}}
		set, _, err := compile(t, m, "none", args())
		must(t, err)
		var got []string
		for _, v := range set.Modules[0].Variables {
			got = append(got, fmt.Sprint(v.Bytes, len(v.Data), v.Written))
		}
		// Only PTX can show that nothing writes to the variable lookup.
		want := []string{"20 20 false", "4 4 true", fmt.Sprint("8 0 ", m == cubin)}
		slices.Sort(got)
		if !slices.Equal(got, want) || (set.Modules[0].PTX == nil) != (m == cubin) {
			t.Errorf("%s: got %q; want %q", m.File, got, want)
		}
		for want, v := range map[string]dag.Variable{
			"variable lookup has 8 bytes, but is given 4": {Name: "lookup", Data: make([]byte, 4)},
			"variable ns::weights is set twice":           {Name: "weights", Data: make([]byte, 20)},
			`the file has ["ns::weights"`:                 {Name: "ns::weight"},
		} {
			m.Variables = append(m.Variables[:2], v)
			if _, _, err := compile(t, m, "none", args()); !mentions(err, want) {
				t.Errorf("%s: got %v; want %q", m.File, err, want)
			}
		}
	}
}

func TestPTXFromOtherCompilers(t *testing.T) {
	m := module(t, "testdata/foreign.ptx")
	block := [3]int{128, 1, 1}
	for _, c := range []struct {
		kernel string
		launch dag.Launch
		want   string
	}{
		{"tile", dag.Launch{Block: block, Args: []dag.Value{floats, float(0.5), integer(0)}}, ""},
		{"tile", dag.Launch{Block: [3]int{64, 2}, Args: []dag.Value{floats, float(1), integer(0)}},
			"requires a block of [128 1 1]"},
		{"tile", dag.Launch{Block: block, Args: []dag.Value{integer(8), integer(1), integer(0)}}, "it takes a pointer"},
		{"fill", args(floats, integer(64)), ""},
	} {
		if _, _, err := compile(t, m, c.kernel, c.launch); !mentions(err, c.want) {
			t.Errorf("%s: got %v; want %q", c.kernel, err, c.want)
		}
	}
}

func TestTracingRewritesOnlyModulesThatHavePTX(t *testing.T) {
	source, _, cubin := threeForms(t)
	// A template that is instantiated by name appears twice in the PTX, as a prototype and as a definition.
	for m, name := range map[*dag.Module]string{source: "ns::scale<float>", cubin: "hidden"} {
		l := args(floats)
		l.Kernel = &dag.Kernel{Module: m, Name: name}
		plain, err := kernels.Compile(graphOf(t, l, 1), testenv.Toolkit(t), kernels.Options{Arch: 90})
		must(t, err)
		traced, err := kernels.Compile(graphOf(t, l, 1), testenv.Toolkit(t), kernels.Options{Arch: 90, Traced: true})
		must(t, err)

		same := slices.Equal(plain.Modules[0].Binary.Image, traced.Modules[0].Binary.Image)
		params := traced.Of[l.Kernel].Params
		if same != (m == cubin) || len(params) != 1 {
			t.Errorf("%s: tracing leaves the binary the same: %v, and gives parameters %v", m.File, same, params)
		}
	}
}

func TestAClusterIsUnsupportedBeforeHopper(t *testing.T) {
	m := &dag.Module{File: "k.cu", Code: []byte("__global__ void k() {}")}
	g := graphOf(t, dag.Launch{Kernel: &dag.Kernel{Module: m, Name: "k", Cluster: [3]int{2}}, Grid: [3]int{4}}, 1)
	for arch, supported := range map[int]bool{80: false, 90: true} {
		_, err := kernels.Compile(g, testenv.Toolkit(t), kernels.Options{Arch: arch})
		if (err == nil) != supported || err != nil && !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("sm_%d: got %v", arch, err)
		}
	}
}

func TestACubinForAnotherArchitectureIsUnsupported(t *testing.T) {
	_, _, cubin := threeForms(t)
	g := graphOf(t, dag.Launch{Kernel: &dag.Kernel{Module: cubin, Name: "none"}}, 1)
	_, err := kernels.Compile(g, nil, kernels.Options{Arch: 80})
	const want = "k.cubin: unsupported operation: it is machine code for sm_90, not sm_80"
	if !errors.Is(err, errors.ErrUnsupported) || !mentions(err, want) {
		t.Errorf("got %v; want %q", err, want)
	}
}

func TestACubinRunsOnLaterMinorVersions(t *testing.T) {
	for _, c := range []struct {
		builtFor, gpu int
		option, want  string
	}{
		{80, 86, "-O3", ""},
		{86, 89, "-O3", ""},
		{100, 103, "-O3", ""},
		{86, 80, "-O3", "for sm_86, not sm_80"},
		{89, 90, "-O3", "for sm_89, not sm_90"},
		{100, 103, "-arch=sm_100a", "for sm_100a, not sm_103"},
	} {
		file := cuda.File{Name: "k.cu", Text: "__global__ void k() {}", Options: []string{c.option}, Arch: c.builtFor}
		compiled, err := testenv.Toolkit(t).CompileFile(file)
		must(t, err)
		kernel := &dag.Kernel{Module: &dag.Module{File: "k.cubin", Code: compiled.Binary.Image}, Name: "k"}
		_, err = kernels.Compile(graphOf(t, dag.Launch{Kernel: kernel}, 1), nil, kernels.Options{Arch: c.gpu})
		if !mentions(err, c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAWholeProgramCompilesAsItDoesWithNVCC(t *testing.T) {
	nvcc, err := testenv.Toolkit(t).NVCC()
	if err != nil && os.Getenv("DAGBENCH_REQUIRE_TOOLKIT") != "1" {
		t.Skip(err)
	}
	must(t, err)
	t.Setenv("DAGBENCH_CACHE", t.TempDir())
	m := module(t, "testdata/program.cu")
	reference := filepath.Join(t.TempDir(), "reference.cubin")
	command := exec.Command(nvcc, "-O3", "-std=c++17", "-arch=sm_90", "-cubin", m.File, "-o", reference)
	if log, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, log)
	}

	usage := func(m *dag.Module) cuda.Usage {
		set, k, err := compile(t, m, "total<double>", args(pointerTo(dag.Float64, 0)))
		must(t, err)
		return set.Modules[0].Binary.Usage(k.Symbol)
	}
	want := usage(module(t, reference))
	got := usage(m)
	if got.Registers != want.Registers || got.SharedBytes != want.SharedBytes || got.SharedBytes == 0 {
		t.Errorf("got %+v; want %+v", got, want)
	}

	paths, complete := kernels.Headers(graphOf(t, dag.Launch{Kernel: &dag.Kernel{Module: m}}, 1))
	if !complete || !slices.Contains(paths, "testdata/program.cuh") {
		t.Errorf("its headers are %v; want testdata/program.cuh among them", paths)
	}
}

func BenchmarkAMillionTasks(b *testing.B) {
	source, _, _ := threeForms(b)
	table := fields(integer(-1), pointerTo(dag.Int32, 0), integer(1), integer(1), integer(1))
	l := args(integer(5), table)
	l.Kernel = &dag.Kernel{Module: source, Name: "table"}
	for b.Loop() {
		// Each iteration needs a new graph, or it would find the analysis in the cache.
		b.StopTimer()
		g := graphOf(b, l, 1e6)
		b.StartTimer()
		_, err := kernels.Compile(g, testenv.Toolkit(b), kernels.Options{Arch: 90})
		must(b, err)
	}
}

// The assembler aligns a parameter within its constant bank, and the first parameter is not at a multiple of 64 there.
func TestAnOveralignedStructIsPlacedAsInTheMachineCode(t *testing.T) {
	m := &dag.Module{File: "k.cu", Code: []byte(`struct alignas(64) Map { long words[8]; };
__global__ void k(long* p, Map m) { *p = m.words[0]; }`)}
	l := args(pointerTo(dag.Int64, 0), fields(slices.Repeat([]dag.Value{typed(dag.Int64, integer(7))}, 8)...))
	set, k, err := compile(t, m, "k", l)
	must(t, err)
	if words := k.Words(&l, nil); len(words) != 14 || words[5] != dag.Int(0) || words[6] != dag.Int(7) {
		t.Errorf("got %v; want the struct at byte 48", words)
	}
	_, err = set.Modules[0].PTX.Lift(k.Symbol, "f", ptx.Dimensions{Rank: 1}, ptx.Known{})
	if !mentions(err, "aligned to more than 16") {
		t.Errorf("lifting, which would read it at byte 64, gave %v", err)
	}
}

func TestShortNames(t *testing.T) {
	for _, c := range []struct{ symbol, want string }{
		{"_Z4blurILb1EEvPK6__halfPS0_i", "blur<true>"},
		{"_ZN7sorting4nearIjEEvPT_i", "near<unsigned int>"},
		{"_Z4turn6Solver", "turn"},
		{"_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_T1_",
			"vectorized_elementwise_kernel"},
		{"_ZN7cutlass7Kernel2I42cutlass_80_simt_sgemm_128x32_8x5_nn_align1EEvNT_6ParamsE",
			"Kernel2<cutlass_80_simt_sgemm_128x32_8x5_nn_align1>"},
		{"sorting::near<unsigned>", "sorting::near<unsigned>"},
	} {
		if got := kernels.ShortName(c.symbol); got != c.want {
			t.Errorf("%s: got %s, want %s", c.symbol, got, c.want)
		}
	}
}
