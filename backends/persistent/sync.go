package persistent

import (
	"slices"

	"github.com/dagbench/dagbench/dag"
)

// A step is a share with the synchronisation around it.
type step struct {
	share
	waits []wait
	// signal is the counter to signal after the step, or noSignal. In lockstep it is the number of barriers to pass then.
	signal uint32
	// barriers is the number of barriers to pass before the step. Only a worker's first step in lockstep has any.
	barriers uint32
}

// A listPosition identifies a step in a worker's list. The position counts from 1.
type listPosition struct{ worker, position int32 }

const noWorker = -1

// A synchroniser works out the waits and signals of static lists. It visits tasks in the order of the lists, which is
// random in memory, so the data that it reads per edge is kept small.
type synchroniser struct {
	groupOf []int32 // by task
	groups  []signalGroup
	// ends holds, by task, the last step of the task's group. Its worker is noWorker if the group is on several workers.
	ends      []listPosition
	counterOf []uint32 // by group; noSignal until a step waits for the group
	counters  int
	waits     []wait       // the storage for the waits of all the steps
	needed    []dag.TaskID // scratch space for addWaits
}

func newSynchroniser(g *dag.Graph, lists [][]share) *synchroniser {
	s := &synchroniser{ends: make([]listPosition, g.Len()), waits: make([]wait, 0, g.Edges())}
	s.groupOf, s.groups = groupBySuccessors(g)
	s.counterOf = slices.Repeat([]uint32{noSignal}, len(s.groups))
	for w, list := range lists {
		for i, share := range list {
			group := &s.groups[s.groupOf[share.task]]
			if group.last.worker != int32(w) {
				group.signals++
			}
			group.last = listPosition{worker: int32(w), position: int32(i + 1)}
		}
	}
	for id, group := range s.groupOf {
		s.ends[id] = s.groups[group].last
		if s.groups[group].signals > 1 {
			s.ends[id].worker = noWorker
		}
	}
	return s
}

// learn records that worker w will know a task to be done, and reports whether that is new to w, so that it needs a
// wait. known[v] is the number of worker v's steps that w knows to be done.
func (s *synchroniser) learn(w int, known []int32, id dag.TaskID) bool {
	if end := s.ends[id]; end.worker != noWorker {
		before := known[end.worker]
		known[end.worker] = max(before, end.position)
		return before < end.position
	}
	group := &s.groups[s.groupOf[id]]
	before := group.awaitedBy
	group.awaitedBy = int32(w + 1)
	return before != group.awaitedBy
}

// waitFor returns the wait for a task's group, and gives the group a counter if it has none.
func (s *synchroniser) waitFor(id dag.TaskID) wait {
	group := s.groupOf[id]
	if s.counterOf[group] == noSignal {
		s.counterOf[group] = uint32(s.counters)
		s.counters++
	}
	// A group on one worker has one signal. This case avoids a cache miss in s.groups.
	if s.ends[id].worker != noWorker {
		return wait{counter: s.counterOf[group], signals: 1}
	}
	return wait{counter: s.counterOf[group], signals: uint32(s.groups[group].signals)}
}

// addWaits returns worker w's next share as a step, with the waits that its earlier steps do not imply.
func (s *synchroniser) addWaits(g *dag.Graph, w int, known []int32, next share) step {
	s.needed = s.needed[:0]
	for _, id := range g.Preds(next.task) {
		if s.learn(w, known, id) {
			s.needed = append(s.needed, id)
		}
	}
	// The extra wait is safe only for a group of one task, since a larger group may hold tasks that come after this one.
	if id := next.after; id != noTask {
		safe := s.ends[id].worker != noWorker && s.groups[s.groupOf[id]].tasks == 1
		if safe && s.learn(w, known, id) {
			s.needed = append(s.needed, id)
		}
	}

	first := len(s.waits)
	for _, id := range s.needed {
		// A wait for a later step of the same worker implies this wait.
		if end := s.ends[id]; end.worker == noWorker || known[end.worker] == end.position {
			s.waits = append(s.waits, s.waitFor(id))
		}
	}
	return step{share: next, waits: slices.Clip(s.waits[first:]), signal: noSignal}
}

// addSignals makes each worker signal the counter of a group, if it has one, after its last step in that group.
func (s *synchroniser) addSignals(steps [][]step) {
	signalledBy := make([]int32, len(s.groups)) // 1 + the worker
	for w, list := range steps {
		for i := len(list) - 1; i >= 0; i-- {
			if group := s.groupOf[list[i].task]; signalledBy[group] != int32(w+1) {
				signalledBy[group] = int32(w + 1)
				list[i].signal = s.counterOf[group]
			}
		}
	}
}

// synchronise turns each worker's shares into steps, with the waits that the edges need and the signals that those
// waits need. It also returns the number of counters. It works through all the lists together, in windows of that many
// consecutive shares, which keeps a large graph's reads in the cache.
func synchronise(g *dag.Graph, lists [][]share, window int32) (steps [][]step, counters int) {
	s := newSynchroniser(g, lists)
	steps = make([][]step, len(lists))
	known := make([][]int32, len(lists))
	total := int32(0)
	for w, list := range lists {
		if len(list) > 0 {
			steps[w] = make([]step, 0, len(list))
			known[w] = make([]int32, len(lists))
			known[w][w] = int32(len(list)) // a worker never waits for itself
			total += int32(len(list))
		}
	}

	for first := int32(0); first < total; first += window {
		for w, list := range lists {
			for i := len(steps[w]); i < len(list) && list[i].sequence < first+window; i++ {
				steps[w] = append(steps[w], s.addWaits(g, w, known[w], list[i]))
			}
		}
	}
	s.addSignals(steps)
	return steps, s.counters
}
