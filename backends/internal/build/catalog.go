package build

import (
	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/data/arith"
	"github.com/dagbench/dagbench/internal/plan"
)

// A Catalog is the Builder of a runtime's plan. It lists the bodies and kernels of an example graph, which are all that
// the runtime's graphs may use. After FinishRuntime it is only read, so schedulers can share it.
type Catalog struct {
	*Builder
	// Mixed is the index of the kernel that can run every body, if AddKernels was asked for it and there is a body.
	Mixed int

	limits plan.Limits
	// bodyOrder lists the keys of bodies, in the order of their first tasks.
	bodyOrder []bodyKey
	bodies    map[bodyKey]*KnownBody
	kernels   map[*dag.Kernel]knownKernel
}

// A bodyKey identifies a body. Nested tasks call a body differently, so for them it counts as another body.
type bodyKey struct {
	name   string
	nested bool
}

// A KnownBody is one of a catalog's bodies.
type KnownBody struct {
	// Kernel is the index of the kernel for a grid whose tasks all have this body.
	Kernel int

	// number identifies the body in records.
	number uint16
	source string
	// maxThreads and maxShared are the largest per block among the example's tasks with this body.
	maxThreads, maxShared int
}

// A knownKernel is one of the example's own kernels, for launches that are not lifted.
type knownKernel struct {
	// index is among the plan's kernels, and maxShared is the example's largest dynamic shared memory per block.
	index, maxShared int
}

// NewCatalog starts a runtime's plan for graphs like the example. The other arguments are as for New.
func NewCatalog(backend string, example *dag.Graph, facts plan.Facts, limits plan.Limits, o Options) (*Catalog, error) {
	for id := range dag.TaskID(example.Len()) {
		if err := checkRunsOnce(example, id); err != nil {
			return nil, err
		}
	}
	if o.Rewrites != (Rewrites{}) {
		return nil, backends.Unsupportedf("specialise, reverse and stage are only for a graph that does not change")
	}
	// A runtime runs each graph with its parameters' initial values.
	example, err := example.Fix(dag.Initial(example.Parameters()))
	if err != nil {
		return nil, err
	}
	o.forRuntime = true
	b, err := New(backend, example, facts, o)
	if err != nil {
		return nil, err
	}
	if b.own.pendingSlots > 0 {
		return nil, backends.Unsupportedf(
			"a runtime takes no kernel that launches kernels, since graphs in flight would share the pending-launch pool")
	}
	b.ForAnyTask()
	b.Flag("kChains", true)
	return &Catalog{
		Builder: b,
		limits:  limits,
		bodies:  map[bodyKey]*KnownBody{},
		kernels: map[*dag.Kernel]knownKernel{},
	}, nil
}

// checkRunsOnce refuses a loop, a task that spawns, and a copy of a variable.
func checkRunsOnce(g *dag.Graph, id dag.TaskID) error {
	if t := g.Task(id); t.Loop != nil || t.Spawns > 0 {
		return backends.Unsupportedf("task %q loops or spawns, and a runtime runs each task once", g.Name(id))
	}
	if c := g.Task(id).Copy; c != nil && c.Variable != nil {
		return backends.Unsupportedf("task %q copies a variable, and a runtime copies only buffers", g.Name(id))
	}
	return nil
}

// A KernelSet selects the kernels that a catalog generates: one per body, one that runs every body, or both.
type KernelSet struct{ PerBody, Mixed bool }

// AddKernels generates the wanted kernels, which call entry, and adds the example's own kernels.
func (c *Catalog) AddKernels(entry codegen.Entry, want KernelSet) {
	c.addBodies(entry, want)
	c.addExampleKernels()
}

