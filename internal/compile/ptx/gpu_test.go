package ptx_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/dagfile"
	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/execute"
	"github.com/dagbench/dagbench/internal/testenv"
)

var liftingBackends = []string{
	"fused", "persistent:mode=static", "persistent:mode=chains,specialise=true", "graphs:lift=true,specialise=true,pack=true",
	"dynpar:mode=ordered,lift=true", "dynpar:mode=ahead,lift=true",
}

// verifyLifted compares g's outputs on the backends that lift with the outputs of its kernels as they were written.
// With allLift set, every kernel must be lifted.
func verifyLifted(t *testing.T, g *dag.Graph, allLift bool) {
	for _, backend := range liftingBackends {
		t.Run(backend, func(t *testing.T) {
			// Only ending the process stops a kernel that hangs.
			defer time.AfterFunc(time.Minute, func() { panic(t.Name() + " hangs") }).Stop()
			row := dagbenchtest.Verify(t, dagbenchtest.GPU(t), g, dagbenchtest.Backend(t, backend))
			var lifted, all int
			_, counts, _ := strings.Cut(row.Plan, "lifted: ")
			_, err := fmt.Sscanf(counts, "%d of %d", &lifted, &all)
			if err != nil || (allLift && lifted != all) {
				t.Errorf("not all kernels are lifted: %s %q", row.Plan, row.Notes)
			}
			t.Log(counts, row.Notes)
		})
	}
}

// randomGraph returns a chain of random kernels. Each is launched twice: first with more blocks than a GPU has workers,
// and then with only a few.
func randomGraph(t *testing.T, source string, chain []randomKernel) *dag.Graph {
	const repeat = 400
	r := rand.New(rand.NewPCG(3, 4))
	module := &dag.Module{
		File:      "random.cu",
		Code:      []byte(source),
		Variables: []dag.Variable{{Name: "table", Data: randomBytes(r, 32)}},
	}
	var b dag.Builder
	buffer := func(name string, length int) dag.Ref {
		data := randomBytes(r, 4*length)
		fill := func(_ uint64, to []byte) { copy(to, data) }
		return b.AddBuffer(dag.Buffer{Name: name, Type: dag.Uint32, Len: length, Output: true, Fill: fill}).At(0)
	}
	field := func(of dag.Type, n int) dag.Value { return dag.Value{Arg: dag.Int(n), Type: &of} }

	var before []dag.TaskID
	for _, k := range chain {
		kernel := &dag.Kernel{Module: module, Name: k.name}
		size := repeat * volume(k.grid) * volume(k.block)
		in := buffer(k.name+".in", size)
		total := buffer(k.name+".total", 4)
		for _, times := range []int{repeat, 1} {
			name := fmt.Sprintf("%s.x%d", k.name, times)
			out := buffer(name, size)
			salt := dag.Value{Fields: []dag.Value{
				field(dag.Int8, -3), field(dag.Uint16, 40000+times),
				field(dag.Uint32, 5), field(dag.Uint32, 6), field(dag.Uint32, 7),
			}}
			launch := &dag.Launch{
				Kernel: kernel,
				Grid:   [3]int{times * k.grid[0], k.grid[1], k.grid[2]},
				Block:  k.block,
				Args:   []dag.Value{{Arg: dag.In(in)}, {Arg: dag.InOut(out)}, salt, {Arg: dag.InOut(total)}},
			}
			id := b.AddTask(dag.Task{Name: name, Launch: launch, Shared: 4 * volume(k.block)}, before...)
			before = []dag.TaskID{id}
			in = out
		}
	}

	g, err := b.Build()
	if err == nil {
		_, err = kernels.Compile(g, testenv.Toolkit(t), kernels.Options{Arch: 90})
	}
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestRandomKernelsOnGPU(t *testing.T) {
	dagbenchtest.GPU(t)
	for seed := range *seeds {
		source, all := randomModule(seed)
		for first := 0; first < len(all); first += 4 {
			t.Run(fmt.Sprintf("%s_to_%d", all[first].name, first+3), func(t *testing.T) {
				verifyLifted(t, randomGraph(t, source, all[first:first+4]), true)
			})
		}
	}
}

// TestRealKernelsOnGPU verifies each workload file in the folder that DAGBENCH_KERNELS names.
func TestRealKernelsOnGPU(t *testing.T) {
	dagbenchtest.GPU(t)
	folder := os.Getenv("DAGBENCH_KERNELS")
	if folder == "" {
		t.Skip("DAGBENCH_KERNELS is not set")
	}
	paths, _ := filepath.Glob(filepath.Join(folder, "*.yaml"))
	if len(paths) == 0 {
		t.Fatalf("%s has no .yaml file", folder)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			g, err := dagfile.Read(path, dagfile.Options{})
			if err != nil {
				t.Fatal(err)
			}
			verifyLifted(t, g, false)
		})
	}
}

