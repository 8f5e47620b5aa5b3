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
	if !b.options.Specialise || len(b.own.lifted) == 0 || b.mostBlocks[n] == 0 {
		return 0
	}
	// The blocks are doubled, to leave space for the next kernel if it starts early.
	blocks := arith.CeilDiv(2*b.mostBlocks[n], b.Device.SMs)
	// With more than half an SM's threads, the bound could take registers away instead.
	if blocks*k.Threads > b.Device.ThreadsPerSM/2 {
		return 0
	}
	return blocks
}

// noteBlocks records that the host may launch a generated kernel with that many blocks.
func (b *Builder) noteBlocks(kernel, blocks int) {
	b.mostBlocks[kernel] = max(b.mostBlocks[kernel], blocks)
}
