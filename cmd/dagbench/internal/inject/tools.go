// Package inject holds what capture and apply share. Each loads a C++ library into the user's program, and interprets
// what that library reports.
//
// tools.go builds such a library from its source and the headers in include/. image.go finds the code of a module,
// and ends.go the allocation that a kernel's pointer belongs to.
package inject

import (
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/host/cache"
)

//go:embed include
var headers embed.FS

// Tools finds and runs the toolkit's programs, and builds libraries to load into a program.
type Tools struct {
	Toolkit *cuda.Toolkit
	// Dir is the working folder. It holds a copy of the libraries' source, and all that is built from it.
	Dir string
	// sourceSum is the hash of that source.
	sourceSum []byte
}

// NewTools copies the source of some libraries, and the headers that they share, into a working folder.
func NewTools(toolkit *cuda.Toolkit, dir string, sources fs.FS) (*Tools, error) {
	t := &Tools{Toolkit: toolkit, Dir: dir}
	sum := sha256.New()
	for _, files := range []fs.FS{sources, headers} {
		addToSum := func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			text, err := fs.ReadFile(files, path)
			fmt.Fprintf(sum, "%s %d %s", path, len(text), text)
			return err
		}
		if err := cmp.Or(os.CopyFS(dir, files), fs.WalkDir(files, ".", addToSum)); err != nil {
			return nil, err
		}
	}
	t.sourceSum = sum.Sum(nil)
	return t, nil
}

// Run runs a program in t.Dir and returns its output. If the program fails, the error includes the output.
func (t *Tools) Run(ctx context.Context, program string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = t.Dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return out, nil
}

// BuildLibrary compiles NAME/NAME.cpp into a shared library, and returns the library's path.
func (t *Tools) BuildLibrary(ctx context.Context, name string, extraArgs ...string) (string, error) {
	source := filepath.Join(name, name+".cpp")
	args := append([]string{"-std=c++20", "-O1", "-shared", "-fPIC", "-fvisibility=hidden", "-Iinclude", source}, extraArgs...)
	for _, dir := range t.Toolkit.AbsoluteHeaderDirs() {
		args = append(args, "-isystem", dir)
	}
	return t.build(ctx, name+".so", "g++", args)
}

// BuildCubin compiles a source file with nvcc, and returns the cubin's path.
func (t *Tools) BuildCubin(ctx context.Context, source string, extraArgs ...string) (string, error) {
	nvcc, err := t.Toolkit.NVCC()
	if err != nil {
		return "", err
	}
	return t.build(ctx, filepath.Base(source)+"bin", nvcc, append([]string{"--cubin", source}, extraArgs...))
}

// build runs a compiler, and returns the path of its output. That takes seconds, so it is kept in the compile cache.
func (t *Tools) build(ctx context.Context, output, compiler string, args []string) (string, error) {
	path := filepath.Join(t.Dir, output)
	// nvcc runs g++ too.
	version, err := t.Run(ctx, "g++", "-v")
	if err != nil {
		return "", err
	}
	key := fmt.Sprintf("%x-%s", sha256.Sum256(fmt.Appendf(version, "%x %s %q", t.sourceSum, t.Toolkit.Version, args)), output)
	if built, err := cache.Read(key); err == nil {
		return path, os.WriteFile(path, built, 0o700)
	}
	if _, err := t.Run(ctx, compiler, append(args, "-o", output)...); err != nil {
		return "", err
	}
	built, err := os.ReadFile(path)
	if err == nil {
		cache.Write(key, built)
	}
	return path, err
}

// MissingError is the error for a part of the toolkit that is not installed.
func (t *Tools) MissingError(part, condaPackage string) error {
	return fmt.Errorf("%w: the CUDA %s toolkit lacks %s; use NVIDIA's own installer, or conda-forge's package %s",
		cuda.ErrUnavailable, t.Toolkit.Version, part, condaPackage)
}
