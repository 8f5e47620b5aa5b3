package ptx_test

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/compile/ptx"
	"github.com/dagbench/dagbench/internal/testenv"
)

// compile compiles CUDA source and parses its PTX.
func compile(t *testing.T, source string) *ptx.Module {
	t.Helper()
	compiled, err := testenv.Toolkit(t).CompileFile(cuda.File{Name: "test.cu", Text: source, Arch: 90})
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, compiled.PTX)
}

func lift(t *testing.T, m *ptx.Module, symbol string, dims ptx.Dimensions) *ptx.Lifted {
	t.Helper()
	lifted, err := m.Lift(symbol, symbol+"_body", dims, ptx.Known{})
	if err != nil {
		t.Fatalf("%s: %v", symbol, err)
	}
	return lifted
}

// workerPrelude declares what the kernels from workerSource need.
var workerPrelude = strings.Replace(codegen.Context, "#pragma once", "", 1) +
	"extern __shared__ __align__(16) unsigned char memory[];\n"

// workerSource returns the source of a minimal worker: a kernel whose single block runs every block of a lifted kernel.
func workerSource(symbol string, lifted *ptx.Lifted) string {
	return lifted.Source + fmt.Sprintf(`extern "C" __global__ void %s(const unsigned long long* args, unsigned blocks) {
  Ctx c{};
  c.blocks = blocks;
  c.thread = threadIdx.x;
  c.threads = blockDim.x;
  c.args_ = args;
  c.shared_ = memory;
  c.barrier_ = 1;
#pragma unroll 1
  for (c.block = 0; c.block < blocks; c.block++) {
    %[1]s_body(c);
    c.sync();
  }
}
`, symbol)
}

// These name the synchronisation strategies, from the cheapest to the most expensive.
const (
	unchanged         = "unchanged"
	paddingFollows    = "padding threads follow"
	masksRestricted   = "masks are restricted"
	stopAtBarriers    = "stop at barriers"
	stopAtCollectives = "stop at collectives"
)

// strategyOf recognises a body's synchronisation strategy from its source.
func strategyOf(lifted *ptx.Lifted) string {
	has := func(text string) bool { return strings.Contains(lifted.Source, text) }
	switch {
	case has("b64 peers"):
		return stopAtCollectives
	case has("meet:"):
		return stopAtBarriers
	case has("ballot.b32 lanes"):
		return masksRestricted
	case has("bra land") && has("bar"):
		return paddingFollows
	}
	return unchanged
}

const kernelPrelude = `
#include <cassert>
__device__ int counter;
__constant__ int constant[4];
__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ int twice(int n) { __syncthreads(); return 2 * n; }
__device__ int (*pointer)(int) = twice;
#define ALL 0xffffffff
`

// compileKernels compiles a module of n kernels called k0, k1 and so on. The body of kernel i is text(i).
func compileKernels(t *testing.T, n int, text func(int) string) *ptx.Module {
	const format = "extern \"C\" __global__ void k%d(int* p, int n) { [[maybe_unused]] int t = threadIdx.x; %s }\n"
	source := kernelPrelude
	for i := range n {
		source += fmt.Sprintf(format, i, text(i))
	}
	return compile(t, source)
}

