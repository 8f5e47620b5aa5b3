package ptx

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/dagbench/dagbench/internal/data/arith"
)

// Lift refuses a kernel that exceeds one of these limits once its calls are inlined.
const (
	maxInstructions = 1 << 16
	// maxBranches limits the number of conditional branches.
	maxBranches = 1 << 11
)

const (
	warpSize           = 32
	maxThreadsPerBlock = 1024
	// workerSharedAlign is the alignment, in bytes, of the shared memory that a worker gives to a task.
	workerSharedAlign = 16
	// argWordBytes is the size of each of a task's arguments, which a body reads from Ctx::args_.
	argWordBytes = 8
	// fieldBytes is the size of a field, which is half of such an argument.
	fieldBytes = 4
	// maxShortRunningLines is the length of the longest body that counts as short-running, in lines of PTX.
	maxShortRunningLines = 200
)

// Dimensions are the parts of a launch configuration that become constants in a lifted kernel.
type Dimensions struct {
	// Block is the block's size in x, y and z. A zero means one.
	Block [3]int
	// Rank is the number of dimensions of the grid: 1 if its y and z are both 1, 2 if only z is, and otherwise 3.
	Rank int
}

// threads returns the number of threads per block.
func (d Dimensions) threads() int { return d.Block[0] * d.Block[1] * d.Block[2] }

// hasPartialWarp reports whether the block's last warp has fewer than 32 threads.
func (d Dimensions) hasPartialWarp() bool { return d.threads()%warpSize != 0 }

// Known is what the caller of Lift promises about every task that will run the body.
type Known struct {
	// ConstantLoads are the non-coherent loads whose memory nothing writes while a kernel with the body runs. They are
	// indices among the kernel's Instructions. All other non-coherent loads become ordinary loads.
	ConstantLoads []int
	// Fields holds the values of some of the task's arguments, which become constants in the body. Field 2n is the low
	// half of argument n, and field 2n+1 is the high half.
	Fields map[int]uint32
}

// Lifted is a kernel that has been turned into a body.
//
// A task that runs the body has the block's threads, rounded up to whole warps, and the grid's blocks, numbered with x
// varying fastest. Its arguments are, in order: the kernel's parameter bytes as 8-byte words, the result of GridWords,
// and the address of each of Variables.
type Lifted struct {
	// Source is CUDA C++ that defines the body. It has no #include, so Ctx must be declared before it.
	Source string
	// Shared is the number of bytes of shared memory that the task needs in addition to the kernel's dynamic shared memory.
	Shared int
	// Variables are the symbols of the __device__ and __constant__ variables that the body uses, except for string literals.
	Variables []string
	// Fields lists, in ascending order, the fields of the task's arguments that are worth making constants and cannot then change
	// the rounding. See Known.Fields.
	Fields []int
	// UsesBarrier is set if the body uses the hardware barrier of its Ctx.
	UsesBarrier bool
	// ShortRunning is set if the body is short and has no loop, so that a block takes about as long as its loads do.
	ShortRunning bool
}

// GridWords returns the arguments from which a lifted kernel computes blockIdx and gridDim without dividing. There is one
// word for each dimension of the grid except its last. The upper half of a word is the dimension d, and the lower half is
// a multiplier m such that n/d = umulhi(2n, m) >> ceil(log2 d). The grid must have fewer than 2³¹ blocks.
func GridWords(grid [3]int) []uint64 {
	var words []uint64
	for axis, extent := range grid[:2] {
		if slices.Max(grid[axis+1:]) > 1 {
			d := uint64(max(extent, 1))
			shift := bits.Len64(d - 1)
			multiplier := (1<<(31+shift) + d - 1) / d
			words = append(words, d<<32|multiplier)
		}
	}
	return words
}

