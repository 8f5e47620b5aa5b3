package kernel

import (
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/spec"
)

// Overlap says when a kernel may start behind the one before it, by programmatic dependent launch.
type Overlap string

// OverlapOption declares the option pdl.
func OverlapOption(o *spec.Options) Overlap {
	return Overlap(o.Choice("pdl", "programmatic dependent launch, on sm_90 and later; auto is where it pays", "auto", "true", "false"))
}

// AllowOverlap builds the kernels for it, if it is wanted and the device has it.
func (p *Program) AllowOverlap(o Overlap) {
	if o != "false" && p.Device.Arch >= 90 {
		p.overlap = o
		p.Flag("DAG_OVERLAP", true)
	}
}

// overlaps reports whether a grid of that many blocks and microseconds should
// overlap. Its blocks then take places as they come free, and so crowd onto the
// SMs that finished first, which costs a wide grid of real work more than the
// microsecond it saves.
func (p *Program) overlaps(blocks int, time float64) bool {
	const short = 2
	return p.overlap == "true" || p.overlap == "auto" && (blocks <= p.Device.SMs/4 || time < short)
}

// LaunchOp returns the op for a kernel that passes its last argument to
// await_earlier_kernels, and is estimated to take that many microseconds.
func (p *Program) LaunchOp(launch *cuda.Launch, time float64) Op {
	op := Op{Launch: launch, MayOverlap: p.overlaps(launch.Blocks, time)}
	if op.MayOverlap {
		launch.Args[len(launch.Args)-1] = 1
	}
	return op
}
