package capture

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/element"
)

// This file tells what really changes between the iterations of a step from junk. Libraries pass large structs whose
// padding and unused slots hold whatever was on the stack. An optimizer's step has dozens of such words that change,
// and they would bury its two real parameters.

// A patch gives some bytes of a launch's arguments another value.
type patch struct {
	task, at int
	value    []byte
}

// A suspect is words that change together, and may be padding.
type suspect struct {
	patches []patch
	// isOrdinary is set if all their values are of a size that programs usually pass.
	isOrdinary bool
	// isPadding is where to note that no result depends on them.
	isPadding *bool
}

// dropPadding stops reporting the suspects that no result depends on. The draft must verify.
func (d *draft) dropPadding(run replayFunc) {
	// Any suspect that has not been cleared within these limits stays.
	const (
		maxReplays = 48
		maxTime    = 10 * time.Second
	)
	suspects := d.suspects()
	if len(suspects) == 0 {
		return
	}
	d.removeParameters()
	start := time.Now()
	replays := 0
	var search func([]suspect, bool) bool
	// search reports whether all of some suspects are padding. It need not test them together if one is known to matter.
	search = func(some []suspect, oneMatters bool) bool {
		if replays == maxReplays || time.Since(start) > maxTime {
			return false
		}
		if !oneMatters {
			replays++
			if d.verifiesWith(run, some) {
				for _, s := range some {
					*s.isPadding = true
				}
				return true
			}
		}
		if half := len(some) / 2; half > 0 {
			search(some[half:], search(some[:half], false))
		}
		return false
	}
	// One replay usually clears all the others, so only the few ordinary ones need to be divided.
	for _, isOrdinary := range []bool{false, true} {
		if some := slices.DeleteFunc(slices.Clone(suspects), func(s suspect) bool { return s.isOrdinary != isOrdinary }); len(some) > 0 {
			search(some, false)
		}
	}
	d.addParameters()
	d.proved = nil
}

// suspects returns the changes that may be padding. A kernel that has PTX is probably the program's own, where a field
// may matter only now and then. So may a counter, such as the offset of a random number generator.
func (d *draft) suspects() (list []suspect) {
	if d.changes == nil {
		return nil
	}
	hasPTX := func(task int) bool { return d.modules[d.Tasks[task].Launch.Module].ptx != nil }
	for _, g := range d.changes.groups {
		isDeclared := slices.ContainsFunc(g.members, func(s series) bool { return !s.isGuess || hasPTX(s.task) })
		if isDeclared || g.isCounter() {
			continue
		}
		s := suspect{isOrdinary: true, isPadding: &g.isPadding}
		for _, member := range g.members {
			s.isOrdinary = s.isOrdinary && member.isOrdinary()
			s.patches = append(s.patches, member.otherValue(d.step.recorded))
		}
		list = append(list, s)
	}
	for i := range d.changes.addresses {
		if a := &d.changes.addresses[i]; !hasPTX(a.other.task) {
			list = append(list, suspect{patches: []patch{a.other}, isPadding: &a.isPadding})
		}
	}
	return list
}

// isCounter reports whether a group's integers rose or fell at every step.
func (g *group) isCounter() bool {
	steps := g.steps[1:]
	return !g.members[0].isFloat && slices.IsSorted(steps) && len(slices.Compact(slices.Clone(steps))) == len(steps)
}

// isOrdinary reports whether no value of a scalar is as extreme as half an address is, read as a number.
func (s series) isOrdinary() bool {
	return !slices.ContainsFunc(s.values[1:], func(v int) bool {
		if s.isFloat {
			size := math.Abs(math.Float64frombits(uint64(v)))
			return size != 0 && (size < 1e-9 || size > 1e9)
		}
		return max(v, -v) >= 1<<14
	})
}

// otherValue returns a patch that shows whether a scalar matters. A float moves by far more than any tolerance. An
// integer may be a size, so it gets the value of another iteration.
func (s series) otherValue(recorded int) patch {
	const farAway = 1000
	t := element.Types[slices.IndexFunc(element.Types, func(t dag.Type) bool { return t.String() == s.change.Type })]
	value := dag.Float(farAway)
	switch {
	case !s.isFloat:
		value = dag.Int(otherThan(s.values[recorded], s.values))
	case math.Abs(math.Float64frombits(uint64(s.values[recorded]))-farAway) < farAway/2:
		value = dag.Float(farAway * farAway)
	}
	bits, _ := element.FromArg(t, value) // The type can hold either value.
	return patch{task: s.task, at: s.change.At, value: bytesOf(bits)[:t.Size()]}
}

// otherThan returns the last of some values that differs from one of them.
func otherThan(value int, values []int) int {
	others := slices.DeleteFunc(slices.Clone(values), func(v int) bool { return v == value })
	return others[len(others)-1]
}

func bytesOf(word uint64) []byte { return binary.LittleEndian.AppendUint64(nil, word) }

// verifiesWith reports whether the draft still verifies with the patches of some suspects.
func (d *draft) verifiesWith(run replayFunc, suspects []suspect) bool {
	original := map[int][]byte{}
	for _, s := range suspects {
		for _, p := range s.patches {
			l := d.Tasks[p.task].Launch
			if original[p.task] == nil {
				original[p.task] = l.Arguments
				l.Arguments = bytes.Clone(l.Arguments)
			}
			copy(l.Arguments[p.at:], p.value)
		}
	}
	err := d.verify(run, programOrder)
	for task, arguments := range original {
		d.Tasks[task].Launch.Arguments = arguments
	}
	return err == nil
}
