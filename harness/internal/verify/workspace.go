package verify

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/store"
	"github.com/dagbench/dagbench/internal/measure/reference"
	"github.com/dagbench/dagbench/internal/measure/stage"
)

// A Workspace is one allocation of a graph's buffers. All the backends of a measurement run on it, one at a time.
type Workspace struct {
	*Expected
	Store *store.Store
	// Target's Stream also carries the resets and checks. It is nil on the host.
	Target backends.Target
	// Flush is a memset that evicts the L2 cache at the end of each reset. It is skipped if it has no bytes.
	Flush cuda.Fill

	// inputCopies holds a device copy of each input that a run overwrites.
	inputCopies map[dag.BufferID]cuda.Ptr
	// The parts of the outputs in device memory are in checks, and checkLaunch compares them all. The other outputs are
	// in hostOutputs.
	checks      []deviceCheck
	checkLaunch cuda.Launch
	hostOutputs []dag.BufferID
	// totals holds one float64 per check on the device, and hostTotals is its pinned copy.
	totals     cuda.Ptr
	hostTotals []byte
}

// OnHost returns a workspace for backends that run on the host.
func (e *Expected) OnHost() (*Workspace, error) {
	// A missing twin is not an error here, so that each backend can report that it does not support the graph.
	if err := e.solveOnHost(); err != nil && e.noTwin == nil {
		return nil, fmt.Errorf("%s: %w", stage.Reference, err)
	}
	e.distinguishPoison()
	s := store.OnHost(e.Graph, e.freshMemory(reference.Poison))
	return &Workspace{Expected: e, Store: s, Target: backends.Target{Memory: s.Memory}}, nil
}

// OnDevice returns a workspace on the GPU, which lasts until the scope is closed. If a task has no Go twin, the expected
// outputs come from running the serial backend.
func (e *Expected) OnDevice(scope *cuda.Scope, toolkit *cuda.Toolkit, serial backends.Backend) (*Workspace, error) {
	// The device must also have space for the expected outputs.
	expectedBytes := 0
	for _, b := range e.Graph.Buffers() {
		if b.Output && b.Space == dag.Device {
			expectedBytes += b.Bytes()
		}
	}
	s, err := store.OnDevice(scope, e.Graph, nil, expectedBytes)
	if err != nil {
		return nil, err
	}
	w := &Workspace{
		Expected:    e,
		Store:       s,
		Target:      backends.Target{Device: scope.Device(), Toolkit: toolkit, Memory: s.Memory, Stream: scope.MainStream()},
		inputCopies: map[dag.BufferID]cuda.Ptr{},
	}
	for id, data := range e.Inputs() {
		if data != nil {
			scope.Fail(s.Write(dag.BufferID(id), data))
		}
	}
	return w, w.finishOnDevice(scope, serial)
}

// WithValues returns a workspace that has w's buffers on the device, and expects the outputs for other values of the
// graph's variable parameters.
func (w *Workspace) WithValues(values []dag.Arg, scope *cuda.Scope, serial backends.Backend) (*Workspace, error) {
	fixed, err := w.Graph.Fix(values)
	if err != nil {
		return nil, err
	}
	e := Expect(fixed, w.Seed)
	other := &Workspace{
		Expected: e, Store: w.Store, Target: w.Target, Flush: w.Flush, inputCopies: maps.Clone(w.inputCopies),
	}

	// The inputs are shared too. Poison is not, since it is chosen to differ from one set of outputs.
	e.initial = slices.Clone(w.initial)
	for _, id := range e.toReset {
		if b := &w.Graph.Buffers()[id]; b.Fill == nil || b.Poisoned != nil {
			e.initial[id] = e.inputOf(id)
			delete(other.inputCopies, id)
		}
	}
	if err := e.CheckHostMemory(true); err != nil {
		return nil, err
	}
	return other, other.finishOnDevice(scope, serial)
}

// finishOnDevice finds the expected outputs, and loads what Reset and Check need. The inputs must be in place.
func (w *Workspace) finishOnDevice(scope *cuda.Scope, serial backends.Backend) error {
	w.uploadInputCopies(scope)
	if err := scope.Err(); err != nil {
		return err
	}

	err := w.solveOnHost()
	if err != nil && w.noTwin != nil {
		err = w.solveSerially(serial)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", stage.Reference, err)
	}
	w.distinguishPoison()
	w.uploadInputCopies(scope)
	return w.loadChecks(scope)
}

