// Package interp makes the graphs that spread complex values at scattered
// points onto a periodic grid, through a 13x13 Kaiser-Bessel window.
package interp

import (
	"fmt"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/spec"
)

// The limits keep every index of a point or a cell within 32 bits.
const (
	maxPoints = 1 << 28
	maxGrid   = 1 << 14
)

type float interface{ float32 | float64 }

// A precision is what the two floating-point types differ in.
type precision struct {
	element           dag.Type
	cuda              string
	tolerance         float64
	smallest, largest float64 // normal magnitudes
}

var (
	f32 = precision{dag.Float32, "float", 1e-4, 0x1p-126, 0x1p127}
	f64 = precision{dag.Float64, "double", 1e-10, 0x1p-1022, 0x1p1023}
)

type config struct {
	precision
	points, side        int
	method, dist, input string
}

// Configure declares the workload's options, and returns the function that makes its graph.
func Configure(o *spec.Options) func() (*dag.Graph, error) {
	c := config{
		points: o.Int("points", 100000, 1, maxPoints, "points to generate"),
		side:   o.Int("grid", 512, 1, maxGrid, "cells along each side of the grid"),
		method: o.Choice("method", "one nested task with atomics, or a sort and matrix products", "direct", "tiled"),
		dist:   o.Choice("dist", "points over the whole grid, or within 2% of each axis", "uniform", "cluster"),
		input:  o.String("input", "", "CSV file of x,y,re,im, in place of generated points"),
	}
	for _, key := range []string{"points", "dist"} {
		if o.Has("input") && o.Has(key) {
			o.Rejectf("option %s cannot go with input, whose file gives the points", key)
		}
	}
	if o.Choice("precision", "type of the points and the grid", "f64", "f32") == "f32" {
		c.precision = f32
		return func() (*dag.Graph, error) { return build[float32](c) }
	}
	c.precision = f64
	return func() (*dag.Graph, error) { return build[float64](c) }
}

// A problem is a graph that has its input and output, and lacks a method.
type problem struct {
	dag.Builder
	precision
	count, side  int
	points, grid dag.Ref
}

func build[T float](c config) (*dag.Graph, error) {
	p := &problem{precision: c.precision, count: c.points, side: c.side}
	fill := generate[T](c.side, c.dist == "cluster")
	if c.input != "" {
		points, err := readPoints[T](c.input, c.side, c.precision)
		if err != nil {
			return nil, err
		}
		p.count = len(points) / fields
		fill = func(_ uint64, data []byte) { copy(dag.View[T](data), points) }
		p.AddInput(c.input)
		p.AddNote(fmt.Sprintf("points read from %s: %d", c.input, p.count))
	}
	p.points = p.AddBuffer(dag.Buffer{
		Name: "points", Type: p.element, Len: p.count * fields, Shape: []int{p.count, fields}, Fill: fill,
	}).At(0)
	p.grid = p.AddBuffer(dag.Buffer{
		Name: "grid", Type: p.element, Len: p.side * p.side * 2, Shape: []int{p.side, p.side, 2},
		Output: true, Tolerance: p.tolerance,
	}).At(0)
	p.SetOracle(func(m dag.Memory) { oracle(dag.View[T](m.From(p.points)), dag.View[T](m.From(p.grid)), p.side) })
	if c.method == "direct" {
		addDirect[T](p)
	} else if err := addTiled[T](p); err != nil {
		return nil, err
	}
	return p.Build()
}

// body names the instance of a function template for the problem's precision.
func (p *problem) body(name, source string, twin func(*dag.Block)) *dag.Body {
	return newBody(name+"<"+p.cuda+">", source, twin)
}

// newBody takes a source that starts with windowSource.
func newBody(name, source string, twin func(*dag.Block)) *dag.Body {
	return &dag.Body{Name: name, Source: source, File: "window.cu", Line: 1, Twin: twin}
}

// gridBytes is the size of the output.
func (p *problem) gridBytes() int { return p.side * p.side * 2 * p.element.Size() }

// section keeps a file's own name and lines in compile errors, when it follows others in a source.
func section(file, text string) string { return fmt.Sprintf("#line 1 %q\n%s", file, text) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }
