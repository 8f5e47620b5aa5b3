package capture

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/cmd/dagbench/internal/inject/injecttest"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/recording"
	"github.com/dagbench/dagbench/internal/testenv"
)

var build = flag.Bool("build", false, "build the recorder, which needs a toolkit with CUPTI")

// A standIn is testdata/program.cpp, built on a stand-in for the driver, together with a recorder to load into it.
type standIn struct {
	*tools
	command []string
	// env loads the recorder.
	env []string
}

const addKernel = `__constant__ float weight;
extern "C" __global__ void add(float* from, float* to, float n) { to[threadIdx.x] = from[threadIdx.x] + n + weight; }`

func newStandIn(t *testing.T) standIn {
	if !*build {
		t.Skip("make test-capture runs it")
	}
	tools, err := newTools(testenv.Toolkit(t), filepath.Join(t.TempDir(), "a folder"))
	must(t, err)
	must(t, os.CopyFS(tools.Dir, os.DirFS("testdata")))
	env, err := tools.buildRecorder(t.Context(), true)
	must(t, err)

	s := standIn{tools: tools, command: []string{tools.Dir + "/program", tools.Dir}, env: env}
	must(t, os.WriteFile(tools.Dir+"/add.cu", []byte(addKernel), 0o644))
	s.compile(t, "add", "add.cu", "-arch=sm_90", "-arch=sm_90")
	s.compile(t, "kernels", "kernels.cu", "-arch=sm_90", "-arch=sm_90")
	s.compile(t, "bare", "kernels.cu", "-arch=sm_90", "-gencode=arch=compute_90,code=sm_90")
	s.compile(t, "running", "running.cu", "-arch=sm_90", "-arch=sm_90")
	s.compile(t, "running-bare", "running.cu", "-arch=sm_90", "-gencode=arch=compute_90,code=sm_90")
	s.compile(t, "conditions", "conditions.cu", "-arch=sm_90", "-arch=sm_90")
	s.compile(t, "conditions-bare", "conditions.cu", "-arch=sm_90", "-gencode=arch=compute_90,code=sm_90")
	s.compile(t, "textures", "textures.cu", "-arch=sm_90", "-arch=sm_90")
	s.compile(t, "loops", "loops.cu", "-arch=sm_90", "-arch=sm_90")
	s.compile(t, "loops-bare", "loops.cu", "-arch=sm_90", "-gencode=arch=compute_90,code=sm_90")
	// The whole program, main included, goes into a library named like the driver's, where the recorder looks for
	// symbols.
	injecttest.Run(t, s.Tools, "g++", "-std=c++20", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", "libcuda.so.1", "program.cpp",
		"-isystem", tools.Toolkit.HeaderDirs()[0])
	injecttest.Run(t, s.Tools, "g++", "-o", "program", "libcuda.so.1", "-Wl,-rpath,$ORIGIN")
	injecttest.Run(t, s.Tools, "g++", "-shared", "-fPIC", "-DGENERIC", "-o", "libtorch_cpu.so", "tensors.cpp")
	injecttest.Run(t, s.Tools, "g++", "-shared", "-fPIC", "-o", "libtorch_cuda.so", "tensors.cpp", "-L.", "-ltorch_cpu", "-Wl,-rpath,$ORIGIN")
	injecttest.BuildAllocators(t, s.Tools)
	return s
}

// compile makes NAME.cubin, which the stand-in's driver runs, and NAME.fatbin, which the program loads.
func (s standIn) compile(t *testing.T, name, source, cubinOptions, fatbinOptions string) {
	nvcc, err := s.Toolkit.NVCC()
	must(t, err)
	injecttest.Run(t, s.Tools, nvcc, append(strings.Fields(cubinOptions), "-cubin", source, "-o", name+".cubin")...)
	injecttest.Run(t, s.Tools, nvcc, append(strings.Fields(fatbinOptions), "-fatbin", source, "-o", name+".fatbin")...)
}

// program completes p with a command that runs the given steps of testdata/program.cpp.
func (s standIn) program(p Program, steps string) Program {
	p.Command = slices.Concat(s.command, strings.Fields(steps))
	p.Progress = func(string) {}
	return p
}

