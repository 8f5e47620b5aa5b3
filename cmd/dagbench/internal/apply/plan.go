package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/deps"
	"github.com/dagbench/dagbench/internal/text/textfile"
)

var errNothingToGain = errors.New("no edge could be dropped, and no kernel could start early")

// freeShare limits a new arena to this fraction of the GPU's free memory.
const freeShare = 4

// plan returns the rewrite of a graph and the addresses that it takes to hold no table, and describes it in the graph's
// result. The message gives the GPU's state, and the tables that have been seen.
func (p *process) plan(ctx context.Context, e *executable, m *message) (_ *rewrite, peeks []uint64, err error) {
	a, err := newAnalysis(e.graph, p.modules)
	if err != nil {
		return nil, nil, err
	}
	result := &e.result
	result.Depth = a.depth
	result.Rewrite = nil
	a.prove(m.Tables)
	barriers := map[int]string{}
	for i, t := range a.tasks {
		barriers[i] = t.barrier
	}
	result.HeldBack = a.summarise(barriers, "kept in order")

	wanted, err := a.worthMoving()
	if err != nil {
		return nil, nil, err
	}
	target := p.arenaFor(e, wanted, m.device)
	offsets, _ := layOut(wanted, target.bytes)
	moving := wanted[:len(offsets)]
	if left := len(wanted) - len(moving); left > 0 {
		result.HeldBack = append(result.HeldBack, textfile.Count(left, "tensor")+" not moved, for lack of memory")
	}
	arranged, err := a.arrange(moving)
	if err != nil {
		return nil, nil, err
	}

	s := deps.ListsOf(arranged.After)
	// Barriers that the program runs side by side may wait for each other, so they must get no path between them.
	if a.depth == len(a.tasks) || all(a.tasks, func(t *task) bool { return t.barrier == "" }) {
		var costs []float64
		for _, t := range a.tasks {
			costs = append(costs, t.cost())
		}
		s = s.InLanes(costs)
	}
	o := findOverlap(ctx, p.tools.Toolkit, m.Arch, a.tasks, s.After)
	result.HeldBack = append(result.HeldBack, a.summarise(o.refusals, "without dependent launch")...)
	hasSameEdges := func(t *task, after []int) bool { return slices.Equal(t.after, after) }
	if len(o.early) == 0 && slices.EqualFunc(a.tasks, arranged.After, hasSameEdges) {
		return nil, nil, errNothingToGain
	}

	offsetOf := map[*block]int{}
	for _, b := range a.blocksAt(arranged.Moved) {
		offsetOf[b] = offsets[slices.Index(moving, b)]
	}
	w := a.rewriteOf(s, offsetOf, o)
	result.Rewrite = &Rewrite{Depth: s.Depth(), MovedTensors: len(offsetOf), DependentLaunches: len(o.early)}
	if len(offsetOf) > 0 {
		if e.arena == nil {
			e.arena = target
			p.arenas.join(target, wanted)
		}
		w.arena = target
		result.Rewrite.ExtraBytes = target.bytes
	}
	return w, a.peeks(), nil
}

// cost estimates a task's duration. All that is known is its size, so a small task counts as half of any other.
func (t *task) cost() float64 {
	const maxSmallBlocks = 4
	if t.Grid[0]*t.Grid[1]*t.Grid[2] <= maxSmallBlocks {
		return 1
	}
	return 2
}

// arenaFor returns the arena for a graph's temporaries: its own from an earlier plan, another graph's, or a new one.
func (p *process) arenaFor(e *executable, temporaries []*block, d device) *arena {
	if e.arena != nil {
		return e.arena
	}
	// The rewriter may still hold arenas that were given up, and may not yet have made the latest.
	held := max(d.Held, p.arenas.bytes())
	_, bytes := layOut(temporaries, min(p.maxBytes-held, d.Free/freeShare))
	sharable := !slices.ContainsFunc(e.graph.Nodes, func(n node) bool { return n.Kind == otherNode })
	if shared := p.arenas.sharedBy(temporaries, bytes); sharable && shared != nil {
		return shared
	}
	return &arena{bytes: bytes, sharable: sharable}
}

// rewriteOf returns the changes to the graph's nodes and its new edges. offsetOf locates the moved blocks in the arena.
func (a *analysis) rewriteOf(s deps.Lists, offsetOf map[*block]int, o overlap) *rewrite {
	w := &rewrite{}
	moduleNumbers := map[*rebuiltModule]int{}
	for i, t := range a.tasks {
		for _, before := range s.After[i] {
			w.edges = append(w.edges, edge{From: a.tasks[before].index, To: t.index, Programmatic: o.isProgrammatic(a.tasks, before, i)})
		}
		m := o.rebuilt[i]
		if m != nil && moduleNumbers[m] == 0 {
			w.modules = append(w.modules, m.cubin)
			moduleNumbers[m] = len(w.modules)
		}
		c := change{node: t.index, module: moduleNumbers[m]}
		for _, p := range t.pointers {
			if offset, moved := offsetOf[p.in]; moved {
				c.patches = append(c.patches, patch{at: p.at, offset: offset + int(p.address-p.in.AddressRange[0])})
			}
		}
		if c.module != 0 || c.patches != nil {
			w.changes = append(w.changes, c)
		}
	}
	return w
}

// summarise returns one phrase per reason that some tasks have, with their number and the first one's name.
func (a *analysis) summarise(reasons map[int]string, state string) (phrases []string) {
	counts := map[string]int{}
	for _, reason := range reasons {
		counts[reason]++
	}
	for i, t := range a.tasks {
		reason := reasons[i]
		if reason == "" || counts[reason] == 0 {
			continue
		}
		name := fmt.Sprint("node ", t.index)
		if t.Kind == kernelNode {
			name = kernels.ShortName(t.Symbol)
		}
		phrases = append(phrases, fmt.Sprintf("%s %s (%s: %s)", textfile.Count(counts[reason], "node"), state, name, reason))
		counts[reason] = 0
	}
	return phrases
}
