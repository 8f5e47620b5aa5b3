package backends

import (
	"slices"
	"testing"
)

func TestASlotStandsForEveryBlockOfItsRotation(t *testing.T) {
	first := Span{Arrive: 90, Start: 100, End: 130, Task: 7, Block: 1, Blocks: 10, Warps: 2}
	for name, c := range map[string]struct {
		slot SpanSlot
		want []Span
	}{
		"unused":    {SpanSlot{}, nil},
		"one block": {SpanSlot{Span: first}, []Span{first}},
		"three blocks": {SpanSlot{Span: first, Stride: 3}, []Span{
			{Arrive: 90, Start: 100, End: 110, Task: 7, Block: 1, Blocks: 10, Warps: 2},
			{Arrive: 110, Start: 110, End: 120, Task: 7, Block: 4, Blocks: 10, Warps: 2},
			{Arrive: 120, Start: 120, End: 130, Task: 7, Block: 7, Blocks: 10, Warps: 2},
		}},
	} {
		if got := c.slot.AppendSpans(nil); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
