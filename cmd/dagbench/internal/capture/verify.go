package capture

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/measure/reference"
	"github.com/dagbench/dagbench/internal/recording"
)

// A replayFunc replays the draft in its current state. It returns at least the buffers that may be written or are
// results.
type replayFunc func(schedule) (dag.Memory, error)

// A repeatFunc is a replayFunc that makes several replays, in orders that the program itself allows.
type repeatFunc func() ([]dag.Memory, error)

// checkResults returns an error that describes the first result in got that differs from the program's.
func (d *draft) checkResults(got dag.Memory) error {
	for i := range d.Buffers {
		if err := checkResult(&d.Buffers[i], got[i]); err != nil {
			return err
		}
	}
	return nil
}

// checkResult is checkResults for one buffer, which need not be a result.
func checkResult(b *recording.Buffer, got []byte) error {
	if b.Final.IsZero() {
		return nil
	}
	declared, err := b.Declared()
	if err != nil {
		return err
	}
	return reference.Compare(&declared, got, b.Final.Bytes)
}

// verify replays the draft with each schedule, and checks the results.
func (d *draft) verify(run replayFunc, schedules ...schedule) error {
	for _, s := range schedules {
		got, err := run(s)
		if err != nil {
			return err
		}
		if err := d.checkResults(got); err != nil {
			return err
		}
	}
	return nil
}

var errReplayFails = errors.New("its replay fails")

// reproduce checks that replays in the program's order give the program's results, except for addresses and for the
// rounding of floats that vary from run to run. It finds those floats more precisely if the draft has been observed.
func (d *draft) reproduce(repeat repeatFunc) error {
	replays, err := repeat()
	if err != nil {
		return fmt.Errorf("%w: %w", errReplayFails, err)
	}
	d.ignoreAddresses(replays[0])
	for _, note := range d.proof().FindVarying(replays) {
		d.note("%s", note)
	}
	for _, got := range replays {
		if err := d.checkResults(got); err != nil {
			return d.blameResult(got, fmt.Errorf("its replay differs from the program: %w", err))
		}
	}
	return nil
}

// ignoreAddresses stops verifying the words of the results that hold an address, since each run has its own addresses.
// Such a word stays exact if a replay, whose buffers are elsewhere, leaves it as the region found it.
func (d *draft) ignoreAddresses(replay dag.Memory) {
	// Nearly every word that is not an address lies outside these bounds, which are quicker to test.
	lowest := uint64(math.MaxUint64)
	highest := uint64(0)
	for _, r := range d.programAddresses {
		lowest = min(lowest, r[0])
		highest = max(highest, r[1])
	}

	for i := range d.Buffers {
		b := &d.Buffers[i]
		initial := dag.View[uint64](b.Initial.Bytes)
		got := dag.View[uint64](replay[i])
		var spans []recording.Span
		for n, word := range dag.View[uint64](b.Final.Bytes) {
			if word < lowest || word > highest || !d.isAddress(word) {
				continue
			}
			if initial != nil && initial[n] == word && got[n] == word {
				continue
			}
			at := n * pointerBytes
			if last := len(spans) - 1; last >= 0 && spans[last].To == at {
				spans[last].To += pointerBytes
			} else {
				spans = append(spans, recording.Span{From: at, To: at + pointerBytes})
			}
		}
		if len(spans) > 0 {
			b.Ignored = append(b.Ignored, spans...)
			d.note("the program leaves addresses in buffer %s, and the words that hold them are not verified", b.Name)
		}
	}
}

// differingSectors returns the sectors in which got differs from a buffer's final contents, where it must be exact.
func (d *draft) differingSectors(buffer int, got []byte) (sectors []recording.Range) {
	b := &d.Buffers[buffer]
	declared, err := b.Declared()
	if err != nil || b.Final.IsZero() {
		return nil
	}
	for _, part := range declared.Compared() {
		if !reference.IsBitwise(part, true) {
			continue
		}
		for start := part.From / recording.Sector * recording.Sector; start < part.To; start += recording.Sector {
			sector := recording.Range{Buffer: buffer, From: start, To: min(start+recording.Sector, b.Bytes)}
			from := max(sector.From, part.From)
			to := min(sector.To, part.To)
			isListed := len(sectors) > 0 && sectors[len(sectors)-1] == sector
			if !isListed && !bytes.Equal(got[from:to], b.Final.Bytes[from:to]) {
				sectors = append(sectors, sector)
			}
		}
	}
	return sectors
}

var errNothingToVerify = errors.New("it leaves nothing to verify a run against: " +
	"it copies nothing to the host, and it changes no memory, or frees more than the recorder could save")

// pruneResults drops the final contents of each buffer that no task writes, since no run could get those wrong.
// It returns errNothingToVerify if a run that did nothing would pass.
func (d *draft) pruneResults() error {
	anyChanged := false
	for i, written := range d.Written() {
		b := &d.Buffers[i]
		start := b.Initial
		if !b.Poisoned.IsZero() {
			start = b.Poisoned
		}
		switch {
		case b.Final.IsZero(), written && anyChanged:
		case start.IsZero() || checkResult(b, start.Bytes) != nil:
			anyChanged = true
		case !written:
			b.Final = recording.Data{}
			b.Ignored = nil
			b.Varying = nil
		}
	}
	if !anyChanged {
		return errNothingToVerify
	}
	return nil
}
