package apply

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dagbench/dagbench/cmd/dagbench/internal/inject"
	"github.com/dagbench/dagbench/cmd/dagbench/internal/inject/injecttest"
	"github.com/dagbench/dagbench/internal/testenv"
)

// This file builds the command and testdata/program.cpp, and runs the one with the other.

var build = flag.Bool("build", false, "build the rewriter and a stand-in for the driver")

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// A rig is a folder with the command and the program.
type rig struct {
	*inject.Tools
	// env is added to the environment of both.
	env       []string
	isStandIn bool
}

// newRig builds them for the GPU with that architecture.
func newRig(tb testing.TB, arch int) rig {
	tools, err := inject.NewTools(testenv.Toolkit(tb), tb.TempDir(), os.DirFS("testdata"))
	must(tb, err)
	r := rig{Tools: tools}
	testenv.BuildCommand(tb, r.path("dagbench"))
	r.nvcc(tb, arch, "kernels.cu -cubin -lineinfo -o proved.cubin")
	r.nvcc(tb, arch, "kernels.cu -cubin -DNO_VARIABLES -o bare.cubin")
	r.nvcc(tb, arch, "kernels.cu -fatbin -o kernels.fatbin")
	injecttest.BuildAllocators(tb, tools)
	r.gcc(tb, "cublas.cpp -shared -o libcublas.so")
	r.gcc(tb, "torch.cpp -shared -o libtorch_cuda.so -L. -lcublas -Wl,-rpath,$ORIGIN")
	stubs := filepath.Dir(tools.Toolkit.Find("lib/stubs/libcuda.so", "lib64/stubs/libcuda.so"))
	r.gcc(tb, "program.cpp -o program -L. -ltorch_cuda -lcublas -Lnow -lc10_cuda -Wl,-rpath,$ORIGIN:$ORIGIN/now -lcuda", "-L"+stubs)
	return r
}

// newStandInRig also builds the stand-in for the driver, and has both find that.
func newStandInRig(tb testing.TB) rig {
	if !*build {
		tb.Skip("make test-apply runs it")
	}
	r := newRig(tb, 90)
	must(tb, os.Mkdir(r.path("driver"), 0o700))
	r.gcc(tb, "standin.cpp -shared -Wl,-Bsymbolic,-soname,libcuda.so.1 -o driver/libcuda.so.1")
	r.isStandIn = true
	// The rewriter is built for its driver's path, which differs in every test.
	return r.with("LD_LIBRARY_PATH="+r.path("driver"), "DAGBENCH_CACHE="+r.path("cache"))
}

func (r rig) path(name string) string { return filepath.Join(r.Dir, name) }

func (r rig) with(env ...string) rig {
	r.env = slices.Concat(r.env, env)
	return r
}

func (r rig) nvcc(tb testing.TB, arch int, options string) {
	nvcc, err := r.Toolkit.NVCC()
	must(tb, err)
	injecttest.Run(tb, r.Tools, nvcc, append(strings.Fields(options), fmt.Sprint("-arch=sm_", arch))...)
}

func (r rig) gcc(tb testing.TB, options string, more ...string) {
	common := []string{"-std=c++20", "-fPIC", "-pthread", "-Iinclude", "-isystem", r.Toolkit.HeaderDirs()[0]}
	injecttest.Run(tb, r.Tools, "g++", slices.Concat(common, strings.Fields(options), more)...)
}

// program returns the command line that runs some steps of testdata/program.cpp.
func (r rig) program(steps string) []string {
	return append([]string{r.path("program"), r.Dir}, strings.Fields(steps)...)
}

// applied returns the command line that runs another under dagbench, with some flags.
func (r rig) applied(command []string, flags ...string) []string {
	return slices.Concat([]string{r.path("dagbench"), "apply"}, flags, []string{"--"}, command)
}

func (r rig) command(tb testing.TB, line []string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(tb.Context(), 5*time.Minute)
	tb.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Env = append(os.Environ(), r.env...)
	cmd.WaitDelay = time.Minute
	return cmd
}

// run runs a command line, and ends the test unless it succeeds.
func (r rig) run(tb testing.TB, line []string) (stdout, stderr string) {
	tb.Helper()
	cmd := r.command(tb, line)
	var messages bytes.Buffer
	cmd.Stderr = &messages
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%q: %v\n%s", line, err, &messages)
	}
	return string(out), messages.String()
}

// compare runs a command line with and without dagbench, checks that it prints the same, and returns the report.
func (r rig) compare(tb testing.TB, command []string, flags ...string) *Report {
	tb.Helper()
	want, _ := r.run(tb, command)
	path := filepath.Join(tb.TempDir(), "report.json")
	got, stderr := r.run(tb, r.applied(command, append(flags, "--report="+path)...))
	gotLines := strings.Split(got, "\n")
	for i, line := range strings.Split(want, "\n") {
		if i >= len(gotLines) || gotLines[i] != line {
			tb.Fatalf("%q: under dagbench, the output differs from the line %q on\n%.2000s", command, line, stderr)
		}
	}

	text, err := os.ReadFile(path)
	must(tb, err)
	report := &Report{}
	must(tb, json.Unmarshal(text, report))
	if report.Failure != "" {
		tb.Fatal(report.Failure)
	}
	return report
}
