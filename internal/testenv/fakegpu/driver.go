package fakegpu

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/data/texture"
	"github.com/dagbench/dagbench/internal/host/driver"
)

// A fakeDriver implements driver.Driver for a GPU. The names that it passes to call are the keys of GPU.Calls.
type fakeDriver struct{ *GPU }

func (f fakeDriver) Binding() string                 { return "fake" }
func (f fakeDriver) Version() (int, error)           { return 13000, f.callWithoutContext("version") }
func (f fakeDriver) Device(ordinal int) (int, error) { return ordinal, f.callWithoutContext("device") }
func (f fakeDriver) DeviceName(int) (string, error) {
	return f.Name, f.callWithoutContext("deviceName")
}

func (f fakeDriver) Attribute(_, attribute int) (int, error) {
	values := map[int]int{
		driver.AttributeMajor:           f.Arch / 10,
		driver.AttributeMinor:           f.Arch % 10,
		driver.AttributeSMs:             f.SMs,
		driver.AttributeCopyEngines:     f.CopyEngines,
		driver.AttributeMPS:             f.MPS,
		driver.AttributeThreadsPerSM:    f.ThreadsPerSM,
		driver.AttributeThreadsPerBlock: f.ThreadsPerBlock,
		driver.AttributeSharedPerBlock:  f.SharedPerBlock,
	}
	return values[attribute], f.callWithoutContext("attribute")
}

// primaryContext is the handle of the only context.
const primaryContext = 1

func (f fakeDriver) RetainContext(int) (driver.Handle, error) {
	err := f.callWithoutContext("retainContext")
	if err == nil {
		f.objects[primaryContext] = &object{kind: "context"}
	}
	return primaryContext, err
}

func (f fakeDriver) ReleaseContext(int) error {
	f.live("context", primaryContext)
	delete(f.objects, primaryContext)
	// A device cannot destroy its main stream if it cannot enter the context, so that must not count as a leak.
	if f.Failed != nil && f.Failed.Call == "pushContext" {
		maps.DeleteFunc(f.objects, func(_ driver.Handle, o *object) bool { return o.kind == "stream" })
	}
	return f.callWithoutContext("releaseContext")
}

func (f fakeDriver) PushContext(context driver.Handle) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.live("context", context)
	err := f.countCall("pushContext")
	if err == nil {
		f.contextDepth[unix.Gettid()]++
	}
	return err
}

func (f fakeDriver) PopContext() error {
	return f.cleanUp("popContext", func() { f.contextDepth[unix.Gettid()]-- })
}

func (f fakeDriver) Synchronize() error {
	return f.cleanUp("synchronize", func() {
		for _, o := range f.objects {
			o.busy = false
		}
		f.remember(func(h *History) { h.synchronize(slices.Collect(maps.Keys(h.clocks))...) })
	})
}

func (f fakeDriver) SetLimit(limit, value int) error {
	return f.call("setLimit", func() { f.limits[limit] = value })
}

func (f fakeDriver) Limit(limit int) (value int, err error) {
	err = f.call("limit", func() { value = f.limits[limit] })
	return value, err
}

func (f fakeDriver) MemoryInfo() (free, total int, err error) {
	err = f.call("memoryInfo", func() { free = f.Memory - f.usedBytes })
	return free, f.Memory, err
}

func (f fakeDriver) Alloc(bytes int) (driver.Ptr, error) {
	if f.usedBytes+bytes > f.Memory {
		return 0, &driver.Error{Call: "alloc", Code: 2, Name: "CUDA_ERROR_OUT_OF_MEMORY"}
	}
	h, err := f.create(object{kind: "memory", size: bytes})
	if err == nil {
		f.usedBytes += bytes
		f.Peak = max(f.Peak, f.usedBytes)
	}
	return driver.Ptr(h), err
}

// DestroyExec needs no context.
func (f fakeDriver) DestroyExec(h driver.Handle) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.live("exec", h)
	delete(f.objects, h)
	return f.countCall("destroy exec")
}

func (f fakeDriver) Free(p driver.Ptr) error { return f.destroy("memory", driver.Handle(p)) }

func (f fakeDriver) AllocPinned(bytes int) (data []byte, err error) {
	err = f.call("allocPinned", func() {
		data = cuda.Bytes(make([]uint64, bytes/8+1))[:bytes]
		f.objects[driver.Handle(cuda.Address(data))] = &object{kind: "pinned", data: data}
		f.pinned = append(f.pinned, data)
	})
	return data, err
}

func (f fakeDriver) FreePinned(data []byte) error {
	return f.destroy("pinned", driver.Handle(cuda.Address(data)))
}

