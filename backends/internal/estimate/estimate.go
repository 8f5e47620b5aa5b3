// Package estimate is the planners' cost model, in microseconds. Its rates
// are round figures for an H100: a wrong one costs speed, never correctness.
package estimate

import (
	"slices"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
)

const (
	linkBytesPerUS   = 50e3
	memoryBytesPerUS = 1.5e6
	// unknownCost is long enough for planners to try to run such tasks side by side.
	unknownCost = 10
)

// Duration returns a task's time alone, which is above zero.
func Duration(g *dag.Graph, id dag.TaskID) float64 {
	switch t := g.Task(id); {
	case t.Cost > 0:
		return t.Cost
	case g.Direction(id) != dag.OnDevice:
		return 2 + float64(t.Copy.Bytes)/linkBytesPerUS
	case t.Copy != nil:
		return 1 + float64(t.Copy.Bytes)/memoryBytesPerUS
	case t.Memset != nil:
		return 1 + float64(t.Memset.Bytes)/memoryBytesPerUS
	default:
		return unknownCost + float64(t.Extent()*t.Threads)/1e5
	}
}

// Share returns the part of a device that a task fills, from 0 to 1.
func Share(t *dag.Task, device *cuda.Properties) float64 {
	return min(1, float64(t.Extent())*max(t.Load, float64(t.Threads)/float64(device.ThreadsPerSM))/float64(device.SMs))
}

// Remaining returns each task's longest path to the end, with a gap after every task.
func Remaining(g *dag.Graph, gap float64) []float64 {
	return g.Remaining(func(id dag.TaskID) float64 { return Duration(g, id) + gap })
}

// Work returns the time that g would take if it could always fill the device.
func Work(g *dag.Graph, device *cuda.Properties) (total float64) {
	for id := range dag.TaskID(g.Len()) {
		total += Duration(g, id) * Share(g.Task(id), device)
	}
	return total
}

// Bound returns the larger of Work and the critical path with its gaps.
func Bound(g *dag.Graph, device *cuda.Properties, gap float64) float64 {
	return max(Work(g, device), slices.Max(Remaining(g, gap)))
}

// ByKernels estimates g with a kernel for each task, where a dependent one
// starts after gap, one can start every rate, and only so many are resident.
func ByKernels(g *dag.Graph, device *cuda.Properties, gap, rate float64) float64 {
	const residentGrids = 128
	var alone float64
	for id := range dag.TaskID(g.Len()) {
		alone += Duration(g, id)
	}
	return max(Bound(g, device, gap), rate*float64(g.Len()), alone/residentGrids)
}