func (s standIn) record(t *testing.T, p Program, steps string) (*draft, int, error) {
	return s.program(p, steps).record(t.Context(), s.tools, s.env, filepath.Join(t.TempDir(), "logs"))
}

// recordAndOpen saves the recording and opens it again, which also checks that it is valid.
func (s standIn) recordAndOpen(t *testing.T, steps string) *draft {
	t.Helper()
	return s.recordAndOpenWith(t, Program{}, steps)
}

func (s standIn) recordAndOpenWith(t *testing.T, p Program, steps string) *draft {
	t.Helper()
	d, status, err := s.record(t, p, steps)
	if status != 0 || err != nil {
		t.Fatalf("%s: status %d, %v", steps, status, err)
	}
	dir := t.TempDir()
	must(t, d.Save(dir))
	d.Recording, err = recording.Open(dir)
	must(t, err)
	d.proved = nil
	return d
}

// outline lists each task's name and predecessors, and then the number of tasks that had been issued at each host wait.
func outline(d *draft) string {
	var words []string
	for _, t := range d.Tasks {
		words = append(words, fmt.Sprint(strings.Split(t.Name, "-")[0], t.After))
	}
	return strings.ReplaceAll(fmt.Sprint(strings.Join(words, " "), " waits", d.HostWaits), "[]", "")
}

func floats(d recording.Data) string { return fmt.Sprint(dag.View[float32](d.Bytes)) }

func TestTheRecorder(t *testing.T) {
	s := newStandIn(t)
	t.Run("records the program's order", s.testOrder)
	t.Run("records its code and data", s.testContents)
	t.Run("takes PyTorch's tensors as allocations", s.testTensors)
	t.Run("takes the first call's output as the region's own", s.testFirstCallsTensors)
	t.Run("finds stored addresses", s.testLinks)
	t.Run("tells the end of an allocation from the start of the next", s.testEnds)
	t.Run("gives up a guess that replays put in doubt", s.testGuesses)
	t.Run("gives margins to an allocation that a kernel overruns", s.testOverruns)
	t.Run("records the module that ran", s.testSameNames)
	t.Run("takes only the PTX that the machine code came from", s.testTargets)
	t.Run("says that it leaves out PTX", s.testDroppedPTX)
	t.Run("records a read of a variable", s.testVariableReads)
	t.Run("keeps the program's limits", s.testLimits)
	t.Run("refuses a stale address that a kernel can follow", s.testStaleAddresses)
	t.Run("tells a pointer that no replay follows from a number", s.testUnfollowedWords)
	t.Run("limits the replays that decide such words", s.testSearchLimit)
	t.Run("makes a pointer that may be junk follow its target", s.testReboundTargets)
	t.Run("lowers what a graph has no task for", s.testLowering)
	t.Run("uploads the bytes that the host writes, even if they keep their values", s.testHostWrites)
	t.Run("follows each kind of store", s.testWriteWatch)
	t.Run("makes loops of conditional nodes", s.testConditionals)
	t.Run("observes the launches of a loop", s.testLoopObservations)
	t.Run("records textures, surfaces and CUDA arrays", s.testTextures)
	t.Run("finds the arguments that are handles", s.testHandleUses)
	t.Run("relocates stored pointers", s.testStoredPointers)
	t.Run("keeps the order that a lowered task needs", s.testLoweredEdges)
	t.Run("names buffers, and keeps no contents for scratch space", s.testBufferNames)
	t.Run("gives the types and shapes of tensors", s.testTensorNames)
	t.Run("lists no scratch space as an input or an output", s.testRoles)
	t.Run("keeps no input for older memory that is overwritten first", s.testOlderScratch)
	t.Run("finds a simulation's step", s.testStepper)
	t.Run("keeps buffers with margins fit to swap", s.testOverrunSteps)
	t.Run("finds a decoder's step", s.testDecoder)
	t.Run("makes no parameters of padding", s.testPadding)
	t.Run("finds other steps, or says why not", s.testOtherSteps)
	t.Run("finds where a replay goes wrong", s.testDiagnoses)
	t.Run("says at once that a run is over the limits", s.testEarlyLimit)
	t.Run("bounds what it copies to find the host's writes", s.testWatchLimit)
	t.Run("says why it refuses a region", s.testRefusals)
	t.Run("keeps an earlier recording after a failure", s.testEarlierRecordingSurvives)
	t.Run("has an observer that builds", func(t *testing.T) {
		_, err := s.buildObserver(t.Context(), 90)
		must(t, err)
	})
}

