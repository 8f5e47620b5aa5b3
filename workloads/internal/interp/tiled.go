package interp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dagbench/dagbench/dag"
)

// The shape of the tiled method. The first three follow from the matrix
// instruction and the banks of shared memory; the rest are tuned on an H100.
const (
	binSide = 4                  // cells
	span    = binSide + taps - 1 // the cells that a bin's points reach
	pitch   = dag.WarpSize + 4   // of a row of staged weights

	crowd       = 64 // the most points in an owned bin
	sortThreads = 256
	sortItems   = 8  // points a thread
	slotSide    = 32 // of the square of bins that a block can count in shared memory
	spreadWarps = 4  // a block
	looseWarps  = 2048
	leastShare  = 8 // loose points a warp
)

// tileDepth returns the rows of bins in a tile. Deep tiles repeat fewer points
// at their tops, but there must be enough tiles to fill the device.
func tileDepth(side int) int {
	const enough, shallowest, deepest = 4096, 4, 16
	return min(max(ceilDiv(side, span)*ceilDiv(side, binSide)/enough, shallowest), deepest)
}

// tiledSource returns the one source of all the method's bodies.
func tiledSource(single, double *fit) string {
	var s strings.Builder
	s.WriteString(windowSource + section("generated", "namespace interp {\n"))
	for _, c := range []struct {
		name  string
		value int
	}{
		{"kBin", binSide}, {"kSpan", span}, {"kPitch", pitch}, {"kCrowd", crowd},
		{"kSortThreads", sortThreads}, {"kSortItems", sortItems}, {"kSlotSide", slotSide},
		{"kSpreadWarps", spreadWarps}, {"kLeastShare", leastShare},
	} {
		fmt.Fprintf(&s, "constexpr int %s = %d;\n", c.name, c.value)
	}
	s.WriteString(single.declare("float", "kFitFloat") + double.declare("double", "kFitDouble") + "}\n")
	return s.String() + section("sort.cu", sortSource) + section("patch.cu", patchSource) + section("spread.cu", spreadSource)
}

// sorted locates what the sort leaves for the spreading tasks.
type sorted struct {
	order, starts, cursors dag.Ref
	done                   dag.TaskID
}

func addTiled[T float](p *problem) error {
	single, errSingle := fitWindow(termsFloat)
	double, errDouble := fitWindow(termsDouble)
	if err := errors.Join(errSingle, errDouble); err != nil {
		return err
	}
	source, window := tiledSource(&single, &double), &double
	if p.element == dag.Float32 {
		window = &single
	}
	s := addSort[T](p, source)

	stages := spreadWarps * (2*taps + 2) * pitch * p.element.Size()
	depth := tileDepth(p.side)
	tiles := ceilDiv(p.side, span) * ceilDiv(p.side, depth*binSide)
	owned := p.AddTask(dag.Task{
		Name:   "spread owned",
		Body:   p.body("interp_owned", source, ownedTwin[T](window)),
		Args:   []dag.Arg{dag.In(p.points), dag.In(s.order), dag.Out(p.grid), dag.Int(p.side), dag.In(s.starts), dag.Int(depth)},
		Blocks: ceilDiv(tiles, spreadWarps), Threads: spreadWarps * dag.WarpSize, Shared: stages,
		Cost: 3 + float64(p.gridBytes())/bytesPerMicrosecond + 1e-5*float64(p.count*p.element.Size()),
	}, s.done)
	p.AddTask(dag.Task{
		Name:   "spread loose",
		Body:   p.body("interp_loose", source, looseTwin[T](window)),
		Args:   []dag.Arg{dag.In(p.points), dag.In(s.order), dag.InOut(p.grid), dag.Int(p.side), dag.In(s.cursors), dag.Int(p.count)},
		Blocks: ceilDiv(min(ceilDiv(p.count, leastShare), looseWarps), spreadWarps), Threads: spreadWarps * dag.WarpSize, Shared: stages,
		Cost: 20,
	}, owned)
	return nil
}

func addSort[T float](p *problem, source string) sorted {
	words := func(name string, n int) dag.BufferID {
		return p.AddBuffer(dag.Buffer{Name: name, Type: dag.Uint32, Len: n})
	}
	// The two cursors come before the bins' counts, so that one memset clears all.
	bins := ceilDiv(p.side, binSide)
	counters := words("counters", 2+bins*bins)
	counts, tickets, places := counters.At(8), words("tickets", 2*p.count).At(0), words("places", bins*bins).At(0)
	s := sorted{order: words("order", p.count).At(0), starts: words("starts", bins*(bins+1)).At(0), cursors: counters.At(0)}
	count, side, blocks := dag.Int(p.count), dag.Int(p.side), ceilDiv(p.count, sortThreads*sortItems)

	cleared := p.AddTask(dag.Task{Name: "clear", Memset: &dag.Memset{Dst: s.cursors, Bytes: 4 * (2 + bins*bins)}, Cost: 2})
	binned := p.AddTask(dag.Task{
		Name:   "bin",
		Body:   p.body("interp_bin", source, binTwin[T]),
		Args:   []dag.Arg{dag.In(p.points), count, side, dag.InOut(counts), dag.Out(tickets)},
		Blocks: blocks, Threads: sortThreads, Shared: 2 * 4 * slotSide * slotSide,
		Cost: 3 + 3e-5*float64(p.count),
	}, cleared)
	scanned := p.AddTask(dag.Task{
		Name:   "scan",
		Body:   newBody("interp_scan", source, scanTwin),
		Args:   []dag.Arg{dag.In(counts), count, side, dag.InOut(s.cursors), dag.Out(places), dag.Out(s.starts)},
		Blocks: bins, Threads: sortThreads, Shared: 8 * sortThreads / dag.WarpSize,
		Cost: 4,
	}, binned)
	s.done = p.AddTask(dag.Task{
		Name:   "scatter",
		Body:   newBody("interp_scatter", source, scatterTwin),
		Args:   []dag.Arg{dag.In(tickets), count, dag.In(places), dag.Out(s.order)},
		Blocks: blocks, Threads: sortThreads,
		Cost: 3 + 3e-5*float64(p.count),
	}, scanned)
	return s
}