func (f fakeDriver) Write(dst driver.Ptr, src []byte) error {
	return f.call("write", func() {
		f.checkRange(dst, len(src))
		f.remember(func(h *History) { h.write(dst, src) })
	})
}

func (f fakeDriver) Read(dst []byte, src driver.Ptr) error {
	return f.call("read", func() {
		f.checkRange(src, len(dst))
		clear(dst)
		f.remember(func(h *History) { h.read(dst, src) })
	})
}

func (f fakeDriver) CreateArray(texture.Object) (driver.Handle, error) {
	return f.create(object{kind: "array"})
}
func (f fakeDriver) DestroyArray(array driver.Handle) error { return f.destroy("array", array) }

func (f fakeDriver) CreateTexture(o texture.Object, memory driver.Ptr) (h driver.Handle, err error) {
	err = f.call("createTexture", func() {
		if o.InArray() {
			f.live("array", driver.Handle(memory))
		} else {
			f.checkRange(memory, o.Bytes())
		}
		h = f.add(object{kind: string(o.Kind) + " texture"})
	})
	return h, err
}

func (f fakeDriver) DestroyTexture(kind texture.Kind, h driver.Handle) error {
	return f.destroy(string(kind)+" texture", h)
}

func (f fakeDriver) LoadModule(image []byte) (driver.Handle, error) {
	return f.create(object{kind: "module", data: image})
}

func (f fakeDriver) UnloadModule(module driver.Handle) error { return f.destroy("module", module) }

// findSymbol adds a function or variable, and complains unless its module's image contains its name.
func (f *GPU) findSymbol(o object) (h driver.Handle, err error) {
	err = f.call("find "+o.kind, func() {
		if !bytes.Contains(f.live("module", o.parent).data, []byte(o.name+"\x00")) {
			f.complain("the module has no %s", o.name)
		}
		h = f.add(o)
	})
	return h, err
}

func (f fakeDriver) Global(module driver.Handle, name string) (driver.Ptr, error) {
	h, err := f.findSymbol(object{kind: "variable", name: name, parent: module, size: 4096})
	return driver.Ptr(h), err
}

func (f fakeDriver) Function(module driver.Handle, name string) (driver.Handle, error) {
	return f.findSymbol(object{kind: "function", name: name, parent: module, size: 48 << 10})
}

func (f fakeDriver) FunctionAttribute(function driver.Handle, _ int) (int, error) {
	return 32, f.call("functionAttribute", func() { f.live("function", function) })
}

func (f fakeDriver) SetFunctionAttribute(function driver.Handle, _, shared int) error {
	return f.call("setFunctionAttribute", func() {
		f.live("function", function).size = shared
		if shared > f.SharedPerBlock {
			f.complain("asked for %d bytes of shared memory", shared)
		}
	})
}

// blocksPerSM is a simple occupancy model, which ignores registers.
func (f *GPU) blocksPerSM(threads, shared int) int {
	const maxBlocks = 32
	const reserved = 1024 // bytes of shared memory that the system takes per block
	return min(maxBlocks, f.ThreadsPerSM/threads, (f.SharedPerBlock+reserved)/(shared+reserved))
}

func (f fakeDriver) ResidentBlocks(function driver.Handle, threads, shared int) (int, error) {
	return f.blocksPerSM(threads, shared), f.call("residentBlocks", func() { f.live("function", function) })
}

func (f fakeDriver) CreateStream(bool) (driver.Handle, error) {
	return f.create(object{kind: "stream"})
}
func (f fakeDriver) DestroyStream(h driver.Handle) error    { return f.destroy("stream", h) }
func (f fakeDriver) CreateEvent(int) (driver.Handle, error) { return f.create(object{kind: "event"}) }
func (f fakeDriver) DestroyEvent(h driver.Handle) error     { return f.destroy("event", h) }
func (f fakeDriver) CreateGraph() (driver.Handle, error)    { return f.create(object{kind: "graph"}) }
func (f fakeDriver) DestroyGraph(h driver.Handle) error     { return f.destroy("graph", h) }

func (f fakeDriver) Elapsed(from, to driver.Handle) (float32, error) {
	return 0, f.call("elapsed", func() {
		f.live("event", from)
		f.live("event", to)
	})
}

func (f fakeDriver) SynchronizeEvent(event driver.Handle) error {
	return f.call("synchronizeEvent", func() {
		f.live("event", event)
		f.remember(func(h *History) { h.synchronize(event) })
	})
}

