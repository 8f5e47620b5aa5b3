package apply

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/dagbench/dagbench/cmd/dagbench/internal/inject"
	"github.com/dagbench/dagbench/internal/host/clib"
)

//go:embed rewriter
var librarySource embed.FS

// driverName is the name under which programs load the driver, and so the rewriter's name too.
const driverName = "libcuda.so.1"

// findDriver returns the path of the driver that a program would load.
func findDriver() (string, error) {
	driver := clib.Open(driverName)
	function := driver.Func("cuInit")
	loader := clib.Open("libdl.so.2")
	dladdr := loader.Func("dladdr")
	if err := cmp.Or(driver.Err(), loader.Err()); err != nil {
		return "", fmt.Errorf("no NVIDIA driver was found: %w", err)
	}
	var info struct {
		file *byte
		_    [3]uintptr
	}
	if dladdr.Call(function.Address, uintptr(unsafe.Pointer(&info))) == 0 {
		return "", errors.New("the loader does not say where the driver is")
	}
	return filepath.Abs(unix.BytePtrToString(info.file))
}

// newPrivateFolder makes a folder to put first in the program's LD_LIBRARY_PATH. Its parent belongs to the user and
// stays, so that nobody else can make the folder again for a process that outlives dagbench.
func newPrivateFolder() (string, error) {
	parent, err := filepath.Abs(filepath.Join(os.TempDir(), fmt.Sprint("dagbench-", os.Geteuid())))
	if err != nil {
		return "", err
	}
	if strings.ContainsAny(parent, ":;$") {
		return "", fmt.Errorf("LD_LIBRARY_PATH cannot hold the folder %s; set TMPDIR to another", parent)
	}
	if err := os.Mkdir(parent, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	info, err := os.Lstat(parent)
	if err != nil {
		return "", err
	}
	if !info.IsDir() || info.Mode().Perm() != 0o700 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return "", fmt.Errorf("%s is not a folder that only you can enter; set TMPDIR to another", parent)
	}
	return os.MkdirTemp(parent, "")
}

// libraryPath returns the setting of LD_LIBRARY_PATH that makes the program load the rewriter from a folder.
//
// The loader splits the list at semicolons too, but other tools do not, and so they pass over this entry. Triton looks
// there for a driver to link with, and the rewriter defines too few of the driver's functions for that.
func libraryPath(dir string) string {
	setting := "LD_LIBRARY_PATH=" + dir + ";" + dir
	// An empty entry would stand for the current folder.
	if path := os.Getenv("LD_LIBRARY_PATH"); path != "" {
		setting += ":" + path
	}
	return setting
}

// installRewriter puts the rewriter for a driver in a folder, under the driver's names.
func installRewriter(ctx context.Context, tools *inject.Tools, driver, dir string) error {
	built, err := buildRewriter(ctx, tools, driver)
	if err != nil {
		return fmt.Errorf("building the rewriter, which needs g++ 11 and CUDA 12.5 or later: %w", err)
	}
	path := filepath.Join(dir, driverName)
	if err := cmp.Or(os.Rename(built, path), os.Symlink(driverName, filepath.Join(dir, "libcuda.so"))); err != nil {
		return err
	}
	// A program that found the library and could not load it would have no driver at all.
	if unix.Access(path, unix.X_OK) != nil {
		return fmt.Errorf("libraries cannot be loaded from %s; set TMPDIR to another folder", dir)
	}
	return nil
}

func buildRewriter(ctx context.Context, tools *inject.Tools, driver string) (path string, err error) {
	// The driver has the same name as the rewriter, so it has to be needed by its path. The linker takes that from the
	// name of an empty library.
	const empty = "empty.so"
	if _, err := tools.Run(ctx, "g++", "-shared", "-xc++", os.DevNull, "-Xlinker", "-soname="+driver, "-o", empty); err != nil {
		return "", err
	}
	return tools.BuildLibrary(ctx, "rewriter",
		"-DINJECT_DRIVER="+strconv.Quote(driver), "-Wl,--no-as-needed", empty, "-pthread", "-ldl",
		// Some programs call the hooks every few microseconds.
		"-O2",
		// The program's own C++ library may be older than the compiler's.
		"-static-libstdc++", "-static-libgcc",
		"-Wl,--version-script,rewriter/exports.map,-Bsymbolic,-z,defs,-z,nodelete,-soname,"+driverName)
}
