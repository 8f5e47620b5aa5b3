package harness

import (
	"cmp"
	"slices"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/harness/result"
)

// A step says what is running from its time until the next step's.
type step struct {
	at              uint64
	kernels, copies int
}

// steps ends with one in which nothing runs, and also returns the most kernel tasks at once.
func (t *timeline) steps() (steps []step, peak int) {
	var changes []step
	for id := range dag.TaskID(t.graph.Len()) {
		p, one := t.periods[id], step{kernels: 1}
		if t.graph.Task(id).Body == nil {
			one = step{copies: 1}
		}
		if p.length() > 0 {
			changes = append(changes, step{p.start, one.kernels, one.copies}, step{p.end, -one.kernels, -one.copies})
		}
	}
	slices.SortFunc(changes, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	steps = []step{{}}
	for _, c := range changes {
		if last := steps[len(steps)-1]; c.at > last.at {
			steps, peak = append(steps, step{c.at, last.kernels, last.copies}), max(peak, last.kernels)
		}
		steps[len(steps)-1].kernels += c.kernels
		steps[len(steps)-1].copies += c.copies
	}
	return steps, peak
}

// during calls visit for each step that p meets, with the microseconds that they share.
func during(steps []step, p period, visit func(s step, us float64)) {
	i, found := slices.BinarySearchFunc(steps, p.start, func(s step, at uint64) int { return cmp.Compare(s.at, at) })
	if !found {
		i--
	}
	for ; i < len(steps) && steps[i].at < p.end; i++ {
		shared := period{max(p.start, steps[i].at), p.end}
		if i+1 < len(steps) {
			shared.end = min(p.end, steps[i+1].at)
		}
		visit(steps[i], float64(shared.length())/nsPerUS)
	}
}

// chain returns the task that ended last, the predecessor that it waited for longest, and so on back.
func (t *timeline) chain() (chain []dag.TaskID) {
	g := t.graph
	// done carries the order through a device-sized task of no blocks.
	done := make([]uint64, g.Len())
	for _, id := range g.Order() {
		done[id] = t.periods[id].end
		for _, pred := range g.Preds(id) {
			done[id] = max(done[id], done[pred])
		}
	}
	for among := g.Order(); len(among) > 0; {
		id := slices.MaxFunc(among, func(a, b dag.TaskID) int { return cmp.Compare(done[a], done[b]) })
		if among = g.Preds(id); len(t.byTask[id]) > 0 {
			chain = append(chain, id)
		}
	}
	return chain
}

// barriers returns, for each task, when all of the levels before its own had ended.
func (t *timeline) barriers() []uint64 {
	barriers, ended := make([]uint64, t.graph.Len()), uint64(0)
	for _, level := range t.graph.Levels() {
		before := ended
		for _, id := range level {
			barriers[id], ended = before, max(ended, t.periods[id].end)
		}
	}
	return barriers
}

func (t *timeline) path() *result.Path {
	steps, peak := t.steps()
	barriers, path, now := t.barriers(), &result.Path{PeakTasks: peak}, t.whole.start
	// wait lets time pass, and puts it down to what else was running.
	wait := func(until uint64, atBarrier bool) {
		during(steps, period{now, until}, func(s step, us float64) {
			switch {
			case s.kernels == 0 && s.copies == 0:
				path.Idle += us
			case s.kernels == 0:
				path.Copies += us
			case atBarrier:
				path.Barrier += us
			case 10*s.kernels >= 9*peak:
				path.Crowded += us
			default:
				path.Queued += us
			}
		})
		now = max(now, until)
	}
	for _, id := range slices.Backward(t.chain()) {
		p := t.periods[id]
		// One task at a time can be in the order of levels without any barrier.
		if peak > 1 && p.start >= barriers[id] {
			wait(barriers[id], true)
		}
		wait(p.start, false)
		if us := float64(period{now, p.end}.length()) / nsPerUS; t.graph.Task(id).Body != nil {
			path.Kernels += us
		} else {
			path.Copies += us
		}
		now = max(now, p.end)
	}
	wait(t.whole.end, false)
	for _, us := range []*float64{&path.Kernels, &path.Copies, &path.Idle, &path.Barrier, &path.Crowded, &path.Queued} {
		*us = thousandths(*us)
	}
	return path
}
