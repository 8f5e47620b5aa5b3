package ptx_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/compile/footprint"
	"github.com/dagbench/dagbench/internal/compile/ptx"
	"github.com/dagbench/dagbench/internal/testenv"
)

const header = ".version 8.0\n.target sm_90\n.address_size 64\n"

// sample is deliberately awkward. For example, a kernel is named like an instruction and a variable like a register.
const sample = header + `.file 1 "a;b.cu"
.const .align 4 .b8 weights[20];
.global .u32 read[] = {1, 2, 3}, stored, passed, r1;
.global .u64 holder = generic(passed);
.shared .align 8 .b8 common[12];
.extern .shared .align 16 .b8 sized[];
.func helper;
.func helper { st.shared.u32 [common], 1; ret; }
/* .entry hidden() */
.visible .entry add(.param .u64 .ptr .global .align 64 p, .param .u8 b, .param .align 4 .b8 s[12], .param .f64 x)
.maxntid 16, 2, 1
{
  .reg .pred q; .reg.b32 r<3>; .reg .b64 a, c;
  .shared .u32 own[5];
  .loc 1 2 3
  mov.u64 a, read; add.u64 a, a, 4; ld.global.u32 r1, [a];
  mov.u64 c, stored; st.global.u32 [c], r1;
  setp.eq.u32 q, r1, 0;
  @!q ret;
  { .reg .b32 r1; ld.const.u32 r1, [weights+4]; st.shared.u32 [own], r1; }
  call helper;
again: bar.sync 0; @q bra again;
}
.entry bare .reqntid 33 { ret; }
`

func parse(t *testing.T, text string) *ptx.Module {
	t.Helper()
	m, err := ptx.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestParse(t *testing.T) {
	kernels := []*ptx.Kernel{
		{Symbol: "add", Params: []ptx.Param{
			{Type: "u64", Pointer: true, Size: 8, Align: 8},
			{Type: "u8", Offset: 8, Size: 1, Align: 1},
			{Type: "b8", Array: true, Offset: 12, Size: 12, Align: 4},
			{Type: "f64", Offset: 24, Size: 8, Align: 8},
		}},
		{Symbol: "bare"},
	}
	variables := []*ptx.Variable{
		{Symbol: "weights", Space: "const", Bytes: 20},
		{Symbol: "read", Space: "global", Bytes: 12},
		{Symbol: "stored", Space: "global", Bytes: 4, Written: true},
		{Symbol: "passed", Space: "global", Bytes: 4, Written: true},
		{Symbol: "r1", Space: "global", Bytes: 4},
		{Symbol: "holder", Space: "global", Bytes: 8},
	}
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n") + "\x00"} {
		m := parse(t, text)
		if !reflect.DeepEqual(m.Kernels, kernels) {
			t.Errorf("got kernels %+v, %+v", m.Kernels[0], m.Kernels[1])
		}
		if !reflect.DeepEqual(m.Variables, variables) {
			t.Errorf("got variables %+v", m.Variables)
		}
	}
}

