package persistent

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/testenv"
	"github.com/dagbench/dagbench/spec"
)

// subgraphOf returns a whole graph as a subgraph for that many workers.
func subgraphOf(g *dag.Graph, workers int) *subgraph {
	s := &subgraph{graph: g}
	for id := range dag.TaskID(g.Len()) {
		s.ids = append(s.ids, id)
		s.shares = append(s.shares, int32(min(g.Task(id).Extent(), workers)))
	}
	return s
}

func testPool(blocks, workers int) workerPool {
	return workerPool{blocks: blocks, workers: workers, threadsPerSM: 2048}
}

// drawSubgraph returns a random subgraph, and the workers that it is for.
func drawSubgraph(t *rapid.T) (*subgraph, workerPool) {
	blocks := rapid.IntRange(1, 5).Draw(t, "blocks")
	workers := rapid.IntRange(blocks, 4*blocks).Draw(t, "workers")
	return subgraphOf(testenv.Graph(t, false), workers), testPool(blocks, workers)
}

// defaultPlan plans g without options, as if no kernel spilled registers.
func defaultPlan(t *testing.T, g *dag.Graph, device cuda.Properties) *plan.Plan {
	t.Helper()
	compile := func(plan.Code) (*cuda.Binary, error) { return &cuda.Binary{}, nil }
	p, err := plan.Make(New(&spec.Options{}).(plan.Planner), g, plan.Assumed(device), compile)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// The workers advance in a random order, and communicate only through the counters.
func TestStaticListsOrderEveryEdgeAndNeverDeadlock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, pool := drawSubgraph(t)
		window := rapid.Int32Range(1, 200).Draw(t, "window")
		steps, counters := synchronise(p.graph, bestSchedule(p.graph, p.shares, pool).lists, window)

		type set = map[[2]int32]bool  // of shares, each a task and an index
		known := map[int]set{}        // the shares that each worker knows to be done
		published := map[uint32]set{} // the shares that each counter's signals have released
		signals := make([]uint32, counters)
		unmet := func(w wait) bool { return signals[w.counter] < w.signals }
		done := set{}
		lists := slices.Clone(steps)
		for {
			var runnable []int
			for w, list := range lists {
				if len(list) > 0 && !slices.ContainsFunc(list[0].waits, unmet) {
					runnable = append(runnable, w)
				}
			}
			if len(runnable) == 0 {
				break
			}
			w := rapid.SampledFrom(runnable).Draw(t, "next")
			s := lists[w][0]
			lists[w] = lists[w][1:]
			if known[w] == nil {
				known[w] = set{}
			}
			for _, wait := range s.waits {
				maps.Copy(known[w], published[wait.counter])
			}
			for _, pred := range p.graph.Preds(s.task) {
				for i := range p.shares[pred] {
					if !known[w][[2]int32{int32(pred), i}] {
						t.Fatalf("task %d starts without knowing that share %d of %d is done", s.task, i, pred)
					}
				}
			}
			me := [2]int32{int32(s.task), s.index}
			if done[me] || s.index >= p.shares[s.task] {
				t.Fatalf("share %v is repeated or too many", me)
			}
			done[me] = true
			known[w][me] = true
			if s.signal != noSignal {
				signals[s.signal]++
				if published[s.signal] == nil {
					published[s.signal] = set{}
				}
				maps.Copy(published[s.signal], known[w])
			}
		}
		for id, n := range p.shares {
			if !done[[2]int32{int32(id), n - 1}] {
				t.Fatalf("task %d never ran", id)
			}
		}
		// The next run's waits rely on each counter having had exactly the awaited number of signals.
		for _, s := range slices.Concat(steps...) {
			for _, w := range s.waits {
				if signals[w.counter] != w.signals {
					t.Fatalf("counter %d rises by %d per run, and is awaited at %d",
						w.counter, signals[w.counter], w.signals)
				}
			}
		}
	})
}

