package build

import (
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plan/tune"
	"github.com/dagbench/dagbench/internal/text/textfile"
)

// chooseReversed picks the lifted tasks whose blocks run in reverse order.
//
// Blocks start in the order of their indices, and most kernels go through their data in that order. If the data exceeds
// the L2 cache, one kernel leaves the last part of it in the cache, and the next evicts that before it gets there.
// So each large task runs in the direction opposite to that of the last large task before it. CUDA promises no order of
// blocks, and a kernel whose blocks wait for each other is never lifted.
func (b *Builder) chooseReversed() {
	g := b.Graph
	order := g.Order()
	// lastLarge holds, for each task, 1 plus the position in order of the last large task among itself and its ancestors.
	lastLarge := make([]int, g.Len())
	b.reversed = map[dag.TaskID]bool{}
	for position, id := range order {
		for _, pred := range g.Preds(id) {
			lastLarge[id] = max(lastLarge[id], lastLarge[pred])
		}
		if !tune.IsLargeKernel(b.given.Task(id), b.Device.SMs) {
			continue
		}
		if before := lastLarge[id]; before > 0 && !b.reversed[order[before-1]] && b.Lifted(id) != nil {
			b.reversed[id] = true
		}
		lastLarge[id] = position + 1
	}

	if len(b.reversed) > 0 {
		b.Flag("kReverses", true)
		b.notef("the blocks of %s run in reverse order", textfile.Count(len(b.reversed), "task"))
	}
}
