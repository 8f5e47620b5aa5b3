package persistent

import (
	"slices"

	"github.com/dagbench/dagbench/dag"
)

// A wait ends when a counter has had that many signals in this run.
type wait struct{ counter, signals uint32 }

const noSignal = ^uint32(0)

// A step is a share with the synchronisation around it.
type step struct {
	share
	waits  []wait
	signal uint32
}

// A group is tasks with the same successors. Whoever waits for one waits for
// all, so they need only one counter.
type group struct {
	tasks int32
	// signals counts the workers that have a share in it. Each signals after its last.
	signals int32
	// worker and position locate the last share seen.
	worker, position int32
	counter          uint32
	// awaitedBy is the last worker, from 1, whose list has a wait for it.
	awaitedBy int32
}

func groupBySuccessors(g *dag.Graph) (groupOf []int32, groups []group) {
	groupOf = make([]int32, g.Len())
	leaders := make(map[uint64]dag.TaskID, g.Len())
	for id := range dag.TaskID(g.Len()) {
		succs, hash := g.Succs(id), uint64(0)
		for _, s := range succs {
			hash = (hash + uint64(s) + 1) * 0x9e3779b97f4a7c15
			hash ^= hash >> 29
		}
		if leader, ok := leaders[hash]; ok && len(succs) > 0 && slices.Equal(succs, g.Succs(leader)) {
			groupOf[id] = groupOf[leader]
		} else {
			leaders[hash], groupOf[id] = id, int32(len(groups))
			groups = append(groups, group{worker: -1, counter: noSignal})
		}
		groups[groupOf[id]].tasks++
	}
	return groupOf, groups
}

// synchronise adds to each worker's list the waits that order it after the
// others, and the signals that those need. It returns the number of counters.
func synchronise(g *dag.Graph, lists [][]share) (steps [][]step, counters int) {
	groupOf, groups := groupBySuccessors(g)
	for w, list := range lists {
		for i, s := range list {
			gr := &groups[groupOf[s.task]]
			if gr.worker != int32(w) {
				gr.signals++
			}
			gr.worker, gr.position = int32(w), int32(i+1)
		}
	}

	steps = make([][]step, len(lists))
	// known[v] is how far worker v is known to have come, by this worker's waits so far.
	known := make([]int32, len(lists))
	var needed []*group
	var waits []wait
	for w, list := range lists {
		clear(known)
		known[w] = int32(len(list))
		steps[w] = make([]step, len(list))
		for i, s := range list {
			needed = needed[:0]
			need := func(id dag.TaskID) {
				gr := &groups[groupOf[id]]
				if gr.awaitedBy == int32(w+1) || gr.signals == 1 && known[gr.worker] >= gr.position {
					return
				}
				if gr.awaitedBy, needed = int32(w+1), append(needed, gr); gr.signals == 1 {
					known[gr.worker] = gr.position
				}
			}
			for _, pred := range g.Preds(s.task) {
				need(pred)
			}
			// A larger group may hold tasks that come after this one.
			if s.after >= 0 && groups[groupOf[s.after]].tasks == 1 && groups[groupOf[s.after]].signals == 1 {
				need(s.after)
			}
			start := len(waits)
			for _, gr := range needed {
				if gr.signals == 1 && known[gr.worker] > gr.position {
					continue
				}
				if gr.counter == noSignal {
					gr.counter = uint32(counters)
					counters++
				}
				waits = append(waits, wait{gr.counter, uint32(gr.signals)})
			}
			steps[w][i] = step{share: s, waits: waits[start:len(waits):len(waits)], signal: noSignal}
		}
	}

	signalledBy := make([]int32, len(groups))
	for w, list := range steps {
		for i := len(list) - 1; i >= 0; i-- {
			if gr := groupOf[list[i].task]; signalledBy[gr] != int32(w+1) {
				signalledBy[gr], list[i].signal = int32(w+1), groups[gr].counter
			}
		}
	}
	return steps, counters
}
