package heap

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestPopsInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOf(rapid.IntRange(0, 9)).Draw(t, "keys")
		var h Heap[int]
		var want, got []int
		for item, key := range keys {
			h.Push(item, float64(key))
			want = append(want, item)
		}
		slices.SortStableFunc(want, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) })
		for h.Len() > 0 {
			item, _ := h.Pop()
			got = append(got, item)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v; want %v", got, want)
		}
	})
}
