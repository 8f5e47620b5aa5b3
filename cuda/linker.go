package cuda

import (
	"fmt"
	"os"
	"unsafe"
)

// linker joins relocatable code with the device runtime, through nvJitLink.
type linker struct {
	runtime                                                             []byte
	create, destroy, add, complete, logSize, log, imageSize, imageBytes *symbol
}

func loadLinker(root string, major int32) (*linker, error) {
	const archive = "libcudadevrt.a"
	name := fmt.Sprintf("libnvJitLink.so.%d", major)
	path, ok := locate(root, name)
	if !ok {
		return nil, missing(name, []string{root})
	}
	archivePath, ok := locate(root, archive)
	if !ok {
		return nil, missing(archive, []string{root})
	}
	runtime, err := os.ReadFile(archivePath)
	if err == nil && len(runtime) == 0 {
		err = fmt.Errorf("%s is empty", archivePath)
	}
	l := openLibrary(path)
	if err != nil {
		l.err = err
	}
	versioned := func(name string) *symbol { return l.symbol(fmt.Sprintf("__nvJitLink%s_%d_0", name, major)) }
	k := &linker{
		runtime:    runtime,
		create:     versioned("Create"),
		destroy:    versioned("Destroy"),
		add:        versioned("AddData"),
		complete:   versioned("Complete"),
		logSize:    versioned("GetErrorLogSize"),
		log:        versioned("GetErrorLog"),
		imageSize:  versioned("GetLinkedCubinSize"),
		imageBytes: versioned("GetLinkedCubin"),
	}
	if l.err != nil {
		return nil, fmt.Errorf("%w: %w; %s", ErrUnavailable, l.err, installAdvice)
	}
	return k, nil
}

func (k *linker) link(cubin []byte, archOption string) ([]byte, error) {
	const inputCubin, inputLibrary = 1, 6
	var job handle
	if code := k.create.status(uintptr(unsafe.Pointer(&job)), 1, uintptr(unsafe.Pointer(cStrings([]string{archOption})))); code != 0 {
		return nil, fmt.Errorf("nvJitLinkCreate %s failed with status %d", archOption, code)
	}
	defer func() { k.destroy.status(uintptr(unsafe.Pointer(&job))) }()

	add := func(kind uintptr, data []byte, name string) bool {
		return k.add.status(job, kind, uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), uintptr(unsafe.Pointer(cString(name)))) == 0
	}
	if add(inputCubin, cubin, "generated.cubin") && add(inputLibrary, k.runtime, "libcudadevrt.a") && k.complete.status(job) == 0 {
		return fetch(job, k.imageSize, k.imageBytes)
	}
	log, err := fetch(job, k.logSize, k.log)
	if err != nil {
		return nil, err
	}
	return nil, &CompileError{logText(log)}
}
