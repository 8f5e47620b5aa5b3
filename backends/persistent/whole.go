package persistent

import (
	"fmt"

	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/data/arith"
)

// This file chooses the tasks that whole=true leaves to the host. Its estimates are rough, since a trial measures
// the result, and no choice can make a plan incorrect.

const (
	maxWorkersPerSM = 2 * maxWorkersPerBlock
	// maxRounds is the most blocks that a worker should run of one task. Beyond that, the hardware's own scheduling
	// of blocks is assumed to save more than a launch costs.
	maxRounds = 4
)

// A demand is what a block or a worker needs of an SM.
type demand struct {
	threads, shared int
	// threadsPerSM is the number of threads that an SM can hold, given their registers.
	threadsPerSM int
	// optional is set if the host could launch the task instead.
	optional bool
}

// with returns the demand of a worker that can run both.
func (d demand) with(other demand) demand {
	return demand{
		threads:      max(d.threads, other.threads),
		shared:       max(d.shared, other.shared),
		threadsPerSM: min(d.threadsPerSM, other.threadsPerSM),
	}
}

// perSM returns how many workers with this demand fit on an SM.
func (d demand) perSM(device *cuda.Properties) int {
	return max(1, min(maxWorkersPerSM, d.threadsPerSM/d.threads, device.SharedPerBlock/max(d.shared, 1)))
}

// betterWhole returns the tasks that are better off launched as their own kernels, each with the reason. b holds the
// lifted form of g, and cannot be used afterwards.
//
// A task may have too many blocks for the workers, and the cure is to leave out either that task or the demanding tasks
// that make the workers few. Each task that is left out cuts a segment, so the choice that leaves out the fewest wins.
func betterWhole(b *build.Builder, g *dag.Graph) (map[dag.TaskID]error, error) {
	// A body's registers are those of a kernel that runs nothing else.
	kernelOf := map[dag.TaskID]int{}
	for id := range dag.TaskID(g.Len()) {
		if t := g.Task(id); t.Kind() == dag.BodyTask && t.Spawns == 0 && g.LoopOf(id) == dag.NoLoop {
			kernelOf[id] = b.OneOf(build.TaskEntry, id)
		}
	}
	var alone *cuda.Binary
	if len(kernelOf) > 0 {
		var err error
		alone, err = b.KernelUsage()
		if err != nil {
			return nil, err
		}
	}

	demands := map[dag.TaskID]demand{}
	for id := range dag.TaskID(g.Len()) {
		t := b.Graph.Task(id)
		if t.Kind() != dag.BodyTask {
			continue
		}
		d := demand{threads: t.Threads, shared: t.Shared, threadsPerSM: b.Device.ThreadsPerSM}
		if l := g.Task(id).Launch; l != nil {
			d.threadsPerSM = min(d.threadsPerSM, kernels.ThreadsByRegisters(b.Compiled.Of[l.Kernel].Registers()))
			d.optional = true
		} else if k, ok := kernelOf[id]; ok {
			d.threadsPerSM = min(d.threadsPerSM, kernels.ThreadsByRegisters(alone.Usage(b.Kernels[k].Name).Registers))
			d.optional = true
		}
		demands[id] = d
	}

	best := leaveOut(b, demands, 1)
	for wanted := 2; wanted <= maxWorkersPerSM; wanted *= 2 {
		if left := leaveOut(b, demands, wanted); len(left) < len(best) {
			best = left
		}
	}
	return best, nil
}

// leaveOut returns the optional tasks that allow fewer than the wanted workers per SM, and those that have too many blocks
// for the workers that the rest allow.
func leaveOut(b *build.Builder, demands map[dag.TaskID]demand, wanted int) map[dag.TaskID]error {
	device := &b.Device
	left := map[dag.TaskID]error{}
	worker := demand{threads: dag.WarpSize, threadsPerSM: device.ThreadsPerSM}
	for id, d := range demands {
		if d.optional && d.perSM(device) < wanted {
			left[id] = fmt.Errorf("in task %.80q, its block size, registers and shared memory would limit the workers to %d per SM",
				b.Graph.Name(id), d.perSM(device))
		} else {
			worker = worker.with(d)
		}
	}

	workers := worker.perSM(device) * device.SMs
	for id, d := range demands {
		if !d.optional || left[id] != nil {
			continue
		}
		blocks := b.Blocks(id)
		rounds := arith.CeilDiv(blocks, workers)
		ownRounds := arith.CeilDiv(blocks, d.perSM(device)*device.SMs)
		if rounds > min(maxRounds, 2*ownRounds) {
			left[id] = fmt.Errorf("in task %.80q, its %d blocks are too many for at most %d workers", b.Graph.Name(id), blocks, workers)
		}
	}
	return left
}
