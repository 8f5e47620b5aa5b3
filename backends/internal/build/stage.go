package build

import (
	"slices"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/arith"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/plan/tune"
	"github.com/dagbench/dagbench/internal/text/textfile"
)

// This file stages small copies of pageable memory. The driver makes the host wait for each such copy, and the kernels
// after it then wait for the host. A staged copy is a body instead, which accesses a table in pinned memory. The host
// copies the uploads into that table before the run's first op, and the downloads out of it after the last.
// The table is unrelated to the staging buffers through which updates and jobs are uploaded.

const (
	// maxStagedBytes limits the pinned memory of a plan.
	maxStagedBytes = 64 << 20
	// stagedAlign is the alignment at which the body of a copy moves whole vectors.
	stagedAlign = 16
)

// stagedCopies holds the host's own copies, between pageable buffers and the pinned table.
type stagedCopies struct{ uploads, downloads []plan.Op }

// stage returns g with the copies that can be staged replaced by tasks with bodies.
func (b *Builder) stage(g *dag.Graph) (*dag.Graph, error) {
	copies := stageable(g)
	if len(copies) == 0 {
		return g, nil
	}

	edited := g.Edit()
	table := plan.Table{Name: "staged copies", Pinned: true}
	start := plan.InTable(len(b.Plan.Tables))
	// The NUL keeps the name apart from those of the graph's own buffers.
	standIn := edited.AddBuffer(dag.Buffer{Name: "\x00" + table.Name, Type: dag.Uint8, Len: maxStagedBytes})
	for _, id := range copies {
		c := g.Task(id).Copy
		t := lowered(g, id)
		pinned := start.Add(table.Bytes)
		hostCopy := plan.Op{Task: id, Tasks: 1}
		if g.Direction(id) == dag.ToDevice {
			hostCopy.Copy = &plan.Copy{Dst: pinned, Src: plan.InBuffer(c.Src), Bytes: c.Bytes, OnHost: true}
			b.staged.uploads = append(b.staged.uploads, hostCopy)
			t.Args[copySrcArg] = dag.In(standIn.At(table.Bytes))
		} else {
			hostCopy.Copy = &plan.Copy{Dst: plan.InBuffer(c.Dst), Src: pinned, Bytes: c.Bytes, OnHost: true}
			b.staged.downloads = append(b.staged.downloads, hostCopy)
			t.Args[copyDstArg] = dag.Out(standIn.At(table.Bytes))
		}
		*edited.Task(id) = t
		table.Bytes += arith.RoundUp(c.Bytes, stagedAlign)
	}
	b.standIns[standIn] = b.AddTable(table)
	b.notef("pageable memory is staged through pinned memory, which kernels access, for %s", textfile.Count(len(copies), "task"))
	return edited.Build()
}

// stageable returns the copies to stage, with those of each buffer in topological order. The host's part of a staged copy
// moves to the start or the end of the run, past the other copies of the same buffer. So a buffer's copies are staged only
// if they all can be, and all go in the same direction.
func stageable(g *dag.Graph) (staged []dag.TaskID) {
	var buffers []dag.BufferID
	copiesOf := map[dag.BufferID][]dag.TaskID{}
	for _, id := range g.Order() {
		if g.Direction(id) == dag.OnDevice {
			continue
		}
		buffer := hostEnd(g, id).Buffer
		if copiesOf[buffer] == nil {
			buffers = append(buffers, buffer)
		}
		copiesOf[buffer] = append(copiesOf[buffer], id)
	}

	total := 0
	for _, buffer := range buffers {
		copies := copiesOf[buffer]
		bytes := 0
		for _, id := range copies {
			bytes += arith.RoundUp(g.Task(id).Copy.Bytes, stagedAlign)
		}
		preventsStaging := func(id dag.TaskID) bool { return !canStage(g, id) || g.Direction(id) != g.Direction(copies[0]) }
		if total+bytes <= maxStagedBytes && !slices.ContainsFunc(copies, preventsStaging) {
			staged = append(staged, copies...)
			total += bytes
		}
	}
	return staged
}

// hostEnd returns the location in host memory of a copy to or from the host.
func hostEnd(g *dag.Graph, id dag.TaskID) dag.Ref {
	if g.Direction(id) == dag.ToDevice {
		return g.Task(id).Copy.Src
	}
	return g.Task(id).Copy.Dst
}

// canStage reports whether a copy to or from the host is one that staging suits. A marked copy's data would arrive later
// than its mark says. The host's part of the copy cannot follow a parameter, and a body cannot be given a module's variable.
func canStage(g *dag.Graph, id dag.TaskID) bool {
	t := g.Task(id)
	varies := t.Copy.VariableBytes != nil || hostEnd(g, id).VariableOffset != nil
	return tune.IsSmallPageableCopy(g, id) && !varies && !t.Marked && t.Copy.Variable == nil
}

// surround puts the uploads before all of a plan's ops, and the downloads after all of them, on stream 0.
func (s stagedCopies) surround(p *plan.Plan) {
	if len(s.uploads)+len(s.downloads) == 0 {
		return
	}
	ops := slices.Clone(s.uploads)
	lastOn := slices.Repeat([]int{-1}, len(p.Streams))
	for _, op := range p.Ops {
		op.After = slices.Clone(op.After)
		for i := range op.After {
			op.After[i] += len(s.uploads)
		}
		isRoot := lastOn[op.Stream] < 0 && len(op.After) == 0
		if isRoot && op.Stream > 0 && len(s.uploads) > 0 {
			op.After = []int{len(s.uploads) - 1}
		}
		lastOn[op.Stream] = len(ops)
		ops = append(ops, op)
	}

	// Stream 0 waits for the others even without downloads, or the next run's uploads could overtake this run's kernels.
	join := plan.Op{Task: ops[0].Task, After: slices.DeleteFunc(lastOn[1:], func(last int) bool { return last < 0 })}
	if len(join.After) > 0 {
		ops = append(ops, join)
	}
	p.Ops = slices.Concat(ops, s.downloads)
}
