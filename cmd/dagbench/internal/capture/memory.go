package capture

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/dagbench/dagbench/cmd/dagbench/internal/inject"
	"github.com/dagbench/dagbench/internal/data/texture"
	"github.com/dagbench/dagbench/internal/host/hostmem"
	"github.com/dagbench/dagbench/internal/recording"
)

const pointerBytes = inject.PointerBytes

type addressRange = inject.AddressRange

// An allocation is memory that the program got from the driver or, if it is a tensor, from PyTorch's allocator.
type allocation struct {
	addressRange
	// isNew is set if it was allocated within the region, and freed if it was freed there.
	isNew, freed bool
	// typeAndShape is that of a tensor, as in "float32[8,128]", if PyTorch has told it.
	typeAndShape string

	// The other fields are only for the driver's allocations. saved is set if the recorder saved the contents.
	saved, mapped, hostVisible, isArray bool
	// surface describes a CUDA array that kernels use.
	surface *texture.Object
	// ordinal is the number of allocations that the program had made before it.
	ordinal int
	// lastFile names the file that has what it held when it was freed, if the recorder saved that.
	lastFile       string
	initial, final snapshot
	cluster        *cluster
}

// A snapshot is what an allocation held at some time.
type snapshot struct {
	bytes []byte
	// data returns the same as a recording's data, which is hashed only once.
	data func() recording.Data
}

// newSnapshot starts the hashing, which takes as long as all else that is done with the bytes. The path is that of the
// file that they were read from, if any.
func newSnapshot(contents []byte, path string) snapshot {
	s := snapshot{contents, sync.OnceValue(func() recording.Data { return recording.DataFromFile(contents, path) })}
	go s.data()
	return s
}

// read returns the snapshot in one of a log's files.
func (a *allocation) read(log *processLog, file string) (snapshot, error) {
	contents, err := log.readFile(file)
	// Most of a model's memory is weights, which need not be held twice.
	if err != nil || bytes.Equal(contents, a.initial.bytes) {
		return a.initial, err
	}
	return newSnapshot(contents, filepath.Join(log.dir, file)), nil
}

func byAddress(a, b *allocation) int { return cmp.Compare(a.addressRange[0], b.addressRange[0]) }

// A cluster is a set of the driver's allocations that become one buffer, and so keep their distances.
type cluster struct {
	parts []*allocation
	// heldTensors is set if PyTorch's allocator owns the memory, and undivided if its tensors must be ignored even so.
	heldTensors, undivided bool
	// hasUnknownTensors is set if some of its tensors may be in use although the allocator has not reported them so.
	hasUnknownTensors bool
	// hadEarlierTensors is set if any of its tensors was allocated before the region.
	hadEarlierTensors bool
	// margins are empty unless the task named overrunBy was seen to go past the ends of the parts.
	margins   margins
	overrunBy string
}

func (c *cluster) isDivided() bool { return c.heldTensors && !c.undivided }

// absorb moves the parts of another cluster into c.
func (c *cluster) absorb(other *cluster) {
	if other == c {
		return
	}
	for _, part := range other.parts {
		part.cluster = c
	}
	c.parts = append(c.parts, other.parts...)
	c.heldTensors = c.heldTensors || other.heldTensors
	c.undivided = c.undivided || other.undivided
	c.hasUnknownTensors = c.hasUnknownTensors || other.hasUnknownTensors
	c.hadEarlierTensors = c.hadEarlierTensors || other.hadEarlierTensors
}

// An owner is the driver's allocation that an address belongs to, with the tensor there if there is one.
type owner struct{ memory, tensor *allocation }

// allocation returns what a kernel may reach through the address. That is nil for memory that PyTorch holds in reserve.
func (o owner) allocation() *allocation {
	if o.memory != nil && o.memory.cluster.isDivided() {
		return o.tensor
	}
	return o.memory
}

// isInUse reports whether the program has the memory, which it does not if PyTorch holds it in reserve.
func (o owner) isInUse() bool {
	return o.memory != nil && (o.tensor != nil || !o.memory.cluster.heldTensors || o.memory.cluster.hasUnknownTensors)
}

// A referent is an address, with what it meant when the program used it.
type referent struct {
	address uint64
	owner
	// below is the owner of the byte before the address, if an allocation or tensor ends there.
	below owner
}

// A storedAddress is a word in memory that is the address of a live allocation.
type storedAddress struct {
	// holder is the word's own location. If the word is in an upload, the address is its offset there.
	holder referent
	// upload is the event of that upload, or nil.
	upload *event
	// variable, if set, holds the word, which then has no holder.
	variable *recording.VariablePlace
	target   referent
	// isFinal is set if the word was found at the end of the region, and not in its input.
	isFinal bool
	// mayBeChance is set if the word looks like the numbers around it, and isNumber once a replay has shown it to be one.
	mayBeChance, isNumber bool
	// isAmongMisses is set if more of the words around it just miss the allocations than hit them.
	isAmongMisses bool
	// isRelocated is set if a replay puts the right address there. With isPrecaution, it may be junk.
	isRelocated, isPrecaution bool
}

