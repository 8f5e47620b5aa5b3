package main

import (
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/dagfile"
	"github.com/dagbench/dagbench/internal/recording"
	"github.com/dagbench/dagbench/internal/testenv"
)

// buildForGPU compiles a program in testdata, or skips the test if there is no GPU.
func buildForGPU(t *testing.T, name string, options ...string) string {
	dagbenchtest.GPU(t)
	nvcc, err := testenv.Toolkit(t).NVCC()
	if err != nil {
		skipUnlessRequired(t, err.Error())
	}
	program := filepath.Join(t.TempDir(), "program")
	if out, err := exec.Command(nvcc, append(options, "testdata/"+name, "-o", program)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

// buildKinds compiles kinds.cu for the GPU. With the prefix "compute" it embeds PTX, and with "sm" only machine code.
func buildKinds(t *testing.T, code string) string {
	return buildForGPU(t, "kinds.cu", "-std=c++17",
		fmt.Sprintf("-gencode=arch=compute_%d,code=[sm_%[1]d,%[2]s_%[1]d]", dagbenchtest.GPU(t).Device().Arch, code))
}

func skipUnlessRequired(t *testing.T, reason string) {
	if os.Getenv("DAGBENCH_REQUIRE_GPU") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// captureOnGPU runs capture with some arguments, which must end with that status. It returns the recording's folder.
func captureOnGPU(t *testing.T, status int, args ...string) (dir, stdout, stderr string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "step")
	var out, messages strings.Builder
	got := execute(t.Context(), append([]string{"capture", "--out=" + dir}, args...), &out, &messages)
	if got == exitUnavailable {
		skipUnlessRequired(t, messages.String())
	}
	if got != status {
		t.Fatalf("exit status %d, want %d\n%s%s", got, status, &out, &messages)
	}
	return dir, out.String(), messages.String()
}

func TestCaptureKindsOnGPU(t *testing.T) {
	program := buildKinds(t, "compute")
	for _, kind := range []string{
		"uploaded-table", "earlier-table", "pointer-in-variable", "managed", "mapped", "rows", "variables", "heap",
		"allocation-nodes", "event-nodes", "updated-graph", "conditional-nodes", "dependent-launch", "freed",
		"linear-texture", "pitched-texture", "array-texture", "surface", "layered-surface", "host-callback",
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			dir, _, stderr := captureOnGPU(t, 0, program, kind)
			if strings.Contains(stderr, "warning") {
				t.Error(stderr)
			}
			call(t, 0, "run", dir, "-b", "streams", "-b", "graphs", "-b", "fused", "-b", "persistent", "-b", "dynpar", "--samples=3")
		})
	}
	t.Run("reset-counter", func(t *testing.T) {
		t.Parallel()
		dir, stdout, _ := captureOnGPU(t, 0, program, "reset-counter")
		r, err := recording.Open(dir)
		if err != nil {
			t.Fatal(err)
		}
		if len(r.Tasks) != 5 || r.Tasks[2].Copy == nil || r.Tasks[2].Copy.Bytes != 4 || stdout != "0 1\n0 2\n" {
			t.Errorf("the reset should be one upload of 4 bytes; got %+v, and the output %q", r.Tasks, stdout)
		}
	})
	t.Run("unfollowed-pointer", func(t *testing.T) {
		t.Parallel()
		dir, _, stderr := captureOnGPU(t, 0, buildKinds(t, "sm"), "unfollowed-pointer")
		r, err := recording.Open(dir)
		if err != nil {
			t.Fatal(err)
		}
		// The table's list has one entry of 32 bytes per pointer.
		hasBoth := func(b recording.Buffer) bool { return strings.HasPrefix(b.Name, "pointers_in_") && b.Bytes == 64 }
		if !slices.ContainsFunc(r.Buffers, hasBoth) || strings.Contains(stderr, "warning") {
			t.Errorf("both pointers should be relocated:\n%s", stderr)
		}
		call(t, 0, "run", dir, "-b", "streams", "-b", "graphs", "--samples=3")
	})
}

// TestCaptureStepOnGPU makes the whole of a program's loop from one recorded step.
func TestCaptureStepOnGPU(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, want, stderr := captureOnGPU(t, 0, "--step", buildKinds(t, "compute"), "stepper")
	t.Log(stderr)
	r, err := recording.Open(dir)
	check(err)
	if len(r.Tasks) != 2 || len(r.Buffers) != 3 || !strings.Contains(stderr, " swap: ") {
		t.Fatalf("%d tasks and %d buffers", len(r.Tasks), len(r.Buffers))
	}
	// The buffers are in order of first use.
	heat := r.Buffers[0].Name
	next := r.Buffers[1].Name
	readings := r.Buffers[2].Name
	squares := make([]float32, 256)
	for i := range squares {
		squares[i] = float32(i * i)
	}

	g, err := dagfile.Read(dir, dagfile.Options{})
	check(err)
	m := dagbenchtest.GPU(t)
	ctx := t.Context()
	for _, spec := range []string{"streams", "graphs", "fused", "persistent", "dynpar"} {
		p, err := m.Prepare(ctx, g, dagbenchtest.Backend(t, spec).Backend, dagbench.Options{})
		check(err)
		check(p.Write(ctx, heat, cuda.Bytes(squares)))
		check(p.Write(ctx, readings, make([]byte, r.Buffers[2].Bytes)))
		for step := range 40 {
			check(p.Set(ctx, "diffuse_arg2", dag.Float(float64(step%7+1)/32)))
			check(p.Set(ctx, "probe_arg2", dag.Int(step)))
			check(p.Run(ctx))
			check(p.Swap(ctx, heat, next))
		}
		got, err := p.Read(ctx, readings)
		check(err)
		check(p.Close())
		if hex.EncodeToString(got) != want {
			t.Errorf("%s: got the readings %x, want %s", spec, got, want)
		}
	}
}

func TestCaptureOnGPU(t *testing.T) {
	dir, stdout, stderr := captureOnGPU(t, 5, buildForGPU(t, "two_chains.cu"))
	if stdout != "4097\n" || !strings.Contains(stderr, "verified 4 tasks") {
		t.Fatal(stdout, stderr)
	}
	// The temporary is only a part of an allocation, so no proof can move it, and only observation separates the chains.
	if summary, _ := call(t, 0, "inspect", dir, "--format=json"); decode[graphSummary](t, summary).Depth != 4 {
		t.Errorf("with the needed edges: %s", summary)
	}
	advice, _ := call(t, 0, "advise", dir, "--budget=1s", "--edges=observed")
	lifted, _ := call(t, 0, "plan", dir, "-b", "persistent")
	for _, want := range []string{
		"lifted: 2 of 2", "number-0 to reverse-1 (2 tasks)", "number-2 waits for reverse-1",
		"has 2 tasks, not 4", "keep only the needed edges",
	} {
		if !strings.Contains(advice+lifted, want) {
			t.Errorf("nothing says %q:\n%s%s", want, advice, lifted)
		}
	}
}
