package emit_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/dagfile"
	"github.com/dagbench/dagbench/internal/emit"
	"github.com/dagbench/dagbench/internal/execute"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/recording"
	"github.com/dagbench/dagbench/internal/recording/recordingtest"
	"github.com/dagbench/dagbench/internal/testenv"
	"github.com/dagbench/dagbench/workloads"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// awkward is a workload whose names would be code if they were pasted unescaped, and whose body includes headers.
const awkward = "testdata/awkward/awkward.yaml"

// graphNamed returns the graph of a file, a built-in workload or a conformance case, ready to plan.
func graphNamed(t *testing.T, name string) (g *dag.Graph) {
	t.Helper()
	var err error
	switch {
	case strings.Contains(name, "/"):
		g, err = dagfile.Read(name, dagfile.Options{})
	case !strings.Contains(name, " "):
		g, err = workloads.Build(name)
	default:
		cases := slices.Concat(dagbenchtest.Cases(t), dagbenchtest.KernelCases(t),
			dagbenchtest.DynamicCases(t), dagbenchtest.DynamicKernelCases(t))
		g = cases[slices.IndexFunc(cases, func(c dagbenchtest.Case) bool { return c.Name == name })].Graph
	}
	must(t, err)
	g, err = workloads.Realize(g, workloads.Nominal())
	must(t, err)
	return g
}

// projectOf plans a pairing without measuring, and returns its project, which is named "one".
func projectOf(t *testing.T, p pairing, devices ...cuda.Properties) *emit.Project {
	t.Helper()
	g := graphNamed(t, p.graph)
	planFor := func(backend string, device cuda.Properties) (*plan.Plan, error) {
		made, _, err := dagbenchtest.Backend(t, backend).Backend.(*execute.Backend).MakePlan(g, plan.Assumed(device),
			func() (*cuda.Toolkit, error) { return testenv.Toolkit(t), nil })
		return made, err
	}
	project := &emit.Project{
		Name: "one", Graph: g, Backend: p.backend,
		Serial: func(device cuda.Properties) (*plan.Plan, error) { return planFor("streams:mode=serial", device) },
	}
	for _, device := range devices {
		made, err := planFor(p.backend, device)
		must(t, err)
		project.Targets = append(project.Targets, emit.Target{Plan: made, Device: device})
	}
	return project
}

func filesOf(t *testing.T, graph, backend string) emit.Files {
	t.Helper()
	files, err := projectOf(t, pairing{graph, backend}, cuda.Typical(90)).Files()
	must(t, err)
	return files
}

// paramBytes returns the size of each launched kernel's arguments in bytes, by the kernel's name.
func paramBytes(p *plan.Plan) map[string]int {
	sizes := map[string]int{}
	var visit func([]plan.Op)
	visit = func(ops []plan.Op) {
		for _, op := range ops {
			visit(op.Graph)
			if op.Loop != nil {
				visit(append([]plan.Op{{Launch: op.Loop.Enter}}, op.Loop.Ops...))
			}
			if op.Launch != nil {
				sizes[p.Kernels[op.Launch.Kernel].Name] = 8 * len(op.Launch.Args)
			}
		}
	}
	visit(slices.Concat(p.Ops, slices.Concat(p.DeviceGraphs...)))
	return sizes
}

// The printer would silently drop a field that was added to a plan without its knowledge.
func TestEveryFieldOfAPlanIsKnown(t *testing.T) {
	for kind, known := range map[reflect.Type]string{
		reflect.TypeFor[plan.Plan]():    "Summary Notes Code Modules Kernels Tables Streams Ops Pool DeviceGraphs Handles Parameters Formulas Fixed Slots Counts Groups Catalog",
		reflect.TypeFor[plan.Code]():    "Text Headers Arch DeviceRuntime WholeProgram Linked",
		reflect.TypeFor[plan.Kernel]():  "Name Module Params Cluster ClusterSides Shared Uses",
		reflect.TypeFor[plan.Table]():   "Name Bytes Data Pointers Computed ReadOnly Pinned Variable Module Restore Texture Memory",
		reflect.TypeFor[plan.Stream]():  "HighPriority Thread",
		reflect.TypeFor[plan.Op]():      "Launch Copy Memset Graph Loop Stream After Task Tasks",
		reflect.TypeFor[plan.Loop]():    "Kind Enter Ops Iterations Unrolled",
		reflect.TypeFor[plan.Copy]():    "Dst Src Bytes Chunk OnHost VariableDst VariableSrc VariableBytes",
		reflect.TypeFor[plan.Memset]():  "Dst Bytes Value VariableDst",
		reflect.TypeFor[plan.Launch]():  "Kernel Generated Grid Block Shared Args VariableGrid Untraced Overlap Resident Cooperative Sized",
		reflect.TypeFor[plan.Arg]():     "Pointer Condition Number Formula",
		reflect.TypeFor[plan.Formula](): "Op Left Right Bits",
		reflect.TypeFor[plan.Patch]():   "Word Buffer Offset Formula",
		reflect.TypeFor[plan.Spread]():  "Unit Grain Varied",
		reflect.TypeFor[plan.Catalog](): "Design Bodies Mixed Chains OverlapBlocks OverlapTime Workers",
		reflect.TypeFor[plan.Body]():    "Name Nested Threads Shared Number Kernel",
	} {
		for field := range kind.Fields() {
			if !slices.Contains(strings.Fields(known), field.Name) {
				t.Errorf("%v.%s is new: print it if a run depends on it, and list it here", kind, field.Name)
			}
		}
	}
}

