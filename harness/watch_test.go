package harness

import (
	"slices"
	"testing"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/nvml"
)

func TestTheWorstStateRidesOnTheRow(t *testing.T) {
	var w watch
	var calm, troubled trial
	w.add(nvml.State{SMClockMHz: 1900, MemoryClockMHz: 2600, Processes: 1})
	if w.annotate(&calm); calm.row.Warnings != nil || calm.timing.Clocks.SM != 1900 {
		t.Errorf("alone and at full speed: %q, %+v", calm.row.Warnings, calm.timing.Clocks)
	}
	w.add(nvml.State{SMClockMHz: 1400, MemoryClockMHz: 2500, Processes: 3, Throttles: []string{"power cap"}})
	w.add(nvml.State{Throttles: []string{"power cap"}})
	w.annotate(&troubled)
	want := []string{"the GPU was throttled: power cap", "other processes on the GPU: 2"}
	if !slices.Equal(troubled.row.Warnings, want) || *troubled.timing.Clocks != (result.Clocks{SM: 1400, Memory: 2500}) {
		t.Errorf("got %q, %+v", troubled.row.Warnings, troubled.timing.Clocks)
	}
}
