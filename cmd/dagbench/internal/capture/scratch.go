package capture

import (
	"slices"

	"github.com/dagbench/dagbench/internal/recording"
)

// dropScratchContents makes the recording keep no contents for scratch space, so that it is neither an input nor an
// output. It leaves the draft as it was unless a replay verifies.
//
// Memory that was allocated within the region has no input to keep. The exception is a result with bytes that the region
// does not write, since those are compared too. Older memory has none if it is proved to be overwritten first.
func (d *draft) dropScratchContents(run replayFunc) {
	writtenFirst, err := d.WrittenFirst()
	if err != nil {
		return
	}
	overwritten := make([]int, len(d.Buffers))
	for _, r := range writtenFirst {
		overwritten[r.Buffer] += r.To - r.From
	}
	// A program may rely on new memory's being zeros, although nothing promises that.
	readFirst, err := d.ReadFirst()
	if err != nil {
		return
	}

	before := slices.Clone(d.Buffers)
	dropped := false
	replaced := d.replacedFirst()
	for c, i := range d.bufferOf {
		b := &d.Buffers[i]
		if slices.Contains(b.Ignored, recording.Span{To: b.Bytes}) {
			b.Final = recording.Data{}
			b.Ignored = nil
		}
		isRead := slices.ContainsFunc(readFirst, func(r recording.Range) bool { return r.Buffer == i })
		isOverwritten := overwritten[i] == b.Bytes && !c.isDivided()
		isUnusedJunk := c.isAllNew() && !isRead && (b.Final.IsZero() || isOverwritten)
		// A buffer that is swapped with another holds an input in the next run.
		if !b.HostVisible && (isUnusedJunk || replaced[i] && !d.isMoved[i]) {
			b.Initial = recording.Data{}
			b.Poisoned = recording.Data{}
			dropped = true
		}
	}
	if dropped && d.verify(run, programOrder) != nil {
		d.Buffers = before
	}
}

// markScratch marks the buffers whose contents are kept or verified, but which a user should not take for inputs or
// outputs. The outputs must have been poisoned.
//
// Nothing shows what the program reads after the region. But a region that copies results to the host has said what they
// are, so whatever else it writes and then reads is scratch space.
func (d *draft) markScratch() {
	hasDownload := slices.ContainsFunc(d.eventOf, func(e *event) bool { return e.To.onHost() })
	endsRead := d.EndsRead()
	for c, i := range d.bufferOf {
		b := &d.Buffers[i]
		if b.HostVisible || d.isMoved[i] {
			b.Overwritten = false
			continue
		}
		b.Scratch = hasDownload && endsRead[i] && !c.heldTensors && !b.Final.IsZero() && (b.Overwritten || b.Initial.IsZero())
	}
}

// replacedFirst reports, for the buffers that tasks may use, whether the first of those overwrites all of the buffer on
// any input. Only a copy or memset that always runs is known to do so.
func (d *draft) replacedFirst() map[int]bool {
	replaced := map[int]bool{}
	use := func(x recording.Range, isWhole bool) {
		if _, isUsed := replaced[x.Buffer]; !isUsed {
			replaced[x.Buffer] = isWhole
		}
	}
	for i, t := range d.Tasks[:d.firstInLoop()] {
		reads, writes := t.Seen()
		if t.Launch != nil && t.Launch.Outside {
			break
		}
		if t.Launch != nil {
			reads = d.proof().UseOf(i).Reads
			writes = nil
		}
		for _, x := range reads {
			use(x, false)
		}
		for _, x := range writes {
			use(x, len(t.Changes) == 0 && x.To-x.From == d.Buffers[x.Buffer].Bytes)
		}
	}
	return replaced
}

// isAllNew reports whether a cluster held nothing of the program's when the region began.
func (c *cluster) isAllNew() bool {
	if c.isDivided() {
		return !c.hadEarlierTensors
	}
	return !slices.ContainsFunc(c.parts, func(a *allocation) bool { return !a.isNew })
}
