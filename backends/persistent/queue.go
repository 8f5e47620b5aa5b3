package persistent

import (
	"cmp"
	"slices"

	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/backends/internal/kernel"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
)

const (
	priorities = 16
	rootEntry  = 1 << 31
)

// The layouts of queue.cu.
type (
	successorRecord struct{ job, jobs, arrivals, priority uint32 }
	jobRecord       struct {
		task       kernel.Record
		share      shareRecord
		successors cuda.Ptr
		count, ran uint32
	}
	cursorsRecord struct {
		available  [priorities]uint32
		unfinished uint32
		_          [15]uint32
		head, tail [priorities]uint32
	}
	queuesRecord struct {
		now, start              cursorsRecord
		jobs, entries, arrivals cuda.Ptr
		workers, _              uint32
	}
)

// queues is a segment planned for mode=queue.
type queues struct {
	*piece
	pool pool
	// tasks says what each task looks like as a successor.
	tasks      []successorRecord
	successors []successorRecord // task by task, most urgent first
	entries    []uint32
	cursors    cursorsRecord
	jobs       cuda.Ptr
}

func newQueues(p *piece, workers pool) *queues {
	g := p.graph
	q := &queues{piece: p, tasks: make([]successorRecord, g.Len()), successors: make([]successorRecord, 0, g.Edges())}
	remaining := estimate.Remaining(g, handOver)
	longest := slices.Max(remaining)
	var jobs uint32
	var sizes [priorities]uint32
	for id := range dag.TaskID(g.Len()) {
		t := &q.tasks[id]
		*t = successorRecord{job: jobs, jobs: uint32(p.shares[id]), priority: uint32(min(priorities-1, priorities*(1-remaining[id]/longest)))}
		for _, pred := range g.Preds(id) {
			t.arrivals += uint32(p.shares[pred])
		}
		jobs, sizes[t.priority] = jobs+t.jobs, sizes[t.priority]+t.jobs
		if len(g.Succs(id)) == 0 {
			q.cursors.unfinished += t.jobs
		}
	}
	byUrgency := func(tasks []dag.TaskID) []dag.TaskID {
		slices.SortStableFunc(tasks, func(a, b dag.TaskID) int { return cmp.Compare(remaining[b], remaining[a]) })
		return tasks
	}
	var scratch []dag.TaskID
	for id := range dag.TaskID(g.Len()) {
		scratch = byUrgency(append(scratch[:0], g.Succs(id)...))
		for _, s := range scratch {
			q.successors = append(q.successors, q.tasks[s])
		}
	}
	for i := 1; i < priorities; i++ {
		q.cursors.head[i] = q.cursors.head[i-1] + sizes[i-1]
	}
	q.cursors.tail, q.entries = q.cursors.head, make([]uint32, jobs)
	for _, id := range byUrgency(slices.Clone(g.Levels()[0])) {
		t := q.tasks[id]
		for i := range t.jobs {
			q.entries[q.cursors.tail[t.priority]+i] = rootEntry | (t.job + i + 1)
		}
		q.cursors.tail[t.priority] += t.jobs
		q.cursors.available[t.priority] += t.jobs
	}
	// Idle workers poll, so more than could be busy only slow the rest. Levels overlap, hence the factor.
	q.pool.workers = min(workers.workers, int(jobs), 2*p.width())
	q.pool.blocks = min(workers.blocks, q.pool.workers)
	return q
}

func (q *queues) upload(l *kernel.Loaded) (blocks, lanes int, args cuda.Args) {
	successors, shareOf := cuda.Upload(l.Scope, q.successors), q.shareRecords(l)
	jobs := make([]jobRecord, 0, len(q.entries))
	for id := range dag.TaskID(q.graph.Len()) {
		record, count := l.Record(q.ids[id]), len(q.graph.Succs(id))
		for i := range q.shares[id] {
			jobs = append(jobs, jobRecord{task: record, share: shareOf(id, i), successors: successors, count: uint32(count)})
		}
		successors = successors.Add(count * cuda.SizeOf[successorRecord]())
	}
	q.jobs = cuda.Upload(l.Scope, jobs)
	state := cuda.Upload(l.Scope, []queuesRecord{{
		now: q.cursors, start: q.cursors, workers: uint32(q.pool.workers),
		jobs: q.jobs, entries: cuda.Upload(l.Scope, q.entries), arrivals: l.Scope.Zeroed(4 * len(jobs)),
	}})
	return q.pool.blocks, (q.pool.workers + q.pool.blocks - 1) / q.pool.blocks, cuda.Args{uint64(state)}
}

// stuck finds the first task that the run did not finish.
func (q *queues) stuck(device *cuda.Device, run uint32) (dag.TaskID, bool) {
	jobs := make([]jobRecord, len(q.entries))
	if device.Read(cuda.Bytes(jobs), q.jobs) != nil {
		return 0, false
	}
	for _, id := range q.graph.Order() {
		if t := q.tasks[id]; slices.ContainsFunc(jobs[t.job:t.job+t.jobs], func(j jobRecord) bool { return j.ran != run }) {
			return q.ids[id], true
		}
	}
	return 0, false
}
