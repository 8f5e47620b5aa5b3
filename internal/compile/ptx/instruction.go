package ptx

import (
	"slices"
	"strings"
)

// An instruction is one line of lifted code, which may be a label. Unlike in a statement, every name is unique in the
// whole kernel, and the operands are written as they will appear in the asm statement.
type instruction struct {
	// label is empty unless the line is a label, in which case nothing else is set.
	label string

	// guard is the predicate p of @p, or empty. negated is set for @!p.
	guard     string
	negated   bool
	op        string
	modifiers []string
	operands  []string

	class class
	// reads and writes list registers. The guard is among the reads.
	reads, writes []string
}

// has reports whether the instruction has any of the given modifiers.
func (in *instruction) has(modifiers ...string) bool { return hasModifier(in.modifiers, modifiers) }

func hasModifier(modifiers, wanted []string) bool {
	return slices.ContainsFunc(modifiers, func(m string) bool { return oneOf(m, wanted...) })
}

// isFusible reports whether the assembler may fuse the instruction into a multiply-add, if it is a mul, an add or a sub.
func (in *instruction) isFusible() bool {
	return in.has("f16", "f16x2", "bf16", "bf16x2", "f32", "f64") && !in.has("rn", "rz", "rm", "rp")
}

// opcode returns the op with its modifiers, such as ld.global.f32.
func (in *instruction) opcode() string {
	return strings.Join(append([]string{in.op}, in.modifiers...), ".")
}

// space returns the first state space among the modifiers, or "" if there is none.
func (in *instruction) space() string { return spaceAmong(in.modifiers) }

func spaceAmong(modifiers []string) string {
	for _, m := range modifiers {
		if space, _, _ := strings.Cut(m, "::"); oneOf(space, "global", "shared", "local", "const", "param") {
			return space
		}
	}
	return ""
}

// setSpace replaces the state space with the given modifiers. With none, the instruction uses generic addressing.
func (in *instruction) setSpace(modifiers ...string) {
	i := slices.IndexFunc(in.modifiers, func(m string) bool { return strings.HasPrefix(m, in.space()) })
	in.modifiers = slices.Concat(in.modifiers[:i], modifiers, in.modifiers[i+1:])
}

// memberMask returns the operand of a warp collective that names the lanes taking part.
func (in *instruction) memberMask() string { return in.operands[len(in.operands)-1] }

// String returns the instruction as PTX.
func (in *instruction) String() string {
	if in.label != "" {
		return in.label + ":"
	}
	unguarded := strings.TrimSpace(in.opcode() + " " + strings.Join(in.operands, ", "))
	return guardText(in.guard, in.negated) + unguarded + ";"
}

var noUnrollPragma = instruction{op: ".pragma", operands: []string{`"nounroll"`}, class: sideEffect}
