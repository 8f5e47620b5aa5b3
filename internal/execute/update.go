package execute

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plan"
)

// An updater keeps an executable's calls and tables in step with its variable parameters and its buffers' addresses.
// Setting those only stores them. The next run recomputes the plan's patches that depend on them, and tells the driver
// of the sites whose words have changed.
type updater struct {
	formulas []plan.Formula
	// values is by parameter, and addresses by buffer.
	values    []dag.Arg
	addresses []cuda.Ptr
	// fixed holds the reason for each buffer that cannot be rebound.
	fixed map[dag.BufferID]string

	// results holds the value of each formula in the latest run, by FormulaID, and previous those before.
	results, previous []uint64
	// A patch is listed under its formula and under its buffer.
	byFormula, byBuffer [][]patch

	// These say what has been set since the latest run.
	valuesSet bool
	moved     []dag.BufferID
	isMoved   []bool

	// changed lists the sites with a word that the driver has not been told of.
	changed []*site
	staging stagingBuffer
}

// A site is a call, or a span of a table, that has patches.
type site struct {
	// words are the site's contents. Those of a call are numbered as in plan.Patch.
	words []uint64
	// The words that have changed are all in [first, end), which is empty if end is zero.
	first, end int

	// call is set for a call. If that is a node of a CUDA graph, graph is set too.
	call  *call
	graph *instantiatedGraph
	node  cuda.Node
	// address is where a span is on the device.
	address cuda.Ptr
}

// A patch is a plan.Patch whose Word counts from the start of its site.
type patch struct {
	plan.Patch
	site *site
}

func newUpdater(p *plan.Plan, g *dag.Graph, addresses []cuda.Ptr) *updater {
	u := &updater{
		formulas:  p.Formulas,
		values:    dag.Initial(p.Parameters),
		addresses: slices.Clone(addresses),
		fixed:     p.FixedBuffers(g),
		results:   make([]uint64, len(p.Formulas)+1),
		previous:  make([]uint64, len(p.Formulas)+1),
		byFormula: make([][]patch, len(p.Formulas)+1),
		byBuffer:  make([][]patch, len(addresses)),
		moved:     make([]dag.BufferID, 0, len(addresses)),
		isMoved:   make([]bool, len(addresses)),
	}
	plan.Evaluate(u.formulas, u.values, u.results)
	return u
}

// addSite returns a new site with those words, the first of which the patches call firstWord. It returns nil if there
// are no patches.
func (u *updater) addSite(words []uint64, firstWord int, patches []plan.Patch) *site {
	if len(patches) == 0 {
		return nil
	}
	s := &site{words: words}
	for _, p := range patches {
		p.Word -= firstWord
		if p.Formula != 0 {
			u.byFormula[p.Formula] = append(u.byFormula[p.Formula], patch{p, s})
		}
		if p.Buffer != plan.NoBuffer {
			u.byBuffer[p.Buffer] = append(u.byBuffer[p.Buffer], patch{p, s})
		}
	}
	// This reserves the site's place among those that have changed, so that an update never allocates.
	u.changed = append(u.changed, s)
	return s
}

// Set implements backends.Updater.
func (u *updater) Set(parameter int, value dag.Arg) {
	u.values[parameter] = value
	u.valuesSet = true
}

// CanRebind implements backends.Updater.
func (u *updater) CanRebind(id dag.BufferID) error {
	if reason, isFixed := u.fixed[id]; isFixed {
		return backends.Unsupportedf("%s", reason)
	}
	return nil
}

// Rebind implements backends.Updater.
func (u *updater) Rebind(id dag.BufferID, address cuda.Ptr) {
	u.addresses[id] = address
	if !u.isMoved[id] {
		u.isMoved[id] = true
		u.moved = append(u.moved, id)
	}
}

// findChanges recomputes the patches that depend on what has been set, and lists the sites that they change.
func (u *updater) findChanges() {
	if u.valuesSet {
		u.valuesSet = false
		u.results, u.previous = u.previous, u.results
		plan.Evaluate(u.formulas, u.values, u.results)
		for id, result := range u.results {
			if result != u.previous[id] {
				u.recompute(u.byFormula[id])
			}
		}
	}
	for _, id := range u.moved {
		u.isMoved[id] = false
		u.recompute(u.byBuffer[id])
	}
	u.moved = u.moved[:0]
}

func (u *updater) recompute(patches []patch) {
	for i := range patches {
		p := &patches[i]
		word := uint64(p.Offset) + u.results[p.Formula]
		if p.Buffer != plan.NoBuffer {
			word += uint64(u.addresses[p.Buffer])
		}
		s := p.site
		if s.words[p.Word] == word {
			continue
		}
		s.words[p.Word] = word
		if s.end == 0 {
			s.first = p.Word
			u.changed = append(u.changed, s)
		}
		s.first = min(s.first, p.Word)
		s.end = max(s.end, p.Word+1)
	}
}

// ErrUpdateRefused matches the error of a run whose changes the driver would not make to a CUDA graph. Nothing of that run
// has been queued, and the next run tries again.
var ErrUpdateRefused = errors.New("the run was not started")

// update applies what has been set since the latest run, ahead of the next run's calls on every stream.
func (x *executable) update() error {
	u := x.updater
	u.findChanges()
	// The calls come first, so that a refusal leaves nothing queued and every site still listed.
	for _, s := range u.changed {
		if s.call == nil {
			continue
		}
		if err := s.updateCall(); err != nil {
			return s.refusal(err)
		}
	}

	uploaded := false
	for _, s := range u.changed {
		if s.call == nil {
			// The previous run has ended on all streams before any later work on the first.
			if err := u.staging.upload(x.streams[0], s.address.Add(8*s.first), cuda.Bytes(s.words[s.first:s.end])); err != nil {
				return err
			}
			uploaded = true
		}
		s.end = 0
	}
	u.changed = u.changed[:0]
	if uploaded && len(x.streams) > 1 {
		return x.orderAfter(x.streams[0], x.streams[1:]...)
	}
	return nil
}

// refusal explains the driver's error for an update of the site's node.
func (s *site) refusal(err error) error {
	what := "a kernel in a CUDA graph"
	if s.call.kind != launchKernel {
		what = "a copy or memset in a CUDA graph, whose buffers may only be rebound to the same kind of allocation in the same context"
	}
	return fmt.Errorf("%w: updating %s: %w", ErrUpdateRefused, what, err)
}

// updateCall gives the site's words to its call, and to its node if it has one. The driver copies a call's parameters
// as it queues the call or the graph, so runs that are already queued keep theirs.
func (s *site) updateCall() error {
	switch c := s.call; c.kind {
	case copyMemory:
		*c.copy = cuda.Copy{
			Dst: cuda.Ptr(s.words[plan.DstWord]), Src: cuda.Ptr(s.words[plan.SrcWord]), Bytes: int(s.words[plan.BytesWord]),
		}
	case setMemory:
		c.memset.Dst = cuda.Ptr(s.words[plan.DstWord])
	default:
		// The launch's parameters point into the words.
		for axis := range c.launch.Grid {
			c.launch.Grid[axis] = int(s.words[axis])
		}
	}
	if s.graph == nil {
		return nil
	}
	return s.call.updateNode(s.graph.Graph, s.graph.exec, s.node)
}

// An updatableExecutable is an executable whose target asked for a backends.Updater.
type updatableExecutable struct {
	*executable
	*updater
}

var _ backends.Updater = updatableExecutable{}