// Lift turns the kernel with the given symbol into a body called function, for launches with the given dimensions.
// An error says why the kernel cannot be lifted, in which case it must be launched as its own kernel.
func (m *Module) Lift(symbol, function string, dims Dimensions, known Known) (*Lifted, error) {
	if m.Kernel(symbol) == nil {
		return nil, fmt.Errorf("the PTX has no kernel %s", symbol)
	}
	for i, n := range dims.Block {
		dims.Block[i] = max(n, 1)
	}
	// Each dimension is checked too, since their product could overflow.
	tooLarge := slices.Max(dims.Block[:]) > maxThreadsPerBlock || dims.threads() > maxThreadsPerBlock
	if tooLarge || dims.Rank < 1 || dims.Rank > 3 {
		return nil, fmt.Errorf("a block of %v in a grid of %d dimensions is not a valid launch", dims.Block, dims.Rank)
	}

	l := newLifter(m, m.functions[symbol], dims)
	l.knownFields = known.Fields
	for _, i := range known.ConstantLoads {
		l.constantLoads[&l.kernel.code[i]] = true
	}
	if err := l.flatten(); err != nil {
		return nil, err
	}
	unrolled := len(known.Fields) > 0 && l.fold()
	l.code = keepBlockStrideLoopsRolled(l.code, l.blockSizeRegisters)

	flow, err := newFlowGraph(l.code)
	if err != nil {
		return nil, err
	}
	if err := flow.refuseSpinWaits(); err != nil {
		return nil, err
	}
	lines, err := l.printWithSync(flow)
	if err != nil {
		return nil, err
	}

	lifted := l.wrapInFunction(function, lines)
	lifted.Fields = l.foldableFields(flow)
	usualLines := len(lines) - flow.countErrorInstructions()
	lifted.ShortRunning = usualLines <= maxShortRunningLines && !unrolled && !flow.hasBackwardBranch()
	return lifted, nil
}

// A lifter turns one kernel into a list of instructions that refer to nothing in the kernel's module.
// The instructions end up in an asm statement, whose input operands supply all that comes from the task.
type lifter struct {
	module *Module
	kernel *function
	dims   Dimensions
	params layout
	// constantLoads holds the kernel's loads that stay non-coherent.
	constantLoads map[*statement]bool
	// knownFields is Known.Fields, and readFields holds the fields that the body reads by value.
	knownFields map[int]uint32
	readFields  map[int]bool
	// fieldsOf holds the first and the last field of each asm input that is a parameter.
	fieldsOf map[string][]int

	code []instruction
	// declarations are the .reg, .local and .extern lines that code needs.
	declarations []string
	// zeroing maps each scalar register to an instruction that clears it.
	zeroing map[string]string
	// locals gives the name of each slot of local memory.
	locals map[localSlot]string
	// nameCount is the number of names that newName has generated.
	nameCount int
	// statementsRead is checked against maxInstructions. The length of code would not bound the time that lifting takes,
	// because a statement may add no instruction.
	statementsRead int

	// blockSizeRegisters are the registers that hold %ntid or a value computed from it.
	blockSizeRegisters map[string]bool

	// inputs are the asm statement's input operands, in C++.
	inputs []string
	// inputValues holds the ranges that are known of those.
	inputValues knownValues
	// variables and usesBarrier become those fields of Lifted.
	variables    []string
	usesBarrier  bool
	staticShared layout
	// dynamicSharedAlign is the alignment of the kernel's dynamic shared memory, or zero if it uses none.
	dynamicSharedAlign int
}

func newLifter(m *Module, kernel *function, dims Dimensions) *lifter {
	return &lifter{
		module:             m,
		kernel:             kernel,
		dims:               dims,
		params:             newLayout(kernel.params),
		constantLoads:      map[*statement]bool{},
		readFields:         map[int]bool{},
		fieldsOf:           map[string][]int{},
		inputValues:        knownValues{},
		zeroing:            map[string]string{},
		locals:             map[localSlot]string{},
		blockSizeRegisters: map[string]bool{},
		staticShared:       newLayout(nil),
	}
}

// newName returns a name that is unique in the lifted code.
func (l *lifter) newName(prefix string) string {
	l.nameCount++
	return fmt.Sprint(prefix, l.nameCount)
}

// inputFormats gives the constraint and cast of an asm input operand, by its size in bytes.
var inputFormats = map[int]string{
	2: `"h"((unsigned short)(%s))`,
	4: `"r"((unsigned)(%s))`,
	8: `"l"((unsigned long long)(%s))`,
}

