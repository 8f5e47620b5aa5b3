package plan

import (
	"fmt"
	"reflect"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/arith"
)

// An Op is one operation of a run, on a stream or as a node of a CUDA graph. At most one of its first five fields is
// set. An op with none of them only waits for the ops in After.
type Op struct {
	Launch *Launch `json:"launch,omitempty"`
	Copy   *Copy   `json:"copy,omitempty"`
	Memset *Memset `json:"memset,omitempty"`
	// Graph holds the nodes of a CUDA graph to launch. A node is an op whose Stream is ignored.
	Graph []Op  `json:"graph,omitempty"`
	Loop  *Loop `json:"loop,omitempty"`

	// Stream is an index into the plan's Streams.
	Stream int `json:"stream"`
	// After holds the indices of the earlier ops that this op waits for, in addition to those ahead of it on its stream.
	After []int `json:"after,omitempty"`
	// Task is the first task that the op runs, and Tasks is the number that it runs.
	Task  dag.TaskID `json:"task"`
	Tasks int        `json:"tasks"`
}

// MustBeWait panics unless the op has no work. Code that switches on an op's kind calls it where no case has matched, so
// that a kind which it does not know is never taken for a wait.
func (op Op) MustBeWait() {
	wait := Op{Stream: op.Stream, After: op.After, Task: op.Task, Tasks: op.Tasks}
	if !reflect.DeepEqual(op, wait) {
		panic(fmt.Sprintf("plan: no case for the op %+v", op))
	}
}

// CopiesOnHost reports whether the op is a Copy with OnHost.
func (op Op) CopiesOnHost() bool { return op.Copy != nil && op.Copy.OnHost }

// A Dim3 is the size of a grid or a block in x, y and z, like CUDA's dim3. Each is at least 1.
type Dim3 [3]int

// Linear returns the one-dimensional size n.
func Linear(n int) Dim3 { return Dim3{n, 1, 1} }

// Count returns the number of blocks in a grid, or of threads in a block.
func (d Dim3) Count() int { return d[0] * d[1] * d[2] }

// IsLinear reports whether y and z are 1.
func (d Dim3) IsLinear() bool { return d[1] == 1 && d[2] == 1 }

// A Launch is a kernel launch.
type Launch struct {
	// Kernel is an index into the plan's Kernels.
	Kernel int `json:"kernel"`
	// Generated is set if dagbench generated the kernel, and clear if it is one of the graph's own.
	Generated bool `json:"generated,omitzero"`
	Grid      Dim3 `json:"grid"`
	Block     Dim3 `json:"block"`
	// Shared is the dynamic shared memory, in bytes per block.
	Shared int   `json:"shared"`
	Args   []Arg `json:"args"`
	// VariableGrid has the formula of each dimension of Grid that depends on variable parameters.
	VariableGrid [3]FormulaID `json:"variable_grid,omitzero"`

	// Untraced is set in a traced plan if the kernel cannot record its own spans, so that the executor must time it.
	Untraced bool `json:"untraced,omitzero"`
	// Overlap lets the kernel start before the previous kernel has ended, by programmatic dependent launch. It is
	// ignored for a run's first kernel on each stream, because the previous kernel there is not part of the run.
	Overlap bool `json:"overlap,omitzero"`
	// Resident is set if the blocks wait for each other, so that all must fit on the device at once.
	Resident bool `json:"resident,omitzero"`
	// Cooperative asks for a cooperative launch, in which the driver guarantees that all blocks are resident.
	Cooperative bool `json:"cooperative,omitzero"`
	// Sized, if set, makes the host read back the size of the op's device-sized task and launch just enough blocks.
	Sized *Spread `json:"sized,omitempty"`
}

