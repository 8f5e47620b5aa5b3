package dagbenchtest

import (
	_ "embed" // for the CUDA source
	"fmt"
	"slices"
	"testing"

	"github.com/dagbench/dagbench/dag"
)

//go:embed kernels.cu
var kernelSource []byte

// KernelCases returns the graphs with kernel tasks, which a backends.Launcher must run in addition to [Cases].
func KernelCases(tb testing.TB) []Case {
	tb.Helper()
	return []Case{
		pipelineCase(tb, "kernels in three dimensions",
			(*pipeline).coordinates, (*pipeline).reverse, (*pipeline).coordinates),
		pipelineCase(tb, "kernels with partial warps and barriers",
			rotate(21), rotate(40), rotate(1), (*pipeline).reverse, rotate(672)),
		pipelineCase(tb, "kernel with a struct",
			(*pipeline).affine, (*pipeline).copy, (*pipeline).affine),
		pipelineCase(tb, "kernels with variables",
			(*pipeline).reverse, (*pipeline).variables, (*pipeline).coordinates),
		pipelineCase(tb, "kernels with constant factors",
			(*pipeline).scaled, (*pipeline).coordinates, (*pipeline).scaled),
		pipelineCase(tb, "kernels around transfers and many blocks",
			rotate(672), (*pipeline).blanked, rotate(1), (*pipeline).coordinates),
		pipelineCase(tb, "kernels of more blocks than fit",
			(*pipeline).perBlock, (*pipeline).perBlock, (*pipeline).coordinates, (*pipeline).perBlock),
		pipelineCase(tb, "kernels that cannot be lifted",
			(*pipeline).coordinates, (*pipeline).placed, (*pipeline).reverse, (*pipeline).cooperative, rotate(32)),
	}
}

// pipelineWords is the number of words that each stage reads and writes. It is 2^5 * 3 * 5 * 7, so that many block sizes
// divide it.
const pipelineWords = 3360

// A pipeline builds a chain of stages, each of which reads the previous stage's output. A stage is a function that adds
// its tasks to the pipeline, and a formula for its expected output. Most are named after their kernel in kernels.cu.
type pipeline struct {
	*dag.Builder
	kernels  map[string]*dag.Kernel // by name, so that launches of one kernel share it
	module   *dag.Module
	in, out  dag.Ref            // the buffers of the current stage
	after    []dag.TaskID       // the last task added, if any
	formulas []func(dag.Memory) // the steps of the oracle
}

// The initial values that the graph gives to the module variables weights and total.
var (
	weights    = []uint32{2, 3, 5, 7}
	firstTotal = uint32(1000)
)

// pipelineCase returns a case with two independent chains of the same stages. Each chain has its own module, starts with
// a copy from the host, and ends with a copy to the host.
func pipelineCase(tb testing.TB, name string, stages ...func(*pipeline)) Case {
	tb.Helper()
	return Case{name, build(tb, func(b *dag.Builder) {
		p := &pipeline{Builder: b}
		for side := range 2 {
			p.addChain(side, stages)
		}
		b.SetOracle(func(m dag.Memory) {
			for _, formula := range p.formulas {
				formula(m)
			}
		})
	})}
}

// addChain adds one of the two chains of pipelineCase.
func (p *pipeline) addChain(side int, stages []func(*pipeline)) {
	buffer := func(name string, space dag.Space, fill func(uint64, []byte)) dag.Ref {
		return p.AddBuffer(dag.Buffer{
			Name: fmt.Sprint(name, " of side ", side), Len: pipelineWords, Space: space, Fill: fill, Output: fill == nil,
		}).At(0)
	}
	p.module = &dag.Module{File: "kernels.cu", Code: kernelSource, Variables: []dag.Variable{
		{Name: "weights", Data: bytesOf(weights...)}, {Name: "total", Data: bytesOf(firstTotal)},
	}}
	p.kernels = map[string]*dag.Kernel{}
	p.after = nil

	p.out = buffer("input", dag.Pinned, func(seed uint64, data []byte) { fillRandom(seed+uint64(side), data) })
	for i, stage := range slices.Insert(slices.Clone(stages), 0, (*pipeline).copy) {
		p.in = p.out
		p.out = buffer(fmt.Sprint("stage ", i), dag.Device, nil)
		stage(p)
	}
	p.in = p.out
	p.out = buffer("result", dag.Pinned, nil)
	p.copy()
}

func bytesOf(words ...uint32) []byte {
	data := make([]byte, 4*len(words))
	copy(dag.View[uint32](data), words)
	return data
}

// add appends a task to the chain.
func (p *pipeline) add(t dag.Task) { p.after = []dag.TaskID{p.AddTask(t, p.after...)} }

