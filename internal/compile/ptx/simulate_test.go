package ptx

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/dagbench/dagbench/internal/data/arith"
)

// A Simulator interprets the integer instructions of PTX as NVIDIA's manual describes them, running threads in a random
// order. It lets tests compare a lifted kernel with the original without a GPU.
type Simulator struct {
	Module *Module
	Rand   *rand.Rand
	// WorkerRules applies the stricter rules of a worker, whose threads never exit: all threads must meet at the same
	// barrier instruction, and no collective may have an exited lane in its mask.
	WorkerRules bool

	// Memory holds all state spaces. An address is an index into it.
	Memory []byte
	// Remote, if set, stands for the memory from RemoteStart up. It is called for each access there, and gives what a
	// load finds.
	Remote func(address uint64, bytes int, write bool) uint64
	// Output is what printf and failed assertions have printed.
	Output    string
	addresses map[*declaration]uint64
	// labels gives the index of each label among the statements of its function.
	labels map[*declaration]int
	// clock is %globaltimer, which advances by one each time that it is read.
	clock uint64
}

// RemoteStart is above any address in Memory.
const RemoteStart = 1 << 32

// Allocate copies data into Memory, and returns its address, which is never zero.
func (s *Simulator) Allocate(data []byte) uint64 {
	at := arith.RoundUp(len(s.Memory)+1, 16)
	s.Memory = append(append(s.Memory, make([]byte, at-len(s.Memory))...), data...)
	return uint64(at)
}

// Define sets the address of one of the module's variables.
func (s *Simulator) Define(symbol string, address uint64) {
	if s.addresses == nil {
		s.addresses = map[*declaration]uint64{}
	}
	s.addresses[s.Module.scope.names[symbol]] = address
}

// A thread is one simulated thread of a block.
type thread struct {
	*Simulator
	// index is the thread's linear index in its block.
	index int
	position
	// callers holds the position of each call that has not returned.
	callers []position
	exited  bool
	// special holds the special registers, such as %tid.x.
	special   map[string]uint64
	registers map[declaredName]uint64
	// locals holds the addresses of the thread's local variables.
	locals map[*declaration]uint64
	// current is the instruction that the thread is running or waiting at. It is nil if the thread is free to go on.
	current *statement
}

// A position is a function and the index of one of its statements.
type position struct {
	function *function
	pc       int
}

func (s *Simulator) newThread(index, blockIndex int, grid, block [3]int) *thread {
	lane := index % warpSize
	t := &thread{
		Simulator: s,
		index:     index,
		special:   map[string]uint64{"%laneid": uint64(lane), "%lanemask_lt": 1<<lane - 1},
		registers: map[declaredName]uint64{},
		locals:    map[*declaration]uint64{},
	}
	for axis, suffix := range []string{".x", ".y", ".z"} {
		t.special["%tid"+suffix] = uint64(index % block[axis])
		t.special["%ntid"+suffix] = uint64(block[axis])
		t.special["%ctaid"+suffix] = uint64(blockIndex % grid[axis])
		t.special["%nctaid"+suffix] = uint64(grid[axis])
		index /= block[axis]
		blockIndex /= grid[axis]
	}
	return t
}

// Run runs a kernel's blocks one after another. It returns an error if they deadlock, never end, access memory out of
// range, or use an instruction that the simulator lacks.
func (s *Simulator) Run(symbol string, grid, block [3]int, params []byte) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	f := s.Module.functions[symbol]
	if s.addresses == nil {
		s.addresses = map[*declaration]uint64{}
	}
	s.labels = map[*declaration]int{}
	for _, f := range s.Module.functions {
		for i, st := range f.code {
			s.labels[st.label] = i
		}
	}
	base := s.Allocate(params)
	for d, offset := range newLayout(f.params).offsets {
		s.addresses[d] = base + uint64(offset)
	}

	for b := range grid[0] * grid[1] * grid[2] {
		threads := make([]*thread, block[0]*block[1]*block[2])
		for i := range threads {
			threads[i] = s.newThread(i, b, grid, block)
			threads[i].function = f
		}
		if err := s.runBlock(threads); err != nil {
			return fmt.Errorf("block %d: %w", b, err)
		}
	}
	return nil
}

