package apply

import (
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/compile/cubin"
	"github.com/dagbench/dagbench/internal/testenv"
)

const floatKernels = `
#include <cassert>
__constant__ float weight;
__device__ float level;
extern "C" {
__global__ void integers(int* x) { x[0] = x[1] * x[2] + x[3]; }
__global__ void rounded(float* x) { x[0] = __fadd_rn(__fmul_rn(x[1], x[2]), x[3]); }
__global__ void loose(float* x) { x[0] -= x[1] * x[2]; }
__global__ void approximate(float* x) { x[0] = __expf(x[1]); }
__global__ void weighted(float* x) { x[0] = weight; }
__global__ void checked(int* x) { assert(x[0] > 0); x[1] = 1; }
__global__ void leaking(float** x) { *x = &level; }
__global__ void fenced(int* x) { x[0] = 1; __threadfence(); x[1] = 1; }
__global__ void polling(volatile int* x) { x[1] = x[0]; }
}`

func TestAKernelIsRebuiltOnlyIfItMustGiveTheSameBits(t *testing.T) {
	_, text := compile(t, cuda.File{Name: "floats.cu", Text: floatKernels})
	for _, c := range []struct {
		name string
		// options are those with which the program's machine code was assembled. If they are nil, the driver did that.
		options []string
		refused string
	}{
		{"the same assembler", []string{}, "weighted"},
		{"an assembler that did not fuse", []string{"-Xptxas=--fmad=false"}, "loose weighted"},
		{"the driver's assembler", nil, "loose approximate weighted"},
	} {
		m := readModule(t.Context(), nil, image{contents: text}, 90)
		if c.options != nil {
			own, _ := compile(t, cuda.File{Name: "floats.ptx", Text: string(text), Options: c.options})
			m.Image, _ = cubin.Read(own)
		}
		m.rebuild(testenv.Toolkit(t), 90)
		var refused []string
		for symbol := range strings.FieldsSeq("integers checked rounded loose approximate weighted") {
			if (&task{node: &node{Symbol: symbol}, module: m}).whyNoOverlap() != "" {
				refused = append(refused, symbol)
			}
		}
		if got := strings.Join(refused, " "); got != c.refused {
			t.Errorf("%s: %q are refused, want %q", c.name, got, c.refused)
		}
	}
}

func TestAKernelThatMayCommunicateOrStoreAnAddressIsABarrier(t *testing.T) {
	_, text := compile(t, cuda.File{Name: "floats.cu", Text: floatKernels})
	base := newScript(t)
	base.process.modules[provedImage] = readModule(t.Context(), nil, image{contents: text}, 90)
	for symbol, want := range map[string]bool{"integers": false, "checked": false, "fenced": true, "polling": true, "leaking": true} {
		s := base.restart()
		s.launch(provedImage, symbol, s.input(0))
		if _, result := s.send(t, message{Kind: "instantiated", Graph: s.graph}); (result.HeldBack != nil) != want {
			t.Errorf("%s: got %q", symbol, result.HeldBack)
		}
	}
}

func TestOnlyKernelsThatWaitStartEarly(t *testing.T) {
	s := newScript(t)
	s.fill(cublasImage, s.input(0))
	s.mix(provedImage, slot(0), s.input(2)) // follows a library's kernel
	s.mix(cublasImage, slot(2), s.input(4)) // has no PTX
	s.mix(provedImage, slot(4), s.input(6)) // has a sibling
	s.mix(provedImage, slot(4), s.input(8))
	s.launch(provedImage, "mix", slot(6), slot(8), s.input(10), 32) // follows two
	s.copy(s.input(12), slot(10))
	s.mix(provedImage, slot(12), s.input(14)) // follows a copy
	s.mix(provedImage, slot(14), s.input(16))
	s.mix(cublasImage, slot(16), s.input(18))
	s.mix(cublasImage, slot(18), s.input(20)) // starts early in the program's graph
	s.Edges[len(s.Edges)-1].Programmatic = true

	o, _ := s.send(t, message{Kind: "instantiated", Graph: s.graph, device: device{Arch: 90}})
	rebuilt := map[int]bool{}
	for _, c := range o.rewrite.changes {
		rebuilt[c.node] = c.module != 0
	}
	for _, e := range o.rewrite.edges {
		if want := slices.Contains([]int{1, 3, 4, 5, 8, 10}, e.To); e.Programmatic != want || want && rebuilt[e.To] != (e.To < 10) {
			t.Errorf("the edge %+v leads to a kernel that is rebuilt: %t", e, rebuilt[e.To])
		}
	}
}
