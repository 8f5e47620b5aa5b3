package cuda

import (
	"cmp"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// Source is one translation unit.
type Source struct {
	Text string
	// Arch is the target, as in Properties.
	Arch int
	// DeviceRuntime builds relocatable code and links it with the device
	// runtime, which device-side launches need.
	DeviceRuntime bool
}

// A Binary is a module ready to load. It must not be changed.
type Binary struct {
	Image   []byte
	Kernels []Usage // by name
}

// Usage is what the assembler reports of one kernel, for each thread.
type Usage struct {
	Name       string `json:"name"`
	Registers  int    `json:"registers"`
	StackBytes int    `json:"stack_bytes"`
	SpillBytes int    `json:"spill_bytes"`
}

// Usage returns the report on the named kernel.
func (b *Binary) Usage(name string) Usage {
	if i := slices.IndexFunc(b.Kernels, func(u Usage) bool { return u.Name == name }); i >= 0 {
		return b.Kernels[i]
	}
	return Usage{Name: name}
}

// A CompileError holds the compiler's or linker's account of a fault in the source.
type CompileError struct{ Log string }

func (e *CompileError) Error() string { return "the CUDA source does not compile:\n" + e.Log }

// A Header is a file that a source may include by name.
type Header struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Compile returns the binary for src, from a cache if it can. The cache on disk
// is in DAGBENCH_CACHE, or else in the user's cache folder.
func (t *Toolkit) Compile(src Source) (*Binary, error) { return t.CompileWith(src, nil) }

// CompileWith is Compile for a source that includes headers.
func (t *Toolkit) CompileWith(src Source, headers []Header) (*Binary, error) {
	options := []string{fmt.Sprintf("-arch=sm_%d", src.Arch), "--std=c++17", "--ptxas-options=-v"}
	if t.compiler.hasCache() {
		// A hit in NVRTC's own cache comes without the assembler's report.
		options = append(options, "--no-cache")
	}
	var link *linker
	if src.DeviceRuntime {
		var err error
		if link, err = t.linker(); err != nil {
			return nil, err
		}
		options = append(options, "-rdc=true")
	}
	parts := []string{t.Version, strings.Join(options, " "), src.Text}
	for _, h := range headers {
		parts = append(parts, h.Name, h.Text)
	}
	key := cacheKey(parts...)
	if b, ok := t.compiled.Load(key); ok {
		return b.(*Binary), nil
	}
	b := readCache(key)
	if b == nil {
		// nvJitLink keeps state in the thread from one call to the next, and crashes on another.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		image, log, err := t.compiler.build(src.Text, headers, options)
		if err == nil && link != nil {
			image, err = link.link(image, options[0])
		}
		if err != nil {
			return nil, err
		}
		b = &Binary{image, parseUsage(log)}
		writeCache(key, b)
	}
	t.compiled.Store(key, b)
	return b, nil
}

var usageReport = regexp.MustCompile(`(?s)Compiling entry function '(\w+)'.*?(\d+) bytes stack frame, (\d+) bytes spill stores.*?Used (\d+) registers`)

func parseUsage(log string) []Usage {
	var list []Usage
	for _, m := range usageReport.FindAllStringSubmatch(log, -1) {
		number := func(i int) int {
			n, _ := strconv.Atoi(m[i]) // the pattern admits only digits
			return n
		}
		list = append(list, Usage{Name: m[1], StackBytes: number(2), SpillBytes: number(3), Registers: number(4)})
	}
	slices.SortFunc(list, func(a, b Usage) int { return cmp.Compare(a.Name, b.Name) })
	return list
}
