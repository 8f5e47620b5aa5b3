package recording

import (
	"errors"
	"slices"

	"github.com/dagbench/dagbench/internal/deps"
)

// Sector is the granularity of an observed access, in bytes.
const Sector = 32

// Seen returns the accesses of a copy or memset, or those that a launch was observed to make.
func (t *Task) Seen() (reads, writes []Range) {
	switch {
	case t.Copy != nil && t.Copy.ToVariable:
		return []Range{t.Copy.From.next(t.Copy.Bytes)}, nil
	case t.Copy != nil && t.Copy.Variable != nil:
		return nil, []Range{t.Copy.To.next(t.Copy.Bytes)}
	case t.Copy != nil:
		return []Range{t.Copy.From.next(t.Copy.Bytes)}, []Range{t.Copy.To.next(t.Copy.Bytes)}
	case t.Memset != nil:
		return nil, []Range{t.Memset.To.next(t.Memset.Bytes)}
	}
	return t.Launch.Reads, t.Launch.Writes
}

// observed returns what each task did on the recorded input. A launch that was not fully seen is taken to have read
// and written every allocation that it points into, or every buffer if it is known to leave its allocations, and
// whatever stored addresses lead to from there.
func (r *Recording) observed() []accesses {
	all := make([]accesses, len(r.Tasks))
	stored := r.storedLinks()
	setByHost := r.setByHost()
	for i := range r.Tasks {
		reads, writes := r.Tasks[i].Seen()
		a := accesses{slices.Clip(reads), slices.Clip(writes)}
		if l := r.Tasks[i].Launch; l != nil {
			for _, p := range l.Pointers {
				if l.Outside {
					p = Pointer{Place: Place{Buffer: p.Buffer}}
				}
				if l.Unseen && !p.Dangling {
					a.reads = append(a.reads, r.Allocation(p.Place))
					a.writes = append(a.writes, r.Allocation(p.Place))
				}
			}
			if l.Unseen {
				reached := stored.reachableFrom(slices.Concat(a.reads, r.variablesWithPointers(l.Module)))
				a.reads = append(a.reads, reached...)
				a.writes = append(a.writes, reached...)
			}
			if l.ReadsVariables || l.WritesVariables || setByHost[l.Module] {
				a.reads = append(a.reads, r.variablesOf(l.Module))
			}
			if l.WritesVariables {
				a.writes = append(a.writes, r.variablesOf(l.Module))
			}
		} else {
			a = r.ofTransfer(&r.Tasks[i])
		}
		all[i] = a
	}
	r.addConditionReads(all)
	return all
}

// Written reports for each buffer whether a task may have written it on the recorded input.
func (r *Recording) Written() []bool { return r.written(r.observed()) }

// EndsRead reports for each buffer whether the last task that may have used it on the recorded input only read it.
func (r *Recording) EndsRead() map[int]bool {
	endsRead := map[int]bool{}
	for _, a := range r.observed() {
		for _, x := range a.reads {
			endsRead[x.Buffer] = true
		}
		for _, x := range a.writes {
			endsRead[x.Buffer] = false
		}
	}
	return endsRead
}

var errTooManyAccesses = errors.New("its accesses are too many to compare")

// cells supports the analyses that visit every cell of every access.
type cells struct{ *deps.Cells }

// cellsOf returns an error if visiting them would take more than a second or so.
func cellsOf(tasks []accesses) (cells, error) {
	const maxVisits = 100_000_000
	each := func(yield func(Range)) {
		for _, a := range tasks {
			for _, x := range slices.Concat(a.reads, a.writes) {
				yield(x)
			}
		}
	}
	c := cells{deps.NewCells(each)}
	visits := 0
	each(func(x Range) {
		from, to := c.Span(x)
		visits += to - from
	})
	if visits > maxVisits {
		return c, errTooManyAccesses
	}
	return c, nil
}

// each calls visit with every cell of some ranges.
func (c cells) each(ranges []Range, visit func(cell int)) {
	for _, x := range ranges {
		for cell, end := c.Span(x); cell < end; cell++ {
			visit(cell)
		}
	}
}

// WrittenFirst returns the memory that was seen to be written before it was seen to be read.
func (r *Recording) WrittenFirst() ([]Range, error) { return r.firstAccessed(true) }

// ReadFirst returns the memory that was seen to be read before it was seen to be written.
func (r *Recording) ReadFirst() ([]Range, error) { return r.firstAccessed(false) }

// firstAccessed returns the memory whose first access was seen to be a write, or to be a read. A task reads first.
func (r *Recording) firstAccessed(byWrite bool) (list []Range, err error) {
	seen := make([]accesses, len(r.Tasks))
	for i := range r.Tasks {
		seen[i].reads, seen[i].writes = r.Tasks[i].Seen()
	}
	c, err := cellsOf(seen)
	if err != nil {
		return nil, err
	}
	isAccessed := make([]bool, c.Len())
	isWanted := make([]bool, c.Len())
	mark := func(ranges []Range, wanted bool) {
		c.each(ranges, func(cell int) {
			isWanted[cell] = isWanted[cell] || wanted && !isAccessed[cell]
			isAccessed[cell] = true
		})
	}
	for _, a := range seen {
		mark(a.reads, !byWrite)
		mark(a.writes, byWrite)
	}
	for cell, wanted := range isWanted {
		if wanted {
			list = append(list, c.Range(cell))
		}
	}
	return list, nil
}
