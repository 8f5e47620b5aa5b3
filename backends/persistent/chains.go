package persistent

import (
	"cmp"
	"slices"

	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/data/arith"
	"github.com/dagbench/dagbench/internal/deps"
	"github.com/dagbench/dagbench/internal/plan"
)

// chainsMode gives each connected component of the graph a block group, which runs its tasks one after another.
var chainsMode = mode{
	name: "one block group per chain",
	kind: chainsKind,
	entry: codegen.Entry{
		Header:     "chains.cuh",
		Function:   "run_chain",
		Parameters: "const Link* links, u32* counters, u64 group_blocks, u32* runs",
	},
	schedule: addChains,
}

// linkRecord mirrors Link in chains.cuh, which documents the fields.
type linkRecord struct {
	build.Task
	busy, signals       uint16
	next, awaits, total uint32
}

// isShortRunning reports whether a task's blocks are known to do little more than load and store.
func isShortRunning(b *build.Builder, id dag.TaskID) bool {
	return b.Lifted(id) != nil && b.Lifted(id).ShortRunning
}

// addChains distributes the connected components round-robin over block groups, and adds the table of links.
func addChains(b *build.Builder, s *subgraph, pool workerPool) scheduledPart {
	components := deps.ConnectedComponents(s.graph)
	k := b.Kernels[residentKernel]
	groups := min(len(components), max(1, pool.blocks/max(k.Cluster, 1)))
	if k.Cluster > 0 && b.Graph.HasLoops() {
		// CUDA does not guarantee that several clusters are resident at once, which the barrier between phases needs.
		groups = 1
	}
	widest := int(slices.Max(s.shares))
	groupBlocks := cmp.Or(k.Cluster, min(pool.blocks/groups, widest))
	perBlock := max(1, min(pool.workers/(groups*groupBlocks), k.Workers, arith.CeilDiv(widest, groupBlocks)))

	links := make([]linkRecord, groups, groups+len(s.ids)+prefetchDistance)
	for group := range groups {
		var chain []dag.TaskID
		for i := group; i < len(components); i += groups {
			chain = append(chain, components[i]...)
		}
		for _, id := range chain {
			b.NoteGroup(plan.OneBlockGroup, group, s.ids[id])
		}
		// The first link goes at the group's own index, and the rest at the end of the table.
		own := linkChain(b, s, chain, groupBlocks, perBlock, len(links))
		links[group] = own[0]
		links = append(links, own[1:]...)
	}
	links = append(links, make([]linkRecord, prefetchDistance)...)

	openingBlocks := 0
	if groups == 1 && links[0].signals > 0 {
		openingBlocks = max(k.Cluster, int(links[0].busy))
	}
	return scheduledPart{
		blocks:        groups * groupBlocks,
		perBlock:      perBlock,
		table:         build.AddTasks(b, "links", links),
		counters:      b.AddZeroed("counters", wordBytes*counterWords*groups),
		groupBlocks:   groupBlocks,
		openingBlocks: openingBlocks,
	}
}

// linkChain returns the links of a block group's tasks. The group has that many blocks, of perBlock workers each.
// second is the index that the second link will have in the table.
func linkChain(b *build.Builder, s *subgraph, chain []dag.TaskID, blocks, perBlock, second int) []linkRecord {
	links := make([]linkRecord, len(chain))
	signals := uint32(0)
	for i, id := range chain {
		// A barrier is faster the fewer blocks have work, but only short-running tasks lose nothing by sharing SMs.
		busy := b.Blocks(s.ids[id])
		if isShortRunning(b, s.ids[id]) {
			busy = arith.CeilDiv(busy, perBlock)
		}
		links[i] = linkRecord{Task: b.TaskRecord(s.ids[id]), busy: uint16(min(blocks, busy))}
		if i == 0 {
			continue
		}
		previous := &links[i-1]
		previous.next = uint32(second + i - 1)
		if previous.busy > 1 || links[i].busy > 1 {
			signals += uint32(previous.busy)
			previous.signals = 1
			links[i].awaits = signals
		}
	}
	for i := range links {
		links[i].total = signals
	}
	return links
}

