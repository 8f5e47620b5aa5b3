// Package store allocates a graph's buffers, on a device or on the host, and reads and writes their contents.
package store

import (
	"fmt"
	"slices"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
)

// A Store holds the buffers of one graph. A Store on a device must be used inside that device's Do.
type Store struct {
	backends.Memory
	graph  *dag.Graph
	device *cuda.Device
}

// OnHost returns a store that holds the given memory.
func OnHost(g *dag.Graph, m dag.Memory) *Store {
	return &Store{Memory: backends.Memory{Host: m}, graph: g}
}

// OnDevice allocates, in the scope, every buffer of g except those in lent, which holds the addresses of buffers that
// the caller owns. It fails before allocating anything unless the device buffers fit with extra bytes to spare.
func OnDevice(scope *cuda.Scope, g *dag.Graph, lent map[dag.BufferID]cuda.Ptr, extra int) (*Store, error) {
	buffers := g.Buffers()
	need := extra
	for id := range dag.BufferID(len(buffers)) {
		if _, ok := lent[id]; !ok && buffers[id].Space == dag.Device {
			need += buffers[id].Bytes()
		}
	}
	free, err := scope.Device().FreeMemory()
	if err != nil {
		return nil, err
	}
	if need > free {
		return nil, fmt.Errorf("the buffers need %d MiB of device memory, and %d MiB are free", need>>20, free>>20)
	}

	s := &Store{
		Memory: backends.Memory{Host: make(dag.Memory, len(buffers)), Addresses: make([]cuda.Ptr, len(buffers))},
		graph:  g,
		device: scope.Device(),
	}
	for id := range dag.BufferID(len(buffers)) {
		address, isLent := lent[id]
		switch b := &buffers[id]; {
		case isLent:
		case b.Space == dag.Device:
			address = scope.Alloc(b.Bytes())
		case b.Space == dag.Pinned:
			s.Host[id] = scope.Pinned(b.Bytes())
			address = cuda.Address(s.Host[id])
		default:
			s.Host[id] = scope.Pageable(b.Bytes())
			address = cuda.Address(s.Host[id])
		}
		s.Addresses[id] = address
	}
	return s, scope.Err()
}

// Write replaces a buffer's contents.
func (s *Store) Write(id dag.BufferID, data []byte) error {
	if s.Host[id] == nil {
		return s.device.Write(s.Addresses[id], data)
	}
	copy(s.Host[id], data)
	return nil
}

// Read returns a copy of a buffer's contents.
func (s *Store) Read(id dag.BufferID) ([]byte, error) { return s.ReadInto(nil, id) }

// ReadInto is Read, but reuses the memory of spare if that is large enough.
func (s *Store) ReadInto(spare []byte, id dag.BufferID) ([]byte, error) {
	if s.Host[id] != nil {
		return append(spare[:0], s.Host[id]...), nil
	}
	bytes := s.graph.Buffers()[id].Bytes()
	data := slices.Grow(spare[:0], bytes)[:bytes]
	return data, s.device.Read(data, s.Addresses[id])
}
