package ptx

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// addInstruction appends an instruction that is not control flow, or refuses it if it is not known to be safe.
// It rewrites the operands to use the task's indices and memory. The argument in has the opcode and guard of s.
func (l *lifter) addInstruction(f *frame, s *statement, in instruction) error {
	var err error
	in.class, err = classify(&in)
	if err != nil {
		return err
	}
	usesParamAddress := in.has("param::entry") || (in.op == "cvta" && in.space() == "param")
	if f.caller != nil && usesParamAddress {
		return errors.New("it passes the address of a parameter to a function")
	}
	if in.class == barrier || in.class == collective {
		// The analysis in sync.go sees only branches, not guards, as ways for a thread to skip synchronisation.
		endGuard := l.guardToBranch(&in)
		defer endGuard()
	}
	if l.isKernelParamLoad(s) {
		return l.addParamLoad(f, s, in)
	}

	plainBarrier := oneOf(in.op, "bar", "barrier") && !in.has("red")
	hasResult := in.class != sideEffect && !plainBarrier
	for i, operand := range s.operands {
		registers := &in.reads
		if i == 0 && hasResult && operand[0].text != "[" {
			registers = &in.writes
		}
		in.operands[i], err = l.rewriteOperand(f, s, &in, operand, registers)
		if err != nil {
			return err
		}
	}
	if in.class == barrier {
		if err := l.normalizeBarrier(&in); err != nil {
			return err
		}
	}
	rewriteStateSpace(f, &in, l.constantLoads[s])
	l.code = append(l.code, in)
	return nil
}

// loadsReadOnlyMemory reports whether an instruction loads from memory that cannot change while the kernel runs.
func loadsReadOnlyMemory(f *frame, in *instruction) bool {
	if in.op != "ld" {
		return in.op == "ldu"
	}
	// The other .param variables are the arguments and results of calls, which have been renamed to local1 and so on.
	fromKernelParam := in.space() == "param" && f.caller == nil && !strings.Contains(in.String(), "[local")
	return in.has("nc") || in.space() == "const" || fromKernelParam
}

// rewriteStateSpace changes an instruction's state space to the one that its memory is in after lifting. Constant
// variables are read through their global addresses, the kernel's parameters through the generic address of the task's
// arguments, and the parameters of inlined calls from local memory. A non-coherent load stays so only if isConstant is set.
func rewriteStateSpace(f *frame, in *instruction, isConstant bool) {
	readOnlyLoad := loadsReadOnlyMemory(f, in)
	if readOnlyLoad {
		in.op = "ld"
		in.class = pure
	}
	if !isConstant {
		// Memory that is read-only during one kernel may change during a worker, which runs other tasks too.
		in.modifiers = slices.DeleteFunc(slices.Clone(in.modifiers), func(m string) bool { return m == "nc" })
	}

	switch in.space() {
	case "const":
		if in.op == "ld" {
			in.setSpace("global", "nc")
		} else {
			in.setSpace("global")
		}
	case "param":
		switch {
		case in.op == "cvta" && f.caller == nil:
			// The address is generic already.
			in.op = "mov"
			in.modifiers = []string{"u64"}
		case readOnlyLoad:
			in.setSpace()
		default:
			in.setSpace("local")
		}
	}
}

