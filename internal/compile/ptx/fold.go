package ptx

import (
	"fmt"
	"maps"
	"slices"
)

// This file simplifies lifted code once some of its arguments are constants. The assembler propagates constants too, but
// it keeps a loop whose count has become known, a bounds check that the thread's index cannot fail, and a division.

// These limits, in instructions, keep the time to fold short, and the result within the instruction cache.
const (
	maxFoldedCode   = 3000
	maxUnrolledLoop = 400
	maxGrowth       = 800
	// maxLoopsTried is the most loops of one kernel that are examined, and maxUnrolledTurns is the most copies of one.
	maxLoopsTried    = 16
	maxUnrolledTurns = 16
)

// fold removes the branches whose direction is known, and unrolls the short loops whose count is. It reports whether it
// has unrolled any.
func (l *lifter) fold() (unrolled bool) {
	if len(l.code) > maxFoldedCode {
		return false
	}
	flow, err := newFlowGraph(l.code)
	if err != nil {
		return false // Lift finds the same error again.
	}
	flow.pinRounding()
	if f := infer(l.code, l.inputValues); f != nil {
		l.code = f.simplify(l.code)
	}

	limit := len(l.code) + maxGrowth
	tried := map[string]bool{}
	for range maxLoopsTried {
		head, tail, found := firstLoop(l.code, tried)
		if !found {
			break
		}
		tried[l.code[head].label] = true
		turns := min(maxUnrolledTurns, min(maxUnrolledLoop, limit-len(l.code))/(tail-head+1))
		if turns <= 0 {
			continue
		}
		peeled, rest := l.peel(head, tail, turns)
		if f := infer(peeled, l.inputValues); f != nil && f.atLabel[rest] == nil {
			l.code = f.simplify(peeled)
			unrolled = true
		}
	}
	return unrolled
}

// mayFuse reports whether an instruction is a mul that the assembler may fuse with the sums that read it. It does so even
// across basic blocks, but not if the product has another use, or shares its register with another value.
func (g *flowGraph) mayFuse(in *instruction) bool {
	if in.op != "mul" || !in.isFusible() || len(in.writes) != 1 || len(g.writers[in.writes[0]]) > 1 {
		return false
	}
	return !slices.ContainsFunc(g.readers[in.writes[0]], func(i int) bool { return !oneOf(g.code[i].op, "add", "sub", "neg") })
}

// pinRounding rounds each product that the assembler could not fuse in the kernel, since it might once code has been removed.
func (g *flowGraph) pinRounding() {
	for i := range g.code {
		if in := &g.code[i]; in.op == "mul" && in.isFusible() && !g.mayFuse(in) {
			in.modifiers = slices.Concat([]string{"rn"}, in.modifiers)
		}
	}
}

// foldableFields returns the fields of the arguments that the code reads, except for those that, as constants, could
// change a result. Given a constant factor of a mul that may be fused, the assembler would round that product, or fuse
// another in its place. Given a constant operand of an approximate instruction, it would compute the function itself,
// and not as the hardware does.
func (l *lifter) foldableFields(g *flowGraph) []int {
	if len(g.code) > maxFoldedCode {
		return nil
	}
	isParameter := func(in *instruction) bool { return in.op == "mov" && l.fieldsOf[in.operands[1]] != nil }
	neverConstant := g.dependents(g.filter(func(in *instruction) bool {
		return in.class != pure || in.op == "ld"
	}), func(int) bool { return false })

	fields := maps.Clone(l.readFields)
	for _, load := range g.filter(isParameter) {
		seen := map[int]bool{}
		for todo := []int{load}; len(todo) > 0; todo = todo[1:] {
			in := &g.code[todo[0]]
			if g.mayFuse(in) || in.has("approx", "full") {
				for _, field := range l.fieldsOf[g.code[load].operands[1]] {
					delete(fields, field)
				}
			}
			if !seen[todo[0]] && !neverConstant[todo[0]] {
				for _, register := range in.writes {
					todo = append(todo, g.readers[register]...)
				}
			}
			seen[todo[0]] = true
		}
	}
	return slices.Sorted(maps.Keys(fields))
}

// firstLoop returns the first label, among those not yet tried, that a later instruction branches to, and the last such
// branch.
func firstLoop(code []instruction, tried map[string]bool) (head, tail int, found bool) {
	lastBranchTo := map[string]int{}
	for i, in := range code {
		if in.op == "bra" {
			lastBranchTo[in.operands[0]] = i
		}
	}
	for i, in := range code {
		if in.label != "" && !tried[in.label] && lastBranchTo[in.label] > i {
			return i, lastBranchTo[in.label], true
		}
	}
	return 0, 0, false
}

// peel returns l.code with that many copies of the loop from head to tail in front of the loop itself, whose new label it
// also returns. Each copy's branches to the head go to the next copy, so the code does the same whatever the loop's count.
func (l *lifter) peel(head, tail, turns int) (code []instruction, rest string) {
	loop := l.code[head : tail+1]
	after := l.newName("L")
	code = slices.Clone(l.code[:head])
	label := loop[0].label
	for turn := 0; turn <= turns; turn++ {
		code = append(code, instruction{label: label})
		isCopy := turn < turns
		renamed := map[string]string{}
		if isCopy {
			for _, in := range loop {
				if in.label != "" {
					renamed[in.label] = l.newName("L")
				}
			}
			label = renamed[loop[0].label]
		}
		renamed[loop[0].label] = label

		for i, in := range loop[1:] {
			if name := renamed[in.label]; name != "" {
				in.label = name
			} else if in.op == "bra" && renamed[in.operands[0]] != "" {
				in.operands = []string{renamed[in.operands[0]]}
			}
			// A copy is no loop, so it drops the loop's own pragma.
			if !isCopy || i > 0 || in.op != ".pragma" {
				code = append(code, in)
			}
		}
		code = append(code, instruction{op: "bra", operands: []string{after}, class: sideEffect})
	}
	return slices.Concat(code, []instruction{{label: after}}, l.code[tail+1:]), label
}

// simplify returns the code that threads may run, without the guards that are known, and with the results of the
// operations on constant floats.
func (f *inference) simplify(code []instruction) (simple []instruction) {
	exit := len(code) - 1
	f.walk(code[:exit], func(i int, v knownValues) {
		in := code[i]
		mayRun, maySkip := v.guardOf(&in)
		if !mayRun {
			return
		}
		if !maySkip && in.guard != "" {
			in.reads = in.reads[1:]
			in.guard = ""
			in.negated = false
		}
		if result, known := v.evaluate(&in); known && oneOf(in.op, "div", "rcp", "sqrt") && in.has("f32") {
			in.op = "mov"
			in.modifiers = []string{"f32"}
			in.operands = []string{in.operands[0], fmt.Sprintf("0f%08X", uint32(result.lo))}
		}
		simple = append(simple, in)
	})
	return append(simple, code[exit])
}