// input returns the asm operand, such as %3, that holds a C++ expression as an integer of 2, 4 or 8 bytes.
func (l *lifter) input(size int, format string, args ...any) string {
	expression := fmt.Sprintf(format, args...)
	return fmt.Sprint("%", intern(&l.inputs, fmt.Sprintf(inputFormats[size], expression)))
}

// intern returns the index of item in a list, after appending it if it is not there.
func intern(list *[]string, item string) int {
	if !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
	return slices.Index(*list, item)
}

// keepBlockStrideLoopsRolled marks loops that step by the block size with a nounroll pragma. Lifting makes that step a
// constant, so the assembler would unroll such a loop many times, although most run for only one or two iterations.
func keepBlockStrideLoopsRolled(code []instruction, blockSizeRegisters map[string]bool) []instruction {
	holdsBlockSize := func(register string) bool { return blockSizeRegisters[register] }
	labelsSoFar := map[string]int{}
	loopHeads := map[int]bool{}
	// lastStep is the latest instruction of the form i += blockDim that no loop has claimed yet.
	lastStep := -1
	for i, in := range code {
		switch {
		case in.label != "":
			labelsSoFar[in.label] = i
		case in.op == "bra":
			if head, backward := labelsSoFar[in.operands[0]]; backward && head < lastStep {
				loopHeads[head] = true
				lastStep = -1
			}
		case len(in.writes) == 1 && slices.ContainsFunc(in.reads, holdsBlockSize):
			if in.op == "add" && slices.Contains(in.reads, in.writes[0]) {
				lastStep = i
			} else if len(in.reads) == 1 {
				blockSizeRegisters[in.writes[0]] = true
			}
		}
	}

	var marked []instruction
	for i, in := range code {
		marked = append(marked, in)
		if loopHeads[i] {
			marked = append(marked, noUnrollPragma)
		}
	}
	return marked
}

// argument returns a C++ expression whose low bytes are the size bytes at an offset in the task's arguments. The offset
// must be a multiple of the size.
func (l *lifter) argument(offset, size int) string {
	word := offset / argWordBytes
	loaded := fmt.Sprintf("c.args_[%d]", word)
	var mask, constant uint64
	for field := offset / fieldBytes; field*fieldBytes < offset+size; field++ {
		l.readFields[field] = true
		if value, known := l.knownFields[field]; known {
			shift := field * fieldBytes % argWordBytes * 8
			mask |= math.MaxUint32 << shift
			constant |= uint64(value) << shift
		}
	}
	if mask != 0 {
		loaded = fmt.Sprintf("((%s & %#xull) | %#xull)", loaded, ^mask, constant)
	}
	return fmt.Sprintf("%s >> %d", loaded, offset%argWordBytes*8)
}

// knownArgument returns the value of the 4 or 8 bytes at an offset in the task's arguments, if it is known and is small
// enough for a valueRange.
func (l *lifter) knownArgument(offset, size int) (valueRange, bool) {
	low, known := l.knownFields[offset/fieldBytes]
	value := exactly(int64(int32(low)))
	if size == argWordBytes {
		high, highKnown := l.knownFields[offset/fieldBytes+1]
		return value, known && highKnown && high == uint32(value.lo>>32)
	}
	return value, known && size == fieldBytes
}

// firstGridWord returns the index of the task's first argument after the kernel's parameters.
func (l *lifter) firstGridWord() int {
	return arith.RoundUp(l.params.size, argWordBytes) / argWordBytes
}

// firstVariableWord returns the index of the task's argument that holds the address of the first of Lifted.Variables.
func (l *lifter) firstVariableWord() int { return l.firstGridWord() + l.dims.Rank - 1 }

// indexInput is indexExpression, but returns an asm input, and notes its range.
func (l *lifter) indexInput(register string, axis int) (input string, varies bool) {
	expression, varies := l.indexExpression(register, axis)
	input = l.input(4, "%s", expression)
	switch extent := int64(l.dims.Block[axis]); register {
	case "%ntid":
		l.inputValues[input] = exactly(extent)
	case "%tid":
		l.inputValues[input] = valueRange{0, extent - 1}
	}
	return input, varies
}