func (s standIn) testOrder(t *testing.T) {
	for _, c := range []struct {
		program     Program
		steps, want string
	}{
		{Program{}, "upload add add-failing copy zero download", "upload add[0] copy[1] memset[2] download[3] waits[5]"},
		{Program{}, "write-value add start zero add stop add start add", "memset add[0] waits"},
		{Program{NVTX: "step"}, "add start add push zero add pop add pop", "memset add[0] waits"},
		{Program{First: 1, Count: 2}, "add zero add copy add zero add", "add copy[0] add[1] waits"},
		{Program{}, "add-left add-right record-left add-left wait-right add-right", "add add add[0] add[0 1] waits"},
		{Program{}, "add-blocking add-own add-left add add-blocking add-left", "add add add add[0 1] add[3] add[2] waits"},
		{Program{}, "add-left add sync-left sync-left add-right sync add-left", "add add add[0] add[1 2] waits[2 3]"},
		{Program{}, "add-left record-left add-left sync-marker add-right", "add add[0] add[0] waits[2]"},
		{Program{}, "zero graph add", "memset add[0] memset[0] add[1 2] add[3] waits"},
		{Program{}, "add download-async add-left", "add download[0] add[1] waits[2]"},
		{Program{}, "beside-weight set-weight add", "add waits"},
		{Program{}, "add-left record-left event-graph wait-right add-right", "add add[0] add[1] waits"},
		{Program{}, "add-left callback-left add-right", "add add[0] waits[1]"},
		{Program{}, "start add stop child", "add waits"},
	} {
		d, _, err := s.record(t, c.program, c.steps)
		must(t, err)
		if outline(d) != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.steps, outline(d), c.want)
		}
	}
}

func (s standIn) testContents(t *testing.T) {
	record := func(steps string) *draft { return s.recordAndOpen(t, steps) }
	check := func(what string, got any, want string) {
		t.Helper()
		if fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, want %s", what, got, want)
		}
	}

	d := record("add set-weight start upload add clusters download memset-pattern free")
	check("x at the start", floats(d.Buffers[0].Initial), "[1 2 3 4]")
	check("x at the end", floats(d.Buffers[0].Final), "[5 6 7 8]")
	check("y at the start", floats(d.Buffers[1].Initial), "[11 12 13 14]")
	check("y, which was freed, at the end", floats(d.Buffers[1].Final), "[]")
	check("the upload", floats(d.Buffers[2].Initial), "[5 6 7 8]")
	check("the download", floats(d.Buffers[3].Final), "[20 21 22 23]")
	check("the download's space", d.Buffers[3].Space, "pageable")
	check("the pattern", string(d.Buffers[d.Tasks[4].Copy.From.Buffer].Initial.Bytes[12:]), "\x02\x01\x02\x01")

	plain := d.Tasks[1].Launch
	check("the launch configuration", fmt.Sprint(plain.Grid, plain.Block, plain.Shared), "[2 3 1] [4 1 1] 48")
	check("the pointers", plain.Pointers, "[{0 {0 0 0} false <nil>} {8 {1 0 0} false <nil>}]")
	check("the number", dag.View[float32](plain.Arguments[16:]), "[10]")
	clustered := d.Tasks[2].Launch
	check("the cluster", clustered.Cluster, "[2 1 1]")
	check("packed arguments match separate ones", slices.Equal(clustered.Arguments, plain.Arguments), "true")

	variable := d.Modules[0].Variables[0]
	check("the variable", variable.Symbol+floats(variable.Initial), "weight[5]")
	check("the architecture", d.Arch, "90")

	d = record("graph")
	check("a CUDA graph's PTX", strings.Contains(string(d.Modules[0].PTX.Bytes), ".entry add("), "true")
	check("an unchanged variable", len(d.Modules[0].Variables), "0")

	d = record("add callback-left upload")
	check("an upload of what a callback has written", floats(d.Buffers[2].Initial), "[6 6 7 8]")

	d = record("add release-context")
	check("a result in a context that the program has released", floats(d.Buffers[1].Final), "[11 12 13 14]")

	d = record("map add")
	check("adjacent mappings", floats(d.Buffers[0].Initial), "[1 2 3 4 5 6]")
	check("a pointer into them", d.Tasks[0].Launch.Pointers[0].Place, "{0 8 0}")

	d = record("add-past")
	check("a buffer whose end is used", d.Buffers[0].Bytes, "16")
	check("a pointer to its end", d.Tasks[0].Launch.Pointers[0].Place, "{0 16 0}")
}

