package capture

import (
	"bytes"
	"slices"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/host/parallel"
	"github.com/dagbench/dagbench/internal/recording"
)

// poisonOutputs makes a task that is left out, or run too late, show in the results. If it cannot, it adds a note.
func (d *draft) poisonOutputs(run replayFunc) {
	unpoisoned := slices.Clone(d.Buffers)
	if err := d.poison(run); err != nil {
		d.Buffers = unpoisoned
		d.note("warning: memory that the region overwrites could not be poisoned, "+
			"so a task that is left out may go unnoticed: %v", err)
	}
}

// poison gives checked runs junk in the memory that the region writes before it reads it. If the program has run the
// same step before, that memory already holds the right results, and a run that did nothing would pass verification.
// The true initial contents stay as they are, since a run on another input may read them.
func (d *draft) poison(run replayFunc) error {
	ranges, err := d.WrittenFirst()
	if err != nil {
		return err
	}
	ranges = slices.DeleteFunc(ranges, func(r recording.Range) bool { return d.Buffers[r.Buffer].Initial.IsZero() })

	// Each byte becomes the complement of its final value, so that it is wrong unless a task writes it.
	poisoned := make(dag.Memory, len(d.Buffers))
	poisonedBytes := make([]int, len(d.Buffers))
	for _, r := range ranges {
		b := &d.Buffers[r.Buffer]
		if poisoned[r.Buffer] == nil {
			poisoned[r.Buffer] = bytes.Clone(b.Initial.Bytes)
		}
		complement(poisoned[r.Buffer][r.From:r.To], rightContents(b)[r.From:r.To])
		poisonedBytes[r.Buffer] += r.To - r.From
	}
	d.setPoisoned(poisoned)
	got, err := run(programOrder)
	if err != nil {
		return err
	}

	// Accesses are observed per sector, so some of those bytes may never be written. Restore any that kept their
	// poison.
	restored := false
	for _, r := range ranges {
		if bytes.Equal(got[r.Buffer][r.From:r.To], rightContents(&d.Buffers[r.Buffer])[r.From:r.To]) {
			continue
		}
		for i := r.From; i < r.To; i++ {
			if got[r.Buffer][i] == poisoned[r.Buffer][i] {
				poisoned[r.Buffer][i] = d.Buffers[r.Buffer].Initial.Bytes[i]
				poisonedBytes[r.Buffer]--
				restored = true
			}
		}
	}
	for i, count := range poisonedBytes {
		d.Buffers[i].Overwritten = count == d.Buffers[i].Bytes
	}
	if !restored {
		return d.checkResults(got)
	}
	d.setPoisoned(poisoned)
	return d.verify(run, programOrder)
}

// rightContents returns the contents that a buffer's poison must differ from.
func rightContents(b *recording.Buffer) []byte {
	if b.Final.IsZero() {
		return b.Initial.Bytes
	}
	return b.Final.Bytes
}

func complement(to, from []byte) {
	parallel.Ranges(len(to), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			to[i] = ^from[i]
		}
	})
}

// setPoisoned sets the poisoned contents of every buffer. A buffer whose entry in contents is nil gets none.
func (d *draft) setPoisoned(contents dag.Memory) {
	parallel.Ranges(len(contents), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			b := &d.Buffers[i]
			b.Poisoned = recording.Data{}
			if contents[i] != nil && !bytes.Equal(contents[i], b.Initial.Bytes) {
				b.Poisoned = recording.DataOf(contents[i])
			}
		}
	})
}
