package emit_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/internal/recording"
	"github.com/dagbench/dagbench/internal/testenv"
)

// These tests follow docs/stepper.md.

const stepper = "../../examples/stepper"

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// renameAsInTheGuide gives the recording in a folder the example's names.
func renameAsInTheGuide(t *testing.T, dir string) {
	t.Helper()
	names := readText(t, filepath.Join(stepper, recording.NamesFile))
	must(t, os.WriteFile(filepath.Join(dir, recording.NamesFile), []byte(names), 0o644))
}

// buildLoop builds the example's loop with the site's project, and returns the program's path.
func (s site) buildLoop(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(s.dir, "../loop")
	succeed(t, nil, "cmake", "-S", stepper, "-B", dir, "-DSTEP_PROJECT="+s.dir)
	succeed(t, nil, "cmake", "--build", dir, "--parallel", fmt.Sprint(runtime.NumCPU()))
	return dir + "/loop"
}

// addModule compiles a file for a recording, and returns the symbols of those kernels.
func addModule(t *testing.T, r *recording.Recording, source string, kernels ...string) []string {
	t.Helper()
	compiled, err := testenv.Toolkit(t).CompileFile(cuda.File{Name: source, Text: readText(t, source), Arch: r.Arch, Kernels: kernels})
	must(t, err)
	r.Modules = append(r.Modules, recording.Module{Cubin: recording.DataOf(compiled.Binary.Image), PTX: recording.DataOf([]byte(compiled.PTX))})
	return compiled.Symbols
}

// stepperRecording returns the folder of a recording of stepper.cu's step 2, made by hand.
func stepperRecording(t *testing.T) string {
	const cells, steps, step = 16384, 200, 2
	r := &recording.Recording{
		Version: recording.Version, Arch: 90,
		Parameters: []recording.Parameter{
			{Name: "diffuse_arg3", Float: true}, {Name: "probe_arg3", Value: step, Max: steps - 1},
		},
	}
	symbols := addModule(t, r, stepper+"/stepper.cu", "diffuse", "decay", "probe")
	addBuffer := func(name string, floats int) recording.Place {
		data := recording.DataOf(make([]byte, 4*floats))
		r.Buffers = append(r.Buffers, recording.Buffer{Name: name, Bytes: 4 * floats, Space: "device", Initial: data, Final: data})
		return recording.Place{Buffer: len(r.Buffers) - 1}
	}
	heat := addBuffer("alloc0_diffuse_arg0", cells)
	next := addBuffer("alloc1_diffuse_arg1", cells)
	dye := addBuffer("alloc2_decay_arg0", cells)
	reading := addBuffer("alloc3_probe_arg2", steps)
	reading.Offset = 4 * step

	// Each kernel takes pointers, and then 32-bit numbers.
	addLaunch := func(blocks, threads int, pointers []recording.Place, numbers []uint32, changes ...recording.Change) {
		index := len(r.Tasks)
		l := &recording.Launch{Symbol: symbols[index], Grid: [3]int{blocks, 1, 1}, Block: [3]int{threads, 1, 1}}
		for i, place := range pointers {
			l.Pointers = append(l.Pointers, recording.Pointer{At: 8 * i, Place: place})
		}
		arguments, err := binary.Append(make([]byte, 8*len(pointers)), binary.LittleEndian, numbers)
		must(t, err)
		l.Arguments = arguments
		r.Tasks = append(r.Tasks, recording.Task{Name: fmt.Sprint("kernel-", index), Launch: l, Changes: changes})
		if index > 0 {
			r.Tasks[index].After = []int{index - 1}
		}
	}
	sizeAndDT := []uint32{cells, math.Float32bits(0.1 + step/32.0)}
	addLaunch(64, 256, []recording.Place{heat, next}, sizeAndDT, recording.Change{Of: recording.Scalar, At: 20, Type: "f32"})
	addLaunch(64, 256, []recording.Place{dye}, sizeAndDT, recording.Change{Of: recording.Scalar, At: 12, Type: "f32"})
	addLaunch(1, 1, []recording.Place{next, dye, reading}, []uint32{step},
		recording.Change{Of: recording.Offset, At: 2, Parameter: 1, Factor: 4},
		recording.Change{Of: recording.Scalar, At: 24, Type: "i32", Parameter: 1, Factor: 1})

	dir := t.TempDir()
	must(t, r.Save(dir))
	return dir
}

