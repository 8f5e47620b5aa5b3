package capture

import (
	"fmt"
	"slices"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/recording"
)

// addDeviceBuffers adds one buffer per cluster that a task or a relocated pointer refers to, in order of first use.
func (d *draft) addDeviceBuffers(first firstArguments) {
	add := func(r referent) {
		if r.memory == nil {
			return
		}
		if _, added := d.bufferOf[r.memory.cluster]; !added {
			d.addDeviceBuffer(r.memory.cluster, first)
		}
	}
	for _, e := range d.log.tasks() {
		for _, r := range d.history.referents[e] {
			add(r)
		}
	}
	for _, s := range d.history.stored {
		if s.isRelocated {
			add(s.holder)
			add(s.target)
		}
	}
}

// addDeviceBuffer adds a buffer that holds a cluster's allocations at the distances that they had in the program. The
// buffer is a result if any of them outlives the region.
func (d *draft) addDeviceBuffer(c *cluster, first firstArguments) {
	extent := c.parts[0].addressRange
	for _, part := range c.parts {
		extent = extent.Hull(part.addressRange)
	}
	extent = addressRange{extent[0] - uint64(c.margins.before), extent[1] + uint64(c.margins.after)}
	d.bufferOf[c] = len(d.Buffers)
	d.programAddresses = append(d.programAddresses, extent)

	// Two parts overlap if one was allocated after the other was freed. The new one has no initial contents to keep.
	join := func(contents func(*allocation) snapshot) recording.Data {
		if len(c.parts) == 1 && c.parts[0].addressRange == extent {
			return contents(c.parts[0]).data()
		}
		joined := make([]byte, extent.Bytes())
		for _, isNew := range []bool{true, false} {
			for _, part := range c.parts {
				if part.isNew == isNew {
					copy(joined[part.addressRange[0]-extent[0]:], contents(part).bytes)
				}
			}
		}
		return recording.DataOf(joined)
	}
	name, about := c.describe(first)
	b := recording.Buffer{About: about, Bytes: extent.Bytes(), Space: dag.Device.String()}
	if c.margins != (margins{}) {
		d.marginsOf[len(d.Buffers)] = c.margins
		b.About += fmt.Sprintf("; it starts at byte %d", c.margins.before)
		d.note("warning: task %s accesses memory outside its allocations, so buffer %s has %d more bytes before the program's, and %d after",
			c.overrunBy, name, c.margins.before, c.margins.after)
	}
	b.HostVisible = slices.ContainsFunc(c.parts, func(a *allocation) bool { return a.hostVisible })
	if b.HostVisible {
		d.note("managed and mapped host memory is replayed as device memory, which kernels may reach faster")
	}
	b.Initial = join(func(a *allocation) snapshot { return a.initial })
	if slices.ContainsFunc(c.parts, func(a *allocation) bool { return !a.freed }) {
		b.Final = join(func(a *allocation) snapshot { return a.final })
	}
	d.addBuffer(name, b)
}

// addBuffer adds a buffer under a name that it makes unique, and returns its start.
func (d *draft) addBuffer(name string, b recording.Buffer) recording.Place {
	index := len(d.Buffers)
	b.Name = d.bufferNames.unique(name)
	d.Buffers = append(d.Buffers, b)
	return recording.Place{Buffer: index}
}

// isAddress reports whether a word, taken as an address in the program, points into or just past a recorded allocation.
func (d *draft) isAddress(word uint64) bool {
	return slices.ContainsFunc(d.programAddresses, func(r addressRange) bool { return r[0] <= word && word <= r[1] })
}

// rangeIn converts the program's addresses into a range of a buffer, and cuts off any that lie outside it.
func (d *draft) rangeIn(buffer int, addresses addressRange) recording.Range {
	extent := d.programAddresses[buffer]
	offset := func(address uint64) int { return int(min(max(address, extent[0]), extent[1]) - extent[0]) }
	return recording.Range{Buffer: buffer, From: offset(addresses[0]), To: offset(addresses[1])}
}

// place returns the location of a referent, in its tensor if that holds the given number of bytes from there on.
// It adds the tensor to the recording on first use.
func (d *draft) place(r referent, bytes int) recording.Place {
	buffer := d.bufferOf[r.memory.cluster]
	p := recording.Place{Buffer: buffer, Offset: int(r.address - d.programAddresses[buffer][0])}
	if !r.memory.cluster.isDivided() || r.tensor == nil || r.address+uint64(bytes) > r.tensor.addressRange[1] {
		return p
	}
	if d.tensorNumbers[r.tensor] == 0 {
		d.Tensors = append(d.Tensors, recording.Tensor{
			Range:     d.rangeIn(buffer, r.tensor.addressRange),
			Temporary: r.tensor.isNew && r.tensor.freed,
		})
		d.tensorNumbers[r.tensor] = len(d.Tensors)
	}
	p.Tensor = d.tensorNumbers[r.tensor]
	return p
}

// isRecorded reports whether an owner is a live allocation or tensor in one of the buffers.
func (d *draft) isRecorded(o owner) bool {
	if o.allocation() == nil {
		return false
	}
	_, found := d.bufferOf[o.memory.cluster]
	return found
}

// holderOf returns the location of a stored address, and false if that is not in a recorded allocation.
func (d *draft) holderOf(s storedAddress) (recording.Place, bool) {
	switch {
	case s.upload != nil:
		sent, found := d.uploads[s.upload]
		return recording.Place{Buffer: sent, Offset: int(s.holder.address)}, found
	case d.isRecorded(s.holder.owner):
		return d.place(s.holder, pointerBytes), true
	}
	return recording.Place{}, false
}

// addLinks adds one link for each pair of allocations of which the first holds addresses in the second.
func (d *draft) addLinks() {
	indices := map[recording.Link]int{}
	for _, s := range d.history.stored {
		// Nothing tells whether a stored address is meant as the start of one allocation or as the end of another.
		for _, target := range []owner{s.target.owner, s.target.below} {
			if !d.isRecorded(target) {
				continue
			}
			holder, found := d.holderOf(s)
			if !found {
				continue
			}
			word := recording.Range{Buffer: holder.Buffer, From: holder.Offset, To: holder.Offset + pointerBytes}
			pair := recording.Link{
				Holder: d.Allocation(holder),
				Target: d.Allocation(d.place(referent{address: s.target.address, owner: target}, 0)),
			}
			if _, known := indices[pair]; !known {
				indices[pair] = len(d.Links)
				d.Links = append(d.Links, recording.Link{Holder: word, Target: pair.Target})
			}
			words := &d.Links[indices[pair]].Holder
			words.From = min(words.From, word.From)
			words.To = max(words.To, word.To)
		}
	}
}
