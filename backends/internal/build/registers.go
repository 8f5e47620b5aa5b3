package build

import (
	"github.com/dagbench/dagbench/internal/data/arith"
)

// boundRegisters tells the compiler how many blocks of each kernel will share an SM, wherever that is known, unless the
// kernel then spills.
func (b *Builder) boundRegisters() error {
	var bounded []int
	for n := range b.Kernels {
		if blocks := b.residentBlocks(n); blocks > 0 {
			b.Kernels[n].BlocksPerSM = blocks
			bounded = append(bounded, n)
		}
	}
	if len(bounded) == 0 {
		return nil
	}

	compiled, err := b.KernelUsage()
	for _, n := range bounded {
		if k := &b.Kernels[n]; compiled.Usage(k.Name).SpillBytes > 0 {
			k.BlocksPerSM = 0
		}
	}
	return err
}

// residentBlocks returns the number of blocks per SM to compile the kernel with index n for, or 0 to leave it as it is.
//
// A packed grid must be resident all at once, which limits its registers. A small grid gets more registers instead. The
// compiler otherwise aims for a full SM, and so does not unroll loops or overlap loads as far as it could.
func (b *Builder) residentBlocks(n int) int {
	k := &b.Kernels[n]
	if k.Entry.Function == packedFunction {
		return b.packedBlocksPerSM()
	}
	if !b.options.Specialise || len(b.own.lifted) == 0 || b.largestGrid[n] == 0 {
		return 0
	}
	// As many blocks again leave space for a kernel that starts early.
	blocks := arith.CeilDiv(2*b.largestGrid[n], b.Device.SMs)
	if 2*blocks*k.Threads > b.Device.ThreadsPerSM {
		return 0
	}
	return blocks
}
