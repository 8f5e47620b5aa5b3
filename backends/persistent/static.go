package persistent

import (
	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/data/arith"
	"github.com/dagbench/dagbench/internal/plan"
)

// staticMode gives each worker a list that the host has scheduled. Workers synchronise through counters.
var staticMode = mode{
	name: "static lists",
	kind: staticKind,
	entry: codegen.Entry{
		Header:     "static.cuh",
		Function:   "run_list",
		Parameters: "const Step* steps, u32* counters, u32* runs",
	},
	schedule: func(b *build.Builder, s *subgraph, pool workerPool) scheduledPart {
		return newStaticPart(s, bestLists(s, pool), pool.blocks).addTables(b)
	},
}

// lockstepMode is staticMode in one block or one cluster, with a barrier between levels in place of the counters.
var lockstepMode = mode{
	name:  "lists in lockstep",
	kind:  staticKind,
	entry: staticMode.entry,
	schedule: func(b *build.Builder, s *subgraph, pool workerPool) scheduledPart {
		k := b.Kernels[residentKernel]
		blocks := max(k.Cluster, 1)
		steps := scheduleInLockstep(s, min(pool.workers, blocks*k.Workers))
		part := newStaticPart(s, stepLists{steps: steps, lockstep: true}, blocks)
		part.blocks = blocks // a cluster needs all its blocks, even if some have no work
		return part.addTables(b)
	},
}

// fitStatic is fitKernel for mode=static. It also decides on lockstep, and returns the resulting mode. It gives a block
// no more workers than the graph can use, since such a kernel has less overhead.
func (p *planner) fitStatic(b *build.Builder, k *codegen.Kernel, wide bool) (mode, error) {
	width := maxLevelBlocks(b)
	blocks := p.lockstepBlocks(b, k, wide)
	switch {
	case blocks == 0 && width <= b.Device.SMs:
		return staticMode, p.fitKernel(b, k, false, 1)
	case blocks == 0:
		return staticMode, p.fitKernel(b, k, false, maxWorkersPerBlock)
	case blocks > 1:
		k.Cluster = blocks
	}

	b.Flag("kLockstep", true)
	b.Flag("kCluster", blocks > 1)
	err := p.fitKernel(b, k, true, arith.CeilDiv(width, blocks))
	k.BlocksPerSM = 1
	chosen := lockstepMode
	if width == 1 {
		chosen.name = "one list"
	}
	return chosen, err
}

// batchSteps returns the number of steps that a worker fetches at once. It is the largest power of two that its threads
// can copy in one go, and that fits its part of the block's shared memory.
func batchSteps(k *codegen.Kernel) int {
	const bytesPerThread = 16
	byThreads := k.Threads * bytesPerThread / cuda.SizeOf[stepRecord]()
	byShared := max(1, maxWorkersPerBlock/k.Workers)
	return floorPowerOfTwo(min(byThreads, byShared))
}

// These mirror Stretch and Step in static.cuh, which documents the fields.
type (
	stretchRecord struct {
		next          uint32
		steps, last   uint16
		waits, signal uint32
	}
	stepRecord struct {
		build.Task
		share   shareRecord
		stretch stretchRecord
		waits   waitListRecord
	}
)

// stepLists are the workers' lists, with their synchronisation.
type stepLists struct {
	steps [][]step // by worker
	// counters is the number of counters that the steps use.
	counters int
	// lockstep is set if the steps use barriers instead.
	lockstep bool
}

// bestLists schedules a subgraph on the workers, and adds the waits and signals.
func bestLists(s *subgraph, pool workerPool) stepLists {
	const sharesInCache = 1 << 15
	steps, counters := synchronise(s.graph, bestSchedule(s.graph, s.shares, pool).lists, sharesInCache)
	return stepLists{steps: steps, counters: counters}
}

// signals reports whether a step is followed by a signal or a barrier.
func (v stepLists) signals(s step) bool {
	if v.lockstep {
		return s.signal > 0
	}
	return s.signal != noSignal
}

// stretches returns a record for each step of a list, which is zero unless a stretch starts at that step. batch is the
// number of steps per batch. After the first batch, step i will be at index rest+i in the table.
func (v stepLists) stretches(list []step, batch, rest int) []stretchRecord {
	records := make([]stretchRecord, len(list))
	var r *stretchRecord
	for i, s := range list {
		startsBatch := i%batch == 0
		if startsBatch || len(s.waits) > 0 || v.signals(list[i-1]) {
			r = &records[i]
			r.waits = uint32(len(s.waits)) + s.barriers
		}
		if startsBatch && i+batch < len(list) {
			r.next = uint32(rest + i + batch)
		}
		r.steps++
		if i+1 == len(list) {
			r.last = 1
		}
		r.signal = s.signal
		if !v.lockstep && v.signals(s) {
			r.signal *= counterWords
		}
	}
	return records
}

// A staticPart is a part of a segment, planned for mode=static.
type staticPart struct {
	*subgraph
	stepLists
	// poolBlocks is the number of blocks that the lists were scheduled for: list w belongs in block w % poolBlocks.
	poolBlocks int
	// blocks and perBlock are the smallest grid that holds every worker whose list is not empty.
	blocks, perBlock int
}

func newStaticPart(s *subgraph, lists stepLists, poolBlocks int) *staticPart {
	v := &staticPart{subgraph: s, stepLists: lists, poolBlocks: poolBlocks}
	for w, list := range v.steps {
		if len(list) > 0 {
			v.perBlock = max(v.perBlock, w/poolBlocks+1)
			v.blocks = max(v.blocks, w%poolBlocks+1)
		}
	}
	return v
}

// addTables adds the table of steps, and the tables that it points to. The steps are laid out as the first batch of
// every worker, then the rest of each list, and then padding for the device to fetch and prefetch past the end.
func (v *staticPart) addTables(b *build.Builder) scheduledPart {
	batch := batchSteps(&b.Kernels[residentKernel])
	firstBatches := v.blocks * v.perBlock * batch
	total := firstBatches + (1+prefetchDistance)*batch
	for _, list := range v.steps {
		total += max(len(list)-batch, 0)
	}

	waits := newWaitTable(b)
	shareOf := v.addTickets(b)
	records := make([]stepRecord, total)
	free := firstBatches // the next unused index
	for w, list := range v.steps {
		worker := w/v.poolBlocks*v.blocks + w%v.poolBlocks // its number in the grid that is launched
		rest := free - batch
		free += max(len(list)-batch, 0)

		for i, stretch := range v.stretches(list, batch, rest) {
			s := list[i]
			r := stepRecord{Task: b.TaskRecord(v.ids[s.task]), share: shareOf(s.task, s.index), stretch: stretch}
			r.waits = waits.record(s.waits)
			if i < batch {
				records[worker*batch+i] = r
			} else {
				records[rest+i] = r
			}
			if v.shares[s.task] == 1 {
				b.NoteGroup(plan.OneWorker, worker, v.ids[s.task])
			}
		}
	}
	waits.store()
	return scheduledPart{
		blocks:   v.blocks,
		perBlock: v.perBlock,
		table:    build.AddTasks(b, "steps", records),
		counters: b.AddZeroed("counters", wordBytes*counterWords*v.counters),
	}
}
