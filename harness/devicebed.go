package harness

import (
	"cmp"
	_ "embed" // for the CUDA source
	"errors"
	"fmt"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/reference"
	"github.com/dagbench/dagbench/internal/stage"
	"github.com/dagbench/dagbench/internal/store"
)

//go:embed check.cu
var checkSource string

type deviceBed struct {
	answers *answerKey
	memory  *store.Store
	scope   *cuda.Scope
	toolkit *cuda.Toolkit
	stream  *cuda.Stream
	// pristine has a device copy of each input that a run changes.
	pristine map[dag.BufferID]cuda.Ptr
	checks   []deviceCheck
	// distances has a float64 for each check, on the device and on the host.
	distances     cuda.Ptr
	hostDistances []byte
	// flush, if it has any bytes, ends each reset.
	flush cuda.Fill
}

// A deviceCheck passes an output whose distance from the expected one is zero,
// or below limit. Otherwise the host decides, and says what is wrong.
type deviceCheck struct {
	buffer dag.BufferID
	launch cuda.Launch
	limit  float64
}

func newDeviceBed(scope *cuda.Scope, toolkit *cuda.Toolkit, key *answerKey, serial backends.Backend) (*deviceBed, error) {
	g, copies := key.graph, 0
	for _, id := range key.outputs() {
		if b := &g.Buffers()[id]; b.Space == dag.Device {
			copies += b.Bytes()
		}
	}
	memory, err := store.OnDevice(scope, g, nil, copies)
	if err != nil {
		return nil, err
	}
	b := &deviceBed{answers: key, memory: memory, scope: scope, toolkit: toolkit, stream: scope.Stream(false), pristine: map[dag.BufferID]cuda.Ptr{}}
	key.makeInputs()
	for id, data := range key.initial {
		if data != nil {
			scope.Fail(memory.Write(dag.BufferID(id), data))
		}
	}
	for _, id := range key.changed {
		if key.initial[id] != nil && memory.Host[id] == nil {
			b.pristine[id] = cuda.Upload(scope, key.initial[id])
		}
	}
	if err := scope.Err(); err != nil {
		return nil, err
	}
	if key.solvableOnHost() {
		err = key.solveOnHost()
	} else if key.want == nil {
		err = b.solveSerially(serial)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", stage.Reference, err)
	}
	return b, b.loadChecks()
}

func (b *deviceBed) key() *answerKey     { return b.answers }
func (b *deviceBed) store() *store.Store { return b.memory }

func (b *deviceBed) target() backends.Target {
	return backends.Target{Device: b.scope.Device(), Toolkit: b.toolkit, Memory: b.memory.Memory}
}

func (b *deviceBed) solveSerially(serial backends.Backend) (err error) {
	if serial == nil {
		return errors.New("a body has no Go twin, and the harness no serial backend")
	}
	x, err := serial.Prepare(b.answers.graph, b.target())
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, x.Close()) }()
	if _, _, err := runOnce(b, x); err != nil {
		return err
	}
	return b.answers.learn(b.memory)
}

func squaredNorm[T float32 | float64](data []byte) (sum float64) {
	for _, v := range dag.View[T](data) {
		sum += float64(v) * float64(v)
	}
	return sum
}

func (b *deviceBed) loadChecks() error {
	const threads, blocksPerSM = 256, 8
	device := b.scope.Device()
	binary, err := b.toolkit.Compile(cuda.Source{Text: checkSource, Arch: device.Arch})
	if err != nil {
		return err
	}
	module, outputs := b.scope.Load(binary), b.answers.outputs()
	b.distances, b.hostDistances = b.scope.Alloc(8*len(outputs)), b.scope.Pinned(8*len(outputs))
	for _, id := range outputs {
		buffer, want := &b.answers.graph.Buffers()[id], b.answers.want[id]
		if buffer.Space != dag.Device {
			continue
		}
		name, count, norm := "check_words", len(want)/4, 0.0
		switch {
		case buffer.Type == dag.Uint8:
			name, count = "check_bytes", len(want)
		case buffer.Type == dag.Float32 && buffer.Tolerance > 0:
			name, norm = "check_f32", squaredNorm[float32](want)
		case buffer.Type == dag.Float64 && buffer.Tolerance > 0:
			name, count, norm = "check_f64", buffer.Len, squaredNorm[float64](want)
		}
		args := cuda.Args{
			uint64(b.memory.Addresses[id]), uint64(cuda.Upload(b.scope, want)), uint64(count), uint64(b.distances.Add(8 * len(b.checks))),
		}
		blocks := min(blocksPerSM*device.SMs, (count+threads-1)/threads)
		launch := cuda.Launch{Kernel: module.Kernel(name, 0), Blocks: blocks, Threads: threads, Args: args}
		b.checks = append(b.checks, deviceCheck{id, launch, norm * buffer.Tolerance * buffer.Tolerance})
	}
	return b.scope.Err()
}

// chill has every reset from now on push the buffers out of the L2 cache.
func (b *deviceBed) chill() error {
	// The cache is not strictly least-recently-used, so its own size would leave some behind.
	bytes := 2 * b.scope.Device().L2Bytes
	b.flush = cuda.Fill{Dst: b.scope.Alloc(bytes), Bytes: bytes}
	return b.scope.Err()
}

func (b *deviceBed) reset() (err error) {
	for _, id := range b.answers.changed {
		at, bytes := b.memory.Addresses[id], b.answers.graph.Buffers()[id].Bytes()
		if b.memory.Host[id] != nil {
			b.answers.resetOnHost(b.memory.Host, id)
		} else if from, ok := b.pristine[id]; ok {
			err = cmp.Or(err, b.stream.Copy(cuda.Copy{Dst: at, Src: from, Bytes: bytes}))
		} else {
			err = cmp.Or(err, b.stream.Fill(cuda.Fill{Dst: at, Bytes: bytes, Value: reference.Poison}))
		}
	}
	if b.flush.Bytes > 0 {
		err = cmp.Or(err, b.stream.Fill(b.flush))
	}
	return cmp.Or(err, b.stream.Synchronize())
}

func (b *deviceBed) check() error {
	err := b.stream.Fill(cuda.Fill{Dst: b.distances, Bytes: len(b.hostDistances)})
	for i := range b.checks {
		err = cmp.Or(err, b.stream.Launch(&b.checks[i].launch))
	}
	fetch := cuda.Copy{Dst: cuda.Address(b.hostDistances), Src: b.distances, Bytes: len(b.hostDistances)}
	if err = cmp.Or(err, b.stream.Copy(fetch), b.stream.Synchronize()); err != nil {
		return err
	}
	for i, c := range b.checks {
		if d := dag.View[float64](b.hostDistances)[i]; d != 0 && !(d < c.limit) {
			err = cmp.Or(err, b.answers.verifyBuffer(b.memory, c.buffer))
		}
	}
	for _, id := range b.answers.outputs() {
		if b.memory.Host[id] != nil {
			err = cmp.Or(err, b.answers.verifyBuffer(b.memory, id))
		}
	}
	return err
}
