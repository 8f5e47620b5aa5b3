package capture

import (
	"bytes"
	"slices"

	"github.com/dagbench/dagbench/dag"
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
	for _, r := range ranges {
		b := &d.Buffers[r.Buffer]
		if poisoned[r.Buffer] == nil {
			poisoned[r.Buffer] = bytes.Clone(b.Initial.Bytes)
		}
		final := rightContents(b)
		for i := r.From; i < r.To; i++ {
			poisoned[r.Buffer][i] = ^final[i]
		}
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
		for i := r.From; i < r.To; i++ {
			if got[r.Buffer][i] == poisoned[r.Buffer][i] {
				poisoned[r.Buffer][i] = d.Buffers[r.Buffer].Initial.Bytes[i]
				restored = true
			}
		}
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

// isAllPoisoned reports whether every byte of a buffer is poisoned, which shows that a run needs none of its contents.
func isAllPoisoned(b *recording.Buffer) bool {
	return slices.EqualFunc(b.Poisoned.Bytes, rightContents(b), func(poison, right byte) bool { return poison == ^right }) &&
		!b.Poisoned.IsZero()
}

// setPoisoned sets the poisoned contents of every buffer. A buffer whose entry in contents is nil gets none.
func (d *draft) setPoisoned(contents dag.Memory) {
	for i, data := range contents {
		b := &d.Buffers[i]
		b.Poisoned = recording.Data{}
		if data != nil && !bytes.Equal(data, b.Initial.Bytes) {
			b.Poisoned = recording.DataOf(bytes.Clone(data))
		}
	}
}
