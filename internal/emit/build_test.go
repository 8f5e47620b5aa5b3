package emit_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/internal/emit"
	"github.com/dagbench/dagbench/internal/testenv"
)

var build = flag.Bool("build", false, "build emitted projects with CMake and nvcc")

// A pairing is a graph's name, as graphNamed takes it, and a backend.
type pairing struct{ graph, backend string }

func (p pairing) String() string { return p.graph + " on " + p.backend }

// pairings use each backend at least three times, and together have every kind of op.
var pairings = []pairing{
	{"random loops 1", "streams"},
	{"bfs:scale=9,degree=4", "streams:priority=true"},
	{"unaligned transfers", "streams:chunk=16KiB"},
	{"kernels that cannot be lifted", "streams:pdl=true"},
	{"quicksort:keys=30000,leaf=64", "fused"},
	{"kernel with a struct", "fused"},
	{"../../examples/cholesky/cholesky.yaml", "fused"},
	{"random loops 2", "graphs"},
	{"kernels that cannot be lifted", "graphs:mode=tasks"},
	{"unaligned transfers", "graphs:mode=tasks"},
	{"cg:grid=37", "graphs:launch=device"},
	{"small pageable copies", "fused:stage=true"},
	{"quicksort:keys=30000,leaf=64", "dynpar"},
	{"kernels with variables", "dynpar:mode=task"},
	{"interp:points=700,grid=40", "dynpar"},
	{"cg:grid=37", "persistent"},
	{"kernels with variables", "persistent"},
	{"interp:points=3000,grid=75,method=tiled", "persistent"},
	{awkward, "streams"},
	{"testdata/limits.yaml", "graphs:mode=tasks"},
}

// A site is a folder into which projects of the same name are emitted one after another, so that only the files that
// differ are rebuilt.
type site struct{ name, dir string }

func newSite(t *testing.T, name string) site {
	t.Helper()
	if !*build {
		t.Skip("it takes a minute; make test-emit runs it")
	}
	testenv.Toolkit(t)
	return site{name, filepath.Join(t.TempDir(), "a folder, #1")}
}

