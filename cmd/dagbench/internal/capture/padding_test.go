package capture

import (
	"math"
	"testing"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/recording"
)

// A float that kept its value in the replay would be taken for padding, whatever depends on it.
func TestASuspectFloatMovesFarFromItsRecordedValue(t *testing.T) {
	for _, recorded := range []float64{0, 0.1, -1000, 999.5, 1000, 1e30} {
		s := series{change: recording.Change{Type: dag.Float32.String()}, isFloat: true, values: []int{int(math.Float64bits(recorded))}}
		if got := float64(dag.View[float32](s.otherValue(0).value)[0]); math.Abs(got-recorded) < 100 {
			t.Errorf("%v becomes %v", recorded, got)
		}
	}
}
