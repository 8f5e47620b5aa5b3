package harness

import (
	"cmp"
	"slices"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/harness/result"
)

const nsPerUS = 1000

func warpSlots(device cuda.Properties) float64 {
	return float64(device.SMs * device.ThreadsPerSM / dag.WarpSize)
}

func (t *timeline) summary(device cuda.Properties) *result.Traced {
	var resident, useful float64
	for _, s := range t.spans {
		resident += float64(s.End-s.Arrive) * float64(s.Resident)
		useful += float64(s.End-s.Start) * float64(s.Warps)
	}
	capacity := warpSlots(device) * float64(max(t.whole.length(), 1))
	r := &result.Traced{
		DeviceTime: float64(t.whole.length()) / nsPerUS,
		Achieved:   resident / capacity, Useful: useful / capacity,
		CopyHidden: t.copyHidden(),
	}
	for id := range dag.TaskID(t.graph.Len()) {
		if t.graph.Task(id).Marked && len(t.byTask[id]) > 0 {
			r.Marks = append(r.Marks, result.Mark{Task: t.graph.Name(id), Finish: float64(t.periods[id].end-t.whole.start) / nsPerUS})
		}
	}
	return r
}

// copyHidden returns the share of the time with a copy under way in which a kernel ran too.
func (t *timeline) copyHidden() *float64 {
	var copies, kernels []period
	for id := range dag.TaskID(t.graph.Len()) {
		if t.graph.Task(id).Body != nil {
			kernels = append(kernels, t.periods[id])
		} else if t.graph.Direction(id) != dag.OnDevice {
			copies = append(copies, t.periods[id])
		}
	}
	copying := covered(copies)
	if copying == 0 {
		return nil
	}
	share := float64(copying+covered(kernels)-covered(slices.Concat(copies, kernels))) / float64(copying)
	return &share
}

// covered returns the length of the union of the periods, which it sorts.
func covered(periods []period) (total uint64) {
	slices.SortFunc(periods, func(a, b period) int { return cmp.Compare(a.start, b.start) })
	var reached uint64
	for _, p := range periods {
		total += period{max(p.start, reached), p.end}.length()
		reached = max(reached, p.end)
	}
	return total
}
