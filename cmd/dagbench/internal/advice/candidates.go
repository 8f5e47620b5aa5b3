package advice

import (
	"reflect"
	"slices"
	"strconv"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/spec"
)

// A Space is what a search may try.
type Space struct {
	// Starts are measured first, a list at a time.
	Starts [][]string
	// Neighbours returns the specs that differ from one by a further option.
	Neighbours func(spec string) []string
}

// A shape is what decides which options can matter.
type shape struct {
	tasks, width, depth int
	// blocks is the most in any level.
	blocks                       int
	nested, local, copies, large bool
}

func shapeOf(g *dag.Graph) shape {
	const largeCopy = 8 << 20
	levels := g.Levels()
	s := shape{tasks: g.Len(), depth: len(levels), local: len(g.LocalEdges()) > 0}
	for _, level := range levels {
		blocks := 0
		for _, id := range level {
			t := g.Task(id)
			blocks += t.Extent()
			s.nested = s.nested || t.Nested != nil
			s.copies = s.copies || g.Direction(id) != dag.OnDevice
			s.large = s.large || t.Copy != nil && t.Copy.Bytes >= largeCopy
		}
		s.width, s.blocks = max(s.width, len(level)), max(s.blocks, blocks)
	}
	return s
}

// A knob is an option worth turning, on whichever backends take it.
type knob struct {
	applies bool
	// drastic ones can make a backend many times faster, so they are tried even on one that is far behind.
	drastic bool
	key     string
	values  []string
}

// below returns the numbers that are less than limit.
func below(limit int, numbers ...int) (values []string) {
	for _, n := range numbers {
		if n < limit {
			values = append(values, strconv.Itoa(n))
		}
	}
	return values
}

func (s shape) knobs(sms int) []knob {
	both, wide, deep := []string{"true", "false"}, s.width > 1, s.depth > 1
	return []knob{
		{s.nested, true, "nested", []string{"loop", "flat"}},
		{s.nested || wide && deep, false, "scope", []string{"warp", "block", "grid"}},
		{s.nested, false, "coarsen", []string{"1", "4", "16"}},
		{s.nested, false, "threshold", []string{"0", "32", "256"}},
		{deep, false, "continue", both},
		{deep, false, "chains", both},
		{s.local, false, "local", both},
		{s.tasks > 1, false, "pdl", both},
		{wide, false, "group", below(s.width, 32, 256)},
		{wide, false, "count", below(s.width, 4, 8)},
		{wide, false, "order", []string{"depth", "breadth"}},
		{wide, false, "priority", both},
		{wide && s.tasks > 256, false, "threads", []string{"4"}},
		{s.copies && s.large, false, "chunk", []string{"1MiB", "4MiB"}},
		{true, false, "workers", below(s.blocks, sms, 2*sms, 3*sms, 4*sms)},
	}
}

// SpaceOf returns the space of the given backends for g, on a device with that many SMs.
func SpaceOf(g *dag.Graph, available []dagbench.BackendInfo, sms int) Space {
	knobs := slices.DeleteFunc(shapeOf(g).knobs(sms), func(k knob) bool { return !k.applies })
	drastic := slices.DeleteFunc(slices.Clone(knobs), func(k knob) bool { return !k.drastic })
	var bare, others []string
	for _, b := range available {
		bare, others = append(bare, b.Name), slices.Concat(others, b.Modes, turn(b.Name, drastic))
	}
	return Space{[][]string{bare, others}, func(from string) []string { return turn(from, knobs) }}
}

// turn returns the spec with each setting that it leaves open, that its backend accepts and that changes it.
func turn(from string, knobs []knob) (specs []string) {
	original, err := dagbench.NewBackend(from)
	if err != nil {
		return nil
	}
	for _, k := range knobs {
		for _, value := range k.values {
			next := spec.With(from, k.key, value)
			if b, err := dagbench.NewBackend(next); err == nil && !reflect.DeepEqual(b, original) {
				specs = append(specs, next)
			}
		}
	}
	return specs
}
