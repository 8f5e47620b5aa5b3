package deps

import "slices"

// Remaining returns, for each task, the total weight of the heaviest path that starts with that task, including the
// task's own weight.
func Remaining[T ID](g Graph[T], weight func(T) float64) []float64 {
	order := g.Order()
	remaining := make([]float64, len(order))
	for _, task := range slices.Backward(order) {
		// Its successors have been visited, so this holds the heaviest path that starts with one of them.
		remaining[task] += weight(task)
		for _, pred := range g.Preds(task) {
			remaining[pred] = max(remaining[pred], remaining[task])
		}
	}
	return remaining
}