// runBlock works in rounds. In each, every thread runs until it must wait, and then the collectives that are complete
// are released, or else the barrier.
func (s *Simulator) runBlock(threads []*thread) error {
	const maxRounds = 10000
	for range maxRounds {
		for _, i := range s.Rand.Perm(len(threads)) {
			threads[i].run()
		}
		waiting := slices.DeleteFunc(slices.Clone(threads), func(t *thread) bool { return t.exited })
		if len(waiting) == 0 {
			return nil
		}

		released := false
		for _, t := range waiting {
			first := t.index / warpSize * warpSize
			warp := threads[first:min(first+warpSize, len(threads))]
			if t.current != nil && t.releaseCollective(warp) {
				released = true
			}
		}
		if !released && !s.releaseBarrier(waiting) {
			return errors.New("its threads are deadlocked")
		}
	}
	return errors.New("it does not end")
}

// has reports whether the current instruction has a modifier.
func (t *thread) has(modifier string) bool { return oneOf(modifier, t.current.modifiers...) }

func (t *thread) atBarrier() bool { return oneOf(t.current.op, "bar", "barrier") && !t.has("warp") }

func (t *thread) lastOperand() uint64 { return t.operand(len(t.current.operands) - 1) }

// releaseBarrier lets the waiting threads go on if all are at a barrier, and reports whether it did.
func (s *Simulator) releaseBarrier(waiting []*thread) bool {
	count := uint64(0)
	for _, t := range waiting {
		if !t.atBarrier() || (s.WorkerRules && t.current != waiting[0].current) {
			return false
		}
		if t.has("red") {
			count += t.lastOperand()
		}
	}
	for _, t := range waiting {
		switch {
		case t.has("popc"):
			t.setResult(count)
		case t.has("and"):
			t.setResult(fromBool(int(count) == len(waiting)))
		case t.has("or"):
			t.setResult(fromBool(count > 0))
		}
		t.current = nil
	}
	return true
}

// releaseCollective runs the collective that t waits at if all its lanes have arrived, and reports whether it did.
func (t *thread) releaseCollective(warp []*thread) bool {
	if t.atBarrier() {
		return false
	}
	mask := uint32(t.lastOperand())
	var group []*thread
	for lane, u := range warp {
		inMask := mask>>lane&1 != 0
		if !inMask || (u.exited && !t.WorkerRules) {
			continue
		}
		sameOpcode := u.current != nil && u.current.op == t.current.op &&
			slices.Equal(u.current.modifiers, t.current.modifiers)
		if !sameOpcode || uint32(u.lastOperand()) != mask {
			return false
		}
		group = append(group, u)
	}
	if !slices.Contains(group, t) {
		panic("a thread is not in its own mask")
	}

	// All results are computed before any is stored, since a result may overwrite an operand.
	results := make([]uint64, len(group))
	for i, u := range group {
		results[i] = u.collectiveResult(group)
	}
	for i, u := range group {
		if u.current.op != "bar" {
			u.setResult(results[i])
		}
		u.current = nil
	}
	return true
}

// collectiveResult returns t's result of the collective that the lanes in group run together.
func (t *thread) collectiveResult(group []*thread) uint64 {
	lanes := func(test func(*thread) bool) (mask uint64) {
		for _, u := range group {
			mask |= fromBool(test(u)) << (u.index % 32)
		}
		return mask
	}
	votes := func(u *thread) bool { return u.operand(1) != 0 }
	switch {
	case t.current.op == "bar":
		return 0
	case t.current.op == "match":
		return lanes(func(u *thread) bool { return u.operand(1) == t.operand(1) })
	case t.has("ballot"):
		return lanes(votes)
	case t.has("any"):
		return fromBool(lanes(votes) != 0)
	case t.has("all"):
		return fromBool(bits.OnesCount64(lanes(votes)) == len(group))
	case t.has("idx"):
		source := slices.IndexFunc(group, func(u *thread) bool { return uint64(u.index%32) == t.operand(2)%32 })
		if source < 0 {
			// A shuffle from a lane that takes no part has an undefined result.
			return uint64(t.Rand.Uint32())
		}
		return group[source].operand(1)
	}
	panic("cannot simulate " + t.current.op)
}

// run executes instructions until the thread exits or must wait at a barrier or collective.
func (t *thread) run() {
	const maxSteps = 1e6
	for steps := 0; t.current == nil && !t.exited; t.pc++ {
		steps++
		if steps > maxSteps {
			panic("a thread does not end")
		}
		t.current = &t.function.code[t.pc]
		switch s := t.current; {
		case s.label != nil, s.op == ".pragma", !t.guardHolds():
			// There is nothing to execute.
		case s.op == "ret" && len(t.callers) > 0:
			t.position = t.callers[len(t.callers)-1]
			t.callers = t.callers[:len(t.callers)-1]
		case s.op == "ret", s.op == "exit":
			t.exited = true
		case s.op == "trap":
			panic("a thread traps")
		case s.op == "call":
			t.call()
		case s.op == "bra":
			t.pc = t.labels[s.scope.lookup(s.operands[0][0])]
		case oneOf(s.op, "bar", "barrier", "shfl", "vote", "match"):
			// Leaving current set ends the loop.
			continue
		default:
			t.execute()
		}
		t.current = nil
	}
}

