package workloads

import (
	_ "embed"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/spec"
)

//go:embed bfs.cu
var bfsSource string

var (
	startBody  = &dag.Body{Name: "bfs_start", Source: bfsSource, File: "bfs.cu", Line: 1, Twin: startTwin}
	expandBody = &dag.Body{Name: "bfs_expand", Source: bfsSource, File: "bfs.cu", Line: 1, Twin: expandTwin}
)

// unreached differs from the poison, so that an unwritten distance is wrong.
const unreached = math.MaxInt32

func bfs(o *spec.Options) func() (*dag.Graph, error) {
	scale := o.Int("scale", 20, 1, 26, "the graph has 2^scale vertices")
	degree := o.Int("degree", 16, 1, maxEntries>>scale, "mean degree of a vertex")
	seed := seedOption(o, "the graph and the source")
	return func() (*dag.Graph, error) { return searchGraph(rmat(scale, degree<<scale/2, seed)) }
}

// searchGraph takes the number of levels from a search on the host. The sizes of
// the frontiers are left for the device to find.
func searchGraph(g csr, source uint32) (*dag.Graph, error) {
	vertices, levels := len(g.starts)-1, g.frontierEdges(source)
	var b dag.Builder
	distances := b.AddBuffer(dag.Buffer{Name: "distances", Len: vertices, Output: true})
	starts, targets := b.AddBuffer(fixedWords("starts", g.starts)), b.AddBuffer(fixedWords("targets", g.targets))
	counts := b.AddBuffer(dag.Buffer{Name: "counts", Len: len(levels) + 1})
	// Levels take turns with two frontiers.
	var frontier, degrees [2]dag.Ref
	for i := range frontier {
		frontier[i] = b.AddBuffer(dag.Buffer{Name: fmt.Sprint("frontier_", i), Len: vertices}).At(0)
		degrees[i] = b.AddBuffer(dag.Buffer{Name: fmt.Sprint("degrees_", i), Len: vertices}).At(0)
	}
	writing := func(level int, access func(dag.Ref) dag.Arg, rest ...dag.Arg) []dag.Arg {
		return append([]dag.Arg{
			access(distances.At(0)), dag.In(starts.At(0)), dag.Out(frontier[level%2]), dag.Out(degrees[level%2]), access(counts.At(4 * level)),
		}, rest...)
	}
	previous := b.AddTask(dag.Task{
		Name: "start", Body: startBody, Blocks: max(1, vertices/(8*dag.DefaultThreads)), Cost: 2 + 2e-6*float64(vertices),
		Args: writing(0, dag.Out, dag.Int(vertices), dag.Int(len(levels)+1), dag.Int(int(source))),
	})
	for level, edges := range levels {
		previous = b.AddTask(dag.Task{
			Name: fmt.Sprint("level ", level), Body: expandBody, Cost: 3 + 2e-5*float64(edges), Load: 0.5,
			Nested: &dag.Nested{Items: vertices, Lengths: &degrees[level%2]}, Size: new(counts.At(4 * level)),
			Args: writing(level+1, dag.InOut, dag.In(targets.At(0)), dag.In(frontier[level%2]), dag.Int(level+1)),
		}, previous)
	}
	return b.Build()
}

func enqueueVertex(b *dag.Block, slot, vertex uint32) {
	starts := dag.Slice[uint32](b, 1)
	dag.Slice[uint32](b, 2)[slot] = vertex
	dag.Slice[uint32](b, 3)[slot] = starts[vertex+1] - starts[vertex]
}

func startTwin(b *dag.Block) {
	distances, counts := dag.Slice[uint32](b, 0), dag.Slice[uint32](b, 4)
	vertices, source := b.Args[5].Int(), b.Args[7].Int()
	for first := b.Index * b.Threads; first < vertices; first += b.Count * b.Threads {
		for v := first; v < min(first+b.Threads, vertices); v++ {
			if distances[v] = unreached; v == source {
				distances[v] = 0
			}
		}
	}
	if b.Index == 0 {
		clear(counts[:b.Args[6].Int()])
		counts[0] = 1
		enqueueVertex(b, 0, uint32(source))
	}
}

func expandTwin(b *dag.Block) {
	distances, distance := dag.Slice[uint32](b, 0), uint32(b.Args[7].Int())
	start := dag.Slice[uint32](b, 1)[dag.Slice[uint32](b, 6)[b.Index]]
	for _, v := range dag.Slice[uint32](b, 5)[start:][:b.Inner] {
		if atomic.LoadUint32(&distances[v]) == unreached && atomic.CompareAndSwapUint32(&distances[v], unreached, distance) {
			enqueueVertex(b, atomic.AddUint32(&dag.Slice[uint32](b, 4)[0], 1)-1, v)
		}
	}
}