// launch returns a launch of the named kernel in the chain's module.
func (p *pipeline) launch(name string, grid, block [3]int, args ...dag.Arg) *dag.Launch {
	if p.kernels[name] == nil {
		p.kernels[name] = &dag.Kernel{Module: p.module, Name: name}
	}
	return &dag.Launch{Kernel: p.kernels[name], Grid: grid, Block: block, Args: dag.Values(args...)}
}

// expect adds the current stage's formula to the oracle. word returns word i of the stage's output.
func (p *pipeline) expect(word func(in []uint32, i int) uint32) {
	from := p.in
	to := p.out
	p.formulas = append(p.formulas, func(m dag.Memory) {
		in := dag.View[uint32](m.From(from))
		out := dag.View[uint32](m.From(to))
		for i := range out {
			out[i] = word(in, i)
		}
	})
}

func (p *pipeline) copy() {
	p.add(dag.Task{Copy: &dag.Copy{Dst: p.out, Src: p.in, Bytes: 4 * pipelineWords}})
	p.expect(func(in []uint32, i int) uint32 { return in[i] })
}

// blanked is a stage of a copy, and then a memset of the first words.
func (p *pipeline) blanked() {
	const words = 101
	p.copy()
	p.add(dag.Task{Memset: &dag.Memset{Dst: p.out, Bytes: 4 * words, Value: 0x5a}})
	p.expect(func(in []uint32, i int) uint32 {
		if i < words {
			return 0x5a5a5a5a
		}
		return in[i]
	})
}

// reverse is a stage that runs a body, so that the chain mixes bodies with kernels.
func (p *pipeline) reverse() {
	const threads, blocks = 96, pipelineWords / 96
	args := []dag.Arg{dag.Out(p.out), dag.In(p.in), dag.Int(threads)}
	p.add(dag.Task{Body: reverseBody, Args: args, Blocks: blocks, Threads: threads, Shared: 4 * threads})
	p.expect(func(in []uint32, i int) uint32 { return 3*in[i+threads-1-2*(i%threads)] + blocks })
}

func (p *pipeline) coordinates() {
	block := [3]int{5, 4, 2}
	grid := [3]int{7, 3, 4}
	p.add(dag.Task{Launch: p.launch("coordinates", grid, block, dag.Out(p.out), dag.In(p.in))})
	p.expect(func(in []uint32, i int) uint32 {
		word := in[i]
		for digit, side := range slices.Concat(block[:], grid[:]) {
			word += uint32(i%side) << (4 * digit)
			i /= side
		}
		return word
	})
}

func (p *pipeline) perBlock() {
	const width = 60
	p.add(dag.Task{Launch: p.launch("perBlock", [3]int{width, pipelineWords / width}, [3]int{128}, dag.Out(p.out), dag.In(p.in))})
	p.expect(func(in []uint32, i int) uint32 { return 3*in[(i+1)%pipelineWords] + uint32(i/width) })
}

// rotate returns a stage that launches the kernel rotate with the given block size.
func rotate(threads int) func(*pipeline) {
	const rounds, spareBlocks = 3, 2
	return func(p *pipeline) {
		blocks := pipelineWords / threads
		p.add(dag.Task{Shared: 4 * threads, Launch: p.launch("rotate", [3]int{blocks + spareBlocks}, [3]int{threads},
			dag.Out(p.out), dag.In(p.in), dag.Int(blocks), dag.Int(rounds))})
		p.expect(func(in []uint32, i int) uint32 {
			ring := in[i-i%threads:][:threads]
			at := func(ahead int) uint32 { return ring[(i+ahead)%threads] }
			// The factors are the coefficients of (1 + 3x)^rounds.
			return (at(0) + 9*at(1) + 27*at(2) + 27*at(3)) ^ ring[0]
		})
	}
}

func (p *pipeline) affine() {
	typed := func(t dag.Type, a dag.Arg) dag.Value { return dag.Value{Arg: a, Type: &t} }
	factors := dag.Value{Fields: []dag.Value{
		typed(dag.Uint16, dag.Int(3)), typed(dag.Uint16, dag.Int(65535)), typed(dag.Uint16, dag.Int(11)),
	}}
	l := p.launch("affine<float>", [3]int{6, 6}, [3]int{10, 10}, dag.Int(6))
	l.Args = append(l.Args, dag.Value{Fields: []dag.Value{
		typed(dag.Int8, dag.Int(-2)), // shift
		{Arg: dag.Out(p.out)},
		factors,
		typed(dag.Float64, dag.Float(2.5)), // scale
		{Arg: dag.In(p.in)},
		typed(dag.Uint32, dag.Int(pipelineWords)), // count
	}})
	p.add(dag.Task{Launch: l})
	p.expect(func(in []uint32, i int) uint32 { return in[i]*[]uint32{3, 65535, 11}[i%3] - 2 + 15 })
}