func TestParseErrorsGiveTheLineAndCause(t *testing.T) {
	for want, text := range map[string]string{
		"line 1: expected .version":               "__global__ void k() {}",
		"line 2: expected 64-bit addresses":       ".version 8.0\n.address_size 32",
		"line 5: expected an instruction, but":    header + ".entry k {\nret;",
		`line 4: expected ";", not "}"`:           header + ".entry k { ret }",
		"line 4: a string or comment is not":      header + "/* ",
		"line 4: k is defined twice":              header + ".entry k {} .entry k {}",
		"line 4: expected a number from 0 to":     header + ".global .b64 a[1000000][1000000];",
		"line 4: braces nest deeper than the lim": header + ".entry k " + strings.Repeat("{", 1<<20),
		"longer than the limit of 64 MiB":         strings.Repeat(" ", 64<<20+1),
	} {
		if _, err := ptx.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRenamedModulesLinkTogether(t *testing.T) {
	m := parse(t, parse(t, sample).WithTracing())
	parent := cuda.Source{Arch: 90, Text: `extern "C" __global__ void two_bare(long long, long long);
extern "C" __global__ void parent() { two_bare<<<1, 33>>>(0, 0); }`}
	linked, err := testenv.Toolkit(t).CompileLinked(parent, nil, []string{m.Renamed("one_"), m.Renamed("two_")})
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"one_add", "two_add", "one_bare", "two_bare"} {
		if !slices.ContainsFunc(linked.Kernels, func(u cuda.Usage) bool { return u.Name == name }) {
			t.Errorf("no %s in %v", name, linked.Kernels)
		}
	}
}

// awkwardNames has symbols that look like an opcode, a modifier and a register.
const awkwardNames = header + `.global .u32 ldu;
.global .v2 .u32 nc;
.global .u32 %total;
.func add() { red.global.add.u32 [%total], 1; ret; }
.entry k() {.reg .b32 r; .reg .pred p; setp.eq.u32 p, 0, 0;
  @!p ld.global.nc.L1::no_allocate.u32 r, [ldu]; ldu.global.u32 r, [nc]; st.global.u32 [ldu], r; call add;
}`

func TestTheWaitForEarlierKernelsFollowsOnlyThePrelude(t *testing.T) {
	const prelude = ".entry k(.param .u64 a) { .reg .b64 r; .reg .f32 x; .reg .pred p; ld.param.u64 r, [a]; add.u64 r, r, 4;"
	for _, rest := range []string{
		"ld.global.u64 r, [r];", "@p st.global.u64 [r], r;", "again: add.u64 r, r, 1; bra again;", "@p ret;",
		"mov.u64 r, %globaltimer;", "mul.f32 x, x, x;", "",
	} {
		text := parse(t, ".version 8.0\n.target sm_90\n.address_size 64\n"+prelude+rest+"}").WithDependentLaunch()
		if !strings.Contains(text, prelude+"\n{\n  .reg .pred few;") {
			t.Errorf("got\n%s", text)
		}
	}
}

func TestRewritesLeaveAwkwardNamesValid(t *testing.T) {
	text := parse(t, awkwardNames).WithDependentLaunch()
	for _, want := range []string{"@!p ld.global.L1::no_allocate.u32 r, [ldu]; ld.global.u32 r, [nc];", ".u32 ldu;"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}

	renamed := parse(t, text).Renamed("one_")
	for i, symbol := range []string{"ldu", "nc", "%total"} {
		want := ptx.Prefixed("one_", symbol)
		if got := parse(t, renamed).Variables[i].Symbol; got != want {
			t.Errorf("variable %s is renamed %s, not %s", symbol, got, want)
		}
	}
	parent := cuda.Source{Arch: 90, Text: `extern "C" __global__ void one_k();
extern "C" __global__ void parent() { one_k<<<1, 1>>>(); }`}
	if _, err := testenv.Toolkit(t).CompileLinked(parent, nil, []string{renamed}); err != nil {
		t.Fatal(err)
	}
}

const (
	returnsEarly = `.entry k() {
  .reg .pred p; .reg .b32 t;
  mov.u32 t, %tid.x; setp.eq.u32 p, t, 0; @p ret; bar.sync 0;
}`
	// In exitsInCalls, every thread exits one or two calls deep. The function whose address is taken is never run.
	exitsInCalls = `.func inner;
.func (.param .b32 result) outer(.param .b32 n) {
  .reg .pred p; .reg .b32 t;
  ld.param.b32 t, [n]; setp.eq.u32 p, t, 0; @p exit; call inner; ret;
}
.func inner { exit; }
.func empty_list() { call inner, (); ret; }
.func taken() { call empty_list, (); exit; }
.global .u64 pointer = taken;
.entry k() {
  .reg .b32 t; .param .b32 n; .param .b32 result;
  mov.u32 t, %tid.x; st.param.b32 [n], t; call (result), outer, (n); call taken;
}`
)

func TestTracingWritesOneSpanPerBlock(t *testing.T) {
	for name, kernel := range map[string]string{"returns early": returnsEarly, "exits in calls": exitsInCalls} {
		t.Run(name, func(t *testing.T) {
			text := parse(t, header+kernel).WithTracing()
			checkSpans(t, parse(t, text))
			checkSlots(t, parse(t, text))
			if _, err := testenv.Toolkit(t).CompileFile(cuda.File{Name: "traced.ptx", Text: text, Arch: 90}); err != nil {
				t.Error(err)
			}
		})
	}
}

// checkSpans simulates the traced kernel k, and checks the spans that it writes.
func checkSpans(t *testing.T, m *ptx.Module) {
	// The log is so full that an index has several five-bit digits, and that the last of the six blocks finds no space.
	const (
		used     = 1057
		capacity = used + 5
		task     = 7
		spanSize = int(unsafe.Sizeof(backends.Span{}))
	)
	for _, block := range [][3]int{{1, 1, 1}, {5, 3, 1}, {11, 3, 2}} {
		s := ptx.Simulator{Module: m, Rand: rand.New(rand.NewPCG(1, 2))}
		spans := s.Allocate(make([]byte, (capacity+1)*spanSize))
		log := s.Allocate(words(spans, used|capacity<<32))
		if err := s.Run("k", [3]int{1, 2, 3}, block, words(log, task)); err != nil {
			t.Fatal(err)
		}

		warps := uint8((volume(block) + 31) / 32)
		// The simulator's clock ticks when it is read. Each thread reads it as it starts and as it leaves, and the first
		// thread reads it once more.
		ticksPerBlock := 2*volume(block) + 1
		for i, got := range unsafe.Slice((*backends.Span)(unsafe.Pointer(&s.Memory[spans])), capacity+1) {
			var want backends.Span
			if i >= used && i < capacity {
				want = backends.Span{
					Arrive:   got.Arrive,
					Start:    got.Start,
					End:      uint64((i - used + 1) * ticksPerBlock),
					Task:     task,
					Block:    uint32(i - used),
					Blocks:   6,
					Warps:    warps,
					Resident: warps,
				}
			}
			if got != want || got.Arrive > got.Start || got.Start > got.End {
				t.Errorf("block %v, span %d: got %+v, want %+v", block, i, got, want)
			}
		}
	}
}

// checkSlots simulates the traced kernel k twice with the same slots, and checks that they reveal that.
func checkSlots(t *testing.T, m *ptx.Module) {
	const task, blocks = 7, 6
	s := ptx.Simulator{Module: m, Rand: rand.New(rand.NewPCG(1, 2))}
	slots := s.Allocate(make([]byte, (blocks+1)*int(unsafe.Sizeof(backends.SpanSlot{}))))
	for run := uint32(1); run <= 2; run++ {
		if err := s.Run("k", [3]int{1, 2, 3}, [3]int{11, 3, 2}, words(slots+ptx.SlotsTag, task)); err != nil {
			t.Fatal(err)
		}
		for i, got := range unsafe.Slice((*backends.SpanSlot)(unsafe.Pointer(&s.Memory[slots])), blocks+1) {
			var want backends.SpanSlot
			if i < blocks {
				want.Span = backends.Span{Task: task, Block: uint32(i), Blocks: run * blocks, Warps: uint8(3 * run), Resident: uint8(3 * run)}
				want.Arrive = got.Arrive
				want.Start = max(got.Start, got.Arrive)
				want.End = max(got.End, got.Start+1)
			}
			if got != want {
				t.Errorf("run %d, slot %d: got %+v, want %+v", run, i, got, want)
			}
		}
	}
}

// FuzzParse checks that no text makes the parser or the rewrites panic, and that rewritten text can be parsed again.
func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add(header + `.func (.param .b32 y) g(.param .b32 x) {
  .reg .b32 r; ld.param.b32 r, [x]; st.param.b32 [y], r; ret;
}
.entry k(.param .align 8 .b8 s[16]) {
  .reg .b32 r<4>; .reg .pred p; .reg .b64 a;
  ld.param.v2.u32 {r0, r1}, [s+8]; mov.u32 r2, %tid.x;
  { .param .b32 x, y; st.param.b32 [x], r0; call.uni (y), g, (x); }
l: .branchtargets m, n; brx.idx r2, l;
m: shfl.sync.idx.b32 r0|p, r1, 0, 31, -1; @p exit; atom.global.cas.b32 r3, [a], r3, 1;
n: bar.red.popc.u32 r0, 0, !p; @p bra m;
}`)
	f.Add(header + `.entry k(.param .u64 out, .param .u32 n) {
  .reg .b32 r<4>; .reg .pred p, q; .reg .b64 a<3>;
  ld.param.u64 a0, [out]; ld.param.u32 r0, [n]; mov.u32 r1, %tid.x;
l: div.s32 r2, r1, r0; and.b32 r3, r2, 7; shr.u32 r3, r3, r1; mad.wide.s32 a1, r3, 4, a0; @!q st.global.u32 [a1+4], r2;
  add.s32 r1, r1, 3; setp.lt.and.s32 p|q, r1, r0, !q; selp.b64 a0, a0, a1, p; cvt.u64.u16 a2, r1; @p bra l;
}`)
	f.Fuzz(func(t *testing.T, text string) {
		m, err := ptx.Parse(text)
		if err != nil {
			return
		}
		for _, rewritten := range []string{m.WithTracing(), m.WithDependentLaunch(), m.Renamed("x_")} {
			if len(parse(t, rewritten).Kernels) != len(m.Kernels) {
				t.Errorf("the kernels changed in\n%s", rewritten)
			}
		}
		for _, k := range m.Kernels {
			launch := footprint.Launch{
				Grid: [3]int{2, 1, 1}, Block: [3]int{11, 3, 1}, Arguments: words(0, 5), Pointers: []footprint.Pointer{{Size: 64}},
			}
			analysed := footprint.Compile(m, k.Symbol)
			analysed.FindOverrun(launch)
			if slices.ContainsFunc(analysed.Analyse(launch).Accesses, func(x footprint.Access) bool { return x.From < 0 || x.To > 64 }) {
				t.Error("a footprint leaves its allocation")
			}

			lifted, err := m.Lift(k.Symbol, "f", ptx.Dimensions{Block: [3]int{11, 3}, Rank: 2}, ptx.Known{})
			if (lifted == nil) == (err == nil) {
				t.Errorf("got %v and %v, want either a body or an error", lifted, err)
			}
		}
	})
}
