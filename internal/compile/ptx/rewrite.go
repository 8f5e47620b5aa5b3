package ptx

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// An edit replaces the module's text from start to end.
type edit struct {
	start, end int
	text       string
}

func insertion(pos int, text string) edit { return edit{pos, pos, text} }

// applyEdits returns the module's text with the edits made. They must not overlap. Insertions at the same position
// keep their order.
func (m *Module) applyEdits(edits []edit) string {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	copied := 0
	for _, e := range edits {
		out.WriteString(m.text[copied:e.start])
		out.WriteString(e.text)
		copied = e.end
	}
	return out.String() + m.text[copied:]
}

// Prefixed returns the name that Renamed gives to a symbol.
func Prefixed(prefix, symbol string) string {
	// PTX allows % only as the first character of a name.
	if rest, found := strings.CutPrefix(symbol, "%"); found {
		return "%" + prefix + rest
	}
	return prefix + symbol
}

// Renamed returns the module's text with a prefix on every symbol that it defines, and with its kernels marked .visible,
// so that it can be linked with any other module.
func (m *Module) Renamed(prefix string) string {
	var edits []edit
	renameIfDefined := func(t token, d *declaration) {
		if d != nil && (!d.extern || m.functions[d.name] != nil) {
			edits = append(edits, edit{t.pos, t.end(), Prefixed(prefix, t.text)})
		}
	}
	for _, t := range m.mentions {
		renameIfDefined(t, m.scope.names[t.text])
	}
	for _, f := range m.functions {
		m.visitFileScopeUses(f, renameIfDefined)
	}
	for _, linkage := range m.entryLinkages {
		edits = append(edits, edit{linkage.pos, linkage.end(), ".visible "})
	}
	return m.applyEdits(edits)
}

// MaxReleasingBlocks is the size of the largest grid that lets the next kernel start before it has ended. Each block that
// does so takes about twice as long to start, and a larger grid leaves the next kernel no room until it is nearly done.
const MaxReleasingBlocks = 2048

var dependentPrologue = fmt.Sprintf(`
{
  .reg .pred few;
  .reg .b32 x, y, z;
  .reg .b64 blocks;
  mov.u32 x, %%nctaid.x;
  mov.u32 y, %%nctaid.y;
  mov.u32 z, %%nctaid.z;
  mul.lo.u32 y, y, z;
  mul.wide.u32 blocks, x, y;
  setp.le.u64 few, blocks, %d;
  griddepcontrol.wait;
  @few griddepcontrol.launch_dependents;
}
`, MaxReleasingBlocks)

// WithDependentLaunch returns the module's text with every kernel made ready for programmatic dependent launch. Each
// kernel waits for the kernels before it, and then allows the next kernel to start unless its grid exceeds
// MaxReleasingBlocks. Only its prelude runs before that. Non-coherent loads become ordinary loads, because the assembler
// may move a non-coherent load above the wait.
func (m *Module) WithDependentLaunch() string {
	var edits []edit
	for _, k := range m.Kernels {
		edits = append(edits, insertion(m.functions[k.Symbol].preludeEnd(), dependentPrologue))
	}
	for _, f := range m.functions {
		edits = append(edits, makeLoadsCoherent(f)...)
	}
	return m.applyEdits(edits)
}

// preludeOps are the instructions with which kernels compute their indices.
var preludeOps = strings.Fields("add and cvt cvta mad max min mov mul neg not or selp setp shl shr sub")

// preludeEnd returns the position after a kernel's first instructions, as far as they only read its parameters and
// compute with integers. Those depend on no other kernel, and reading the parameters often misses the cache.
func (f *function) preludeEnd() int {
	isFloat := func(modifier string) bool {
		return strings.HasPrefix(modifier, "f") || strings.HasPrefix(modifier, "bf")
	}
	isClock := func(t token) bool {
		return strings.HasPrefix(t.text, "%clock") || strings.HasPrefix(t.text, "%globaltimer")
	}
	end := f.bodyStart
	for _, s := range f.code {
		// A wait between a product and a sum could change which of them the assembler fuses.
		computes := slices.Contains(preludeOps, s.op) && !slices.ContainsFunc(s.modifiers, isFloat)
		readsParameter := s.op == "ld" && slices.Contains(s.modifiers, "param")
		if !computes && !readsParameter || slices.ContainsFunc(slices.Concat(s.operands...), isClock) {
			break
		}
		end = s.end
	}
	return end
}

// makeLoadsCoherent returns the edits that turn each ld.nc and ldu of a function into a plain ld.
func makeLoadsCoherent(f *function) (edits []edit) {
	for _, s := range f.code {
		nonCoherent := s.op == "ldu" || s.op == "ld" && slices.Contains(s.modifiers, "nc")
		if !nonCoherent || len(s.operands) == 0 {
			continue
		}
		opcode := slices.DeleteFunc(append([]string{"ld"}, s.modifiers...), func(part string) bool { return part == "nc" })
		text := guardText(s.guard.text, s.negated) + strings.Join(opcode, ".") + " "
		edits = append(edits, edit{s.start, s.operands[0][0].pos, text})
	}
	return edits
}

// guardText returns the "@p " or "@!p " that precedes a guarded instruction, or nothing if predicate is empty.
func guardText(predicate string, negated bool) string {
	switch {
	case predicate == "":
		return ""
	case negated:
		return "@!" + predicate + " "
	}
	return "@" + predicate + " "
}
