package persistent

import (
	"cmp"
	"slices"

	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/backends/internal/heap"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/data/arith"
	"github.com/dagbench/dagbench/internal/deps"
	"github.com/dagbench/dagbench/internal/plan"
)

// This file makes the lists of mode=chains.

// linkRecord mirrors Link in chains.cuh, which documents the fields.
type linkRecord struct {
	build.Task
	first, busy, reciprocal uint16
	workers, nextArgc       uint8
	shared, next            uint32
	waitCount, signal       uint32
	nextArgs                plan.Pointer
	waits                   waitListRecord
}

// lastBit mirrors kLastBit in chains.cuh.
const lastBit = 1 << 31

// A link is a task's place in its block group, with the synchronisation around it.
type link struct {
	// The task runs on busy of the group's blocks, starting at first, with that many workers in each.
	first, busy, workers int
	waits                []wait
	// signal is the counter to signal afterwards, or noSignal. In a cluster it is as in Link.
	signal uint32
}

// soleBlock reports whether two tasks both run in the same single block, whose own barrier then orders them.
func (l *link) soleBlock(other *link) bool {
	return l.busy == 1 && other.busy == 1 && l.first == other.first
}

// A chainsPart is a part of a segment, planned for mode=chains.
type chainsPart struct {
	*subgraph
	b      *build.Builder
	kernel *codegen.Kernel
	// groups holds the tasks of each block group, level by level. The most urgent task of a level comes first.
	groups [][][]dag.TaskID
	// Each group has groupBlocks blocks, which each hold perBlock of the kernel's largest workers.
	groupBlocks, perBlock int
	links                 []link // by task
	counters              int
}

func newChainsPart(b *build.Builder, k *codegen.Kernel, s *subgraph, pool workerPool) *chainsPart {
	c := &chainsPart{subgraph: s, b: b, kernel: k, links: make([]link, s.graph.Len())}
	maxGroups := max(1, pool.blocks/max(k.Cluster, 1))
	if k.Cluster > 0 && b.Graph.HasLoops() {
		// CUDA does not guarantee that several clusters are resident at once, which the barrier between phases needs.
		maxGroups = 1
	}
	c.formGroups(maxGroups)
	c.sizeGroups(pool)
	for _, level := range slices.Concat(c.groups...) {
		c.place(level)
	}
	if k.Cluster > 0 {
		c.addClusterBarriers()
	} else {
		c.addCounters()
	}
	return c
}

func (c *chainsPart) task(id dag.TaskID) *dag.Task { return c.b.Graph.Task(c.ids[id]) }
func (c *chainsPart) blocks(id dag.TaskID) int     { return c.b.Blocks(c.ids[id]) }

// formGroups distributes the connected components over at most that many groups. The groups get equal parts of the
// device, so there are few enough that the largest component has at most maxImbalance times their mean work.
func (c *chainsPart) formGroups(maxGroups int) {
	const maxImbalance = 1.5
	g := c.graph
	components := deps.ConnectedComponents(g)
	work := make([]float64, len(components))
	total := 0.0
	for i, component := range components {
		for _, id := range component {
			work[i] += estimate.Duration(g, id) * estimate.DeviceShare(c.task(id), &c.b.Device)
		}
		total += work[i]
	}
	count := min(maxGroups, len(components))
	// A cluster cannot grow to use the SMs that fewer groups would leave.
	if c.kernel.Cluster == 0 {
		count = min(count, int(maxImbalance*total/slices.Max(work)))
	}

	groupOf := make([]int, g.Len())
	var lightest heap.Heap[int]
	for i, component := range components {
		group := i
		before := 0.0
		if i >= count {
			group, before = lightest.Pop()
		}
		lightest.Push(group, before+work[i])
		for _, id := range component {
			groupOf[id] = group
		}
	}

	remaining := estimate.Remaining(g, handOver)
	c.groups = make([][][]dag.TaskID, count)
	for depth, level := range g.Levels() {
		level = slices.Clone(level)
		slices.SortStableFunc(level, func(x, y dag.TaskID) int { return cmp.Compare(remaining[y], remaining[x]) })
		for _, id := range level {
			// A component has a task at every depth up to its last, so a group gains its levels one at a time.
			levels := &c.groups[groupOf[id]]
			if len(*levels) == depth {
				*levels = append(*levels, nil)
			}
			(*levels)[depth] = append((*levels)[depth], id)
		}
	}
}

// sizeGroups gives the groups as many blocks, and the blocks as many threads, as the pool allows and any level can use.
func (c *chainsPart) sizeGroups(pool workerPool) {
	levels := slices.Concat(c.groups...)
	widest := 1
	for _, level := range levels {
		widest = max(widest, c.blocksAt(level, 1))
	}
	c.groupBlocks = cmp.Or(c.kernel.Cluster, min(pool.blocks/len(c.groups), widest))

	most := min(pool.workers/(len(c.groups)*c.groupBlocks), c.kernel.Workers)
	c.perBlock = 1
	for _, level := range levels {
		for c.perBlock < most && c.blocksAt(level, maxLinkWorkers) > c.groupBlocks {
			c.perBlock++
		}
	}
}

