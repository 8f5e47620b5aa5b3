package ptx

import (
	"errors"
	"slices"
	"strconv"

	"github.com/dagbench/dagbench/internal/data/arith"
)

// A worker differs from a kernel in two ways that matter to barriers and warp collectives. In a kernel they stop waiting
// for a thread once it exits, but a worker's threads never exit. And a worker has padding threads, which round a block
// up to whole warps. This file chooses how to compensate for both, and print.go carries that out.

var errNamedBarrier = errors.New("it uses a named barrier for part of its block")

// normalizeBarrier refuses a barrier that is not for the whole block. From any other it removes the barrier number and
// the thread count, which leaves no operands except for a reduction's result and predicate. The number does not matter,
// because all threads must pass block-wide barriers in the same order.
func (l *lifter) normalizeBarrier(in *instruction) error {
	// The operands are `number[, count]`, or `result, number[, count], predicate` for a reduction.
	numberAndCount := in.operands
	var kept []string
	if in.has("red") {
		if len(in.operands) < 3 {
			return unsafeError(in.opcode())
		}
		last := len(in.operands) - 1
		kept = []string{in.operands[0], in.operands[last]}
		numberAndCount = in.operands[1:last]
	}

	switch {
	case len(numberAndCount) == 0:
		return unsafeError(in.opcode())
	case len(numberAndCount) > 1 && numberAndCount[1] != strconv.Itoa(arith.RoundUp(l.dims.threads(), warpSize)):
		return errNamedBarrier
	}
	in.operands = kept
	return nil
}

// A syncStrategy says how the threads of a lifted kernel wait for each other. If nothing is set, barriers and
// collectives stay as they were.
type syncStrategy struct {
	// divergentBranches holds the divergent branches after which only one side reaches any collective. The value is true
	// if that side is the branch's target. A vote at each such branch finds the lanes that stay on that side, and every
	// member mask is restricted to them.
	divergentBranches map[int]bool
	// padding is the route of the padding threads. If it is nil, they go straight to the end.
	padding *paddingPath
	// stopAtBarriers sends threads from every barrier to one rendezvous, where finished threads come too.
	// See rendezvous.go.
	stopAtBarriers bool
	// stopAtCollectives does the same for warp collectives.
	stopAtCollectives bool
}

// findDivergent returns the instructions whose result, or direction for a branch, may differ between the threads that
// still have a barrier or collective ahead of them.
func findDivergent(g *flowGraph) instructionSet {
	beforeSync := g.leadingTo(g.ofClass(barrier, collective))
	// Divergence does not pass through a barrier reduction, which gives all threads the same result. Nor does it pass
	// through a branch with one side that never synchronises again: the threads that remain all took the other side.
	propagates := func(i int) bool {
		return g.isConditionalBranch(i) && beforeSync[g.successors[i][0]] && beforeSync[g.successors[i][1]]
	}
	return g.dependents(g.ofClass(varying, collective, matrix), propagates)
}

// chooseSyncStrategy returns the cheapest strategy that it can prove correct.
func chooseSyncStrategy(g *flowGraph, dims Dimensions) syncStrategy {
	barriers := g.ofClass(barrier)
	collectives := g.ofClass(collective)
	beforeCollective := g.leadingTo(collectives)
	isBarrier := func(i int) bool { return g.code[i].class == barrier }
	canExitWithoutBarrier := reachable(g.predecessors, []int{g.exit()}, isBarrier)
	divergent := findDivergent(g)

	s := syncStrategy{divergentBranches: map[int]bool{}}
	for _, branch := range g.branches {
		if !divergent[branch] {
			continue
		}
		region := g.region(branch)
		maySkipBarrier := region.containsAny(barriers)
		if maySkipBarrier {
			s.stopAtBarriers = true
		}
		mayExitDuringCollective := canExitWithoutBarrier[branch] && region.containsAny(collectives)
		if !maySkipBarrier && !mayExitDuringCollective {
			// No collective in the region can have a lane in its mask that has exited.
			continue
		}

		collectiveIfTaken := beforeCollective[g.successors[branch][0]]
		collectiveIfNotTaken := beforeCollective[g.successors[branch][1]]
		switch {
		case collectiveIfTaken && collectiveIfNotTaken:
			s.stopAtCollectives = true
		case collectiveIfTaken || collectiveIfNotTaken:
			s.divergentBranches[branch] = collectiveIfTaken
		}
	}

	if s.stopAtCollectives {
		return syncStrategy{stopAtBarriers: len(barriers) > 0, stopAtCollectives: true}
	}
	if !s.stopAtBarriers && dims.hasPartialWarp() {
		s.padding = findPaddingPath(g, divergent)
	}
	return s
}

// stopsAt reports whether threads go to the rendezvous at an instruction.
func (s syncStrategy) stopsAt(in *instruction) bool {
	switch in.class {
	case barrier:
		return s.stopAtBarriers
	case collective:
		return s.stopAtCollectives
	}
	return false
}

// check refuses a kernel whose behaviour the strategy could change.
func (s syncStrategy) check(g *flowGraph, dims Dimensions) error {
	mayLackLanes := s.stopAtCollectives || dims.hasPartialWarp()
	if mayLackLanes && len(g.ofClass(matrix)) > 0 {
		return errors.New("it has matrix instructions in a warp that may not have all 32 lanes")
	}
	if s.splitsMultiplyAdd(g) {
		return errors.New("it has a multiply and an add on either side of a barrier or shuffle that not all threads " +
			"reach, and they could round differently")
	}
	return nil
}

// splitsMultiplyAdd reports whether a stop would separate a mul from an add or sub that the assembler may fuse it with.
// The assembler may fuse the two if neither has a rounding modifier, but only within one basic block, and a stop ends
// the block.
func (s syncStrategy) splitsMultiplyAdd(g *flowGraph) bool {
	// These hold the products of the current basic block, from after and from before its latest stop.
	var sinceStop, beforeStop []string
	for i := range g.code {
		switch in := &g.code[i]; {
		case in.op == "bra" || in.label != "":
			sinceStop = nil
			beforeStop = nil
		case s.stopsAt(in):
			beforeStop = append(beforeStop, sinceStop...)
			sinceStop = nil
		case in.op == "mul" && in.isFusible():
			sinceStop = append(sinceStop, in.writes...)
		case oneOf(in.op, "add", "sub") && in.isFusible():
			for _, r := range in.reads {
				if slices.Contains(beforeStop, r) && g.feedsOnlySums(r) {
					return true
				}
			}
		}
	}
	return false
}

// feedsOnlySums reports whether every instruction that reads a register is an add or a sub.
func (g *flowGraph) feedsOnlySums(register string) bool {
	return !slices.ContainsFunc(g.readers[register], func(i int) bool { return !oneOf(g.code[i].op, "add", "sub") })
}
