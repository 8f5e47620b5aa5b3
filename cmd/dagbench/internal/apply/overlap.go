package apply

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"sync"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/compile/cubin"
	"github.com/dagbench/dagbench/internal/compile/ptx"
	"github.com/dagbench/dagbench/internal/host/parallel"
)

// This file adds programmatic dependent launch. A kernel that starts early is rebuilt from its PTX so that it first
// waits for the kernel before it.

// The limits on a module that is rebuilt. Its variables take device memory a second time.
const (
	maxRebuiltPTXBytes      = 1 << 20
	maxRebuiltVariableBytes = 1 << 20
)

// A rebuiltModule is a module with dependent launch.
type rebuiltModule struct {
	cubin []byte
	image *cubin.Image
	// refusals says for each kernel why its rebuilt version cannot be used, or holds "".
	refusals map[string]string
}

// rebuild sets m.rebuilt, whose refusals are nil if the module cannot be rebuilt.
func (m *module) rebuild(toolkit *cuda.Toolkit, arch int) {
	if m.rebuilt != nil {
		return
	}
	m.rebuilt = &rebuiltModule{}
	variableBytes := 0
	for _, v := range m.PTX.Variables {
		variableBytes += v.Bytes
	}
	if len(m.text) > maxRebuiltPTXBytes || variableBytes > maxRebuiltVariableBytes {
		return
	}
	m.rebuilt.cubin, m.rebuilt.image = assemble(toolkit, m.PTX.WithDependentLaunch(), arch)
	if m.rebuilt.image == nil {
		return
	}

	m.rebuilt.refusals = map[string]string{}
	unchanged := sync.OnceValue(func() *cubin.Image {
		_, image := assemble(toolkit, m.text, arch)
		return image
	})
	for _, k := range m.PTX.Kernels {
		m.rebuilt.refusals[k.Symbol] = m.whyNotRebuilt(k.Symbol, unchanged)
	}
}

// assemble returns nil if the text does not assemble.
func assemble(toolkit *cuda.Toolkit, text string, arch int) ([]byte, *cubin.Image) {
	compiled, err := toolkit.CompileFile(cuda.File{Name: "rebuilt.ptx", Text: text, Arch: arch})
	if err != nil {
		return nil, nil
	}
	image, _ := cubin.Read(compiled.Binary.Image)
	return compiled.Binary.Image, image
}

// whyNotRebuilt returns the reason why a rebuilt kernel might not do what the program's own does, or "". unchanged
// gives what this toolkit makes of the module's PTX as it is.
func (m *module) whyNotRebuilt(symbol string, unchanged func() *cubin.Image) string {
	// The rebuilt module has variables of its own.
	if m.usesVariables(symbol) {
		return "it uses its module's variables"
	}
	own := cmp.Or(kernelIn(m.Image, symbol), &cubin.Kernel{})
	rebuilt := kernelIn(m.rebuilt.image, symbol)
	// A block of any size can have this many registers per thread.
	const alwaysFits = 64
	if rebuilt == nil || rebuilt.Stack < 0 || rebuilt.Stack > own.Stack || rebuilt.Registers > max(own.Registers, alwaysFits) {
		return "it would need more registers or a larger stack"
	}

	instructions, _ := m.PTX.Instructions(symbol)
	fuses := mayFuse(instructions)
	if !fuses && !slices.ContainsFunc(instructions, approximates) {
		return ""
	}
	// The same operations can still be fused in other pairs, as in a*b + c*d, by another assembler.
	isSameAssembler := func() bool {
		again := kernelIn(unchanged(), symbol)
		return again != nil && slices.Equal(own.Code, again.Code)
	}
	if !maps.Equal(floatOperations(own.Code), floatOperations(rebuilt.Code)) || fuses && !isSameAssembler() {
		return "it might round differently if this toolkit assembled it"
	}
	return ""
}

// approximates reports whether PTX leaves an instruction's exact result to the assembler and the GPU.
func approximates(in ptx.Instruction) bool { return in.Has("approx", "full") }

// mayFuse reports whether the assembler could fuse a multiplication and an addition, which changes how they round. PTX
// leaves that to it if neither has a rounding mode. Called functions are not searched, so any call counts.
func mayFuse(instructions []ptx.Instruction) bool {
	isLoose := func(in *ptx.Instruction) bool {
		return in.Has("f16", "f16x2", "bf16", "bf16x2", "f32", "f32x2", "f64") && !in.Has("rn", "rz", "rm", "rp")
	}
	products := map[int64]bool{}
	isProduct := func(register int64) bool { return products[register] }
	for grew := true; grew; {
		known := len(products)
		for i := range instructions {
			in := &instructions[i]
			if len(in.Operands) < 2 {
				continue
			}
			takesProduct := slices.ContainsFunc(registersIn(in.Operands[1:]), isProduct)
			isCall := in.Op == "call" && !slices.ContainsFunc(in.Operands, func(o ptx.Operand) bool { return o.Name == "__assertfail" })
			if isCall || takesProduct && (in.Op == "add" || in.Op == "sub") && isLoose(in) {
				return true
			}
			if in.Op == "mul" && isLoose(in) || takesProduct && slices.Contains([]string{"mov", "neg", "abs", "selp"}, in.Op) {
				for _, register := range registersIn(in.Operands[:1]) {
					products[register] = true
				}
			}
		}
		grew = len(products) > known
	}
	return false
}

