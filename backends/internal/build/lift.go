package build

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/compile/ptx"
	"github.com/dagbench/dagbench/internal/data/arith"
	"github.com/dagbench/dagbench/internal/plan"
)

// A lifter turns the kernel tasks of a graph into tasks with bodies.
type lifter struct {
	facts plan.Facts
	// constantLoads holds the loads of each kernel that stay non-coherent.
	constantLoads map[*kernels.Kernel][]int
	// graph is the copy of the graph whose tasks are changed.
	graph *dag.Builder
	// lifted remembers each attempt at lifting, including those that failed.
	lifted map[liftKey]*liftedKernel
	// standIns holds a stand-in buffer for each device variable that a body uses. A body receives such a variable as an
	// argument, and an argument can only point into a buffer.
	standIns map[symbol]dag.BufferID
}

func newLifter(facts plan.Facts, g *dag.Graph, forRuntime bool) lifter {
	l := lifter{facts: facts, graph: g.Edit(), lifted: map[liftKey]*liftedKernel{}, standIns: map[symbol]dag.BufferID{}}
	// What is proved of a runtime's example need not hold for its other graphs.
	if !forRuntime {
		l.constantLoads = facts.Compiled.ConstantLoads
	}
	return l
}

// A liftKey identifies a lifted body. A kernel is lifted anew for each shape of block and each rank of grid.
type liftKey struct {
	kernel *dag.Kernel
	ptx.Dimensions
	// variant numbers the bodies that are specialised for the values of some arguments, from 1. It is 0 for the general body.
	variant int
}

// liftKeyOf returns the key of a launch, given the ptx.GridWords of its grid.
func liftKeyOf(l *dag.Launch, gridWords []uint64) liftKey {
	return liftKey{kernel: l.Kernel, Dimensions: ptx.Dimensions{Block: l.Block, Rank: 1 + len(gridWords)}}
}

// A liftedKernel is the result of lifting a kernel. If that failed, err says why.
type liftedKernel struct {
	*ptx.Lifted
	key  liftKey
	body *dag.Body
	err  error
}

// convert makes t, which has the grid and block of a launch of the kernel, into a task with the lifted body. The body's
// arguments are appended to kernelArgs: first the grid's words, and then the argument for each variable that it uses.
func (k *liftedKernel) convert(t *dag.Task, kernelArgs []dag.Arg, gridWords []uint64, variable func(name string) dag.Arg) {
	args := kernelArgs
	for _, word := range gridWords {
		args = append(args, dag.Int(int(word)))
	}
	for _, name := range k.Variables {
		args = append(args, variable(name))
	}
	t.Launch = nil
	t.Body = k.body
	t.Args = args
	t.Threads = arith.RoundUp(t.Threads, dag.WarpSize)
	t.Shared += k.Shared // the kernel's static shared memory becomes dynamic
}

// A symbol names a kernel or a variable of one of the compiled modules.
type symbol struct {
	module int
	name   string
}

var notInIdentifiers = regexp.MustCompile(`\W+`)

// lift gives a kernel task a body, with the packed arguments. If it cannot, it leaves the task unchanged and returns
// the reason.
func (l *lifter) lift(t *dag.Task, args []dag.Arg) (*liftedKernel, error) {
	launch := t.Launch
	k := l.facts.Compiled.Of[launch.Kernel]
	module := l.facts.Compiled.Modules[k.Module]
	if err := whyHostOnly(launch, k, module); err != nil {
		return nil, err
	}

	// The body divides a block's index by all but the last of the grid's dimensions, with constants that depend on them.
	gridWords := ptx.GridWords(largestGrid(launch))
	if slices.ContainsFunc(launch.VariableGrid[:len(gridWords)], func(f *dag.Formula) bool { return f != nil }) {
		return nil, errors.New("its grid varies in a dimension other than its last")
	}
	lifted := l.liftOnce(liftKeyOf(launch, gridWords), nil)
	if lifted.err != nil {
		return nil, lifted.err
	}
	if shared := t.Shared + lifted.Shared; shared > l.facts.Device.SharedPerBlock-SchedulerShared {
		return nil, fmt.Errorf("its %d bytes of shared memory leave none for a scheduler", shared)
	}

	lifted.convert(t, args, gridWords, func(variable string) dag.Arg {
		return dag.In(l.standIn(symbol{k.Module, variable}).At(0))
	})
	if last := len(gridWords); launch.VariableGrid[last] != nil {
		t.VariableBlocks = launch.VariableGrid[last].Times(dag.Constant(dag.Int(t.Blocks / launch.Grid[last])))
	}
	return lifted, nil
}

// liftOnce lifts a kernel's PTX, unless that has already been tried with the same key. fields are those that
// the key's variant takes as constants.
func (l *lifter) liftOnce(key liftKey, fields map[int]uint32) *liftedKernel {
	if lifted := l.lifted[key]; lifted != nil {
		return lifted
	}
	k := l.facts.Compiled.Of[key.kernel]
	module := l.facts.Compiled.Modules[k.Module]
	name := fmt.Sprintf("lifted%d_%s", len(l.lifted), notInIdentifiers.ReplaceAllString(k.Name, "_"))
	lifted := &liftedKernel{key: key, body: &dag.Body{Name: name, EndPointers: true}}
	known := ptx.Known{ConstantLoads: l.constantLoads[k], Fields: fields}
	lifted.Lifted, lifted.err = module.PTX.Lift(k.Symbol, name, key.Dimensions, known)
	if lifted.err == nil {
		lifted.body.Source = lifted.Source
	}
	l.lifted[key] = lifted
	return lifted
}

// standIn returns the stand-in buffer of a variable, and adds it to the graph on first use.
func (l *lifter) standIn(variable symbol) dag.BufferID {
	id, added := l.standIns[variable]
	if !added {
		// The NUL keeps the name apart from those of the graph's own buffers.
		id = l.graph.AddBuffer(dag.Buffer{Name: fmt.Sprintf("\x00%d %s", variable.module, variable.name), Len: 1})
		l.standIns[variable] = id
	}
	return id
}

// whyHostOnly returns the reason that a launch can be neither lifted nor made from the device, or nil if there is none.
func whyHostOnly(launch *dag.Launch, k *kernels.Kernel, module *kernels.Module) error {
	switch {
	case module.PTX == nil:
		return errors.New(module.NoPTX)
	case launch.HasTextures():
		return errors.New("it is given a texture or surface object")
	case launch.Cooperative:
		return errors.New("it is cooperative")
	case k.Cluster != [3]int{}:
		return errors.New("it runs in clusters")
	case assemblerSetsRounding(launch.Kernel.Module):
		return errors.New("its rounding is set by an option to the assembler")
	}
	return nil
}

// assemblerSetsRounding reports whether a module passes fmad to the assembler. That changes the module's results in a
// way that its PTX does not record, so the PTX cannot be compiled as part of another module.
func assemblerSetsRounding(m *dag.Module) bool {
	options := strings.Join(m.Options, " ")
	forAssembler := strings.EqualFold(filepath.Ext(m.File), ".ptx") || strings.Contains(options, "ptxas")
	return forAssembler && strings.Contains(options, "fmad")
}
