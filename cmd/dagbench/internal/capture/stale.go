package capture

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/recording"
)

// This file finds the kernels that can follow a stale address: one that the region's input holds, and that pointers.go
// has not relocated. No replay shows that unless the recorded input makes the kernel follow it.

// A rangeSet holds, for each buffer, ranges that do not overlap, in rising order.
type rangeSet map[int][]recording.Range

// search returns the indices of the first range that overlaps x, and of the first one after x.
func (s rangeSet) search(x recording.Range) (first, end int) {
	list := s[x.Buffer]
	first, _ = slices.BinarySearchFunc(list, x.From+1, func(r recording.Range, at int) int { return cmp.Compare(r.To, at) })
	end, _ = slices.BinarySearchFunc(list, x.To, func(r recording.Range, at int) int { return cmp.Compare(r.From, at) })
	return first, end
}

func (s rangeSet) overlapping(x recording.Range) []recording.Range {
	first, end := s.search(x)
	return s[x.Buffer][first:end]
}

// replace gives the bytes of x the ranges in with, which must lie within x.
func (s rangeSet) replace(x recording.Range, with ...recording.Range) {
	first, end := s.search(x)
	list := s[x.Buffer]
	if first < end && list[first].From < x.From {
		with = slices.Insert(with, 0, recording.Range{Buffer: x.Buffer, From: list[first].From, To: x.From})
	}
	if first < end && list[end-1].To > x.To {
		with = append(with, recording.Range{Buffer: x.Buffer, From: x.To, To: list[end-1].To})
	}
	s[x.Buffer] = slices.Replace(list, first, end, with...)
}

// staleMemory holds the bytes that may be stale addresses, at some point in the region.
type staleMemory struct {
	// replaced holds the words in which a replay left something else, and lasting all the other bytes. A kernel that may
	// write one of the former is taken to do so, as when it stores the same pointer at every step.
	replaced, lasting rangeSet
	// values holds the stale addresses, and replay what a replay left in each buffer, if that is known.
	values map[uint64]bool
	replay dag.Memory
}

func (m *staleMemory) add(x recording.Range) {
	set := m.lasting
	if x.To-x.From == pointerBytes && m.wasReplaced(x) {
		set = m.replaced
	}
	set.replace(x, x)
}

func (m *staleMemory) wasReplaced(word recording.Range) bool {
	if m.replay == nil {
		return true
	}
	contents := m.replay[word.Buffer]
	return contents != nil && !m.values[binary.LittleEndian.Uint64(contents[word.From:])]
}

// firstIn returns the first of some ranges that has any stale bytes.
func (m *staleMemory) firstIn(ranges []recording.Range) (recording.Range, bool) {
	for _, x := range ranges {
		if len(m.replaced.overlapping(x))+len(m.lasting.overlapping(x)) > 0 {
			return x, true
		}
	}
	return recording.Range{}, false
}

// transfer follows a copy or a memset, which has at most one range to read.
func (m *staleMemory) transfer(reads []recording.Range, to recording.Range) {
	var copied []recording.Range
	for _, from := range reads {
		shift := to.From - from.From
		for _, x := range slices.Concat(m.replaced.overlapping(from), m.lasting.overlapping(from)) {
			copied = append(copied, recording.Range{Buffer: to.Buffer, From: max(x.From, from.From) + shift, To: min(x.To, from.To) + shift})
		}
	}
	m.replaced.replace(to)
	m.lasting.replace(to)
	for _, x := range copied {
		m.add(x)
	}
}

// isStale reports whether a word of the region's input may be a pointer, and is not relocated.
func (s *storedAddress) isStale() bool {
	if s.isFinal || s.isRelocated || s.isNumber {
		return false
	}
	// What device memory held before the region cannot have been meant for a tensor that the region allocates.
	isOlder := s.holder.memory != nil && !s.holder.memory.hostVisible
	mayBeMeant := func(o owner) bool { return o.isInUse() && (!isOlder || !cmp.Or(o.tensor, o.memory).isNew) }
	return (s.holder.memory == nil || s.holder.isInUse()) && (mayBeMeant(s.target.owner) || mayBeMeant(s.target.below))
}

// staleWords returns the stale addresses in the buffers and the variables.
func (d *draft) staleWords() (list []*storedAddress) {
	for i := range d.history.stored {
		if s := &d.history.stored[i]; s.isStale() {
			if _, inBuffer := d.holderOf(*s); inBuffer || s.variable != nil {
				list = append(list, s)
			}
		}
	}
	return list
}

