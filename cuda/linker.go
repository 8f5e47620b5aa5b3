package cuda

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"unsafe"
)

// linker joins relocatable code with the device runtime, through nvJitLink.
type linker struct {
	runtime []byte
	// stamp is that of its two files.
	stamp string

	create, destroy, add, complete, logSize, log, imageSize, imageBytes *symbol
}

const runtimeArchive = "libcudadevrt.a"

// linkerFiles returns the paths of nvJitLink and the device runtime.
func (in installation) linkerFiles() (library, archive string, err error) {
	name := fmt.Sprint("libnvJitLink.so.", in.major)
	withLibrary := slices.IndexFunc(in.dirs, func(dir string) bool { return exists(filepath.Join(dir, name)) })
	if withLibrary < 0 {
		return "", "", errors.New("it has no " + name)
	}
	withArchive := slices.IndexFunc(in.dirs, func(dir string) bool {
		// The archive has no version in its name, but the runtime beside it does.
		foreign := len(glob(dir, "libcudart.so.*")) > 0 && !exists(filepath.Join(dir, fmt.Sprint("libcudart.so.", in.major)))
		return exists(filepath.Join(dir, runtimeArchive)) && !foreign
	})
	if withArchive < 0 {
		return "", "", errors.New("it has no " + runtimeArchive)
	}
	return filepath.Join(in.dirs[withLibrary], name), filepath.Join(in.dirs[withArchive], runtimeArchive), nil
}

// loadLinker returns the linker for a compiler of that minor version.
func loadLinker(in installation, minor int) (*linker, error) {
	path, archive, err := in.linkerFiles()
	if err != nil {
		return nil, err
	}
	devrt, err := os.ReadFile(archive)
	if err != nil {
		return nil, err
	}
	if len(devrt) == 0 {
		return nil, fmt.Errorf("%s is empty", archive)
	}
	l := openLibrary(path)
	versioned := func(name string) *symbol { return l.symbol(fmt.Sprintf("__nvJitLink%s_%d_0", name, in.major)) }
	k := &linker{
		runtime:    devrt,
		stamp:      stamp(path) + " " + stamp(archive),
		create:     versioned("Create"),
		destroy:    versioned("Destroy"),
		add:        versioned("AddData"),
		complete:   versioned("Complete"),
		imageSize:  versioned("GetLinkedCubinSize"),
		imageBytes: versioned("GetLinkedCubin"),
		logSize:    versioned("GetErrorLogSize"),
		log:        versioned("GetErrorLog"),
	}
	// The first releases cannot be asked their version, but each adds a name for every function.
	reaches := func(minor int) bool { return l.has(fmt.Sprintf("__nvJitLinkCreate_%d_%d", in.major, minor)) }
	switch {
	case l.err != nil:
		return nil, l.err
	case in.major == 12 && !reaches(1):
		return nil, fmt.Errorf("%s is nvJitLink 12.0, which aborts the process on %s; 12.1 and later do not", path, runtimeArchive)
	case !reaches(minor):
		return nil, fmt.Errorf("%s is older than the compiler, whose code it cannot read", path)
	}
	return k, nil
}

// link joins relocatable code, if there is any, modules of PTX and the device runtime.
// The options are the assembler's.
func (t *Toolkit) link(code *Binary, ptx []string, target string, options []string) (*Binary, error) {
	k, err := t.linker()
	if err != nil {
		return nil, err
	}
	// nvJitLink keeps state in the thread from one call to the next, and crashes on another.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	settings := []string{"-arch=" + target}
	for _, o := range options {
		settings = append(settings, "-Xptxas="+o)
	}
	var job handle
	if code := k.create.status(uintptr(unsafe.Pointer(&job)), uintptr(len(settings)), uintptr(unsafe.Pointer(cStrings(settings)))); code != 0 {
		return nil, fmt.Errorf("nvJitLinkCreate %s failed with status %d", settings, code)
	}
	defer func() { k.destroy.status(uintptr(unsafe.Pointer(&job))) }()

	const inputCubin, inputPTX, inputLibrary = 1, 2, 6
	ok := true
	add := func(kind uintptr, data []byte, name string) {
		ok = ok && k.add.status(job, kind, uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), uintptr(unsafe.Pointer(cString(name)))) == 0
	}
	var reported []Usage
	if code != nil {
		reported = code.Kernels
		add(inputCubin, code.Image, "generated.cubin")
	}
	for i, text := range ptx {
		add(inputPTX, append([]byte(text), 0), fmt.Sprintf("module%d.ptx", i))
	}
	add(inputLibrary, k.runtime, runtimeArchive)
	if ok && k.complete.status(job) == 0 {
		image, err := fetch(job, k.imageSize, k.imageBytes)
		if err != nil {
			return nil, err
		}
		return linkedBinary(image, reported, ptx)
	}
	log, err := fetch(job, k.logSize, k.log)
	if err != nil {
		return nil, err
	}
	return nil, &CompileError{logText(log)}
}
