// Package kernels compiles the user's modules that a graph's kernel tasks launch, and checks each task's arguments and
// launch configuration against its kernel. It needs no GPU, and what it returns is plain data.
//
// Start at [Compile]. source.go compiles one module, and module.go describes its kernels and variables. names.go finds
// those by their C++ names, and types.go and dwarf.go work out their types. args.go, pack.go and layout.go check
// values against those types and pack them into bytes. accesses.go and warnings.go check launches against the code.
// constant.go proves which loads read memory that never changes during a run. findings.go caches what those
// analyses find, for the graph's next plan.
package kernels

import (
	"errors"
	"fmt"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/cubin"
	"github.com/dagbench/dagbench/internal/compile/ptx"
	"github.com/dagbench/dagbench/internal/data/arith"
	"github.com/dagbench/dagbench/internal/host/parallel"
)

// Options control how Compile builds each module's binary.
type Options struct {
	// Arch is the target architecture, such as 90 for sm_90.
	Arch int
	// Traced asks for binaries whose kernels record timestamps; see ptx.Module.WithTracing.
	// Module.Traced says where that was possible. All else in the Set still describes the user's own code.
	Traced bool
	// DependentLaunch asks for binaries that are ready for programmatic dependent launch; see
	// ptx.Module.WithDependentLaunch. Module.DependentLaunch says where that was possible.
	DependentLaunch bool
}

// A Set holds the compiled kernels of one graph. It must not be changed.
type Set struct {
	// Modules are in the order in which the graph's tasks first use them.
	Modules []*Module
	// Of gives the compiled form of each kernel that a task launches.
	Of map[*dag.Kernel]*Kernel
	// Copied gives the variable that is the source of each copy that has one.
	Copied map[*dag.VariableRef]*Variable
	// KeepsTables is set for each task whose kernel never stores through a pointer to a table that it is given.
	KeepsTables map[dag.TaskID]bool
	// ConstantLoads lists, for each kernel, the non-coherent loads that in all its launches read only buffers that no task
	// writes. They are as ptx.Module.Lift takes them.
	ConstantLoads map[*Kernel][]int
	// Warnings describe launches that are probably mistakes. Each starts with "warning:".
	Warnings []string
}

// A Module is a compiled dag.Module.
type Module struct {
	File   string
	Binary *cuda.Binary
	// PTX is the module's own PTX, without the additions that Options ask for. It is nil if there is none or it cannot
	// be parsed, and NoPTX then gives the reason for showing to the user.
	PTX   *ptx.Module
	NoPTX string
	// Traced is set if the kernels in Binary record their spans, and take the two extra parameters for that.
	Traced bool
	// DependentLaunch is set if the kernels in Binary may be launched before their predecessors have finished.
	DependentLaunch bool
	// Launches is set if the module's kernels may launch kernels from the device.
	Launches bool
	// Variables are all the module's __constant__ and __device__ variables.
	Variables []Variable

	// ptxText is the text that PTX was parsed from.
	ptxText string
	// typesErr says why the compiler did not give the types in the module's source, if it was asked and failed.
	typesErr error
}

// A Variable is a __constant__ or __device__ variable.
type Variable struct {
	Symbol string
	Bytes  int
	// Data is the initial value that the graph gives the variable, if it gives that as bytes. See also Words.
	Data []byte
	// Written is set if a kernel may write to the variable.
	Written bool
	// Copied is set if a task copies it to the host.
	Copied bool

	name string
	// value is the initial value that the graph gives the variable by its fields, or nil. typ is then its type.
	value *dag.Value
	typ   *cType
	// unset is set for a __constant__ variable that holds only zeros, because neither the file nor the graph sets it.
	unset bool
}

// Words is like Kernel.Words, for a variable that the graph gives a dag.Value. It returns nil for any other variable.
func (v *Variable) Words(store Store) []dag.Arg {
	words, _ := v.pack(nil, store) // Any error has been reported already.
	return words
}

