package persistent

import (
	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/plan"
)

// A wait ends when a counter has had that many signals in the current run. It mirrors Wait in resident.cuh.
type wait struct{ counter, signals uint32 }

// noSignal stands in for a counter where there is none. It is kNone on the device.
const noSignal = ^uint32(0)

// inlineWaits is the number of waits that fit in a record.
const inlineWaits = 3

// waitListRecord mirrors WaitList in resident.cuh, which documents the fields.
type waitListRecord struct {
	all plan.Pointer
	few [inlineWaits]wait
}

// A waitTable collects the lists of waits that are too long for their records.
type waitTable struct {
	b *build.Builder
	// index is among the plan's tables.
	index int
	long  []wait
}

// newWaitTable reserves a table in the plan, which store fills in.
func newWaitTable(b *build.Builder) *waitTable {
	t := &waitTable{b: b, index: len(b.Plan.Tables)}
	b.AddTable(plan.Table{})
	return t
}

// record returns the record of a list, in which each counter's number has become an offset in words.
func (t *waitTable) record(waits []wait) (r waitListRecord) {
	if len(waits) > inlineWaits {
		r.all = plan.InTable(t.index).Add(len(t.long) * cuda.SizeOf[wait]())
	}
	for i, w := range waits {
		w.counter *= counterWords
		if i < inlineWaits {
			r.few[i] = w
		}
		if r.all != 0 {
			t.long = append(t.long, w)
		}
	}
	return r
}

func (t *waitTable) store() { t.b.Plan.Tables[t.index] = plan.NewTable("long waits", t.long) }
