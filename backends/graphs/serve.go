package graphs

import (
	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/backends/internal/batch"
	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/plan"
)

// PlanRuntime plans a runtime that runs each new graph as a CUDA graph, with one node per level or one per task.
// The records of a level are uploaded. So with one node per level, new arguments change no node, and any graph with
// the same number of levels needs only an update of the CUDA graph.
func (p *planner) PlanRuntime(example *dag.Graph, facts plan.Facts, limits plan.Limits) (*plan.Plan, plan.Scheduler, error) {
	if p.launch == "device" {
		return nil, nil, backends.Unsupportedf("launch=device is only for a graph that does not change")
	}
	if p.lift {
		return nil, nil, backends.Unsupportedf("lift=true is only for a graph that does not change")
	}
	c, err := build.NewCatalog("graphs", example, facts, limits, build.Options{Nested: codegen.Flat, Rewrites: p.rewrites})
	if err != nil {
		return nil, nil, err
	}

	// A kernel task gets its own node either way, so levels gain nothing unless some task has a body.
	if p.mode == "tasks" || (p.mode == "auto" && c.Bodies() == 0) {
		c.AddKernels(build.TaskEntry, build.KernelSet{PerBody: true})
		schedule := func(g *dag.Graph, job *plan.Job) error { return addNodePerTask(c.Encoder(g, job), g, job) }
		return c.FinishRuntime("one node per task", 1, schedule)
	}
	c.AllowOverlap(p.pdl)
	c.AddKernels(batch.Entry, build.KernelSet{PerBody: true, Mixed: true})
	return c.FinishRuntime("one node per level", 1, batch.LevelScheduler(c, p.grouping.Chains, addNodePerLevel))
}

// addNodePerTask makes the job a CUDA graph with g's own tasks and edges.
func addNodePerTask(encoder build.Encoder, g *dag.Graph, job *plan.Job) error {
	job.AsGraph = true
	stepOf := make([]int32, g.Len())
	for i, id := range g.Order() {
		step, _, err := encoder.TaskStep(id)
		if err != nil {
			return err
		}
		for _, pred := range g.Preds(id) {
			job.AddDependency(&step, int(stepOf[pred]))
		}
		job.Steps = append(job.Steps, step)
		stepOf[id] = int32(i)
	}
	return nil
}

// addNodePerLevel makes the job a CUDA graph in which each stage waits for the previous stage.
func addNodePerLevel(g *dag.Graph, levels *batch.Levels, job *plan.Job) error {
	job.AsGraph = true
	if err := batch.IssueInOrder(g, levels, job); err != nil {
		return err
	}
	for i := range job.Steps {
		if i > 0 {
			job.AddDependency(&job.Steps[i], i-1)
		}
		// As in limitOverlap, a kernel releases early only if the next kernel overlaps it.
		if i+1 == len(job.Steps) || !job.Steps[i+1].Overlap {
			build.ReleaseStepAtEnd(job, &job.Steps[i])
		}
	}
	return nil
}
