package fused

import (
	"github.com/dagbench/dagbench/backends/internal/batch"
	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/plan"
)

// PlanRuntime plans a runtime that launches one grid per level of each new graph, on one stream.
func (p *planner) PlanRuntime(example *dag.Graph, facts plan.Facts, limits plan.Limits) (*plan.Plan, plan.Scheduler, error) {
	o := build.Options{Nested: codegen.Flat, Lift: true, Rewrites: p.rewrites}
	c, err := build.NewCatalog("fused", example, facts, limits, o)
	if err != nil {
		return nil, nil, err
	}
	c.AllowOverlap(p.pdl)
	c.AddKernels(batch.Entry, build.KernelSet{PerBody: true, Mixed: true})
	c.ExportCatalog(plan.Catalog{Design: "levels", Chains: p.grouping.Chains})
	return c.FinishRuntime("one grid per level", 1, batch.LevelScheduler(c, p.grouping.Chains, batch.IssueInOrder))
}