func TestUsersNamesNeverBecomeCode(t *testing.T) {
	mayHoldNames := []string{
		"README.md", "plan/plan.cpp", "plan/schedule.txt", "plan/tasks.txt", "check/outputs.cpp",
		"check/reference/plan.cpp", "check/reference/schedule.txt", "check/reference/tasks.txt",
	}
	files := filesOf(t, awkward, "streams")
	for name, data := range files {
		text := string(data)
		if strings.Contains(text, "zany") && !slices.Contains(mayHoldNames, name) {
			t.Errorf("%s holds a user's name", name)
		}
		if strings.Contains(text, "\n#error") || strings.Contains(text, "testdata") || !filepath.IsLocal(name) {
			t.Errorf("%s holds an unescaped name or one of the workload's paths", name)
		}
	}

	const want = `"zany\042}; \134 */ \077\077/\012#error ${x} ../\303\251"`
	if !strings.Contains(string(files["plan/plan.cpp"]), want) {
		t.Errorf("plan.cpp lacks %s:\n%s", want, files["plan/plan.cpp"])
	}

	// The user has two headers named task.cuh, and neither may replace the design's.
	hasUsersHeader := strings.Contains(string(files["plan/include/task.cuh"]), "kStep")
	if !hasUsersHeader || files["plan/include/dagbench_task.cuh"] == nil || files["plan/include/task_2.cuh"] == nil {
		t.Errorf("headers are missing among %q", slices.Sorted(maps.Keys(files)))
	}
}

func TestReadmeSaysWhatALaunchCanDo(t *testing.T) {
	for p, wants := range map[pairing][]string{
		{"chain:steps=3", "fused"}:                        {"never waits", "can be captured", "None of the context's settings", "yours to change and to ship"},
		{"cg:grid=37", "streams"}:                         {"a loop's condition", "cannot be captured"},
		{"bfs:scale=9,degree=4", "streams"}:               {"the size of a task", "cannot be captured"},
		{"small pageable copies", "graphs:stage=true"}:    {"even if you bind pinned memory", "can be captured"},
		{"cg:grid=37", "graphs"}:                          {"never waits", "conditional nodes"},
		{"cg:grid=37", "graphs:launch=device"}:            {"never waits", "cannot be captured", "These buffers cannot be rebound"},
		{"testdata/limits.yaml", "streams"}:               {"`cudaLimitMallocHeapSize` to at least 33554432", "`cudaLimitStackSize` to at least 2048"},
		{changes, "persistent"}:                           {"rate   double  0.5      0.25", "keeps arguments in tables"},
		{"chain:steps=3", "dynpar:pending=4096"}:          {"4096 slots", "cannot be captured"},
		{"packets:count=1,memory=pageable", "streams"}:    {"pageable memory"},
		{"chain:steps=3", "persistent:cooperative=false"}: {"must be resident", "not cooperative"},
	} {
		readme := string(filesOf(t, p.graph, p.backend)["README.md"])
		for _, want := range wants {
			if !strings.Contains(readme, want) {
				t.Errorf("%v: the README lacks %q", p, want)
			}
		}
	}
}

func TestReadmeSaysWhereTheKernelsAre(t *testing.T) {
	for backend, wants := range map[string][]string{
		"graphs:mode=tasks": {"| as nodes of CUDA graphs | 40 | 0 |", "machine code in `plan/module*.cubin`"},
		"fused":             {"| by the host | 5 | 0 |", "starts at [`plan/kernels.cu`]"},
	} {
		readme := string(filesOf(t, "../../examples/kernels/edges.yaml", backend)["README.md"])
		for _, want := range wants {
			if !strings.Contains(readme, want) || strings.Contains(readme, "were recorded") {
				t.Errorf("%s: the README lacks %q, or takes the kernels for recorded ones:\n%s", backend, want, readme)
			}
		}
	}
}

// recordingOf stores the recording of one launch, between two buffers of that size, and returns its folder.
func recordingOf(t *testing.T, bytes int) string {
	const source = `extern "C" __global__ void mix(const char* from, char* to, int n) { to[n - 1] = from[n - 1]; }`
	compiled, err := testenv.Toolkit(t).CompileFile(cuda.File{Name: "mix.cu", Text: source, Arch: 90})
	must(t, err)
	r := recordingtest.Program([]int{bytes, bytes}, recordingtest.Mix(recording.Place{}, recording.Place{Buffer: 1}, 32))
	r.Modules[0].Cubin = recording.DataOf(compiled.Binary.Image)
	dir := t.TempDir()
	must(t, r.Save(dir))
	return dir
}

