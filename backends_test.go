package dagbench_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/internal/execute"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/testenv"
	"github.com/dagbench/dagbench/workloads"
)

// gpuModes returns a spec for every mode of every GPU backend.
func gpuModes() (specs []string) {
	for _, b := range dagbench.Backends() {
		if b.Name != "cpu" {
			specs = append(specs, b.Name)
			specs = append(specs, b.Modes...)
		}
	}
	return specs
}

// variants are specs that cover the options which no mode sets by default.
var variants = []string{
	"streams:order=depth,count=3,pdl=false,nested=flat,chunk=4096",
	"streams:order=breadth,threads=3,priority=true,rdc=true",
	"fused:group=2,pdl=false,reverse=true,stage=true",
	"graphs:mode=levels,group=3,pdl=false",
	"dynpar:mode=task,pending=16",
	"dynpar:mode=task,continue=true,threshold=8,coarsen=3,pack=true",
	"dynpar:mode=tail,pack=true",
	"dynpar:mode=tail,early=true,pack=true,continue=true",
	"dynpar:mode=ordered,pending=16,continue=true,pack=true",
	"dynpar:mode=ahead,pending=16,lift=false,ahead=0",
	"dynpar:mode=ahead,pack=true,specialise=true,reverse=true,stage=true",
	"dynpar:mode=aggregate,scope=warp,pending=16",
	"dynpar:mode=aggregate,scope=grid,coarsen=5",
	"dynpar:mode=aggregate,scope=grid,continue=true,threshold=200,pending=16",
	"persistent:mode=static,workers=1",
	"persistent:mode=static,workers=3,reverse=true",
	"persistent:lockstep=true,cluster=true",
	"persistent:lockstep=true,cluster=false",
	"persistent:mode=queue,workers=1",
	"persistent:mode=static,workers=2,carry=true",
	"persistent:mode=chains,carry=false",
	"persistent:mode=chains,cluster=true",
	"persistent:mode=chains,cluster=false,workers=3",
	"persistent:whole=true,graph=true,stage=true",
	"persistent:mode=chains,specialise=true,reverse=true,stage=true,threads=2048",
	"graphs:lift=true,specialise=true,reverse=true,stage=true,pack=true,pdl=true,branches=true",
	"graphs:mode=tasks,pdl=true,ahead=0",
	"graphs:mode=tasks,pdl=true,branches=true",
	"graphs:mode=tasks,launch=device,ahead=0,stage=true",
	"streams:ahead=0",
}

// nominal gives the synthetic tasks of g their bodies, at nominal rates.
func nominal(tb testing.TB, g *dag.Graph) *dag.Graph {
	tb.Helper()
	g, err := workloads.Realize(g, workloads.Nominal())
	if err != nil {
		tb.Fatal(err)
	}
	return g
}

func TestConformanceOnHost(t *testing.T) {
	for _, spec := range []string{"cpu", "cpu:workers=1", "cpu:workers=7"} {
		t.Run(spec, func(t *testing.T) { dagbenchtest.StrictConformance(t, dagbench.Host(), dagbenchtest.Backend(t, spec)) })
	}
}

func TestConformanceCoversEveryWorkload(t *testing.T) {
	covered := map[string]bool{}
	for _, c := range casesNamed(t, "") {
		name, _, _ := strings.Cut(c.Name, ":")
		covered[name] = true
	}
	for _, w := range workloads.List() {
		if !covered[w.Name] {
			t.Errorf("no case for %s", w.Name)
		}
	}
}

// compileCases checks that each spec compiles each case for that architecture.
func compileCases(t *testing.T, specs []string, cases []dagbenchtest.Case, arch int) {
	toolkit := testenv.Toolkit(t)
	for _, spec := range specs {
		t.Run(fmt.Sprint(spec, "/sm_", arch), func(t *testing.T) {
			t.Parallel()
			backend := dagbenchtest.Backend(t, spec).Backend.(backends.GPU)
			for _, c := range cases {
				binary, err := backend.Compile(nominal(t, c.Graph), toolkit, cuda.Typical(arch))
				needsNewerGPU := arch < 80 && strings.Contains(c.Name, "method=tiled")
				switch {
				case needsNewerGPU:
					if !errors.Is(err, errors.ErrUnsupported) {
						t.Errorf("%s: got %v; want it unsupported", c.Name, err)
					}
				case err != nil:
					t.Errorf("%s: %v", c.Name, err)
				case len(binary.Kernels) == 0 && c.Name != "unaligned transfers" && !strings.Contains(c.Name, "only=copies"):
					t.Errorf("%s: no kernels", c.Name)
				}
			}
		})
	}
}