// rewriteOperand returns the text of an operand with its new names, and appends the registers that it uses to registers.
// It changes the class of in from pure to varying if the operand differs between threads.
func (l *lifter) rewriteOperand(f *frame, s *statement, in *instruction, tokens []token, registers *[]string) (string, error) {
	var out strings.Builder
	for i := 0; i < len(tokens); i++ {
		text := tokens[i].text
		d := s.scope.lookup(tokens[i])
		varies := false
		switch {
		case d == nil && oneOf(text, "%tid", "%ntid", "%ctaid", "%nctaid"):
			i++
			hasAxis := i < len(tokens) && oneOf(tokens[i].text, ".x", ".y", ".z")
			wrongWidth := in.op == "mov" && !in.has("u32", "s32", "b32")
			if !hasAxis || wrongWidth {
				return "", l.operandError(s)
			}
			if text == "%ntid" && len(in.writes) == 1 {
				l.blockSizeRegisters[in.writes[0]] = true
			}
			text, varies = l.indexInput(text, int(tokens[i].text[1]-'x'))
		case d == nil && oneOf(text, safeSpecialRegisters...):
			// An asm statement writes a literal % as %%.
			text = "%" + text
			varies = true
		case d == nil && isName(text):
			if !oneOf(text, "_", "WARP_SZ") {
				return "", unsafeError(text)
			}
		case d == nil:
			punctuation := strings.ContainsAny(text[:1], "[]{}(),+-*!|~<>")
			if !isDirective(text) && !isDigit(text[0]) && !punctuation {
				return "", l.operandError(s)
			}
		case d.space == "reg" && !d.array:
			text = l.rename(f, d, text)
			*registers = append(*registers, text)
		case oneOf(d.space, "local", "param") && !l.isKernelParam(d):
			text = l.rename(f, d, text)
		default:
			return l.rewriteAddress(s, in, tokens, d)
		}
		if varies && in.class == pure {
			in.class = varying
		}
		out.WriteString(text)
	}
	return out.String(), nil
}

// splitAddress parses an operand of the form name, name+N, [name] or [name+N], and returns N.
// For any other form, ok is false.
func splitAddress(tokens []token) (offset int, bracketed, ok bool) {
	bracketed = tokens[0].text == "[" && len(tokens) > 2
	if bracketed {
		tokens = tokens[1 : len(tokens)-1]
	}
	if len(tokens) == 1 {
		return 0, bracketed, true
	}
	var rest strings.Builder
	for _, t := range tokens[1:] {
		rest.WriteString(t.text)
	}
	n, err := strconv.ParseInt(strings.TrimPrefix(rest.String(), "+"), 0, 32)
	return int(n), bracketed, err == nil
}

// rewriteAddress returns the text of an operand that refers to d, which is a kernel parameter or a variable in shared,
// global or constant memory.
func (l *lifter) rewriteAddress(s *statement, in *instruction, tokens []token, d *declaration) (string, error) {
	switch {
	case d.space == "func" && l.module.Kernel(d.name) != nil:
		return "", errors.New("it uses the device runtime to launch a kernel, or takes a kernel's address")
	case d.space == "func":
		return "", errors.New("it takes the address of a function")
	case d.element != "" && typeSizes[d.element] == 0:
		return "", unsafeError("tex " + d.name)
	}

	// Only shared memory has 4-byte addresses, and only instructions for that state space can access it by name.
	offset, bracketed, ok := splitAddress(tokens)
	size := 8
	switch {
	case bracketed && d.space == "shared":
		size = 4
		ok = ok && in.space() == "shared"
	case !bracketed && in.has("u32", "s32", "b32"):
		size = 4
		ok = ok && d.space == "shared"
	}
	if !ok {
		return "", l.operandError(s)
	}

	base, err := l.addressExpression(d)
	if err != nil {
		return "", err
	}
	if bracketed {
		return fmt.Sprintf("[%s+%d]", l.input(size, "%s", base), offset), nil
	}
	return l.input(size, "%s + %d", base, offset), nil
}

