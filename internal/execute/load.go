package execute

import (
	"time"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/arith"
	"github.com/dagbench/dagbench/internal/plan"
)

// A loader puts a plan on the device, and resolves its indices and pointers to handles and addresses. Its methods
// return no errors: the executable's scope keeps the first one.
type loader struct {
	*executable
	plan   *plan.Plan
	memory backends.Memory

	// binaries and modules are indexed by module number, and kernels and tables as in the plan.
	binaries []cuda.Binary
	modules  []*cuda.Module
	kernels  []*cuda.Kernel
	tables   []cuda.Ptr
	// traceLog is the address that plan.Log stands for.
	traceLog cuda.Ptr
	// condition is the value of a Condition argument in the loop that is being loaded.
	condition uint64
	// building is the CUDA graph whose nodes are being added, including those in the bodies of its conditional nodes.
	building *instantiatedGraph
	// spanBytes is the total size of the tables' sites.
	spanBytes int
	// phaseStart is when the current phase of the set-up began.
	phaseStart time.Time
}

// load loads the plan into x. If ownModules is not empty, it holds the modules of the graph's own kernels, which
// another executable has loaded and x will share.
func (x *executable) load(p *compiledPlan, t backends.Target, ownModules []*cuda.Module) (*loader, error) {
	l := &loader{executable: x, plan: p.Plan, memory: t.Memory, phaseStart: time.Now()}
	if t.Updatable {
		x.updater = newUpdater(p.Plan, x.graph, t.Memory.Addresses)
	}
	x.scope.Fail(t.Device.RaiseLimits(x.graph.HeapAndStack()))
	l.loadCode(p.binary, ownModules)
	l.createStreams(t.Stream)
	l.connectReports(t)
	if p.Pool > 0 {
		x.scope.Defer(t.Device.ShrinkPending)
		x.scope.Fail(x.reservePool())
	}
	l.loadTables()
	if p.Slots != 0 {
		_, table, _ := p.Slots.Split()
		t.Trace.Slots = l.address(p.Slots)
		t.Trace.SlotCount = p.Tables[table].Bytes / cuda.SizeOf[backends.SpanSlot]()
	}
	if x.scope.Err() == nil {
		l.describeKernels()
		l.locateCounters()
		l.bindPlan()
		l.finishSites()
	}
	return l, x.scope.Err()
}

// endPhase records the time since the last call as a phase of the set-up.
func (l *loader) endPhase(name string) {
	now := time.Now()
	l.info.Phases = append(l.info.Phases, backends.Phase{Name: name, Time: now.Sub(l.phaseStart)})
	l.phaseStart = now
}

// address returns the device address that a pointer stands for. The pointer must not be null.
func (l *loader) address(p plan.Pointer) cuda.Ptr {
	if p == plan.Log {
		return l.traceLog
	}
	return p.Address(l.memory.Addresses, l.tables)
}

// hostBytes returns the memory from a pointer to the end of its host buffer or pinned table.
func (l *loader) hostBytes(p plan.Pointer) []byte {
	table, index, offset := p.Split()
	if table {
		return l.pinnedTables[index][offset:]
	}
	return l.memory.Host[index][offset:]
}

// loadCode loads the modules that are not in ownModules, and looks up the plan's kernels.
func (l *loader) loadCode(generated *cuda.Binary, ownModules []*cuda.Module) {
	l.binaries = append([]cuda.Binary{*generated}, l.plan.Modules...)
	l.modules = append([]*cuda.Module{l.scope.Load(generated)}, ownModules...)
	for i := len(l.modules); i < len(l.binaries); i++ {
		l.modules = append(l.modules, l.scope.Load(&l.binaries[i]))
	}

	for _, k := range l.plan.Kernels {
		kernel := l.modules[k.Module].Kernel(k.Name, k.Shared)
		kernel.AllowClusters(k.Cluster)
		if k.ClusterSides != [3]int{} {
			kernel.SetCluster(k.ClusterSides)
		}
		l.kernels = append(l.kernels, kernel)
	}
}