func TestStretchesEndAtWaitsSignalsAndBatches(t *testing.T) {
	quiet := step{signal: noSignal}
	list := []step{quiet, quiet, {waits: make([]wait, 2), signal: noSignal}, quiet, quiet, {signal: 3}, quiet}
	want := []stretchRecord{
		{next: 104, steps: 2, signal: noSignal}, {}, {steps: 2, waits: 2, signal: noSignal}, {},
		{steps: 2, signal: 3 * counterWords}, {}, {steps: 1, last: 1, signal: noSignal},
	}
	if got := (stepLists{}).stretches(list, 4, 100); !slices.Equal(got, want) {
		t.Errorf("with counters: got %+v", got)
	}
	want = []stretchRecord{{steps: 2, waits: 5, signal: 3}, {}, {steps: 1, last: 1}}
	list = []step{{barriers: 5}, {signal: 3}, {}}
	if got := (stepLists{lockstep: true}).stretches(list, 4, 100); !slices.Equal(got, want) {
		t.Errorf("in lockstep: got %+v", got)
	}
}

// A wait that no edge asks for is safe only if, in the simulation, all the shares of its task have ended by then.
func TestExtraWaitsNameOnlyTasksThatHaveEnded(t *testing.T) {
	var b dag.Builder
	last := b.AddTask(dag.Task{Synthetic: &dag.Synthetic{}, Cost: 1})
	b.AddEdge(b.AddTask(dag.Task{Synthetic: &dag.Synthetic{}, Cost: 1}), last)
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	s := newSimulation(g, []int32{1, 2}, []float64{1, 2}, testPool(2, 4), policy{deadline: 100})
	s.now = 1
	for _, sm := range []int{0, 1} {
		s.advance(&s.sms[sm])
	}
	s.start(0, workerState{task: 1, workLeft: 1})
	s.now = 2
	s.finish(0)
	s.start(0, workerState{task: 1, workLeft: 1})
	for _, share := range s.lists[0] {
		if share.after >= 0 {
			t.Errorf("share %d waits for task %d, which has not ended", share.index, share.after)
		}
	}
}

func TestQueuesReleaseEveryItemOnceWithinItsRange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, pool := drawSubgraph(t)
		g := p.graph
		q := newQueues(p, pool)
		entries := slices.Clone(q.entries)
		tail := q.cursors.tail
		arrivals := map[uint32]uint32{}
		unfinished := q.cursors.unfinished
		successors := map[dag.TaskID][]successorRecord{}
		rest := q.successors
		for _, id := range g.Order() {
			successors[id] = rest[:len(g.Succs(id))]
			rest = rest[len(g.Succs(id)):]
		}

		// Finish the items in topological order, and push their successors as the device does.
		for _, id := range g.Order() {
			for item := range q.tasks[id].items {
				entry := q.tasks[id].firstItem + item + 1
				if !slices.ContainsFunc(entries, func(e uint32) bool { return e&^rootBit == entry }) {
					t.Fatalf("item %d of task %d is not queued when its predecessors are done", item, id)
				}
				if len(successors[id]) == 0 {
					unfinished--
				}
				for _, s := range successors[id] {
					arrivals[s.firstItem]++
					if arrivals[s.firstItem] != s.arrivals {
						continue
					}
					for i := range s.items {
						if entries[tail[s.priority]] != 0 {
							t.Fatalf("priority %d overruns its range of entries", s.priority)
						}
						entries[tail[s.priority]] = s.firstItem + i + 1
						tail[s.priority]++
					}
				}
			}
		}
		for _, task := range q.tasks {
			if arrivals[task.firstItem] != task.arrivals || unfinished != 0 {
				t.Fatalf("item %d had %d of %d arrivals, with %d unfinished",
					task.firstItem, arrivals[task.firstItem], task.arrivals, unfinished)
			}
		}
	})
}

func TestRedundantSynchronisationIsDropped(t *testing.T) {
	for text, want := range map[string]struct{ workers, counters, waits int }{
		"chain:steps=20":             {1, 0, 0},
		"no_comm:width=6,steps=9":    {6, 0, 0},
		"all_to_all:width=6,steps=4": {6, 3, 18}, // one counter per step, and not one per task
	} {
		g := testenv.Workload(t, text)
		s := subgraphOf(g, 32)
		pool := testPool(8, 32)
		v := newStaticPart(s, bestLists(s, pool), pool.blocks)
		waits := 0
		for _, s := range slices.Concat(v.steps...) {
			waits += len(s.waits)
		}
		if v.blocks*v.perBlock != want.workers || v.counters != want.counters || waits != want.waits {
			t.Errorf("%s: %d workers, %d counters, %d waits; want %+v",
				text, v.blocks*v.perBlock, v.counters, waits, want)
		}
	}
}

