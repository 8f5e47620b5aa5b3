package build

import (
	"slices"
	"unsafe"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plan"
)

// These records mirror Loop in loop.cuh, and Family and Spawned in family.cuh, which explain the fields. The blank
// fields are the device's own state.
type (
	loopRecord struct {
		word, family                                  plan.Pointer
		maxIterations, isIf, task, _, onTrue, onFalse uint32
		totalIterations                               uint64
	}
	familyRecord struct {
		entries         plan.Pointer
		capacity, roots uint32
		_               [120]byte
		spawns          uint64
		_               [368]byte
	}
	spawnedRecord struct{ _ [32]byte }
)

// The byte offsets of the totals that plan.Counts points to.
const (
	iterationsOffset = int(unsafe.Offsetof(loopRecord{}.totalIterations))
	spawnsOffset     = int(unsafe.Offsetof(familyRecord{}.spawns))
)

// loops holds the records of the graph's loops. A task that spawns has a loop record too, since a backend may run its
// family as a loop with one iteration per generation.
type loops struct {
	// table is the index of the plan's table that will hold the records.
	table   int
	records []loopRecord
	// index gives each loop, and each task that spawns, its index in records.
	index map[dag.TaskID]int
	// families points to the familyRecord of each task that spawns.
	families map[dag.TaskID]plan.Pointer
	// issuedByHost holds the result of IssuedByHost for each loop.
	issuedByHost map[dag.TaskID]bool
}

// addFamilies adds the tables of each task that spawns: its family's record, and the queue of spawned blocks.
func (b *Builder) addFamilies() {
	b.FamilyBlocks = map[dag.TaskID]int{}
	b.loops.families = map[dag.TaskID]plan.Pointer{}
	for id := range dag.TaskID(b.Graph.Len()) {
		t := b.Graph.Task(id)
		if t.Spawns == 0 {
			continue
		}
		queue := b.AddZeroed("spawned", t.Spawns*cuda.SizeOf[spawnedRecord]())
		record := familyRecord{entries: queue, capacity: uint32(t.Spawns), roots: uint32(t.Blocks)}
		family := b.AddTable(plan.NewTable("family", []familyRecord{record}))
		b.loops.families[id] = family
		b.Plan.Counts.Spawns = append(b.Plan.Counts.Spawns, family.Add(spawnsOffset))

		fillsDevice := b.Device.SMs * (b.Device.ThreadsPerSM / t.Threads)
		b.FamilyBlocks[id] = min(max(t.Blocks, t.Spawns), fillsDevice)
	}
}

// addLoops makes the loop records, and reserves their table. LinkSteps may still change the records, so the table gets
// its contents only in storeLoops.
func (b *Builder) addLoops() error {
	g := b.Graph
	l := &b.loops
	l.table = len(b.Plan.Tables)
	l.index = map[dag.TaskID]int{}
	l.issuedByHost = map[dag.TaskID]bool{}
	for id := range dag.TaskID(g.Len()) {
		if b.untraced(id) && g.LoopOf(id) != dag.NoLoop {
			return backends.Unsupportedf("task %q cannot record timestamps, and it is in a loop", g.Name(id))
		}
		if t := g.Task(id); t.Loop != nil || t.Spawns > 0 {
			b.addLoopRecord(id)
		}
	}
	if l.records == nil {
		return nil
	}
	b.AddZeroed("loops", 0)

	// In this order an inner loop comes before the loop that holds it.
	hostControls := b.options.Repeater == RepeatOnHost || b.options.Repeater == RepeatInGraph
	for _, id := range g.Order() {
		if g.Task(id).Kind() == dag.LoopTask {
			l.issuedByHost[id] = hostControls || slices.ContainsFunc(g.Members(id), b.IssuedByHost)
		}
	}
	return nil
}

