// Package plan holds everything that a backend decides about a graph, as plain data: device source, tables and ops.
// A plan holds no closure, handle or address, and nothing changes it once it is made. Package execute runs a plan,
// and package emit prints it as C++.
//
// Start with [Plan] and [Op]. A [Planner] makes plans. For graphs that are not known in advance, a [RuntimePlanner]
// makes a plan without ops, and a [Scheduler] that writes a [Job] for each new graph.
package plan

import (
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
)

// A Plan is one way to run one graph on one kind of GPU. It refers to the graph's buffers and tasks by their IDs.
type Plan struct {
	// Summary describes the planner's choices. The text before its first comma names the design.
	Summary string `json:"summary"`
	// Notes explain which of the graph's kernels needed special treatment, such as not being lifted, and why.
	Notes []string `json:"notes,omitempty"`

	// Code is the source of module 0, which is generated.
	Code Code `json:"code"`
	// Modules hold the machine code of the graph's own kernels. Modules[i] is module i+1.
	Modules []cuda.Binary `json:"modules,omitempty"`
	// Kernels, Tables and Streams are referred to by their indices.
	Kernels []Kernel `json:"kernels"`
	Tables  []Table  `json:"tables"`
	Streams []Stream `json:"streams"`
	// Ops make up one run, in the order in which the host issues them.
	Ops []Op `json:"ops"`

	// Pool is the number of pending-launch slots that the plan needs, or zero if no kernel launches another.
	Pool int `json:"pool,omitzero"`
	// DeviceGraphs holds the nodes of each CUDA graph that kernels launch. A nil element stands for no graph.
	DeviceGraphs [][]Op `json:"device_graphs,omitempty"`
	// Handles points to the table where the executor stores an 8-byte handle for each element of DeviceGraphs.
	Handles Pointer `json:"handles,omitzero"`

	// Parameters are the graph's variable parameters, and Formulas compute what depends on them. All else in the plan has
	// the parameters' initial values. See [Patch].
	Parameters []dag.Parameter `json:"parameters,omitempty"`
	Formulas   []Formula       `json:"formulas,omitempty"`
	// Fixed holds the buffers whose addresses kernels may move from where the plan has put them, each with a clause that
	// says so. [Plan.FixedBuffers] includes them.
	Fixed map[dag.BufferID]string `json:"fixed,omitempty"`

	// Slots, in a traced plan, points to a table of backends.SpanSlot in which blocks record their spans. It may be null.
	Slots Pointer `json:"slots,omitzero"`

	Counts Counts `json:"counts,omitzero"`
	Groups Groups `json:"groups,omitzero"`
	// Catalog is set only in the plan of a runtime that can be emitted.
	Catalog *Catalog `json:"catalog,omitempty"`
}

// Counts point to the 64-bit totals that the device accumulates over all runs.
type Counts struct {
	// Launches counts the device-side launches of the generated kernels. It is null if they make none.
	Launches Pointer `json:"launches,omitzero"`
	// Iterations has a total for each loop with a condition word, in the order of the tasks' IDs.
	Iterations []Pointer `json:"turns,omitempty"`
	// Spawns has the number of tasks spawned by each spawning task, in the same order.
	Spawns []Pointer `json:"spawns,omitempty"`
}

// Code is the source of the generated module, with what is needed to compile it.
type Code struct {
	Text    string        `json:"text"`
	Headers []cuda.Header `json:"headers"`
	// Arch is the target architecture: 90 for sm_90.
	Arch int `json:"arch"`
	// DeviceRuntime is set if the code is linked with the CUDA device runtime.
	DeviceRuntime bool `json:"device_runtime,omitzero"`
	// WholeProgram builds code that uses the device runtime as a whole program (nvcc -ewp), since relocatable code
	// takes more registers. Linked must then be empty.
	WholeProgram bool `json:"whole,omitzero"`
	// Linked holds the PTX modules of the graph's own kernels that are launched from the device.
	Linked []string `json:"linked,omitempty"`
}

// The symbols of the generated module that the host uses.
const (
	// FaultVariable holds the address of the word of host memory where kernels report an error.
	FaultVariable = "dagbench_fault"
	// FailedVariable is a 4-byte flag, which is not zero once a kernel has reported an error.
	FailedVariable = "dagbench_failed"
	// LogVariable holds the address of the trace's log, in a traced plan.
	LogVariable = "dagbench_log"
	// ClockKernel writes the device's clock to the address in its argument. Only a traced plan has it.
	ClockKernel = "dagbench_clock"
	// HoldKernel waits for the host to set the word at the address in its argument. Only a traced plan has it.
	HoldKernel = "dagbench_hold"
)

// A Kernel is an entry point of one of the plan's modules.
type Kernel struct {
	Name   string `json:"name"`
	Module int    `json:"module,omitzero"`
	// Params holds the byte offset of each parameter within a launch's Args.
	Params []int `json:"params"`
	// Cluster is the number of blocks per cluster, or zero without clusters.
	Cluster int `json:"cluster,omitzero"`
	// ClusterSides are the cluster's dimensions. They are set only if the kernel's code does not fix them.
	ClusterSides [3]int `json:"cluster_sides,omitzero"`
	// Shared is the maximum dynamic shared memory of any launch, in bytes per block.
	Shared int `json:"shared"`
	// Uses lists the block configurations in which the kernel runs tasks, whether the host or the device launches it.
	Uses []Use `json:"uses,omitempty"`
}

// A Use is one block configuration of a kernel. Reports give the occupancy of the Use with the largest Time.
type Use struct {
	// Threads and Shared are the threads and the bytes of dynamic shared memory per block.
	Threads int `json:"threads"`
	Shared  int `json:"shared"`
	// Time is the estimated total of the launches in this configuration, in microseconds.
	Time float64 `json:"time_us"`
}

// A Stream describes a CUDA stream.
type Stream struct {
	HighPriority bool `json:"urgent,omitzero"`
	// Thread numbers the host thread that issues the stream's ops. Thread 0 is the caller's.
	Thread int `json:"thread"`
}