func (s standIn) testRefusals(t *testing.T) {
	for steps, want := range map[string]string{
		"add linear add launch:bare:sum:0:0:0":            "at launch 2, kernel sum cannot be recorded, because it has no PTX",
		"linear use:textures:from_memory:1":               "not one of its arguments",
		"linear use:textures:in_function:1":               "in a function that it calls",
		"linear use:textures:sample:5":                    "object that does not exist",
		"cube texture use:textures:sample:1":              "a cube map",
		"add write-value":                                 "before launch 1, it calls cuStreamWriteValue32",
		"add cube download-array":                         "to or from a CUDA array",
		"add add write-value add add add write-value add": "--launches=2:3",
		"add write-value add write-value add add":         "--launches=2:2",
		"add start add conditional-graph add add stop":    "at launch 2, it launches a CUDA graph with a conditional node whose creation the recorder did not see\nThe largest region that is known to avoid that is --launches=3:2",
		"add add other-gpu add add add add":               "--launches=0:2",
		"set-target indirect swap set-target indirect":    "before launch 1, the host changes a pointer in variable target",
		"add add add add add add write-value":             "repeats a step of 1 task 6 times. To record one step, add --step",
		"add while:conditions-bare:plain":                 "at launch 1, kernel decide may set the condition of a conditional node, and the program has no PTX",
		"while:conditions:nested-default":                 "the body of a conditional node owns a handle with a default value",
		"while:conditions:download":                       "a copy to or from the host in a conditional node",
		"add relaunch":                                    "at launch 1, kernel relaunch launches a CUDA graph from the device",
		"registered add sync host-write add":              "at launch 1, the host's writes to managed or mapped allocation 2 cannot be followed",
		"managed add callback-left":                       "it has a host callback after it has used managed or mapped memory",
		"add other-gpu add":                               "several GPUs",
		"add child":                                       "several processes",
		"sync":                                            "no launch, copy or memset",
		"add vanish":                                      "ended, or the disk filled",
		"fill-disk add":                                   "File too large",
	} {
		_, status, err := s.record(t, Program{}, steps)
		if status != 0 || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: status %d, %v; want %q", steps, status, err, want)
		}
	}

	// A program that fails is still recorded, and its output and exit status come through.
	var stdout, stderr strings.Builder
	d, status, err := s.record(t, Program{Stdout: &stdout, Stderr: &stderr}, "add print fail")
	if d == nil || status != 7 || stdout.String() != "output\n" || stderr.String() != "message\n" {
		t.Errorf("status %d, %v, with %q and %q", status, err, &stdout, &stderr)
	}
}

// onWrite is a writer that discards its input and calls a function.
type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func (s standIn) testEarlierRecordingSurvives(t *testing.T) {
	parent := t.TempDir()
	out := filepath.Join(parent, "step")
	earlier, _, err := s.record(t, Program{}, "add")
	must(t, err)
	must(t, earlier.Save(out))

	for steps, want := range map[string]string{
		"add crash": "137 the program was ended by a signal",
		"add hang":  "context canceled",
	} {
		// The step "hang" prints a line first, which interrupts the capture.
		ctx, interrupt := context.WithCancel(t.Context())
		p := s.program(Program{Out: out, Stdout: onWrite(interrupt), Stderr: io.Discard}, steps)
		_, status, err := p.Run(ctx, s.Toolkit)

		remaining, _ := os.ReadDir(parent)
		_, openErr := recording.Open(out)
		if !strings.Contains(fmt.Sprint(status, " ", err), want) || len(remaining) != 1 || openErr != nil {
			t.Errorf("%s: status %d, %v, leaving %v, %v", steps, status, err, remaining, openErr)
		}
	}
}
