package apply

import (
	"bytes"
	"context"
	"crypto/sha256"
	"debug/elf"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/dagbench/dagbench/cmd/dagbench/internal/inject"
	"github.com/dagbench/dagbench/internal/compile/cubin"
	"github.com/dagbench/dagbench/internal/compile/ptx"
	"github.com/dagbench/dagbench/internal/host/cache"
	"github.com/dagbench/dagbench/internal/recording"
)

// A module is an image that a process has loaded.
type module struct {
	// Image is the machine code that the driver chose, and PTX is what that was assembled from.
	recording.Code
	text   string
	vendor vendor
	// lacksCuobjdump is set if the image could not be opened for that reason.
	lacksCuobjdump bool
	// rebuilt is set once rebuild has been called.
	rebuilt *rebuiltModule
}

// An extract is the part of an image that one GPU runs. It is cached, since cuobjdump is slow on a library's images.
type extract struct{ Cubin, PTX []byte }

// maxPTXBytes limits the PTX that is analysed per module.
const maxPTXBytes = 16 << 20

// readModule never fails. Whatever it cannot read is left out, which only keeps more of a graph's order.
func readModule(ctx context.Context, tools *inject.Tools, from image, arch int) *module {
	m := &module{vendor: vendorOf(from)}
	x := m.extract(ctx, tools, from.contents, arch)
	m.Image, _ = cubin.Read(x.Cubin)
	if m.Image != nil {
		// PyTorch's images have hundreds of constants, which every proof would search again.
		m.Image.Variables = slices.DeleteFunc(m.Image.Variables, func(v cubin.Variable) bool { return !v.Mutable() })
		if x.PTX == nil {
			x.PTX = m.Image.PTX
		}
	}
	if len(x.PTX) > 0 && len(x.PTX) <= maxPTXBytes {
		m.text = string(x.PTX)
		m.PTX, _ = ptx.Parse(m.text)
	}
	return m
}

func (m *module) extract(ctx context.Context, tools *inject.Tools, contents []byte, arch int) (x extract) {
	if bytes.HasPrefix(contents, []byte(elf.ELFMAG)) {
		return extract{Cubin: contents}
	}
	if !bytes.HasPrefix(contents, []byte(cubin.FatMagic)) {
		return extract{PTX: contents}
	}

	name := fmt.Sprintf("image-%x-sm_%d", sha256.Sum256(contents), arch)
	if cached, err := cache.Read(name); err == nil && gob.NewDecoder(bytes.NewReader(cached)).Decode(&x) == nil {
		return x
	}
	x, err := m.extractFat(ctx, tools, contents, arch)
	var encoded bytes.Buffer
	if err == nil && len(x.Cubin)+len(x.PTX) > 0 && gob.NewEncoder(&encoded).Encode(x) == nil {
		cache.Write(name, encoded.Bytes())
	}
	return x
}

func (m *module) extractFat(ctx context.Context, shared *inject.Tools, contents []byte, arch int) (x extract, err error) {
	// Several images are opened at once, and cuobjdump names its files after their sources.
	tools := *shared
	tools.Dir, err = os.MkdirTemp(shared.Dir, "image")
	if err != nil {
		return x, err
	}
	defer func() { _ = os.RemoveAll(tools.Dir) }()
	path := filepath.Join(tools.Dir, "image")
	if err := os.WriteFile(path, contents, 0o600); err != nil {
		return x, err
	}
	opened, err := tools.OpenImage(ctx, path, arch)
	if err != nil {
		return x, err
	}
	m.lacksCuobjdump = opened.LacksCuobjdump

	cubins, err := opened.Cubins()
	if err != nil {
		return x, err
	}
	code := &cubin.Image{}
	if len(cubins) > 0 {
		x.Cubin = cubins[0]
		code, err = cubin.Read(x.Cubin)
		if err != nil {
			return x, err
		}
	}
	// Proofs rest on the PTX, so it is kept only if nothing else could be the source of the machine code.
	texts, err := opened.SourcesOf(code)
	if err == nil && len(texts) == 1 {
		x.PTX = texts[0]
	}
	return x, err
}

// hasPTX reports whether the module's PTX defines a kernel.
func (m *module) hasPTX(symbol string) bool { return m.PTX != nil && m.PTX.Kernel(symbol) != nil }

// usesVariables reports whether a kernel with PTX refers to a variable that is not a constant of the compiler's, such as
// the message of an assertion.
func (m *module) usesVariables(symbol string) bool {
	used := m.PTX.Needs(symbol).Variables
	for _, v := range m.PTX.Variables {
		if used[v.Symbol] && (cubin.Variable{Symbol: v.Symbol, Bytes: v.Bytes}).Mutable() {
			return true
		}
	}
	return false
}

// kernelIn returns the kernel with a symbol in some machine code, which may be nil, or else nil.
func kernelIn(code *cubin.Image, symbol string) *cubin.Kernel {
	if code == nil {
		return nil
	}
	i := slices.IndexFunc(code.Kernels, func(k cubin.Kernel) bool { return k.Symbol == symbol })
	if i < 0 {
		return nil
	}
	return &code.Kernels[i]
}
