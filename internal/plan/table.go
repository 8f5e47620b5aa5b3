package plan

import (
	"reflect"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/texture"
)

// A Pointer is a location in one of the graph's buffers or one of the plan's tables. Loading a plan replaces each
// Pointer with a device address. Both are 8 bytes wide, so a record can have Pointer fields. Zero is null.
type Pointer uint64

// From its top bit down, a Pointer holds a flag that is set for a table, the buffer's or table's index plus 1, and a
// byte offset.
const (
	tableBit   = 1 << 63
	offsetBits = 39
)

// Log points to the backends.TraceLog of a traced plan.
const Log Pointer = tableBit

// InBuffer returns the pointer to a location in a buffer.
func InBuffer(r dag.Ref) Pointer { return (Pointer(r.Buffer+1) << offsetBits).Add(r.Offset) }

// InTable returns the pointer to the start of the table with the given index.
func InTable(index int) Pointer { return tableBit | Pointer(index+1)<<offsetBits }

// Add returns p advanced by a number of bytes.
func (p Pointer) Add(bytes int) Pointer { return p + Pointer(bytes) }

// Split reports whether p points into a table or else a buffer, and returns the index of that table or buffer and the
// byte offset within it. The index is -1 if p is null or Log.
func (p Pointer) Split() (table bool, index, offset int) {
	return p&tableBit != 0, int(p&^tableBit>>offsetBits) - 1, int(p % (1 << offsetBits))
}

// Address returns the address that p stands for, given the addresses of all buffers and tables. The pointer must be
// neither null nor Log.
func (p Pointer) Address(buffers, tables []cuda.Ptr) cuda.Ptr {
	table, index, offset := p.Split()
	if table {
		return tables[index].Add(offset)
	}
	return buffers[index].Add(offset)
}

// A Table is device memory that belongs to the plan. Kernels read their records from tables, and keep their state there.
type Table struct {
	Name  string
	Bytes int
	// Data is the table's contents before the first run. If it is shorter than Bytes, the rest is zeros.
	Data []byte
	// Pointers holds the indices of the 8-byte words of Data that are a Pointer, in ascending order.
	Pointers []int32
	// Computed lists the words of Data that depend on variable parameters, in ascending order.
	Computed []ComputedWord
	// ReadOnly is set if kernels write nothing to the table, except for words that each run stores before it reads them. An
	// update may then also upload the words between those that have changed.
	ReadOnly bool
	// Pinned is set if the table is in pinned host memory, and not on the device. It then has no Data.
	Pinned bool

	// Variable is set if the table is not allocated, but is the device variable called Name in the module numbered
	// Module. If Data is nil, the variable keeps its own initial value.
	Variable bool
	Module   int
	// Restore is set if kernels change the table, and it must get its initial contents back before a verified run.
	Restore bool

	// Texture is set if the table has no bytes, and its address is the handle of this object. Memory is then as the
	// pointer of a dag.Value with that Texture.
	Texture *texture.Object
	Memory  Pointer
}

// A ComputedWord is an 8-byte word of a table that a formula computes. If the word is a Pointer, the formula gives its
// offset in its buffer.
type ComputedWord struct {
	Word    int       `json:"word"`
	Formula FormulaID `json:"formula"`
}

// NewTable returns a table that holds the records, without copying them. It lists each Pointer that is not null, if T
// is Pointer or has Pointer fields, including those of nested structs. It does not look inside arrays.
func NewTable[T any](name string, records []T) Table {
	size := cuda.SizeOf[T]()
	t := Table{Name: name, Data: cuda.Bytes(records), Bytes: len(records) * size}
	offsets := pointerOffsets(reflect.TypeFor[T]())
	words := dag.View[Pointer](t.Data)
	for i := range records {
		for _, offset := range offsets {
			if word := (i*size + offset) / 8; words[word] != 0 {
				t.Pointers = append(t.Pointers, int32(word))
			}
		}
	}
	return t
}

// pointerOffsets returns the byte offset of each Pointer in a value of type t, in ascending order.
func pointerOffsets(t reflect.Type) (offsets []int) {
	if t == reflect.TypeFor[Pointer]() {
		return []int{0}
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		for _, offset := range pointerOffsets(field.Type) {
			offsets = append(offsets, int(field.Offset)+offset)
		}
	}
	return offsets
}
