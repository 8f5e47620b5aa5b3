package persistent

import (
	"slices"

	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/codegen"
	"github.com/dagbench/dagbench/internal/plan"
)

// mostStageTasks keeps two stages within the shared memory that the scheduler has.
const mostStageTasks = 12

var levelsEntry = codegen.Entry{Header: "lockstep.cuh", Function: "run_levels", Parameters: "const Turn* turns, u64 tasks, u32* counters, u64 run"}

var levelsMode = mode{
	name:     "levels in step",
	entry:    levelsEntry,
	schedule: addLevels,
}

// turnRecord is the Turn of lockstep.cuh.
type turnRecord struct {
	build.Task
	start                uint32
	following, endsLevel uint16
	busy, before         uint32
}

func addLevels(b *build.Builder, s *subgraph, workers pool) (blocks, perBlock int, args []plan.Arg) {
	if blocks = b.Kernels[0].Cluster; blocks == 0 {
		blocks = min(workers.blocks, s.width())
	}
	perBlock = max(1, min(workers.workers/blocks, (s.width()+blocks-1)/blocks))
	levels := s.graph.Levels()
	var turns []turnRecord
	lastStage, before := 0, 0
	for _, level := range levels {
		first, dealt := len(turns), 0
		for stage := range slices.Chunk(level, mostStageTasks) {
			if len(turns) > 0 {
				turns[lastStage].following = uint16(len(stage))
			}
			lastStage = len(turns)
			for _, id := range stage {
				turns = append(turns, turnRecord{Task: b.Task(s.ids[id]), start: uint32(dealt % (blocks * perBlock))})
				dealt += b.Blocks(s.ids[id])
			}
		}
		turns[first].before, turns[lastStage].endsLevel = uint32(before), 1
		before = min(blocks, dealt)
		for i := first; i < len(turns); i++ {
			turns[i].busy = uint32(before)
		}
	}
	turns = append(turns, make([]turnRecord, stepsAhead*mostStageTasks)...)
	return blocks, perBlock, []plan.Arg{
		{Pointer: build.AddTasks(b, "turns", turns)}, {Number: min(len(levels[0]), mostStageTasks)},
		{Pointer: b.Zeroed("counters", 4*counterWords*len(levels))}, {Run: true},
	}
}

// stageTasks returns a bound on the tasks in a stage. A segment's level may hold tasks from several of the graph's.
func stageTasks(g *dag.Graph, levels [][]dag.TaskID) int {
	if len(levels) == g.Len() {
		return 1
	}
	return mostStageTasks
}

// regular reports whether levels lose nothing by waiting for each other: most
// tasks have several blocks, and those of a level are few and alike.
func regular(b *build.Builder, levels [][]dag.TaskID) bool {
	const few = 4 * mostStageTasks
	tasks, wide := 0, 0
	for _, level := range levels {
		level = slices.DeleteFunc(slices.Clone(level), b.ByHost)
		for _, id := range level {
			if len(level) > few || b.BodyOf(id) != b.BodyOf(level[0]) || b.Blocks(id) != b.Blocks(level[0]) {
				return false
			}
			if tasks++; b.Blocks(id) > 1 {
				wide++
			}
		}
	}
	return 2*wide > tasks
}

// clusterSize returns the blocks of the largest cluster that such a device is sure to have, or 0.
func clusterSize(device cuda.Properties) int {
	switch {
	case device.Arch < 90 || device.SMs < 32:
		return 0
	case device.Arch < 110 && device.SMs >= 132:
		return 16
	}
	return 8
}

// clusterPays reports whether one cluster's faster barrier outweighs having only its SMs.
func clusterPays(b *build.Builder, levels [][]dag.TaskID, k *codegen.Kernel, blocks int) bool {
	// In microseconds: what the barrier saves, and a further round of blocks that do little but load and store.
	const saved, round = 0.5, 0.35
	// Up to this many threads on an SM hardly slow each other, whatever they do.
	const sparse = 256
	workers, gain := blocks*mostInBlock(b, k), 0.0
	for _, level := range levels {
		all, brief := 0, true
		for _, id := range slices.DeleteFunc(slices.Clone(level), b.ByHost) {
			all, brief = all+b.Blocks(id), brief && b.Lifted(id) != nil && b.Lifted(id).Brief
		}
		if !brief && (all > workers || all*k.Threads > blocks*sparse) {
			return false
		}
		gain += saved - round*float64((all-1)/workers)
	}
	return gain > 0
}
