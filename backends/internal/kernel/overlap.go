package kernel

import "github.com/dagbench/dagbench/spec"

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

// Overlaps reports whether a grid of that many strands and microseconds should
// overlap. Its blocks then take places as they come free, and so crowd onto the
// SMs that finished first, which costs a grid of real work more than the
// microsecond it saves.
func (p *Program) Overlaps(strands int, time float64) bool {
	const short = 2
	return p.overlap == "true" || p.overlap == "auto" && (strands == 1 || time < short)
}
