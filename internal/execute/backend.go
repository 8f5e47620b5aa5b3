// Package execute runs any plan on a GPU. It walks the plan and decides nothing.
package execute

import (
	"cmp"
	"os"
	"strings"
	"time"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/costs"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/tune"
)

// A Planner also names its options that are worth trying.
type Planner interface {
	plan.Planner
	tune.Tunable
}

// A Backend runs the plans of a planner. It is a backends.GPU.
type Backend struct {
	Planner
	// DeviceRuntime says that its plans link the device runtime.
	DeviceRuntime bool
	// Settings are those that the driver must have read when it started, as NAME=value.
	Settings []string
}

// NeedsDeviceRuntime implements backends.Linked.
func (b *Backend) NeedsDeviceRuntime() bool { return b.DeviceRuntime }

// RunsKernelTasks implements backends.Launcher.
func (b *Backend) RunsKernelTasks() bool { return true }

// Environment implements backends.Process.
func (b *Backend) Environment() []string { return b.Settings }

// compile plans g and compiles the plan, and says how long each took.
func (b *Backend) compile(g *dag.Graph, toolkit *cuda.Toolkit, facts plan.Facts) (*plan.Plan, *cuda.Binary, []backends.Phase, error) {
	var compiling time.Duration
	compile := func(code plan.Code) (*cuda.Binary, error) {
		defer func(start time.Time) { compiling += time.Since(start) }(time.Now())
		return code.Compile(toolkit)
	}
	start := time.Now()
	p, err := plan.Make(b, g, facts, compile)
	if err != nil {
		return nil, nil, nil, err
	}
	binary, err := compile(p.Code)
	return p, binary, []backends.Phase{{Name: "plan", Time: time.Since(start) - compiling}, {Name: "compile", Time: compiling}}, err
}

// Compile implements backends.GPU.
func (b *Backend) Compile(g *dag.Graph, toolkit *cuda.Toolkit, device cuda.Properties) (*cuda.Binary, error) {
	_, binary, _, err := b.compile(g, toolkit, plan.Assumed(device))
	return binary, err
}

// Prepare implements backends.Backend.
func (b *Backend) Prepare(g *dag.Graph, t backends.Target) (backends.Executable, error) {
	for _, setting := range b.Settings {
		if name, value, _ := strings.Cut(setting, "="); os.Getenv(name) != value {
			return nil, backends.Unsupportedf("the process must be started with %s", setting)
		}
	}
	measured, _ := costs.Of(t.Device)
	p, binary, phases, err := b.compile(g, t.Toolkit, plan.Facts{Device: t.Device.Properties, Costs: measured, Traced: t.Trace != nil})
	if err != nil {
		return nil, err
	}
	if p.Pool > 0 && t.Device.MPS {
		return nil, backends.Unsupportedf("kernels cannot launch kernels under MPS; run outside the Multi-Process Service")
	}
	x := &executable{graph: g, scope: t.Device.NewScope(), pool: p.Pool, info: backends.Info{Plan: p.Summary, Phases: phases}}
	if err := x.load(p, binary, t); err != nil {
		return nil, cmp.Or(err, x.Close())
	}
	return x, nil
}