// casesNamed returns the conformance cases whose names start with any of the prefixes.
func casesNamed(t *testing.T, prefixes ...string) []dagbenchtest.Case {
	all := slices.Concat(dagbenchtest.Cases(t), dagbenchtest.KernelCases(t),
		dagbenchtest.DynamicCases(t), dagbenchtest.DynamicKernelCases(t), dagbenchtest.VariableCases(t))
	return slices.DeleteFunc(all, func(c dagbenchtest.Case) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(c.Name, prefix) })
	})
}

// bare names each GPU backend without options, which gives its default plan.
var bare = slices.DeleteFunc(gpuModes(), func(spec string) bool { return strings.Contains(spec, ":") })

// The default plans compile every case. The other modes need only a few, because a mode's own code depends on the
// kinds of task and not on their bodies.
func TestEverythingCompilesAndLinks(t *testing.T) {
	compileCases(t, bare, casesNamed(t, ""), 90)
	others := slices.DeleteFunc(append(gpuModes(), variants...), func(spec string) bool { return slices.Contains(bare, spec) })
	few := casesNamed(t, "mixed", "crowded", "bfs:scale=9,degree=4", "twostage", "packets:count=2", "kernels that", "random loops 0")
	compileCases(t, others, few, 90)
}

var otherGPUs = flag.Bool("other-gpus", false, "compile for every architecture, which takes minutes")

func TestOtherGPUs(t *testing.T) {
	if !*otherGPUs {
		t.Skip("make test-archs runs this")
	}
	var names []string
	for _, w := range workloads.List() {
		names = append(names, w.Name+":")
	}
	for _, arch := range []int{75, 86, 89, 100, 120} {
		compileCases(t, bare, casesNamed(t, names...), arch)
		// These modes use the source files that the default plans do not.
		modes := []string{"dynpar:mode=task", "graphs:launch=device", "persistent:mode=queue", "persistent:mode=chains,cluster=true"}
		compileCases(t, modes, casesNamed(t, "mixed", "kernels that", "random loops 0"), arch)
		for _, spec := range bare {
			s, err := execute.ForRuntime(dagbenchtest.Backend(t, spec).Backend, plan.Limits{InFlight: 8})
			if err == nil {
				_, err = s.Compile(testenv.Workload(t, "spmv:rows=900"), testenv.Toolkit(t), cuda.Typical(arch))
			}
			if err != nil {
				t.Errorf("the runtime of %s on sm_%d: %v", spec, arch, err)
			}
		}
	}
}

func TestWhatAGPULacksIsUnsupported(t *testing.T) {
	for arch, want := range map[int]string{61: "needs sm_70 or later", 75: "needs sm_80 or later"} {
		backend := dagbenchtest.Backend(t, "streams").Backend.(backends.GPU)
		_, err := backend.Compile(testenv.Workload(t, "interp:method=tiled,precision=f32"), testenv.Toolkit(t), cuda.Typical(arch))
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("sm_%d: got %v; want %q", arch, err, want)
		}
	}
}

func TestBadBackendSpecs(t *testing.T) {
	for spec, want := range map[string]string{
		"dynpra":                             `did you mean "dynpar"`,
		"dynpar:mode=fast":                   "one of auto|task",
		"dynpar:mode=task,scope=warp":        "takes no scope",
		"dynpar:mode=tail,coarsen=2":         "flattens nested tasks",
		"streams:cuont=2":                    `did you mean "count"`,
		"streams:mode=serial,count=2":        "has one stream",
		"streams:connections=33":             "from 1 to 32",
		"streams:chunk=1":                    "at least 4096",
		"graphs:pdl=false,branches=true":     "takes no branches",
		"graphs:mode=tasks,group=2":          "takes no group",
		"persistent:mode=queue,cluster=true": "takes no cluster",
		"persistent:workers=-1":              "whole number",
		"fused:group":                        "not key=value",
		"fused:pdl=true,pdl=false":           "given twice",
	} {
		if _, err := dagbench.NewBackend(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %q", spec, err, want)
		}
	}
}

func BenchmarkRun(b *testing.B) {
	m := dagbench.Host()
	specs := []string{"cpu"}
	if gpu, err := dagbench.Open(0); err == nil {
		m = gpu
		specs = gpuModes()
	}
	defer func() { _ = m.Close() }()
	for _, name := range []string{"chain:steps=1000", "stencil_1d:width=32,steps=100", "interp:points=20000,grid=256"} {
		for _, spec := range specs {
			dagbenchtest.Benchmark(b, m, name, testenv.Workload(b, name), dagbenchtest.Backend(b, spec))
		}
	}
}
