package cuda

import (
	"fmt"
	"strings"
	"unsafe"

	"github.com/ebitengine/purego"
)

// A symbol is a C function that returns a status.
type symbol struct {
	name    string
	address uintptr
}

// status calls the function. Pointers converted in the argument list stay valid throughout.
//
//go:uintptrescapes
func (s *symbol) status(args ...uintptr) int {
	r, _, _ := purego.SyscallN(s.address, args...)
	return int(int32(r))
}

// A library resolves symbols and remembers the first that is missing.
type library struct {
	handle uintptr
	err    error
}

func openLibrary(path string) *library {
	h, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	return &library{h, err}
}

func (l *library) symbol(name string) *symbol {
	s := &symbol{name: name}
	if l.err == nil {
		s.address, l.err = purego.Dlsym(l.handle, name)
	}
	return s
}

func (l *library) has(name string) bool {
	_, err := purego.Dlsym(l.handle, name)
	return err == nil
}

func cString(s string) *byte { return &append([]byte(s), 0)[0] }

func cStrings(list []string) **byte {
	pointers := make([]*byte, len(list)+1)
	for i, s := range list {
		pointers[i] = cString(s)
	}
	return &pointers[0]
}

// fetch reads a result of NVRTC or nvJitLink, which give its size first.
func fetch(object handle, size, content *symbol) ([]byte, error) {
	var n int
	if code := size.status(object, uintptr(unsafe.Pointer(&n))); code != 0 {
		return nil, fmt.Errorf("%s failed with status %d", size.name, code)
	}
	data := make([]byte, n+1)
	if code := content.status(object, uintptr(unsafe.Pointer(&data[0]))); code != 0 {
		return nil, fmt.Errorf("%s failed with status %d", content.name, code)
	}
	return data[:n], nil
}

func logText(log []byte) string { return strings.TrimSpace(strings.TrimRight(string(log), "\x00")) }
