package build

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/compile/ptx"
	"github.com/dagbench/dagbench/internal/data/arith"
	"github.com/dagbench/dagbench/internal/plan"
)

// ownKernels records how the plan runs the graph's own kernels, as opposed to the generated ones.
type ownKernels struct {
	// pendingSlots is the size of pending-launch pool that they need for their own device-side launches.
	pendingSlots int
	// modules says where each of the compiled modules is in the plan.
	modules []moduleLocation

	lifter lifter
	// lifted maps each lifted body to what lifting found out about its kernel.
	lifted map[*dag.Body]*liftedKernel
	tables argumentTables
	// textures holds the stand-in buffer of each texture.
	textures map[placedTexture]dag.BufferID
	// variableTables holds the table of each variable that has one.
	variableTables map[symbol]plan.Pointer

	// For each kernel that is launched without lifting, index holds its index among the plan's kernels, and entries holds
	// its description under that index.
	index   map[symbol]int
	entries map[int]plan.Kernel

	// summary is appended to the plan's summary.
	summary string
}

// A moduleLocation says where one of the compiled modules is in the plan.
type moduleLocation struct {
	// module is its number in the plan. That is 0 if it is linked into the generated module, and prefix then starts the
	// names of all its symbols.
	module int
	prefix string
	// traced is set if its kernels record their own spans.
	traced bool
}

// compiled returns the compiled kernel of a launch, and its module.
func (b *Builder) compiled(l *dag.Launch) (*kernels.Kernel, *kernels.Module) {
	k := b.Compiled.Of[l.Kernel]
	return k, b.Compiled.Modules[k.Module]
}

// isChild reports whether a launch that was not lifted is made from the device.
func (b *Builder) isChild(l *dag.Launch) bool {
	return b.options.LaunchFromDevice && b.whyNotChild(l) == nil
}

// whyNotChild returns the reason that a launch cannot be made from the device, or nil if it can.
func (b *Builder) whyNotChild(l *dag.Launch) error {
	k, module := b.compiled(l)
	if err := whyHostOnly(l, k, module); err != nil {
		return err
	}
	if module.PTX.ArchSpecific {
		return errors.New("its PTX is architecture-specific, and is not linked with the device runtime")
	}
	return nil
}

// addOwnKernels adds the modules and variables of g's kernels to the plan. It returns g with its kernel tasks lifted,
// as far as the options ask for that and the kernels allow it.
func (b *Builder) addOwnKernels(g *dag.Graph) (*dag.Graph, error) {
	if b.Compiled == nil {
		return g, nil
	}
	b.own = ownKernels{
		lifter:         newLifter(b.Facts, g, b.options.forRuntime),
		lifted:         map[*dag.Body]*liftedKernel{},
		tables:         argumentTables{argsOf: map[dag.TaskID][]dag.Arg{}},
		textures:       map[placedTexture]dag.BufferID{},
		variableTables: map[symbol]plan.Pointer{},
		index:          map[symbol]int{},
		entries:        map[int]plan.Kernel{},
	}
	edited := b.own.lifter.graph
	// A backend that lifts kernels, or launches them from the device, has no purpose if it can do that for no task.
	needsWork := b.options.Lift || b.options.LaunchFromDevice
	hasWork := false
	linked := make([]bool, len(b.Compiled.Modules))
	notLifted := map[*dag.Kernel]bool{}

	for id := range dag.TaskID(g.Len()) {
		t := edited.Task(id)
		if t.Kind() != dag.KernelTask {
			hasWork = hasWork || t.Kind() == dag.BodyTask
			continue
		}
		launch := t.Launch
		k, module := b.compiled(launch)
		if b.options.forRuntime && launch.HasTextures() {
			return nil, errTexturesInRuntime
		}
		b.storeTablesOf(id, launch)
		b.storeTexturesOf(id, launch)

		reason := b.whyNotChild(launch)
		if whole := b.options.Whole[id]; whole != nil {
			reason = whole
		} else if b.options.Lift {
			var lifted *liftedKernel
			lifted, reason = b.own.lifter.lift(t, b.kernelArgs(id, launch))
			if reason == nil {
				b.own.lifted[lifted.body] = lifted
				hasWork = true
				continue
			}
		}

		if module.Launches {
			b.own.pendingSlots = max(b.own.pendingSlots, cmp.Or(launch.Kernel.Module.Pending, cuda.DefaultPending))
		}
		launcher := "the host"
		if b.isChild(launch) {
			launcher = "the device"
			linked[k.Module] = true
			hasWork = true
		}
		if needsWork && reason != nil && !notLifted[launch.Kernel] {
			b.notef("kernel %s is launched as its own kernel, by %s: %v", k.Name, launcher, reason)
		}
		notLifted[launch.Kernel] = true
	}

	if needsWork && !hasWork {
		return nil, nothingToDoError(b.Plan.Notes)
	}
	if b.options.Specialise {
		b.specialise(g.Len())
	}
	if b.options.Lift {
		all := len(b.Compiled.Of)
		b.own.summary = fmt.Sprintf(", lifted: %d of %d", all-len(notLifted), all)
	}
	for n := range b.Compiled.Modules {
		if err := b.addModule(n, linked[n]); err != nil {
			return nil, err
		}
	}
	b.finishTables()
	b.Plan.Notes = append(b.Plan.Notes, b.Compiled.Warnings...)
	return edited.Build()
}