func TestALongTaskKeepsItsSM(t *testing.T) {
	var b dag.Builder
	long := b.AddTask(dag.Task{Synthetic: &dag.Synthetic{}, Cost: 1000, Load: 1})
	for range 20 {
		b.AddTask(dag.Task{Synthetic: &dag.Synthetic{}, Cost: 40, Load: 1})
	}
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	onSM := map[int][]dag.TaskID{}
	for w, list := range bestSchedule(g, subgraphOf(g, 8).shares, testPool(2, 8)).lists {
		for _, s := range list {
			onSM[w%2] = append(onSM[w%2], s.task)
		}
	}
	if !slices.Equal(onSM[0], []dag.TaskID{long}) {
		t.Errorf("the long task's SM runs %v", onSM[0])
	}
}

func TestBlocksOnAnSMFitItsBarriers(t *testing.T) {
	var b dag.Builder
	body := &dag.Body{Name: "f"}
	for range 5000 {
		b.AddTask(dag.Task{Body: body, Threads: 64})
	}
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	for arch, want := range map[int]int{80: 2, 86: 1, 90: 2, 100: 2, 120: 1} {
		device := cuda.Typical(arch)
		p := defaultPlan(t, g, device)
		if got := p.Ops[0].Launch.Grid.Count(); got != want*device.SMs {
			t.Errorf("sm_%d: %d blocks on %d SMs; want %d each", arch, got, device.SMs, want)
		}
	}
}

// The resident kernel stores the carried words only as it starts, which is too late for a body that runs before it.
func TestNoWordIsCarriedThatAWholeBodyReads(t *testing.T) {
	var b dag.Builder
	b.AddBuffer(dag.Buffer{Name: "x", Len: 1024})
	args := slices.Repeat([]dag.Arg{dag.InOut(dag.BufferID(0).At(0))}, codegen.InlineArgs+1)
	wide := b.AddTask(dag.Task{Body: &dag.Body{Name: "f"}, Threads: 128, Blocks: 20000, Args: args})
	b.AddTask(dag.Task{Body: &dag.Body{Name: "g"}, Threads: 128, Args: args[:1]}, wide)
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	backend := testenv.Configure(t, New, "persistent:whole=true,carry=true")
	compile := func(plan.Code) (*cuda.Binary, error) { return &cuda.Binary{}, nil }
	p, err := plan.Make(backend.(plan.Planner), g, testenv.H100(), compile)
	if err != nil {
		t.Fatal(err)
	}
	table := slices.IndexFunc(p.Tables, func(table plan.Table) bool { return table.Name == "long arguments" })
	if pointers := len(p.Tables[table].Pointers); len(p.Ops) != 2 || pointers != len(args) {
		t.Errorf("the plan has %d ops, and leaves %d of the whole body's %d pointers in their table", len(p.Ops), pointers, len(args))
	}
}

func TestHeadersCompileAlone(t *testing.T) { testenv.CompileAlone(t, headers) }

func TestLayouts(t *testing.T) {
	testenv.Layouts(t, headers, map[string]reflect.Type{
		"Link":          reflect.TypeFor[linkRecord](),
		"Share":         reflect.TypeFor[shareRecord](),
		"Wait":          reflect.TypeFor[wait](),
		"Stretch":       reflect.TypeFor[stretchRecord](),
		"Step":          reflect.TypeFor[stepRecord](),
		"Successor":     reflect.TypeFor[successorRecord](),
		"WorkItem":      reflect.TypeFor[workItemRecord](),
		"Cursors":       reflect.TypeFor[cursorsRecord](),
		"Queues":        reflect.TypeFor[queuesRecord](),
		"TicketedChain": reflect.TypeFor[ticketedChainRecord](),
		"Phase":         reflect.TypeFor[phaseRecord](),
		"Control":       reflect.TypeFor[controlRecord](),
	})
}

func BenchmarkPlan(b *testing.B) { testenv.BenchmarkPlanning(b, New(&spec.Options{})) }
