package reference

import (
	"bytes"
	"fmt"
	"math"

	"github.com/dagbench/dagbench/dag"
)

// CompareOutputs compares every output buffer of g.
func CompareOutputs(g *dag.Graph, got, want dag.Memory) error {
	for i := range g.Buffers() {
		if b := &g.Buffers()[i]; b.Output {
			if err := Compare(b, got[i], want[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// Compare returns an error, naming an element, unless got matches want within
// the buffer's tolerance. A value that is not finite never matches.
func Compare(b *dag.Buffer, got, want []byte) error {
	var err error
	switch b.Type {
	case dag.Float32:
		err = compareFloats(dag.View[float32](got), dag.View[float32](want), b.Tolerance)
	case dag.Float64:
		err = compareFloats(dag.View[float64](got), dag.View[float64](want), b.Tolerance)
	case dag.Int32:
		err = compareInts[int32](got, want)
	case dag.Uint32:
		err = compareInts[uint32](got, want)
	case dag.Uint8:
		err = compareInts[uint8](got, want)
	}
	if err != nil {
		return fmt.Errorf("wrong result in buffer %q: %w", b.Name, err)
	}
	return nil
}

func compareInts[T uint8 | int32 | uint32](gotBytes, wantBytes []byte) error {
	if bytes.Equal(gotBytes, wantBytes) {
		return nil
	}
	got, want := dag.View[T](gotBytes), dag.View[T](wantBytes)
	first, wrong := 0, 0
	for i := len(want) - 1; i >= 0; i-- {
		if got[i] != want[i] {
			first, wrong = i, wrong+1
		}
	}
	return fmt.Errorf("%d of %d elements differ; element %d is %d, not %d", wrong, len(want), first, got[first], want[first])
}

func compareFloats[T float32 | float64](got, want []T, tolerance float64) error {
	worst, largest, scale := 0, 0.0, 0.0
	for i := range want {
		d := math.Abs(float64(got[i]) - float64(want[i]))
		if math.IsNaN(d) || math.IsInf(d, 0) {
			return fmt.Errorf("element %d is %v and the reference is %v; both must be finite", i, got[i], want[i])
		}
		if d > largest {
			worst, largest = i, d
		}
		scale = max(scale, math.Abs(float64(want[i])))
	}
	if largest == 0 {
		return nil
	}
	// Scaling keeps the squares from overflowing or vanishing.
	scale = max(scale, largest)
	var errorSum, wantSum float64
	for i := range want {
		d, w := (float64(got[i])-float64(want[i]))/scale, float64(want[i])/scale
		errorSum, wantSum = errorSum+d*d, wantSum+w*w
	}
	if relative := math.Sqrt(errorSum / wantSum); relative > tolerance || tolerance == 0 {
		return fmt.Errorf("relative L2 error %.3g is above %g; element %d is %v, not %v", relative, tolerance, worst, got[worst], want[worst])
	}
	return nil
}
