package dynpar

import (
	"github.com/dagbench/dagbench/backends/internal/batch"
	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/backends/internal/segment"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/codegen"
	"github.com/dagbench/dagbench/internal/plan"
)

var (
	tailEntry   = codegen.Entry{Header: "levels.cuh", Function: "run_and_launch_next", Parameters: "const Task* tasks, const Chain* chains, u64 count, Grid* next"}
	parentEntry = codegen.Entry{Header: "levels.cuh", Function: "queue_grids", Parameters: "Grid* at, u64 budget"}
)

// levels runs a child grid for each level.
type levels struct {
	batch.Grouping
	tail bool
}

func newLevels(b *build.Builder, grids batch.Grouping, name string, tail bool) (*levels, string) {
	how := ", ordered "
	if tail {
		how = ", tail-launched "
	}
	return &levels{grids, tail}, grids.Describe(b) + how + name
}

func (v *levels) pendingAtOnce() int {
	if v.tail {
		return 1
	}
	return len(v.Grids)
}

// gridRecord is the Grid of levels.cuh.
type gridRecord struct {
	tasks, chains, call                    plan.Pointer
	count, blocks, threads, shared, kernel uint32
	sized, task                            uint32
	_                                      [3]uint32
}

func (v *levels) starts(b *build.Builder, segments segment.Partition, budget int) []plan.Launch {
	entry, calls := batch.Entry, addCalls(b)
	chained := v.tail && calls == 0
	if chained {
		entry = tailEntry
	} else if v.tail {
		// A user's kernel cannot launch the next, so a parent launches each and then comes back by a tail launch.
		budget = 1
	}
	starts, first := make([]plan.Launch, len(segments.Parts)), make([]int, len(segments.Parts))
	var records []gridRecord
	for i, launch := range v.Launches(b, entry) {
		head := v.Grids[i].Chains[0][0]
		r := gridRecord{blocks: 1, task: uint32(head)}
		switch {
		case b.ByHost(head):
			continue
		case isChild(b, head):
			r.call = calls.Add(int(head) * cuda.SizeOf[callRecord]())
		default:
			b.Use(launch.Kernel, plan.Use{Threads: launch.Threads, Shared: launch.Shared, Time: v.Grids[i].Time})
			r.tasks, r.chains, r.count = launch.Args[0].Pointer, launch.Args[1].Pointer, uint32(launch.Args[2].Number)
			r.blocks, r.threads, r.shared, r.kernel = uint32(launch.Blocks), uint32(launch.Threads), uint32(launch.Shared), uint32(launch.Kernel)
		}
		if part := segments.Of[head]; first[part] == 0 {
			records = append(records, gridRecord{}) // ends the segment before
			starts[part], first[part] = launch, len(records)
		}
		if b.Graph.Task(head).Size != nil {
			r.sized = 1
		}
		records = append(records, r)
	}
	table := b.Add(plan.NewTable("grids", append(records, gridRecord{})))
	at := func(i int) plan.Arg { return plan.Arg{Pointer: table.Add(i * cuda.SizeOf[gridRecord]())} }
	if chained {
		for part, start := range starts {
			if start.Blocks > 0 {
				start.Args[3] = at(first[part] + 1)
			}
		}
		return starts
	}
	parent := b.Helper("dynpar_parent", parentEntry)
	for part := range starts {
		starts[part] = plan.Launch{Kernel: parent, Blocks: 1, Threads: 1, Args: []plan.Arg{at(first[part]), {Number: budget}}}
	}
	return starts
}