func (v *Variable) pack(buffers []dag.Buffer, store Store) ([]dag.Arg, error) {
	if v.value == nil {
		return nil, nil
	}
	p := packer{words: make([]dag.Arg, arith.RoundUp(v.Bytes, wordBytes)/wordBytes), buffers: buffers, store: store}
	return p.words, p.value(v.typ, 0, v.value)
}

// A Kernel is an entry point of one of a Set's modules.
type Kernel struct {
	// Module is an index into Set.Modules.
	Module int
	// Symbol is the name in the machine code, which is usually mangled. Name is the C++ name, without the parameters.
	Symbol string
	Name   string
	Params []Param
	// Cluster is the size of a thread block cluster in blocks, or all zeros if the kernel does not run in clusters.
	Cluster [3]int
	// SetCluster is set if the kernel's code does not fix the cluster size, so that whoever loads it must set Cluster.
	SetCluster bool

	code cubin.Kernel
}

// Registers returns the number of registers that each of the kernel's threads uses.
func (k *Kernel) Registers() int { return k.code.Registers }

// ThreadsByRegisters returns the number of threads for which an SM has registers, if each uses that many.
func ThreadsByRegisters(registers int) int {
	return registersPerBlock / arith.RoundUp(max(registers, 1), registerUnit)
}

// A Param locates a parameter in the bytes that a launch passes to its kernel.
type Param struct {
	// Offset counts from the first parameter. It need not be a multiple of an alignment of more than 16.
	Offset, Size int

	typ *cType
}

// FirstTask returns g's first kernel task, and false if it has none.
func FirstTask(g *dag.Graph) (dag.TaskID, bool) {
	for id := range dag.TaskID(g.Len()) {
		if g.Task(id).Kind() == dag.KernelTask {
			return id, true
		}
	}
	return 0, false
}

// Compile compiles each module that a task of g uses, and checks every kernel task's arguments, block, grid and
// accesses. Machine code for another architecture gives an error that matches errors.ErrUnsupported.
func Compile(g *dag.Graph, toolkit *cuda.Toolkit, o Options) (*Set, error) {
	sources := sourcesOf(g)
	set := &Set{Modules: make([]*Module, len(sources)), Of: map[*dag.Kernel]*Kernel{}}
	kernels := make([][]*Kernel, len(sources))
	errs := make([]error, len(sources))
	parallel.Ranges(len(sources), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			set.Modules[i], kernels[i], errs[i] = sources[i].compile(toolkit, g.Buffers(), o)
		}
	})

	for i, s := range sources {
		if errs[i] != nil {
			return nil, fmt.Errorf("%s: %w", s.File, errs[i])
		}
		for n, k := range kernels[i] {
			k.Module = i
			set.Of[s.kernels[n]] = k
		}
	}
	if err := set.checkTasks(g); err != nil {
		return nil, err
	}
	if err := set.findCopiedVariables(g); err != nil {
		return nil, err
	}
	if err := set.addFindings(g, o.Arch); err != nil {
		return nil, err
	}
	set.warnOfModules(sources)
	set.warnOfLaunches(g)
	return set, nil
}

// checkTasks checks every kernel task of g against its kernel. An error names the task.
func (s *Set) checkTasks(g *dag.Graph) error {
	var scratch []dag.Arg
	for id := range dag.TaskID(g.Len()) {
		l := g.Task(id).Launch
		if l == nil {
			continue
		}
		var err error
		scratch, err = s.Of[l.Kernel].Check(scratch, l, g.Buffers(), nil)
		if err != nil {
			return taskError(g, id, err)
		}
	}
	return nil
}

// taskError returns err as an error about a task. If the task is from a file, it starts with the file's line.
func taskError(g *dag.Graph, id dag.TaskID, err error) error {
	named := g.Errorf(id, "%w", err)
	position := g.Position(id)
	if position == nil {
		return named
	}
	line := position.Line
	if argument, ok := errors.AsType[*argumentError](err); ok && argument.index < len(position.ArgLines) {
		line = position.ArgLines[argument.index]
	}
	return fmt.Errorf("%s:%d: %w", position.File, line, named)
}
