package build

import (
	"github.com/dagbench/dagbench/internal/plan/tune"
	"github.com/dagbench/dagbench/spec"
)

// Rewrites are the optional changes to a graph's tasks that every backend with generated kernels offers. Whether they
// pay is hard to estimate, so they are off unless the user or a trial turns them on.
type Rewrites struct {
	// Specialise compiles the arguments that a lifted kernel's tasks have in common into its body, and lets a small grid
	// use more registers.
	Specialise bool
	// Reverse runs the blocks of every other large lifted task in reverse order.
	Reverse bool
	// Stage turns small copies of pageable memory into bodies, which access pinned memory.
	Stage bool
}

// RewriteOptions declares the options specialise, reverse and stage, and returns their values.
func RewriteOptions(o *spec.Options) Rewrites {
	return Rewrites{
		Specialise: o.Bool("specialise", false, "compile the numbers that a lifted kernel's tasks have in common into its body"),
		Reverse:    o.Bool("reverse", false, "run the blocks of every other large lifted kernel in reverse order, to reuse the L2 cache"),
		Stage:      o.Bool("stage", false, "let kernels make the small copies of pageable memory, through pinned memory"),
	}
}

// RewriteKnobs returns the knobs of those options, for a backend that lifts kernels by default.
func RewriteKnobs(traits tune.Traits) []tune.Knob {
	return []tune.Knob{
		tune.Choice(traits.SmallPageableCopies, "stage", "true"),
		tune.Choice(traits.Kernels, "specialise", "true"),
		tune.Choice(traits.LargeKernels > 1, "reverse", "true"),
	}
}
