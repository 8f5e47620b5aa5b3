package build

import (
	"fmt"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/data/arith"
	"github.com/dagbench/dagbench/internal/plan"
)

// This file launches a lifted task by itself. See run_lifted_task and run_packed_task in grid.cuh.

// maxPassedArgs keeps the record and the arguments of a lifted task well within the space for a kernel's parameters.
const maxPassedArgs = 256

const packedFunction = "run_packed_lifted_task"

// BlockBarriers is the number of hardware barriers that a block has.
const BlockBarriers = 16

const (
	// blockStartTime is the microseconds that a GPU takes to start each block of a grid, however short the block is.
	blockStartTime = 0.0006
	// A task is worth packing only if starting its blocks takes at least this part of its time.
	minStartShare = 0.15
	// loopRegisters is what the loop round a packed body adds to the registers of the original kernel.
	loopRegisters = 4
)

// launchLifted gives the launch of a lifted task its kernel and its arguments, other than the gate. If the task is packed, it
// also changes the grid.
func (b *Builder) launchLifted(id dag.TaskID, launch *plan.Launch) {
	t := b.Graph.Task(id)
	launch.Args = b.RecordAsArgs(id)
	if hasLongArgs(t) {
		launch.Args = append(launch.Args, b.planArgs(t.Args)...)
		launch.Args = append(launch.Args, make([]plan.Arg, len(t.Args)%2)...) // The parameter is aligned to two words.
	}
	entry := codegen.Entry{
		Header:      "grid.cuh",
		Function:    "run_lifted_task",
		Parameters:  fmt.Sprintf("const __grid_constant__ LiftedTask<%d> lifted, u64 gate", len(launch.Args)-TaskBytes/8),
		RecordBytes: 8 * len(launch.Args),
	}
	most := b.packedWorkers(t)
	if most == 0 {
		launch.Kernel = b.OneOf(entry, id)
		return
	}

	// The workers all run about as many blocks, and the SMs all hold about as many workers.
	gridBlocks := b.packedBlocksPerSM() * b.Device.SMs
	if b.hasOneToTwoBlocksPerSM(t) {
		gridBlocks = b.Device.SMs
	}
	rounds := arith.CeilDiv(t.Blocks, most*gridBlocks)
	workers := arith.CeilDiv(t.Blocks, rounds)
	perBlock := arith.CeilDiv(workers, gridBlocks)
	entry.Function = packedFunction
	launch.Kernel = b.Packed(entry, id, most)
	launch.Grid = plan.Linear(arith.CeilDiv(workers, perBlock))
	launch.Block = plan.Linear(perBlock * t.Threads)
	launch.Shared = perBlock * b.Kernels[launch.Kernel].WorkerShared()
}

// hasOneToTwoBlocksPerSM reports whether a task has more blocks than SMs, and at most twice as many. If those start early,
// some SMs get several and others none. As one block of two workers per SM, they are spread evenly.
func (b *Builder) hasOneToTwoBlocksPerSM(t *dag.Task) bool {
	return t.Blocks > b.Device.SMs && t.Blocks <= 2*b.Device.SMs
}

// packedBlocksPerSM returns the number of a packed grid's blocks that share an SM.
func (b *Builder) packedBlocksPerSM() int {
	return arith.CeilDiv(b.Device.ThreadsPerSM, b.Device.ThreadsPerBlock)
}

// packedWorkers returns the most workers that a block of a lifted task's packed grid can hold, or 0 if the task is not packed.
func (b *Builder) packedWorkers(t *dag.Task) int {
	device := &b.Device
	manyShortBlocks := t.Blocks > 2*device.SMs && float64(t.Blocks)*blockStartTime >= minStartShare*t.Cost
	worthPacking := manyShortBlocks || b.hasOneToTwoBlocksPerSM(t)
	if !b.options.Pack || t.Size != nil || !worthPacking {
		return 0
	}
	lifted := b.own.lifted[t.Body]
	blocks := b.packedBlocksPerSM()
	registers := b.Compiled.Of[lifted.key.kernel].Registers()
	most := min(device.ThreadsPerSM/blocks, kernels.ThreadsByRegisters(registers+loopRegisters)) / t.Threads
	if t.Shared > 0 {
		most = min(most, (device.SharedPerBlock/blocks-SchedulerShared)/codegen.WorkerShared(t.Shared))
	}
	if lifted.UsesBarrier {
		most = min(most, BlockBarriers)
	}
	if b.hasOneToTwoBlocksPerSM(t) && most < 2 {
		return 0
	}
	return most
}
