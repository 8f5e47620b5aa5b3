// Package fill makes the initial contents of buffers.
package fill

import (
	"hash/fnv"
	"math"
	"math/rand/v2"

	"github.com/dagbench/dagbench/dag"
)

// A Func is a dag.Buffer's Fill.
type Func = func(seed uint64, data []byte)

// Zeros leaves the memory zeroed.
func Zeros(uint64, []byte) {}

// Pattern repeats pattern, which is one element or all of them.
func Pattern(pattern string) Func {
	return func(_ uint64, data []byte) {
		for n := copy(data, pattern); n < len(data); n *= 2 {
			copy(data[n:], data[:n])
		}
	}
}

// A Range bounds random elements. Both ends are included.
type Range struct{ Lo, Hi float64 }

// DefaultRange is every value of an integer type, and 0 to 1 for floats.
func DefaultRange(t dag.Type) Range {
	switch t {
	case dag.Uint8:
		return Range{0, math.MaxUint8}
	case dag.Int32:
		return Range{math.MinInt32, math.MaxInt32}
	case dag.Uint32:
		return Range{0, math.MaxUint32}
	}
	return Range{0, 1}
}

// IsFloat reports whether t is a floating-point type.
func IsFloat(t dag.Type) bool { return t == dag.Float32 || t == dag.Float64 }

// Random draws uniform elements. The buffer's name picks the stream, so that
// two buffers differ and adding a third changes neither.
func Random(b *dag.Buffer, r Range) Func {
	name := fnv.New64a()
	name.Write([]byte(b.Name))
	stream, t := name.Sum64(), b.Type
	return func(seed uint64, data []byte) {
		random := rand.New(rand.NewPCG(seed, stream))
		for i := range len(data) / t.Size() {
			if IsFloat(t) {
				u := random.Float64()
				SetElement(t, data, i, min(max(r.Lo*(1-u)+r.Hi*u, r.Lo), r.Hi))
			} else {
				SetElement(t, data, i, r.Lo+float64(random.Uint64N(uint64(r.Hi-r.Lo)+1)))
			}
		}
	}
}

// An accessor reads and writes elements of one type as float64, which holds a value of any type exactly.
type accessor struct {
	get func(data []byte, i int) float64
	set func(data []byte, i int, v float64)
}

func accessorOf[T dag.Element]() accessor {
	return accessor{
		func(data []byte, i int) float64 { return float64(dag.View[T](data)[i]) },
		func(data []byte, i int, v float64) { dag.View[T](data)[i] = T(v) },
	}
}

var accessors = [...]accessor{
	dag.Uint8: accessorOf[uint8](), dag.Int32: accessorOf[int32](), dag.Uint32: accessorOf[uint32](),
	dag.Float32: accessorOf[float32](), dag.Float64: accessorOf[float64](),
}

// SetElement writes element i.
func SetElement(t dag.Type, data []byte, i int, v float64) { accessors[t].set(data, i, v) }

// Element returns element i.
func Element(t dag.Type, data []byte, i int) float64 { return accessors[t].get(data, i) }