// checkGraph returns a chain of the named kernels of a module. They take the same arguments as those of checksSource.
func checkGraph(t *testing.T, module *dag.Module, bad int, names ...string) *dag.Graph {
	var b dag.Builder
	data := randomBytes(rand.New(rand.NewPCG(5, 6)), 4*checkThreads)
	fill := func(_ uint64, to []byte) { copy(to, data) }
	x := b.AddBuffer(dag.Buffer{Name: "x", Type: dag.Uint32, Len: checkThreads, Output: true, Fill: fill})
	var before []dag.TaskID
	for _, name := range names {
		launch := &dag.Launch{
			Kernel: &dag.Kernel{Module: module, Name: name},
			Grid:   checkGrid,
			Block:  checkBlock,
			Args:   dag.Values(dag.InOut(x.At(0)), dag.Int(bad)),
		}
		before = []dag.TaskID{b.AddTask(dag.Task{Launch: launch}, before...)}
	}
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	return g
}

var checksModule = &dag.Module{File: "checks.cu", Code: []byte(checksSource)}

func TestChecksThatHoldOnGPU(t *testing.T) {
	dagbenchtest.GPU(t)
	verifyLifted(t, checkGraph(t, checksModule, noBadThread, slices.Sorted(maps.Keys(checkKernels))...), true)
}

// failingCheckVariable tells TestOneFailingCheckOnGPU which backend and kernel to run.
const failingCheckVariable = "DAGBENCH_TEST_FAILING_CHECK"

