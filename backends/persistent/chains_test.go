package persistent

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/deps"
	"github.com/dagbench/dagbench/internal/testenv"
)

// planChains returns the lists of mode=chains for all of g, on that many blocks, or on clusters of that size.
func planChains(t rapid.TB, g *dag.Graph, blocks, cluster int) *chainsPart {
	t.Helper()
	b, err := build.New("test", g, testenv.H100(), build.Options{Nested: codegen.Flat, Lower: true})
	if err != nil {
		t.Fatal(err)
	}
	k := &codegen.Kernel{Workers: 2, Cluster: cluster}
	k.Threads, k.Shared = b.Shape(b.Graph.Order())
	return newChainsPart(b, k, subgraphOf(b.Graph, 1), testPool(blocks, blocks*k.Workers))
}

// drawWideGraph returns a random graph whose tasks differ in their blocks, threads and shared memory.
func drawWideGraph(t *rapid.T) *dag.Graph {
	var b dag.Builder
	body := &dag.Body{Name: "f"}
	for id := range rapid.IntRange(1, 24).Draw(t, "tasks") {
		var preds []dag.TaskID
		for _, pred := range rapid.SliceOfNDistinct(rapid.IntRange(0, 23), 0, 6, rapid.ID).Draw(t, "preds") {
			if pred < id {
				preds = append(preds, dag.TaskID(pred))
			}
		}
		b.AddTask(dag.Task{
			Body:    body,
			Blocks:  rapid.SampledFrom([]int{1, 1, 2, 5, 90}).Draw(t, "blocks"),
			Threads: dag.WarpSize * rapid.IntRange(1, 16).Draw(t, "warps"),
			Shared:  rapid.SampledFrom([]int{0, 4, 1000}).Draw(t, "shared"),
		}, preds...)
	}
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// A blockPart is what one of a group's blocks runs of a task.
type blockPart struct {
	task  dag.TaskID
	block int
}

// A modelBlock is a block of the resident kernel, with the parts that it knows to be done.
type modelBlock struct {
	rank  int
	list  []dag.TaskID
	known map[blockPart]bool
}

func (m *modelBlock) hasWork(l *link) bool { return m.rank >= l.first && m.rank < l.first+l.busy }

// run runs the block's part of its next task, if it has one, and checks that it knows the predecessors to be done.
func (m *modelBlock) run(t *rapid.T, c *chainsPart) {
	id := m.list[0]
	m.list = m.list[1:]
	if !m.hasWork(&c.links[id]) {
		return
	}
	for _, pred := range c.graph.Preds(id) {
		for i := range c.links[pred].busy {
			if !m.known[blockPart{pred, c.links[pred].first + i}] {
				t.Fatalf("block %d starts task %d without knowing that task %d is done", m.rank, id, pred)
			}
		}
	}
	m.known[blockPart{id, m.rank}] = true
}

func modelBlocks(c *chainsPart, group int) (blocks []*modelBlock) {
	for rank := range c.groupBlocks {
		blocks = append(blocks, &modelBlock{rank: rank, list: slices.Concat(c.groups[group]...), known: map[blockPart]bool{}})
	}
	return blocks
}

// The blocks advance in a random order, and communicate only through the counters.
func TestCountersOrderEveryEdgeOfAListAndNeverDeadlock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := planChains(t, drawWideGraph(t), rapid.IntRange(1, 9).Draw(t, "pool"), 0)
		var blocks []*modelBlock
		for group := range c.groups {
			blocks = append(blocks, modelBlocks(c, group)...)
		}
		signals := make([]uint32, c.counters)
		published := make([]map[blockPart]bool, c.counters)
		for i := range published {
			published[i] = map[blockPart]bool{}
		}
		isStopped := func(m *modelBlock) bool {
			unmet := func(w wait) bool { return signals[w.counter] < w.signals }
			return len(m.list) == 0 || m.hasWork(&c.links[m.list[0]]) && slices.ContainsFunc(c.links[m.list[0]].waits, unmet)
		}

		for {
			runnable := slices.DeleteFunc(slices.Clone(blocks), isStopped)
			if len(runnable) == 0 {
				break
			}
			m := runnable[rapid.IntRange(0, len(runnable)-1).Draw(t, "next")]
			l := &c.links[m.list[0]]
			for _, w := range l.waits {
				if m.hasWork(l) {
					maps.Copy(m.known, published[w.counter])
				}
			}
			m.run(t, c)
			if m.hasWork(l) && l.signal != noSignal {
				signals[l.signal]++
				maps.Copy(published[l.signal], m.known)
			}
		}

		if slices.ContainsFunc(blocks, func(m *modelBlock) bool { return len(m.list) > 0 }) {
			t.Fatal("the blocks deadlock")
		}
		// The next run's waits rely on each counter having had exactly the awaited number of signals.
		for _, l := range c.links {
			if slices.ContainsFunc(l.waits, func(w wait) bool { return signals[w.counter] != w.signals }) {
				t.Fatalf("the counters rise by %v per run, and are awaited at %v", signals, l.waits)
			}
		}
	})
}