// An Arg is one 8-byte word of a kernel's arguments. At most one of its first three fields is set, and the zero Arg is the
// number 0.
type Arg struct {
	Pointer Pointer `json:"pointer,omitzero"`
	// Condition stands for where the kernel must write the condition of the enclosing loop. That is the address of a
	// word of host memory if the loop is on a stream, and the handle of the conditional node in a CUDA graph.
	Condition bool `json:"answer,omitzero"`
	Number    int  `json:"number,omitzero"`
	// Formula, if set, computes the Number, or the Pointer's offset in its buffer.
	Formula FormulaID `json:"formula,omitzero"`
}

// A Copy is a memcpy, in the direction that its pointers imply.
type Copy struct {
	Dst   Pointer `json:"dst"`
	Src   Pointer `json:"src"`
	Bytes int     `json:"bytes"`
	// Chunk, if above zero, splits the copy into pieces of at most that many bytes.
	Chunk int `json:"chunk,omitzero"`
	// OnHost is set for a copy between a host buffer and a pinned table. The host makes it with memcpy once the op's stream
	// is idle, which takes a fraction of the driver's time. It is never a node of a CUDA graph, and nothing in it varies.
	// Consecutive ops of this kind are on one stream and have no After, so only the first of them has to wait.
	OnHost bool `json:"on_host,omitzero"`
	// These, if set, compute the offsets of Dst and Src in their buffers, and Bytes. A copy with any of them has no Chunk.
	VariableDst   FormulaID `json:"variable_dst,omitzero"`
	VariableSrc   FormulaID `json:"variable_src,omitzero"`
	VariableBytes FormulaID `json:"variable_bytes,omitzero"`
}

// A Memset sets bytes of device memory to one value.
type Memset struct {
	Dst   Pointer `json:"dst"`
	Bytes int     `json:"bytes"`
	Value byte    `json:"value"`
	// VariableDst is as in a Copy. A memset whose length varies is run as a body instead.
	VariableDst FormulaID `json:"variable_dst,omitzero"`
}

// A Loop repeats ops. On a stream, the host repeats them. In a CUDA graph, a While or an If is a conditional node, and
// a Fixed loop is unrolled.
type Loop struct {
	Kind LoopKind `json:"kind"`
	// Enter, if set, is launched before the first iteration and evaluates the condition. The last of the Ops evaluates
	// it again for the next iteration.
	Enter *Launch `json:"enter,omitempty"`
	// Ops make up one iteration. Their After indices are into Ops, and their stream 0 is the stream of the loop's own op.
	Ops []Op `json:"ops"`
	// Iterations is the total for a Fixed loop, and otherwise the number that run each time the condition is true. If a
	// While runs several at a time, those past the end of the loop do nothing. In a CUDA graph Iterations is 1, and Ops
	// holds a copy of the nodes for each iteration.
	Iterations int `json:"turns"`
	// Unrolled is the number of those copies in a CUDA graph, and zero on a stream.
	Unrolled int `json:"unrolled,omitzero"`
}

// A LoopKind says when a loop runs its Iterations.
type LoopKind string

// The kinds of loop.
const (
	Fixed LoopKind = "fixed" // once, without a condition
	While LoopKind = "while" // for as long as the condition is true
	If    LoopKind = "if"    // once, if the condition is true
)

// A Spread converts a task's extent to the size of its grid. The extent counts the items of a nested task, and the
// blocks of any other task.
type Spread struct {
	// Unit is the number of inner iterations per unit of the extent, and Grain is the number per block.
	Unit  int `json:"unit"`
	Grain int `json:"grain"`
	// Varied is set if the items' lengths are unknown, and changes the meaning of the other fields. There is then one
	// block per Grain items. However, a few items may each be very long, so the grid has at least Unit blocks per item,
	// up to EnoughBlocks.
	Varied bool `json:"varied,omitzero"`
}

// EnoughBlocks is a grid size that fills any device.
const EnoughBlocks = 4096

// Blocks returns the grid size for an extent. It is zero if the extent is.
func (s Spread) Blocks(extent int) int {
	if s.Varied {
		return max(arith.CeilDiv(extent, s.Grain), min(extent*s.Unit, EnoughBlocks))
	}
	return arith.CeilDiv(extent*s.Unit, s.Grain)
}