// checkLaunch counts a launch, and complains if it would fail or deadlock on a real GPU.
func (f *GPU) checkLaunch(l driver.Launch) {
	blocks := l.Grid[0] * l.Grid[1] * l.Grid[2]
	threads := l.Block[0] * l.Block[1] * l.Block[2]
	f.Launches++
	k := f.live("function", l.Function)
	switch {
	case blocks < 1 || threads < 1 || threads > f.ThreadsPerBlock || l.Shared > k.size:
		f.complain("%s cannot have %d blocks of %d threads and %d shared bytes", k.name, blocks, threads, l.Shared)
	case l.Overlap && f.Arch < 90:
		f.complain("%s uses programmatic dependent launch on sm_%d", k.name, f.Arch)
	case strings.HasPrefix(k.name, "persistent") && blocks > f.SMs*f.blocksPerSM(threads, l.Shared):
		f.complain("the %d blocks of %s cannot all be resident", blocks, k.name)
	}
}

// enqueue makes a call that leaves a stream busy.
func (f *GPU) enqueue(e Enqueued, effect func()) error {
	return f.call(e.Call, func() {
		f.live("stream", e.Stream).busy = true
		if f.OnEnqueue != nil {
			f.OnEnqueue(e)
		}
		effect()
	})
}

func (f fakeDriver) Launch(s *driver.Stream, l driver.Launch) error {
	return f.enqueue(Enqueued{Call: "launch", Stream: s.Handle, Overlap: l.Overlap}, func() {
		f.checkLaunch(l)
		f.profileLaunch(s.Handle, l)
		f.remember(func(h *History) { h.enqueue(queuedItem{stream: s.Handle, description: h.describeLaunch(l)}) })
	})
}

func (f fakeDriver) CopyAsync(s *driver.Stream, c driver.Copy) error {
	return f.enqueue(Enqueued{Call: "copyAsync", Stream: s.Handle}, func() {
		f.checkCopy(c)
		f.Profiler.record(s.Handle, 0)
		f.remember(func(h *History) { h.copy(s.Handle, c) })
		// A 4-byte copy to the host reads the block count of a device-sized task. Give it 1, so that the task is launched.
		if page := f.objects[driver.Handle(c.Dst)]; page != nil && len(page.data) == 4 {
			page.data[0] = 1
		}
	})
}

func (f fakeDriver) MemsetAsync(s *driver.Stream, memset driver.Memset) error {
	return f.enqueue(Enqueued{Call: "memsetAsync", Stream: s.Handle}, func() {
		f.checkRange(memset.Dst, memset.Bytes)
		f.Profiler.record(s.Handle, 0)
		f.remember(func(h *History) { h.enqueue(queuedItem{stream: s.Handle, description: describeMemset(memset)}) })
	})
}

func (f fakeDriver) Record(s *driver.Stream, event driver.Handle) error {
	return f.enqueue(Enqueued{Call: "record", Stream: s.Handle, Event: event}, func() {
		f.live("event", event)
		f.remember(func(h *History) { h.record(event, s.Handle) })
	})
}

func (f fakeDriver) Wait(s *driver.Stream, event driver.Handle) error {
	return f.enqueue(Enqueued{Call: "wait", Stream: s.Handle, Event: event}, func() {
		f.live("event", event)
		f.remember(func(h *History) { h.follow(s.Handle, event) })
	})
}

func (f fakeDriver) LaunchGraph(s *driver.Stream, exec driver.Handle) error {
	return f.enqueue(Enqueued{Call: "launchGraph", Stream: s.Handle}, func() {
		f.live("exec", exec)
		f.profileGraph(s.Handle, exec)
		f.remember(func(h *History) { h.launchGraph(s.Handle, exec) })
	})
}

func (f fakeDriver) SynchronizeStream(s *driver.Stream) error {
	return f.call("synchronizeStream", func() {
		f.live("stream", s.Handle).busy = false
		f.remember(func(h *History) { h.synchronize(s.Handle) })
	})
}

func (f fakeDriver) QueryStream(s *driver.Stream) (idle bool, err error) {
	err = f.call("queryStream", func() {
		stream := f.live("stream", s.Handle)
		stream.busy = stream.busy && f.Stalled.Load()
		idle = !stream.busy
	})
	return idle, err
}

// A nodeWork is what a node of a CUDA graph does.
type nodeWork struct {
	kind     string
	check    func()
	describe func(*History) string
}

func (f *GPU) launchWork(l driver.Launch) nodeWork {
	return nodeWork{"kernel", func() { f.checkLaunch(l) }, func(h *History) string { return h.describeLaunch(l) }}
}

func (f *GPU) copyWork(c driver.Copy) nodeWork {
	return nodeWork{"copy", func() { f.checkCopy(c) }, func(h *History) string { return h.describeCopy(c) }}
}

func (f *GPU) memsetWork(m driver.Memset) nodeWork {
	return nodeWork{"memset", func() { f.checkRange(m.Dst, m.Bytes) }, func(*History) string { return describeMemset(m) }}
}

