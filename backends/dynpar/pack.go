package dynpar

import (
	"slices"

	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/compile/codegen"
)

// needsPacking reports whether a kernel uses so much shared memory that, as a child, it would get only a block or two
// per SM. The kernel of single tasks is never packed, because its whole block releases one task's successors.
func needsPacking(k codegen.Kernel) bool {
	const muchShared = 1 << 10
	return k.Shared > muchShared && k.Entry != singlesEntry
}

// maxWorkers returns how many of a kernel's blocks fit in one hardware block, with that many registers per thread.
func maxWorkers(k *codegen.Kernel, registers int, device cuda.Properties) int {
	const byBarriers = 7 // the block needs one of its 16 barriers, and each worker needs two
	byThreads := device.ThreadsPerBlock / k.Threads
	byShared := (device.SharedPerBlock - build.SchedulerShared) / max(1, k.WorkerShared())
	byRegisters := registerFile / (k.Threads * allocatedRegisters(registers))
	return max(1, min(byBarriers, byThreads, byShared, byRegisters))
}

// packKernels lets each kernel that needs it run several of a task's blocks per hardware block. pack_blocks in
// launch.cuh explains why.
func packKernels(b *build.Builder) error {
	if !slices.ContainsFunc(b.Kernels, needsPacking) {
		return nil
	}
	unpacked, err := b.KernelUsage()
	if err != nil {
		return err
	}
	for n := range b.Kernels {
		if k := &b.Kernels[n]; needsPacking(*k) {
			k.Workers = maxWorkers(k, unpacked.Usage(k.Name).Registers, b.Device)
		}
	}
	return nil
}

// packSteps is packKernels for mode=ahead, whose children have a fixed number of workers per block. Unless pack is set,
// that number stays 1.
func (a *ahead) packSteps(b *build.Builder, pack bool) error {
	unpacked, err := b.KernelUsage()
	if err != nil {
		return err
	}
	for n, load := range a.kernelLoads() {
		k := &b.Kernels[n]
		usage := unpacked.Usage(k.Name)
		if pack && !load.spawns {
			k.Workers = stepWorkers(b.Device, *k, usage, load)
		}
		// Looser bounds may cost registers, so they are only for a kernel that its carve-out holds back.
		usage.SharedBytes *= k.Workers
		room := childCapacity(b.Device, k, usage)
		if load.widest > room.blocks*room.workers && room.blocks < hostCapacity(b.Device, k, usage).blocks {
			loosenBounds(k, usage.Registers)
		}
	}
	return nil
}

// stepWorkers returns the workers per block for a kernel with that load. Larger blocks mean fewer tickets, and fewer
// blocks that poll, but they may lower the occupancy. That pays if a step is still resident all at once, and also if it
// is brief and too wide for that anyway.
func stepWorkers(device cuda.Properties, k codegen.Kernel, usage cuda.Usage, load kernelLoad) int {
	blocks := load.blocks / load.steps
	// A step with fewer blocks than SMs has as many tickets either way, and the address of a packed worker's shared
	// memory is not a constant.
	if k.Shared > 0 && blocks <= device.SMs {
		return 1
	}
	most := maxWorkers(&k, usage.Registers, device)
	for k.Workers = most; k.Workers > 0; k.Workers-- {
		loosenBounds(&k, usage.Registers)
		room := childCapacity(device, &k, cuda.Usage{Registers: usage.Registers, SharedBytes: k.Workers * usage.SharedBytes})
		if blocks <= room.blocks*room.workers {
			return k.Workers
		}
	}
	const briefMicroseconds = 10
	if load.time/float64(load.steps) <= briefMicroseconds {
		return most
	}
	return 1
}