func TestTheGuidesLoopBuildsAndRuns(t *testing.T) {
	s := newSite(t, "dag_step")
	t.Setenv("CMAKE_BUILD_TYPE", "Debug") // It compiles faster.
	step := stepperRecording(t)
	renameAsInTheGuide(t, step)
	s.write(t, projectOf(t, pairing{step, "graphs:mode=tasks"}, cuda.Typical(90)))
	loop := s.buildLoop(t)

	work := t.TempDir()
	buildFakeDriver(t, work)
	compile(t, "testdata/cudart.cpp", "-shared", "-fPIC", "-o", work+"/cudart.so", work+"/libcuda.so.1")
	out := succeed(t, []string{"LD_LIBRARY_PATH=" + work, "LD_PRELOAD=" + work + "/cudart.so"}, loop)
	const launches = 31 * 200
	if strings.Count(out, " graph 1 ") != launches || strings.Count(out, " update ") != 3*launches || !strings.Contains(out, "hash=") {
		t.Errorf("want one graph and three updates per step:\n%.3000s", out)
	}
}

var codeBlock = regexp.MustCompile("(?s)```(?:cpp|yaml|cmake)\n(.*?)```")

func TestTheGuideQuotesTheExample(t *testing.T) {
	unindented := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	var example string
	for _, name := range []string{"stepper.cu", "loop.cpp", "names.yaml", "CMakeLists.txt"} {
		example += unindented(readText(t, filepath.Join(stepper, name)))
	}
	blocks := codeBlock.FindAllStringSubmatch(readText(t, "../../docs/stepper.md"), -1)
	for _, block := range blocks {
		if !strings.Contains(example, unindented(block[1])) {
			t.Errorf("the example does not have\n%s", block[1])
		}
	}
	if len(blocks) == 0 {
		t.Error("the guide quotes nothing")
	}
}

// With -v, it also prints each loop's time.
func TestTheGuidesLoopGivesTheProgramsHashOnGPU(t *testing.T) {
	arch := dagbenchtest.GPU(t).Device().Arch
	s := newSite(t, "dag_step")
	t.Setenv("CMAKE_BUILD_TYPE", "Release") // Otherwise the times would be those of an unoptimised library.
	work := t.TempDir()
	command := work + "/dagbench"
	program := work + "/stepper"
	step := work + "/step"
	testenv.BuildCommand(t, command)
	succeed(t, nil, "nvcc", "-O3", fmt.Sprint("-arch=sm_", arch), stepper+"/stepper.cu", "-o", program)
	hash := succeed(t, nil, program)
	if !strings.HasPrefix(hash, "hash=") {
		t.Fatalf("the program prints %q", hash)
	}

	out, status := run(t, nil, command, "capture", "--step", "--out="+step, "--", program)
	const exitUnavailable = 3
	if status == exitUnavailable && os.Getenv("DAGBENCH_REQUIRE_GPU") == "" {
		t.Skip(out)
	}
	if status != 0 {
		t.Fatalf("exit status %d\n%s", status, out)
	}
	t.Log(out)
	renameAsInTheGuide(t, step)

	choices := []string{"--changing=arguments --budget=3s"}
	for _, backend := range []string{"streams", "graphs", "fused", "dynpar", "persistent", "persistent:mode=chains"} {
		choices = append(choices, "--trial=false --backend="+backend)
	}
	for _, flags := range choices {
		t.Run(flags, func(t *testing.T) {
			t.Log(succeed(t, nil, append([]string{command, "emit", step, "--name=" + s.name, "--out=" + s.dir}, strings.Fields(flags)...)...))
			out := succeed(t, nil, s.buildLoop(t))
			t.Log(out)
			if !strings.HasSuffix(out, hash) {
				t.Errorf("the program prints %s", hash)
			}
		})
	}
}