func TestLiftChoosesTheCheapestStrategy(t *testing.T) {
	cases := []struct {
		threads        int
		strategy, text string
	}{
		{100, unchanged, "if (t < n) p[t] += constant[t % 4] + counter;"},
		{64, unchanged, "if (blockIdx.x > n) return; for (int i = 0; i < n; i++) { if (t < i) p[t]++; __syncthreads(); }"},
		{64, unchanged, "while (__syncthreads_or(p[t])) p[t] /= 2;"},
		{64, unchanged, "if (t < 32) p[t] = __shfl_xor_sync(ALL, p[t], 1); __syncthreads(); p[t + 1]++;"},
		{64, unchanged, "p[t] = twice(p[t]);"},
		{64, unchanged, "int old = *p, seen; do seen = old, old = atomicCAS(p, seen, seen * t); while (old != seen);"},
		{64, unchanged, "for (int i; (i = atomicAdd(&counter, 1)) < n;) p[i]++;"},
		{64, unchanged, `__shared__ int s[64];
			asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(unsigned(__cvta_generic_to_shared(s + t))), "l"(p));`},
		{64, unchanged, `asm volatile(
			"{ .reg .b32 i; mov.u32 i, %0; list: .branchtargets a, b; brx.idx i, list; a: trap; b: }" ::"r"(n));`},
		{64, unchanged, `asm volatile("griddepcontrol.wait;"); p[t] = __sinf(p[t]) + sin(double(n));`},
		{64, unchanged, "assert(p[t]); __syncthreads(); if (!p[t + 1]) __trap(); p[t] = __shfl_xor_sync(ALL, p[t], 1);"},
		{64, unchanged, `p[t] = printf("%d of %f", t, 1.0 * n);`},
		{64, unchanged, `printf("not built for this GPU"); __trap();`},
		{100, paddingFollows, `printf("%d", n); assert(t < n); __syncthreads(); p[t]++;`},
		{16, paddingFollows, "for (int i = 0; i < n; i++) { if (t < i) p[t]++; __syncthreads(); }"},
		{100, paddingFollows, "p[t]++; __syncthreads(); p[t + 1]++;"},
		{64, masksRestricted, "if (t >= n) return; for (int i = 1; i < n; i *= 2) p[t] += __shfl_xor_sync(ALL, p[t], i);"},
		{64, stopAtBarriers, "if (t >= n) return; p[t]++; __syncthreads(); p[t + 1]++;"},
		{64, stopAtBarriers, "if (*p) return; p[t]++; __syncthreads(); p[t + 1]++;"},
		{64, stopAtCollectives, "if (t < n) p[t] = __ballot_sync(p[1], p[t]); p[t + 1] = __shfl_xor_sync(ALL, t, 1);"},
	}
	m := compileKernels(t, len(cases), func(i int) string { return cases[i].text })
	workers := workerPrelude
	for i, c := range cases {
		lifted := lift(t, m, fmt.Sprint("k", i), ptx.Dimensions{Block: [3]int{c.threads}, Rank: 1})
		if got := strategyOf(lifted); got != c.strategy {
			t.Errorf("%s: got %q, want %q", c.text, got, c.strategy)
		}
		if strings.Contains(c.text, "cp.async") != strings.Contains(lifted.Source, "cp.async.wait_all") {
			t.Errorf("%s: a body must wait for asynchronous copies if, and only if, it makes any", c.text)
		}
		workers += workerSource(fmt.Sprint("k", i), lifted)
	}
	compile(t, workers)
}

