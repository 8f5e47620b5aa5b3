// Package estimate is the planners' cost model, in microseconds. Its constants
// are round figures for an H100: a wrong one costs speed, never correctness.
package estimate

import (
	"slices"

	"github.com/dagbench/dagbench/dag"
)

const (
	// HostLaunch is the host's time to launch a kernel.
	HostLaunch = 2.6
	// HostLaunchWithEvents adds that for tying it to several other streams.
	HostLaunchWithEvents = 12
	// KernelGap separates two dependent kernels on the device.
	KernelGap = 1.5

	linkBytesPerUS   = 50e3
	memoryBytesPerUS = 1.5e6
	threadsPerSM     = 2048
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

// Share returns the part of a device with that many SMs that a task fills, from 0 to 1.
func Share(t *dag.Task, sms int) float64 {
	return min(1, float64(t.Extent())*max(t.Load, float64(t.Threads)/threadsPerSM)/float64(sms))
}

// Remaining returns each task's longest path to the end, with a gap after every task.
func Remaining(g *dag.Graph, gap float64) []float64 {
	return g.Remaining(func(id dag.TaskID) float64 { return Duration(g, id) + gap })
}

// Work returns the time that g would take if it could always fill the device.
func Work(g *dag.Graph, sms int) (total float64) {
	for id := range dag.TaskID(g.Len()) {
		total += Duration(g, id) * Share(g.Task(id), sms)
	}
	return total
}

// Bound returns the larger of Work and the critical path with its gaps.
func Bound(g *dag.Graph, sms int, gap float64) float64 {
	return max(Work(g, sms), slices.Max(Remaining(g, gap)))
}

// ByKernels estimates g with a kernel for each task, where a dependent one
// starts after gap, one can start every rate, and only so many are resident.
func ByKernels(g *dag.Graph, sms int, gap, rate float64) float64 {
	const residentGrids = 128
	var alone float64
	for id := range dag.TaskID(g.Len()) {
		alone += Duration(g, id)
	}
	return max(Bound(g, sms, gap), rate*float64(g.Len()), alone/residentGrids)
}
