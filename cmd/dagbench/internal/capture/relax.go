package capture

import (
	"fmt"
	"slices"

	"github.com/dagbench/dagbench/internal/recording"
)

// otherOrders returns two orders that some edges allow but the program did not use.
func otherOrders(edges recording.Edges) []schedule {
	return []schedule{{Edges: edges, Order: latestFirst}, {Edges: edges, Order: firstRandomOrder}}
}

// relax frees the draft from the program's order as far as replays can verify. It poisons the outputs so that a wrong
// order shows, and then verifies the needed edges and the observed ones. A step that does not verify is undone, with a
// note.
func (d *draft) relax(run replayFunc) error {
	d.dropScratchContents(run)
	d.poisonOutputs(run)
	d.markScratch()
	if err := d.verifyNeeded(run); err != nil {
		return err
	}
	return d.verifyObserved(run)
}

// verifyNeeded tests the assumptions that the proofs rest on: that a kernel stays within the allocations that it is
// given, and that it reads nothing from a new tensor that the region has not written there.
func (d *draft) verifyNeeded(run replayFunc) error {
	orders := otherOrders(recording.Needed)
	hasTemporaries := slices.ContainsFunc(d.Tensors, func(t recording.Tensor) bool { return t.Temporary })
	err := d.verify(run, orders...)
	if err != nil && hasTemporaries {
		err = d.verifyWithoutLeftovers(run, orders)
	}
	if err != nil && hasTemporaries {
		d.note("temporary tensors stay in the memory that they share, because the region did not verify with separate buffers: %v", err)
		for i := range d.Tensors {
			d.Tensors[i].Temporary = false
		}
		err = d.verify(run, orders...)
	}
	if err == nil {
		return nil
	}

	d.note("warning: every kernel keeps the recorded order, because the region did not verify with only the proved edges: %v", err)
	for _, t := range d.Tasks {
		if t.Launch != nil {
			t.Launch.Outside = true
		}
	}
	if err := d.verify(run, orders...); err != nil {
		return fmt.Errorf("its tasks depend on each other in a way that their memory accesses do not show: %w", err)
	}
	return nil
}

// verifyWithoutLeftovers verifies some orders again, without the bytes that temporaries leave behind in the program.
// If that fails too, those bytes are verified as before.
func (d *draft) verifyWithoutLeftovers(run replayFunc, orders []schedule) error {
	got, err := run(schedule{Edges: recording.Needed, Order: earliestFirst})
	if err != nil {
		return err
	}
	before := slices.Clone(d.Buffers)
	d.ignoreLeftovers(got)
	err = d.verify(run, orders...)
	if err != nil {
		d.Buffers = before
	}
	return err
}

// verifyObserved verifies the edges that the observed accesses imply, and then tries moving temporaries to buffers of
// their own.
func (d *draft) verifyObserved(run replayFunc) error {
	orders := otherOrders(recording.Observed)
	if err := d.verify(run, orders...); err != nil {
		d.note("the observed accesses did not give enough edges, so --edges=observed does not rely on them: %v", err)
		d.distrustObservations()
		if err := d.verify(run, orders...); err != nil {
			return fmt.Errorf("its tasks depend on each other in a way that their memory accesses do not show: %w", err)
		}
		return nil
	}

	if err := d.separateTemporaries(run); err != nil {
		d.Separate = false
		d.Kept = nil
		d.note("with --edges=observed, temporaries stay in the memory that they share, "+
			"because the region did not verify with separate buffers: %v", err)
	}
	return nil
}

// distrustObservations assumes that every kernel may write all of every allocation that it points into, and its module's
// __device__ variables.
func (d *draft) distrustObservations() {
	for _, t := range d.Tasks {
		if l := t.Launch; l != nil {
			l.Unseen = true
			l.WritesVariables = d.hasDeviceVariables[l.Module]
		}
	}
}

// separateTemporaries sets Recording.Separate, which moves temporaries that reuse memory into buffers of their own, and
// verifies the result. It leaves Separate unset if nothing would move.
//
// A temporary in a sector that is later overwritten only in part leaves some bytes in the final contents. If moving it
// changes those, the sector goes into Recording.Kept, which keeps the temporary in place.
func (d *draft) separateTemporaries(run replayFunc) error {
	d.Separate = true
	g, err := schedule{Edges: recording.Observed}.graph(d.proof())
	if err != nil || len(g.Buffers()) == len(d.Buffers) {
		d.Separate = false
		return err
	}

	orders := otherOrders(recording.Observed)
	got, err := run(orders[0])
	if err != nil {
		return err
	}
	if d.checkResults(got) == nil {
		return d.verify(run, orders[1:]...)
	}
	for i := range d.Buffers {
		d.Kept = append(d.Kept, coarsen(d.differingSectors(i, got[i]))...)
	}
	return d.verify(run, orders...)
}