// A liveSet holds allocations that do not overlap, in order of address.
type liveSet []*allocation

func (s liveSet) search(start uint64) (int, bool) {
	return slices.BinarySearchFunc(s, start, func(a *allocation, start uint64) int { return cmp.Compare(a.addressRange[0], start) })
}

func (s *liveSet) add(a *allocation) {
	s.free(a.addressRange[0])
	i, _ := s.search(a.addressRange[0])
	*s = slices.Insert(*s, i, a)
}

func (s *liveSet) free(start uint64) {
	if i, found := s.search(start); found {
		(*s)[i].freed = true
		*s = slices.Delete(*s, i, i+1)
	}
}

// at returns the allocation that contains an address, or nil.
func (s liveSet) at(address uint64) *allocation {
	if after, _ := s.search(address + 1); after > 0 && s[after-1].Contains(address) {
		return s[after-1]
	}
	return nil
}

// A memoryHistory says what each address in a log referred to.
type memoryHistory struct {
	// live and liveTensors hold what exists at the event that is being read, and in the end what outlives the region.
	live, liveTensors liveSet
	// numbered holds the allocations that were saved, by their numbers in the log.
	numbered map[int]*allocation
	// referents holds the device addresses of each launch, copy and memset, in the order of event.locations.
	referents map[*event][]referent
	stored    []storedAddress
	// uploaded holds the indices in stored of the addresses in each upload.
	uploaded map[*event][]int
	// variables holds each module's variables, by symbol. savedModules gives the number of modules that the region had
	// used by the time of each task.
	variables    []map[string]loggedVariable
	savedModules map[*event]int
}

