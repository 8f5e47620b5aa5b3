package apply

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dagbench/dagbench/internal/compile/cubin"
	"github.com/dagbench/dagbench/internal/deps"
	"github.com/dagbench/dagbench/internal/recording"
)

// A task is a node, with what has been worked out about it.
type task struct {
	*node
	// index is the node's index in the description.
	index int
	// after holds the tasks that it follows in the program's graph, without those that other edges imply.
	after []int
	// overlaps holds those from which it has a programmatic edge.
	overlaps []int
	// module is nil unless the node is a kernel whose image is known.
	module   *module
	pointers []pointer
	// handed holds the pointers of other tasks that it may find in memory.
	handed []pointer
	// barrier says why the task keeps its order with all the others, or is empty.
	barrier string
}

func (t *task) hasPTX() bool { return t.module != nil && t.module.hasPTX(t.Symbol) }

// An analysis is what can be proved about a graph.
type analysis struct {
	graph *graph
	// tasks are in a topological order, and depth is the number of them on the program's longest path.
	tasks []*task
	depth int

	memory *memory
	// proof is that of the graph as a recording, whose tensors are the blocks.
	proof  *recording.Proof
	blocks []*block
}

// newAnalysis puts a graph's nodes in order.
func newAnalysis(g *graph, modules map[int]*module) (*analysis, error) {
	if len(g.Nodes) > recording.MaxTasks {
		return nil, fmt.Errorf("it has over %d nodes", recording.MaxTasks)
	}
	preds := make([][]int, len(g.Nodes))
	overlaps := make([][]int, len(g.Nodes))
	successors := make([][]edge, len(g.Nodes))
	waiting := make([]int, len(g.Nodes))
	for _, e := range g.Edges {
		successors[e.From] = append(successors[e.From], e)
		waiting[e.To]++
	}
	var ready []int
	for i := range g.Nodes {
		if waiting[i] == 0 {
			ready = append(ready, i)
		}
	}

	a := &analysis{graph: g}
	var order deps.Closure
	for position := 0; position < len(ready); position++ {
		i := ready[position]
		n := &g.Nodes[i]
		a.tasks = append(a.tasks, &task{node: n, index: i, after: order.Add(preds[i]), overlaps: overlaps[i], module: modules[n.Image]})
		for _, e := range successors[i] {
			next := e.To
			preds[next] = append(preds[next], position)
			if e.Programmatic {
				overlaps[next] = append(overlaps[next], position)
			}
			waiting[next]--
			if waiting[next] == 0 {
				ready = append(ready, next)
			}
		}
	}
	if len(a.tasks) < len(g.Nodes) {
		return nil, errors.New("it has a cycle")
	}
	a.depth = order.Depth()
	return a, nil
}

// prove finds each task's footprint, or makes it a barrier. tables holds the addresses at which others have been seen.
func (a *analysis) prove(tables []extent) {
	a.memory = newMemory(a.graph)
	a.findPointers()
	a.holdByKind()
	a.settleEnds()
	a.handOverPointers()

	r, code := a.asRecording()
	a.proof = r.ProveFrom(code, a.narrow)
	a.holdByFootprint()
	a.holdTableReaders(tables)
	for i, t := range a.tasks {
		if t.barrier != "" {
			r.Tasks[i].Launch.Outside = true
		}
	}
}

// asRecording returns the graph as a recording with one buffer, which is the whole address space.
func (a *analysis) asRecording() (*recording.Recording, []recording.Code) {
	r := &recording.Recording{Buffers: []recording.Buffer{{Bytes: math.MaxInt}}}
	// The first module is that of the nodes that are given as launches which touch nothing.
	code := []recording.Code{{Image: &cubin.Image{}}}
	moduleNumbers := map[*module]int{}
	tensorNumbers := map[*block]int{}

	for i, t := range a.tasks {
		var places []recording.Pointer
		// A pointer that it is handed counts as a further argument.
		arguments := slices.Clip(t.Arguments)
		pointers := slices.Clip(t.pointers)
		for _, p := range t.handed {
			p.at = len(arguments)
			arguments = binary.LittleEndian.AppendUint64(arguments, p.address)
			pointers = append(pointers, p)
		}
		for _, p := range pointers {
			if tensorNumbers[p.in] == 0 {
				a.blocks = append(a.blocks, p.in)
				tensorNumbers[p.in] = len(a.blocks)
				extent := recording.Range{From: int(p.in.AddressRange[0]), To: int(p.in.AddressRange[1])}
				r.Tensors = append(r.Tensors, recording.Tensor{Range: extent})
			}
			p.in.users = append(p.in.users, i)
			place := recording.Place{Offset: int(p.address), Tensor: tensorNumbers[p.in]}
			places = append(places, recording.Pointer{At: p.at, Place: place})
		}

		recorded := recording.Task{After: slices.Clone(t.after)}
		switch {
		case t.barrier != "" || t.Kind == emptyNode:
			recorded.Launch = &recording.Launch{}
		case t.Kind == copyNode:
			recorded.Copy = &recording.Copy{To: places[0].Place, From: places[1].Place, Bytes: t.Bytes}
		case t.Kind == memsetNode:
			recorded.Memset = &recording.Memset{To: places[0].Place, Bytes: t.Bytes}
		default:
			if moduleNumbers[t.module] == 0 {
				moduleNumbers[t.module] = len(code)
				code = append(code, t.module.Code)
			}
			recorded.Launch = &recording.Launch{
				Module: moduleNumbers[t.module], Symbol: t.Symbol, Grid: t.Grid, Block: t.Block, Arguments: arguments, Pointers: places,
			}
		}
		r.Tasks = append(r.Tasks, recorded)
	}
	r.Modules = make([]recording.Module, len(code))
	return r, code
}