// blocksAt returns the number of blocks that would run a level in one round, with at most that many workers in each.
func (c *chainsPart) blocksAt(level []dag.TaskID, density int) (blocks int) {
	for _, id := range level {
		blocks += arith.CeilDiv(c.blocks(id), min(density, workersFor(c.task(id), c.kernel, max(c.perBlock, 1))))
	}
	return blocks
}

// place gives the tasks of a level blocks side by side, and spreads them as thinly as the group allows.
func (c *chainsPart) place(level []dag.TaskID) {
	density := 1
	for density < maxLinkWorkers && len(level) > 1 && c.blocksAt(level, density) > c.groupBlocks {
		density++
	}
	first := 0
	for _, id := range level {
		l := &c.links[id]
		l.workers = workersFor(c.task(id), c.kernel, c.perBlock)
		// A wait is shorter the fewer blocks signal, but only short-running tasks lose nothing by sharing SMs.
		perBlock := min(density, l.workers)
		if isShortRunning(c.b, c.ids[id]) {
			perBlock = l.workers
		}
		l.busy = min(c.groupBlocks, arith.CeilDiv(c.blocks(id), perBlock))
		if first+l.busy > c.groupBlocks {
			first = 0
		}
		l.first = first
		first += l.busy
	}
}

// addCounters makes each task wait for the counters of its predecessors in other blocks.
func (c *chainsPart) addCounters() {
	preds := deps.TransitiveReduction(c.graph)
	for _, id := range c.graph.Order() {
		l := &c.links[id]
		l.signal = noSignal
		for _, pred := range preds[id] {
			earlier := &c.links[pred]
			if l.soleBlock(earlier) {
				continue
			}
			if earlier.signal == noSignal {
				earlier.signal = uint32(c.counters)
				c.counters++
			}
			l.waits = append(l.waits, wait{counter: earlier.signal, signals: uint32(earlier.busy)})
		}
	}
}

// addClusterBarriers puts a barrier before each task that has a predecessor in other blocks since the last barrier.
func (c *chainsPart) addClusterBarriers() {
	barriersBefore := make([]int, c.graph.Len())
	for _, levels := range c.groups {
		var previous *link
		var barriers, writers int
		for _, id := range slices.Concat(levels...) {
			l := &c.links[id]
			l.signal = noSignal
			isUnordered := func(pred dag.TaskID) bool { return barriersBefore[pred] == barriers && !l.soleBlock(&c.links[pred]) }
			if slices.ContainsFunc(c.graph.Preds(id), isUnordered) {
				previous.signal = uint32(writers)
				barriers++
				writers = 0
			}
			barriersBefore[id] = barriers
			writers = max(writers, l.first+l.busy)
			previous = l
		}
	}
}

// addTables adds the table of links, and the tables that it points to.
func (c *chainsPart) addTables() scheduledPart {
	waits := newWaitTable(c.b)
	records := make([]linkRecord, len(c.groups), len(c.ids)+prefetchDistance)
	for group, levels := range c.groups {
		// The first link goes at the group's own index, and the rest at the end of the table.
		at := group
		list := slices.Concat(levels...)
		for i, id := range list {
			if i > 0 {
				records[at].next = uint32(len(records))
				at = len(records)
				records = append(records, linkRecord{})
			}
			records[at] = c.record(id, group, waits)
			if next := list[(i+1)%len(list)]; c.b.LongArgs(c.ids[next]) != 0 {
				records[at].nextArgs = c.b.LongArgs(c.ids[next])
				records[at].nextArgc = uint8(min(len(c.task(next).Args), maxStagedArgs))
			}
			c.b.NoteGroup(plan.OneBlockGroup, group, c.ids[id])
		}
		records[at].next = uint32(group) | lastBit
	}
	records = append(records, make([]linkRecord, prefetchDistance)...)
	waits.store()

	return scheduledPart{
		blocks:        len(c.groups) * c.groupBlocks,
		perBlock:      c.perBlock,
		table:         build.AddTasks(c.b, "links", records),
		counters:      c.b.AddZeroed("counters", wordBytes*counterWords*max(c.counters, 1)),
		groupBlocks:   c.groupBlocks,
		openingBlocks: c.openingBlocks(),
	}
}

// record returns the record of a task in a group, without its place in the list.
func (c *chainsPart) record(id dag.TaskID, group int, waits *waitTable) linkRecord {
	l := &c.links[id]
	r := linkRecord{
		Task:       c.b.TaskRecord(c.ids[id]),
		first:      uint16(group*c.groupBlocks + l.first),
		busy:       uint16(l.busy),
		workers:    uint8(l.workers),
		reciprocal: uint16(arith.CeilDiv(1024, c.task(id).Threads/dag.WarpSize)),
		shared:     uint32(codegen.WorkerShared(c.task(id).Shared)),
		waitCount:  uint32(len(l.waits)),
		signal:     l.signal,
		waits:      waits.record(l.waits),
	}
	if l.signal != noSignal && c.kernel.Cluster == 0 {
		r.signal *= counterWords
	}
	return r
}

// openingBlocks returns the field of that name of the scheduledPart.
func (c *chainsPart) openingBlocks() int {
	roots := c.graph.Levels()[0]
	if first := &c.links[roots[0]]; len(roots) == 1 && first.signal != noSignal {
		return max(c.kernel.Cluster, first.busy)
	}
	return 0
}
