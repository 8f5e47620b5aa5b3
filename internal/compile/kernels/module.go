package kernels

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/ptx"
	"github.com/dagbench/dagbench/internal/data/arith"
	"github.com/dagbench/dagbench/internal/data/element"
)

// Every GPU has this many registers for one block, and allocates them per thread in multiples of registerUnit.
const (
	registersPerBlock = 64 << 10
	registerUnit      = 8
)

// A describer works out the kernels and variables of a module that has been compiled.
type describer struct {
	source
	code *machineCode
	// parsed is the module's PTX, or nil.
	parsed  *ptx.Module
	buffers []dag.Buffer
	// declarations returns the types in the module's source, or nil if they are not available. The first call compiles
	// the module again, so it is made only where the symbols do not tell enough.
	declarations func() *declarations
}

// compile returns the compiled module, and the compiled form of each of s.kernels.
func (s source) compile(toolkit *cuda.Toolkit, buffers []dag.Buffer, o Options) (*Module, []*Kernel, error) {
	// The compilation that gives the types runs beside the real one, if it is known to be needed.
	var prefetch sync.WaitGroup
	defer prefetch.Wait()
	if s.isLikelyToNeedTypes() {
		prefetch.Go(func() { _, _ = toolkit.DebugInfo(s.file(o.Arch)) }) // This only fills the cache.
	}

	code, names, err := s.build(toolkit, buffers, o.Arch)
	if err != nil {
		return nil, nil, err
	}
	m := &Module{File: s.File, Binary: code.Binary, Launches: code.image.Launches, ptxText: code.PTX}
	m.PTX, m.NoPTX = parsePTX(code.PTX)

	d := describer{source: s, code: code, parsed: m.PTX, buffers: buffers}
	d.declarations = sync.OnceValue(func() (found *declarations) {
		if s.hasSource() {
			prefetch.Wait()
			found, m.typesErr = askForTypes(toolkit, code.file)
		}
		return found
	})
	kernels, err := d.findKernels(names)
	if err != nil {
		return nil, nil, err
	}
	m.Variables, err = d.variables()
	if err != nil {
		return nil, nil, err
	}

	// A launch from the device would not pass the extra parameters that a rewritten kernel takes.
	if m.PTX != nil && !m.Launches {
		err = s.rewrite(m, kernels, toolkit, o)
	}
	return m, kernels, err
}

// isLikelyToNeedTypes reports, before the module is compiled, whether its declarations will probably be asked for.
func (s source) isLikelyToNeedTypes() bool {
	isStruct := func(v dag.Value) bool { return v.Fields != nil }
	needed := slices.ContainsFunc(s.Variables, isTyped)
	for _, k := range s.kernels {
		u := s.uses[k]
		needed = needed || u.hasTable || slices.ContainsFunc(u.first.Args, isStruct)
	}
	return s.hasSource() && (needed || bytes.Contains(s.Code, []byte(`extern "C" __global__`)))
}

func isTyped(v dag.Variable) bool { return v.Type != nil || v.Value != nil }

func askForTypes(toolkit *cuda.Toolkit, file cuda.File) (*declarations, error) {
	info, err := toolkit.DebugInfo(file)
	if err != nil {
		return nil, err
	}
	return readDeclarations(info)
}

// parsePTX returns the parsed text, or else the reason why there is no PTX. That is not an error, because a kernel that
// the assembler accepts can be launched even if it cannot be rewritten.
func parsePTX(text string) (parsed *ptx.Module, reason string) {
	if text == "" {
		return nil, "only its machine code is available"
	}
	parsed, err := ptx.Parse(text)
	if err != nil {
		return nil, fmt.Sprint("its PTX cannot be read: ", err)
	}
	return parsed, ""
}

// findKernels looks up each of the source's kernels in the machine code, by the name at the same index.
func (d *describer) findKernels(names []string) ([]*Kernel, error) {
	var kernels []*Kernel
	clusters := map[string][3]int{}
	for i, name := range names {
		k, err := d.findKernel(d.kernels[i], name)
		if err != nil {
			return nil, err
		}
		if other, seen := clusters[k.Symbol]; seen && other != k.Cluster {
			return nil, fmt.Errorf("%s is given two cluster sizes, which needs a separate module for each", k.Name)
		}
		clusters[k.Symbol] = k.Cluster
		kernels = append(kernels, k)
	}
	return kernels, nil
}

