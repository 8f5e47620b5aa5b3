package recording

import (
	"github.com/dagbench/dagbench/internal/compile/cubin"
	"github.com/dagbench/dagbench/internal/compile/footprint"
	"github.com/dagbench/dagbench/internal/compile/ptx"
	"github.com/dagbench/dagbench/internal/deps"
)

// This file serves `dagbench apply`, which describes a running program's CUDA graph as a recording with no contents.

// Code is a module that has been read already. Either part may be nil.
type Code struct {
	PTX   *ptx.Module
	Image *cubin.Image
}

// ProveFrom is like Prove, with the code of each module given. narrow may replace the footprints that the caller knows
// better. It is given them by task.
func (r *Recording) ProveFrom(modules []Code, narrow func([]*footprint.Footprint)) *Proof {
	var code []moduleCode
	for _, m := range modules {
		code = append(code, moduleCode{ptx: m.PTX, image: m.Image})
	}
	footprints := r.footprints(code)
	narrow(footprints)
	return r.proofFrom(code, footprints)
}

// Footprint returns the footprint of a task, or nil if it is not a launch.
func (p *Proof) Footprint(task int) *footprint.Footprint { return p.footprints[task] }

// A Rewrite is the needed edges of a recording, once some of its temporaries have memory of their own.
type Rewrite struct {
	// After lists the tasks that each task follows, without those that other edges imply.
	After [][]int
	Order *deps.Closure
	// Moved holds the indices of those temporaries among the tensors.
	Moved []int
}

// Rewrite returns the edges and the temporaries that [Needed] stands for, and false if the tasks conflict in too many
// ways to compare. It heeds Launch.Outside and Tensor.Temporary as they are now, which may be set after the proof.
func (p *Proof) Rewrite() (Rewrite, bool) {
	a := &arrangement{Recording: p.Recording}
	if !a.keepNeeded(p) {
		return Rewrite{}, false
	}
	w := Rewrite{After: a.after, Order: &deps.Closure{}}
	for _, preds := range w.After {
		w.Order.Add(preds)
	}
	for i, t := range a.Tensors {
		if t.Range != p.Tensors[i].Range {
			w.Moved = append(w.Moved, i)
		}
	}
	return w, true
}
