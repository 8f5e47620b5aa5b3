// Package tune lets a backend name the options that are worth trying on a graph. Package search then tries them.
package tune

import (
	"strconv"

	"github.com/dagbench/dagbench/dag"
)

// A Tunable backend names the options that can matter for a graph with the given traits.
type Tunable interface {
	Knobs(Traits) []Knob
}

// Mode is the key of the knob whose values are different designs. A search tunes each design, even one that is slower
// than another at first.
const Mode = "mode"

// A Knob is an option with the values to try, the most promising first. A value may be followed by options that help
// only together with it, as in "ordered,lift=true". A search skips a knob without values.
type Knob struct {
	Key    string
	Values []string
}

// Choice returns a knob with the given values if it applies, and otherwise an empty knob.
func Choice(applies bool, key string, values ...string) Knob {
	if !applies {
		return Knob{}
	}
	return Knob{key, values}
}

// Switch is Choice for an option that is true or false.
func Switch(applies bool, key string) Knob { return Choice(applies, key, "true", "false") }

// Below returns a knob whose values are those of the numbers that are less than limit.
func Below(limit int, key string, numbers ...int) Knob {
	k := Knob{Key: key}
	for _, n := range numbers {
		if n < limit {
			k.Values = append(k.Values, strconv.Itoa(n))
		}
	}
	return k
}

// Traits are the properties of a graph and a device that decide which options can matter.
type Traits struct {
	Tasks  int // in the graph
	Width  int // the largest number of tasks in a level
	Blocks int // the largest number of blocks in a level, counting one per item of a nested task
	SMs    int // on the device

	Deep        bool // the graph has more than one level
	Nested      bool // it has a nested task
	Local       bool // it has a thread-local edge
	LargeCopies bool // it has a copy of at least largeCopyBytes to or from the host
	Spawns      bool // it has a task that spawns
	Repeats     bool // it has a loop, or a task that spawns
	Kernels     bool // it has a kernel task
	Shared      bool // it has a task with dynamic shared memory
	Variable    bool // it has variable parameters

	SmallPageableCopies bool // it has a copy for which IsSmallPageableCopy holds
	LargeKernels        int  // the number of tasks for which IsLargeKernel holds

	// MeanCost is the mean cost of a task in microseconds. An unknown cost counts as zero.
	MeanCost float64
}

const largeCopyBytes = 8 << 20

// IsSmallPageableCopy reports whether a task copies so little pageable memory that waiting for it costs more than
// copying it a second time.
func IsSmallPageableCopy(g *dag.Graph, id dag.TaskID) bool {
	const maxBytes = 512 << 10
	t := g.Task(id)
	if t.Copy == nil || t.Copy.Bytes > maxBytes {
		return false
	}
	isPageable := false
	t.Touches(func(r dag.Ref, _ dag.Access) { isPageable = isPageable || g.Buffers()[r.Buffer].Space == dag.Pageable })
	return isPageable
}

// IsLargeKernel reports whether a task is a kernel task with more threads than any GPU with that many SMs holds at once.
func IsLargeKernel(t *dag.Task, sms int) bool {
	const maxThreadsPerSM = 2048
	return t.Launch != nil && t.Blocks*t.Threads > sms*maxThreadsPerSM
}

// TraitsOf returns the traits of g on a device with the given number of SMs.
func TraitsOf(g *dag.Graph, sms int) Traits {
	levels := g.Levels()
	traits := Traits{Tasks: g.Len(), SMs: sms, Deep: len(levels) > 1, Local: len(g.LocalEdges()) > 0}
	for _, level := range levels {
		blocks := 0
		for _, id := range level {
			t := g.Task(id)
			blocks += t.Extent()
			traits.Nested = traits.Nested || t.Nested != nil
			traits.Spawns = traits.Spawns || t.Spawns > 0
			traits.Kernels = traits.Kernels || t.Launch != nil
			traits.Shared = traits.Shared || t.Shared > 0
			traits.SmallPageableCopies = traits.SmallPageableCopies || IsSmallPageableCopy(g, id)
			if IsLargeKernel(t, sms) {
				traits.LargeKernels++
			}
			traits.MeanCost += t.Cost / float64(g.Len())
			if g.Direction(id) != dag.OnDevice && t.Copy.Bytes >= largeCopyBytes {
				traits.LargeCopies = true
			}
		}
		traits.Width = max(traits.Width, len(level))
		traits.Blocks = max(traits.Blocks, blocks)
	}
	traits.Variable = len(g.Parameters()) > 0
	traits.Repeats = traits.Spawns || g.HasLoops()
	return traits
}
