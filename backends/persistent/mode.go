package persistent

import (
	"slices"

	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/deps"
	"github.com/dagbench/dagbench/internal/plan"
)

// A mode is a way for workers to find their tasks.
type mode struct {
	// name starts the plan's summary.
	name string
	kind modeKind
	// entry is the kernel for a graph without loops.
	entry codegen.Entry
	// schedule adds the tables of one part of a segment.
	schedule func(*build.Builder, *subgraph, workerPool) scheduledPart
}

// modeKind mirrors Mode in phases.cuh.
type modeKind int

const (
	staticKind modeKind = iota
	queueKind
	chainsKind
)

// A scheduledPart is a part of a segment whose tables have been added.
type scheduledPart struct {
	// It uses this many blocks, of perBlock workers each.
	blocks, perBlock int
	// These are the arguments of the mode's kernel. Those that it does not take are zero.
	table, counters plan.Pointer
	groupBlocks     int
	// openingBlocks is the number of blocks that must have reached the first task before any other task starts, or 0 if
	// that is not known.
	openingBlocks int
}

// kernelArgs returns the arguments of the mode's own kernel. It adds the last of them, the workers' counts of runs.
func (part scheduledPart) kernelArgs(b *build.Builder) []plan.Arg {
	args := []plan.Arg{
		{Pointer: part.table},
		{Pointer: part.counters},
		{Number: part.groupBlocks},
		{Pointer: b.AddZeroed("runs", wordBytes*part.blocks*part.perBlock)},
	}
	return slices.DeleteFunc(args, func(a plan.Arg) bool { return a == plan.Arg{} })
}

// chooseMode returns the mode for the tasks that have bodies. Queues need no costs, but they are slow to distribute a
// task of many blocks, so for such tasks they are the last resort.
func (p *planner) chooseMode(b *build.Builder, tasks []dag.TaskID) mode {
	if p.mode != "auto" {
		return map[string]mode{"static": staticMode, "queue": queueMode, "chains": chainsMode}[p.mode]
	}

	allCosted := true
	anyLifted := false
	wide := 0 // tasks of several blocks
	for _, id := range tasks {
		allCosted = allCosted && b.Graph.Task(id).Cost > 0
		anyLifted = anyLifted || b.Lifted(id) != nil
		if b.Blocks(id) > 1 {
			wide++
		}
	}
	mostlyWide := 2*wide > len(tasks)
	oneBlockChain := wide == 0 && maxLevelBlocks(b) == 1
	prefersChains := anyLifted || !allCosted || b.Graph.HasLoops()

	switch {
	case p.lockstep == "true" || oneBlockChain:
		return staticMode
	case mostlyWide && prefersChains && isEqualChains(b):
		return chainsMode
	case mostlyWide && anyLifted && isNarrow(b):
		return chainsMode
	case allCosted:
		return staticMode
	case mostlyWide && hasUniformLevels(b):
		return staticMode
	}
	return queueMode
}

// minSMsPerChain limits the number of tasks that mode=chains runs side by side by default.
const minSMsPerChain = 4

// isNarrow reports whether each level has so few tasks that every block can afford to go through them all.
func isNarrow(b *build.Builder) bool {
	return !slices.ContainsFunc(b.Graph.Levels(), func(level []dag.TaskID) bool { return len(level) > b.Device.SMs/minSMsPerChain })
}

// isEqualChains reports whether the graph is one chain, or a few chains with the same bodies and grids, which can share
// a device evenly.
func isEqualChains(b *build.Builder) bool {
	components := deps.ConnectedComponents(b.Graph)
	for _, component := range components {
		for i := 1; i < len(component); i++ {
			if !slices.Contains(b.Graph.Preds(component[i]), component[i-1]) {
				return false
			}
		}
		if !slices.EqualFunc(component, components[0], func(x, y dag.TaskID) bool { return sameBodyAndGrid(b, x, y) }) {
			return false
		}
	}
	return len(components) <= b.Device.SMs/minSMsPerChain
}

// hasUniformLevels reports whether all the tasks within each level can be assumed to cost the same.
func hasUniformLevels(b *build.Builder) bool {
	hasNoBody := func(id dag.TaskID) bool { return b.Graph.Task(id).Kind() != dag.BodyTask }
	for _, level := range b.Graph.Levels() {
		level = slices.DeleteFunc(slices.Clone(level), hasNoBody)
		if slices.ContainsFunc(level, func(id dag.TaskID) bool { return !sameBodyAndGrid(b, id, level[0]) }) {
			return false
		}
	}
	return true
}

func sameBodyAndGrid(b *build.Builder, x, y dag.TaskID) bool {
	return b.BodyOf(x) == b.BodyOf(y) && b.Blocks(x) == b.Blocks(y)
}
