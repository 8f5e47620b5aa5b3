package apply

import (
	"encoding/binary"
	"encoding/hex"

	"github.com/dagbench/dagbench/cmd/dagbench/internal/inject"
	"github.com/dagbench/dagbench/internal/compile/cubin"
)

// A message is one line of JSON from the rewriter, about one executable graph. The contents of any new images follow
// it, and it is answered with orders. Its kind decides which other fields are set:
//
//	instantiated  the program has made the graph: Graph, the device's fields, and a Reason if it cannot be rewritten
//	timed         the GPU has finished a trial: Times, Tables, and the device's fields
//	retired       the rewritten form is gone: Reason, which is empty if the program has destroyed the graph
//	stopped       the process launches only its own graphs from now on: Reason
type message struct {
	Kind string
	// Started tells processes with the same ID apart, and Number counts the process's executable graphs from 1.
	Started uint64
	Number  int
	Reason  string
	device

	Graph graph
	Times []timing
	// Tables holds those of the addresses to peek at whose contents were themselves an address.
	Tables []extent
}

// A device is the state of the graph's GPU.
type device struct {
	Arch int
	// Free is its free memory, and Held is the memory that the process's rewriter has on all GPUs.
	Free, Held int
}

type timing struct {
	Form        form
	Nanoseconds float64
}

// A form is one of the two versions of an executable graph.
type form int

const (
	original form = iota
	rewritten
)

// A graph is the description of a CUDA graph. Its times count the reports of PyTorch's allocator.
type graph struct {
	Nodes []node
	Edges []edge
	// Images are those that the process has not sent before.
	Images []image
	// Allocations are the driver's that any word of the arguments points into or just past. Foreign holds the words
	// that point to other memory that CUDA knows: on the host, on another GPU, mapped, or of a module's variables.
	Allocations, Foreign []extent
	// Tensors are PyTorch's that were alive at any time during the graph's capture, which began at Start.
	Tensors []tensor
	Start   uint64
	// Alone is set if no other capture was under way at any time during that one.
	Alone bool
}

// The kinds of node. A copy or memset of several rows, and a copy to the host, are of the kind other.
const (
	kernelNode = "kernel"
	copyNode   = "copy"
	memsetNode = "memset"
	emptyNode  = "empty"
	otherNode  = "other"
)

type node struct {
	Kind string
	// Arguments are a kernel's parameters, a copy's destination and source, or a memset's destination.
	Arguments hexadecimal
	// Bytes is the size of a copy or memset.
	Bytes int
	// Time is when the node was captured, or zero if that is unknown or the node has been changed since.
	Time uint64
	Call libraryCall

	// The other fields are a kernel's. Image is the ID of the image that it came from, or zero if that is unknown.
	Symbol                 string
	Image                  int
	Params                 []cubin.Param
	Grid, Block            [3]int
	Cooperative, Clustered bool
}

// A libraryCall is PyTorch's call of cuBLAS or cuDNN that made a node.
type libraryCall struct {
	// Number counts the process's calls from 1. It is zero if no such call was seen.
	Number uint64
	// Inputs are the factors of a product. Convolved are the three tensors of a convolution, one of which is its result.
	Inputs, Convolved []extent
}

// An edge joins two nodes by their indices. A programmatic edge lets its second kernel start before its first has ended.
type edge struct {
	From, To     int
	Programmatic bool
}

type image struct {
	ID, Bytes int
	// These are the paths of the shared library that holds the image, if any does, and of the one that loaded it.
	Holder, Loader string
	contents       []byte
}

type extent struct{ Address, Bytes uint64 }

func (e extent) addresses() inject.AddressRange {
	return inject.AddressRange{e.Address, e.Address + e.Bytes}
}

type tensor struct {
	extent
	// Freed is zero if the tensor outlived the capture.
	Allocated, Freed uint64
}

type hexadecimal []byte

func (h *hexadecimal) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

// Orders are the answer to a message. The zero value says to launch the original from now on.
type orders struct {
	// skip is the number of the process's next graphs that are not to be described.
	skip int
	// trial lists the forms that the next launches are to run and time. If it is empty, the choice is final.
	trial  []form
	chosen form
	// peeks are the addresses to read once the trial has finished.
	peeks []uint64
	// rewrite, unless it is nil, is to be built as the rewritten form.
	rewrite *rewrite
}

// A rewrite says how to turn a copy of a graph into its rewritten form.
type rewrite struct {
	// arena is the memory for the temporaries, or nil.
	arena *arena
	// modules are the cubins of the rebuilt kernels.
	modules [][]byte
	changes []change
	// edges replace all the graph's own.
	edges []edge
}

// A change gives a node other addresses, and a kernel node its kernel from one of the modules, counted from 1.
type change struct {
	node, module int
	patches      []patch
}

// A patch replaces the word at an offset in a node's arguments by the address of an offset in the arena.
type patch struct{ at, offset int }

// An encoder writes what rewriter/orders.h reads: 64-bit words, with each list preceded by its length.
type encoder struct{ data []byte }

func (e *encoder) add(numbers ...int) {
	for _, n := range numbers {
		e.data = binary.LittleEndian.AppendUint64(e.data, uint64(n))
	}
}

func (e *encoder) addBytes(data []byte) {
	e.add(len(data))
	e.data = append(e.data, data...)
}

func addList[T any](e *encoder, items []T, add func(T)) {
	e.add(len(items))
	for _, item := range items {
		add(item)
	}
}

func (o orders) encode() []byte {
	var e, framed encoder
	e.add(o.skip)
	addList(&e, o.trial, func(f form) { e.add(int(f)) })
	e.add(int(o.chosen))
	addList(&e, o.peeks, func(address uint64) { e.add(int(address)) })
	if o.rewrite == nil {
		e.add(0)
	} else {
		e.add(1)
		o.rewrite.encode(&e)
	}
	framed.addBytes(e.data)
	return framed.data
}

func (w *rewrite) encode(e *encoder) {
	if w.arena == nil {
		e.add(0, 0)
	} else {
		e.add(w.arena.id, w.arena.bytes)
	}
	addList(e, w.modules, e.addBytes)
	addList(e, w.changes, func(c change) {
		e.add(c.node, c.module)
		addList(e, c.patches, func(p patch) { e.add(p.at, p.offset) })
	})
	addList(e, w.edges, func(x edge) {
		programmatic := 0
		if x.Programmatic {
			programmatic = 1
		}
		e.add(x.From, x.To, programmatic)
	})
}
