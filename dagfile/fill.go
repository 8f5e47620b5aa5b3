package dagfile

import (
	"hash/fnv"
	"math"
	"math/rand/v2"

	"github.com/dagbench/dagbench/dag"
)

// A filler is a dag.Buffer's Fill.
type filler = func(seed uint64, data []byte)

func zeroFill(uint64, []byte) {}

// patternFill repeats pattern, which is one element or all of them.
func patternFill(pattern []byte) filler {
	return func(_ uint64, data []byte) {
		for n := copy(data, pattern); n < len(data); n *= 2 {
			copy(data[n:], data[:n])
		}
	}
}

// An interval bounds random elements. Both ends are included.
type interval struct{ lo, hi float64 }

// defaultRange is every value of an integer type, and 0 to 1 for floats.
func defaultRange(t dag.Type) interval {
	switch t {
	case dag.Uint8:
		return interval{0, math.MaxUint8}
	case dag.Int32:
		return interval{math.MinInt32, math.MaxInt32}
	case dag.Uint32:
		return interval{0, math.MaxUint32}
	}
	return interval{0, 1}
}

func isFloat(t dag.Type) bool { return t == dag.Float32 || t == dag.Float64 }

// randomFill draws uniform elements. The buffer's name picks the stream, so that
// two buffers differ and adding a third changes neither.
func randomFill(b *dag.Buffer, r interval) filler {
	name := fnv.New64a()
	name.Write([]byte(b.Name))
	stream, t := name.Sum64(), b.Type
	return func(seed uint64, data []byte) {
		random := rand.New(rand.NewPCG(seed, stream))
		for i := range len(data) / t.Size() {
			if isFloat(t) {
				u := random.Float64()
				setElement(t, data, i, min(max(r.lo*(1-u)+r.hi*u, r.lo), r.hi))
			} else {
				setElement(t, data, i, r.lo+float64(random.Uint64N(uint64(r.hi-r.lo)+1)))
			}
		}
	}
}

// setElement takes a float64, which holds a value of any type exactly.
func setElement(t dag.Type, data []byte, i int, v float64) {
	switch t {
	case dag.Uint8:
		data[i] = uint8(v)
	case dag.Int32:
		dag.View[int32](data)[i] = int32(v)
	case dag.Uint32:
		dag.View[uint32](data)[i] = uint32(v)
	case dag.Float32:
		dag.View[float32](data)[i] = float32(v)
	case dag.Float64:
		dag.View[float64](data)[i] = v
	}
}

func element(t dag.Type, data []byte, i int) float64 {
	switch t {
	case dag.Uint8:
		return float64(data[i])
	case dag.Int32:
		return float64(dag.View[int32](data)[i])
	case dag.Uint32:
		return float64(dag.View[uint32](data)[i])
	case dag.Float32:
		return float64(dag.View[float32](data)[i])
	}
	return dag.View[float64](data)[i]
}