// guardHolds reports whether the current instruction has no guard, or a guard that lets it run.
func (t *thread) guardHolds() bool {
	s := t.current
	return s.guard.text == "" || (t.value([]token{s.guard}) != 0) != s.negated
}

func fromBool(b bool) uint64 { return choose(b, 1, 0) }

func choose(b bool, yes, no uint64) uint64 {
	if b {
		return yes
	}
	return no
}

// operand returns the value of the current instruction's operand i.
func (t *thread) operand(i int) uint64 { return t.value(t.current.operands[i]) }

// value evaluates an operand. The value of a variable's name, with or without brackets, is its address.
func (t *thread) value(tokens []token) uint64 {
	first := tokens[0]
	switch d := t.current.scope.lookup(first); {
	case first.text == "[":
		return t.value(tokens[1 : len(tokens)-1])
	case first.text == "!":
		return 1 - t.value(tokens[1:])
	case first.text == "-":
		return -t.value(tokens[1:])
	case len(tokens) > 2 && tokens[1].text == "+":
		return t.value(tokens[:1]) + t.value(tokens[2:])
	case first.text == "%globaltimer":
		t.clock++
		return t.clock
	case d == nil && first.text[0] == '%':
		if len(tokens) > 1 {
			first.text += tokens[1].text
		}
		return t.special[first.text]
	case d == nil:
		n, err := strconv.ParseUint(strings.TrimSuffix(first.text, "U"), 0, 64)
		if err != nil {
			panic(err)
		}
		return n
	case d.space == "reg":
		if n, written := t.registers[declaredName{d, first.text}]; written {
			return n
		}
		// A register that was never written holds anything.
		return t.Rand.Uint64() & registerMask(d)
	default:
		addresses := t.addresses
		if oneOf(d.space, "local", "param") && addresses[d] == 0 {
			addresses = t.locals
		}
		if addresses[d] == 0 {
			size := d.size
			if d.extern {
				const dynamicSharedBytes = 16 << 10
				size = max(size, dynamicSharedBytes)
			}
			contents := make([]byte, size)
			text, _ := d.stringLiteral()
			copy(contents, text)
			addresses[d] = t.Allocate(contents)
		}
		return addresses[d]
	}
}

// registerMask has a one for each bit that a register can hold.
func registerMask(d *declaration) uint64 { return choose(d.element == "pred", 1, 1<<(8*d.size)-1) }

// parts returns the elements of operand i if it is a vector, and otherwise the operand alone.
func (t *thread) parts(i int) (parts [][]token) {
	operand := t.current.operands[i]
	if operand[0].text != "{" {
		return [][]token{operand}
	}
	for i := 1; i < len(operand); i += 2 {
		parts = append(parts, operand[i:i+1])
	}
	return parts
}

// setResult writes to the current instruction's destination register.
func (t *thread) setResult(n uint64) { t.assign(t.current.operands[0][0], n) }

func (t *thread) assign(name token, n uint64) {
	if d := t.current.scope.lookup(name); d != nil {
		t.registers[declaredName{d, name.text}] = n & registerMask(d)
	}
}

// extend truncates n to a type, and sign-extends it if the type is signed.
func extend(n uint64, element string) uint64 {
	shift := 64 - max(8*typeSizes[element], 1)
	return choose(element[0] == 's', uint64(int64(n<<shift)>>shift), n<<shift>>shift)
}

func (t *thread) load(address uint64, element string) uint64 {
	if address >= RemoteStart {
		return extend(t.Remote(address, typeSizes[element], false), element)
	}
	var word [8]byte
	copy(word[:], t.Memory[address:][:typeSizes[element]])
	return extend(binary.LittleEndian.Uint64(word[:]), element)
}

func (t *thread) store(address uint64, element string, n uint64) {
	if address >= RemoteStart {
		t.Remote(address, typeSizes[element], true)
		return
	}
	copy(t.Memory[address:][:typeSizes[element]], binary.LittleEndian.AppendUint64(nil, n))
}

