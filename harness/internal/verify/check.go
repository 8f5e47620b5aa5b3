package verify

import (
	"cmp"
	_ "embed" // for the CUDA source
	"slices"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/measure/reference"
)

//go:embed check.cu
var checkSource string

// resultBytes is the size of the check kernel's result for one part, which is a double.
const resultBytes = 8

// CheckOnHost verifies every output on the host. It is independent of the check kernel that Check uses.
func (w *Workspace) CheckOnHost() error {
	if err := w.solveOnHost(); err != nil {
		return err
	}
	return w.EachOutput(w.compare)
}

func (w *Workspace) compare(id dag.BufferID, got []byte) error {
	return reference.Compare(&w.Graph.Buffers()[id], got, w.want[id])
}

// Check verifies every output where it resides. An output in device memory is read back only if the check kernel does
// not pass it. The host then compares it too, and has the last word and writes the error.
func (w *Workspace) Check() error {
	if w.Target.Stream == nil {
		return w.CheckOnHost()
	}
	suspects, err := w.checkOnDevice()
	if err != nil {
		return err
	}
	return w.eachBuffer(append(suspects, w.hostOutputs...), w.compare)
}

// checkOnDevice runs the check kernel, and returns the outputs that it does not pass.
func (w *Workspace) checkOnDevice() (suspects []dag.BufferID, err error) {
	if len(w.checks) == 0 {
		return nil, w.Target.Stream.Synchronize()
	}
	bytes := len(w.hostTotals)
	err = cmp.Or(
		w.Target.Stream.Fill(cuda.Fill{Dst: w.totals, Bytes: bytes}),
		w.Target.Stream.Launch(&w.checkLaunch),
		w.Target.Stream.Copy(cuda.Copy{Dst: cuda.Address(w.hostTotals), Src: w.totals, Bytes: bytes}),
		w.Target.Stream.Synchronize())
	if err != nil {
		return nil, err
	}
	for i, total := range dag.View[float64](w.hostTotals) {
		if total > w.checks[i].maxTotal {
			suspects = append(suspects, w.checks[i].buffer)
		}
	}
	return slices.Compact(suspects), nil
}

// A deviceCheck is one compared part of an output. It passes if the check kernel's total for it is at most maxTotal.
type deviceCheck struct {
	buffer   dag.BufferID
	part     dag.Region
	maxTotal float64
}

// A chunk is the work of one block of the check kernel. It mirrors Chunk in check.cu.
type chunk struct {
	got, want, total                  cuda.Ptr
	absolute, relative, typical, unit float64
	bytes                             uint32
	kind                              chunkKind
	stated                            bool
}

// A chunkKind says how a chunk's bytes are compared. It mirrors Kind in check.cu.
type chunkKind uint8

const (
	exactBytes chunkKind = iota
	exactWords
	float16s
	bfloat16s
	float32s
	float64s
)

var floatKinds = map[dag.Type]chunkKind{
	dag.Float16: float16s, dag.BFloat16: bfloat16s, dag.Float32: float32s, dag.Float64: float64s,
}

// loadChecks compiles the check kernel, uploads the expected outputs, and builds the launch that compares them.
func (w *Workspace) loadChecks(scope *cuda.Scope) error {
	const threads, chunkBytes = 256, 32 << 10
	expected := map[dag.BufferID]cuda.Ptr{}
	for _, id := range w.outputs {
		buffer := &w.Graph.Buffers()[id]
		if buffer.Space != dag.Device {
			w.hostOutputs = append(w.hostOutputs, id)
			continue
		}
		expected[id] = cuda.Upload(scope, w.want[id])
		for _, part := range buffer.Compared() {
			w.checks = append(w.checks, deviceCheck{buffer: id, part: part})
		}
	}
	if len(w.checks) == 0 {
		return scope.Err()
	}

	w.totals = scope.Alloc(resultBytes * len(w.checks))
	w.hostTotals = scope.Pinned(resultBytes * len(w.checks))
	var chunks []chunk
	for i := range w.checks {
		check := &w.checks[i]
		var c chunk
		c, check.maxTotal = w.ruleFor(check.buffer, check.part)
		c.total = w.totals.Add(resultBytes * i)
		for offset := check.part.From; offset < check.part.To; offset += chunkBytes {
			c.got = w.Store.Addresses[check.buffer].Add(offset)
			c.want = expected[check.buffer].Add(offset)
			c.bytes = uint32(min(chunkBytes, check.part.To-offset))
			chunks = append(chunks, c)
		}
	}

	binary, err := w.Target.Toolkit.Compile(cuda.Source{Text: checkSource, Arch: scope.Device().Arch})
	if err != nil {
		return err
	}
	w.checkLaunch = cuda.Launch{
		Kernel:  scope.Load(binary).Kernel("check_outputs", 0),
		Blocks:  len(chunks),
		Threads: threads,
		Args:    cuda.Args{uint64(cuda.Upload(scope, chunks))},
	}
	return scope.Err()
}

// ruleFor returns the fields that all the chunks of a part share, and the largest total with which the part passes.
func (w *Workspace) ruleFor(id dag.BufferID, part dag.Region) (c chunk, maxTotal float64) {
	const wordBytes = 4
	stated := w.Graph.Buffers()[id].Expect != nil
	switch {
	case !reference.IsBitwise(part, stated):
	case part.From%wordBytes == 0 && part.To%wordBytes == 0:
		return chunk{kind: exactWords}, 0
	default:
		return chunk{kind: exactBytes}, 0
	}

	limits := reference.LimitsOf(part, w.want[id])
	c = chunk{
		kind:     floatKinds[part.Type],
		stated:   stated,
		absolute: limits.Absolute,
		relative: limits.Relative,
		typical:  limits.Typical,
		unit:     limits.Unit,
	}
	return c, limits.SquaredNorm * part.Tolerance * part.Tolerance
}
