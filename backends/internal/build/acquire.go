package build

import (
	"strings"

	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/dag"
)

// acquiresByFence reports whether a wait on the device should end in a fence, and not in a second load of the word that
// it polled. The fence is faster by a fraction of a microsecond, but it slows the atomics of every body in its kernel
// (see base.cuh). So it is only for short tasks, and not for lifted kernels whose PTX shows that they have atomics.
func acquiresByFence(g *dag.Graph) bool {
	const shortMicroseconds = 10
	var tasks, total float64
	seen := map[*dag.Body]bool{}
	for id := range dag.TaskID(g.Len()) {
		body := g.Task(id).Body
		if body == nil {
			continue
		}
		if !seen[body] && strings.Contains(body.Source, "atom.global") {
			return false
		}
		seen[body] = true
		tasks++
		total += estimate.Duration(g, id)
	}
	return total <= tasks*shortMicroseconds
}
