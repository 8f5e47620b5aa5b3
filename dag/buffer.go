package dag

import "unsafe"

// BufferID is a buffer's index in its graph.
type BufferID int32

// A Ref is a location in a buffer. Offset is in bytes.
type Ref struct {
	Buffer BufferID
	Offset int
	// VariableOffset, if set, computes the offset from variable parameters, and Offset is its initial value.
	VariableOffset *Formula
}

// At returns the location that is offset bytes into the buffer.
func (id BufferID) At(offset int) Ref { return Ref{Buffer: id, Offset: offset} }

// AtVariable returns a location whose byte offset depends on variable parameters. It may be a pointer among a task's
// arguments, or an end of a copy or a memset.
func (id BufferID) AtVariable(offset *Formula) Ref {
	return Ref{Buffer: id, Offset: int(offset.initial), VariableOffset: offset}
}

// Type is the type of a buffer's elements.
type Type uint8

// The element types.
const (
	Uint32 Type = iota
	Int32
	Uint8
	Float32
	Float64
	Float16
	BFloat16
	Int8
	Int16
	Uint16
	Int64
	Uint64
)

// Size returns the size of one element, in bytes.
func (t Type) Size() int { return [...]int{4, 4, 1, 4, 8, 2, 2, 1, 2, 2, 8, 8}[t] }

// String returns the type's name in workload files, such as "f32".
func (t Type) String() string {
	return [...]string{"u32", "i32", "u8", "f32", "f64", "f16", "bf16", "i8", "i16", "u16", "i64", "u64"}[t]
}

// Space is the kind of memory that holds a buffer.
type Space uint8

// The memory spaces. Pinned and Pageable are host memory, which only copies may access.
const (
	Device Space = iota
	Pinned
	Pageable
)

// String returns the space's name in workload files.
func (s Space) String() string { return [...]string{"device", "pinned", "pageable"}[s] }

// A Buffer is a named array that tasks read and write.
type Buffer struct {
	// Name is required, and must be unique in the graph.
	Name  string
	Type  Type
	Len   int // in elements
	Space Space
	// Shape, if set, gives the dimensions of the array, whose product is Len.
	Shape []int
	// Fill, if set, writes the initial contents into zeroed memory. They must depend only on seed. A buffer without
	// Fill is poisoned (filled with junk) before each checked run, so a task must write whatever is read or checked.
	Fill func(seed uint64, data []byte)
	// Poisoned, if set, replaces Fill's contents before each checked run. It has junk wherever a run on those contents
	// writes before it reads, so that a run cannot pass with the results of an earlier one. Other runs do not use it.
	Poisoned []byte
	// Output is set if the buffer is a result of the graph, and so is verified.
	Output bool
	// Overwritten is set if a run on Fill's contents writes all of the buffer before it reads any. The contents are kept,
	// but the buffer is not listed as an input.
	Overwritten bool
	// Scratch is set if what a run leaves in the buffer only serves its own tasks. The buffer is not listed as an
	// output, even if it is verified as one.
	Scratch bool
	// Tolerance is the relative L2 error allowed in a floating-point output, at least 0 and below 1. It also bounds
	// each element's error, to ten times as much of that element's magnitude or of the output's median magnitude.
	// Integers must match exactly, and a NaN passes only where Expect has a NaN.
	Tolerance float64
	// AbsoluteTolerance is an error so small that a floating-point element counts as equal, whatever its magnitude.
	// An output needs it if most of its elements are sums that cancel.
	AbsoluteTolerance float64
	// Regions are the parts of an output that are compared in another way, in rising order and without overlaps.
	Regions []Region
	// Concurrent declares that it is safe for tasks with no path between them to use the buffer while one of them
	// writes it, as with separate tiles or atomics. It turns off the race warning for this buffer.
	Concurrent bool
	// Expect, if set, makes the buffer an output that must end with these contents, instead of matching a reference
	// run. If both tolerances are zero, it must match bit for bit.
	Expect []byte
}

// Bytes returns the size of the buffer, in bytes.
func (b *Buffer) Bytes() int { return b.Len * b.Type.Size() }

// Memory holds the contents of a graph's buffers on the host, indexed by BufferID.
type Memory [][]byte

// From returns the bytes from r to the end of its buffer.
func (m Memory) From(r Ref) []byte { return m[r.Buffer][r.Offset:] }

// Element is a type that View and Slice can return. Float16 and BFloat16 elements are viewed as their bits, in a uint16.
type Element interface {
	~int8 | ~uint8 | ~int16 | ~uint16 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~float32 | ~float64
}

// View returns data as a slice of T that shares its memory. Any bytes after the last whole element are left out.
func View[T Element](data []byte) []T {
	var one T
	n := len(data) / int(unsafe.Sizeof(one))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), n)
}

// A Block is the argument of a Go twin. It describes one block of a task, or one item of a nested task.
type Block struct {
	// Index is the number of this block or item, and Count is how many the task has.
	Index, Count int
	// Threads is the number of threads per block.
	Threads int
	// Inner is the length of the item's inner loop, for a nested task.
	Inner int
	// Args holds the task's arguments. Its pointers refer to Memory; see Slice.
	Args   []Arg
	Memory Memory

	// Depth is the number of spawns that led to this task, which is zero for a task of the graph itself.
	Depth int
	// Words holds the values that were passed to the Spawn that created this task.
	Words [4]uint32
	// Spawn creates a task with that many blocks. The new task sees everything that this block has written so far.
	Spawn func(blocks int, words [4]uint32)
}

// Slice returns the elements from the pointer in b.Args[arg] to the end of its buffer.
func Slice[T Element](b *Block, arg int) []T {
	r, _ := b.Args[arg].Ref()
	return View[T](b.Memory.From(r))
}