// otherWork is that of a node which is described by its kind alone.
func otherWork(kind string, check func()) nodeWork {
	return nodeWork{kind, check, func(*History) string { return kind }}
}

// setNode complains unless the node is of the work's kind, and in the graph that exec was made from or in a body within it.
func (f *GPU) setNode(exec driver.Handle, node driver.Node, work nodeWork) error {
	return f.call("setNode", func() {
		n := f.live("node", driver.Handle(node))
		graph := n.parent
		for f.live("graph", graph).parent != 0 {
			graph = f.objects[graph].parent
		}
		if n.name != work.kind || fmt.Sprint(graph) != f.live("exec", exec).name {
			f.complain("a node of kind %q, or of another graph, is set as a %s", n.name, work.kind)
		}
		work.check()
		f.remember(func(h *History) { h.setNode(exec, node, work.describe(h)) })
	})
}

func (f fakeDriver) SetLaunch(_ *driver.Frame, exec driver.Handle, node driver.Node, l driver.Launch) error {
	return f.setNode(exec, node, f.launchWork(l))
}

func (f fakeDriver) SetCopy(exec, _ driver.Handle, node driver.Node, c driver.Copy) error {
	return f.setNode(exec, node, f.copyWork(c))
}

func (f fakeDriver) SetMemset(exec, _ driver.Handle, node driver.Node, memset driver.Memset) error {
	return f.setNode(exec, node, f.memsetWork(memset))
}

func (f *GPU) addNode(graph driver.Handle, after []driver.Node, work nodeWork) (node driver.Node, err error) {
	err = f.call("addNode", func() {
		f.live("graph", graph)
		for i, n := range after {
			f.live("node", driver.Handle(n))
			if slices.Contains(after[:i], n) {
				f.complain("a node depends twice on another")
			}
		}
		work.check()
		node = driver.Node(f.add(object{kind: "node", name: work.kind, parent: graph}))
		f.remember(func(h *History) { h.setNode(graph, node, work.describe(h)) })
	})
	return node, err
}

func (f fakeDriver) AddLaunch(graph driver.Handle, after []driver.Node, l driver.Launch) (driver.Node, error) {
	return f.addNode(graph, after, f.launchWork(l))
}

func (f fakeDriver) AddCopy(graph, _ driver.Handle, after []driver.Node, c driver.Copy) (driver.Node, error) {
	return f.addNode(graph, after, f.copyWork(c))
}

func (f fakeDriver) AddMemset(graph, _ driver.Handle, after []driver.Node, memset driver.Memset) (driver.Node, error) {
	return f.addNode(graph, after, f.memsetWork(memset))
}

func (f fakeDriver) AddRecord(graph driver.Handle, after []driver.Node, event driver.Handle) (driver.Node, error) {
	return f.addNode(graph, after, otherWork("record", func() { f.live("event", event) }))
}

func (f fakeDriver) AddProgrammaticEdge(_ driver.Handle, from, to driver.Node) error {
	return f.call("addOverlap", func() {
		if f.live("node", driver.Handle(from)).name != "kernel" || f.live("node", driver.Handle(to)).name != "kernel" {
			f.complain("a programmatic edge must join two kernels")
		}
	})
}

func (f fakeDriver) CreateCondition(graph, _ driver.Handle) (driver.Condition, error) {
	h, err := f.create(object{kind: "condition", parent: graph})
	return driver.Condition(h), err
}

func (f fakeDriver) AddConditional(
	graph, _ driver.Handle, after []driver.Node, c driver.Condition, _ int,
) (node driver.Node, body driver.Handle, err error) {
	node, err = f.addNode(graph, after, otherWork("conditional", func() {
		if condition := f.live("condition", driver.Handle(c)); condition.parent != graph || condition.name != "" {
			f.complain("a condition must control exactly one node, in the graph that it was created for")
		} else {
			condition.name = "used"
		}
		body = f.add(object{kind: "graph", parent: graph})
		f.remember(func(h *History) { h.bodies[graph] = append(h.bodies[graph], body) })
	}))
	return node, body, err
}

func (f fakeDriver) Upload(s *driver.Stream, exec driver.Handle) error {
	return f.enqueue(Enqueued{Call: "upload", Stream: s.Handle}, func() { f.live("exec", exec) })
}

func (f fakeDriver) Instantiate(graph driver.Handle, _ int) (exec driver.Handle, err error) {
	err = f.call("instantiate", func() {
		f.live("graph", graph)
		exec = f.add(object{kind: "exec", name: fmt.Sprint(graph)})
		f.remember(func(h *History) { h.instantiate(exec, graph) })
	})
	return exec, err
}