// addressExpression returns a C++ expression for the address of a variable or a kernel parameter in a worker.
// On a variable's first use it reserves the variable's shared memory, or the argument that holds its address.
func (l *lifter) addressExpression(d *declaration) (string, error) {
	if text, ok := d.stringLiteral(); ok {
		return "__cvta_generic_to_global(" + quoteC(text) + ")", nil
	}
	switch {
	case d.space == "shared" && d.extern:
		l.dynamicSharedAlign = max(l.dynamicSharedAlign, d.align, workerSharedAlign)
		return "dynamic", nil
	case d.space == "shared":
		return fmt.Sprint("shared + ", l.staticShared.add(d)), nil
	case d.space == "param" && d.align > argWordBytes:
		return "", errors.New("it takes the address of a parameter that is aligned to more than 8 bytes")
	case d.space == "param":
		return fmt.Sprint("(const char*)c.args_ + ", l.params.offsets[d]), nil
	case d.extern || d.depth > 0:
		return "", fmt.Errorf("it uses %.80s, which is not one of its module's variables", d.name)
	case l.holdsConstAddress(d, map[*declaration]bool{}):
		return "", fmt.Errorf("it uses %.80s, which holds an address in constant memory", d.name)
	}
	return fmt.Sprintf("c.args_[%d]", l.firstVariableWord()+intern(&l.variables, d.name)), nil
}

// holdsConstAddress reports whether a variable's initial value leads, directly or through other variables, to an address
// in the constant state space. Only ld.const can use such an address, and lifting replaces every ld.const.
func (l *lifter) holdsConstAddress(d *declaration, seen map[*declaration]bool) bool {
	seen[d] = true
	for i, t := range d.initializerNames {
		target := l.module.scope.names[t.text]
		if target == nil {
			continue
		}
		generic := i > 0 && d.initializerNames[i-1].text == "generic"
		if target.space == "const" && !generic {
			return true
		}
		if !seen[target] && l.holdsConstAddress(target, seen) {
			return true
		}
	}
	return false
}

// cIntegerTypes names the C integer type of each size in bytes.
var cIntegerTypes = map[int]string{1: "char", 2: "short", 4: "int", 8: "long long"}

// isKernelParamLoad reports whether s has the form `ld destination, [param...]` for a parameter of the kernel.
func (l *lifter) isKernelParamLoad(s *statement) bool {
	if s.op != "ld" || len(s.operands) != 2 || len(s.operands[1]) < 2 {
		return false
	}
	return l.isKernelParam(s.scope.lookup(s.operands[1][1]))
}

// addParamLoad turns a load of a kernel parameter into one mov per destination register, from the task's arguments.
func (l *lifter) addParamLoad(f *frame, s *statement, in instruction) error {
	offset, bracketed, ok := splitAddress(s.operands[1])
	if !ok || !bracketed || in.space() != "param" {
		return l.operandError(s)
	}
	offset += l.params.offsets[s.scope.lookup(s.operands[1][1])]

	element := in.modifiers[len(in.modifiers)-1]
	size := typeSizes[element]
	sign := "unsigned"
	if element[0] == 's' {
		sign = "signed"
	}

	// The destination is one register or a vector such as {a, _, b, c}, in which _ discards an element.
	for _, t := range s.operands[0] {
		if oneOf(t.text, "{", ",", "}") {
			continue
		}
		if t.text != "_" {
			d := s.scope.lookup(t)
			scalarRegister := d != nil && d.space == "reg" && d.vector == "" && inputFormats[d.size] != ""
			withinParams := offset >= 0 && offset+size <= l.params.size
			if !scalarRegister || !withinParams || cIntegerTypes[size] == "" || offset%size != 0 {
				return l.operandError(s)
			}
			value := l.input(d.size, "(%s %s)(%s)", sign, cIntegerTypes[size], l.argument(offset, size))
			l.fieldsOf[value] = []int{offset / fieldBytes, (offset + size - 1) / fieldBytes}
			if r, known := l.knownArgument(offset, size); known && d.size == size {
				l.inputValues[value] = r
			}
			register := l.rename(f, d, t.text)
			l.code = append(l.code, instruction{
				guard:     in.guard,
				negated:   in.negated,
				op:        "mov",
				modifiers: []string{fmt.Sprint("b", 8*d.size)},
				operands:  []string{register, value},
				class:     pure,
				reads:     in.reads,
				writes:    []string{register},
			})
		}
		offset += size
	}
	return nil
}