// connectReports tells the generated module where to report errors and, in a traced plan, where to record spans.
func (l *loader) connectReports(t backends.Target) {
	module := l.modules[0]
	setVariable := func(name string, address cuda.Ptr) {
		l.scope.Write(module.Global(name), cuda.Bytes([]cuda.Ptr{address}))
	}

	word := l.scope.Pinned(8)
	l.fault = dag.View[uint64](word)
	setVariable(plan.FaultVariable, cuda.Address(word))

	if t.Trace != nil {
		l.traceLog = t.Trace.Log
		setVariable(plan.LogVariable, t.Trace.Log)
		l.clock = l.newClock(t)
	}
}

// uploadChunkBytes is how much of a table is uploaded at a time. A chunk stays in the host's cache while its pointers
// are replaced, and a large table is not held in memory twice.
const uploadChunkBytes = 1 << 20

// loadTables gives every table its address, and then its contents, which may point to any other table.
func (l *loader) loadTables() {
	largest := 0
	l.pinnedTables = map[int][]byte{}
	for i, t := range l.plan.Tables {
		largest = max(largest, t.Bytes)
		switch {
		case t.Variable:
			l.tables = append(l.tables, l.modules[t.Module].Global(t.Name))
		case t.Texture != nil:
			l.tables = append(l.tables, cuda.Ptr(l.scope.Texture(*t.Texture, l.address(t.Memory))))
		case t.Pinned:
			l.pinnedTables[i] = l.scope.Pinned(t.Bytes)
			l.tables = append(l.tables, cuda.Address(l.pinnedTables[i]))
		default:
			l.tables = append(l.tables, l.scope.Alloc(t.Bytes))
		}
	}

	scratch := make([]uint64, (min(uploadChunkBytes, largest)+7)/8)
	for i, t := range l.plan.Tables {
		if keepsOwnValue := (t.Variable || t.Pinned) && t.Data == nil; !keepsOwnValue {
			l.uploadTable(t, l.tables[i], scratch)
		}
		var saved []byte
		if t.Restore && l.scope.Err() == nil {
			saved = make([]byte, t.Bytes)
			l.scope.Fail(l.scope.Device().Read(saved, l.tables[i]))
			l.variables = append(l.variables, savedVariable{address: l.tables[i], initial: saved})
		}
		l.addTableSites(&t, l.tables[i], saved)
	}
}

// uploadTable writes a table to dst, with addresses in place of its pointers. It prepares each chunk in scratch.
func (l *loader) uploadTable(t plan.Table, dst cuda.Ptr, scratch []uint64) {
	pointers := t.Pointers
	for offset := 0; offset < t.Bytes; offset += uploadChunkBytes {
		chunk := cuda.Bytes(scratch)[:min(uploadChunkBytes, t.Bytes-offset)]
		copied := copy(chunk, t.Data[min(offset, len(t.Data)):])
		clear(chunk[copied:])

		firstWord := offset / 8
		endWord := (offset + uploadChunkBytes) / 8
		for len(pointers) > 0 && int(pointers[0]) < endWord {
			word := &scratch[int(pointers[0])-firstWord]
			*word = uint64(l.address(plan.Pointer(*word)))
			pointers = pointers[1:]
		}
		l.scope.Write(dst.Add(offset), chunk)
	}
}

// describeKernels fills in the info's registers and spills, which are the largest of any kernel that runs tasks, and
// its occupancy, which is that of the block configuration with the most work. It fails if a block cannot fit on an SM.
func (l *loader) describeKernels() {
	longest := -1.0
	for n, kernel := range l.kernels {
		planned := l.plan.Kernels[n]
		for _, use := range planned.Uses {
			l.info.Registers = max(l.info.Registers, kernel.Registers)
			l.info.SpillBytes = max(l.info.SpillBytes, l.binaries[planned.Module].Usage(kernel.Name).SpillBytes)

			blocksPerSM := kernel.ResidentBlocks(use.Threads, use.Shared)
			if blocksPerSM == 0 {
				l.scope.Fail(backends.Unsupportedf(
					"a block of %s, with %d threads and %d bytes of shared memory, does not fit on an SM",
					kernel.Name, use.Threads, use.Shared))
			}
			warps := arith.CeilDiv(use.Threads, dag.WarpSize)
			occupancy := float64(blocksPerSM*warps*dag.WarpSize) / float64(l.scope.Device().ThreadsPerSM)
			if use.Time > longest {
				longest = use.Time
				l.info.Occupancy = occupancy
			} else if use.Time == longest {
				l.info.Occupancy = min(l.info.Occupancy, occupancy)
			}
		}
	}
}