func (b *Builder) notef(format string, args ...any) {
	b.Plan.Notes = append(b.Plan.Notes, fmt.Sprintf(format, args...))
}

// nothingToDoError refuses a graph whose tasks the host would all issue one by one, for the given reasons.
func nothingToDoError(reasons []string) error {
	// A library's kernels come by the dozen, with long names and the same reason.
	const maxListed = 2
	if len(reasons) > maxListed {
		reasons = append(reasons[:maxListed], fmt.Sprintf("and %d more", len(reasons)-maxListed))
	}
	return backends.Unsupportedf("it can run none of the kernels itself, so use streams or graphs: %s", strings.Join(reasons, "; "))
}

// addModule adds the compiled module with index n to the plan. If linked is set, the device launches some of its
// kernels. The whole module is then linked into the generated code, so that all its kernels still share its variables.
func (b *Builder) addModule(n int, linked bool) error {
	m := b.Compiled.Modules[n]
	var at moduleLocation
	if linked {
		at = moduleLocation{prefix: fmt.Sprintf("module%d_", n), traced: b.Traced}
		if err := b.linkModule(m, at.prefix); err != nil {
			return err
		}
	} else {
		b.Plan.Modules = append(b.Plan.Modules, *m.Binary)
		at = moduleLocation{module: len(b.Plan.Modules), traced: m.Traced}
	}
	b.own.modules = append(b.own.modules, at)
	if m.DependentLaunch && b.waitCoversAllWork() {
		b.notef("the kernels of %s were rebuilt to wait for earlier kernels, as by cudaGridDependencySynchronize",
			filepath.Base(m.File))
	}

	// A variable needs a table only if a lifted body uses it, kernels write it, a task copies it, or the graph gives it a value.
	for _, v := range m.Variables {
		standIn, usedByBody := b.own.lifter.standIns[symbol{n, v.Symbol}]
		table := plan.Table{
			Name: ptx.Prefixed(at.prefix, v.Symbol), Bytes: v.Bytes, Data: v.Data,
			Variable: true, Module: at.module, Restore: v.Written,
		}
		if words := v.Words(b.storeTable); words != nil {
			b.setContents(&table, words)
			if v.Written {
				b.fixBuffers(words, fmt.Sprintf("its address is in variable %s, which may be written to", v.Symbol))
			}
		}
		if b.options.forRuntime && len(table.Pointers) > 0 {
			return backends.Unsupportedf("variable %s holds a pointer, but each of a runtime's graphs has its own buffers", v.Symbol)
		}
		if !usedByBody && !v.Written && !v.Copied && table.Data == nil {
			continue
		}
		start := b.AddTable(table)
		b.own.variableTables[symbol{n, v.Symbol}] = start
		if usedByBody {
			b.standIns[standIn] = start
		}
	}
	return nil
}

// locateVariable returns the pointer to the end of a copy that is in a variable.
func (b *Builder) locateVariable(v *dag.VariableRef) plan.Pointer {
	return b.own.variableTables[symbol{b.Compiled.Of[v.Kernel].Module, b.Compiled.Copied[v].Symbol}].Add(v.Offset)
}

// linkModule adds a module's PTX to the generated code, with the prefix before each of its symbols.
func (b *Builder) linkModule(m *kernels.Module, prefix string) (err error) {
	code := m.PTX
	if b.Traced {
		if m.Launches {
			return backends.Unsupportedf("the kernels of %s launch kernels, so they cannot record timestamps",
				filepath.Base(m.File))
		}
		code, err = ptx.Parse(code.WithTracing())
		if err != nil {
			return err
		}
	}
	b.Plan.Code.Linked = append(b.Plan.Code.Linked, code.Renamed(prefix))
	return nil
}

// LaunchesKernels reports whether a task is a kernel task that may itself launch kernels.
func (b *Builder) LaunchesKernels(id dag.TaskID) bool {
	l := b.Graph.Task(id).Launch
	if l == nil {
		return false
	}
	_, module := b.compiled(l)
	return module.Launches
}

