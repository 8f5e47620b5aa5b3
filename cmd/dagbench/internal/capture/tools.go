package capture

import (
	"context"
	"embed"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dagbench/dagbench/cmd/dagbench/internal/inject"
	"github.com/dagbench/dagbench/cuda"
)

//go:embed recorder observer
var librarySources embed.FS

// tools builds the two libraries that the driver loads.
type tools struct{ *inject.Tools }

func newTools(toolkit *cuda.Toolkit, dir string) (*tools, error) {
	t, err := inject.NewTools(toolkit, dir, librarySources)
	return &tools{t}, err
}

// buildRecorder builds the recorder, and returns the environment variables that load it into a program.
func (t *tools) buildRecorder(ctx context.Context, withNVTX bool) (env []string, err error) {
	cuptiLibrary := t.Toolkit.CUPTI()
	cuptiHeader := t.Toolkit.Find("cupti.h", "extras/CUPTI/include/cupti.h", "cuda_cupti/include/cupti.h")
	if cuptiHeader == "" || cuptiLibrary == "" {
		return nil, t.MissingError("CUPTI", "cuda-cupti-dev")
	}

	args := []string{"-ldl", "-isystem", filepath.Dir(cuptiHeader)}
	if withNVTX {
		nvtxHeaders := t.Toolkit.Find("nvtx3", "nvtx/include/nvtx3")
		if nvtxHeaders == "" {
			return nil, t.MissingError("NVTX's headers", "cuda-nvtx-dev")
		}
		args = append(args, "-DRECORDER_NVTX", "-isystem", filepath.Dir(nvtxHeaders))
	}
	recorder, err := t.BuildLibrary(ctx, "recorder", args...)
	if err != nil {
		return nil, fmt.Errorf("%w: building the recorder, which needs g++ 11 and CUDA 12.5 or later: %w",
			cuda.ErrUnavailable, err)
	}

	env = []string{"CUDA_INJECTION64_PATH=" + recorder, "DAGBENCH_CAPTURE_CUPTI=" + cuptiLibrary}
	if withNVTX {
		env = append(env, "NVTX_INJECTION64_PATH="+recorder)
	}
	return env, nil
}

// buildObserver builds the observer for an architecture, and returns the environment variables that load it into a
// replay.
func (t *tools) buildObserver(ctx context.Context, arch int) (env []string, err error) {
	sanitizerLibrary := t.Toolkit.Find("compute-sanitizer/libsanitizer-public.so")
	if sanitizerLibrary == "" {
		return nil, t.MissingError("the Compute Sanitizer's library", "cuda-sanitizer-api")
	}
	sanitizerDir := filepath.Dir(sanitizerLibrary)

	// nvcc runs its steps through a shell, so it gets a link with a safe name in place of a path that the user chose.
	if err := os.Symlink(filepath.Join(sanitizerDir, "include"), filepath.Join(t.Dir, "sanitizer")); err != nil {
		return nil, err
	}
	patch, err := t.BuildCubin(ctx, "observer/patch.cu", "--compile-as-tools-patch", fmt.Sprint("-arch=sm_", arch), "-Isanitizer")
	if err != nil {
		return nil, err
	}

	observer, err := t.BuildLibrary(ctx, "observer", "-isystem", "sanitizer",
		"-L"+sanitizerDir, "-lsanitizer-public", "-Xlinker", "-rpath", "-Xlinker", sanitizerDir)
	if err != nil {
		return nil, err
	}
	return []string{"CUDA_INJECTION64_PATH=" + observer, "DAGBENCH_OBSERVE_PATCH=" + patch}, nil
}
