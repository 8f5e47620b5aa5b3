package ptx

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// This file finds the ranges of the values in lifted code, for fold.go.

// A valueRange bounds the bits of a register of 32 or 64 bits, taken as a signed integer, or a predicate, taken as 0 or 1.
// Only a range within that of an int32 is ever kept, so arithmetic on ranges cannot overflow.
type valueRange struct{ lo, hi int64 }

func exactly(n int64) valueRange { return valueRange{n, n} }

func truth(holds bool) valueRange {
	if holds {
		return exactly(1)
	}
	return exactly(0)
}

func (r valueRange) isExact() bool   { return r.lo == r.hi }
func (r valueRange) fitsInt32() bool { return r.lo >= math.MinInt32 && r.hi <= math.MaxInt32 }

func (r valueRange) join(s valueRange) valueRange {
	return valueRange{min(r.lo, s.lo), max(r.hi, s.hi)}
}
func (r valueRange) plus(s valueRange) valueRange { return valueRange{r.lo + s.lo, r.hi + s.hi} }

func (r valueRange) times(s valueRange) valueRange {
	corners := []int64{r.lo * s.lo, r.lo * s.hi, r.hi * s.lo, r.hi * s.hi}
	return valueRange{slices.Min(corners), slices.Max(corners)}
}

// knownValues holds the range of each register or asm input that has one, at some point of the code. It is nil if no
// thread gets there.
type knownValues map[string]valueRange

// merge makes v hold for the threads that arrive with other too, and reports whether that changed it. If widen is set, a
// range that would grow is forgotten instead, which bounds the number of changes round a loop.
func (v knownValues) merge(other knownValues, widen bool) (changed bool) {
	for name, old := range v {
		arriving, known := other[name]
		joined := old.join(arriving)
		switch {
		case known && joined == old:
			continue
		case known && !widen:
			v[name] = joined
		default:
			delete(v, name)
		}
		changed = true
	}
	return changed
}

// guardOf reports whether an instruction may run, and whether it may be skipped.
func (v knownValues) guardOf(in *instruction) (mayRun, maySkip bool) {
	if in.guard == "" {
		return true, false
	}
	r, known := v[in.guard]
	if !known || !r.isExact() {
		return true, true
	}
	runs := (r.lo != 0) != in.negated
	return runs, !runs
}

// step updates v for an instruction.
func (v knownValues) step(in *instruction) {
	mayRun, maySkip := v.guardOf(in)
	if !mayRun {
		return
	}
	result, known := v.evaluate(in)
	for _, register := range in.writes {
		if known && !maySkip {
			v[register] = result
		} else {
			delete(v, register)
		}
	}
}

// evaluate returns the range of an instruction's only result, and false if it has none.
func (v knownValues) evaluate(in *instruction) (result valueRange, known bool) {
	if in.class != pure && in.op != "mov" || len(in.writes) != 1 || in.operands[0] != in.writes[0] || len(in.modifiers) == 0 {
		return result, false
	}
	last := len(in.modifiers) - 1
	element := in.modifiers[last]
	var sources []valueRange
	for _, operand := range in.operands[1:] {
		r, known := v.operand(operand, element)
		if !known {
			return result, false
		}
		sources = append(sources, r)
	}

	op := strings.Join(append([]string{in.op}, in.modifiers[:last]...), ".")
	switch {
	case op == "mov" && len(sources) == 1 && oneOf(element, "pred", "f32"):
		return sources[0], true
	case element == "pred":
		return evaluateLogic(op, sources)
	case element == "f32" || op == "cvt.rn.f32":
		return evaluateFloat(op+"."+element, sources)
	case oneOf(element, "s32", "u32", "b32", "s64", "u64", "b64"):
		result, known = evaluateInteger(op, element[0] == 's', sources)
		return result, known && result.fitsInt32()
	}
	return result, false
}

// operand returns the range of a register, an asm input or a literal, in an instruction of that type.
func (v knownValues) operand(text, element string) (valueRange, bool) {
	if r, known := v[text]; known {
		return r, true
	}
	if digits, isFloat := strings.CutPrefix(text, "0f"); isFloat {
		bits, err := strconv.ParseUint(digits, 16, 32)
		return exactly(int64(int32(bits))), err == nil && element == "f32"
	}
	n, err := strconv.ParseInt(text, 0, 32)
	if element == "pred" {
		return truth(n != 0), err == nil
	}
	return exactly(n), err == nil && element != "f32"
}

func evaluateLogic(op string, x []valueRange) (valueRange, bool) {
	switch {
	case op == "not" && len(x) == 1:
		return valueRange{1 - x[0].hi, 1 - x[0].lo}, true
	case op == "and" && len(x) == 2:
		return valueRange{x[0].lo & x[1].lo, x[0].hi & x[1].hi}, true
	case op == "or" && len(x) == 2:
		return valueRange{x[0].lo | x[1].lo, x[0].hi | x[1].hi}, true
	}
	return valueRange{}, false
}

