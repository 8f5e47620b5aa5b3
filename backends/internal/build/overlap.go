package build

import (
	"math"

	"github.com/dagbench/dagbench/internal/compile/ptx"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/spec"
)

// Overlap is the value of the option pdl. It says when a kernel may start before the previous kernel has ended, by
// programmatic dependent launch: "auto", "true" or "false".
type Overlap string

// OverlapOption declares the option pdl, and returns its value.
func OverlapOption(o *spec.Options) Overlap {
	const help = "programmatic dependent launch, on sm_90 and later; " +
		"auto uses it where it is faster, and true everywhere, for which streams and graphs rebuild kernel tasks"
	return Overlap(o.Choice("pdl", help, "auto", "true", "false"))
}

// Always reports whether even kernel tasks must overlap, which requires a change to their code.
func (o Overlap) Always() bool { return o == "true" }

// AllowOverlap builds the generated kernels for programmatic dependent launch, if o asks for it and the device has it.
func (b *Builder) AllowOverlap(o Overlap) {
	const minOverlapArch = 90
	if o != "false" && b.Device.Arch >= minOverlapArch && b.waitCoversAllWork() {
		b.overlap = o
		b.Flag("kOverlap", true)
	}
}

// waitCoversAllWork reports whether a kernel that starts early can wait for all that came before it. It cannot if the
// graph's own kernels launch kernels, since CUDA does not promise that the wait covers children.
func (b *Builder) waitCoversAllWork() bool { return b.own.pendingSlots == 0 }

// shouldOverlap reports whether a grid should overlap the previous kernel, given its estimated time in microseconds.
//
// The blocks of an overlapping grid start wherever space comes free, so they crowd onto the SMs that finished first.
// For a wide grid with real work, that costs more than the microsecond that overlapping saves.
func (b *Builder) shouldOverlap(blocks int, time float64) bool {
	if b.overlap != "auto" {
		return b.overlap.Always()
	}
	maxBlocks, maxTime := b.overlapBounds()
	return blocks <= maxBlocks || time < maxTime
}

// overlapBounds returns the bounds of shouldOverlap. A grid overlaps if it is within either.
func (b *Builder) overlapBounds() (maxBlocks int, maxTime float64) {
	switch b.overlap {
	case "true":
		return math.MaxInt32, 0
	case "auto":
		return b.Device.SMs / 4, 2
	}
	return 0, 0
}

// The last argument of a generated kernel that the host launches is its gate. The gate's low bits say how the kernel
// overlaps its neighbours, as in grid.cuh. In an iteration that is issued ahead, the other bits point to the loop's record.
const (
	noOverlap      = iota
	waitAndRelease // wait for the previous kernel, and then let the next kernel start
	waitOnly       // wait for the previous kernel, but release the next kernel only by ending
	overlapMask
)

// setOverlapBits sets the low bits of a launch's gate.
func setOverlapBits(l *plan.Launch, bits int) {
	gate := &l.Args[len(l.Args)-1]
	if gate.Pointer != 0 {
		gate.Pointer = (gate.Pointer &^ overlapMask).Add(bits)
	} else {
		gate.Number = bits
	}
}

// HostLaunch completes and returns the host's launch of a generated kernel that runs tasks, given its estimated time in
// microseconds. It notes the kernel's use, and decides whether the launch overlaps. The last argument must be the gate.
func (b *Builder) HostLaunch(l *plan.Launch, time float64) *plan.Launch {
	b.NoteUse(l.Kernel, plan.Use{Threads: l.Block.Count(), Shared: l.Shared, Time: time})
	b.noteBlocks(l.Kernel, l.Grid.Count())
	b.overlapLaunch(l, time)
	return l
}

// overlapLaunch decides whether the launch of a generated kernel overlaps, and sets its gate to match.
func (b *Builder) overlapLaunch(l *plan.Launch, time float64) {
	l.Overlap = b.shouldOverlap(l.Grid.Count(), time)
	if l.Overlap {
		setOverlapBits(l, waitAndRelease)
	}
	if l.Overlap && l.Grid.Count() > ptx.MaxReleasingBlocks {
		setOverlapBits(l, waitOnly)
	}
}

// OverlapStep decides whether a job's launch of a generated kernel overlaps, and sets its gate to match.
func (b *Builder) OverlapStep(job *plan.Job, s *plan.Step, time float64) {
	s.Overlap = b.shouldOverlap(s.Grid.Count(), time)
	if s.Overlap {
		job.Args[s.Args.End-1] = waitAndRelease
	}
}

// ReleaseAtEnd stops a launch from releasing the next kernel early. It cannot change one of the graph's own kernels,
// which has no gate: if that was rebuilt to release early, it still does.
func ReleaseAtEnd(l *plan.Launch) {
	if !l.Generated {
		return
	}
	if l.Overlap {
		setOverlapBits(l, waitOnly)
	} else {
		setOverlapBits(l, noOverlap)
	}
}

// ReleaseStepAtEnd is ReleaseAtEnd for a step of a job.
func ReleaseStepAtEnd(job *plan.Job, s *plan.Step) {
	if s.Overlap {
		job.Args[s.Args.End-1] = waitOnly
	}
}
