package cuda

import (
	"fmt"
	"runtime"
	"slices"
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

// A CompileError holds the compiler's or linker's account of a fault in the source.
type CompileError struct{ Log string }

func (e *CompileError) Error() string { return "the CUDA source does not compile:\n" + e.Log }

// A Header is a file that a source may include by name.
type Header struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Compile returns the binary for src, from a cache if it can. The cache on disk is in DAGBENCH_CACHE,
// or else in the user's cache folder. An architecture that the toolkit does not know fails as in FindToolkitFor.
func (t *Toolkit) Compile(src Source) (*Binary, error) { return t.CompileWith(src, nil) }

// CompileWith is Compile for a source that includes headers.
func (t *Toolkit) CompileWith(src Source, headers []Header) (*Binary, error) {
	if !slices.Contains(t.compiler.archs, src.Arch) {
		return nil, need{arch: src.Arch}.unmet(t.unknownArch(src.Arch))
	}
	options := []string{fmt.Sprintf("-arch=sm_%d", src.Arch), "--std=c++17", "--ptxas-options=-v"}
	if t.compiler.hasCache() {
		// A hit in NVRTC's own cache comes without the assembler's report.
		options = append(options, "--no-cache")
	}
	tools := []string{t.Version, t.compiler.stamp}
	var link *linker
	if src.DeviceRuntime {
		var err error
		if link, err = t.linker(); err != nil {
			return nil, err
		}
		options, tools = append(options, "-rdc=true"), append(tools, link.stamp)
	}
	settings := strings.Join(slices.Concat(tools, options), " ")
	key, cacheable := sourceKey(settings, src.Text, headers)
	if !cacheable {
		return t.build(src, headers, options, link)
	}
	if b, ok := t.compiled.Load(key); ok {
		return b.(*Binary), nil
	}
	b := readCache(key)
	if b == nil {
		var err error
		if b, err = t.build(src, headers, options, link); err != nil {
			return nil, err
		}
		// A header that was saved meanwhile may or may not be in the binary.
		if now, _ := sourceKey(settings, src.Text, headers); now != key {
			return b, nil
		}
		writeCache(key, b)
	}
	t.compiled.Store(key, b)
	return b, nil
}

func (t *Toolkit) build(src Source, headers []Header, options []string, link *linker) (*Binary, error) {
	// nvJitLink keeps state in the thread from one call to the next, and crashes on another.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	image, log, err := t.compiler.build(src.Text, headers, options)
	if err != nil {
		return nil, err
	}
	b := &Binary{image, parseUsage(log)}
	if link == nil {
		return b, nil
	}
	if b.Image, err = link.link(image, options[0]); err != nil {
		return nil, err
	}
	if err := b.readLinkedUsage(src.Arch); err != nil {
		return nil, fmt.Errorf("reading the linked code: %w", err)
	}
	return b, nil
}