// readHistory follows the allocations and tensors of a log through its region.
func readHistory(log *processLog) (*memoryHistory, error) {
	h := &memoryHistory{
		numbered:     map[int]*allocation{},
		referents:    map[*event][]referent{},
		uploaded:     map[*event][]int{},
		savedModules: map[*event]int{},
	}
	for i := range log.events {
		var err error
		switch e := &log.events[i]; {
		case e.Kind == "allocate":
			h.allocate(e)
		case e.Kind == "free" && e.Tensor:
			h.liveTensors.free(e.Address)
		case e.Kind == "free":
			h.live.free(e.Address)
		case e.Kind == "memory":
			err = h.addInitialContents(log, e)
		case e.Kind == "final":
			err = h.addFinalContents(log, e)
		case e.Kind == "last":
			h.numbered[e.Memory].lastFile = e.File
		case e.Kind == "module":
			err = h.addVariables(log, e)
		case e.Kind == "missed":
			for _, a := range h.numbered {
				a.cluster.undivided = true
				a.cluster.hasUnknownTensors = true
			}
		case e.isTask():
			err = h.addTask(log, e)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, a := range h.numbered {
		// The host needs no copy to read a result from such memory.
		if a.hostVisible && a.isFreedResult() {
			if err := a.keepAsResult(log); err != nil {
				return nil, err
			}
		}
		// A CUDA graph's allocation had no contents to save, so the bytes that no task writes are given their last values.
		if a.initial.bytes == nil {
			contents := make([]byte, a.Bytes())
			copy(contents, a.final.bytes)
			a.initial = newSnapshot(contents, "")
		}
	}
	return h, nil
}

// isFreedResult reports whether an allocation was freed, and could be a result even so.
func (a *allocation) isFreedResult() bool { return a.freed && a.lastFile != "" }

// keepAsResult treats such an allocation as one that outlives the region.
func (a *allocation) keepAsResult(log *processLog) (err error) {
	a.freed = false
	a.final, err = a.read(log, a.lastFile)
	return err
}

// keepFreedResults makes results of the allocations that the region has used and then freed, and reports whether there
// were any.
func (s *source) keepFreedResults() (kept bool, err error) {
	for _, a := range s.history.numbered {
		if a.isFreedResult() {
			kept = true
			err = cmp.Or(err, a.keepAsResult(s.log))
		}
	}
	return kept, err
}

func (h *memoryHistory) allocate(e *event) {
	a := &allocation{addressRange: addressRange{e.Address, e.Address + uint64(e.Bytes)}, isNew: !e.Earlier, ordinal: e.Ordinal}
	if e.Tensor {
		a.typeAndShape = e.TypeAndShape
		h.liveTensors.add(a)
	} else {
		a.cluster = &cluster{parts: []*allocation{a}}
		h.live.add(a)
	}
	if memory := h.live.at(e.Address); memory != nil {
		c := memory.cluster
		c.heldTensors = c.heldTensors || e.Tensor || e.Divided
		c.hadEarlierTensors = c.hadEarlierTensors || e.Tensor && e.Earlier
		// A CUDA graph goes on using the tensors of its capture, after the allocator has reported them freed.
		c.undivided = c.undivided || e.Captured
		c.hasUnknownTensors = c.hasUnknownTensors || e.Captured
	}
}

func (h *memoryHistory) ownerOf(address uint64) owner {
	return owner{h.live.at(address), h.liveTensors.at(address)}
}

// refer returns what an address means at present. Its memory is nil unless it is in or just past an allocation.
func (h *memoryHistory) refer(address uint64) referent {
	r := referent{address: address, owner: h.ownerOf(address)}
	below := h.ownerOf(address - 1)
	switch {
	case r.memory == nil:
		r.owner = below
	case below.memory != nil && below != r.owner:
		r.below = below
	}
	return r
}

func (h *memoryHistory) addInitialContents(log *processLog, e *event) (err error) {
	// copiesInMemory is how many copies of an allocation the host must have space for.
	const copiesInMemory = 4
	a := h.live.at(e.Address)
	if a == nil {
		return fmt.Errorf("the recorder's log saves memory at %#x, which was not allocated", e.Address)
	}
	if err := hostmem.Check(copiesInMemory * a.Bytes()); err != nil {
		return err
	}
	h.numbered[e.Memory] = a
	a.saved = true
	a.mapped = e.Mapped
	a.isArray = e.IsArray
	a.hostVisible = e.HostVisible
	if e.File != "" {
		a.initial, err = a.read(log, e.File)
	}

	// Mappings at adjacent addresses share a buffer, since an array may span several of them.
	for _, neighbour := range []*allocation{h.live.at(a.addressRange[0] - 1), h.live.at(a.addressRange[1])} {
		if a.mapped && neighbour != nil && neighbour.mapped {
			neighbour.cluster.absorb(a.cluster)
		}
	}

	// Device memory that was allocated within the region holds only junk until its first use.
	if !a.isNew || a.hostVisible {
		h.findAddresses(a.initial.bytes, func(offset uint64, s storedAddress) {
			s.holder = h.refer(a.addressRange[0] + offset)
			if s.holder.tensor == nil || !s.holder.tensor.isNew {
				h.stored = append(h.stored, s)
			}
		})
	}
	return err
}

func (h *memoryHistory) addFinalContents(log *processLog, e *event) (err error) {
	a := h.numbered[e.Memory]
	a.final, err = a.read(log, e.File)
	h.findAddresses(a.final.bytes, func(offset uint64, s storedAddress) {
		s.holder = h.refer(a.addressRange[0] + offset)
		s.isFinal = true
		h.stored = append(h.stored, s)
	})
	return err
}

func (h *memoryHistory) addVariables(log *processLog, e *event) error {
	bySymbol := map[string]loggedVariable{}
	h.variables = append(h.variables, bySymbol)
	for _, v := range e.Variables {
		bySymbol[v.Symbol] = v
		if v.File == "" {
			continue
		}
		value, err := log.readFile(v.File)
		if err != nil {
			return err
		}
		h.findAddresses(value, func(offset uint64, s storedAddress) {
			s.variable = &recording.VariablePlace{Module: e.Module - 1, Symbol: v.Symbol, Offset: int(offset)}
			h.stored = append(h.stored, s)
		})
	}
	return nil
}

// variableContaining returns the location of an address in the variables of the modules that are known, or nil.
func (h *memoryHistory) variableContaining(address uint64) *recording.VariablePlace {
	for module, variables := range h.variables {
		for _, v := range variables {
			if offset := address - v.Address; offset < uint64(v.Bytes) {
				return &recording.VariablePlace{Module: module, Symbol: v.Symbol, Offset: int(offset)}
			}
		}
	}
	return nil
}

// variableAt returns the location in a variable that a copy or memset writes, or nil. It also reports whether the
// variable's initial value had been saved by then.
func (h *memoryHistory) variableAt(e *event) (to *recording.VariablePlace, isSaved bool) {
	if e.To.Address == 0 {
		return nil, false
	}
	to = h.variableContaining(e.To.Address)
	return to, to != nil && to.Module < h.savedModules[e]
}

func (h *memoryHistory) addTask(log *processLog, e *event) error {
	h.savedModules[e] = len(h.variables)
	for _, l := range e.locations() {
		r := h.refer(h.numbered[l.Memory].addressRange[0] + uint64(l.Offset))
		h.referents[e] = append(h.referents[e], r)
		// A CUDA graph's node got its addresses when the graph was made, so the present tensors say nothing about them.
		if e.Stream.Kind == kindNode {
			r.memory.cluster.undivided = true
		}
	}
	for i, p := range e.Pointers {
		if p.texture != nil {
			// A texture's memory starts at its pointer, which is never the end of another allocation.
			h.referents[e][i].below = owner{}
		}
	}
	if !e.From.onHost() {
		return nil
	}
	contents, err := log.readFile(e.From.File)
	destination := e.To.Address
	variable := h.variableContaining(destination)
	switch {
	case destination != 0 && variable == nil:
		// If this is a variable, its module has not been used yet, and will be saved with these contents.
		return err
	case destination == 0 && !e.To.hasGaps():
		destination = h.referents[e][0].address
	}
	// The addresses are aligned once they are on the device.
	skipped := min(-destination%pointerBytes, uint64(len(contents)))
	h.findAddresses(contents[skipped:], func(offset uint64, s storedAddress) {
		s.holder.address = skipped + offset
		s.upload = e
		s.variable = variable
		h.uploaded[e] = append(h.uploaded[e], len(h.stored))
		h.stored = append(h.stored, s)
	})
	return err
}
