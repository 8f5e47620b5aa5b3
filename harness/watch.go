package harness

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/nvml"
)

// A watch keeps the worst that it sees of a GPU during sampling.
type watch struct {
	device *cuda.Device // nil on the host
	last   time.Time
	worst  nvml.State
}

// glance looks now and then, since a look can take milliseconds.
func (w *watch) glance() {
	if time.Since(w.last) > 250*time.Millisecond {
		w.look()
	}
}

func (w *watch) look() {
	if w.device != nil {
		w.add(nvml.Read(w.device.BusID))
		w.last = time.Now()
	}
}

func (w *watch) add(s nvml.State) {
	if s.SMClockMHz > 0 && (w.worst.SMClockMHz == 0 || s.SMClockMHz < w.worst.SMClockMHz) {
		w.worst.SMClockMHz, w.worst.MemoryClockMHz = s.SMClockMHz, s.MemoryClockMHz
	}
	w.worst.Processes = max(w.worst.Processes, s.Processes)
	w.worst.Throttles = slices.Compact(slices.Sorted(slices.Values(append(w.worst.Throttles, s.Throttles...))))
}

func (w *watch) annotate(t *trial) {
	if w.worst.SMClockMHz > 0 {
		t.timing.Clocks = &result.Clocks{SM: w.worst.SMClockMHz, Memory: w.worst.MemoryClockMHz}
	}
	if len(w.worst.Throttles) > 0 {
		t.warn("the GPU was throttled: " + strings.Join(w.worst.Throttles, ", "))
	}
	if others := w.worst.Processes - 1; others > 0 {
		t.warn(fmt.Sprintf("other processes on the GPU: %d", others))
	}
}