// findKernel returns the kernel with a name. Of several overloads or instances, it takes the only one that suits the
// arguments of the first launch.
func (d *describer) findKernel(wanted *dag.Kernel, name string) (*Kernel, error) {
	found := d.code.index.matches(name)
	if len(found) > 1 {
		suitable := slices.DeleteFunc(slices.Clone(found), func(n int) bool {
			k, err := d.newKernel(n, wanted)
			if err == nil {
				err = k.pack(&packer{words: make([]dag.Arg, k.wordCount()), buffers: d.buffers}, d.uses[wanted].first)
			}
			return err != nil
		})
		if len(suitable) > 0 {
			found = suitable
		}
	}
	n, err := d.code.kernels.only(found, "kernel", name)
	if err != nil {
		return nil, err
	}
	return d.newKernel(n, wanted)
}

// rewrite replaces m.Binary with one that has the additions that o asks for. An addition is left out if it takes more
// registers than a task's block can have. Dependent launch is also left out if the PTX's version or target is too old.
func (s source) rewrite(m *Module, kernels []*Kernel, toolkit *cuda.Toolkit, o Options) error {
	// tryUsing assembles the text and makes it m.Binary if its kernels still fit.
	tryUsing := func(text string) (used bool, err error) {
		file := cuda.File{Name: s.File + ".rewritten.ptx", Text: text, Options: s.Options, Arch: o.Arch}
		compiled, err := toolkit.CompileFile(file)
		if err != nil || !s.registersFit(compiled.Binary, kernels) {
			return false, err
		}
		m.Binary = compiled.Binary
		return true, nil
	}

	current := m.PTX
	if o.Traced {
		text := current.WithTracing()
		traced, err := ptx.Parse(text)
		if err == nil {
			m.Traced, err = tryUsing(text)
		}
		if err != nil {
			return fmt.Errorf("adding timestamps: %w", err)
		}
		if m.Traced {
			current = traced
		}
	}
	if o.DependentLaunch {
		// An error means that the PTX is too old to have griddepcontrol.
		m.DependentLaunch, _ = tryUsing(current.WithDependentLaunch())
	}
	return nil
}

// registersFit reports whether each kernel, as it is in binary, can run with the largest block that a task gives it.
func (s source) registersFit(binary *cuda.Binary, kernels []*Kernel) bool {
	for i, k := range kernels {
		if !BlockFits(s.uses[s.kernels[i]].maxThreads, binary.Usage(k.Symbol).Registers) {
			return false
		}
	}
	return true
}

// BlockFits reports whether an SM has the registers for a block. They are allocated to four warps at a time.
func BlockFits(threads, registersPerThread int) bool {
	return arith.RoundUp(threads, 4*dag.WarpSize)*arith.RoundUp(registersPerThread, registerUnit) <= registersPerBlock
}

// newKernel describes the kernel with index n in the machine code, which the graph launches as wanted.
func (d *describer) newKernel(n int, wanted *dag.Kernel) (*Kernel, error) {
	code := d.code.image.Kernels[n]
	k := &Kernel{Symbol: code.Symbol, Name: d.code.kernels[n].name, code: code}
	if err := k.chooseCluster(wanted.Cluster); err != nil {
		return nil, err
	}
	if k.SetCluster && d.code.image.Arch < 90 {
		return nil, fmt.Errorf("%w: %s is given a cluster, which needs sm_90 or later, and this is sm_%d",
			errors.ErrUnsupported, k.Name, d.code.image.Arch)
	}

	var declared []ptx.Param
	if d.parsed != nil && d.parsed.Kernel(code.Symbol) != nil {
		declared = d.parsed.Kernel(code.Symbol).Params
	}
	for i, location := range code.Params {
		// Machine code gives no alignment, so assume the largest power of two, up to 16, that divides both the offset
		// and the size.
		combined := location.Offset | location.Size | 16
		p := Param{Offset: location.Offset, Size: location.Size, typ: typeFromSize(location.Size, combined&-combined)}
		if i < len(declared) && declared[i].Size == p.Size {
			p.typ = typeFromPTX(declared[i])
		}
		k.Params = append(k.Params, p)
	}

	mangled := refineFromMangledName(k.Params, code.Symbol)
	u := d.uses[wanted]
	hasOpaque := slices.ContainsFunc(k.Params, func(p Param) bool { return p.typ.isOpaque() })
	if u.hasArgs && (!mangled || hasOpaque || u.hasTable) && d.declarations() != nil {
		d.declarations().refineParams(k.Params, d.code.kernels[n].signature, mangled)
	}
	return k, nil
}

