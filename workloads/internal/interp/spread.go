package interp

import (
	_ "embed"

	"github.com/dagbench/dagbench/dag"
)

var (
	//go:embed patch.cu
	patchSource string
	//go:embed spread.cu
	spreadSource string
)

// halo is the number of bins before a cell's own that reach it.
const halo = span/binSide - 1

// A spreader holds the arguments that both spreading tasks start with.
type spreader[T float] struct {
	window       *fit
	points, grid []T
	order        []uint32
	side         int
}

func newSpreader[T float](b *dag.Block, window *fit) *spreader[T] {
	return &spreader[T]{window, dag.Slice[T](b, 0), dag.Slice[T](b, 2), dag.Slice[uint32](b, 1), b.Args[3].Int()}
}

// add adds point i to those of its cells that are in rows, which start at cell (top, left) and do not wrap.
func (s *spreader[T]) add(i uint32, rows [][span]complex128, top, left int) {
	p := s.points[int(i)*fields:]
	x, dx := locate(p[0], s.side)
	y, dy := locate(p[1], s.side)
	wx, wy := s.window.weights(dx), s.window.weights(dy)
	for m := max(top-x, 0); m < min(top+len(rows)-x, taps); m++ {
		row, re, im := &rows[x+m-top], float64(p[2])*wx[m], float64(p[3])*wx[m]
		for n := max(left-y, 0); n < min(left+span-y, taps); n++ {
			row[y+n-left] += complex(re*wy[n], im*wy[n])
		}
	}
}

func ownedTwin[T float](window *fit) func(*dag.Block) {
	return func(b *dag.Block) {
		s, starts, depth := newSpreader[T](b, window), dag.Slice[uint32](b, 4), b.Args[5].Int()
		across := ceilDiv(s.side, span)
		for tile := b.Index * spreadWarps; tile < (b.Index+1)*spreadWarps; tile++ {
			s.storeTile(starts, tile/across*depth, depth, tile%across*span)
		}
	}
}

// storeTile writes the tile that starts at a row of bins and a column of cells.
func (s *spreader[T]) storeTile(starts []uint32, top, depth, left int) {
	bins := ceilDiv(s.side, binSide)
	if top >= bins {
		return
	}
	rows := make([][span]complex128, min(depth*binSide, s.side-top*binSide))
	for row := max(top-halo, 0); row < min(top+depth, bins); row++ {
		starts := starts[row*(bins+1):]
		for _, i := range s.order[starts[max(left/binSide-halo, 0)]:starts[min((left+span)/binSide, bins)]] {
			s.add(i, rows, top*binSide, left)
		}
	}
	for m := range rows {
		cells := s.grid[2*((top*binSide+m)*s.side+left):]
		for n, v := range rows[m][:min(span, s.side-left)] {
			cells[2*n], cells[2*n+1] = T(real(v)), T(imag(v))
		}
	}
}

func looseTwin[T float](window *fit) func(*dag.Block) {
	return func(b *dag.Block) {
		s, owned, count := newSpreader[T](b, window), int(dag.Slice[uint32](b, 4)[0]), b.Args[5].Int()
		share := spreadWarps * max(ceilDiv(count-owned, b.Count*spreadWarps), leastShare)
		first := min(owned+b.Index*share, count)
		for rest := s.order[first:min(first+share, count)]; len(rest) > 0; {
			rest = s.stampBin(rest)
		}
	}
}

// stampBin adds the leading points that share a bin to the grid, and returns the rest.
func (s *spreader[T]) stampBin(order []uint32) []uint32 {
	corner := func(i uint32) [2]int {
		x, _ := locate(s.points[int(i)*fields], s.side)
		y, _ := locate(s.points[int(i)*fields+1], s.side)
		return [2]int{x - x%binSide, y - y%binSide}
	}
	var rows [span][span]complex128
	at := corner(order[0])
	for ; len(order) > 0 && corner(order[0]) == at; order = order[1:] {
		s.add(order[0], rows[:], at[0], at[1])
	}
	for m := range rows {
		for n, v := range rows[m] {
			cell := 2 * (wrap(at[0]+m, s.side)*s.side + wrap(at[1]+n, s.side))
			accumulate(&s.grid[cell], T(real(v)))
			accumulate(&s.grid[cell+1], T(imag(v)))
		}
	}
	return order
}
