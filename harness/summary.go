package harness

import (
	"cmp"
	"math"
	"slices"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/harness/result"
)

const nsPerUS = 1000

// thousandths keeps a stored figure short.
func thousandths(x float64) float64 { return math.Round(1000*x) / 1000 }

// since returns the microseconds from the start of the run.
func (t *timeline) since(at uint64) float64 { return float64(at-t.whole.start) / nsPerUS }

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
		CopyHidden: t.copyHidden(), OverTime: t.overTime(device), Path: t.path(),
	}
	for id := range dag.TaskID(t.graph.Len()) {
		if t.graph.Task(id).Marked && len(t.byTask[id]) > 0 {
			r.Marks = append(r.Marks, result.Mark{Task: t.graph.Name(id), Finish: t.since(t.periods[id].end)})
		}
	}
	return r
}

func (t *timeline) overTime(device cuda.Properties) []float64 {
	const count = 64
	shares, width := make([]float64, count), float64(max(t.whole.length(), 1))/nsPerUS/count
	for _, s := range t.spans {
		from, to := t.since(s.Arrive)/width, t.since(s.End)/width
		for i := int(from); i < count && float64(i) < to; i++ {
			shares[i] += float64(s.Resident) * (min(to, float64(i+1)) - max(from, float64(i)))
		}
	}
	for i := range shares {
		// One warp on a large GPU is about a ten-thousandth.
		shares[i] = math.Round(1e4*shares[i]/warpSlots(device)) / 1e4
	}
	return shares
}

// asDevice makes a trace from the host read as a GPU's, with each goroutine an SM that holds one warp.
func (t *timeline) asDevice() cuda.Properties {
	device := cuda.Properties{SMs: 1, ThreadsPerSM: dag.WarpSize}
	for i := range t.spans {
		s := &t.spans[i]
		s.Warps, s.Resident, device.SMs = 1, 1, max(device.SMs, int(s.SM)+1)
	}
	return device
}

// workPerTask returns the mean time that a task's blocks take together.
func (t *timeline) workPerTask() float64 {
	var ns float64
	for _, s := range t.spans {
		ns += float64(s.End - s.Start)
	}
	return thousandths(ns / nsPerUS / float64(t.graph.Len()))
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
