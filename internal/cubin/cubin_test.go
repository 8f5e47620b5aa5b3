package cubin_test

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/cubin"
	"github.com/dagbench/dagbench/internal/testenv"
)

const source = `
struct Big { char bytes[5000]; };
__constant__ float weights[5];
__device__ int count;
extern "C" __global__ void __launch_bounds__(128) small(char c, float* p) {
  __shared__ float tile[10];
  tile[threadIdx.x] = weights[c];
  __syncthreads();
  *p = tile[count++];
}
extern "C" __global__ void big(int i, Big b, float* p) { *p = b.bytes[i]; }`

func compile(tb testing.TB, arch int) *cuda.Binary {
	b, err := testenv.Toolkit(tb).Compile(cuda.Source{Text: source, Arch: arch})
	if err != nil {
		tb.Fatal(err)
	}
	return b
}

func TestReadsWhatTheSourceDeclares(t *testing.T) {
	for _, arch := range []int{80, 90} {
		b := compile(t, arch)
		got, err := cubin.Read(b.Image)
		if err != nil {
			t.Fatal(err)
		}
		slices.SortFunc(got.Kernels, func(a, b cubin.Kernel) int { return strings.Compare(a.Symbol, b.Symbol) })
		slices.SortFunc(got.Variables, func(a, b cubin.Variable) int { return strings.Compare(a.Symbol, b.Symbol) })
		want := &cubin.Image{Arch: arch, Variables: []cubin.Variable{{"count", 4, false}, {"weights", 20, true}}, Kernels: []cubin.Kernel{
			{Symbol: "big", Params: []cubin.Param{{0, 4}, {4, 5000}, {5008, 8}}, Registers: b.Usage("big").Registers},
			{Symbol: "small", Params: []cubin.Param{{0, 1}, {8, 8}}, Registers: b.Usage("small").Registers, Shared: 40, MaxThreads: 128},
		}}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
}

func TestBadFilesAreExplained(t *testing.T) {
	image := compile(t, 90).Image
	for n := 4; n < len(image); n += 61 {
		if _, err := cubin.Read(image[:n]); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Fatalf("the first %d bytes of %d gave %v", n, len(image), err)
		}
	}
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	const typeAt, relocatable = 16, 1
	unlinked := slices.Clone(image)
	unlinked[typeAt] = relocatable
	for want, data := range map[string][]byte{
		"not a cubin": []byte(source), "fat binary": []byte("\x50\xed\x55\xba\x01\x00"), "not 64-bit CUDA": program, "not linked": unlinked,
	} {
		if _, err := cubin.Read(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(compile(f, 80).Image)
	f.Add(compile(f, 90).Image)
	f.Fuzz(func(t *testing.T, data []byte) {
		image, err := cubin.Read(data)
		if err != nil {
			return
		}
		for _, k := range image.Kernels {
			end := 0
			for _, p := range k.Params {
				if p.Offset < end || p.Size < 1 {
					t.Fatalf("the parameters %v overlap", k.Params)
				}
				end = p.Offset + p.Size
			}
		}
	})
}
