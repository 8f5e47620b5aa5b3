package recording

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/element"
)

// A Buffer is memory that the driver allocated, or the host's side of one copy.
type Buffer struct {
	Name  string `json:"name"`
	Bytes int    `json:"bytes"`
	// About says what the buffer was in the program, for a person to read.
	About string `json:"about,omitempty"`
	// Space is device, pinned or pageable.
	Space string `json:"space"`
	// HostVisible is set for a buffer on the device that was managed or mapped host memory in the program, so that the
	// host could read it without a copy.
	HostVisible bool `json:"host_visible,omitzero"`
	// Overwritten and Scratch are as in dag.Buffer.
	Overwritten bool `json:"overwritten,omitzero"`
	Scratch     bool `json:"scratch,omitzero"`
	// Initial is what the buffer held when the region began. In version 1 it is already poisoned.
	Initial Data `json:"initial,omitzero"`
	// Poisoned, if set, replaces Initial before each checked run, as in dag.Buffer.
	Poisoned Data `json:"poisoned,omitzero"`
	// Final is what the program left in the buffer, if that is a result. It must be matched bit for bit, except in the
	// Ignored and Varying spans.
	Final Data `json:"final,omitzero"`
	// Ignored lists the bytes that are not compared. The spans may overlap each other, and may be in any order.
	Ignored []Span `json:"ignored,omitempty"`
	// Varying lists the floats that may change from run to run. They overlap no other span.
	Varying []Varying `json:"varying,omitempty"`

	// Version 1 has these in place of Varying. They apply to the whole buffer, whose type they may have guessed wrong.
	Type      string  `json:"type,omitempty"`
	Tolerance float64 `json:"tolerance,omitzero"`
}

// A Span is the bytes of a buffer from one offset up to another.
type Span struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// Varying is a span of floats that are compared within tolerances, as in dag.Region.
type Varying struct {
	Span
	Type              string  `json:"type"`
	Tolerance         float64 `json:"tolerance"`
	AbsoluteTolerance float64 `json:"absolute_tolerance,omitzero"`
}

// Declared returns the buffer as a graph declares it.
func (b *Buffer) Declared() (dag.Buffer, error) {
	t, err := typeNamed(cmp.Or(b.Type, dag.Uint8.String()))
	if err != nil {
		return dag.Buffer{}, err
	}
	space := slices.Index([]string{dag.Device.String(), dag.Pinned.String(), dag.Pageable.String()}, b.Space)
	hasWrongSize := func(d Data) bool { return !d.IsZero() && len(d.Bytes) != b.Bytes }
	switch {
	case space < 0:
		return dag.Buffer{}, fmt.Errorf("there is no space %q", b.Space)
	case b.Bytes < 1 || b.Bytes > MaxBytes || b.Bytes%t.Size() != 0:
		return dag.Buffer{}, fmt.Errorf("it cannot have %d bytes", b.Bytes)
	case slices.ContainsFunc([]Data{b.Initial, b.Poisoned, b.Final}, hasWrongSize):
		return dag.Buffer{}, fmt.Errorf("its data does not have its %d bytes", b.Bytes)
	}

	out := dag.Buffer{
		Name:       b.Name,
		Type:       t,
		Len:        b.Bytes / t.Size(),
		Space:      dag.Space(space),
		Poisoned:   b.Poisoned.Bytes,
		Expect:     b.Final.Bytes,
		Tolerance:  b.Tolerance,
		Concurrent: true,

		Overwritten: b.Overwritten,
		Scratch:     b.Scratch,
	}
	if !b.Initial.IsZero() {
		initial := b.Initial.Bytes
		out.Fill = func(_ uint64, data []byte) { copy(data, initial) }
	}
	out.Regions, err = b.regions()
	return out, err
}

func typeNamed(name string) (dag.Type, error) {
	i := slices.IndexFunc(element.Types, func(t dag.Type) bool { return t.String() == name })
	if i < 0 {
		return 0, fmt.Errorf("there is no type %q", name)
	}
	return element.Types[i], nil
}

// regions returns the Ignored and Varying spans in one list. Package dag checks that they do not overlap.
func (b *Buffer) regions() ([]dag.Region, error) {
	for _, s := range b.Ignored {
		if s.From < 0 || s.To < s.From || s.To > b.Bytes {
			return nil, fmt.Errorf("its ignored bytes %d to %d do not exist", s.From, s.To)
		}
	}
	var regions []dag.Region
	for _, s := range union(b.Ignored) {
		regions = append(regions, dag.Region{From: s.From, To: s.To, Ignored: true})
	}
	for _, v := range b.Varying {
		t, err := typeNamed(v.Type)
		if err != nil {
			return nil, err
		}
		regions = append(regions, dag.Region{
			From: v.From, To: v.To, Type: t, Tolerance: v.Tolerance, AbsoluteTolerance: v.AbsoluteTolerance,
		})
	}
	slices.SortFunc(regions, func(x, y dag.Region) int { return cmp.Compare(x.From, y.From) })
	return regions, nil
}

// union returns the bytes of some spans as the fewest spans, in rising order.
func union(spans []Span) (merged []Span) {
	byStart := func(x, y Span) int { return cmp.Compare(x.From, y.From) }
	for _, s := range slices.SortedFunc(slices.Values(spans), byStart) {
		last := len(merged) - 1
		switch {
		case s.From >= s.To:
		case last >= 0 && s.From <= merged[last].To:
			merged[last].To = max(merged[last].To, s.To)
		default:
			merged = append(merged, s)
		}
	}
	return merged
}