// TestOneFailingCheckOnGPU runs in a process of its own, because a process cannot use the GPU after a kernel has failed.
func TestOneFailingCheckOnGPU(t *testing.T) {
	backend, kernel, isSet := strings.Cut(os.Getenv(failingCheckVariable), " ")
	if !isSet {
		t.Skip("only TestChecksThatFailOnGPU runs this")
	}
	g := checkGraph(t, checksModule, badThread, kernel)
	p, err := dagbenchtest.GPU(t).Prepare(t.Context(), g, dagbenchtest.Backend(t, backend).Backend, dagbench.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Log("the run gives:", p.Run(t.Context()))
}

func TestChecksThatFailOnGPU(t *testing.T) {
	dagbenchtest.GPU(t)
	run := func(t *testing.T, backend, kernel string) string {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=OneFailingCheck", "-test.v", "-test.timeout=30s")
		cmd.Env = append(os.Environ(), failingCheckVariable+"="+backend+" "+kernel)
		// Closing the GPU fails too, so the exit status says nothing.
		output, _ := cmd.CombinedOutput()
		t.Logf("%s:\n%s", backend, output)
		return string(output)
	}
	for kernel := range checkKernels {
		t.Run(kernel, func(t *testing.T) {
			t.Parallel()
			plain := run(t, "streams", kernel)
			report := regexp.MustCompile(`.* failed\.\n`).FindString(plain)
			code := regexp.MustCompile(`CUDA_ERROR_\w+`).FindString(plain)
			if !strings.Contains(report, checkReport(kernel)) || code == "" {
				t.Errorf("the kernel itself gives %q and %q", report, code)
			}
			for _, backend := range liftingBackends {
				if lifted := run(t, backend, kernel); !strings.Contains(lifted, report) || !strings.Contains(lifted, code) {
					t.Errorf("%s does not give %q and %s", backend, report, code)
				}
			}
		})
	}
}

// besideLauncher has kernels that share a variable with one that launches a child.
const besideLauncher = `#include <cassert>
#include <cstdio>
__device__ unsigned total;
__device__ unsigned id() {
  return ((blockIdx.y * gridDim.x + blockIdx.x) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
__global__ void add(unsigned* x, unsigned bad) { assert(id() != bad); atomicAdd(&total, x[id()]); }
__global__ void use(unsigned* x, unsigned) { x[id()] += total; }
__global__ void print(unsigned* x, unsigned) { if (id() == 77) x[0] += printf("%s %u %.1f\n", "thread", id(), 0.5); }
__global__ void parent(unsigned* x, unsigned bad) { if (id() == 0) add<<<gridDim, blockDim>>>(x, bad); }
`

func besideLauncherGraph(t *testing.T) *dag.Graph {
	module := &dag.Module{File: "beside.cu", Code: []byte(besideLauncher), Options: []string{"-rdc=true"}}
	return checkGraph(t, module, noBadThread, "add", "use", "parent", "use", "print")
}

func TestKernelsBesideALauncherLift(t *testing.T) {
	toolkit := func() (*cuda.Toolkit, error) { return testenv.Toolkit(t), nil }
	for _, spec := range liftingBackends {
		backend := dagbenchtest.Backend(t, spec).Backend.(*execute.Backend)
		p, _, err := backend.MakePlan(besideLauncherGraph(t), testenv.H100(), toolkit)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasSuffix(p.Summary, "lifted: 4 of 5") || !strings.Contains(fmt.Sprint(p.Notes), "the device runtime") {
			t.Errorf("%s: %s %q", spec, p.Summary, p.Notes)
		}
		if _, err := p.Code.Compile(testenv.Toolkit(t)); err != nil {
			t.Errorf("%s: %v", spec, err)
		}
	}
}

func TestKernelsBesideALauncherOnGPU(t *testing.T) {
	dagbenchtest.GPU(t)
	verifyLifted(t, besideLauncherGraph(t), false)
}

func TestExitInAFunctionOnGPU(t *testing.T) {
	const source = `
__device__ __noinline__ void leave(unsigned* x) { *x += 1; if (*x % 2) asm volatile("exit;"); }
__device__ __noinline__ unsigned twice(unsigned* x) { leave(x); *x /= 2; leave(x); return *x; }
__global__ void k(unsigned* x, unsigned) {
  x += ((blockIdx.y * gridDim.x + blockIdx.x) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  *x = 3 * twice(x);
}`
	g := checkGraph(t, &dag.Module{File: "exit.cu", Code: []byte(source)}, noBadThread, "k", "k")
	for _, spec := range []string{"streams", "dynpar:mode=task"} {
		if row := dagbenchtest.Verify(t, dagbenchtest.GPU(t), g, dagbenchtest.Backend(t, spec)); !row.HasOccupancy() {
			t.Errorf("%s was not traced: %q", spec, row.Notes)
		}
	}
	verifyLifted(t, g, true)
}

// The driver shows a child's output only if the kernel that the host launched can print too.
func TestTheParentOfAKernelThatAssertsCanPrint(t *testing.T) {
	toolkit := func() (*cuda.Toolkit, error) { return testenv.Toolkit(t), nil }
	silent := &dag.Module{File: "silent.cu", Code: []byte("__global__ void plain(unsigned* x, unsigned n) { *x = n; }")}
	for _, spec := range []string{"dynpar:mode=ordered,lift=true", "dynpar:mode=ordered,lift=false"} {
		for module, want := range map[*dag.Module]bool{checksModule: true, silent: false} {
			backend := dagbenchtest.Backend(t, spec).Backend.(*execute.Backend)
			p, _, err := backend.MakePlan(checkGraph(t, module, noBadThread, "plain"), testenv.H100(), toolkit)
			if err != nil {
				t.Fatal(err)
			}
			if got := strings.Contains(p.Code.Text, "__assertfail("); got != want {
				t.Errorf("%s, %s: the generated kernels can print: %t", spec, module.File, got)
			}
			if _, err := p.Code.Compile(testenv.Toolkit(t)); err != nil {
				t.Errorf("%s, %s: %v", spec, module.File, err)
			}
		}
	}
}
