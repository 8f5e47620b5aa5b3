// Package recording holds what one region of a program did on the GPU, and makes graphs of it.
// docs/recording-format.md describes the stored format.
//
// Start at [Open] and [Recording.Builder]. A graph's default edges come from what each task is proved able to touch
// (proof.go), with temporary tensors in memory of their own (temporaries.go). observed.go has the alternative, which
// relies on the accesses that were seen on the recorded input. edges.go turns either into edges. parameters.go has the
// numbers that may change between runs, and loops.go the tasks that the device repeats or skips.
package recording

import (
	"slices"

	"github.com/dagbench/dagbench/internal/data/texture"
	"github.com/dagbench/dagbench/internal/deps"
)

// Version is the version of the format that this release writes. Each version only adds keys to the one before.
const Version = 2

// The limits of a recording.
const (
	MaxTasks = 50_000
	// MaxBytes bounds its data and code together.
	MaxBytes = 16 << 30
)

// A Recording is one region of a program. Its tasks are in the order in which they were issued.
type Recording struct {
	Version int `json:"version"`
	// Arch is the GPU's architecture, as in cuda.Properties.
	Arch    int      `json:"arch"`
	Buffers []Buffer `json:"buffers"`
	Modules []Module `json:"modules"`
	Tasks   []Task   `json:"tasks"`
	// Loops are in the order in which they end, with an inner one before the one around it.
	Loops []Loop `json:"loops,omitempty"`
	// Tensors are the parts of buffers that the program's own allocator handed out. Two tensors overlap if one was
	// freed before the other was allocated.
	Tensors []Tensor `json:"tensors,omitempty"`
	// Links are the addresses that were found in device memory, at the start of the region or at its end.
	Links []Link `json:"links,omitempty"`
	// Parameters are the numbers that the tasks' Changes depend on.
	Parameters []Parameter `json:"parameters,omitempty"`
	// HostWaits holds, for each time that the host waited for the GPU, the number of tasks issued so far.
	HostWaits []int `json:"host_waits,omitempty"`
	// Separate is set if the observed edges also verified with reused temporaries in memory of their own. A temporary
	// that writes to one of the Kept ranges stays where it is, since some of what it writes there outlives it.
	Separate bool    `json:"separate,omitzero"`
	Kept     []Range `json:"kept,omitempty"`
	// Notes are printed with the results.
	Notes []string `json:"notes,omitempty"`

	// hasNamesFile is set if it was opened from a folder with a NamesFile.
	hasNamesFile bool
}

// A Tensor is an allocation within a buffer, such as a block of PyTorch's caching allocator.
type Tensor struct {
	Range
	// Temporary is set if the tensor was both allocated and freed within the region, so that it can have other memory.
	Temporary bool `json:"temporary,omitzero"`
	// About says what the tensor was in the program, for a person to read.
	About string `json:"about,omitempty"`
}

// A Link says that some bytes of the Holder range are an address in the Target, which is a whole allocation.
type Link struct {
	Holder Range `json:"holder"`
	Target Range `json:"target"`
}

// A Module is machine code, with the variables that the program had changed before the region.
type Module struct {
	Cubin     Data       `json:"cubin"`
	PTX       Data       `json:"ptx,omitzero"`
	Variables []Variable `json:"variables,omitempty"`
	// Pending is the size of the program's pending-launch pool, if it was raised and the module's kernels may use it.
	Pending int `json:"pending,omitzero"`
	// Heap and Stack are the program's limits in bytes, if they were raised and the module's kernels may need that.
	Heap  int `json:"heap,omitzero"`
	Stack int `json:"stack,omitzero"`
}

// A Variable is the initial contents of a module's __device__ or __constant__ variable.
type Variable struct {
	Symbol  string `json:"symbol"`
	Initial Data   `json:"initial"`
	// Pointers are the addresses in it, which replace those words of Initial.
	Pointers []Pointer `json:"pointers,omitempty"`
}

// A Task has exactly one of Launch, Copy and Memset.
type Task struct {
	Name string `json:"name"`
	// Stream is the number of the program's stream.
	Stream int `json:"stream"`
	// After lists the tasks that the program's streams, events, graphs and waits put directly before this one.
	After  []int   `json:"after,omitempty"`
	Launch *Launch `json:"launch,omitempty"`
	Copy   *Copy   `json:"copy,omitempty"`
	Memset *Memset `json:"memset,omitempty"`
	// Changes lists the parts of the task that depend on parameters.
	Changes []Change `json:"changes,omitempty"`
}

// A Launch is a kernel launch, with the accesses that it was observed to make.
type Launch struct {
	Module      int    `json:"module"`
	Symbol      string `json:"symbol"`
	Grid        [3]int `json:"grid"`
	Block       [3]int `json:"block"`
	Cluster     [3]int `json:"cluster,omitzero"`
	Shared      int    `json:"shared,omitzero"`
	Cooperative bool   `json:"cooperative,omitzero"`
	// Arguments are the bytes of all the kernel's parameters, and Pointers are the addresses among them.
	Arguments []byte    `json:"arguments"`
	Pointers  []Pointer `json:"pointers,omitempty"`

	// Reads and Writes were observed on the recorded input, in whole sectors, and with small gaps closed.
	Reads  []Range `json:"reads,omitempty"`
	Writes []Range `json:"writes,omitempty"`
	// These are set if it was observed to access its module's __device__ variables.
	ReadsVariables  bool `json:"reads_variables,omitzero"`
	WritesVariables bool `json:"writes_variables,omitzero"`
	// Unseen is set if it may have made accesses that could not be observed.
	Unseen bool `json:"unseen,omitzero"`
	// Outside is set if it was observed outside its footprint, which Reads and Writes may be too coarse to show.
	Outside bool `json:"outside,omitzero"`
}