func (b *Builder) addLoopRecord(id dag.TaskID) {
	l := &b.loops
	l.index[id] = len(l.records)
	r := loopRecord{task: uint32(id), family: l.families[id]}
	if loop := b.Graph.Task(id).Loop; loop != nil {
		r.maxIterations = uint32(loop.Turns)
		if loop.If != nil {
			r.isIf = 1
		}
		if word := loop.Word(); word != nil {
			r.word = plan.InBuffer(*word)
			b.Plan.Counts.Iterations = append(b.Plan.Counts.Iterations, b.LoopRecord(id).Add(iterationsOffset))
		}
	}
	l.records = append(l.records, r)
}

func (b *Builder) storeLoops() {
	if l := &b.loops; l.records != nil {
		b.Plan.Tables[l.table] = plan.NewTable("loops", slices.Clone(l.records))
	}
}

// LoopTable returns the pointer to the table of loop records, or null if there are none.
func (b *Builder) LoopTable() plan.Pointer {
	if b.loops.records == nil {
		return 0
	}
	return plan.InTable(b.loops.table)
}

// LoopRecord returns the pointer to the loop record of a loop, or of a task that spawns.
func (b *Builder) LoopRecord(id dag.TaskID) plan.Pointer {
	return plan.InTable(b.loops.table).Add(b.loops.index[id] * cuda.SizeOf[loopRecord]())
}

// A Target is where a run goes next when the device controls it, like the target of a jump. It is the number of one of
// the backend's own steps, or a loop's test, or EndOfSegment. The device code in loop.cuh follows targets.
type Target uint32

// EndOfSegment is the target that ends a segment.
const EndOfSegment = ^Target(0)

// testBit marks a target whose other bits are the index of the loop record to test.
const testBit Target = 1 << 31

// IsStep reports whether the target is one of the backend's steps.
func (t Target) IsStep() bool { return t&testBit == 0 }

// LinkSteps builds the control flow of one segment, whose steps are numbered from first. The slice steps holds one task
// of each step, in order. A loop must be listed as a step right after the steps of its members, although it never runs
// as one. If generations is set, the step of a task that spawns repeats until its family is done.
//
// LinkSteps stores the targets of each loop's test in its record. It returns the target at which the segment starts,
// and the target that follows each step.
func (b *Builder) LinkSteps(steps []dag.TaskID, first int, generations bool) (start Target, next []Target) {
	record := func(loop dag.TaskID) *loopRecord { return &b.loops.records[b.loops.index[loop]] }
	test := func(loop dag.TaskID) Target { return testBit | Target(b.loops.index[loop]) }

	// The steps are visited backwards, and start is always the target that begins the steps visited so far. The stack
	// holds the loops whose end has been visited but whose beginning has not.
	start = EndOfSegment
	var stack []dag.TaskID
	beginInnermostLoop := func() {
		loop := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		record(loop).onTrue = uint32(start)
		start = test(loop)
	}

	next = make([]Target, len(steps))
	for i, id := range slices.Backward(steps) {
		for len(stack) > 0 && stack[len(stack)-1] != b.Graph.LoopOf(id) {
			beginInnermostLoop()
		}
		t := b.Graph.Task(id)
		repeatsGenerations := generations && t.Spawns > 0
		if t.Loop != nil || repeatsGenerations {
			record(id).onFalse = uint32(start)
			start = test(id)
			stack = append(stack, id)
		}
		if t.Loop == nil {
			next[i] = start
			start = Target(first + i)
		}
	}
	for len(stack) > 0 {
		beginInnermostLoop()
	}
	return start, next
}

// RepeatedLoop reports whether a step, which LinkSteps has followed by next, is by itself a whole iteration of a loop
// or a generation of a task that spawns. If so, it also returns that loop or task. A loop with an If does not count.
func (b *Builder) RepeatedLoop(step int, next Target) (dag.TaskID, bool) {
	if next == EndOfSegment || next.IsStep() {
		return 0, false
	}
	r := b.loops.records[next&^testBit]
	return dag.TaskID(r.task), r.onTrue == uint32(step) && r.isIf == 0
}