// untraced reports whether the plan is traced, and the task is a kernel task that cannot record its own spans.
func (b *Builder) untraced(id dag.TaskID) bool {
	l := b.Graph.Task(id).Launch
	return l != nil && b.Traced && !b.own.modules[b.Compiled.Of[l.Kernel].Module].traced
}

// Lifted returns what is known about the kernel that a task's body was lifted from, or nil if it was not lifted.
func (b *Builder) Lifted(id dag.TaskID) *ptx.Lifted {
	if lifted := b.own.lifted[b.Graph.Task(id).Body]; lifted != nil {
		return lifted.Lifted
	}
	return nil
}

// paramsEnd returns the byte offset just past a kernel's own parameters. A traced kernel has two more, of 8 bytes each,
// from the next multiple of 8: where to write its spans, and the task's ID.
func paramsEnd(k *kernels.Kernel) int {
	if len(k.Params) == 0 {
		return 0
	}
	last := k.Params[len(k.Params)-1]
	return last.Offset + last.Size
}

// ParamBytes returns the size of the parameters of a kernel task that is launched from the device.
func (b *Builder) ParamBytes(id dag.TaskID) int {
	end := paramsEnd(b.Compiled.Of[b.Graph.Task(id).Launch.Kernel])
	if b.Traced {
		return arith.RoundUp(end, 8) + 2*8
	}
	return end
}

// ownKernelIndex returns the index of k among the plan's kernels, and adds it on first use. It also allows the kernel
// the given bytes of dynamic shared memory.
func (b *Builder) ownKernelIndex(k *kernels.Kernel, shared int) int {
	key := symbol{k.Module, k.Symbol}
	n, added := b.own.index[key]
	if !added {
		entry := describeKernel(k, b.own.modules[k.Module])
		n = len(b.Kernels)
		b.own.index[key] = n
		b.own.entries[n] = entry
		b.Kernels = append(b.Kernels, codegen.Kernel{Name: entry.Name, Linked: entry.Module == 0})
	}
	entry := b.own.entries[n]
	entry.Shared = max(entry.Shared, shared)
	b.own.entries[n] = entry
	return n
}

func describeKernel(k *kernels.Kernel, at moduleLocation) plan.Kernel {
	entry := plan.Kernel{Name: ptx.Prefixed(at.prefix, k.Symbol), Module: at.module, Cluster: plan.Dim3(k.Cluster).Count()}
	if k.SetCluster {
		entry.ClusterSides = k.Cluster
	}
	for _, p := range k.Params {
		entry.Params = append(entry.Params, p.Offset)
	}
	if at.traced {
		end := arith.RoundUp(paramsEnd(k), 8)
		entry.Params = append(entry.Params, end, end+8)
	}
	return entry
}

// KernelLaunch returns the launch of a kernel task that was not lifted, as its author wrote it.
func (b *Builder) KernelLaunch(id dag.TaskID) *plan.Launch {
	t := b.Graph.Task(id)
	l := t.Launch
	k, module := b.compiled(l)
	// A read of a texture is not coherent, so it must not overlap the kernel that writes the data.
	overlap := module.DependentLaunch && b.waitCoversAllWork() && !l.Cooperative && !l.HasTextures()
	// A kernel that is timed as a whole would seem to run while it waits.
	overlap = overlap && !b.untraced(id)
	launch := &plan.Launch{
		Kernel:      b.ownKernelIndex(k, t.Shared),
		Grid:        l.Grid,
		Block:       l.Block,
		Shared:      t.Shared,
		Untraced:    b.untraced(id),
		Overlap:     overlap,
		Resident:    l.Cooperative,
		Cooperative: l.Cooperative,
	}
	b.NoteUse(launch.Kernel, plan.Use{Threads: t.Threads, Shared: t.Shared, Time: estimate.Duration(b.Graph, id)})

	for axis, f := range l.VariableGrid {
		launch.VariableGrid[axis] = b.formulaID(f)
	}
	launch.Args = b.planArgs(b.kernelArgs(id, l))
	if b.own.modules[k.Module].traced {
		launch.Args = append(launch.Args, plan.Arg{Pointer: b.spansOf(id)}, plan.Arg{Number: int(id)})
	}
	return launch
}

// planArgs returns the words of a kernel's parameters as a launch holds them.
func (b *Builder) planArgs(words []dag.Arg) (args []plan.Arg) {
	for _, word := range words {
		arg := plan.Arg{Formula: b.formulaID(word.Formula())}
		if r, isPointer := word.Ref(); isPointer {
			arg.Pointer = b.bases.locate(r)
		} else {
			arg.Number = word.Int()
		}
		args = append(args, arg)
	}
	return args
}