// A Place is the location of a byte.
type Place struct {
	Buffer int `json:"buffer"`
	Offset int `json:"offset"`
	// Tensor is the tensor that held the byte when the task was issued, counted from 1. If it is 0, the allocation is
	// the whole buffer.
	Tensor int `json:"tensor,omitzero"`
}

// A Pointer is the location that 8 bytes of a launch's arguments, or of a variable, point to.
type Pointer struct {
	// At is the offset of those bytes in the arguments or the variable.
	At int `json:"at"`
	Place
	// Dangling is set if the location was in no tensor, in a buffer that is divided into tensors. Libraries leave such
	// stale addresses in the padding of their arguments. They give the kernel no allocation.
	Dangling bool `json:"dangling,omitzero"`
	// Texture is set if the bytes are not an address, but the handle of this object over the location, as in dag.Value.
	Texture *texture.Object `json:"texture,omitempty"`
}

// isReadOnly reports whether a kernel can only read through the pointer, whatever its code.
func (p Pointer) isReadOnly() bool { return p.Texture != nil && p.Texture.Kind != texture.Surface }

// TextureAccesses returns the ranges that a launch may read and write through its texture and surface objects.
func (l *Launch) TextureAccesses() (reads, writes []Range) {
	for _, p := range l.Pointers {
		if p.Texture == nil {
			continue
		}
		reads = append(reads, p.next(p.Texture.Bytes()))
		if !p.isReadOnly() {
			writes = append(writes, p.next(p.Texture.Bytes()))
		}
	}
	return reads, writes
}

// A Range is the bytes of a buffer from one offset up to another.
type Range = deps.Range

// A Copy moves bytes.
type Copy struct {
	From  Place `json:"from"`
	To    Place `json:"to"`
	Bytes int   `json:"bytes"`
	// Variable, if set, is the source in place of From. The copy is then to the host.
	Variable *VariablePlace `json:"variable,omitempty"`
	// ToVariable makes Variable the destination instead, in place of To. The copy is then from the host.
	ToVariable bool `json:"to_variable,omitzero"`
}

// A VariablePlace is the location of a byte in a module's variable.
type VariablePlace struct {
	Module int    `json:"module"`
	Symbol string `json:"symbol"`
	Offset int    `json:"offset"`
}

// A Memset sets bytes.
type Memset struct {
	To    Place `json:"to"`
	Bytes int   `json:"bytes"`
	Value byte  `json:"value"`
}

// next returns the range of that many bytes from p on.
func (p Place) next(bytes int) Range {
	return Range{Buffer: p.Buffer, From: p.Offset, To: p.Offset + bytes}
}

// Allocation returns the whole of the tensor or buffer that a location is in.
func (r *Recording) Allocation(p Place) Range {
	if p.Tensor > 0 {
		return r.Tensors[p.Tensor-1].Range
	}
	return Range{Buffer: p.Buffer, To: r.Buffers[p.Buffer].Bytes}
}

// variablesOf returns the range that stands for all of a module's variables: one byte, in a buffer past the real ones.
func (r *Recording) variablesOf(module int) Range {
	return Range{Buffer: len(r.Buffers) + module, To: 1}
}

// storedLinks returns the links that the region starts with, including those from its modules' variables.
func (r *Recording) storedLinks() *links {
	stored := &links{in: map[int]*bufferLinks{}}
	for _, l := range slices.Concat(r.Links, r.variableLinks()) {
		stored.add(l)
	}
	return stored
}

func (r *Recording) variableLinks() (list []Link) {
	for i, m := range r.Modules {
		for _, v := range m.Variables {
			for _, p := range v.Pointers {
				list = append(list, Link{Holder: r.variablesOf(i), Target: r.Allocation(p.Place)})
			}
		}
	}
	return list
}

// ofTransfer returns the accesses of a copy or memset.
func (r *Recording) ofTransfer(t *Task) accesses {
	reads, writes := t.Seen()
	switch c := t.Copy; {
	case c != nil && c.ToVariable:
		writes = append(writes, r.variablesOf(c.Variable.Module))
	case c != nil && c.Variable != nil:
		reads = append(reads, r.variablesOf(t.Copy.Variable.Module))
	}
	return accesses{reads, writes}
}

// setByHost returns the modules in which a task sets a variable. Any of their kernels may read it, even a __constant__.
func (r *Recording) setByHost() map[int]bool {
	modules := map[int]bool{}
	for _, t := range r.Tasks {
		if t.Copy != nil && t.Copy.ToVariable {
			modules[t.Copy.Variable.Module] = true
		}
	}
	return modules
}

// Places returns the locations that a task is given, so that they can be read or changed.
func (t *Task) Places() (list []*Place) {
	switch {
	case t.Copy != nil && t.Copy.ToVariable:
		return []*Place{&t.Copy.From}
	case t.Copy != nil && t.Copy.Variable != nil:
		return []*Place{&t.Copy.To}
	case t.Copy != nil:
		return []*Place{&t.Copy.From, &t.Copy.To}
	case t.Memset != nil:
		return []*Place{&t.Memset.To}
	}
	for i := range t.Launch.Pointers {
		list = append(list, &t.Launch.Pointers[i].Place)
	}
	return list
}
