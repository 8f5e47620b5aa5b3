package ptx

import (
	"fmt"
	"slices"

	"github.com/dagbench/dagbench/internal/data/arith"
)

// A printer writes the final PTX of a lifted kernel, following a syncStrategy. It adds these registers:
//
//	live    false for a padding thread
//	lanes   the lanes of the warp that can still reach a collective
//	mask    a collective's member mask, restricted to such lanes
//	flag    a temporary predicate
type printer struct {
	*lifter
	syncStrategy
	lines []string
	// tracksLanes is set if the register `lanes` is in use. Otherwise member masks need no restricting.
	tracksLanes bool
	// stops is the number of stops printed so far, and collectiveOpcodes lists the distinct collectives among them.
	stops             int
	collectiveOpcodes []string
}

// print appends one line of PTX.
func (p *printer) print(format string, args ...any) {
	p.lines = append(p.lines, fmt.Sprintf(format, args...))
}

// printWithSync returns l.code as lines of PTX, with barriers and collectives that are correct in a worker.
func (l *lifter) printWithSync(g *flowGraph) ([]string, error) {
	strategy := chooseSyncStrategy(g, l.dims)
	if err := strategy.check(g, l.dims); err != nil {
		return nil, err
	}

	p := printer{lifter: l, syncStrategy: strategy}
	l.declarations = append(l.declarations, ".reg .pred flag, live;", ".reg .b32 lanes, mask;")
	p.printInitialLanes()
	p.print("setp.lt.u32 live, %s, %d;", l.input(4, "c.thread"), l.dims.threads())
	if l.dims.hasPartialWarp() && p.padding == nil {
		p.print("@!live bra %s;", exitLabel)
	}

	for i := range l.code {
		p.printInstruction(i)
	}
	if p.stops > 0 {
		p.wrapInRendezvousLoop(g)
	}
	if slices.ContainsFunc(l.code, func(in instruction) bool { return in.op == "cp" }) {
		// The worker's next task reuses the shared memory, so no asynchronous copy may still be in flight.
		p.print("cp.async.wait_all;")
	}
	return p.lines, nil
}

// printInstruction prints p.code[i], with whatever the strategy adds around it.
func (p *printer) printInstruction(i int) {
	in := p.code[i]
	if p.padding != nil {
		if p.padding.skipTargets[i] {
			p.print("land%d:", i)
		}
		if target, skips := p.padding.skips[i]; skips {
			p.print("@!live bra land%d;", target)
		}
		if p.padding.disabled[i] {
			in = p.disableForPadding(in)
		}
	}
	if collectiveIfTaken, diverges := p.divergentBranches[i]; diverges {
		// Keep the lanes that go to the side with the collectives.
		p.print("vote.sync.ballot.b32 lanes, %s, lanes;", negateIf(in.guard, in.negated == collectiveIfTaken))
	}

	switch {
	case p.stopsAt(&in):
		p.printStop(in)
	case in.class == barrier:
		p.printBarrier(in)
	case in.class == collective && p.tracksLanes:
		p.print("and.b32 mask, %s, lanes;", in.memberMask())
		p.printWithMaskRegister(in)
	default:
		p.print("%s", &in)
	}
}

// printInitialLanes sets the register `lanes` to the lanes of the warp that are not padding, unless it is never needed.
func (p *printer) printInitialLanes() {
	p.tracksLanes = p.dims.hasPartialWarp() || len(p.divergentBranches) > 0
	if !p.tracksLanes {
		return
	}
	threads := p.dims.threads()
	lastWarpLanes := uint32(1)<<(threads%warpSize) - 1
	switch {
	case !p.dims.hasPartialWarp():
		p.print("mov.b32 lanes, 0xffffffff;")
	case threads < warpSize:
		p.print("mov.b32 lanes, %#x;", lastWarpLanes)
	default:
		lastWarpStart := threads / warpSize * warpSize
		p.print("mov.b32 lanes, %s;", p.input(4, "c.thread < %d ? ~0u : %#x", lastWarpStart, lastWarpLanes))
	}
}

// printWithMaskRegister prints a collective with the register `mask` in place of its member mask.
func (p *printer) printWithMaskRegister(in instruction) {
	in.operands = append(slices.Clone(in.operands[:len(in.operands)-1]), "mask")
	p.print("%s", &in)
}

// barrierOperands returns the barrier number and the thread count of the task's barrier.
func (p *printer) barrierOperands() string {
	p.usesBarrier = true
	return fmt.Sprintf("%s, %d", p.input(4, "c.barrier_"), arith.RoundUp(p.dims.threads(), warpSize))
}

// printBarrier prints a barrier that every thread of the block reaches.
func (p *printer) printBarrier(in instruction) {
	switch {
	case in.has("red"):
		predicate := in.operands[1]
		if p.padding != nil {
			// A padding thread must not change the result, so it contributes true to .and and false to the others.
			if in.has("and") {
				p.print("or.pred flag, %s, !live;", predicate)
			} else {
				p.print("and.pred flag, %s, live;", predicate)
			}
			predicate = "flag"
		}
		p.print("%s %s, %s, %s;", in.opcode(), in.operands[0], p.barrierOperands(), predicate)
	case p.dims.threads() <= warpSize:
		p.print("bar.warp.sync 0xffffffff;")
	default:
		p.print("%s %s;", in.opcode(), p.barrierOperands())
	}
}

// negateIf returns a predicate operand such as p or !p, negated if negate is set.
func negateIf(predicate string, negate bool) string {
	switch {
	case !negate:
		return predicate
	case predicate[0] == '!':
		return predicate[1:]
	}
	return "!" + predicate
}
