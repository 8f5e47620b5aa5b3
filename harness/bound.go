package harness

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/harness/internal/timeline"
	"github.com/dagbench/dagbench/harness/internal/verify"
)

// timeAlone finds the lower bound, from the time of each task alone.
func timeAlone(w *verify.Workspace, serial backends.Backend) (*timeline.Alone, error) {
	if serial == nil {
		return nil, errors.New("the harness has no serial backend")
	}
	// A bound must hold for the warmest caches. Of two runs the shorter is taken, which is the warm one.
	w.Flush = cuda.Fill{}
	t, err := traceRuns(w, serial, 2)
	if err != nil {
		return nil, err
	}
	if t.OpaqueTasks() > 0 {
		return nil, errors.New("kernels held only as machine code are timed by events, which overstate them")
	}
	known := map[transferKind]float64{}
	times := t.Alone(w.Target.Device.Properties, func(id dag.TaskID) float64 {
		kind, issue := transfer(w, w.Graph.Task(id))
		if _, ok := known[kind]; !ok && err == nil {
			known[kind], err = timeTransfer(w.Stream, issue)
		}
		return known[kind]
	})
	if err != nil {
		return nil, err
	}
	return &times, nil
}

type transferKind struct {
	dst, src dag.Space
	bytes    int
	fill     bool
}

func transfer(w *verify.Workspace, t *dag.Task) (kind transferKind, issue func() error) {
	if m := t.Memset; m != nil {
		op := cuda.Fill{Dst: w.Store.Address(m.Dst), Bytes: m.Bytes}
		return transferKind{bytes: m.Bytes, fill: true}, func() error { return w.Stream.Fill(op) }
	}
	c, buffers := t.Copy, w.Graph.Buffers()
	op := cuda.Copy{Dst: w.Store.Address(c.Dst), Src: w.Store.Address(c.Src), Bytes: c.Bytes}
	return transferKind{dst: buffers[c.Dst.Buffer].Space, src: buffers[c.Src.Buffer].Space, bytes: c.Bytes}, func() error { return w.Stream.Copy(op) }
}

// timeTransfer times copies or memsets back to back, since the stamps
// around one in a trace would add their own latency to the bound.
func timeTransfer(stream *cuda.Stream, issue func() error) (us float64, err error) {
	const tries, inARow = 3, 4
	// The difference between a long row and a short one leaves out the cost of starting and waiting.
	row := func(n int) float64 {
		least := math.Inf(1)
		for range tries {
			start := time.Now()
			for range n {
				err = cmp.Or(err, issue())
			}
			err = cmp.Or(err, stream.Synchronize())
			least = min(least, microseconds(time.Since(start)))
		}
		return least
	}
	us = max(0, row(1+inARow)-row(1)) / inARow
	return us, err
}
