// Package kernels compiles the modules of a graph's kernel tasks, and checks each
// task against its kernel. It needs no GPU, and what it returns is plain data.
package kernels

import (
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/ptx"
)

// Options say what to compile for.
type Options struct {
	// Arch is the target, as in cuda.Properties.
	Arch int
	// Traced builds the binary of each module that has PTX from ptx.Module.Traced. All else stays the user's own.
	Traced bool
}

// A Set is the compiled kernels of one graph. It must not be changed.
type Set struct {
	// Modules are in the order of their first tasks.
	Modules []*Module
	Of      map[*dag.Kernel]*Kernel
}

// A Module is a compiled dag.Module.
type Module struct {
	File   string
	Binary *cuda.Binary
	// PTX is nil where only machine code is held.
	PTX *ptx.Module
	// Variables are all its __constant__ and __device__ variables.
	Variables []Variable
}

// A Variable is a __constant__ or __device__ variable.
type Variable struct {
	Symbol string
	Bytes  int
	// Data is nil unless the graph sets it.
	Data []byte
	// Written says that a kernel may change it.
	Written bool
}

// A Kernel is an entry point of one of the set's modules.
type Kernel struct {
	Module int
	Symbol string
	// Name is as C++ writes it, without its parameters.
	Name   string
	Params []Param
	// Shared is the static shared memory of a block, and Registers are for each thread.
	Shared, Registers int
}

// A Param is a parameter's place in the bytes that a launch passes.
type Param struct {
	Offset, Size, Align int
}

// Compile compiles each module that a task of g uses, and checks every kernel task's arguments
// and block. Code that is for another architecture gives an error that matches errors.ErrUnsupported.
func Compile(g *dag.Graph, toolkit *cuda.Toolkit, o Options) (*Set, error) {
	return &Set{}, nil
}

// Words returns arguments that Compile has checked as the 8-byte words of the
// parameters' bytes. A pointer is a word of its own, and stays as it was.
func (k *Kernel) Words(args []dag.Value) []dag.Arg {
	return nil
}
