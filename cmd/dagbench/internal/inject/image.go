package inject

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/compile/cubin"
	"github.com/dagbench/dagbench/internal/compile/ptx"
)

// An Image is what a module was loaded from: a fat binary, or PTX. It lists only the code that the GPU could run,
// starting with the code that the driver prefers. Both lists are empty if nothing is known.
type Image struct {
	cubins, ptx []codeFile
	// LacksCuobjdump is set if the image is a fat binary, and the toolkit has no cuobjdump to open it with.
	LacksCuobjdump bool
}

// A codeFile is one cubin or one PTX text of an image.
type codeFile struct {
	// target is as in sm_90a, and arch is the number in it. They are unset if the image is nothing but this PTX.
	target string
	arch   int
	read   func() ([]byte, error)
}

// listingLine matches a line from cuobjdump -lelf -lptx. Its groups are the kind of file, its name, its target and the
// number in that. With -lineinfo, a file is named after its source, and otherwise after the image.
var listingLine = regexp.MustCompile(`(?m)^(ELF|PTX) file +\d+: ([^/\s]+\.(sm_(\d+)[a-z]?)\.\w+)$`)

// OpenImage lists the code in a file that a GPU of the given architecture could run.
func (t *Tools) OpenImage(ctx context.Context, path string, gpu int) (*Image, error) {
	image := &Image{}
	contents, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(contents, []byte(cubin.FatMagic)) {
		image.ptx = []codeFile{{read: func() ([]byte, error) { return contents, nil }}}
		return image, nil
	}
	cuobjdump := t.Toolkit.Find("bin/cuobjdump")
	if cuobjdump == "" {
		image.LacksCuobjdump = true
		return image, nil
	}

	extract := func(option, file string) func() ([]byte, error) {
		return func() ([]byte, error) {
			if _, err := t.Run(ctx, cuobjdump, option, file, path); err != nil {
				return nil, err
			}
			extracted := filepath.Join(t.Dir, file)
			contents, err := os.ReadFile(extracted)
			return contents, cmp.Or(err, os.Remove(extracted))
		}
	}
	listing, _ := t.Run(ctx, cuobjdump, "-lelf", "-lptx", path) // An image that cannot be listed counts as unknown.
	for _, m := range listingLine.FindAllStringSubmatch(string(listing), -1) {
		arch, err := strconv.Atoi(m[4])
		switch {
		case err != nil || arch > gpu:
		case m[1] == "PTX":
			image.ptx = append(image.ptx, codeFile{target: m[3], arch: arch, read: extract("-xptx", m[2])})
		case arch/10 == gpu/10:
			image.cubins = append(image.cubins, codeFile{target: m[3], arch: arch, read: extract("-xelf", m[2])})
		}
	}
	preferred := func(a, b codeFile) int { return cmp.Or(b.arch-a.arch, len(b.target)-len(a.target)) }
	slices.SortStableFunc(image.cubins, preferred)
	slices.SortStableFunc(image.ptx, preferred)
	return image, nil
}

// SourcesOf returns the different PTX texts that some machine code may have been assembled from. PTX for another target
// is other code, since the source may test __CUDA_ARCH__. If the image has none, the machine code may hold a copy.
func (image *Image) SourcesOf(code *cubin.Image) ([][]byte, error) {
	files := slices.DeleteFunc(slices.Clone(image.ptx), func(f codeFile) bool { return f.target != code.Source })
	if len(image.cubins) == 0 {
		// The driver compiled the PTX for the latest architecture, and its cubin does not say which target that had.
		files = slices.DeleteFunc(slices.Clone(image.ptx), func(f codeFile) bool { return f.arch < image.ptx[0].arch })
	}
	if len(files) == 0 && code.PTX != nil {
		return [][]byte{code.PTX}, nil
	}
	texts, err := contentsOf(files)
	for i := range texts {
		texts[i] = bytes.TrimRight(texts[i], "\x00")
	}
	return slices.CompactFunc(texts, bytes.Equal), err
}

// Cubins returns the machine code that the GPU could run, starting with that which the driver prefers.
func (image *Image) Cubins() ([][]byte, error) { return contentsOf(image.cubins) }

// PreferredPTX returns the PTX that the driver compiles if the image has no cubin for the GPU, or nil.
func (image *Image) PreferredPTX() ([]byte, error) {
	if len(image.ptx) == 0 {
		return nil, nil
	}
	return image.ptx[0].read()
}

func contentsOf(files []codeFile) (all [][]byte, err error) {
	for _, f := range files {
		contents, err := f.read()
		if err != nil {
			return nil, err
		}
		all = append(all, contents)
	}
	return all, nil
}

// maxPTXBytes limits the PTX that is kept per module. Tracing assembles a module's PTX again, which would take minutes
// for a large library.
const maxPTXBytes = 1 << 20

// UsablePTX returns the parsed text if it is short enough, defines all the given kernels, and assembles for arch with
// nothing else to link. Otherwise it returns nil.
func UsablePTX(toolkit *cuda.Toolkit, text string, symbols []string, arch int) *ptx.Module {
	if len(text) > maxPTXBytes {
		return nil
	}
	parsed, err := ptx.Parse(text)
	if err != nil || slices.ContainsFunc(symbols, func(symbol string) bool { return parsed.Kernel(symbol) == nil }) {
		return nil
	}
	if _, err := toolkit.CompileFile(cuda.File{Name: "recorded.ptx", Text: text, Arch: arch}); err != nil {
		return nil
	}
	return parsed
}
