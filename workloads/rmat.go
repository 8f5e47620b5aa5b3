package workloads

import (
	"slices"

	"github.com/dagbench/dagbench/internal/parallel"
)

// A csr is a graph in which the neighbours of v are targets[starts[v]:starts[v+1]].
type csr struct{ starts, targets []uint32 }

// rmat returns an undirected R-MAT graph with Graph500's probabilities, loops
// and repeated edges included, and a random vertex that has an edge.
func rmat(scale, edges int, seed uint64) (g csr, source uint32) {
	// Each chunk has its own generator, so the graph is the same on any number of processors.
	const chunk = 1 << 16
	ends := make([]uint32, 2*edges)
	parallel.Ranges((len(ends)+chunk-1)/chunk, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			drawEdges(ends[i*chunk:min((i+1)*chunk, len(ends))], scale, seed<<32|uint64(i))
		}
	})
	degrees := make([]uint32, 1<<scale)
	for _, v := range ends {
		degrees[v]++
	}
	g = csr{runningSums(degrees), make([]uint32, len(ends))}
	next := slices.Clone(g.starts)
	for i, v := range ends {
		g.targets[next[v]] = ends[i^1]
		next[v]++
	}
	return g, ends[0]
}

// quadrants holds 0, 1, 2 and 3 in the proportions 0.57, 0.19, 0.19 and 0.05.
var quadrants = func() (table [256]uint8) {
	for _, from := range []int{146, 146 + 49, 146 + 49 + 49} {
		for i := from; i < len(table); i++ {
			table[i]++
		}
	}
	return table
}()

// drawEdges fills ends with pairs of vertices.
func drawEdges(ends []uint32, scale int, seed uint64) {
	source, mask := namedSource(seed, "rmat"), uint32(1)<<scale-1
	for i := 0; i < len(ends); i += 2 {
		var u, v uint32
		var bits uint64
		for level := range scale {
			if level%8 == 0 {
				bits = source.Uint64()
			}
			q := uint32(quadrants[uint8(bits)])
			u, v, bits = u<<1|q>>1, v<<1|q&1, bits>>8
		}
		// An odd multiplier renames the vertices, which scatters the hubs.
		ends[i], ends[i+1] = u*golden&mask, v*golden&mask
	}
}

// frontierEdges returns the number of edges that leave each frontier of a search from source.
func (g csr) frontierEdges(source uint32) []int {
	seen := make([]bool, len(g.starts)-1)
	seen[source] = true
	var edges []int
	for frontier := []uint32{source}; len(frontier) > 0; {
		var next []uint32
		count := 0
		for _, u := range frontier {
			neighbours := g.targets[g.starts[u]:g.starts[u+1]]
			count += len(neighbours)
			for _, v := range neighbours {
				if !seen[v] {
					seen[v], next = true, append(next, v)
				}
			}
		}
		edges, frontier = append(edges, count), next
	}
	return edges
}
