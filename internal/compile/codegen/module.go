// Package codegen writes the CUDA source for a graph: a wrapper around each body, and kernels that each call one
// function template from a header.
//
// Start with Module, to which a planner adds kernels, and module.tmpl, which prints it. The device code that all
// backends share is in the folder include. There, read context.cuh (what a body sees), task.cuh (a task's record),
// bodies.cuh (running one block of a task) and grid.cuh (the simplest kernels), in that order.
package codegen

import (
	"fmt"
	"math"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
)

// InlineArgs is the number of arguments that fit in a task's record.
const InlineArgs = 9

// MaxBodies is the maximum number of bodies in a module, since a task's record numbers its body in 16 bits.
const MaxBodies = math.MaxUint16 + 1

// A Form says how a body's work is spread over threads. Its value is an enumerator of Form in bodies.cuh.
type Form string

const (
	// plain is the form of every task that is not nested.
	plain Form = "kPlain"
	// Loop gives each item of a nested task one thread, which runs the item's whole inner loop.
	Loop Form = "kLoop"
	// Flat spreads both the items of a nested task and their inner loops over the grid.
	Flat Form = "kFlat"
)

// A formedBody is a body together with the form in which its tasks run. The fields are exported for the template.
type formedBody struct {
	*dag.Body
	Form Form
	// LongArgs says how often a task of this body has more than InlineArgs arguments.
	LongArgs frequency
}

// A frequency is an enumerator in bodies.cuh.
type frequency string

const (
	never     frequency = "kNever"
	sometimes frequency = "kSometimes"
	always    frequency = "kAlways"
)

// A Module is the CUDA source for one graph on one backend.
type Module struct {
	Graph   *dag.Graph
	Kernels []Kernel
	// Headers are the backend's own headers, beyond the Common ones.
	Headers []cuda.Header
	// Children is set if kernels launch other kernels, and names the header that defines AnyChild. The Settings then
	// list every generated kernel with Workers > 0 as a possible child, unless its Entry is ByAddress.
	Children string

	prefix   string // starts the name of each kernel that runs bodies
	nested   Form   // the form of nested tasks
	bodies   []formedBody
	bodyOf   []uint16          // the index in bodies, by TaskID
	kernelOf map[Kernel]int    // the index in Kernels, by the fields that identify a kernel
	settings map[string]string // the C++ declaration of each member of Settings, by name

	linkedPrints bool // set if a linked kernel may call printf or assert
}

// NewModule returns a module with the bodies of g and no kernels. Nested tasks take the given form. The names of the
// kernels that run bodies will start with prefix.
func NewModule(prefix string, g *dag.Graph, nested Form) *Module {
	m := &Module{
		Graph:    g,
		prefix:   prefix,
		nested:   nested,
		kernelOf: map[Kernel]int{},
		settings: map[string]string{},
	}
	m.numberBodies()
	m.addGraphSettings()
	return m
}

// numberBodies fills in m.bodies and m.bodyOf.
func (m *Module) numberBodies() {
	g := m.Graph
	longArgs := map[*dag.Body]frequency{}
	for id := range dag.TaskID(g.Len()) {
		t := g.Task(id)
		own := never
		if len(t.Args) > InlineArgs {
			own = always
		}
		if earlier := longArgs[t.Body]; earlier == "" {
			longArgs[t.Body] = own
		} else if earlier != own {
			longArgs[t.Body] = sometimes
		}
	}

	m.bodyOf = make([]uint16, g.Len())
	numbers := map[formedBody]int{}
	for id := range dag.TaskID(g.Len()) {
		t := g.Task(id)
		if t.Kind() != dag.BodyTask {
			continue
		}
		body := formedBody{Body: t.Body, Form: m.Form(t), LongArgs: longArgs[t.Body]}
		n, ok := numbers[body]
		if !ok {
			n = len(m.bodies)
			numbers[body] = n
			m.bodies = append(m.bodies, body)
		}
		m.bodyOf[id] = uint16(n)
	}
}

// addGraphSettings tells the device code which features the graph uses, so that the code for the others compiles away.
func (m *Module) addGraphSettings() {
	g := m.Graph
	var deviceSized, usesShared, spawns bool
	blockSizes := map[int]bool{}
	for id := range dag.TaskID(g.Len()) {
		t := g.Task(id)
		if t.Kind() != dag.BodyTask {
			continue
		}
		blockSizes[t.Threads] = true
		deviceSized = deviceSized || t.Size != nil
		usesShared = usesShared || t.Shared > 0
		spawns = spawns || t.Spawns > 0
	}
	m.Flag("kDeviceSized", deviceSized)
	m.Flag("kUsesShared", usesShared)
	m.Flag("kOneBlockSize", len(blockSizes) == 1)
	m.Flag("kSpawns", spawns)
	m.Flag("kLoops", spawns || g.HasLoops())

	// kLocalWords is the largest number of words that one thread passes along a thread-local edge.
	const wordBytes = 4
	localWords := 1
	for _, e := range g.LocalEdges() {
		t := g.Task(e.From)
		localWords = max(localWords, g.Buffers()[e.Buffer].Bytes()/(wordBytes*t.Blocks*t.Threads))
	}
	m.Set("kLocalWords", localWords)
	m.Set("kBodiesPerGroup", bodiesPerGroup)

	// A planner turns these on if it uses programmatic dependent launch, or issues a loop's iterations ahead.
	m.Flag("kOverlap", false)
	m.Flag("kAhead", false)
	// It turns this on if some lifted task runs its blocks in reverse order.
	m.Flag("kReverses", false)
	// A planner turns this off if every task has slots for its spans. See trace.cuh.
	m.Flag("kLogsTasks", true)
}

// ForAnyTask makes the code fit for tasks that are not in the graph, as a runtime needs: a task may then have any number
// of arguments, be device-sized, and have any block size up to its kernel's.
func (m *Module) ForAnyTask() {
	for i := range m.bodies {
		m.bodies[i].LongArgs = sometimes
	}
	m.Flag("kDeviceSized", true)
	m.Flag("kOneBlockSize", false)
}

// Form returns the form in which a task's body runs.
func (m *Module) Form(t *dag.Task) Form {
	if t.Nested == nil {
		return plain
	}
	return m.nested
}

// Bodies returns the number of bodies. A function that runs in two forms counts twice.
func (m *Module) Bodies() int { return len(m.bodies) }

// BodyOf returns the number of a task's body, or 0 if it has none.
func (m *Module) BodyOf(id dag.TaskID) uint16 { return m.bodyOf[id] }

// Set defines or replaces an unsigned constant in the generated Settings, which device code reads as S::name.
func (m *Module) Set(name string, value int) {
	m.settings[name] = fmt.Sprintf("u32 { %s = %d }", name, value)
}

// Flag defines or replaces a Boolean constant in the generated Settings, which device code reads as S::name.
func (m *Module) Flag(name string, on bool) {
	m.settings[name] = fmt.Sprintf("bool { %s = %t }", name, on)
}
