package persistent

import (
	"slices"

	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
)

// An smShape is a way for the resident kernel to fill an SM.
type smShape struct {
	workers int // per block
	blocks  int
	// shared is the bytes of shared memory per worker, if that is more than the largest task's.
	shared int
}

// fits reports whether an SM has the threads, the shared memory and the barriers for the shape.
func (s smShape) fits(k *codegen.Kernel, device *cuda.Properties) bool {
	return s.blocks*s.workers*k.Threads <= device.ThreadsPerSM &&
		s.workers*k.WorkerShared() <= sharedForTasks(device, s.blocks) &&
		s.blocks*build.BlockBarriers <= device.BarriersPerSM()
}

// sharedForTasks returns the bytes of shared memory that each block can give to its workers, with that many blocks per SM.
func sharedForTasks(device *cuda.Properties, blocks int) int {
	available := device.SharedPerBlock - build.SchedulerShared
	if blocks == 1 {
		return available
	}
	return available/blocks - build.SchedulerShared
}

const (
	barriersPerWorker = 2
	// maxWorkersPerBlock is as many workers as a block has barriers for.
	maxWorkersPerBlock = build.BlockBarriers / barriersPerWorker
)

// workersThatFit returns the number of the kernel's workers that fit in a block, whatever their registers.
// blockSync is set if the mode synchronises whole blocks, as lockstep does.
func workersThatFit(b *build.Builder, k *codegen.Kernel, blockSync bool) int {
	// If whole blocks synchronise, for the mode or between phases, the block needs a barrier of its own. In such a mode,
	// workers of one warp leave that barrier free, since they use __syncwarp instead.
	needsBlockBarrier := b.Graph.HasLoops()
	if blockSync {
		needsBlockBarrier = k.Threads > dag.WarpSize
	}
	byBarriers := maxWorkersPerBlock
	if needsBlockBarrier {
		byBarriers--
	}
	byThreads := b.Device.ThreadsPerBlock / k.Threads
	byShared := sharedForTasks(&b.Device, 1) / max(k.WorkerShared(), 1)
	return min(byBarriers, byThreads, byShared)
}

// candidateShapes lists the ways to fill an SM, with at most maxWorkers workers per block. The first has the most
// workers, and the last has the most registers per worker.
func candidateShapes(b *build.Builder, k *codegen.Kernel, blockSync bool, maxWorkers int) (shapes []smShape) {
	full := min(maxWorkers, workersThatFit(b, k, blockSync))
	// With two blocks per SM the planner cannot tell which workers share an SM. That matters only if they slow
	// each other.
	twoBlocks := smShape{workers: full, blocks: 2}
	if twoBlocks.fits(k, &b.Device) && !contended(b.Graph) && maxLevelBlocks(b) > full*b.Device.SMs {
		shapes = append(shapes, twoBlocks)
	}
	return append(shapes, oneBlockShapes(full)...)
}

// oneBlockShapes lists the shapes with one block per SM, of at most that many workers.
func oneBlockShapes(full int) (shapes []smShape) {
	for _, workers := range []int{full, 3 * full / 4, full / 2, full / 4} {
		shapes = append(shapes, smShape{workers: max(1, workers), blocks: 1})
	}
	return slices.Compact(shapes)
}

// fitKernel gives the kernel one of its candidateShapes.
func (p *planner) fitKernel(b *build.Builder, k *codegen.Kernel, blockSync bool, maxWorkers int) error {
	return p.chooseShape(b, k, candidateShapes(b, k, blockSync, maxWorkers))
}

// chooseShape gives the kernel the first shape that the option threads allows or, without that option, the first in which
// no body spills registers. If there is none, it takes the last.
func (p *planner) chooseShape(b *build.Builder, k *codegen.Kernel, shapes []smShape) error {
	needed := k.Shared
	for _, s := range shapes {
		k.Workers = s.workers
		k.BlocksPerSM = s.blocks
		k.Shared = max(needed, s.shared)
		b.Set("kBatchSteps", batchSteps(k))
		if p.threads > 0 {
			if s.blocks*s.workers*k.Threads <= p.threads {
				break
			}
		} else if spilled, err := spills(b, k); err != nil || !spilled {
			return err
		}
	}
	return nil
}

// spills reports whether the kernel's own code spills registers, as it now stands.
func spills(b *build.Builder, k *codegen.Kernel) (bool, error) {
	// Such a kernel's own code has no bodies, so its usage says nothing about them. It also takes long to compile.
	if k.CallsGroups() {
		return false, nil
	}
	compiled, err := b.KernelUsage()
	return compiled.Usage(k.Name).SpillBytes > 0, err
}

// maxLevelBlocks returns the largest number of blocks that the bodies of any one level have.
func maxLevelBlocks(b *build.Builder) (widest int) {
	for _, level := range b.Graph.Levels() {
		blocks := 0
		for _, id := range level {
			if b.Graph.Task(id).Kind() == dag.BodyTask && !b.IssuedByHost(id) {
				blocks += b.Blocks(id)
			}
		}
		widest = max(widest, blocks)
	}
	return widest
}

// maxClusterSize returns the number of blocks in the largest cluster that such a device is sure to support, or 0.
func maxClusterSize(device cuda.Properties) int {
	switch {
	case device.Arch < 90 || device.SMs < 32:
		return 0
	case device.Arch < 110 && device.SMs >= 132:
		return 16
	}
	return 8
}
