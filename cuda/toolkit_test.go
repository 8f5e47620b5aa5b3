package cuda

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// eachRelease runs a test on the root of a CUDA 12 and a CUDA 13 toolkit that has
// the given file. If DAGBENCH_TEST_TOOLKITS lists roots, both must be among them.
func eachRelease(t *testing.T, file string, test func(t *testing.T, root string)) {
	roots, lack := slices.Concat(toolkitRoots(), []string{"../.toolkit", "../.toolkit12"}), (*testing.T).Skipf
	if list := os.Getenv("DAGBENCH_TEST_TOOLKITS"); list != "" {
		roots, lack = filepath.SplitList(list), (*testing.T).Fatalf
	}
	for _, major := range []int{12, 13} {
		t.Run(fmt.Sprint("cuda", major), func(t *testing.T) {
			i := slices.IndexFunc(roots, func(root string) bool {
				compiler, ok := locate(root, fmt.Sprint("libnvrtc.so.", major))
				_, err := os.Stat(filepath.Join(filepath.Dir(compiler), file))
				return ok && err == nil
			})
			if i < 0 {
				lack(t, "no CUDA %d toolkit with %s in %v", major, file, roots)
			}
			root, err := filepath.Abs(roots[i])
			must(t, err)
			test(t, root)
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// libraryDir returns the folder of a toolkit's libraries.
func libraryDir(root string) string {
	compiler, _ := locate(root, "libnvrtc.so.1[23]")
	return filepath.Dir(compiler)
}

// toolkitAt returns a toolkit that remembers nothing, as in a new process.
func toolkitAt(t *testing.T, root string) *Toolkit {
	t.Helper()
	toolkit, err := findToolkit([]string{root})
	must(t, err)
	return toolkit
}

// partOf makes a toolkit that has, in the folder dir, the libraries of root that match the patterns.
func partOf(t *testing.T, root, dir string, patterns ...string) string {
	t.Helper()
	part := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(part, dir), 0o755))
	for _, pattern := range patterns {
		files, err := filepath.Glob(filepath.Join(libraryDir(root), pattern))
		must(t, err)
		for _, file := range files {
			must(t, os.Symlink(file, filepath.Join(part, dir, filepath.Base(file))))
		}
	}
	return part
}

func requireUnavailable(t *testing.T, err error, mentions ...string) {
	t.Helper()
	if !errors.Is(err, ErrUnavailable) {
		t.Fatalf("got %v; want ErrUnavailable", err)
	}
	for _, want := range append(mentions, "CUDA_HOME", "micromamba create") {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("%q does not mention %q", err, want)
		}
	}
}

func TestSettingsAreSearchedFirst(t *testing.T) {
	t.Setenv("CUDA_HOME", "/home")
	t.Setenv("CUDA_PATH", "")
	t.Setenv("CONDA_PREFIX", "/conda")
	if got, want := toolkitRoots(), []string{"/home", "/conda", "/usr/local/cuda"}; !slices.Equal(got[:3], want) {
		t.Errorf("got %v; want it to start with %v", got, want)
	}
}

func TestNoToolkitSaysWhereItLooked(t *testing.T) {
	empty := t.TempDir()
	absent := filepath.Join(t.TempDir(), "absent")
	_, err := findToolkit([]string{empty, absent})
	requireUnavailable(t, err, empty, absent, "libnvrtc.so.13", "lib64")
}

func TestBrokenCompilerIsNamed(t *testing.T) {
	root := t.TempDir()
	path := filepath.Join(root, "lib", "libnvrtc.so.13")
	must(t, os.Mkdir(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte("not a library"), 0o644))
	_, err := findToolkit([]string{root})
	requireUnavailable(t, err, path)
}

func TestEveryLayoutIsFound(t *testing.T) {
	eachRelease(t, ".", func(t *testing.T, root string) {
		want := toolkitAt(t, root)
		for _, dir := range []string{"lib", "lib64", "lib/x86_64-linux-gnu", "targets/sbsa-linux/lib"} {
			got, err := findToolkit([]string{t.TempDir(), partOf(t, root, dir, "libnvrtc*")})
			if err != nil || got.Dir != want.Dir || got.Version != want.Version {
				t.Errorf("in %s: got %v, %v; want %s in %s", dir, got, err, want.Version, want.Dir)
			}
		}
	})
}

func TestMissingDeviceRuntimeDisablesOnlyLinking(t *testing.T) {
	eachRelease(t, "libcudadevrt.a", func(t *testing.T, root string) {
		t.Setenv("DAGBENCH_CACHE", t.TempDir())
		for lacking, other := range map[string]string{"libcudadevrt.a": "libnvJitLink*", "libnvJitLink": "libcudadevrt.a"} {
			toolkit := toolkitAt(t, partOf(t, root, "lib", "libnvrtc*", other))
			requireUnavailable(t, toolkit.DeviceRuntime(), lacking)
			_, err := toolkit.Compile(Source{Text: plainKernel, Arch: 90, DeviceRuntime: true})
			requireUnavailable(t, err, lacking)
			_, err = toolkit.Compile(Source{Text: plainKernel, Arch: 90})
			must(t, err)
		}
	})
}
