package replay

import (
	"github.com/dagbench/dagbench/backends/internal/kernel"
	"github.com/dagbench/dagbench/backends/internal/segment"
	"github.com/dagbench/dagbench/backends/internal/streamplan"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
)

// PlanSegments plans streams on which copies overlap the segments, and the segments run one at a time.
func PlanSegments(g *dag.Graph, segments segment.Partition) (streamplan.Plan, error) {
	outline, err := segments.Outline(g)
	if err != nil {
		return streamplan.Plan{}, err
	}
	return streamplan.Pieces(outline), nil
}

// NewSegments binds a plan from PlanSegments to the launch of each segment. It
// keeps pointers into launches, so a change there shows in later runs.
func NewSegments(l *kernel.Loaded, plan streamplan.Plan, segments segment.Partition, launches []cuda.Launch) *Executable {
	return New(l, plan, func(part dag.TaskID) []kernel.Op {
		if id := segments.Parts[part][0]; segment.IsCopy(l.Graph, id) {
			return l.Transfer(id, 0)
		}
		return []kernel.Op{{Launch: &launches[part]}}
	})
}
