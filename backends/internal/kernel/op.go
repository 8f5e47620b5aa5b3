package kernel

import (
	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
)

// An Op is one piece of work for a stream or a graph node. One of its first four fields is set.
type Op struct {
	Launch *cuda.Launch
	Copy   *cuda.Copy
	Fill   *cuda.Fill
	Record *cuda.Event
	// MayOverlap says that the kernel calls await_earlier_kernels, and gains from starting early.
	MayOverlap bool
	// Before, if set, runs on the host first and may change the launch. One of no blocks is skipped.
	Before func(*cuda.Stream) error
}

// TaskOp launches one task's largest grid, passing its place among UploadAllRecords.
func (l *Loaded) TaskOp(id dag.TaskID, entry int, records cuda.Ptr) Op {
	t, k := l.Graph.Task(id), l.Kernels[entry]
	time := estimate.Duration(l.Graph, id)
	l.Account(k, t.Threads, t.Shared, time)
	args := cuda.Args{uint64(records.Add(int(id) * RecordBytes))}
	return l.LaunchOp(&cuda.Launch{Kernel: k, Blocks: l.Blocks(id), Threads: t.Threads, Shared: t.Shared, Args: args}, time)
}

// Transfer returns the ops of a copy or memset task. If chunk is above zero, a
// copy goes in pieces of that size.
func (l *Loaded) Transfer(id dag.TaskID, chunk int) []Op {
	var ops []Op
	if m := l.Graph.Task(id).Memset; m != nil {
		ops = append(ops, Op{Fill: &cuda.Fill{Dst: l.Memory.Address(m.Dst), Bytes: m.Bytes, Value: m.Value}})
	} else {
		c := l.Graph.Task(id).Copy
		if chunk == 0 {
			chunk = c.Bytes
		}
		dst, src := l.Memory.Address(c.Dst), l.Memory.Address(c.Src)
		for at := 0; at < c.Bytes; at += chunk {
			ops = append(ops, Op{Copy: &cuda.Copy{Dst: dst.Add(at), Src: src.Add(at), Bytes: min(chunk, c.Bytes-at)}})
		}
	}
	if l.clock != nil {
		return l.clock.around(l.Scope, id, ops)
	}
	return ops
}