func (p *pipeline) scaled() {
	const threads = 96
	factors := p.AddBuffer(dag.Buffer{Name: fmt.Sprint("factors of task ", p.after[0]), Len: pipelineWords, Fill: fillRandom}).At(0)
	p.add(dag.Task{Launch: p.launch("scaled", [3]int{pipelineWords / threads}, [3]int{threads},
		dag.Out(p.out), dag.In(p.in), dag.In(factors), dag.Int(pipelineWords))})
	var values []uint32
	p.formulas = append(p.formulas, func(m dag.Memory) { values = dag.View[uint32](m.From(factors)) })
	p.expect(func(in []uint32, i int) uint32 { return in[pipelineWords-1-i]*values[i] + uint32(i) })
}

// variables is a stage of two kernels that communicate through module variables.
func (p *pipeline) variables() {
	const threads, blocks, firstVisits = 48, pipelineWords / 48, 7
	p.add(dag.Task{Launch: p.launch("weigh", [3]int{blocks}, [3]int{threads}, dag.In(p.in))})
	p.add(dag.Task{Launch: p.launch("publish", [3]int{blocks}, [3]int{threads}, dag.Out(p.out))})
	var total uint32
	p.expect(func(in []uint32, i int) uint32 {
		if i == 0 {
			total = firstTotal
			for j, word := range in {
				total += word * weights[j%4]
			}
		}
		return total + (firstVisits+blocks)*uint32(i)
	})
}

func (p *pipeline) placed() {
	p.add(dag.Task{Launch: p.launch("placed", [3]int{pipelineWords / 160}, [3]int{160}, dag.Out(p.out), dag.In(p.in))})
	p.expect(func(in []uint32, i int) uint32 { return 5 * in[i] })
}

// cooperative is a rotate stage with a cooperative launch.
func (p *pipeline) cooperative() {
	rotate(672)(p)
	p.Task(p.after[0]).Launch.Cooperative = true
}

//go:embed launching.cu
var launchingSource []byte

// DynamicKernelCases returns the further graphs for a backend that is both a backends.Launcher and a backends.Dynamic.
func DynamicKernelCases(tb testing.TB) []Case {
	tb.Helper()
	return []Case{
		pipelineCase(tb, "kernels in loops",
			repeated((*pipeline).coordinates, (*pipeline).reverse), repeated((*pipeline).placed, rotate(32)),
			repeated((*pipeline).scaled, (*pipeline).scaled)),
		pipelineCase(tb, "kernel that launches kernels",
			(*pipeline).reverse, (*pipeline).halve, (*pipeline).reverse),
	}
}

// repeated returns a stage that runs two stages in a while loop, which counts its condition word down. Each iteration
// reads the previous iteration's output.
func repeated(first, second func(*pipeline)) func(*pipeline) {
	const iterations = 3
	return func(p *pipeline) {
		out := p.out
		scratch := func(name string, words int) dag.Ref {
			return p.AddBuffer(dag.Buffer{Name: fmt.Sprint(name, " of buffer ", out.Buffer), Len: words}).At(0)
		}
		remaining := scratch("turns left", 1)
		between := scratch("first stage", pipelineWords)
		p.add(dag.Task{Body: storeBody, Args: []dag.Arg{dag.Out(remaining), dag.Int(iterations)}})
		p.copy()

		loop := &dag.Loop{While: &remaining, Turns: iterations}
		firstFormula := len(p.formulas)
		p.in = out
		p.out = between
		first(p)
		loop.Tasks = append(loop.Tasks, p.after...)

		p.in = between
		p.out = out
		second(p)
		loop.Tasks = append(loop.Tasks, p.after...)

		p.add(dag.Task{Body: countBody, Args: []dag.Arg{dag.InOut(remaining), dag.Int(0)}})
		loop.Tasks = append(loop.Tasks, p.after...)

		p.add(dag.Task{Loop: loop})
		p.formulas = append(p.formulas, slices.Repeat(p.formulas[firstFormula:], iterations-1)...)
	}
}

// halve is a stage whose kernel, in launching.cu, launches kernels.
func (p *pipeline) halve() {
	// Five halvings leave 105 words, which fit one block.
	const threads, levels = 128, 5
	p.copy()
	module := &dag.Module{File: "launching.cu", Code: launchingSource, Options: []string{"-rdc=true"}, Pending: 3000}
	p.add(dag.Task{Launch: &dag.Launch{
		Kernel: &dag.Kernel{Module: module, Name: "halve"},
		Block:  [3]int{threads},
		Args:   dag.Values(dag.InOut(p.out), dag.Int(pipelineWords), dag.Int(0)),
	}})
	p.expect(func(in []uint32, i int) uint32 { return in[i] + levels + 1 })
}
