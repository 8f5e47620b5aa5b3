package capture

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/recording"
)

// This file finds the words in memory that are addresses, and tells them from numbers that have such a value by chance.
// Memory has no types, so the evidence is the data around a word, and whether the results depend on its value.

// findAddresses calls visit for each aligned word of some data that points into or just past a live allocation. It sets
// only the target, mayBeChance and isAmongMisses.
//
// Data does not know where the allocations are. So if it hits one by chance, it misses them narrowly far more often.
func (h *memoryHistory) findAddresses(data []byte, visit func(offset uint64, s storedAddress)) {
	// A near miss is in the same terabyte as an allocation.
	const neighbourhood = 1<<40 - 1
	if len(h.live) == 0 {
		return
	}
	all := h.live[0].Hull(h.live[len(h.live)-1].addressRange)
	var hits []int
	nearMisses := 0
	for offset := 0; offset+pointerBytes <= len(data); offset += pointerBytes {
		switch word := binary.LittleEndian.Uint64(data[offset:]); {
		case word < all[0]&^neighbourhood || word > all[1]|neighbourhood || word <= math.MaxUint32:
		case h.refer(word).memory != nil:
			hits = append(hits, offset)
		case word < all[0] || word > all[1]:
			// A word between the allocations is more likely to point to one that has been freed.
			nearMisses++
		}
	}
	isAmongMisses := nearMisses > len(hits)
	for _, offset := range hits {
		target := h.refer(binary.LittleEndian.Uint64(data[offset:]))
		mayBeChance := isPairOfIndices(target.address) || isAmongMisses && !target.isStart()
		visit(uint64(offset), storedAddress{target: target, mayBeChance: mayBeChance, isAmongMisses: isAmongMisses})
	}
}

// isPairOfIndices reports whether an address has a small low half. Its high half always is small, so two indices or
// tokens side by side make such a word.
func isPairOfIndices(address uint64) bool { return uint32(address) < 1<<20 }

// isStart reports whether an address is the first of its tensor or allocation.
func (r referent) isStart() bool {
	return r.address == r.memory.addressRange[0] || r.tensor != nil && r.address == r.tensor.addressRange[0]
}

// findNumbers marks those of some words that a kernel uses as numbers, and reports whether there were any. The draft
// must verify as it is. Words in the same allocation or upload are decided together.
func (d *draft) findNumbers(run replayFunc, words []*storedAddress) (found bool, err error) {
	var groups [][]*storedAddress
	indices := map[recording.Range]int{}
	for _, s := range words {
		place, inBuffer := d.holderOf(*s)
		if !inBuffer {
			continue
		}
		holder := d.Allocation(place)
		if _, known := indices[holder]; !known {
			indices[holder] = len(groups)
			groups = append(groups, nil)
		}
		groups[indices[holder]] = append(groups[indices[holder]], s)
	}
	if len(groups) == 0 {
		return false, nil
	}
	all := slices.Concat(groups...)
	if err := d.countSearchReplay(); err != nil {
		return false, err
	}
	if got, verifies := d.replayMoved(run, all); verifies {
		return d.markRecomputed(all, got), nil
	}
	return d.bisectNumbers(run, groups)
}

// maxSearchReplays limits the replays that tell numbers from addresses, over all the drafts of one recording.
const maxSearchReplays = 64

// countSearchReplay returns an error if the limit allows no more of them.
func (d *draft) countSearchReplay() error {
	d.searchReplays++
	if d.searchReplays > maxSearchReplays {
		return fmt.Errorf("%d replays have not shown which words are pointers; record a smaller region", maxSearchReplays)
	}
	return nil
}

// markRecomputed marks as numbers the words that a replay, in which they had all been moved, has given their values again.
// It reports whether there were any. They are results that an earlier step of the program had computed too.
func (d *draft) markRecomputed(words []*storedAddress, got dag.Memory) (found bool) {
	for _, s := range words {
		place, _ := d.holderOf(*s)
		if contents := got[place.Buffer]; contents != nil && binary.LittleEndian.Uint64(contents[place.Offset:]) == s.target.address {
			s.isNumber = true
			found = true
		}
	}
	return found
}

// bisectNumbers marks the groups that the results depend on, given that they depend on all of them together.
func (d *draft) bisectNumbers(run replayFunc, groups [][]*storedAddress) (found bool, err error) {
	if len(groups) == 1 {
		for _, s := range groups[0] {
			s.isNumber = true
		}
		return true, nil
	}
	for half := range slices.Chunk(groups, (len(groups)+1)/2) {
		if err := d.countSearchReplay(); err != nil {
			return false, err
		}
		if _, verifies := d.replayMoved(run, slices.Concat(half...)); verifies {
			continue
		}
		inHalf, err := d.bisectNumbers(run, half)
		if err != nil {
			return false, err
		}
		found = found || inHalf
	}
	return found, nil
}

// replayMoved replays the draft with some words moved by one distance, and reports whether the results are still right.
// They are if each word is a pointer that is only copied, or compared with null or with another.
func (d *draft) replayMoved(run replayFunc, words []*storedAddress) (got dag.Memory, verifies bool) {
	const distance = 0x1234_5678_9000
	original := slices.Clone(d.Buffers)
	contents := map[int][]byte{}
	isMoved := map[uint64]bool{}
	for _, s := range words {
		place, _ := d.holderOf(*s)
		if contents[place.Buffer] == nil {
			contents[place.Buffer] = slices.Clone(d.Buffers[place.Buffer].Initial.Bytes)
		}
		binary.LittleEndian.PutUint64(contents[place.Buffer][place.Offset:], s.target.address+distance)
		isMoved[s.target.address+distance] = true
	}
	for buffer, data := range contents {
		d.Buffers[buffer].Initial = recording.DataOf(data)
	}
	got, err := run(programOrder)
	d.Buffers = original
	if err != nil {
		return nil, false
	}

	for i := range got {
		if checkResult(&d.Buffers[i], got[i]) == nil {
			continue
		}
		restored := slices.Clone(got[i])
		for n, word := range dag.View[uint64](restored) {
			if isMoved[word] {
				dag.View[uint64](restored)[n] -= distance
			}
		}
		if checkResult(&d.Buffers[i], restored) != nil {
			return nil, false
		}
	}
	return got, true
}
