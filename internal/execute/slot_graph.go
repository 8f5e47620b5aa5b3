package execute

import (
	"cmp"
	"slices"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plan"
)

// A cachedGraph is the CUDA graph of a slot's previous job. The next job updates it if CUDA allows that, and otherwise
// builds a new one.
type cachedGraph struct {
	instantiatedGraph
	// scope owns the graph. It is nil while there is none.
	scope *cuda.Scope
	// nodes holds one node per step.
	nodes []cuda.Node
	// job is a copy of the Steps, Args and After of the job that exec now runs.
	job plan.Job
}

// destroy frees the graph, if there is one.
func (g *cachedGraph) destroy() error {
	if g.scope == nil {
		return nil
	}
	scope := g.scope
	g.scope = nil
	return scope.Close()
}

// canBecome reports whether there is a graph, and it can be updated to run the job.
func (g *cachedGraph) canBecome(job *plan.Job) bool {
	return g.scope != nil && slices.Equal(g.job.After, job.After) && slices.EqualFunc(g.job.Steps, job.Steps, updatable)
}

// updatable reports whether CUDA can update the node of the old step to run the new one.
func updatable(old, step plan.Step) bool {
	sameEdges := old.After == step.After && old.Overlap == step.Overlap
	sameKind := old.Cooperative == step.Cooperative && old.To == step.To && old.From == step.From
	sameSize := old.Memset.Bytes == step.Memset.Bytes && old.Copy.Bytes == step.Copy.Bytes
	pageable := step.To == dag.Pageable || step.From == dag.Pageable
	movesPageableCopy := pageable && old.Copy != step.Copy
	return sameEdges && sameKind && sameSize && !movesPageableCopy
}

// launchAsGraph launches the slot's job as a CUDA graph, on the first stream.
func (s *slot) launchAsGraph() error {
	g := &s.cached
	var err error
	if g.canBecome(&s.job) {
		err = s.updateGraph()
	} else {
		err = s.rebuildGraph()
	}
	if err != nil {
		return cmp.Or(err, g.destroy())
	}

	s.info.Launches = 1
	s.scratch = call{kind: launchGraph, stream: s.streams[0], graph: &g.instantiatedGraph}
	err = s.issue(&s.scratch)

	// The copy comes after the launch, so that the device need not wait for it.
	g.job.Steps = append(g.job.Steps[:0], s.job.Steps...)
	g.job.Args = append(g.job.Args[:0], s.job.Args...)
	g.job.After = append(g.job.After[:0], s.job.After...)
	return err
}

// updateGraph updates the nodes whose steps differ from those of the previous job.
func (s *slot) updateGraph() error {
	g := &s.cached
	for i, node := range g.nodes {
		old := &g.job.Steps[i]
		step := &s.job.Steps[i]
		if *old == *step && slices.Equal(g.job.ArgsOf(old), s.job.ArgsOf(step)) {
			continue
		}
		if err := s.bindStep(step).updateNode(g.Graph, g.exec, node); err != nil {
			return err
		}
	}
	return nil
}

// rebuildGraph replaces the cached graph with a new one for the slot's job.
func (s *slot) rebuildGraph() error {
	g := &s.cached
	if err := g.destroy(); err != nil {
		return err
	}
	g.scope = s.scope.Device().NewScope()
	g.Graph = g.scope.Graph()
	g.nodes = g.nodes[:0]

	var after []cuda.Node
	for i := range s.job.Steps {
		step := &s.job.Steps[i]
		after = after[:0]
		for _, earlier := range s.job.Dependencies(step) {
			after = append(after, g.nodes[earlier])
		}
		g.nodes = append(g.nodes, s.bindStep(step).addNode(g.Graph, after))
	}
	g.exec = g.Instantiate()
	return g.scope.Err()
}