func TestARecordingIsUntypedAndNotTheUsersToShip(t *testing.T) {
	p := projectOf(t, pairing{recordingOf(t, 64), "streams"}, cuda.Typical(90))
	files, err := p.Files()
	must(t, err)
	if readme := string(files["README.md"]); !strings.Contains(readme, "may not be yours to ship") {
		t.Errorf("the README is:\n%s", readme)
	}
	want := len(p.Graph.Buffers())
	if got := strings.Count(string(files["plan/plan.cpp"]), "ONE_UNTYPED"); got != want {
		t.Errorf("%d of the %d buffers are untyped", got, want)
	}
}

func TestOnlyLargeDataIsLeftOut(t *testing.T) {
	p := projectOf(t, pairing{"../../examples/kernels/edges.yaml", "streams"}, cuda.Typical(90))
	const inputBytes = 8 * 320 * 240 * 4
	for limit, omitted := range map[int]bool{inputBytes: false, inputBytes - 1: true, 0: true} {
		p.DataLimit = &limit
		files, err := p.Files()
		must(t, err)
		// The other input is all zeros, which need no file.
		required := strings.Count(string(files["plan/plan.cpp"]), "ONE_REQUIRED")
		installed := strings.Contains(string(files["CMakeLists.txt"]), "rgba.bin")
		if (files["data/rgba.bin"] == nil) != omitted || (required == 1) != omitted || installed == omitted {
			t.Errorf("with a limit of %d, %d buffers must be bound, and the input has %d bytes",
				limit, required, len(files["data/rgba.bin"]))
		}
	}
}

func TestProjectNames(t *testing.T) {
	for folder, want := range map[string]string{
		"Winner-2":               "dag_winner_2",
		"é":                      "dag_graph",
		"torch":                  "dag_torch",
		strings.Repeat("x_", 99): "dag" + strings.Repeat("_x", 30),
	} {
		if got := emit.NameFor(folder); got != want || emit.CheckName(got) != nil {
			t.Errorf("NameFor(%q) = %q; want %q", folder, got, want)
		}
	}
	for _, name := range []string{"", "2d", "a b", "a__b", "a)", "check", "cuda", "import",
		"os", "ctypes", "errno", "features", "timer", "numpy", "plan", "outputs", "job"} {
		if emit.CheckName(name) == nil {
			t.Errorf("the name %q is accepted", name)
		}
	}
}

func TestWriteNeverLosesTheUsersFiles(t *testing.T) {
	first := emit.Files{"README.md": []byte("1"), "old/a.txt": []byte("1"), "empty": {}}
	second := emit.Files{"README.md": []byte("2"), "new/b.txt": []byte("2"), "empty": {}}
	write := func(name string) func(string) error {
		return func(dir string) error {
			path := filepath.Join(dir, name)
			return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte("mine"), 0o644))
		}
	}
	remove := func(name string) func(string) error {
		return func(dir string) error { return os.Remove(filepath.Join(dir, name)) }
	}
	writeEmpty := func(dir string) error {
		return errors.Join(write("new/b.txt")(dir), os.Truncate(dir+"/new/b.txt", 0))
	}
	linkOut := func(dir string) error { return os.Symlink(t.TempDir(), dir+"/new") }

	for name, c := range map[string]struct {
		change  func(dir string) error
		refusal string
	}{
		"another file":                {write("notes.txt"), ""},
		"a deleted file":              {remove("README.md"), ""},
		"an edit":                     {write("README.md"), "README.md was edited"},
		"an edit to an obsolete file": {write("old/a.txt"), "a.txt was edited"},
		"a file in the way":           {write("new/b.txt"), "b.txt was not written by"},
		"an empty file":               {writeEmpty, "b.txt was not"},
		"a file in place of a folder": {write("new"), "b.txt cannot be reached"},
		"a link out":                  {linkOut, "b.txt cannot be reached"},
		"no manifest":                 {remove(".dagbench-emit"), "README.md was not written by"},
		"a corrupt manifest":          {write(".dagbench-emit"), "is not as dagbench writes it"},
	} {
		dir := t.TempDir()
		must(t, errors.Join(first.Write(t.Context(), dir), c.change(dir)))
		err := second.Write(t.Context(), dir)
		readme, _ := os.ReadFile(dir + "/README.md")
		_, oldErr := os.Stat(dir + "/old")
		wroteNew := string(readme) == "2"
		removedOld := oldErr != nil

		if c.refusal == "" {
			if err != nil || !wroteNew || !removedOld || emit.CheckFolder(dir) != nil {
				t.Errorf("%s: %v, with the README %q", name, err, readme)
			}
			continue
		}
		refused := errors.Is(err, emit.ErrNotOurs) && strings.Contains(err.Error(), c.refusal)
		if !refused || wroteNew || removedOld {
			t.Errorf("%s: %v, with the README %q; want nothing changed, and %q", name, err, readme, c.refusal)
		}
	}
}
