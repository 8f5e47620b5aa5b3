// Package execute runs any plan on a GPU. It follows the plan and makes no decisions of its own.
//
// [Backend] turns a planner into a backends.GPU. Its Prepare makes and compiles a plan, and a loader (load.go) puts
// the plan on the device and turns its ops into calls (bind.go). A call is one request to the driver: call.go issues
// calls on streams and adds them to CUDA graphs. The result is an executable, whose Submit issues the calls of one run.
// Before that, an updater (update.go) applies the parameters that have been set and the buffers that have moved.
//
// [RuntimeBackend] prepares a [Runtime] instead, for graphs that change. A runtime has one slot (slot.go) per graph in
// flight, which turns the steps of each job into the same calls.
package execute

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/plan/costs"
	"github.com/dagbench/dagbench/internal/plan/tune"
)

// A Planner makes plans, and names the options that are worth trying.
type Planner interface {
	plan.Planner
	tune.Tunable
}

// A Backend runs the plans of a planner. It implements backends.GPU.
type Backend struct {
	Planner
	// DeviceRuntime is set if the plans link the CUDA device runtime.
	DeviceRuntime bool
	// DependentLaunch is set if the graph's own kernels must be rebuilt for programmatic dependent launch.
	DependentLaunch bool
	// Settings are the environment variables that must be set before the driver starts, as NAME=value.
	Settings []string
	// Bare is set if the backend was named without options, so that the harness is free to try some.
	Bare *Bare
	// Planned, if set, is what MakePlan has returned for the only graph and target that the backend will be given. It saves
	// planning again.
	Planned *plan.Plan
}

// Bare lets the harness make variants of a backend that was named without options.
type Bare struct {
	Name string
	// New returns the backend for a spec, which is Name followed by options.
	New func(spec string) (backends.Backend, error)
}

// NeedsDeviceRuntime implements backends.Linked.
func (b *Backend) NeedsDeviceRuntime() bool { return b.DeviceRuntime }

// Environment implements backends.Process.
func (b *Backend) Environment() []string { return b.Settings }

// RunsKernelTasks implements backends.Launcher.
func (*Backend) RunsKernelTasks() bool { return true }

// RunsLoopsAndSpawns implements backends.Dynamic.
func (*Backend) RunsLoopsAndSpawns() bool { return true }

// MakePlan plans g, and reports how much of its time was spent compiling. It calls toolkit only if it has something to
// compile: the graph's own kernels, or code whose resource usage the planner needs.
func (b *Backend) MakePlan(
	g *dag.Graph, facts plan.Facts, toolkit func() (*cuda.Toolkit, error),
) (p *plan.Plan, compiling time.Duration, err error) {
	if b.Planned != nil {
		return b.Planned, 0, nil
	}
	if _, hasKernels := kernels.FirstTask(g); hasKernels && facts.Compiled == nil {
		start := time.Now()
		t, err := toolkit()
		if err != nil {
			return nil, 0, err
		}
		options := kernels.Options{Arch: facts.Device.Arch, Traced: facts.Traced, DependentLaunch: b.DependentLaunch}
		facts.Compiled, err = kernels.Compile(g, t, options)
		if err != nil {
			return nil, 0, err
		}
		compiling = time.Since(start)
	}

	p, err = plan.Make(b, g, facts, func(code plan.Code) (*cuda.Binary, error) {
		start := time.Now()
		defer func() { compiling += time.Since(start) }()
		t, err := toolkit()
		if err != nil {
			return nil, err
		}
		return code.Compile(t)
	})
	return p, compiling, err
}

// A compiledPlan is a plan that is ready to be loaded.
type compiledPlan struct {
	*plan.Plan
	// binary is the machine code of the generated module.
	binary *cuda.Binary
	// phases are the times spent planning and compiling.
	phases []backends.Phase
}

// compile plans g and compiles the plan's code.
func (b *Backend) compile(g *dag.Graph, toolkit *cuda.Toolkit, facts plan.Facts) (*compiledPlan, error) {
	start := time.Now()
	p, compiling, err := b.MakePlan(g, facts, func() (*cuda.Toolkit, error) { return toolkit, nil })
	if err != nil {
		return nil, err
	}
	planning := time.Since(start) - compiling

	binary, err := p.Code.Compile(toolkit)
	if err != nil {
		return nil, err
	}
	phases := []backends.Phase{{Name: "plan", Time: planning}, {Name: "compile", Time: time.Since(start) - planning}}
	return &compiledPlan{Plan: p, binary: binary, phases: phases}, nil
}

// compileFor is compile for a target. It refuses a plan that this process cannot run there.
func (b *Backend) compileFor(g *dag.Graph, t backends.Target) (*compiledPlan, error) {
	for _, setting := range b.Settings {
		name, value, _ := strings.Cut(setting, "=")
		if os.Getenv(name) != value {
			return nil, backends.Unsupportedf("the process must be started with %s", setting)
		}
	}
	p, err := b.compile(g, t.Toolkit, FactsOf(t))
	if err != nil {
		return nil, err
	}
	if p.Pool > 0 && t.Device.MPS {
		return nil, backends.Unsupportedf("kernels cannot launch kernels under MPS; run outside the Multi-Process Service")
	}
	return p, nil
}

// Compile implements backends.GPU. The binary's Kernels also list the graph's own kernels that the host launches.
func (b *Backend) Compile(g *dag.Graph, toolkit *cuda.Toolkit, device cuda.Properties) (*cuda.Binary, error) {
	p, err := b.compile(g, toolkit, plan.Assumed(device))
	if err != nil {
		return nil, err
	}
	all := &cuda.Binary{Image: p.binary.Image, Kernels: slices.Clone(p.binary.Kernels)}
	for _, k := range p.Kernels {
		if k.Module > 0 {
			all.Kernels = append(all.Kernels, p.Modules[k.Module-1].Usage(k.Name))
		}
	}
	return all, nil
}

// FactsOf returns the facts that Prepare plans with on a target.
func FactsOf(t backends.Target) plan.Facts {
	deviceCosts, _ := costs.Load(t.Device)
	return plan.Facts{Device: t.Device.Properties, Costs: deviceCosts, Traced: t.Trace != nil}
}

// Prepare implements backends.Backend.
func (b *Backend) Prepare(g *dag.Graph, t backends.Target) (backends.Executable, error) {
	p, err := b.compileFor(g, t)
	if err != nil {
		return nil, err
	}
	x := newExecutable(g, p, t.Device)
	if _, err := x.load(p, t, nil); err != nil {
		return nil, cmp.Or(err, x.Close())
	}
	if t.Updatable {
		return updatableExecutable{x, x.updater}, nil
	}
	return x, nil
}