func TestLiftSaysWhyItRefuses(t *testing.T) {
	cases := []struct{ want, text string }{
		{"the device heap", "*(void**)p = malloc(n);"},
		{"recursive", "p[t] = fibonacci(n);"},
		{"through a pointer", "p[t] = pointer(n);"},
		{"a named barrier", `asm volatile("bar.sync 1, 32;");`},
		{"a named barrier", `asm volatile("bar.arrive 1, 64;");`},
		{"clusters", `asm volatile("barrier.cluster.arrive;");`},
		{"clusters", `asm volatile("mov.u32 %0, %%cluster_ctarank;" : "=r"(*p));`},
		{"a grid-wide barrier", `asm volatile("mov.u32 %0, %%envreg1;" : "=r"(*p));`},
		{"a hardware identifier (%warpid)", `asm volatile("mov.u32 %0, %%warpid;" : "=r"(*p));`},
		{"a hardware identifier (%smid)", `asm volatile("mov.u32 %0, %%smid;" : "=r"(*p));`},
		{"layout of shared memory", `asm volatile("mov.u32 %0, %%dynamic_smem_size;" : "=r"(*p));`},
		{"textures", `asm volatile("tex.1d.v4.s32.s32 {%0, %0, %0, %0}, [%1, {%0}];" : "+r"(*p) : "l"(p));`},
		{"asynchronous barriers", `asm volatile("mbarrier.init.b64 [%0], 1;" ::"l"(p));`},
		{"pmevent, which is not known to be safe", `asm volatile("pmevent 1;");`},
		{"wait for another thread", "while (*(volatile int*)p < n) {}"},
		{"wait for another thread", "for (int i = 0; *(volatile int*)p < n; i++) assert(i < 1000);"},
		{"wait for another thread", "while (atomicCAS(p, 0, 1)) {}"},
		{"wait for another thread", "while (atomicAdd(p, 0) < n) {}"},
		{"wait for another thread", "while (*p < n) __threadfence();"},
		{"wait for another thread", `__shared__ int go;
			do { __syncthreads(); if (!t) go = *(volatile int*)p; __syncthreads(); } while (!go);`},
		{"round differently", `if (t > n) return;
			asm volatile("{ .reg .f32 x; mul.f32 x, %0, %0; bar.sync 0; add.f32 %0, x, %0; }" : "+f"(*(float*)p));`},
		{"may not have all 32 lanes", `asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(p[t]));`},
	}
	m := compileKernels(t, len(cases), func(i int) string { return cases[i].text })
	for i, c := range cases {
		_, err := m.Lift(fmt.Sprint("k", i), "f", ptx.Dimensions{Block: [3]int{60}, Rank: 1}, ptx.Known{})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestLiftRefusesUnusualPTX(t *testing.T) {
	// Each function calls the previous one twice, so inlining the last would make 2⁶⁰ calls.
	doubling := ".func f0 { ret; }\n"
	for i := range 60 {
		doubling += fmt.Sprintf(".func f%d { call f%d; call f%[2]d; }\n", i+1, i)
	}
	for want, text := range map[string]string{
		"no kernel k":                 ".func k { ret; }",
		"clusters":                    ".entry k .reqnctapercluster 2 { ret; }",
		"limit of 65536 instructions": doubling + ".entry k { call f60; }",
		"limit of 2048 branches":      ".entry k { .reg .pred p; l: " + strings.Repeat("@p bra l;", 2048+1) + "}",
		"more than 16 bytes":          ".entry k(.param .align 64 .b8 a[64]) { ret; }",
		"more than 8 bytes":           ".entry k(.param .align 16 .b8 a[64]) { .reg .b64 r; mov.b64 r, a; }",
		"address in constant memory":  ".const .b32 c; .global .u64 g = c; .entry k { .reg .b64 r; ld.global.u64 r, [g]; }",
		"not one of its module's":     ".extern .global .u64 g; .entry k { .reg .b64 r; ld.global.u64 r, [g]; }",
		"the operands of call":        ".extern .func __assertfail(); .entry k { call __assertfail; }",
		"the device runtime":          ".extern .func __cudaCDP2LaunchDeviceV2(); .entry k { call __cudaCDP2LaunchDeviceV2; }",
		"vote.any.pred":               ".entry k { .reg .pred p; vote.any.pred p, p; }",
		"line 4 of its PTX":           `.entry k { .reg .b32 r; mov.b32 r, "); evil(); ("; }`,
	} {
		_, err := parse(t, header+text).Lift("k", "f", ptx.Dimensions{Rank: 1}, ptx.Known{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLiftLaysOutSharedMemoryAndVariables(t *testing.T) {
	m := parse(t, header+`.const .b32 unused, c; .global .b32 g; .extern .shared .align 64 .b8 sized[];
.entry k(.param .u32 n) {
  .shared .align 4 .b8 fixed[100];
  .reg .b32 r; .reg .b64 a;
  ld.global.nc.b32 r, [g]; ld.const.b32 r, [c]; st.shared.b32 [fixed+4], r; mov.u64 a, sized;
}`)
	lifted := lift(t, m, "k", ptx.Dimensions{Rank: 2})
	// Aligning the start to 64 bytes may take 48 bytes of padding, and dynamic shared memory starts at offset 128.
	if lifted.Shared != 48+128 || !slices.Equal(lifted.Variables, []string{"g", "c"}) {
		t.Errorf("got %d bytes and variables %v", lifted.Shared, lifted.Variables)
	}
	for _, want := range []string{"ld.global.b32", "c.args_[2]", "c.args_[3]", "+ 63) & ~63u", "dynamic = shared + 128"} {
		if !strings.Contains(lifted.Source, want) {
			t.Errorf("no %q in\n%s", want, lifted.Source)
		}
	}
}

func TestGridWordsDivide(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := rapid.IntRange(1, 1<<31-1).Draw(t, "d")
		n := rapid.Uint32Range(0, 1<<31-1).Draw(t, "n")
		word := ptx.GridWords([3]int{d, 2, 0})[0]
		// Rounding errors would show first at a multiple of d, or just below one.
		multiple := n / uint32(d) * uint32(d)
		for _, n := range []uint32{n, multiple, max(multiple, 1) - 1} {
			high, _ := bits.Mul32(2*n, uint32(word))
			if got := high >> bits.Len32(uint32(word>>32)-1); got != n/uint32(d) {
				t.Fatalf("%d / %d gives %d", n, d, got)
			}
		}
	})
}
