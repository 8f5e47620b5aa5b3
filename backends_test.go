package dagbench_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/internal/testenv"
	"github.com/dagbench/dagbench/workloads"
)

// gpuModes returns every GPU backend in every mode.
func gpuModes() (specs []string) {
	for _, b := range dagbench.Backends() {
		if b.Name != "cpu" {
			specs = append(append(specs, b.Name), b.Modes...)
		}
	}
	return specs
}

// variants turn on what no mode has by default.
var variants = []string{
	"streams:order=depth,count=3,pdl=false,nested=flat,chunk=4096",
	"streams:order=breadth,threads=3,priority=true,rdc=true",
	"fused:group=2,pdl=false",
	"graphs:mode=levels,group=3,pdl=false",
	"dynpar:mode=task,pending=16",
	"dynpar:mode=task,continue=true,threshold=8,coarsen=3,pack=true",
	"dynpar:mode=tail,pack=true",
	"dynpar:mode=ordered,pending=16,continue=true,pack=true",
	"dynpar:mode=aggregate,scope=warp,pending=16",
	"dynpar:mode=aggregate,scope=grid,coarsen=5",
	"dynpar:mode=aggregate,scope=grid,continue=true,threshold=200,pending=16",
	"persistent:mode=static,workers=1",
	"persistent:mode=static,workers=3",
	"persistent:mode=queue,workers=1",
}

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
	for _, c := range dagbenchtest.Cases(t) {
		name, _, _ := strings.Cut(c.Name, ":")
		covered[name] = true
	}
	for _, w := range workloads.List() {
		if !covered[w.Name] {
			t.Errorf("no case for %s", w.Name)
		}
	}
}

func TestEverythingCompilesAndLinks(t *testing.T) {
	toolkit, cases := testenv.Toolkit(t), dagbenchtest.Cases(t)
	compile := func(spec string, arch int) {
		t.Run(fmt.Sprint(spec, "/sm_", arch), func(t *testing.T) {
			t.Parallel()
			backend := dagbenchtest.Backend(t, spec).Backend.(backends.GPU)
			for _, c := range cases {
				binary, err := backend.Compile(nominal(t, c.Graph), toolkit, cuda.Typical(arch))
				if err != nil {
					t.Errorf("%s: %v", c.Name, err)
				} else if len(binary.Kernels) == 0 && c.Name != "unaligned transfers" && !strings.Contains(c.Name, "only=copies") {
					t.Errorf("%s: no kernels", c.Name)
				}
			}
		})
	}
	for _, spec := range append(gpuModes(), variants...) {
		compile(spec, 90)
	}
	// Between them these use every source file.
	for _, spec := range []string{"streams", "fused", "graphs", "dynpar", "dynpar:mode=task", "persistent:mode=static", "persistent:mode=queue"} {
		compile(spec, 80)
		compile(spec, 120)
	}
}

func TestBadBackendSpecs(t *testing.T) {
	for spec, want := range map[string]string{
		"dynpra":                      `did you mean "dynpar"`,
		"dynpar:mode=fast":            "one of auto|task",
		"dynpar:mode=task,scope=warp": "takes no scope",
		"dynpar:mode=tail,coarsen=2":  "flattens nested tasks",
		"streams:cuont=2":             `did you mean "count"`,
		"streams:mode=serial,count=2": "has one stream",
		"streams:connections=33":      "from 1 to 32",
		"streams:chunk=1":             "at least 4096",
		"graphs:mode=tasks,group=2":   "takes no group",
		"persistent:workers=-1":       "whole number",
		"fused:group":                 "not key=value",
		"fused:pdl=true,pdl=false":    "given twice",
	} {
		if _, err := dagbench.NewBackend(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %q", spec, err, want)
		}
	}
}

func BenchmarkRun(b *testing.B) {
	m, specs := dagbench.Host(), []string{"cpu"}
	if gpu, err := dagbench.Open(0); err == nil {
		m, specs = gpu, gpuModes()
	}
	defer func() { _ = m.Close() }()
	for _, name := range []string{"chain:steps=1000", "stencil_1d:width=32,steps=100", "interp:points=20000,grid=256"} {
		for _, spec := range specs {
			dagbenchtest.Benchmark(b, m, name, testenv.Workload(b, name), dagbenchtest.Backend(b, spec))
		}
	}
}
