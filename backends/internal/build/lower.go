package build

import (
	_ "embed"

	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/arith"
)

//go:embed transfer.cu
var transferSource string

var (
	memsetBody = &dag.Body{Name: "dagbench_fill", Source: transferSource, File: "transfer.cu"}
	copyBody   = &dag.Body{Name: "dagbench_copy", Source: transferSource, File: "transfer.cu"}
)

// These are the indices of a copy's two ends among the arguments of copyBody.
const copyDstArg, copySrcArg = 0, 2

// lower returns g with its memsets and device-to-device copies replaced by tasks with bodies, so that only copies to
// and from the host cut the graph into segments. Unless all is set, it replaces only those inside loops. There, events
// could not time them, and they could not be skipped in an iteration past the end. It also replaces each memset whose
// length varies, since a CUDA graph may refuse such a change to a node.
func lower(g *dag.Graph, all bool) (*dag.Graph, error) {
	var edited *dag.Builder
	for id := range dag.TaskID(g.Len()) {
		kind := g.Task(id).Kind()
		isTransfer := kind == dag.CopyTask || kind == dag.MemsetTask
		if !isTransfer || g.Direction(id) != dag.OnDevice {
			continue
		}
		lengthVaries := kind == dag.MemsetTask && g.Task(id).Memset.VariableBytes != nil
		if !all && !lengthVaries && g.LoopOf(id) == dag.NoLoop {
			continue
		}
		if edited == nil {
			edited = g.Edit()
		}
		*edited.Task(id) = lowered(g, id)
	}
	if edited == nil {
		return g, nil
	}
	return edited.Build()
}

// lowered returns a task with a body that does the same as a memset or a copy. A body cannot be given a host buffer,
// so the caller must replace such an argument.
func lowered(g *dag.Graph, id dag.TaskID) dag.Task {
	const bytesPerBlock = 32 << 10
	old := g.Task(id)
	t := dag.Task{Name: old.Name, Cost: estimate.Duration(g, id), Marked: old.Marked, Submitter: old.Submitter}
	if m := old.Memset; m != nil {
		t.Body = memsetBody
		t.Args = []dag.Arg{dag.Out(m.Dst), length(m.Bytes, m.VariableBytes), dag.Int(int(m.Value))}
	} else {
		c := old.Copy
		t.Body = copyBody
		t.Args = []dag.Arg{dag.Out(c.Dst), length(c.Bytes, c.VariableBytes), dag.In(c.Src)}
	}
	// The bodies are grid-stride loops, so the grid of the greatest length suits any other.
	_, most := t.Args[1].Range()
	t.Blocks = arith.CeilDiv(most, bytesPerBlock)
	return t
}

// length returns the argument for the length of a copy or a memset, whose formula may be nil.
func length(bytes int, variable *dag.Formula) dag.Arg {
	if variable != nil {
		return dag.Number(variable)
	}
	return dag.Int(bytes)
}
