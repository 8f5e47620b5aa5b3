package workloads

import (
	_ "embed"
	"math"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/arith"
	"github.com/dagbench/dagbench/spec"
)

//go:embed pipeline.cu
var pipelineSource string

var pipelineBody = &dag.Body{
	Name: "pipeline_advance", Source: pipelineSource, File: "pipeline.cu", Line: 1, Twin: pipelineTwin,
}

const pipelineWordsPerBlock = 4 * dag.DefaultThreads

// A pipeline builds a graph of copies and kernels, for the workloads in overlap.go. Tasks must be added in an order in
// which they can run.
//
// The host would take many seconds to repeat kernels that last as long as their copies. So each round of a kernel is an
// affine function, and the oracle composes all the rounds into one.
type pipeline struct {
	dag.Builder
	host   dag.Space          // the kind of host memory to use
	rounds int                // per word, in each kernel
	steps  []func(dag.Memory) // the oracle's steps, one per task
	// partitioned is set if concurrent tasks write disjoint parts of the same buffers.
	partitioned bool
}

// newPipeline declares the options that every pipeline has.
func newPipeline(o *spec.Options) *pipeline {
	p := &pipeline{host: dag.Pinned}
	if o.Choice("memory", "kind of host memory", "pinned", "pageable") == "pageable" {
		p.host = dag.Pageable
	}
	p.rounds = o.Int("work", 1200, 0, math.MaxUint32,
		"multiply-adds per word; with the default, a large kernel on an H100 takes about as long as its copy")
	return p
}

// sizeOption declares an option that is a size in bytes, and must be a whole number of words.
func sizeOption(o *spec.Options, key string, def int, help string) int {
	size := o.Bytes(key, def, 4, dag.MaxBufferBytes, help)
	if size%4 != 0 {
		o.Rejectf("option %s is %d; it must be a multiple of 4 bytes", key, size)
	}
	return size
}

// input adds a buffer of random words.
func (p *pipeline) input(name string, bytes int, space dag.Space) dag.BufferID {
	b := seededWords(name, bytes/4)
	b.Space = space
	return p.AddBuffer(b)
}

// scratch adds a device buffer that is neither initialised nor verified.
func (p *pipeline) scratch(name string, bytes int) dag.BufferID {
	return p.AddBuffer(dag.Buffer{Name: name, Len: bytes / 4, Concurrent: p.partitioned})
}

// output adds a buffer that is verified.
func (p *pipeline) output(name string, bytes int, space dag.Space) dag.BufferID {
	return p.AddBuffer(dag.Buffer{Name: name, Len: bytes / 4, Space: space, Output: true, Concurrent: p.partitioned})
}

// copy adds a copy task, and its step of the oracle.
func (p *pipeline) copy(name string, dst, src dag.Ref, bytes int, after ...dag.TaskID) dag.TaskID {
	p.steps = append(p.steps, func(m dag.Memory) { copy(m.From(dst)[:bytes], m.From(src)) })
	return p.AddTask(dag.Task{Name: name, Copy: &dag.Copy{Dst: dst, Src: src, Bytes: bytes}}, after...)
}

// kernel adds a task that advances each word of src into dst, and its step of the oracle.
func (p *pipeline) kernel(name string, dst, src dag.Ref, bytes int, after ...dag.TaskID) dag.TaskID {
	// Each kernel has a different increment, so kernels that run out of order give a different result.
	round := affine{multiplier: 1664525, increment: uint32(2*len(p.steps) + 1)}
	rounds := p.rounds
	p.steps = append(p.steps, func(m dag.Memory) {
		all := round.power(rounds)
		out := dag.View[uint32](m.From(dst))
		for i, x := range dag.View[uint32](m.From(src)[:bytes]) {
			out[i] = all.apply(x)
		}
	})

	const roundCost = 0.0081 // microseconds, for a block that has an SM to itself
	blocks := arith.CeilDiv(bytes/4, pipelineWordsPerBlock)
	return p.AddTask(dag.Task{
		Name: name, Body: pipelineBody, Blocks: blocks, Load: 1,
		Cost: math.Ceil(float64(blocks)/nominalSMs) * (idleCost + roundCost*float64(rounds)),
		Args: []dag.Arg{
			dag.Out(dst), dag.In(src), dag.Int(bytes / 4),
			dag.Int(rounds), dag.Int(int(round.multiplier)), dag.Int(int(round.increment)),
		},
	}, after...)
}

// finish sets the oracle and builds the graph.
func (p *pipeline) finish() (*dag.Graph, error) {
	p.SetOracle(func(m dag.Memory) {
		for _, step := range p.steps {
			step(m)
		}
	})
	return p.Build()
}

// An affine is the function x*multiplier + increment, modulo 2^32.
type affine struct{ multiplier, increment uint32 }

func (f affine) apply(x uint32) uint32 { return x*f.multiplier + f.increment }

// compose returns the function that applies g and then f.
func (f affine) compose(g affine) affine {
	return affine{f.multiplier * g.multiplier, f.apply(g.increment)}
}

// power returns f composed with itself n times, by repeated squaring.
func (f affine) power(n int) affine {
	result := affine{multiplier: 1}
	for ; n > 0; n /= 2 {
		if n%2 == 1 {
			result = f.compose(result)
		}
		f = f.compose(f)
	}
	return result
}

// pipelineTwin advances eight words at a time, which hides the latency of the multiplication.
func pipelineTwin(b *dag.Block) {
	out := dag.Slice[uint32](b, 0)
	in := dag.Slice[uint32](b, 1)
	end := min((b.Index+1)*4*b.Threads, b.Args[2].Int())
	rounds := b.Args[3].Int()
	round := affine{uint32(b.Args[4].Int()), uint32(b.Args[5].Int())}
	for i := b.Index * 4 * b.Threads; i < end; i += 8 {
		var x [8]uint32
		copy(x[:], in[i:end])
		advanceEight(&x, round, rounds)
		copy(out[i:end], x[:])
	}
}

// advanceEight uses local variables, because Go does not keep an array in registers.
func advanceEight(x *[8]uint32, round affine, rounds int) {
	a := x[0]
	b := x[1]
	c := x[2]
	d := x[3]
	e := x[4]
	f := x[5]
	g := x[6]
	h := x[7]
	for range rounds {
		a = round.apply(a)
		b = round.apply(b)
		c = round.apply(c)
		d = round.apply(d)
		e = round.apply(e)
		f = round.apply(f)
		g = round.apply(g)
		h = round.apply(h)
	}
	*x = [8]uint32{a, b, c, d, e, f, g, h}
}