// staleInputs returns the stale addresses that the buffers start with, and the name of a variable that holds one for
// each module that has any.
func (d *draft) staleInputs(replay dag.Memory) (m *staleMemory, variables map[int]string) {
	m = &staleMemory{replaced: rangeSet{}, lasting: rangeSet{}, values: map[uint64]bool{}, replay: replay}
	variables = map[int]string{}
	var words []recording.Range
	for _, s := range d.staleWords() {
		m.values[s.target.address] = true
		// A replay that leaves the program's own address has computed it from a stale one.
		if d.isAddress(s.finalValue()) {
			m.values[s.finalValue()] = true
		}
		if s.variable != nil {
			variables[s.variable.Module] = kernels.ShortName(s.variable.Symbol)
		} else {
			holder, _ := d.holderOf(*s)
			words = append(words, recording.Range{Buffer: holder.Buffer, From: holder.Offset, To: holder.Offset + pointerBytes})
		}
	}
	for _, word := range words {
		m.add(word)
	}
	return m, variables
}

// removeStaleAddresses makes sure that no kernel can follow a stale address, or refuses the region. The draft must
// verify. If it relocates any address, the draft is outdated, and must be made and checked again.
func (d *draft) removeStaleAddresses(run replayFunc) (isOutdated bool, err error) {
	for {
		proved, possible := d.findStaleUses(run)
		if possible == nil {
			return false, nil
		}
		if found, err := d.findNumbers(run, d.staleWords()); err != nil {
			return false, fmt.Errorf("%w, and %w", cmp.Or(proved, possible), err)
		} else if found {
			continue
		}
		for _, s := range d.staleWords() {
			isOutdated = d.relocateAsPrecaution(s) || isOutdated
		}
		if isOutdated {
			return true, nil
		}
		return false, cmp.Or(proved, possible)
	}
}

// findStaleUses returns the refusal of the first kernel that is proved able to follow a stale address, and that of the
// first for which this is not ruled out. Either may be nil.
func (d *draft) findStaleUses(run replayFunc) (proved, possible error) {
	if len(d.staleWords()) == 0 {
		return nil, nil
	}
	got, _ := run(programOrder) // After an error this is nil, and the cause may be found below.
	stale, variables := d.staleInputs(got)
	proof := d.proof()
	// carriers holds the tasks that may copy a stale address.
	carriers := map[int]bool{}
	for i := range d.InRunOrder(func() int { return len(carriers) }) {
		t := &d.Tasks[i]
		if t.Launch == nil {
			reads, writes := t.Seen()
			if _, copies := stale.firstIn(reads); copies {
				carriers[i] = true
			}
			for _, to := range writes {
				stale.transfer(reads, to)
			}
			continue
		}
		use := proof.UseOf(i)
		// Without a replay, nothing shows that the kernel writes a word before it reads it.
		_, loadsFirst := stale.firstIn(use.Loads)
		if got != nil || !loadsFirst {
			for _, x := range use.Writes {
				stale.replaced.replace(x)
			}
		}

		holder, reaches := d.staleHolder(stale, slices.Concat(use.Reads, use.Loads), variables[t.Launch.Module])
		loadedFrom, loads := d.staleHolder(stale, use.Loads, variables[t.Launch.Module])
		if use.FollowsUnknown && reaches && possible == nil {
			possible = d.refuseStale(i, holder)
		}
		if use.FollowsUnknown && use.IsProved && loads {
			return d.refuseStale(i, loadedFrom), possible
		}
		if _, copies := stale.firstIn(use.Loads); copies && !use.FollowsUnknown {
			carriers[i] = true
			for _, x := range use.Writes {
				stale.lasting.replace(x, x)
			}
		}
	}
	return nil, possible
}

func (d *draft) refuseStale(task int, holder string) error {
	cause := "a pointer in %s that cannot be relocated, because the region changes it or its target could not be saved"
	if !slices.ContainsFunc(d.staleWords(), func(s *storedAddress) bool { return !s.mayBeChance }) {
		cause = "a word in %s that is either a pointer or a number that looks like one, and this input does not show which; " +
			"the addresses differ from run to run, so record again"
	}
	return refuseFrom(d.eventOf[task], "task %s can follow "+cause, d.Tasks[task].Name, holder)
}

// staleHolder names the variable if that is not empty, and otherwise what holds a range that has stale bytes.
func (d *draft) staleHolder(stale *staleMemory, ranges []recording.Range, variable string) (name string, found bool) {
	if variable != "" {
		return "variable " + variable, true
	}
	x, found := stale.firstIn(ranges)
	// A footprint numbers the modules' variables after the buffers.
	if x.Buffer >= len(d.Buffers) {
		return "a variable of its module", found
	}
	return "buffer " + d.Buffers[x.Buffer].Name, found
}