// chooseCluster sets k.Cluster and k.SetCluster from the kernel's code and the size that the graph asks for, if any.
func (k *Kernel) chooseCluster(requested [3]int) error {
	isRequested := requested != [3]int{}
	size := [3]int{max(requested[0], 1), max(requested[1], 1), max(requested[2], 1)}
	switch {
	case k.code.Cluster != [3]int{}:
		if isRequested && size != k.code.Cluster {
			return fmt.Errorf("%s requires a cluster of %v, not %v", k.Name, k.code.Cluster, size)
		}
		k.Cluster = k.code.Cluster
	case k.code.Clustered && !isRequested:
		return fmt.Errorf("%w: %s leaves its cluster size to the launch, so it must be given a cluster",
			errors.ErrUnsupported, k.Name)
	case k.code.Clustered || size != [3]int{1, 1, 1}:
		k.Cluster = size
		k.SetCluster = true
	}
	return nil
}

// variables lists the variables in the machine code, with the initial values that the graph gives them.
// Without PTX, every __device__ variable counts as written.
func (d *describer) variables() ([]Variable, error) {
	// declared holds each variable in the PTX, and whether a kernel may write it.
	declared := map[string]bool{}
	if d.parsed != nil {
		for _, v := range d.parsed.Variables {
			declared[v.Symbol] = v.Written
		}
	}
	// In code that was assembled here, any other variable is the device runtime's.
	onlyDeclared := d.parsed != nil && d.code.file.Name != ""

	var list []Variable
	var names symbolTable
	for _, v := range d.code.image.Variables {
		written, isDeclared := declared[v.Symbol]
		if onlyDeclared && !isDeclared {
			continue
		}
		name := newSymbol(v.Symbol)
		names = append(names, name)
		list = append(list, Variable{
			Symbol:  v.Symbol,
			Bytes:   v.Bytes,
			Written: !v.Constant && (written || !isDeclared),
			name:    name.name,
			unset:   v.Constant && !v.Relocated && bytes.Count(v.Initial, []byte{0}) == len(v.Initial),
		})
	}

	for _, given := range d.Variables {
		i, err := names.find("variable", given.Name)
		if err != nil {
			return nil, err
		}
		if err := d.setVariable(&list[i], names[i].signature, given); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// setVariable checks the initial value that the graph gives a variable, and records it in v.
func (d *describer) setVariable(v *Variable, signature string, given dag.Variable) error {
	const maxAlign = 16
	if v.Data != nil || v.value != nil {
		return fmt.Errorf("variable %s is set twice", v.name)
	}
	v.Data = given.Data
	v.value = given.Value
	v.unset = false
	v.typ = typeFromSize(v.Bytes, maxAlign)
	if isTyped(given) && d.declarations() != nil {
		v.typ = cmp.Or(d.declarations().variable(signature, v.Bytes), v.typ)
	}

	_, err := v.pack(d.buffers, nil)
	if given.Value == nil && given.Type != nil {
		err = v.typ.checkElements(*given.Type, given.Data)
	}
	switch {
	case err != nil:
		return fmt.Errorf("variable %s (%s): %w", v.name, v.typ.name, err)
	case given.Value == nil && len(given.Data) != v.Bytes:
		return fmt.Errorf("variable %s has %d bytes, but is given %d", v.name, v.Bytes, len(given.Data))
	}
	return nil
}

// checkElements checks that data whose elements all have one type can be the contents of t. Zeros suit any type.
func (t *cType) checkElements(given dag.Type, data []byte) error {
	if given == dag.Uint8 || bytes.Count(data, []byte{0}) == len(data) {
		return nil
	}
	other := t.findScalar(func(scalar *cType) bool {
		switch {
		case scalar.hasNumber:
			return scalar.size != given.Size() || !compatibleElements(scalar.number, given)
		case scalar.kinds == kindInteger:
			return scalar.size != given.Size() || element.IsFloat(given)
		}
		return scalar.kinds == kindPointer
	})
	if other != nil {
		return fmt.Errorf("it holds %s, but is given %v; give that type, or give its fields as in {struct: [1, 0.5]}",
			other.name, given)
	}
	return nil
}
