package cuda

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// A Toolkit compiles CUDA source. It needs no GPU and is safe for concurrent use.
type Toolkit struct {
	// Dir holds the compiler's library, and Version is its release, such as "13.0.88".
	Dir, Version string

	compiler *nvrtc
	linker   func() (*linker, error)
	compiled sync.Map // cache key -> *Binary
}

const installAdvice = "install the CUDA 12 or 13 toolkit and set CUDA_HOME to it, for example with\n" +
	"  micromamba create -p ~/cuda -c conda-forge cuda-version=13.0 cuda-nvrtc-dev libnvjitlink-dev cuda-cudart-static\n" +
	"  export CUDA_HOME=~/cuda"

// FindToolkit looks for NVRTC under CUDA_HOME, CUDA_PATH, CONDA_PREFIX and the
// usual places, once. Without it, the error matches ErrUnavailable.
func FindToolkit() (*Toolkit, error) { return foundToolkit() }

var foundToolkit = sync.OnceValues(func() (*Toolkit, error) { return findToolkit(toolkitRoots()) })

func toolkitRoots() []string {
	var roots []string
	for _, name := range []string{"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"} {
		if root := os.Getenv(name); root != "" {
			roots = append(roots, root)
		}
	}
	versioned, _ := filepath.Glob("/usr/local/cuda-1[23]*") // the pattern is well formed
	slices.Reverse(versioned)
	return slices.Concat(roots, []string{"/usr/local/cuda"}, versioned, []string{"/opt/cuda", "/usr"})
}

var libraryDirs = []string{"targets/*-linux/lib", "lib64", "lib", "lib/*-linux-gnu"}

// locate returns the first file under root that matches one of the patterns.
func locate(root string, patterns ...string) (path string, ok bool) {
	for _, pattern := range patterns {
		for _, dir := range libraryDirs {
			if found, _ := fs.Glob(os.DirFS(root), dir+"/"+pattern); len(found) > 0 {
				return filepath.Join(root, found[0]), true
			}
		}
	}
	return "", false
}

func missing(what string, roots []string) error {
	return fmt.Errorf("%w: found no %s in %s of %s; %s",
		ErrUnavailable, what, strings.Join(libraryDirs, ", "), strings.Join(roots, ", "), installAdvice)
}

func findToolkit(roots []string) (*Toolkit, error) {
	for _, root := range roots {
		path, ok := locate(root, "libnvrtc.so.13", "libnvrtc.so.12")
		if !ok {
			continue
		}
		compiler, err := loadNVRTC(path)
		if err != nil {
			return nil, fmt.Errorf("%w: %w; %s", ErrUnavailable, err, installAdvice)
		}
		// The file that the links lead to has the patch level in its name.
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		t := &Toolkit{Dir: filepath.Dir(path), Version: compiler.version(path), compiler: compiler}
		t.linker = sync.OnceValues(func() (*linker, error) { return loadLinker(root, compiler.major) })
		return t, nil
	}
	return nil, missing("libnvrtc.so.13 or libnvrtc.so.12", roots)
}

// DeviceRuntime returns nil if the toolkit can link code that launches kernels
// from the device, and else says what it lacks.
func (t *Toolkit) DeviceRuntime() error {
	_, err := t.linker()
	return err
}
