package persistent

import (
	"slices"

	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/data/arith"
	"github.com/dagbench/dagbench/internal/deps"
)

// chainsMode gives each connected component of the graph a block group, which goes through one list of its tasks.
var chainsMode = mode{
	name: "one block group per chain",
	kind: chainsKind,
	entry: codegen.Entry{
		Header:     "chains.cuh",
		Function:   "run_chain",
		Parameters: "const Link* links, u32* counters, u64 group_blocks, u32* runs",
	},
	schedule: func(b *build.Builder, s *subgraph, pool workerPool) scheduledPart {
		k := b.Kernels[residentKernel]
		return newChainsPart(b, &k, s, pool).addTables()
	},
}

// maxLinkWorkers mirrors LinkWorker::kMaxPerBlock in chains.cuh. Each worker has one barrier, and so does the block.
const maxLinkWorkers = build.BlockBarriers - 1

// maxStagedArgs is the length of StagedLink::long_args in chains.cuh.
const maxStagedArgs = 40

// isShortRunning reports whether a task's blocks are known to do little more than load and store.
func isShortRunning(b *build.Builder, id dag.TaskID) bool {
	return b.Lifted(id) != nil && b.Lifted(id).ShortRunning
}

// workersFor returns the number of workers for a task in a block that holds n of the kernel's largest workers.
func workersFor(t *dag.Task, k *codegen.Kernel, n int) int {
	workers := min(maxLinkWorkers, n*k.Threads/t.Threads)
	if t.Shared > 0 {
		workers = min(workers, n*k.WorkerShared()/codegen.WorkerShared(t.Shared))
	}
	return workers
}

// fitChains is fitKernel for mode=chains. It also decides whether a block group is a cluster, and returns the mode with
// the matching name.
func (p *planner) fitChains(b *build.Builder, k *codegen.Kernel, tasks []dag.TaskID) (mode, error) {
	chosen := chainsMode
	b.Flag("kEarlyArgs", false)
	b.Flag("kStagedArgs", b.StagedArgs(tasks, maxStagedArgs) > 0)
	if err := p.chooseShape(b, k, chainShapes(b, k, tasks)); err != nil {
		return chosen, err
	}
	k.Cluster = p.chainClusterSize(b, k, tasks)
	if k.Cluster > 0 {
		chosen.name = "one cluster per chain"
		k.BlocksPerSM = 1
		b.Flag("kCluster", true)
	}
	return chosen, loadArgsEarly(b, k, tasks)
}

// chainShapes is candidateShapes for mode=chains. A worker gets more shared memory than any one task needs, if that lets
// it divide into more workers for a task with smaller blocks.
func chainShapes(b *build.Builder, k *codegen.Kernel, tasks []dag.TaskID) []smShape {
	device := &b.Device
	full := min(maxLinkWorkers, device.ThreadsPerBlock/k.Threads, sharedForTasks(device, 1)/max(k.WorkerShared(), 1))
	oneBlock := float64(device.SMs)
	crowded := slices.ContainsFunc(b.Graph.Levels(), func(level []dag.TaskID) bool {
		blocks := 0.0
		for _, id := range level {
			if t := b.Graph.Task(id); t.Kind() == dag.BodyTask && !b.IssuedByHost(id) {
				blocks += float64(b.Blocks(id)) / float64(max(1, min(maxLinkWorkers, full*k.Threads/t.Threads)))
			}
		}
		return blocks > oneBlock
	})

	var shapes []smShape
	if crowded {
		threeQuarters := smShape{workers: 3 * full / 4, blocks: 2}
		if full == 2 {
			threeQuarters = smShape{workers: 1, blocks: 3}
		}
		shapes = slices.DeleteFunc([]smShape{{workers: full, blocks: 2}, threeQuarters}, func(s smShape) bool {
			return s.workers == 0 || !s.fits(k, device)
		})
	}
	shapes = append(shapes, oneBlockShapes(full)...)

	for i := range shapes {
		s := &shapes[i]
		wanted := 0
		for _, id := range tasks {
			t := b.Graph.Task(id)
			workers := min(maxLinkWorkers, s.workers*k.Threads/t.Threads, b.Blocks(id))
			wanted = max(wanted, arith.CeilDiv(workers*codegen.WorkerShared(t.Shared), s.workers))
		}
		s.shared = min(wanted, sharedForTasks(device, s.blocks)/s.workers&^(codegen.SharedAlignment-1))
	}
	return shapes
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
	gain := 0.0
	for _, id := range tasks {
		t := b.Graph.Task(id)
		blocks := b.Blocks(id)
		perBlock := workersFor(t, k, k.Workers)
		workersWith := size * perBlock
		workersWithout := max(1, pool.workers*perBlock/k.Workers/chains)
		crowded := blocks > workersWith || blocks*t.Threads > size*sparseThreads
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
