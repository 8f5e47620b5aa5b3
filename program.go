package dagbench

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/store"
	"github.com/dagbench/dagbench/internal/execute"
	"github.com/dagbench/dagbench/internal/host/hostmem"
	"github.com/dagbench/dagbench/internal/measure/reference"
	"github.com/dagbench/dagbench/internal/text/suggest"
)

// Options adjust Prepare.
type Options struct {
	// Seed is passed to the buffers' Fill functions.
	Seed uint64
	// Lent maps the names of device buffers to memory that the caller has allocated and initialised. Each allocation
	// must be at least as large as its buffer, and must outlive the program, which never frees it.
	Lent map[string]cuda.Ptr
}

// A Program is a graph with its buffers, ready to run on one backend.
type Program struct {
	machine   *Machine
	graph     *dag.Graph
	scope     *cuda.Scope // owns memory and exe; nil for a backend on the host
	memory    *store.Store
	exe       backends.Executable
	bufferIDs map[string]dag.BufferID

	// lock holds a value while the program is in use. It is a channel so that waiting for it can be cancelled. It
	// guards the fields below it.
	lock chan struct{}
	// err is set, for good, once the program has failed or been closed.
	err error
	// queued is set while a run that Queue started may still be in progress.
	queued bool
	// placements is by BufferID. proposed is scratch memory for the addresses that Rebind checks.
	placements []placement
	proposed   []cuda.Ptr
}

var errClosed = errors.New("the program is closed")

// Prepare allocates and initialises g's buffers, and returns a program that runs g on the backend. It verifies
// nothing; Measure does that.
func (m *Machine) Prepare(ctx context.Context, g *dag.Graph, backend backends.Backend, o Options) (*Program, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	g, err := m.realize(ctx, g)
	if err != nil {
		return nil, err
	}
	return m.prepare(g, backend, o)
}

