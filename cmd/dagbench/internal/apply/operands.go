package apply

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/dagbench/dagbench/internal/compile/cubin"
	"github.com/dagbench/dagbench/internal/compile/footprint"
)

// This file narrows the footprints of the libraries' kernels, which otherwise write all the tensors that they are given.

// elementwiseKernel matches PyTorch's kernels whose third parameter is an array of one result and then the operands.
var elementwiseKernel = regexp.MustCompile(`^_ZN2at6native(29vectorized|27unrolled)_elementwise_kernelI.*St5arrayIPcLm`)

// narrow adds what is known about their operands to the footprints, which are given by task.
func (a *analysis) narrow(footprints []*footprint.Footprint) {
	inputsOfCall := map[uint64][]extent{}
	for i, t := range a.tasks {
		inputs, known := inputsOfCall[t.Call.Number]
		if !known {
			inputs = slices.Concat(t.Call.Inputs, a.convolutionInputs(t))
			inputsOfCall[t.Call.Number] = inputs
		}
		if !t.isAssumed() {
			continue
		}
		const arrayParameter = 2
		var array cubin.Param
		if len(t.Params) > arrayParameter && elementwiseKernel.MatchString(t.Symbol) {
			array = t.Params[arrayParameter]
		}

		f := footprints[i]
		for n, p := range slices.Concat(t.pointers, t.handed) {
			isOperand := array.Offset < p.at && p.at < array.Offset+array.Size
			isInput := slices.ContainsFunc(inputs, func(x extent) bool { return x.Address == p.address })
			if (isOperand || isInput) && !slices.Contains(f.ReadOnly, n) {
				f.ReadOnly = append(f.ReadOnly, n)
			}
		}
	}
	a.narrowConversions(footprints)
}

// convolutionInputs returns the two inputs of the convolution that starts with a task, or nothing if they are unknown.
// The call does not say which tensor is its result, but one that nothing can have written yet is no input.
func (a *analysis) convolutionInputs(first *task) []extent {
	lastWork := a.graph.Start
	for _, before := range first.after {
		lastWork = max(lastWork, cmp.Or(a.tasks[before].Time, first.Time))
	}
	isUnwritten := func(x extent) bool {
		return slices.ContainsFunc(a.graph.Tensors, func(t tensor) bool {
			return t.Address == x.Address && lastWork < t.Allocated && t.Allocated <= first.Time && (t.Freed == 0 || first.Time < t.Freed)
		})
	}
	inputs := slices.DeleteFunc(slices.Clone(first.Call.Convolved), isUnwritten)
	if len(inputs) != len(first.Call.Convolved)-1 {
		return nil
	}
	return inputs
}

// narrowConversions separates the two conversions with which cuDNN starts a convolution, of its input and of its
// weights. They write one workspace, but the kernel after them needs both results, so the one at the lower address ends
// before the other. That need not hold for conversions that a program asks for, whose results may be interleaved.
func (a *analysis) narrowConversions(footprints []*footprint.Footprint) {
	// A conversion's first pointer is its source, and its second is its result.
	isConversion := func(i int) bool {
		t := a.tasks[i]
		return t.isAssumed() && layoutKernel.MatchString(t.Symbol) && len(t.pointers) == 2 && t.handed == nil &&
			slices.Equal(footprints[i].ReadOnly, []int{0})
	}
	for second, t := range a.tasks {
		if len(t.after) != 1 || !isConversion(second) || !isConversion(t.after[0]) {
			continue
		}
		if t.Call.Number == 0 || t.Call.Number != a.tasks[t.after[0]].Call.Number {
			continue
		}
		pair := []int{t.after[0], second}
		resultOf := func(i int) pointer { return a.tasks[i].pointers[1] }
		slices.SortFunc(pair, func(x, y int) int { return cmp.Compare(resultOf(x).address, resultOf(y).address) })
		lower := resultOf(pair[0])
		upper := resultOf(pair[1])
		workspace := lower.in
		readsWorkspace := func(i int) bool { return a.tasks[i].pointers[0].in == workspace }
		if upper.in != workspace || upper.address == lower.address || slices.ContainsFunc(pair, readsWorkspace) {
			continue
		}
		cuts := []int{0, int(upper.address - workspace.AddressRange[0]), workspace.Bytes()}
		for n, i := range pair {
			footprints[i] = &footprint.Footprint{Accesses: []footprint.Access{
				{Pointer: 0, To: a.tasks[i].pointers[0].in.Bytes()},
				{Pointer: 1, From: cuts[n], To: cuts[n+1], Write: true},
			}}
		}
	}
}
