package codegen

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dagbench/dagbench/dag"
)

// An Entry is a function template in a header, which a generated kernel calls with its own parameters. The template's
// arguments are the module's Settings and, if the kernel runs bodies, its bodies and its Worker type.
type Entry struct {
	Header, Function string
	// Parameters is the kernel's parameter list in C++, such as "const Task* task, u64 gate".
	Parameters string
	// RecordBytes is the size of the first parameter if that holds tasks' records. Any other parameter takes 8 bytes.
	RecordBytes int
	// ByAddress is set if other kernels launch the kernel as they do a Linked one, and not as one of the Children.
	ByAddress bool
}

// A Kernel is one of a module's kernels. It is generated from its Entry or, if that is zero, defined elsewhere.
type Kernel struct {
	Name  string
	Entry Entry
	// Bodies is the C++ type that lists the kernel's bodies, a OneOf or a Fused of bodies.cuh. It is empty if there are
	// none.
	Bodies string
	// Threads and Shared are the threads and the bytes of shared memory of one worker, enough for the largest task.
	Threads, Shared int
	// Workers is the maximum number of workers per block.
	Workers int
	// MaxThreads, unless it is 0, replaces the size of a block in the kernel's launch bounds. Unbounded omits them.
	MaxThreads int
	// BlocksPerSM, unless it is 0, limits the kernel's registers so that this many blocks fit on an SM.
	BlocksPerSM int
	// Cluster is the number of blocks per cluster, or 0 for no clusters.
	Cluster int
	// CarriedWords, unless it is 0, gives the kernel a last parameter with that many words to store. See carried.cuh.
	CarriedWords int
	// Linked is set if a kernel without an Entry is linked into the module, so that generated kernels can launch it.
	Linked bool
}

// Unbounded is the MaxThreads of a kernel without launch bounds.
const Unbounded = -1

// BoundThreads returns the threads in the kernel's launch bounds, or Unbounded.
func (k *Kernel) BoundThreads() int { return cmp.Or(k.MaxThreads, k.Threads*k.Workers) }

// WorkerShared returns the distance in bytes between the shared memory of two workers in a block.
func (k *Kernel) WorkerShared() int { return WorkerShared(k.Shared) }

// SharedAlignment is the alignment in bytes of each worker's shared memory.
const SharedAlignment = 16

// WorkerShared returns the distance in bytes between the shared memory of two workers that each need that many.
func WorkerShared(bytes int) int { return (bytes + SharedAlignment - 1) &^ (SharedAlignment - 1) }

// These limits keep the time to compile about linear in the number of bodies.
const (
	// Once a module has mixtureLimit kernels, every further mixture of bodies uses one kernel with all the bodies.
	mixtureLimit = 12
	// Once a module has KernelLimit kernels, a plain body shares a kernel with the other plain bodies of its group.
	KernelLimit = 192
	// A kernel with more than maxInlinedBodies bodies calls one function per group, in place of inlining them all.
	maxInlinedBodies = 192
	// A group is bodiesPerGroup consecutive bodies.
	bodiesPerGroup = 16
)

// Helper returns the index of a kernel that runs no body. It adds the kernel if the module does not have it yet.
func (m *Module) Helper(name string, entry Entry) int {
	k := Kernel{Name: name, Entry: entry}
	if _, ok := m.kernelOf[k]; !ok {
		m.kernelOf[k] = len(m.Kernels)
		m.Kernels = append(m.Kernels, k)
	}
	return m.kernelOf[k]
}

// OneOf returns the index of a kernel that can run any of the tasks, in blocks large enough for each of them. It adds
// the kernel if the module does not have it yet.
func (m *Module) OneOf(entry Entry, tasks ...dag.TaskID) int {
	bodies := m.bodiesOf(tasks)
	slices.Sort(bodies)
	bodies = slices.Compact(bodies)

	tooManyMixtures := len(bodies) > 1 && len(m.Kernels) >= mixtureLimit
	switch {
	case tooManyMixtures || len(bodies) > maxInlinedBodies:
		bodies = m.allBodies()
	case len(m.Kernels) >= KernelLimit && m.bodies[bodies[0]].Form == plain:
		bodies = m.plainBodiesInGroup(bodies[0] / bodiesPerGroup)
	}

	if len(bodies) <= maxInlinedBodies {
		return m.kernelFor(entry, "OneOf<"+typeList(bodies)+">", bodies, tasks)
	}
	var groups []string
	for group := range slices.Chunk(bodies, bodiesPerGroup) {
		groups = append(groups, fmt.Sprintf("BodyGroup<%d, %s>", len(groups), typeList(group)))
	}
	return m.kernelFor(entry, "OneOf<"+strings.Join(groups, ", ")+">", bodies, tasks)
}

