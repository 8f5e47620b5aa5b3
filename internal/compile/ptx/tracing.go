package ptx

import (
	_ "embed"
	"maps"
	"slices"
)

// WithTracing puts traceBegin at the start of each kernel, and sends every thread to traceEnd before it exits.
var (
	//go:embed trace_begin.ptx
	traceBegin string
	//go:embed trace_end.ptx
	traceEnd string
)

// SlotsTag marks the address that a traced kernel is given as that of its slots.
const SlotsTag = 1

const (
	kernelTraceParams = ".param .u64 dagbench_trace_log, .param .u64 dagbench_trace_task"
	// A device function in which a thread may exit takes what traceEnd needs from its caller.
	functionTraceParams = ".param .u64 dagbench_trace_log, .reg .b32 dagbench_span_index"
	// loadTraceLog starts any function that calls such a function, with traceArguments.
	loadTraceLog   = "\n.reg .b64 dagbench_log;\nld.param.u64 dagbench_log, [dagbench_trace_log];\n"
	traceArguments = "dagbench_log, dagbench_span_index"
	// noSpanArguments are passed by a caller that does not know the span.
	noSpanArguments = "0, -1"
)

// WithTracing returns the module's text with every kernel changed so that each of its blocks writes one backends.Span.
// The kernels take two more .u64 parameters. The first is the address of a backends.TraceLog, or else SlotsTag plus that
// of a zeroed backends.SpanSlot per block. The second is the task's ID. The kernels use no extra shared memory,
// because a kernel may have none to spare.
//
// A function whose address is taken must keep its parameters, so a thread that exits in it does not extend the span.
func (m *Module) WithTracing() string {
	exiting := m.exitingFunctions()
	var edits []edit
	for _, f := range slices.Concat(m.prototypes, slices.Collect(maps.Values(m.functions))) {
		switch {
		case m.Kernel(f.name) != nil:
			edits = append(edits, appendParams(f, kernelTraceParams))
		case exiting[f.name]:
			edits = append(edits, appendParams(f, functionTraceParams))
		}
	}

	for _, f := range m.functions {
		switch {
		case f.kernel != nil:
			edits = append(edits, insertion(f.bodyStart, "\n"+traceBegin))
			edits = append(edits, passSpan(f, exiting)...)
			edits = append(edits, redirectToTraceEnd(f, "ret", "exit")...)
			edits = append(edits, insertion(f.bodyEnd, traceEnd))
		case exiting[f.name]:
			// traceEnd goes first, because a thread that runs off the end of a device function must return.
			edits = append(edits, insertion(f.bodyStart, "\nbra dagbench_body;\n"+traceEnd+"dagbench_body:\n"))
			edits = append(edits, passSpan(f, exiting)...)
			edits = append(edits, redirectToTraceEnd(f, "exit")...)
		default:
			edits = append(edits, appendArguments(f, exiting, noSpanArguments)...)
		}
	}
	return m.applyEdits(edits)
}

// exitingFunctions returns the names of the device functions that have an exit instruction, or that call one of the
// others. It leaves out those whose address is taken.
func (m *Module) exitingFunctions() map[string]bool {
	// Each definition, prototype and direct call accounts for one use of a function's name.
	otherUses := map[string]int{}
	for _, t := range m.mentions {
		otherUses[t.text]++
	}
	for _, f := range m.prototypes {
		otherUses[f.name]--
	}
	callers := map[string][]*function{}
	var todo []*function
	for _, f := range m.functions {
		otherUses[f.name]--
		m.visitFileScopeUses(f, func(t token, _ *declaration) { otherUses[t.text]++ })
		for _, s := range f.code {
			if s.op == "exit" {
				todo = append(todo, f)
			}
			if callee := s.directCallee(); callee != "" {
				otherUses[callee]--
				callers[callee] = append(callers[callee], f)
			}
		}
	}

	exiting := map[string]bool{}
	for ; len(todo) > 0; todo = todo[1:] {
		if f := todo[0]; f.kernel == nil && otherUses[f.name] == 0 && !exiting[f.name] {
			exiting[f.name] = true
			todo = append(todo, callers[f.name]...)
		}
	}
	return exiting
}

// redirectToTraceEnd returns the edits that replace f's instructions with the given ops by branches to traceEnd.
func redirectToTraceEnd(f *function, ops ...string) (edits []edit) {
	for _, s := range f.code {
		if oneOf(s.op, ops...) {
			edits = append(edits, edit{s.start, s.end, guardText(s.guard.text, s.negated) + "bra dagbench_trace_end;"})
		}
	}
	return edits
}

// passSpan returns the edits that make f pass its span on to the exiting functions that it calls.
func passSpan(f *function, exiting map[string]bool) []edit {
	calls := appendArguments(f, exiting, traceArguments)
	if calls == nil {
		return nil
	}
	return append([]edit{insertion(f.bodyStart, loadTraceLog)}, calls...)
}

// appendArguments returns the edits that append arguments to each of f's calls to one of the callees.
func appendArguments(f *function, callees map[string]bool, arguments string) (edits []edit) {
	for _, s := range f.code {
		if !callees[s.directCallee()] {
			continue
		}
		operand := s.operands[len(s.operands)-1]
		last := operand[len(operand)-1]
		switch {
		case last.text != ")":
			edits = append(edits, insertion(last.end(), ", ("+arguments+")"))
		case len(operand) == len("()"):
			edits = append(edits, insertion(last.pos, arguments))
		default:
			edits = append(edits, insertion(last.pos, ", "+arguments))
		}
	}
	return edits
}

// appendParams returns the edit that appends parameters to a function or its prototype.
func appendParams(f *function, params string) edit {
	if len(f.params) > 0 {
		params = ", " + params
	}
	if !f.hasParamList {
		params = "(" + params + ")"
	}
	return insertion(f.paramsEnd, params)
}
