package persistent

import (
	"github.com/dagbench/dagbench/backends/internal/kernel"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
)

// A piece is one segment, as a graph of its own.
type piece struct {
	graph *dag.Graph
	// ids are its tasks in the whole graph.
	ids []dag.TaskID
	// shares counts the workers that each task is spread over.
	shares []int32
}

// A strategy is a piece planned in one mode.
type strategy interface {
	// upload returns the launch's shape and its first two arguments.
	upload(*kernel.Loaded) (blocks, lanes int, args cuda.Args)
	// stuck names the task that a timed-out run stopped at, if the host can tell.
	stuck(device *cuda.Device, run uint32) (dag.TaskID, bool)
}

// width returns the most shares in a level.
func (p *piece) width() (widest int) {
	for _, level := range p.graph.Levels() {
		n := 0
		for _, id := range level {
			n += int(p.shares[id])
		}
		widest = max(widest, n)
	}
	return widest
}

// shareRecord is the Share of worker.cuh.
type shareRecord struct {
	first, workers uint32
	ticket         cuda.Ptr
}

func (p *piece) shareRecords(l *kernel.Loaded) func(id dag.TaskID, index int32) shareRecord {
	tickets := l.Scope.Zeroed(4 * p.graph.Len())
	return func(id dag.TaskID, index int32) shareRecord {
		return shareRecord{uint32(index), uint32(p.shares[id]), tickets.Add(4 * int(id))}
	}
}
