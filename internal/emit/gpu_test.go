package emit_test

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/dagbenchtest"
)

func TestChecksPassOnGPU(t *testing.T) {
	device := dagbenchtest.GPU(t).Device().Properties
	all := append(slices.Clone(pairings),
		pairing{"stencil_1d:width=8,steps=20", "streams:threads=3,connections=32"},
		pairing{"chain:steps=25,iters=2", "streams:rdc=true"},
		pairing{"kernel that launches kernels", "streams"},
		pairing{"kernels in loops", "dynpar"},
		pairing{"small pageable copies", "graphs:stage=true"},
		pairing{"packets:count=3,size=9000,work=19,batch=2,memory=pageable", "persistent:stage=true"},
		pairing{"crowded shared memory", "persistent"})
	for _, b := range dagbench.Backends() {
		for _, mode := range b.Modes {
			all = append(all, pairing{"random loops 3", mode})
		}
	}
	for _, backend := range changesBackends {
		all = append(all, pairing{changes, backend})
	}

	const maxSites = 12
	sites := min(runtime.NumCPU(), maxSites)
	var running sync.WaitGroup
	for first := range sites {
		s := newSite(t, "one")
		running.Go(func() {
			for i := first; i < len(all); i += sites {
				t.Run(all[i].String(), func(t *testing.T) {
					s.build(t, all[i], device)
					out := succeed(t, nil, s.dir+"/build/check", "2")
					readme := succeed(t, nil, "cat", s.dir+"/README.md")
					captured := strings.Contains(out, "in a graph")
					if !strings.Contains(out, "median_us=") || captured != strings.Contains(readme, "can be captured") {
						t.Errorf("the check says\n%s\nand the README\n%s", out, readme)
					}
				})
			}
		})
	}
	running.Wait()
}

func TestProjectsShareAProgramOnGPU(t *testing.T) {
	device := dagbenchtest.GPU(t).Device().Properties
	s := newSitePair(t)
	env := []string{exactHeap, "ONE=" + s[0].dir, "TWO=" + s[1].dir}
	const sort, stencil = "quicksort:keys=30000,leaf=64", "stencil_1d:width=200,steps=5"
	s.build(t, device, pairing{sort, "dynpar"}, pairing{stencil, "persistent"})
	user := s.buildUser(t)
	// Launching a kernel that uses the device runtime makes driver 580 grow two arrays of its own, by doubling. They stop at
	// 5 KiB each, after 136 cycles.
	const warmUp = "150"
	for _, args := range [][]string{{"misuse"}, {"together"}, {"cycles", warmUp, "300"}, {"partitioned"}} {
		t.Log(succeed(t, env, append([]string{user}, args...)...))
	}
}

func TestDeviceFailuresAreReportedOnGPU(t *testing.T) {
	device := dagbenchtest.GPU(t).Device().Properties
	s := newSite(t, "one")
	s.build(t, pairing{"testdata/awkward/endless.yaml", "persistent"}, device)
	out, status := run(t, nil, s.dir+"/build/check")
	if status != 1 || !strings.Contains(out, `task "endless": the loop has not ended`) {
		t.Errorf("exit status %d: %s", status, out)
	}
}

func TestPythonOnGPU(t *testing.T) {
	device := dagbenchtest.GPU(t).Device().Properties
	s := newSite(t, "one")
	const findLibraries = "import importlib.util as u; assert u.find_spec('torch') and u.find_spec('cupy')"
	if out, status := run(t, nil, "python3", "-c", findLibraries); status != 0 {
		t.Skip("it needs PyTorch and CuPy: ", out)
	}
	s.build(t, pairing{"interp:points=700,grid=40", "graphs"}, device)
	t.Log(succeed(t, []string{"PYTHONPATH=" + s.dir}, "python3", "testdata/arrays.py", "gpu"))
}
