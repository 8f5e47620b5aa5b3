package timeline

import (
	"testing"

	"github.com/dagbench/dagbench/dag"
)

func TestTheBoundDiscountsWhatSlowsATaskInIsolation(t *testing.T) {
	pair := func() *dag.Builder { return kernels(nil, []dag.TaskID{0}) }
	isolated := func(b *dag.Builder) *IsolatedTimes {
		return timelineOf(t, b, span(0, 0, 41), span(1, 50, 71)).IsolatedTimes(small, nil)
	}
	check := func(name string, got, want float64) {
		if got != want {
			t.Errorf("%s: the bound is %v, not %v", name, got, want)
		}
	}
	check("cold caches", timelineOf(t, pair(), span(0, 0, 1), span(1, 5, 6)).IsolatedTimes(small, nil).Bound(MinTimes{}), 0.25)

	var seen MinTimes
	seen.Add(timelineOf(t, pair(), span(0, 0, 31), span(1, 31, 99)), 99)
	seen.Add(timelineOf(t, pair(), span(0, 0, 35), span(1, 35, 99)), 99)
	check("a faster run of one task", isolated(pair()).Bound(seen), 30.125+20.125)
	seen.Add(timelineOf(t, pair(), span(0, 0, 40), span(1, 40, 60)), 30)
	check("a run that its timestamps slowed", isolated(pair()).Bound(seen), 19.125+9.125)

	a := isolated(pair())
	a.SetUntracedLatency(100)
	check("a slower run without timestamps", a.Bound(MinTimes{}), 40.125+20.125)
	a.SetUntracedLatency(31)
	check("a faster run without timestamps", a.Bound(MinTimes{}), 19.625+9.625)

	local := pair()
	between := local.AddBuffer(dag.Buffer{Name: "between", Len: dag.DefaultThreads})
	local.Task(0).Args = []dag.Arg{dag.Out(between.At(0))}
	local.Task(1).Args = []dag.Arg{dag.In(between.At(0))}
	local.AddLocalEdge(dag.LocalEdge{From: 0, To: 1, Buffer: between})
	check("a thread-local edge", isolated(local).Bound(MinTimes{}), 40.125)
}

func TestCopiesThatMayBeStagedDoNotQueueForAnEngine(t *testing.T) {
	for space, want := range map[dag.Space]float64{dag.Pinned: 2 * 10.125, dag.Pageable: 10.125} {
		var b dag.Builder
		host := b.AddBuffer(dag.Buffer{Name: "host", Len: 2, Space: space})
		device := b.AddBuffer(dag.Buffer{Name: "device", Len: 2})
		for _, offset := range []int{0, 4} {
			b.AddTask(dag.Task{Copy: &dag.Copy{Dst: device.At(offset), Src: host.At(offset), Bytes: 4}})
		}
		isolated := timelineOf(t, &b, span(0, 0, 11), span(1, 11, 22)).IsolatedTimes(small, func(dag.TaskID) float64 { return 11 })
		if got := isolated.Bound(MinTimes{}); got != want {
			t.Errorf("two copies of %v memory have the bound %v, not %v", space, got, want)
		}
	}
}
