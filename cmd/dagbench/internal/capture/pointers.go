package capture

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/dagbench/dagbench/internal/recording"
)

// This file relocates the pointers that the host stored in device memory, which mean nothing once the buffers are
// elsewhere. A variable gets them as part of its initial value. In a buffer, a task writes them at the start of every
// run, or after the upload that brought them. That task has the targets as arguments, so a pointer cannot go stale, even
// if its target is rebound.
//
// A word may be an address by chance, and writing it would then corrupt data. words.go has the evidence for that. It may
// also be junk from an earlier use of its memory, which the user will overwrite. So a word that is relocated only as a
// precaution is written only while it holds its address.

// A boldness says which stored addresses to relocate. Each includes those before it.
type boldness int

const (
	// likelyPointers are those that there is good reason to think a kernel follows.
	likelyPointers boldness = iota
	// reachableAddresses are those that any kernel may be able to follow.
	reachableAddresses
	// reachableWords include those that may be addresses by chance.
	reachableWords
)

// relocate marks the stored addresses to relocate, and reports whether any were not marked already. The draft must then
// be made again.
func (d *draft) relocate(level boldness) (isNews bool) {
	if !slices.ContainsFunc(d.history.stored, func(s storedAddress) bool { return !s.isFinal }) {
		return false
	}
	var followers, certain []*event
	for _, e := range d.log.tasks() {
		if e.Kind != "launch" {
			continue
		}
		if use := d.proof().UseOf(d.taskOf[e]); use.FollowsUnknown {
			followers = append(followers, e)
			if use.IsProved || level > likelyPointers {
				certain = append(certain, e)
			}
		}
	}

	reached := d.history.reachableFrom(d.log, certain)
	used := d.history.reachableFrom(d.log, d.log.tasks())
	for i := range d.history.stored {
		s := &d.history.stored[i]
		if s.isRelocated || s.isNumber || s.mayBeChance && level < reachableWords || !d.canRelocate(s) {
			continue
		}
		// An allocation starts at a round address, which sparse data can equal. So a replay must first show the need.
		if s.isAmongMisses && level == likelyPointers {
			continue
		}
		// If the region leaves another value, the next run should start with that one.
		if s.finalValue() != s.target.address {
			continue
		}
		holder := d.history.holderOnDevice(s)
		// PyTorch hands out memory with the junk of earlier tensors in it.
		isPlainly := s.target.isStart() && used[holder.allocation()] && !holder.memory.cluster.heldTensors
		if s.variable != nil || reached[holder.allocation()] || isPlainly && len(followers) > 0 {
			d.markRelocated(s)
			s.isPrecaution = s.holder.memory != nil && s.holder.memory.cluster.heldTensors
			isNews = true
		}
	}
	return isNews
}

func (d *draft) markRelocated(s *storedAddress) {
	s.isRelocated = true
	if s.target.isBetween() && s.target.below.memory.saved && s.target.below.memory.cluster != s.target.memory.cluster {
		d.guesses = append(d.guesses, guess{referent: &s.target})
	}
}

// relocateAsPrecaution relocates an address that the replays do not need, and reports whether it could.
func (d *draft) relocateAsPrecaution(s *storedAddress) bool {
	if s.target.allocation() == nil {
		// No tensor starts there, so it can only be the end of one.
		s.target = referent{address: s.target.address, owner: s.target.below}
	}
	// A pointer that a kernel has moved would not follow its buffer.
	final := s.finalValue()
	if s.mayBeChance || !d.canRelocate(s) || final != s.target.address && d.isAddress(final) {
		return false
	}
	d.markRelocated(s)
	s.isPrecaution = true
	return true
}

// canRelocate reports whether a stored address is an input of the region, and the recording can hold both its ends.
func (d *draft) canRelocate(s *storedAddress) bool {
	switch {
	case s.isFinal || s.target.allocation() == nil || !s.target.memory.saved:
		return false
	case s.variable != nil:
		v := d.modules[s.variable.Module].variable(s.variable.Symbol)
		return s.upload == nil && v != nil && v.Bytes%pointerBytes == 0
	}
	return s.upload != nil || s.holder.allocation() != nil
}

// finalValue returns what the region leaves in the word. Where that is not known, it is the address itself.
func (s *storedAddress) finalValue() uint64 {
	a := s.holder.memory
	if a == nil || a.final.bytes == nil {
		return s.target.address
	}
	return binary.LittleEndian.Uint64(a.final.bytes[s.holder.address-a.addressRange[0]:])
}

// holderOnDevice returns the owner of the memory that holds a stored address, once any upload has brought it there. It
// is empty for a variable.
func (h *memoryHistory) holderOnDevice(s *storedAddress) owner {
	if s.upload != nil && s.variable == nil {
		return h.referents[s.upload][0].owner
	}
	return s.holder.owner
}

