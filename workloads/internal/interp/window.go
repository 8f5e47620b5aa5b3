package interp

import (
	_ "embed"
	"math"
	"sync/atomic"
	"unsafe"
)

//go:embed window.cu
var windowSource string

const (
	oversampling = 2
	radius       = 6
	taps         = 2*radius + 1
	shape        = (2-1.0/oversampling)*math.Pi - 0.01
)

// weight is the window at a distance of t cells from the point.
func weight(t float64) float64 {
	p := radius*radius - t*t
	s := math.Sqrt(math.Abs(p))
	switch {
	case p > 0:
		return math.Sinh(shape*s) / (math.Pi * s)
	case p < 0:
		return math.Sin(shape*s) / (math.Pi * s)
	}
	return shape / math.Pi
}

// locate returns the first cell that a coordinate reaches, and its offset from
// the middle one, from -0.5 to 0.5.
func locate[T float](x T, side int) (first int, offset float64) {
	scaled := oversampling * float64(x)
	u := math.RoundToEven(scaled)
	return wrap(int(u)-radius+side/2, side), scaled - u
}

func wrap(cell, side int) int {
	if uint(cell) < uint(side) {
		return cell
	}
	return (cell%side + side) % side
}

// accumulate adds to a number that other twins add to at the same time.
func accumulate[T float](sum *T, v T) {
	switch p := unsafe.Pointer(sum); unsafe.Sizeof(v) {
	case 4:
		for {
			old := atomic.LoadUint32((*uint32)(p))
			if atomic.CompareAndSwapUint32((*uint32)(p), old, math.Float32bits(math.Float32frombits(old)+float32(v))) {
				return
			}
		}
	default:
		for {
			old := atomic.LoadUint64((*uint64)(p))
			if atomic.CompareAndSwapUint64((*uint64)(p), old, math.Float64bits(math.Float64frombits(old)+float64(v))) {
				return
			}
		}
	}
}
