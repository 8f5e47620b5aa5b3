package harness

import (
	"cmp"
	"errors"
	"math"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
)

// aloneTimes follow from the time of each task alone, in microseconds.
type aloneTimes struct {
	// bound is the largest of the critical path and each engine's total work over its capacity.
	bound float64
	mean  float64
}

func timeAlone(b *deviceBed, serial backends.Backend) (*aloneTimes, error) {
	if serial == nil {
		return nil, errors.New("the harness has no serial backend")
	}
	// Of two runs the shorter is taken, which is the warm one.
	t, err := traceRuns(b, serial, 2)
	if err != nil {
		return nil, err
	}
	transfers := transferTimer{bed: b, known: map[transferKind]float64{}}
	times := t.alone(b.scope.Device().Properties, transfers.time)
	if transfers.err != nil {
		return nil, transfers.err
	}
	return &times, nil
}

func (t *timeline) alone(device cuda.Properties, transferTime func(dag.TaskID) float64) aloneTimes {
	g := t.graph
	alone := make([]float64, g.Len())
	var work [3]float64 // by dag.Direction
	for id := range dag.TaskID(g.Len()) {
		task := g.Task(id)
		if task.Body == nil {
			if alone[id] = transferTime(id); g.Direction(id) != dag.OnDevice {
				work[g.Direction(id)] += alone[id]
			}
			continue
		}
		alone[id] = float64(t.periods[id].length()) / nsPerUS
		for _, s := range t.byTask[id] {
			share := float64(s.Warps) / warpSlots(device)
			// Blocks of a wide task have already slowed each other, so their load would count twice.
			if len(t.byTask[id]) == 1 {
				share = max(share, task.Load/float64(device.SMs))
			}
			work[dag.OnDevice] += share * float64(s.End-s.Start) / nsPerUS
		}
	}
	path := g.CriticalPath(func(id dag.TaskID) float64 { return alone[id] })
	return aloneTimes{max(path, work[0], work[1], work[2]), thousandths(stat.Mean(alone, nil))}
}

type transferKind struct {
	dst, src dag.Space
	bytes    int
	fill     bool
}

// A transferTimer times copies and memsets back to back, since the stamps
// around one in a trace would add their own latency to the bound.
type transferTimer struct {
	bed   *deviceBed
	known map[transferKind]float64
	err   error
}

func (t *transferTimer) time(id dag.TaskID) float64 {
	const tries, inARow = 3, 4
	g, stream, memory := t.bed.answers.graph, t.bed.stream, t.bed.memory
	var kind transferKind
	var issue func() error
	if m := g.Task(id).Memset; m != nil {
		kind = transferKind{bytes: m.Bytes, fill: true}
		issue = func() error { return stream.Fill(cuda.Fill{Dst: memory.Address(m.Dst), Bytes: m.Bytes}) }
	} else {
		c := g.Task(id).Copy
		kind = transferKind{dst: g.Buffers()[c.Dst.Buffer].Space, src: g.Buffers()[c.Src.Buffer].Space, bytes: c.Bytes}
		issue = func() error {
			return stream.Copy(cuda.Copy{Dst: memory.Address(c.Dst), Src: memory.Address(c.Src), Bytes: c.Bytes})
		}
	}
	if least, ok := t.known[kind]; ok {
		return least
	}
	// The difference between a long row and a short one leaves out the cost of starting and waiting.
	row := func(n int) float64 {
		least := math.Inf(1)
		for range tries {
			start := time.Now()
			for range n {
				t.err = cmp.Or(t.err, issue())
			}
			t.err = cmp.Or(t.err, stream.Synchronize())
			least = min(least, microseconds(time.Since(start)))
		}
		return least
	}
	t.known[kind] = max(0, row(1+inARow)-row(1)) / inARow
	return t.known[kind]
}