// prepare is Prepare for a graph whose synthetic tasks already have their bodies.
func (m *Machine) prepare(g *dag.Graph, backend backends.Backend, o Options) (*Program, error) {
	_, onGPU := backend.(backends.GPU)
	if err := hostmem.Check(hostBytes(g, onGPU)); err != nil {
		return nil, err
	}
	p := &Program{machine: m, graph: g, lock: make(chan struct{}, 1), bufferIDs: map[string]dag.BufferID{}}
	for id, b := range g.Buffers() {
		p.bufferIDs[b.Name] = dag.BufferID(id)
	}
	p.placements = placementsOf(g)
	prepare := p.prepareOnHost
	if onGPU {
		prepare = p.prepareOnGPU
	}
	if err := prepare(backend, o); err != nil {
		return nil, err
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.programs[p] = true
	return p, nil
}

// hostBytes returns the host memory that g's buffers need. On a GPU, that is the host buffers plus a staging copy of
// the largest buffer, since buffers are initialised one at a time.
func hostBytes(g *dag.Graph, onGPU bool) int {
	resident := 0
	staging := 0
	for _, b := range g.Buffers() {
		if !onGPU || b.Space != dag.Device {
			resident += b.Bytes()
		}
		if onGPU {
			staging = max(staging, b.Bytes())
		}
	}
	return resident + staging
}

func (p *Program) prepareOnHost(backend backends.Backend, o Options) (err error) {
	if len(o.Lent) > 0 {
		return errors.New("a backend on the host cannot use lent device memory")
	}
	p.memory = store.OnHost(p.graph, reference.Inputs(p.graph, o.Seed))
	p.exe, err = backends.Prepare(backend, p.graph, backends.Target{Memory: p.memory.Memory})
	return err
}

// prepareOnGPU frees whatever it has allocated if it fails.
func (p *Program) prepareOnGPU(backend backends.Backend, o Options) error {
	device := p.machine.Device()
	if device == nil {
		return fmt.Errorf("%w: the machine has no GPU", cuda.ErrUnavailable)
	}
	p.scope = device.NewScope()
	err := device.Do(func() error {
		err := p.allocateOnGPU(o)
		if err != nil {
			return err
		}
		target := backends.Target{Device: device, Toolkit: p.machine.harness.Toolkit, Memory: p.memory.Memory, Updatable: true}
		p.exe, err = backends.Prepare(backend, p.graph, target)
		if err == nil {
			p.scope.Defer(p.exe.Close)
		}
		return err
	})
	if err != nil {
		return cmp.Or(err, device.Do(p.scope.Close))
	}
	return nil
}

// allocateOnGPU allocates and initialises every buffer that the caller has not lent.
func (p *Program) allocateOnGPU(o Options) error {
	lent, err := p.lentByID(o.Lent)
	if err != nil {
		return err
	}
	p.memory, err = store.OnDevice(p.scope, p.graph, lent, 0)
	if err != nil {
		return err
	}
	for id := range dag.BufferID(len(p.graph.Buffers())) {
		if _, isLent := lent[id]; isLent {
			continue
		}
		if err := p.memory.Write(id, reference.Initial(p.graph, id, o.Seed)); err != nil {
			return err
		}
	}
	return nil
}

// lentByID checks Options.Lent, and returns its addresses by buffer ID.
func (p *Program) lentByID(byName map[string]cuda.Ptr) (map[dag.BufferID]cuda.Ptr, error) {
	lent := map[dag.BufferID]cuda.Ptr{}
	for name, address := range byName {
		id, err := p.deviceBufferID(name)
		if err != nil {
			return nil, err
		}
		if address == 0 {
			return nil, fmt.Errorf("buffer %q is lent a null pointer", name)
		}
		lent[id] = address
	}
	return lent, nil
}

// bufferID returns the ID of the named buffer, or an error that suggests a similar name.
func (p *Program) bufferID(name string) (dag.BufferID, error) {
	if id, ok := p.bufferIDs[name]; ok {
		return id, nil
	}
	var names []string
	for _, b := range p.graph.Buffers() {
		names = append(names, b.Name)
	}
	return 0, suggest.Unknown("buffer", name, names)
}

// withDevice runs f inside Device.Do if the program is on a GPU, and directly otherwise.
func (p *Program) withDevice(f func() error) error {
	if p.scope == nil {
		return f()
	}
	return p.scope.Device().Do(f)
}

// withLock is like exclusively, but f may also use the program's device.
func (p *Program) withLock(ctx context.Context, f func() error) error {
	return p.exclusively(ctx, func() error { return p.withDevice(f) })
}

// exclusively runs f with exclusive use of the program. It returns an error instead if the context ends first, or if
// the program has failed or been closed.
func (p *Program) exclusively(ctx context.Context, f func() error) error {
	select {
	case p.lock <- struct{}{}:
		defer func() { <-p.lock }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if p.err != nil {
		return p.err
	}
	return f()
}

// whenIdle is like withLock, but first waits for the runs that Queue has started.
func (p *Program) whenIdle(ctx context.Context, f func() error) error {
	return p.withLock(ctx, func() error {
		if p.queued {
			p.queued = false
			p.err = p.exe.Wait()
			if p.err != nil {
				return p.err
			}
		}
		return f()
	})
}

// Run runs the graph once and waits for it. Buffers keep their contents from run to run. Kernels cannot be stopped,
// so the context can only prevent a run that has not begun. After a run fails, the program can only be closed,
// unless CUDA only refused to follow a Rebind.
func (p *Program) Run(ctx context.Context) error {
	return p.whenIdle(ctx, func() error {
		// The context may have ended during the wait for the device.
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := p.exe.Submit(); err != nil {
			return p.failedToStart(err)
		}
		p.err = p.exe.Wait()
		return p.err
	})
}

// failedToStart returns the error of starting a run. That error ends the program, unless it left nothing queued.
func (p *Program) failedToStart(err error) error {
	if !errors.Is(err, execute.ErrUpdateRefused) {
		p.err = err
	}
	return err
}

// Queue queues a run on the caller's stream: the run follows the stream's earlier work, and its later work follows
// the run. The stream is a CUstream or cudaStream_t of the machine's context, or zero for the default stream, and must
// not be capturing. The backend must be a built-in GPU backend.
//
// Queue blocks only if the plan makes the host read from the device or copy pageable memory, if another program's queued
// run holds the pending-launch pool, or if queued runs have filled the staging buffer with what Set and Rebind changed.
// A later call, such as Wait, reports whether the run failed.
func (p *Program) Queue(ctx context.Context, stream uintptr) error {
	return p.withLock(ctx, func() error {
		exe, ok := p.exe.(interface{ Queue(*cuda.Stream) error })
		if !ok {
			return backends.Unsupportedf("the program's backend cannot queue a run on a stream")
		}
		p.queued = true
		if err := exe.Queue(p.scope.Device().Borrow(stream)); err != nil {
			return p.failedToStart(err)
		}
		return nil
	})
}

// Wait waits for the queued runs, and returns an error if one failed. Run, Read, Write and Info do this first too.
func (p *Program) Wait(ctx context.Context) error {
	return p.whenIdle(ctx, func() error { return nil })
}

// Read returns a copy of the named buffer's bytes. Use dag.View to see them as elements.
func (p *Program) Read(ctx context.Context, buffer string) (data []byte, err error) {
	id, err := p.bufferID(buffer)
	if err != nil {
		return nil, err
	}
	err = p.whenIdle(ctx, func() (err error) {
		data, err = p.memory.Read(id)
		return err
	})
	return data, err
}

// Write replaces the contents of the named buffer. The data must be exactly the buffer's size.
func (p *Program) Write(ctx context.Context, buffer string, data []byte) error {
	id, err := p.bufferID(buffer)
	if err != nil {
		return err
	}
	if size := p.graph.Buffers()[id].Bytes(); len(data) != size {
		return fmt.Errorf("buffer %q has %d bytes, not %d", buffer, size, len(data))
	}
	return p.whenIdle(ctx, func() error { return p.memory.Write(id, data) })
}

// Info describes how the program runs.
func (p *Program) Info(ctx context.Context) (info backends.Info, err error) {
	err = p.whenIdle(ctx, func() (err error) {
		info, err = p.exe.Info()
		return err
	})
	return info, err
}

// Close waits for any run to end, and frees the program. Closing twice is harmless.
func (p *Program) Close() error {
	p.lock <- struct{}{}
	defer func() { <-p.lock }()
	if p.exe == nil {
		return nil
	}
	p.err = errClosed
	if r, ok := p.exe.(*execute.Runtime); ok {
		r.Stop()
	}

	// If the device's context cannot be made current, the machine keeps the program, and tries again when it closes.
	return p.withDevice(func() error {
		p.machine.mu.Lock()
		delete(p.machine.programs, p)
		p.machine.mu.Unlock()
		exe := p.exe
		p.exe = nil
		p.memory = nil
		if p.scope == nil {
			return exe.Close()
		}
		return p.scope.Close()
	})
}
