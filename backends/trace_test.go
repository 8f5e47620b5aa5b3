package backends

import (
	"slices"
	"testing"
)

func TestASlotStandsForEveryBlockOfItsRotation(t *testing.T) {
	span := func(block uint32, arrive, start, end uint64) Span {
		return Span{Arrive: arrive, Start: start, End: end, Task: 7, Block: block, Blocks: 5, Warps: 2}
	}
	other := Span{Start: 200, End: 210, Task: 8, Blocks: 1}
	slots := []SpanSlot{
		{Span: span(0, 90, 100, 130), Stride: 2}, {Span: span(1, 91, 100, 140), Stride: 2}, {}, {}, {},
		{}, {Span: other},
	}
	want := []Span{
		span(0, 90, 100, 110), span(1, 91, 100, 120), span(2, 110, 110, 120), span(3, 120, 120, 140), span(4, 120, 120, 130), other,
	}
	if got := AppendSlots(nil, slots); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestARotationThatRanTwiceStaysWithinTheSlots(t *testing.T) {
	slots := []SpanSlot{{Span: Span{Start: 1, End: 9, Blocks: 2 * 3}, Stride: 1}, {}, {}}
	if got := AppendSlots(nil, slots); len(got) != 3 || got[0].Blocks != 6 {
		t.Errorf("got %+v", got)
	}
}
