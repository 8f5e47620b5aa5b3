package plan

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/arith"
	"github.com/dagbench/dagbench/internal/data/element"
)

// This file prints kernels' names and tasks' arguments as a user would write them.

// limitNameLength bounds a demangled name to 2^10 bytes, since a short mangled name can expand exponentially.
var limitNameLength = demangle.MaxLength(10)

var anonymousNamespace = regexp.MustCompile(`\(anonymous namespace\)::|_GLOBAL__N_\w*::|_INTERNAL_\w*::`)

// demangled returns a kernel's name as it is in the source, with its template arguments.
func demangled(symbol string, options ...demangle.Option) string {
	name := demangle.Filter(symbol, append(options, demangle.NoRust, limitNameLength)...)
	return strings.TrimPrefix(anonymousNamespace.ReplaceAllString(name, ""), "void ")
}

// location returns a buffer's name, followed by any offset in elements as in "x+4". An offset that is not a whole number
// of elements is given in bytes.
func (pr *printer) location(r dag.Ref) string {
	b := &pr.g.Buffers()[r.Buffer]
	name := b.Name
	if name == "" {
		name = fmt.Sprint("buffer ", r.Buffer)
	}
	switch size := b.Type.Size(); {
	case r.VariableOffset != nil:
		return fmt.Sprintf("%s+(%v) bytes", name, r.VariableOffset)
	case r.Offset == 0:
		return name
	case r.Offset%size == 0:
		return fmt.Sprintf("%s+%d", name, r.Offset/size)
	}
	return fmt.Sprintf("%s+%d bytes", name, r.Offset)
}

func (pr *printer) pointer(p Pointer) string {
	if table, index, offset := p.Split(); p != 0 && p != Log && !table {
		return pr.location(dag.Ref{Buffer: dag.BufferID(index), Offset: offset})
	}
	return p.String()
}

// wordBytes is the size of an Arg.
const wordBytes = 8

// generatedArgs returns the arguments of a generated kernel, in a launch by the op whose first task is id. The only
// parameter that takes more than one word comes first. It is that task's record, with those of any others in its grid.
func (pr *printer) generatedArgs(l *Launch, id dag.TaskID) string {
	params := pr.Kernels[l.Kernel].Params
	if !l.Generated || len(params) < 2 || params[1] == wordBytes {
		return pr.words(l.Args)
	}
	return fmt.Sprintf("record of %s, %s", pr.g.Name(id), pr.words(l.Args[params[1]/wordBytes:]))
}

// words returns arguments that take one word each.
func (pr *printer) words(args []Arg) string {
	list := make([]string, len(args))
	for i, a := range args {
		switch {
		case a.Pointer != 0:
			list[i] = pr.pointer(a.Pointer)
		case a.Condition:
			list[i] = "condition"
		default:
			list[i] = strconv.Itoa(a.Number)
		}
	}
	return strings.Join(list, ", ")
}

// values returns a task's arguments, with the fields of a struct in braces and the elements of a table in brackets.
func (pr *printer) values(values []dag.Value) string {
	const maxShownElements = 8
	list := make([]string, len(values))
	for i, v := range values {
		r, isPointer := v.Arg.Ref()
		switch {
		case v.Fields != nil:
			list[i] = "{" + pr.values(v.Fields) + "}"
		case len(v.Table) > maxShownElements:
			list[i] = fmt.Sprintf("[%s, and %d more]", pr.values(v.Table[:maxShownElements]), len(v.Table)-maxShownElements)
		case v.Table != nil:
			list[i] = "[" + pr.values(v.Table) + "]"
		case isPointer:
			list[i] = pr.location(r)
		case v.Arg.Formula() != nil:
			list[i] = v.Arg.Formula().String()
		default:
			list[i] = number(v)
		}
	}
	return strings.Join(list, ", ")
}

// number formats a number, in its own type if it has one. A floating-point number never looks like an integer.
func number(v dag.Value) string {
	t := dag.Int64
	if v.Arg.Access() == dag.FloatValue {
		t = dag.Float64
	}
	if v.Type != nil {
		t = *v.Type
	}
	bits, _ := element.FromArg(t, v.Arg) // The planner has checked that the number fits.
	text := element.Format(t, bits)
	if element.IsFloat(t) && strings.Trim(text, "-0123456789") == "" {
		text += ".0"
	}
	return text
}

// scalarTypes holds the C++ types whose values can be picked out of a recorded launch.
var scalarTypes = map[string]dag.Type{
	"float": dag.Float32, "double": dag.Float64, "bool": dag.Uint8, "int": dag.Int32, "unsigned int": dag.Uint32,
	"long": dag.Int64, "long long": dag.Int64, "unsigned long": dag.Uint64, "unsigned long long": dag.Uint64,
}

// parameterTypes returns the types that a mangled name gives a kernel's parameters, or nil if it is not mangled.
func parameterTypes(symbol string) []demangle.AST {
	tree, _ := demangle.ToAST(symbol)
	if typed, ok := tree.(*demangle.Typed); ok {
		if function, ok := typed.Type.(*demangle.FunctionType); ok {
			return function.Args
		}
	}
	return nil
}

// unpack splits the 8-byte words of a recorded launch into the kernel's parameters. A struct becomes the words that
// it touches. If the kernel's name does not give the parameters' types, it returns the words.
func unpack(words []dag.Value, k *Kernel) []dag.Value {
	types := parameterTypes(k.Name)
	if len(types) == 0 || len(types) != len(k.Params) {
		return words
	}

	values := make([]dag.Value, len(types))
	for i, offset := range k.Params {
		end := len(words) * wordBytes
		if i+1 < len(k.Params) {
			end = k.Params[i+1]
		}
		own := words[offset/wordBytes : arith.CeilDiv(end, wordBytes)]
		_, isPointer := own[0].Arg.Ref()
		t, isScalar := scalarTypes[demangle.ASTToString(types[i], limitNameLength)]
		switch {
		case (isPointer || own[0].Arg.Formula() != nil) && len(own) == 1:
			values[i] = own[0]
		case isScalar:
			values[i] = numberAt(own[0], offset%wordBytes, t)
		default:
			values[i].Fields = own
		}
	}
	return values
}

// numberAt returns the number of type t at a byte offset in a packed word, which may be given by its typed fields.
func numberAt(word dag.Value, offset int, t dag.Type) dag.Value {
	bits := uint64(word.Arg.Int())
	at := 0
	for _, field := range word.Fields {
		if field.Type == nil {
			return word
		}
		at = arith.RoundUp(at, field.Type.Size())
		if at == offset && field.Arg.Formula() != nil {
			return field
		}
		fieldBits, _ := element.FromArg(*field.Type, field.Arg) // The planner has checked that the number fits.
		bits |= fieldBits << (8 * at)
		at += field.Type.Size()
	}
	return dag.Value{Arg: element.Arg(t, bits>>(8*offset)&element.Mask(t)), Type: &t}
}
