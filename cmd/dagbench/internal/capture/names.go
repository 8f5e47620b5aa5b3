package capture

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/cubin"
	"github.com/dagbench/dagbench/internal/compile/kernels"
)

// This file names a recording's buffers and parameters so that a person can match them to the program.

var notInIdentifier = regexp.MustCompile(`\W+`)

// identifier returns a short C identifier for the name of a kernel or a variable.
func identifier(name string) string {
	const maxBytes = 64
	name, _, _ = strings.Cut(name, "<")
	name = notInIdentifier.ReplaceAllString(name, "_")
	return name[:min(len(name), maxBytes)]
}

// A nameSet counts the uses of each name.
type nameSet map[string]int

// unique returns a name as an identifier, with a number after it if it has been taken.
func (s nameSet) unique(name string) string {
	base := identifier(name)
	for name = base; s[name] > 0; {
		s[base]++
		name = fmt.Sprint(base, "_", s[base])
	}
	s[name]++
	return name
}

// shortName returns the start of a device buffer's name, such as "alloc3".
func (d *draft) shortName(buffer int) string {
	name, _, _ := strings.Cut(d.Buffers[buffer].Name, "_")
	return name
}

// An argument is the parameter of a kernel that holds some byte of a launch's arguments.
type argument struct {
	kernel string
	index  int
	cubin.Param
	kernels.Declared
	// byte is the offset of that byte within the parameter.
	byte int
}

// argumentAt returns the argument of a launch that holds a byte, and false if the byte is padding.
func (s *source) argumentAt(launch *event, at int) (argument, bool) {
	m := &s.modules[launch.Module-1]
	k := m.kernel(launch.Symbol)
	if k == nil {
		return argument{}, false
	}
	i := slices.IndexFunc(k.Params, func(p cubin.Param) bool { return p.Offset <= at && at < p.Offset+p.Size })
	if i < 0 {
		return argument{}, false
	}
	if s.declared[k] == nil {
		s.declared[k] = kernels.DeclaredTypes(k)
	}
	if m.ptx != nil && m.ptx.Kernel(k.Symbol).Params[i].Array {
		s.declared[k][i].IsStruct = true
	}
	return argument{kernel: kernels.ShortName(launch.Symbol), index: i, Param: k.Params[i], Declared: s.declared[k][i], byte: at - k.Params[i].Offset}, true
}

// isScalar reports whether the whole argument may be one number of a type.
func (a argument) isScalar(t dag.Type) bool { return !a.IsStruct && a.Size == t.Size() }

// name returns an identifier such as "blur_arg2", or "blur_arg0_at16" for a field of a struct.
func (a argument) name() string {
	const maxKernelBytes = 32
	kernel := identifier(a.kernel)
	name := fmt.Sprint(kernel[:min(len(kernel), maxKernelBytes)], "_arg", a.index)
	if a.byte > 0 {
		name += fmt.Sprint("_at", a.byte)
	}
	return name
}

// String returns a phrase such as "argument 2", or "argument 0 at byte 16".
func (a argument) String() string {
	if a.byte > 0 {
		return fmt.Sprintf("argument %d at byte %d", a.index, a.byte)
	}
	return fmt.Sprint("argument ", a.index)
}

// firstArguments holds the first argument of any launch that points into each cluster, and into each tensor.
type firstArguments struct {
	ofCluster map[*cluster]argument
	ofTensor  map[*allocation]argument
}

func (s *source) firstArguments() firstArguments {
	first := firstArguments{map[*cluster]argument{}, map[*allocation]argument{}}
	for _, e := range s.log.tasks() {
		for i, p := range e.Pointers {
			r := s.history.referents[e][i]
			_, isClusterKnown := first.ofCluster[r.memory.cluster]
			_, isTensorKnown := first.ofTensor[r.tensor]
			if r.allocation() == nil || isClusterKnown && (isTensorKnown || r.tensor == nil) {
				continue
			}
			a, found := s.argumentAt(e, p.At)
			if found && !isClusterKnown {
				first.ofCluster[r.memory.cluster] = a
			}
			if found && r.tensor != nil {
				first.ofTensor[r.tensor] = a
			}
		}
	}
	return first
}

func (a argument) firstUse() string { return fmt.Sprintf("; first used as %v of %s", a, a.kernel) }

// describeTensors says what each tensor was in the program. A buffer that holds only one is named after its type and shape.
func (d *draft) describeTensors(first firstArguments) {
	inBuffer := map[int][]*allocation{}
	for tensor, number := range d.tensorNumbers {
		t := &d.Tensors[number-1]
		t.About = cmp.Or(tensor.typeAndShape, fmt.Sprint(tensor.Bytes(), " bytes"))
		if a, isGiven := first.ofTensor[tensor]; isGiven {
			t.About += a.firstUse()
		}
		inBuffer[t.Buffer] = append(inBuffer[t.Buffer], tensor)
	}
	for buffer, tensors := range inBuffer {
		if len(tensors) == 1 && tensors[0].typeAndShape != "" {
			suffix := strings.NewReplacer("[]", "", "[", "_", ",", "x", "]", "").Replace(tensors[0].typeAndShape)
			d.Buffers[buffer].Name += "_" + suffix
		}
	}
}

// describe returns the name of a cluster's buffer, and what it was in the program.
func (c *cluster) describe(arguments firstArguments) (name, about string) {
	first := slices.MinFunc(c.parts, func(a, b *allocation) int { return a.ordinal - b.ordinal })
	name = fmt.Sprint("alloc", first.ordinal)
	about = fmt.Sprintf("allocation %d of the program", first.ordinal)
	a, isGiven := arguments.ofCluster[c]
	switch {
	case first.isArray:
		about += fmt.Sprintf(", a CUDA array of %d bytes, row after row", first.Bytes())
	case c.heldTensors:
		about += ", a segment of PyTorch's cache"
	case len(c.parts) > 1:
		about += fmt.Sprintf(" and %d beside it", len(c.parts)-1)
	case isGiven && a.Pointee != nil && first.Bytes()%a.Pointee.Size() == 0:
		about += fmt.Sprintf(", %v[%d]", *a.Pointee, first.Bytes()/a.Pointee.Size())
	default:
		about += fmt.Sprintf(", %d bytes", first.Bytes())
	}
	if isGiven {
		name += "_" + a.name()
		about += a.firstUse()
	}
	return name, about
}