// Fused returns the index of a kernel that runs the tasks one after another, with their thread-local edges in
// registers. It adds the kernel if the module does not have it yet.
func (m *Module) Fused(entry Entry, tasks []dag.TaskID) int {
	bodies := m.bodiesOf(tasks)
	return m.kernelFor(entry, "Fused<"+typeList(bodies)+">", bodies, tasks)
}

// Packed returns the index of a kernel whose blocks hold up to that many workers for exactly such a task. It adds the
// kernel if the module does not have it yet.
func (m *Module) Packed(entry Entry, task dag.TaskID, workers int) int {
	bodies := m.bodiesOf([]dag.TaskID{task})
	t := m.Graph.Task(task)
	k := Kernel{Entry: entry, Bodies: "OneOf<" + typeList(bodies) + ">", Threads: t.Threads, Shared: t.Shared, Workers: workers}
	return m.findOrAdd(k, bodies)
}

// Shape returns the threads and the bytes of shared memory of the smallest block that can run each of the tasks.
func (m *Module) Shape(tasks []dag.TaskID) (threads, shared int) {
	for _, id := range tasks {
		t := m.Graph.Task(id)
		threads = max(threads, t.Threads)
		shared = max(shared, t.Shared)
	}
	return threads, shared
}

// kernelFor finds or adds the kernel with that entry, C++ type of bodies and block size, and makes sure that it has
// enough shared memory for the tasks.
func (m *Module) kernelFor(entry Entry, bodiesType string, bodies []int, tasks []dag.TaskID) int {
	threads, shared := m.Shape(tasks)
	n := m.findOrAdd(Kernel{Entry: entry, Bodies: bodiesType, Threads: threads, Workers: 1}, bodies)
	m.Kernels[n].Shared = max(m.Kernels[n].Shared, shared)
	return n
}

// findOrAdd returns the index of the kernel with k's fields, and adds and names it if there is none.
func (m *Module) findOrAdd(k Kernel, bodies []int) int {
	n, ok := m.kernelOf[k]
	if !ok {
		n = len(m.Kernels)
		m.kernelOf[k] = n
		k.Name = m.kernelName(n, bodies)
		m.Kernels = append(m.Kernels, k)
	}
	return n
}

// kernelName names kernel n after its first few bodies, without their template arguments.
func (m *Module) kernelName(n int, bodies []int) string {
	const maxNamed = 3
	name := fmt.Sprintf("%s_%d", m.prefix, n)
	for _, body := range bodies[:min(len(bodies), maxNamed)] {
		function, _, _ := strings.Cut(m.bodies[body].Name, "<")
		name += "_" + function
	}
	return name
}

// bodiesOf returns the number of each task's body.
func (m *Module) bodiesOf(tasks []dag.TaskID) []int {
	bodies := make([]int, len(tasks))
	for i, id := range tasks {
		bodies[i] = int(m.bodyOf[id])
	}
	return bodies
}

func (m *Module) allBodies() []int {
	bodies := make([]int, len(m.bodies))
	for n := range bodies {
		bodies[n] = n
	}
	return bodies
}

func (m *Module) plainBodiesInGroup(group int) (bodies []int) {
	first := group * bodiesPerGroup
	for n := first; n < min(first+bodiesPerGroup, len(m.bodies)); n++ {
		if m.bodies[n].Form == plain {
			bodies = append(bodies, n)
		}
	}
	return bodies
}

// typeList returns the bodies' generated C++ types, such as "Body0, Body3".
func typeList(bodies []int) string {
	names := make([]string, len(bodies))
	for i, n := range bodies {
		names[i] = "Body" + strconv.Itoa(n)
	}
	return strings.Join(names, ", ")
}