// fitChains is fitKernel for mode=chains. It also decides whether a block group is a cluster, and returns the mode with
// the matching name.
func (p *planner) fitChains(b *build.Builder, k *codegen.Kernel, tasks []dag.TaskID) (mode, error) {
	chosen := chainsMode
	b.Set("kCounterWords", counterWords)
	b.Flag("kEarlyArgs", false)
	b.Set("kBodiesWithoutShared", 0)
	if err := fitKernel(b, k, true, maxWorkersPerBlock); err != nil {
		return chosen, err
	}
	k.Cluster = p.chainClusterSize(b, k, tasks)
	if k.Cluster > 0 {
		chosen.name = "one cluster per chain"
		k.BlocksPerSM = 1
		b.Flag("kCluster", true)
	}

	if err := loadArgsEarly(b, k, tasks); err != nil {
		return chosen, err
	}
	return chosen, skipBlockBarriers(b, k, tasks)
}

// loadArgsEarly makes the kernel load each task's arguments before the wait, if they stay in registers and cause no spills.
func loadArgsEarly(b *build.Builder, k *codegen.Kernel, tasks []dag.TaskID) error {
	// Only a lifted kernel is sure to read its arguments at constant indices, which keeps them in registers.
	argsInMemory := func(id dag.TaskID) bool {
		return b.Lifted(id) == nil || len(b.Graph.Task(id).Args) > codegen.InlineArgs
	}
	if k.BlocksPerSM > 1 || slices.ContainsFunc(tasks, argsInMemory) {
		return nil
	}
	b.Flag("kEarlyArgs", true)
	spilled, err := spills(b, k)
	b.Flag("kEarlyArgs", !spilled)
	return err
}

// skipBlockBarriers drops the barrier between a worker's blocks for the bodies that never have shared memory, unless that
// causes spills. They are named by a mask of 32 bits, so any later bodies keep the barrier.
func skipBlockBarriers(b *build.Builder, k *codegen.Kernel, tasks []dag.TaskID) error {
	var all, withShared uint32
	for _, id := range tasks {
		bit := uint32(1) << b.BodyOf(id)
		all |= bit
		if b.Graph.Task(id).Shared > 0 {
			withShared |= bit
		}
	}
	// If no task has shared memory, the kernel has no such barrier.
	if k.Shared == 0 || withShared == all {
		return nil
	}
	b.Set("kBodiesWithoutShared", int(all&^withShared))
	spilled, err := spills(b, k)
	if spilled {
		b.Set("kBodiesWithoutShared", 0)
	}
	return err
}

// chainClusterSize returns the number of blocks in each chain's cluster, or 0 for no clusters.
func (p *planner) chainClusterSize(b *build.Builder, k *codegen.Kernel, tasks []dag.TaskID) int {
	const (
		// savedPerTask is the microseconds that a cluster barrier saves, compared with a counter.
		savedPerTask = 0.25
		// costPerRound is the microseconds that it takes each worker to run one more short-running block.
		costPerRound = 0.35
		// Up to sparseThreads threads on an SM hardly slow each other, whatever they do.
		sparseThreads = 256
	)
	pool := p.residentWorkers(k, b.Device)
	chains := len(deps.ConnectedComponents(b.Graph))
	widest := 1
	for _, id := range tasks {
		widest = max(widest, b.Blocks(id))
	}
	// A cluster's size is a power of two, and clusters can use only about five sixths of the SMs.
	available := min(max(1, b.Device.SMs*5/6/chains), pool.blocks)
	size := min(maxClusterSize(b.Device), ceilPowerOfTwo(widest), floorPowerOfTwo(available))
	if p.cluster == "false" || size < 2 {
		return 0
	}
	if p.cluster == "true" {
		return size
	}

	// A cluster has a faster barrier, but fewer workers per chain.
	workersWith := size * k.Workers
	workersWithout := max(1, pool.workers/chains)
	gain := 0.0
	for _, id := range tasks {
		blocks := b.Blocks(id)
		crowded := blocks > workersWith || blocks*k.Threads > size*sparseThreads
		if crowded && !isShortRunning(b, id) {
			return 0
		}
		extraRounds := (blocks-1)/workersWith - (blocks-1)/workersWithout
		gain += savedPerTask - costPerRound*float64(extraRounds)
	}
	if gain < 0 {
		return 0
	}
	return size
}