func TestAClustersBarriersOrderEveryEdgeOfItsList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := planChains(t, drawWideGraph(t), 8, 4)
		for group, levels := range c.groups {
			blocks := modelBlocks(c, group)
			for _, id := range slices.Concat(levels...) {
				released := map[blockPart]bool{}
				for _, m := range blocks {
					m.run(t, c)
					if signal := c.links[id].signal; signal != noSignal && m.rank < int(signal) {
						maps.Copy(released, m.known)
					}
				}
				for _, m := range blocks {
					maps.Copy(m.known, released)
				}
			}
		}
	})
}

func TestALinksWorkersFitItsBlock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := planChains(t, drawWideGraph(t), rapid.IntRange(1, 9).Draw(t, "pool"), 0)
		for id := range dag.TaskID(c.graph.Len()) {
			r := c.record(id, 0, newWaitTable(c.b))
			threads := c.task(id).Threads
			workers := int(r.workers)
			fits := workers*threads <= c.perBlock*c.kernel.Threads && workers*int(r.shared) <= c.perBlock*c.kernel.WorkerShared()
			if !fits || workers < 1 || workers > maxLinkWorkers || r.busy < 1 || int(r.first+r.busy) > c.groupBlocks {
				t.Fatalf("task %d has the link %+v in a group of %d blocks", id, r, c.groupBlocks)
			}
			for warp := range 32 {
				want := warp * dag.WarpSize / threads
				if got := warp * int(r.reciprocal) / 1024; got != want {
					t.Fatalf("with workers of %d threads, warp %d is in worker %d, not %d", threads, warp, got, want)
				}
			}
		}
	})
}

// One task of large blocks must not leave a task of small blocks with few workers, and a stray task must not take half
// of the device.
func TestEachTaskOfAListFillsTheDeviceWithWorkersOfItsOwnSize(t *testing.T) {
	var b dag.Builder
	body := &dag.Body{Name: "f"}
	large := b.AddTask(dag.Task{Body: body, Threads: 512, Shared: 8192, Blocks: 4000})
	small := b.AddTask(dag.Task{Body: body, Threads: 128, Shared: 1024, Blocks: 30000}, large)
	b.AddTask(dag.Task{Body: body, Threads: 32, Blocks: 1})
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	c := planChains(t, g, 264, 0)
	for id, workers := range map[dag.TaskID]int{large: 2, small: 8} {
		if l := c.links[id]; l.busy != 264 || l.workers != workers {
			t.Errorf("task %d has %d workers in each of %d blocks; want %d in 264", id, l.workers, l.busy, workers)
		}
	}
}

func TestIndependentTasksOfAListRunSideBySide(t *testing.T) {
	var b dag.Builder
	body := &dag.Body{Name: "f"}
	root := b.AddTask(dag.Task{Body: body})
	for range 3 {
		b.AddTask(dag.Task{Body: body, Blocks: 72}, root)
	}
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	for i, l := range planChains(t, g, 132, 0).links[1:] {
		if l.first != 36*i || l.busy != 36 || len(l.waits) != 1 || l.signal != noSignal {
			t.Errorf("branch %d has the link %+v", i, l)
		}
	}
}

func TestNoEdgeJoinsTwoComponents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := testenv.Graph(t, false)
		tasks := 0
		for _, set := range deps.ConnectedComponents(g) {
			for i, id := range set {
				if slices.ContainsFunc(g.Preds(id), func(p dag.TaskID) bool { return !slices.Contains(set[:i], p) }) {
					t.Fatalf("task %d comes without a predecessor in %v", id, set)
				}
			}
			tasks += len(set)
		}
		if tasks != g.Len() {
			t.Fatalf("%d of %d tasks", tasks, g.Len())
		}
	})
}