// execute runs the current instruction, which is neither control flow nor synchronisation.
func (t *thread) execute() {
	s := t.current
	element := s.modifiers[len(s.modifiers)-1]
	size := uint64(typeSizes[element])
	switch {
	case s.op == "ld":
		address := t.operand(1)
		for i, part := range t.parts(0) {
			t.assign(part[0], t.load(address+uint64(i)*size, element))
		}
	case s.op == "st":
		for i, part := range t.parts(1) {
			t.store(t.operand(0)+uint64(i)*size, element, t.value(part))
		}
	case s.op == "atom" && t.has("add"):
		address := t.operand(1)
		old := t.load(address, element)
		t.store(address, element, old+t.operand(2))
		t.setResult(old)
	case s.op == "red" && t.has("add"):
		t.store(t.operand(0), element, t.load(t.operand(0), element)+t.operand(1))
	case s.op == "red" && t.has("max"):
		t.store(t.operand(0), element, max(t.load(t.operand(0), element), t.operand(1)))
	case s.op == "activemask":
		t.setResult(1 << (t.index % 32))
	case s.op == "mov" && len(t.parts(0)) == 2:
		n := t.operand(1)
		t.assign(t.parts(0)[0][0], n)
		t.assign(t.parts(0)[1][0], n>>(4*size))
	case s.op == "mov" && len(t.parts(1)) == 2:
		t.setResult(t.value(t.parts(1)[0]) | t.value(t.parts(1)[1])<<(4*size))
	default:
		var in [4]uint64
		for i := range s.operands[1:] {
			in[i] = t.operand(i + 1)
		}
		t.setResult(t.compute(element, extend(in[0], element), extend(in[1], element), in[2], in[3]))
	}
}

// compute returns the result of the current arithmetic instruction, whose type is element and whose inputs are a to d.
func (t *thread) compute(element string, a, b, c, d uint64) uint64 {
	width := uint64(8 * typeSizes[element])
	less := a < b
	if element[0] == 's' {
		less = int64(a) < int64(b)
	}
	signed := element[0] == 's'
	switch op := t.current.op; op {
	case "mov", "cvta":
		return a
	case "cvt":
		return extend(a, t.current.modifiers[0])
	case "setp":
		return fromBool(compare(t.current.modifiers[0], a == b, less) && (!t.has("and") || c != 0))
	case "add":
		return a + b
	case "sub":
		return a - b
	case "neg":
		return -a
	case "abs":
		return choose(int64(a) < 0, -a, a)
	case "mul", "mad":
		return choose(t.has("hi"), highHalf(a, b, width, signed), a*b) + c
	case "div", "rem":
		if b == 0 {
			return t.Rand.Uint64()
		}
		quotient := choose(signed, uint64(int64(a)/int64(b)), a/b)
		return choose(op == "div", quotient, a-quotient*b)
	case "min":
		return choose(less, a, b)
	case "max":
		return choose(less, b, a)
	case "selp":
		return choose(c != 0, a, b)
	case "and":
		return a & b
	case "or":
		return a | b
	case "xor":
		return a ^ b
	case "not":
		return ^a
	case "shl":
		return a << uint32(t.operand(2))
	case "shr":
		return choose(signed, uint64(int64(a)>>uint32(t.operand(2))), a>>uint32(t.operand(2)))
	case "shf":
		return choose(t.has("l"), (b<<32|a)<<(c%32)>>32, (b<<32|a)>>(c%32))
	case "bfe":
		field := a >> b << (64 - c)
		return choose(signed, uint64(int64(field)>>(64-c)), field>>(64-c))
	case "bfi":
		field := uint64(1<<d-1) << c
		return b&^field | a<<c&field
	case "popc":
		return uint64(bits.OnesCount64(a))
	case "clz":
		return width - uint64(bits.Len64(a))
	case "lop3":
		if d == 0x40 {
			return a & b &^ c
		}
	}
	panic(fmt.Sprint("cannot simulate ", t.current.op, t.current.modifiers))
}

func compare(operator string, equal, less bool) bool {
	switch operator {
	case "eq":
		return equal
	case "ne":
		return !equal
	case "lt":
		return less
	case "ge":
		return !less
	case "le":
		return less || equal
	case "gt":
		return !less && !equal
	}
	panic("cannot simulate the comparison " + operator)
}

// highHalf returns the upper half of the product of two numbers of that width, which have been extended to 64 bits.
func highHalf(a, b, width uint64, signed bool) uint64 {
	if width < 64 {
		return a * b >> width
	}
	high, _ := bits.Mul64(a, b)
	return high - choose(signed && int64(a) < 0, b, 0) - choose(signed && int64(b) < 0, a, 0)
}