func registersIn(operands []ptx.Operand) (registers []int64) {
	for _, o := range operands {
		if o.Kind == ptx.Register {
			registers = append(registers, o.Value)
		}
		registers = append(registers, registersIn(o.Parts)...)
	}
	return registers
}

// floatOpcodes are those of FMUL, FADD, FFMA, DMUL, DADD, DFMA, HADD2, HMUL2 and MUFU. HFMA2 is left out, since the
// assembler also uses it to load constants.
var floatOpcodes = []uint16{0x020, 0x021, 0x023, 0x028, 0x029, 0x02b, 0x030, 0x032, 0x108}

// floatOperations counts each kind of floating-point operation in machine code for sm_90 or later.
func floatOperations(code []byte) map[uint16]int {
	const (
		instructionBytes = 16
		opcodeMask       = 1<<9 - 1
	)
	counts := map[uint16]int{}
	for ; len(code) >= instructionBytes; code = code[instructionBytes:] {
		if opcode := binary.LittleEndian.Uint16(code) & opcodeMask; slices.Contains(floatOpcodes, opcode) {
			counts[opcode]++
		}
	}
	return counts
}

// whyNoOverlap returns the reason why a task with PTX cannot use its rebuilt kernel, or "".
func (t *task) whyNoOverlap() string {
	rebuilt := t.module.rebuilt
	switch {
	case rebuilt == nil:
		return "there was no time to rebuild it"
	case rebuilt.refusals == nil:
		return "its module is too large, or this toolkit cannot assemble it"
	case rebuilt.refusals[t.Symbol] != "":
		return rebuilt.refusals[t.Symbol]
	case t.Clustered:
		return "it runs in clusters"
	}
	return ""
}

// An overlap says where a graph uses dependent launch. Its maps are by task.
type overlap struct {
	// early holds the tasks that are rebuilt to start before their predecessors have ended.
	early map[int]bool
	// rebuilt holds the modules of those tasks, and of the predecessors that let them start sooner.
	rebuilt map[int]*rebuiltModule
	// refusals says why other kernels with PTX do not start early.
	refusals map[int]string
}

// isFreeKernel reports whether the task is a kernel and no barrier.
func (t *task) isFreeKernel() bool { return t.Kind == kernelNode && t.barrier == "" }

// isProgrammatic reports whether an edge lets its second task start early. A library's kernel that does so in the
// program's graph has a wait of its own, which is known to be enough only for its predecessor there.
func (o overlap) isProgrammatic(tasks []*task, from, to int) bool {
	t := tasks[to]
	return o.early[to] || t.isAssumed() && tasks[from].isAssumed() && slices.Contains(t.overlaps, from)
}

// findOverlap gives dependent launch to the kernels with PTX that follow only kernels.
func findOverlap(ctx context.Context, toolkit *cuda.Toolkit, arch int, tasks []*task, after [][]int) overlap {
	o := overlap{early: map[int]bool{}, rebuilt: map[int]*rebuiltModule{}, refusals: map[int]string{}}
	const firstArch = 90
	if arch < firstArch {
		return o
	}
	isFree := func(i int) bool { return tasks[i].isFreeKernel() }
	var candidates []int
	var modules []*module
	for i, t := range tasks {
		if len(after[i]) == 0 || !all(after[i], isFree) || !isFree(i) || !t.hasPTX() {
			continue
		}
		candidates = append(candidates, i)
		for _, k := range append([]int{i}, after[i]...) {
			if tasks[k].hasPTX() && !slices.Contains(modules, tasks[k].module) {
				modules = append(modules, tasks[k].module)
			}
		}
	}
	parallel.Ranges(len(modules), func(lo, hi int) {
		for _, m := range modules[lo:hi] {
			if ctx.Err() == nil {
				m.rebuild(toolkit, arch)
			}
		}
	})

	for _, i := range candidates {
		if reason := tasks[i].whyNoOverlap(); reason != "" {
			o.refusals[i] = reason
			continue
		}
		o.early[i] = true
		for _, k := range append([]int{i}, after[i]...) {
			if tasks[k].hasPTX() && tasks[k].whyNoOverlap() == "" {
				o.rebuilt[k] = tasks[k].module.rebuilt
			}
		}
	}
	return o
}