// evaluateFloat computes the correctly rounded operations that take a GPU many instructions, and the conversion that
// often leads to them. The assembler does not fold those.
func evaluateFloat(opcode string, x []valueRange) (valueRange, bool) {
	if len(x) == 0 || slices.ContainsFunc(x, func(r valueRange) bool { return !r.isExact() }) {
		return valueRange{}, false
	}
	float := func(i int) float32 { return math.Float32frombits(uint32(x[i].lo)) }
	var result float32
	switch {
	case opcode == "cvt.rn.f32.s32":
		result = float32(x[0].lo)
	case opcode == "div.rn.f32" && len(x) == 2:
		result = float(0) / float(1)
	case opcode == "rcp.rn.f32":
		result = 1 / float(0)
	case opcode == "sqrt.rn.f32":
		result = float32(math.Sqrt(float64(float(0))))
	default:
		return valueRange{}, false
	}
	// The bits of a NaN differ between processors.
	return exactly(int64(int32(math.Float32bits(result)))), !math.IsNaN(float64(result))
}

// evaluateInteger returns the range of an integer operation, which may exceed that of an int32. The op includes all its
// modifiers but the type.
func evaluateInteger(op string, signed bool, x []valueRange) (valueRange, bool) {
	// The operands that an operation lacks are zero.
	x = append(x, valueRange{}, valueRange{}, valueRange{})
	a := x[0]
	b := x[1]
	c := x[2]
	natural := a.lo >= 0 && b.lo >= 0
	// If no operand is negative, the signed and the unsigned form of an operation agree.
	asSigned := signed || natural
	isShift := b.isExact() && b.lo >= 0 && b.lo < 32
	switch op {
	case "mov":
		return a, true
	case "cvt.s32", "cvt.u32", "cvt.s64", "cvt.u64":
		return a, natural
	case "add":
		return a.plus(b), true
	case "sub":
		return a.plus(valueRange{-b.hi, -b.lo}), true
	case "neg":
		return valueRange{-a.hi, -a.lo}, true
	case "not":
		return valueRange{^a.hi, ^a.lo}, true
	case "mul.lo":
		return a.times(b), true
	case "mul.wide":
		return a.times(b), asSigned
	case "mad.lo":
		return a.times(b).plus(c), true
	case "min":
		return valueRange{min(a.lo, b.lo), min(a.hi, b.hi)}, asSigned
	case "max":
		return valueRange{max(a.lo, b.lo), max(a.hi, b.hi)}, asSigned
	case "shl":
		return a.times(exactly(1 << (b.lo & 31))), isShift
	case "shr":
		return valueRange{a.lo >> (b.lo & 31), a.hi >> (b.lo & 31)}, isShift && asSigned
	case "div":
		return valueRange{a.lo / max(b.hi, 1), a.hi / max(b.lo, 1)}, natural && b.lo > 0
	case "and":
		if a.isExact() && b.isExact() {
			return exactly(a.lo & b.lo), true
		}
		return valueRange{0, min(a.hi, b.hi)}, natural
	case "selp":
		if !c.isExact() {
			return a.join(b), true
		} else if c.lo == 0 {
			return b, true
		}
		return a, true
	}
	if comparison, ok := strings.CutPrefix(op, "setp."); ok && (asSigned || oneOf(comparison, "eq", "ne")) {
		return compareRanges(comparison, a, b)
	}
	return valueRange{}, false
}

// compareRanges returns the result of a signed comparison, and false if it differs within the ranges.
func compareRanges(comparison string, a, b valueRange) (valueRange, bool) {
	switch comparison {
	case "lt":
		return truth(a.hi < b.lo), a.hi < b.lo || a.lo >= b.hi
	case "le":
		return compareRanges("lt", a, b.plus(exactly(1)))
	case "gt":
		return compareRanges("lt", b, a)
	case "ge":
		return compareRanges("le", b, a)
	case "eq", "ne":
		disjoint := a.hi < b.lo || b.hi < a.lo
		return truth(disjoint == (comparison == "ne")), disjoint || (a.isExact() && a == b)
	}
	return valueRange{}, false
}

// An inference holds what is known at each label of some code. A label that no thread reaches is absent.
type inference struct {
	inputs  knownValues
	atLabel map[string]knownValues
}

// infer propagates the ranges of the asm inputs through code, until they hold on every path. It gives up, and returns
// nil, if that takes too long.
func infer(code []instruction, inputs knownValues) *inference {
	const maxPasses = 16
	f := &inference{inputs: inputs, atLabel: map[string]knownValues{}}
	for range maxPasses {
		if changed := f.walk(code, func(int, knownValues) {}); !changed {
			return f
		}
	}
	return nil
}

// walk calls visit for each instruction that a thread may reach, in order, with the values before it. It reports whether
// a backward branch has changed what is known at a label, in which case those values may not hold.
func (f *inference) walk(code []instruction, visit func(i int, before knownValues)) (changed bool) {
	passed := map[string]bool{}
	arrive := func(label string, v knownValues) {
		if f.atLabel[label] == nil {
			f.atLabel[label] = maps.Clone(v)
		} else if !f.atLabel[label].merge(v, passed[label]) {
			return
		}
		changed = changed || passed[label]
	}

	v := maps.Clone(f.inputs)
	for i := range code {
		in := &code[i]
		if in.label != "" {
			if v != nil {
				arrive(in.label, v)
			}
			v = maps.Clone(f.atLabel[in.label])
			passed[in.label] = true
		}
		if v == nil {
			continue
		}
		visit(i, v)
		mayRun, maySkip := v.guardOf(in)
		v.step(in)
		if in.op == "bra" && mayRun {
			arrive(in.operands[0], v)
			if !maySkip {
				v = nil
			}
		}
	}
	return changed
}
