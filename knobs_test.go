package dagbench_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/internal/measure/search"
	"github.com/dagbench/dagbench/internal/plan/tune"
)

// A new option must be offered by the search, or else trials and advice would never try it.
func TestEveryOptionAndModeIsTriedOnSomeGraph(t *testing.T) {
	notForSpeed := []string{
		"streams:rdc", "streams:connections", "dynpar:pending", "dynpar:timeout", "persistent:timeout", "persistent:cooperative",
	}
	flat := tune.Traits{
		Tasks: 9000, Width: 900, Blocks: 9000, SMs: 132,
		Deep: true, Local: true, LargeCopies: true, Spawns: true, Repeats: true, Kernels: true, Shared: true, Variable: true,
		SmallPageableCopies: true, LargeKernels: 2,
	}
	nested := flat
	nested.Nested = true
	narrow := tune.Traits{Tasks: 9, Width: 3, Blocks: 6, SMs: 132, Deep: true}
	for _, b := range dagbench.Backends() {
		var offered []string
		for _, traits := range []tune.Traits{flat, nested, narrow} {
			v := search.Variants{New: dagbench.NewBackend, Traits: traits}
			offered = slices.Concat(offered, v.Modes(b.Name), v.Neighbours(b.Name))
		}
		wanted := b.Modes
		for _, o := range b.Options {
			if name := b.Name + ":" + o.Key; b.Name != "cpu" && !slices.Contains(notForSpeed, name) {
				wanted = append(wanted, name+"=")
			}
		}
		for _, want := range wanted {
			if !slices.ContainsFunc(offered, func(spec string) bool { return strings.HasPrefix(spec, want) }) {
				t.Errorf("%s is not among %q", want, offered)
			}
		}
	}
}
