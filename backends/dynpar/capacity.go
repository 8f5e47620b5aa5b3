package dynpar

import (
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/data/arith"
)

// This file estimates how many of a child's blocks can be resident, and raises that number.
//
// The host gives a kernel a shared-memory carve-out for as many blocks as can be resident. A child instead gets the
// smallest carve-out that holds its kernel's maximum threads per block, in blocks of the size that is launched. So a
// kernel whose launch bounds equal its block gets the carve-out for a single block.

// The limits of an H100's SM. A wrong figure costs speed, never correctness.
const (
	registerFile   = 64 << 10 // its registers, which is also the maximum per block
	registerUnit   = 8        // a thread's registers are allocated in multiples of this
	maxRegisters   = 255      // per thread
	reservedShared = 1 << 10  // the bytes of shared memory that CUDA takes per block
	sharedUnit     = 128      // a block's shared memory is allocated in multiples of this
	barriersPerSM  = 64
)

var carveOuts = []int{8 << 10, 16 << 10, 32 << 10, 64 << 10, 100 << 10, 132 << 10, 164 << 10, 196 << 10, 228 << 10}

// A capacity says how much of a grid can be resident at once.
type capacity struct {
	// sms leaves out one SM for the parent, which may keep a child's block from fitting there.
	sms int
	// blocks is the number of hardware blocks on those SMs, and workers is the number of workers in each.
	blocks, workers int
}

// shares returns the number of hardware blocks for a step with that many blocks of tasks, which is estimated to take
// that many microseconds.
func (c capacity) shares(blocks int, time float64) int {
	// Each wave of blocks takes some two microseconds to start and to draw its tickets, so a step has more blocks than
	// can be resident only if it is long. Then they balance the load.
	const microsecondsPerWave = 100
	waves := 1 + int(min(time/microsecondsPerWave, maxShares))
	perWorker := arith.CeilDiv(blocks, min(c.blocks*waves, maxShares)*c.workers)

	// A step's blocks start wherever space comes free, so some SMs may get several and others none. A step with real
	// work therefore fills each of its waves, and a shorter step leaves space for the next to wait in.
	const microsecondsToSpread = 7
	spread := c.sms
	if time > microsecondsToSpread {
		spread = c.blocks * waves
	}
	return max(arith.CeilDiv(blocks, perWorker*c.workers), min(blocks, spread, maxShares))
}

// allocatedRegisters returns the registers that a thread takes if it uses that many.
func allocatedRegisters(used int) int {
	return max(1, arith.CeilDiv(used, registerUnit)) * registerUnit
}

// allocatedShared returns the bytes of an SM's carve-out that one hardware block takes.
func allocatedShared(k *codegen.Kernel, usage cuda.Usage) int {
	return arith.CeilDiv(k.Workers*k.WorkerShared()+usage.SharedBytes, sharedUnit)*sharedUnit + reservedShared
}

// hostCapacity returns the capacity for a kernel that the host launches.
func hostCapacity(device cuda.Properties, k *codegen.Kernel, usage cuda.Usage) capacity {
	return newCapacity(device, k, usage, device.SharedPerBlock+reservedShared)
}

// childCapacity returns the capacity for a kernel that is launched as a child.
func childCapacity(device cuda.Properties, k *codegen.Kernel, usage cuda.Usage) capacity {
	carveOut := device.SharedPerBlock + reservedShared
	for _, size := range carveOuts {
		if size >= carvedBlocks(k, usage)*allocatedShared(k, usage) {
			carveOut = min(carveOut, size)
		}
	}
	return newCapacity(device, k, usage, carveOut)
}

// carvedBlocks returns the number of blocks for which a child's carve-out is chosen.
func carvedBlocks(k *codegen.Kernel, usage cuda.Usage) int {
	threads := k.BoundThreads()
	if threads == codegen.Unbounded {
		threads = min(dag.MaxThreads, registerFile/allocatedRegisters(usage.Registers))
	}
	return max(1, threads/(k.Workers*k.Threads))
}

func newCapacity(device cuda.Properties, k *codegen.Kernel, usage cuda.Usage, carveOut int) capacity {
	// A packed kernel numbers its barriers at run time, and so takes all sixteen.
	barriers := 2
	if k.Workers > 1 {
		barriers = 16
	}
	threads := k.Workers * k.Threads
	perSM := min(
		device.ThreadsPerSM/threads,
		registerFile/(threads*allocatedRegisters(usage.Registers)),
		carveOut/allocatedShared(k, usage),
		barriersPerSM/barriers,
	)
	sms := max(1, device.SMs-1)
	return capacity{sms: sms, blocks: sms * max(1, perSM), workers: k.Workers}
}

// loosenBounds gives a kernel the loosest launch bounds, and so the largest carve-out, with which it is sure to launch
// and keeps the given registers per thread.
func loosenBounds(k *codegen.Kernel, registers int) {
	switch threads := k.Workers * k.Threads; {
	case threads*allocatedRegisters(maxRegisters) <= registerFile:
		k.MaxThreads = codegen.Unbounded
	case dag.MaxThreads*allocatedRegisters(registers) <= registerFile:
		k.MaxThreads = dag.MaxThreads / threads * threads
	default:
		k.MaxThreads = 0
	}
}

// paddedShared returns the dynamic shared memory with which most blocks of an unpacked child are resident. A little
// more than it needs may earn it a carve-out of twice the size.
func paddedShared(device cuda.Properties, k codegen.Kernel, usage cuda.Usage) int {
	needed := k.Shared
	best := needed
	resident := childCapacity(device, &k, usage).blocks
	for _, size := range carveOuts {
		// This is the least shared memory for which that carve-out is too small.
		k.Shared = (size/carvedBlocks(&k, usage)/sharedUnit+1)*sharedUnit - reservedShared - usage.SharedBytes
		if k.Shared <= needed {
			continue
		}
		if blocks := childCapacity(device, &k, usage).blocks; blocks > resident {
			best = k.Shared
			resident = blocks
		}
	}
	return best
}
