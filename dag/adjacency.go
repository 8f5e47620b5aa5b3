package dag

import "slices"

type edge struct{ from, to TaskID }

// adjacency holds a sorted list of neighbours for each task, back to back.
type adjacency struct {
	starts []int32
	items  []TaskID
}

func (a adjacency) of(id TaskID) []TaskID {
	return a.items[a.starts[id]:a.starts[id+1]:a.starts[id+1]]
}

// groupBy sorts count pairs into the lists of n tasks, keeping their order.
// It calls pairs twice.
func groupBy(n, count int, pairs func(yield func(owner, item TaskID))) adjacency {
	a := adjacency{make([]int32, n+1), make([]TaskID, count)}
	pairs(func(owner, _ TaskID) { a.starts[owner+1]++ })
	for i := range n {
		a.starts[i+1] += a.starts[i]
	}
	next := slices.Clone(a.starts)
	pairs(func(owner, item TaskID) {
		a.items[next[owner]] = item
		next[owner]++
	})
	return a
}

// link returns the predecessor and successor lists, without repeated edges.
func link(n int, edges []edge) (preds, succs adjacency) {
	preds = groupBy(n, len(edges), func(yield func(owner, item TaskID)) {
		for _, e := range edges {
			yield(e.to, e.from)
		}
	})
	kept := 0
	for id := range TaskID(n) {
		list := preds.of(id)
		slices.Sort(list)
		preds.starts[id] = int32(kept)
		kept += copy(preds.items[kept:], slices.Compact(list))
	}
	preds.starts[n] = int32(kept)
	preds.items = preds.items[:kept]

	succs = groupBy(n, kept, func(yield func(owner, item TaskID)) {
		for to := range TaskID(n) {
			for _, from := range preds.of(to) {
				yield(from, to)
			}
		}
	})
	return preds, succs
}