// indexExpression returns a C++ expression for one axis of %tid, %ntid, %ctaid or %nctaid, and reports whether its value
// differs between the threads of a block. The expression uses the variables that wrapInFunction defines.
func (l *lifter) indexExpression(register string, axis int) (expression string, varies bool) {
	block := l.dims.Block
	lastGridAxis := l.dims.Rank - 1
	switch register {
	case "%ntid":
		return fmt.Sprint(block[axis]), false
	case "%tid":
		stride := [3]int{1, block[0], block[0] * block[1]}[axis]
		switch {
		case block[axis] == 1:
			return "0", false
		case stride*block[axis] == l.dims.threads():
			return fmt.Sprintf("c.thread / %d", stride), true
		}
		return fmt.Sprintf("c.thread / %d %% %d", stride, block[axis]), true
	case "%ctaid":
		switch {
		case axis > lastGridAxis:
			return "0", false
		case axis == lastGridAxis:
			return fmt.Sprintf("block%d", axis), false
		}
		return fmt.Sprintf("block%d - block%d * extent%[1]d", axis, axis+1), false
	default: // %nctaid
		switch {
		case axis > lastGridAxis:
			return "1", false
		case axis == lastGridAxis:
			return fmt.Sprintf("blocks%d", axis), false
		}
		return fmt.Sprintf("extent%d", axis), false
	}
}

// divideGridFormat is C++ that divides the block's linear index, and the number of blocks, by one dimension of the grid.
// Its arguments are that axis, the next axis, and the expression for the task's argument from GridWords.
const divideGridFormat = `  const unsigned extent%[1]d = %[3]s >> 32, shift%[1]d = 32 - __clz(extent%[1]d - 1);
  [[maybe_unused]] const unsigned block%[2]d = __umulhi(2 * block%[1]d, %[3]s) >> shift%[1]d;
  [[maybe_unused]] const unsigned blocks%[2]d = __umulhi(2 * blocks%[1]d, %[3]s) >> shift%[1]d;
`

// wrapInFunction returns a body whose source is a C++ function around one asm statement with the given lines of PTX.
func (l *lifter) wrapInFunction(function string, lines []string) *Lifted {
	// Static shared memory comes first, then dynamic. A stricter alignment than the worker's needs padding before both.
	align := max(workerSharedAlign, l.staticShared.align, l.dynamicSharedAlign)
	padding := align - workerSharedAlign
	staticBytes := arith.RoundUp(l.staticShared.size, max(l.dynamicSharedAlign, 1))

	var s strings.Builder
	fmt.Fprintf(&s, "__device__ __forceinline__ void %s(const Ctx& c) {\n", function)
	s.WriteString("  [[maybe_unused]] const unsigned block0 = c.reversed_ ? c.blocks - 1 - c.block : c.block, blocks0 = c.blocks;\n")
	for axis := range l.dims.Rank - 1 {
		fmt.Fprintf(&s, divideGridFormat, axis, axis+1, l.argument((l.firstGridWord()+axis)*argWordBytes, argWordBytes))
	}
	if len(l.staticShared.offsets) > 0 || l.dynamicSharedAlign > 0 {
		start := "unsigned(__cvta_generic_to_shared(c.shared_))"
		if padding > 0 {
			start = fmt.Sprintf("(%s + %d) & ~%[2]du", start, align-1)
		}
		fmt.Fprintf(&s, "  [[maybe_unused]] const unsigned shared = %s, dynamic = shared + %d;\n", start, staticBytes)
	}

	s.WriteString("  asm volatile(\n")
	for _, line := range slices.Concat([]string{"{"}, l.declarations, lines, []string{"}"}) {
		fmt.Fprintf(&s, "      %q\n", line+"\n")
	}
	fmt.Fprintf(&s, "      :\n      : %s\n      : \"memory\");\n}\n", strings.Join(l.inputs, ",\n        "))
	return &Lifted{
		Source:      s.String(),
		Shared:      padding + staticBytes,
		Variables:   l.variables,
		UsesBarrier: l.usesBarrier,
	}
}