// run runs a command with extra environment variables, and returns its output and its exit status.
func run(t *testing.T, env []string, args ...string) (string, int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// succeed is like run, but stops the test unless the exit status is 0.
func succeed(t *testing.T, env []string, args ...string) string {
	t.Helper()
	out, status := run(t, env, args...)
	if status != 0 {
		// A failed build prints its error last, and a crash prints it first.
		const keep = 2000
		if len(out) > 2*keep {
			out = out[:keep] + "\n[...]\n" + out[len(out)-keep:]
		}
		t.Fatalf("%q: exit status %d\n%s", args, status, out)
	}
	return out
}

func (s site) build(t *testing.T, p pairing, device cuda.Properties) *emit.Project {
	t.Helper()
	project := projectOf(t, p, device)
	s.buildProject(t, project)
	return project
}

// write emits a project into the site, under the site's name.
func (s site) write(t *testing.T, project *emit.Project) emit.Files {
	t.Helper()
	project.Name = s.name
	files, err := project.Files()
	must(t, err)
	must(t, files.Write(t.Context(), s.dir))
	return files
}

func (s site) buildProject(t *testing.T, project *emit.Project) {
	t.Helper()
	s.write(t, project)
	log := succeed(t, nil, "cmake", "-S", s.dir, "-B", s.dir+"/build")
	log += succeed(t, nil, "cmake", "--build", s.dir+"/build")
	if strings.Contains(strings.ToLower(log), "warning") {
		t.Errorf("the build warns:\n%s", log)
	}
}

// compile runs the host's compiler with CUDA's headers.
func compile(t *testing.T, args ...string) {
	t.Helper()
	for _, dir := range testenv.Toolkit(t).HeaderDirs() {
		args = append(args, "-isystem", dir)
	}
	succeed(t, nil, append([]string{"g++", "-std=c++17"}, args...)...)
}

// buildFakeDriver builds testdata/driver.cpp as libcuda.so.1 in dir.
func buildFakeDriver(t *testing.T, dir string) {
	t.Helper()
	compile(t, "testdata/driver.cpp", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", dir+"/libcuda.so.1")
}

// fakeParams returns the setting that tells the fake driver the size of each kernel's arguments.
func fakeParams(p *emit.Project) string {
	var setting strings.Builder
	setting.WriteString("FAKE_PARAMS=")
	for name, bytes := range paramBytes(p.Targets[0].Plan) {
		fmt.Fprintln(&setting, name, bytes)
	}
	return setting.String()
}

// A sitePair holds the two projects that testdata/user.cpp links.
type sitePair [2]site

func newSitePair(t *testing.T) sitePair { return sitePair{newSite(t, "one"), newSite(t, "two")} }

// each runs f as a subtest for both sites at once, and stops the test if either fails.
func (s sitePair) each(t *testing.T, f func(t *testing.T, side int)) {
	var both sync.WaitGroup
	for side := range s {
		both.Go(func() { t.Run(s[side].name, func(t *testing.T) { f(t, side) }) })
	}
	both.Wait()
	if t.Failed() {
		t.FailNow()
	}
}

func (s sitePair) build(t *testing.T, device cuda.Properties, pairings ...pairing) {
	s.each(t, func(t *testing.T, side int) { s[side].build(t, pairings[side], device) })
}

// buildUser builds testdata/user.cpp, and returns the program's path.
func (s sitePair) buildUser(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "user")
	headers := testenv.Toolkit(t).HeaderDirs()[0]
	args := []string{
		"testdata/user.cpp", "-o", path,
		"-L" + headers + "/../lib/stubs", "-L" + headers + "/../lib64/stubs", "-lcuda", "-ldl", "-Wl,--enable-new-dtags",
	}
	for _, side := range s {
		args = append(args, "-I"+side.dir+"/include", "-L"+side.dir+"/build", "-Xlinker", "-rpath", "-Xlinker", side.dir+"/build", "-l"+side.name)
	}
	compile(t, args...)
	return path
}

// exactHeap turns off malloc's per-thread cache, because the C library counts the blocks in it as in use.
const exactHeap = "GLIBC_TUNABLES=glibc.malloc.tcache_count=0"

// executorVariable is the environment variable that holds a pairing for a child process to run with package execute.
const executorVariable = "DAGBENCH_TEST_PAIRING"

func TestExecutorInAChild(t *testing.T) {
	graph, backend, ok := strings.Cut(os.Getenv(executorVariable), "\n")
	if !ok {
		t.Skip("TestProjectsBuild starts it")
	}
	m, err := dagbench.Open(0)
	must(t, err)
	p, err := m.Prepare(t.Context(), graphNamed(t, graph), dagbenchtest.Backend(t, backend).Backend, dagbench.Options{})
	must(t, err)
	must(t, p.Run(t.Context()))
	must(t, m.Close())
}

var fakeDriverLine = regexp.MustCompile(`(?m)^(op|memory|variable) (\d+) .*$`)

// comparableLines returns the lines of the fake driver's output that a project and the executor must agree on: the ops
// in order, and then the final contents of the plan's tables and variables, sorted.
func comparableLines(out string, p *emit.Project) (ops []string) {
	buffers := 0
	tables := 0
	for _, b := range p.Graph.Buffers() {
		if b.Space == dag.Device {
			buffers++
		}
	}
	for _, table := range p.Targets[0].Plan.Tables {
		if !table.Variable {
			tables++
		}
	}
	var memory []string
	for _, m := range fakeDriverLine.FindAllStringSubmatch(out, -1) {
		// Device memory is numbered as it is allocated: first the buffers, and then the tables.
		number, _ := strconv.Atoi(m[2])
		isTable := number >= buffers && number < buffers+tables
		switch {
		case m[1] == "op":
			ops = append(ops, m[0])
		case m[1] == "variable" || isTable:
			memory = append(memory, m[0])
		}
	}
	slices.Sort(memory)
	return append(ops, memory...)
}

func TestProjectsBuild(t *testing.T) {
	s := newSitePair(t)
	h100 := cuda.Typical(90)
	fakeDir := t.TempDir()
	fake := []string{"LD_LIBRARY_PATH=" + fakeDir, "PYTHONDONTWRITEBYTECODE=1", "PYTHONPATH=" + s[0].dir}
	with := func(settings ...string) []string { return slices.Concat(fake, settings) }
	first := []pairing{{"interp:points=700,grid=40", "fused"}, {"stencil_1d:width=200,steps=3", "persistent"}}
	s.each(t, func(t *testing.T, side int) {
		s[side].build(t, first[side], h100)
		if side == 0 {
			buildFakeDriver(t, fakeDir)
		}
	})
	user := s.buildUser(t)

	t.Run("the header is C", func(t *testing.T) {
		succeed(t, nil, "gcc", "-std=c99", "-pedantic", "-Wall", "-Werror", "-fsyntax-only",
			"-x", "c", s[0].dir+"/include/one.h")
	})
	t.Run("Python", func(t *testing.T) { succeed(t, fake, "python3", "testdata/arrays.py") })
	for want, args := range map[string][]string{
		`a run left buffer "grid" wrong`:                    {"", s[0].dir + "/build/check"},
		"result 3: the plan is for sm_90 and this GPU is":   {"FAKE_MAJOR=8", user, "once", "two"},
		"must be resident at once, and these 2 SMs hold 4":  {"FAKE_SMS=2", user, "once", "two"},
		`: the loop has not ended after its maximum`:        {"FAKE_FAULT=0x0400000200000000", user, "once", "two"},
		"result 5: a wait on the device timed out after 16": {"FAKE_FAULT=0x03ffffff00000010", user, "once", "two"},
	} {
		if out, status := run(t, with(args[0]), args[1:]...); status == 0 || !strings.Contains(out, want) {
			t.Errorf("%q gave status %d; want a failure with %q\n%s", args, status, want, out)
		}
	}

	t.Run("with data left out", func(t *testing.T) {
		p := projectOf(t, first[0], h100)
		p.DataLimit = new(1000)
		s[0].buildProject(t, p)
		for want, args := range map[string][]string{
			`result 2: buffer "points" must be bound`: {user, "once", "one"},
			"points.bin was left out by --data-limit": {s[0].dir + "/build/check"},
		} {
			if out, status := run(t, fake, args...); status == 0 || !strings.Contains(out, want) {
				t.Errorf("%q gave status %d; want a failure with %q\n%s", args, status, want, out)
			}
		}
	})

	// The program loads both libraries, so each side keeps a copy of the other side's, which is about to be rebuilt.
	copies := [len(s)]string{t.TempDir(), t.TempDir()}
	for side, other := range []site{s[1], s[0]} {
		succeed(t, nil, "cp", other.dir+"/build/lib"+other.name+".so", copies[side])
	}
	s.each(t, func(t *testing.T, side int) {
		for i := side; i < len(pairings); i += len(s) {
			t.Run(pairings[i].String(), func(t *testing.T) {
				p := s[side].build(t, pairings[i], h100)
				env := with("LD_LIBRARY_PATH="+fakeDir+":"+copies[side], fakeParams(p),
					executorVariable+"="+pairings[i].graph+"\n"+pairings[i].backend)
				got := comparableLines(succeed(t, env, user, "once", s[side].name), p)
				want := comparableLines(succeed(t, env, os.Args[0], "-test.run=^TestExecutorInAChild$"), p)
				if len(want) < 2 || len(got) != len(want) {
					t.Errorf("the project gives %d lines, and the executor %d", len(got), len(want))
				}
				for i := range min(len(got), len(want)) {
					if got[i] != want[i] {
						t.Fatalf("the project gives\n%s\nand the executor\n%s", got[i], want[i])
					}
				}
			})
		}
	})

	s.build(t, h100,
		pairing{"quicksort:keys=30000,leaf=64", "dynpar:pending=4096"}, pairing{"packets:count=2,size=4100", "dynpar"})
	out := succeed(t, fake, user, "together", "unverified")
	if !strings.Contains(out, "with four: 12288\n") || !strings.Contains(out, "with none: 2048\n") {
		sizes := regexp.MustCompile(`pool with.*`).FindAllString(out, -1)
		t.Errorf("the pool is not the sum of what the instances need:\n%s", sizes)
	}
	succeed(t, fake, user, "misuse")
	succeed(t, fake, user, "failures")
	s.build(t, h100, pairing{"stencil_1d:width=8,steps=4", "streams:threads=3"}, pairing{"random loops 2", "graphs"})
	succeed(t, fake, user, "failures")
	succeed(t, with(exactHeap), user, "cycles", "10", "100")

	for _, p := range orderPairings {
		t.Run("order of "+p.String(), func(t *testing.T) { checkOrderOnFakeDriver(t, s[0].build(t, p, h100), user, fake) })
	}

	t.Run("a buffer that cannot be rebound", func(t *testing.T) {
		s[0].build(t, pairing{chains, "graphs:mode=tasks,launch=device"}, h100)
		const want = `result 3: buffer "in" cannot be rebound: its address is in a device-launched CUDA graph`
		if out := succeed(t, fake, user, "swap", "in", "out"); !strings.Contains(out, want) {
			t.Errorf("a swap does not give %q:\n%s", want, out)
		}
	})
}
