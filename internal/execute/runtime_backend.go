package execute

import (
	"cmp"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plan"
)

// MaxInFlight is the largest Limits.InFlight that callers may ask for.
const MaxInFlight = 64

// DefaultLimits are the limits of a runtime whose user gives none.
var DefaultLimits = plan.Limits{InFlight: 8, Tasks: 1 << 14}

// A RuntimeBackend takes the graph that it is given as an example, and prepares a *Runtime for other graphs like it.
// It must not plan two examples concurrently.
type RuntimeBackend struct {
	*Backend
	planner *runtimePlanner
	// Enter makes the device's context current while the runtime starts a job. It is the device's Do by default. A
	// caller that is already inside Do must set it to Assist.
	Enter func(*cuda.Device, func() error) error
}

// A runtimePlanner is a Planner whose Plan calls PlanRuntime, and keeps the scheduler that comes with the plan.
type runtimePlanner struct {
	Planner
	limits    plan.Limits
	scheduler plan.Scheduler
}

func (r *runtimePlanner) Plan(g *dag.Graph, facts plan.Facts) (p *plan.Plan, err error) {
	p, r.scheduler, err = r.Planner.(plan.RuntimePlanner).PlanRuntime(g, facts, r.limits)
	return p, err
}

// ForRuntime returns the RuntimeBackend of a backend. If there is none, the error matches errors.ErrUnsupported.
func ForRuntime(backend backends.Backend, limits plan.Limits) (*RuntimeBackend, error) {
	b, ok := backend.(*Backend)
	if ok {
		_, ok = b.Planner.(plan.RuntimePlanner)
	}
	if !ok {
		return nil, backends.Unsupportedf("only a built-in backend on the GPU takes graphs that change")
	}
	planner := &runtimePlanner{Planner: b.Planner, limits: limits}
	return &RuntimeBackend{
		Backend: &Backend{Planner: planner, DeviceRuntime: b.DeviceRuntime, Settings: b.Settings},
		planner: planner,
		Enter:   (*cuda.Device).Do,
	}, nil
}

// Scheduler returns the scheduler of the latest plan that the backend made.
func (b *RuntimeBackend) Scheduler() plan.Scheduler { return b.planner.scheduler }

// Prepare implements backends.Backend. The executable is a *Runtime.
func (b *RuntimeBackend) Prepare(example *dag.Graph, t backends.Target) (backends.Executable, error) {
	if t.Trace != nil {
		return nil, backends.Unsupportedf("a runtime cannot be traced")
	}
	// Each job has its own values and addresses.
	t.Updatable = false
	// Jobs run at the same time as each other, and as the caller's own work.
	t.Stream = nil
	p, err := b.compileFor(example, t)
	if err != nil {
		return nil, err
	}
	r := &Runtime{
		device:      t.Device,
		enter:       b.Enter,
		schedule:    b.Scheduler(),
		seeking:     make(chan struct{}, 1),
		nextGraph:   example,
		nextBuffers: t.Memory.Addresses,
	}

	// Each slot loads its own copy of the generated module, so that one job's error cannot reach another. The modules of
	// the graph's own kernels are loaded once, so that there is only one copy of their variables.
	var ownModules []*cuda.Module
	for range b.planner.limits.InFlight {
		s := &slot{executable: newExecutable(example, p, t.Device)}
		r.slots = append(r.slots, s)
		l, err := s.load(p, t, ownModules)
		if err == nil {
			err = s.finishLoading(l)
		}
		if err != nil {
			return nil, cmp.Or(err, r.Close())
		}
		ownModules = l.modules[1:]
	}
	return r, nil
}
