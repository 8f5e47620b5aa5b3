package kernel

import (
	"math"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
)

const (
	inlineArgs = 9
	// A few items of unknown length may be very long, so each gets some blocks, until there are enough to fill a device.
	blocksPerFewItems, enoughBlocks = 32, 4096
)

// A Record is the Task of task.cuh.
type Record struct {
	id            uint32
	body, threads uint16
	extent, argc  uint32
	size, lengths cuda.Ptr
	inner         uint32
	unit, grain   uint32
	blocks        uint32
	longArgs      cuda.Ptr
	args          [inlineArgs]uint64
}

// RecordBytes is the distance between records.
var RecordBytes = cuda.SizeOf[Record]()

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// spread returns a task's unit and grain, as in task.cuh.
func (p *Program) spread(t *dag.Task) (unit, grain int) {
	switch n := t.Nested; {
	case n == nil:
		return 1, 1
	case p.formOf(t) == Loop && n.Lengths != nil:
		return 0, dag.DefaultThreads
	case p.formOf(t) == Loop:
		return 1, dag.DefaultThreads
	case n.Lengths != nil:
		return blocksPerFewItems, dag.DefaultThreads
	default:
		// Several iterations a thread pay for its set-up, once there are blocks enough to fill the device.
		const plenty, most = 8192, 16
		return n.Inner, dag.DefaultThreads * min(most, ceilDiv(n.Items*n.Inner, plenty*dag.DefaultThreads))
	}
}

// BlocksFor returns the grid that a task needs for that many blocks or items.
func (p *Program) BlocksFor(id dag.TaskID, extent int) int {
	t := p.Graph.Task(id)
	unit, grain := p.spread(t)
	if t.Nested != nil && t.Nested.Lengths != nil {
		return max(ceilDiv(extent, grain), min(extent*unit, enoughBlocks))
	}
	return ceilDiv(extent*unit, grain)
}

// Blocks returns the largest grid that a task needs.
func (p *Program) Blocks(id dag.TaskID) int { return p.BlocksFor(id, p.Graph.Task(id).Extent()) }

// Single reports whether a task is always exactly one block of a plain body.
func Single(t *dag.Task) bool {
	return t.Body != nil && t.Blocks == 1 && t.Nested == nil && t.Size == nil
}

func encode(a dag.Arg, m backends.Memory) uint64 {
	if r, ok := a.Ref(); ok {
		return uint64(m.Address(r))
	}
	if a.Access() == dag.FloatValue {
		return math.Float64bits(a.Float())
	}
	return uint64(a.Int())
}

// uploadLongArgs stores the argument lists that do not fit in a record.
func (l *Loaded) uploadLongArgs() {
	var words []uint64
	l.longArgs = map[dag.TaskID]int{}
	for id := range dag.TaskID(l.Graph.Len()) {
		if args := l.Graph.Task(id).Args; len(args) > inlineArgs {
			l.longArgs[id] = 8 * len(words)
			for _, a := range args {
				words = append(words, encode(a, l.Memory))
			}
		}
	}
	if len(words) > 0 {
		l.longArgsBase = cuda.Upload(l.Scope, words)
	}
}

// Record describes a kernel task to the device.
func (l *Loaded) Record(id dag.TaskID) Record {
	t := l.Graph.Task(id)
	unit, grain := l.spread(t)
	r := Record{
		id: uint32(id), body: l.variantOf[id], threads: uint16(t.Threads),
		extent: uint32(t.Extent()), argc: uint32(len(t.Args)),
		unit: uint32(unit), grain: uint32(grain), blocks: uint32(l.Blocks(id)),
	}
	if t.Size != nil {
		r.size = l.Memory.Address(*t.Size)
	}
	if n := t.Nested; n != nil {
		r.inner = uint32(n.Inner)
		if n.Lengths != nil {
			r.lengths = l.Memory.Address(*n.Lengths)
		}
	}
	if len(t.Args) > inlineArgs {
		r.longArgs = l.longArgsBase.Add(l.longArgs[id])
		return r
	}
	for i, a := range t.Args {
		r.args[i] = encode(a, l.Memory)
	}
	return r
}

// UploadRecords stores a record for each of the tasks, in that order. A task
// that is no kernel gets an empty one.
func (l *Loaded) UploadRecords(tasks []dag.TaskID) cuda.Ptr {
	records := make([]Record, len(tasks))
	for i, id := range tasks {
		if l.Graph.Task(id).Body != nil {
			records[i] = l.Record(id)
		}
	}
	return cuda.Upload(l.Scope, records)
}

// UploadAllRecords stores a record for every task, by TaskID.
func (l *Loaded) UploadAllRecords() cuda.Ptr {
	all := make([]dag.TaskID, l.Graph.Len())
	for i := range all {
		all[i] = dag.TaskID(i)
	}
	return l.UploadRecords(all)
}