func (c *Catalog) addBodies(entry codegen.Entry, want KernelSet) {
	var all []dag.TaskID
	tasksOf := map[bodyKey][]dag.TaskID{}
	for id := range dag.TaskID(c.Graph.Len()) {
		t := c.Graph.Task(id)
		if t.Body == nil {
			continue
		}
		key := bodyKey{t.Body.Name, t.Nested != nil}
		if tasksOf[key] == nil {
			c.bodyOrder = append(c.bodyOrder, key)
		}
		tasksOf[key] = append(tasksOf[key], id)
		all = append(all, id)
	}
	if want.Mixed && all != nil {
		c.Mixed = c.OneOf(entry, all...)
	}

	for _, key := range c.bodyOrder {
		tasks := tasksOf[key]
		first := tasks[0]
		body := &KnownBody{Kernel: c.Mixed, number: c.BodyOf(first), source: c.Graph.Task(first).Body.Source}
		body.maxThreads, body.maxShared = c.Shape(tasks)
		if want.PerBody {
			body.Kernel = c.OneOf(entry, tasks...)
		}
		c.bodies[key] = body
		time := float64(len(tasks)) * estimate.Duration(c.Graph, first)
		c.NoteUse(body.Kernel, plan.Use{Threads: body.maxThreads, Shared: body.maxShared, Time: time})
	}
}

// addExampleKernels adds even the kernels that were lifted. A lifted body is only for the example's block dimensions,
// so a launch with any others needs the original kernel.
func (c *Catalog) addExampleKernels() {
	for id := range dag.TaskID(c.given.Len()) {
		t := c.given.Task(id)
		if t.Launch == nil {
			continue
		}
		kernel := t.Launch.Kernel
		index := c.ownKernelIndex(c.Compiled.Of[kernel], t.Shared)
		c.kernels[kernel] = knownKernel{index: index, maxShared: max(c.kernels[kernel].maxShared, t.Shared)}
		if lifted := c.Graph.Task(id).Launch == nil; !lifted {
			c.NoteUse(index, plan.Use{Threads: t.Threads, Shared: t.Shared, Time: estimate.Duration(c.given, id)})
		}
	}
}

// ExportCatalog adds the bodies, the mixed kernel and the bounds on overlap to exported, and stores it in the plan for
// the emitter. It does nothing if the example has kernel tasks, which an emitted runtime does not support.
func (c *Catalog) ExportCatalog(exported plan.Catalog) {
	if len(c.kernels) > 0 {
		return
	}
	for _, key := range c.bodyOrder {
		body := c.bodies[key]
		exported.Bodies = append(exported.Bodies, plan.Body{
			Name:    key.name,
			Nested:  key.nested,
			Threads: body.maxThreads,
			Shared:  body.maxShared,
			Number:  int(body.number),
			Kernel:  body.Kernel,
		})
	}
	exported.Mixed = c.Mixed
	exported.OverlapBlocks, exported.OverlapTime = c.overlapBounds()
	c.Plan.Catalog = &exported
}

// FinishRuntime is Finish for a runtime. It adds the staging buffer and the given number of streams, and returns the
// results of plan.RuntimePlanner's PlanRuntime.
func (c *Catalog) FinishRuntime(summary string, streams int, s plan.Scheduler) (*plan.Plan, plan.Scheduler, error) {
	// This is enough for the records of a task, its chain and its grid, and for a dozen edges.
	const bytesPerTask = 256
	// The example itself must always fit, however many edges and arguments it has.
	bytes := bytesPerTask*(max(c.limits.Tasks, c.Graph.Len())+1) + 4*c.Graph.Edges()
	for id := range dag.TaskID(c.Graph.Len()) {
		bytes += 8 * len(c.Graph.Task(id).Args)
	}
	// A larger graph is taken to have as many bytes of tables per task as the example.
	bytes += tableBytes(c.given, c.Compiled) * max(1, arith.CeilDiv(c.limits.Tasks, c.Graph.Len()))
	c.AddZeroed("staging buffer", bytes)

	c.Plan.Streams = make([]plan.Stream, streams)
	p, err := c.Finish(summary)
	return p, s, err
}