// uploadInputCopies adds the inputCopies that are missing.
func (w *Workspace) uploadInputCopies(scope *cuda.Scope) {
	for _, id := range w.toReset {
		if _, uploaded := w.inputCopies[id]; !uploaded && w.initial[id] != nil && w.Store.Host[id] == nil {
			w.inputCopies[id] = cuda.Upload(scope, w.initial[id])
		}
	}
}

// solveSerially takes the expected outputs from a serial run on zeroed memory, and keeps them only if a second run on
// poisoned memory agrees. Poison is a valid integer, so with one run an element that no task writes would go unnoticed.
func (w *Workspace) solveSerially(serial backends.Backend) (err error) {
	if serial == nil {
		return errors.New("a task has no Go twin, and the harness no serial backend")
	}
	x, err := backends.Prepare(serial, w.Graph, w.Target)
	if err != nil {
		return err
	}
	defer func() {
		err = cmp.Or(err, x.Close())
		if err != nil {
			w.want = nil
		}
	}()

	run := func(blank byte) error {
		if err := w.reset(x, blank); err != nil {
			return err
		}
		if err := x.Submit(); err != nil {
			return err
		}
		return x.Wait()
	}
	if err := run(0); err != nil {
		return err
	}
	if err := w.setExpected(w.Store.Read); err != nil {
		return err
	}
	if err := run(reference.Poison); err != nil {
		return err
	}
	return w.EachOutput(w.checkWritten)
}

// checkWritten compares an output of the run on poisoned memory with the same output of the run on zeroed memory.
func (w *Workspace) checkWritten(id dag.BufferID, poisoned []byte) error {
	// A mismatch with the buffer's Expect, or a NaN that both runs produce, is reported later in each backend's row.
	if w.Graph.Buffers()[id].Expect != nil || bytes.Equal(poisoned, w.want[id]) {
		return nil
	}
	if err := w.compare(id, poisoned); err != nil {
		return fmt.Errorf("an output is not wholly written, depends on memory that nothing fills or writes, "+
			"or varies from run to run: %w", err)
	}
	return nil
}

// Reset prepares for a run of x. It sets the device up for x, poisons the buffers that the run must write, and restores
// the inputs that the run overwrites. It returns when the device is idle.
func (w *Workspace) Reset(x backends.Executable) error { return w.reset(x, reference.Poison) }

// reset is Reset with blank in place of the poison.
func (w *Workspace) reset(x backends.Executable, blank byte) (err error) {
	if c, ok := x.(backends.Claimer); ok {
		err = c.Claim()
	} else if w.Target.Device != nil {
		err = w.Target.Device.ShrinkPending()
	}
	if p, ok := x.(reference.Poisoner); ok {
		p.Poison(blank)
	}

	for _, id := range w.toReset {
		if w.Store.Host[id] != nil {
			w.restore(w.Store.Host, id, blank)
			continue
		}
		dst := w.Store.Addresses[id]
		if src, ok := w.inputCopies[id]; ok {
			err = cmp.Or(err, w.Target.Stream.Copy(cuda.Copy{Dst: dst, Src: src, Bytes: len(w.initial[id])}))
		} else {
			err = cmp.Or(err, w.Target.Stream.Fill(cuda.Fill{Dst: dst, Bytes: w.Graph.Buffers()[id].Bytes(), Value: blank}))
		}
	}

	if w.Target.Stream == nil {
		return err
	}
	if w.Flush.Bytes > 0 {
		err = cmp.Or(err, w.Target.Stream.Fill(w.Flush))
	}
	return cmp.Or(err, w.Target.Stream.Synchronize())
}

// EachOutput calls visit with the current contents of each output, and stops at the first error.
// The contents are valid only during the call.
func (w *Workspace) EachOutput(visit func(dag.BufferID, []byte) error) error {
	return w.eachBuffer(w.outputs, visit)
}

func (w *Workspace) eachBuffer(ids []dag.BufferID, visit func(dag.BufferID, []byte) error) (err error) {
	for _, id := range ids {
		data := w.Store.Host[id]
		if data == nil {
			data, err = w.Store.Read(id)
			if err != nil {
				return err
			}
		}
		if err := visit(id, data); err != nil {
			return err
		}
	}
	return nil
}