// reachableFrom returns the allocations from which some tasks may load a pointer. That includes those that are copied
// to one of the others.
func (h *memoryHistory) reachableFrom(log *processLog, tasks []*event) map[*allocation]bool {
	next := map[*allocation][]*allocation{}
	inVariables := map[int][]*allocation{}
	for i := range h.stored {
		switch s := &h.stored[i]; {
		case s.isFinal:
		case s.variable != nil:
			inVariables[s.variable.Module] = append(inVariables[s.variable.Module], s.target.allocation())
		default:
			holder := h.holderOnDevice(s).allocation()
			next[holder] = append(next[holder], s.target.allocation())
		}
	}
	for _, e := range log.tasks() {
		if ends := h.referents[e]; e.Kind == "copy" && len(ends) == 2 {
			next[ends[1].allocation()] = append(next[ends[1].allocation()], ends[0].allocation())
		}
	}

	var stack []*allocation
	for _, e := range tasks {
		stack = append(stack, inVariables[e.Module-1]...)
		delete(inVariables, e.Module-1)
		for _, r := range h.referents[e] {
			stack = append(stack, r.allocation())
		}
	}
	reached := map[*allocation]bool{}
	for len(stack) > 0 {
		a := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if a != nil && !reached[a] {
			reached[a] = true
			stack = append(stack, next[a]...)
		}
	}
	return reached
}

// A storedPointer is the location of a word, and the location that it points to.
type storedPointer struct {
	holder, target recording.Place
	// onlyOver, unless it is zero, is the value that the word must hold to be written.
	onlyOver uint64
}

func (d *draft) storedPointer(holder recording.Place, s *storedAddress) storedPointer {
	p := storedPointer{holder: holder, target: d.place(s.target, 0)}
	if s.isPrecaution {
		p.onlyOver = s.target.address
	}
	return p
}

// addInitialPointers relocates the pointers that the region starts with. Every later task follows those that it adds.
func (d *draft) addInitialPointers() error {
	var inBuffers []storedPointer
	for _, s := range d.history.stored {
		switch {
		case !s.isRelocated || s.upload != nil:
		case s.variable != nil:
			if err := d.addVariablePointer(*s.variable, d.place(s.target, 0)); err != nil {
				return err
			}
		default:
			inBuffers = append(inBuffers, d.storedPointer(d.place(s.holder, pointerBytes), &s))
		}
	}
	return d.addStores(&event{Stream: &stream{Kind: kindHost}}, inBuffers)
}

func (d *draft) addVariablePointer(in recording.VariablePlace, target recording.Place) error {
	m := &d.Modules[in.Module]
	i := slices.IndexFunc(m.Variables, func(v recording.Variable) bool { return v.Symbol == in.Symbol })
	if i < 0 {
		// The loader had put an address in the variable, and the host has replaced it.
		value, err := d.log.readFile(d.history.variables[in.Module][in.Symbol].File)
		if err != nil {
			return err
		}
		i = len(m.Variables)
		m.Variables = append(m.Variables, recording.Variable{Symbol: in.Symbol, Initial: recording.DataOf(value)})
	}
	m.Variables[i].Pointers = append(m.Variables[i].Pointers, recording.Pointer{At: in.Offset, Place: target})
	return nil
}

// addUploadedPointers relocates the pointers that an upload has just brought to a location.
func (d *draft) addUploadedPointers(upload *event, to recording.Place) error {
	var pointers []storedPointer
	for _, i := range d.history.uploaded[upload] {
		if s := &d.history.stored[i]; s.isRelocated {
			holder := to
			holder.Offset += int(s.holder.address)
			pointers = append(pointers, d.storedPointer(holder, s))
		}
	}
	return d.addStores(upload, pointers)
}

// addStores adds the tasks that write some pointers, on an event's stream. Each writes to one allocation.
func (d *draft) addStores(e *event, pointers []storedPointer) error {
	byAllocation := func(a, b recording.Place) int { return cmp.Or(a.Buffer-b.Buffer, a.Tensor-b.Tensor) }
	startOf := func(p recording.Place) recording.Place {
		p.Offset = d.Allocation(p).From
		return p
	}
	slices.SortStableFunc(pointers, func(a, b storedPointer) int {
		return cmp.Or(byAllocation(a.holder, b.holder), byAllocation(a.target, b.target))
	})

	for len(pointers) > 0 {
		words := startOf(pointers[0].holder)
		var entries []pointerEntry
		var targets []recording.Place
		for ; len(pointers) > 0 && startOf(pointers[0].holder) == words; pointers = pointers[1:] {
			p := pointers[0]
			target := startOf(p.target)
			if !slices.Contains(targets, target) {
				if len(targets) == maxTargets {
					break
				}
				targets = append(targets, target)
			}
			entries = append(entries, pointerEntry{
				word:     uint32((p.holder.Offset - words.Offset) / pointerBytes),
				target:   uint32(len(targets) - 1),
				offset:   int64(p.target.Offset - target.Offset),
				onlyOver: p.onlyOver,
			})
		}
		l, err := d.storePointers(words, entries, targets)
		if err != nil {
			return err
		}
		d.issue(e, recording.Task{Name: "store_pointers", Launch: l})
		d.note("pointers that the host stored in device memory are written by extra tasks in every run, so that they follow their buffers")
	}
	return nil
}
