package capture

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/recording"
	"github.com/dagbench/dagbench/internal/text/textfile"
)

// This file turns what changes between the iterations of a step into variable parameters, and describes it to the user.

// maxParameters keeps junk in the padding of a library's arguments from flooding the recording.
const maxParameters = 64

// applyChanges adds the step's parameters, and describes what else changes.
func (d *draft) applyChanges() {
	found := d.findChanges()
	d.changes = found
	d.addParameters()
	d.reportMoves(found.moves)
	for _, sent := range found.uploads {
		d.otherChanges = append(d.otherChanges, fmt.Sprintf("buffer %s holds other data; write it before each run", d.Buffers[sent].Name))
	}
	for _, sent := range found.longUploads {
		d.otherChanges = append(d.otherChanges, fmt.Sprintf("buffer %s was too long to compare; if its data changes, write it before each run", d.Buffers[sent].Name))
	}
	for _, b := range d.Buffers {
		if b.HostVisible {
			d.otherChanges = append(d.otherChanges, fmt.Sprintf("buffer %s was managed or mapped; if the host changes it, write it before each run", b.Name))
		}
	}
}

// report returns a line for each thing that changes from one iteration of the step to the next.
func (d *draft) report() []string { return slices.Concat(d.parameterChanges, d.otherChanges) }

const fixedWarning = "warning: these change from step to step, but cannot be parameters, and stay as recorded: "

// addParameters adds a parameter for each group that can have one, and notes on the changes that get none.
func (d *draft) addParameters() {
	fixed := slices.Clone(d.changes.fixed)
	var padding []string
	names := nameSet{}
	for _, g := range d.changes.groups {
		overruns := slices.ContainsFunc(g.members, func(s series) bool { return s.needsMoreMemory })
		switch {
		case g.isPadding:
			padding = append(padding, g.abouts()...)
		case overruns || len(d.Parameters) == maxParameters || !d.addParameter(g, names):
			fixed = append(fixed, g.abouts()...)
		}
	}
	for _, a := range d.changes.addresses {
		if a.isPadding {
			padding = append(padding, a.about)
		} else {
			fixed = append(fixed, a.about)
		}
	}
	if len(fixed) > 0 {
		d.note(fixedWarning+"%s", listSome(fixed))
	}
	if len(padding) > 0 {
		d.note("changes that no result depends on are taken for padding, and stay as recorded: %s, such as %s",
			textfile.Count(len(padding), "word"), padding[0])
	}
}

// removeParameters undoes addParameters, before any padding has been found.
func (d *draft) removeParameters() {
	d.Parameters = nil
	d.parameterChanges = nil
	for i := range d.Tasks {
		d.Tasks[i].Changes = nil
	}
	d.Notes = slices.DeleteFunc(d.Notes, func(note string) bool { return strings.HasPrefix(note, fixedWarning) })
}

// listSome joins the first few of some phrases.
func listSome(phrases []string) string {
	const maxListed = 4
	if len(phrases) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(phrases[:maxListed], ", "), len(phrases)-maxListed)
	}
	return strings.Join(phrases, ", ")
}

// A group is series that follow one parameter. Floats do if they were always equal, and integers if they always differed
// from their recorded values by fixed multiples of one number.
type group struct {
	members []series
	// steps holds that number for each iteration, and factors the multiple for each member. For floats, steps holds the
	// values.
	steps, factors []int
	// isPadding is set once a replay has shown that no result depends on it.
	isPadding bool
}

func (g *group) abouts() (list []string) {
	for _, s := range g.members {
		list = append(list, s.about)
	}
	return list
}

// groupSeries returns the groups in order of first use, except that those that hold only guesses come last, and the
// likeliest junk last of all.
func groupSeries(all []series, recorded int) (groups []*group) {
	byKey := map[string]*group{}
	for _, s := range all {
		steps := s.values
		factor := 0
		if !s.isFloat {
			steps, factor = factorise(s.values, s.values[recorded])
		}
		key := fmt.Sprint(s.isFloat, steps)
		if byKey[key] == nil {
			byKey[key] = &group{steps: steps}
			groups = append(groups, byKey[key])
		}
		g := byKey[key]
		g.members = append(g.members, s)
		g.factors = append(g.factors, factor)
	}
	rank := func(g *group) int {
		switch first := g.members[0]; {
		case slices.ContainsFunc(g.members, func(s series) bool { return !s.isGuess }):
			return 0
		case first.isFloat || slices.IsSorted(g.steps):
			return 1
		case first.change.Type != dag.Uint8.String():
			return 2
		}
		// An empty struct is one byte of junk.
		return 3
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return rank(a) - rank(b) })
	return groups
}

// factorise returns the steps and the factor for which each value is origin + factor*step. The steps have no common
// divisor, and their first change is a rise. The values must not all be equal.
func factorise(values []int, origin int) (steps []int, factor int) {
	var divisor big.Int
	for _, v := range values {
		divisor.GCD(nil, nil, &divisor, big.NewInt(int64(v-origin)))
	}
	factor = int(divisor.Int64())
	if values[slices.IndexFunc(values, func(v int) bool { return v != values[0] })] < values[0] {
		factor = -factor
	}
	for _, v := range values {
		steps = append(steps, (v-origin)/factor)
	}
	return steps, factor
}

// leader returns the index of the member that an integer parameter can be equal to, or -1 if it must count steps. A
// scalar is preferred, since the program has that number at hand.
func (g *group) leader() int {
	best := -1
	allScalars := !slices.ContainsFunc(g.members, func(s series) bool { return s.change.Of != recording.Scalar })
	for i, s := range g.members {
		dividesAll := !slices.ContainsFunc(g.factors, func(factor int) bool { return factor%g.factors[i] != 0 })
		// Between the multiples of a greater factor lie values that could misalign a pointer, or a grid of clusters.
		isUsable := dividesAll && s.change.Of != recording.Offset && (allScalars || max(g.factors[i], -g.factors[i]) == 1)
		if isUsable && (best < 0 || s.change.Of == recording.Scalar && g.members[best].change.Of != recording.Scalar) {
			best = i
		}
	}
	return best
}

// parameter returns a group's parameter, and the factor by which each member follows it.
func (g *group) parameter(recorded int) (p recording.Parameter, factors []int) {
	first := g.members[0]
	if first.isFloat {
		return recording.Parameter{Name: first.name, Float: true}, g.factors
	}
	i := g.leader()
	if i < 0 {
		return g.index(recorded)
	}
	leader := g.members[i]
	for _, factor := range g.factors {
		factors = append(factors, factor/g.factors[i])
	}
	p = recording.Parameter{Name: leader.name, Value: leader.values[recorded], Min: slices.Min(leader.values), Max: slices.Max(leader.values)}
	return p, factors
}

// index returns a parameter that counts the first member in units of its factor. For a pointer that picks a row of a
// table, that is the row's number, which the program has at hand, whichever rows were seen.
func (g *group) index(recorded int) (p recording.Parameter, factors []int) {
	first := g.members[0]
	sign := cmp.Compare(g.factors[0], 0)
	for _, factor := range g.factors {
		factors = append(factors, sign*factor)
	}
	value := (first.values[recorded] - first.origin) / factors[0]
	ends := []int{value + sign*slices.Min(g.steps), value + sign*slices.Max(g.steps)}
	return recording.Parameter{Name: first.name + "_index", Value: value, Min: slices.Min(ends), Max: slices.Max(ends)}, factors
}

// addParameter adds a group's parameter, unless its range could take a task out of its allocations or past a limit.
func (d *draft) addParameter(g *group, names nameSet) (added bool) {
	p, factors := g.parameter(d.step.recorded)
	var uses []string
	for i, s := range g.members {
		s.change.Parameter = len(d.Parameters)
		s.change.Factor = factors[i]
		d.Tasks[s.task].Changes = append(d.Tasks[s.task].Changes, s.change)
		if !p.Float {
			s.about += describeLine(factors[i], s.values[d.step.recorded]-factors[i]*p.Value)
		}
		uses = append(uses, s.about)
	}
	p.Name = names.unique(p.Name)
	p.About = listSome(uses)
	d.Parameters = append(d.Parameters, p)

	if d.CheckParameters() != nil {
		d.Parameters = d.Parameters[:len(d.Parameters)-1]
		for _, s := range g.members {
			t := &d.Tasks[s.task]
			t.Changes = t.Changes[:len(t.Changes)-1]
		}
		return false
	}
	d.parameterChanges = append(d.parameterChanges, fmt.Sprintf("parameter %s, %s: %s", p.Name, g.describeRange(p), p.About))
	return true
}

// describeLine returns a suffix such as " (4x+16)" for a number that follows a parameter x, or "" if the two are equal.
func describeLine(factor, constant int) string {
	switch {
	case constant != 0:
		return fmt.Sprintf(" (%dx%+d)", factor, constant)
	case factor != 1:
		return fmt.Sprintf(" (%dx)", factor)
	}
	return ""
}

func (g *group) describeRange(p recording.Parameter) string {
	if !p.Float {
		return fmt.Sprintf("%d to %d", p.Min, p.Max)
	}
	asFloat := func(bits int) float64 { return math.Float64frombits(uint64(bits)) }
	byValue := func(a, b int) int { return cmp.Compare(asFloat(a), asFloat(b)) }
	return fmt.Sprintf("a float, seen from %.6g to %.6g", asFloat(slices.MinFunc(g.steps, byValue)), asFloat(slices.MaxFunc(g.steps, byValue)))
}

// reportMoves says which buffers the user must swap or rebind between runs.
func (d *draft) reportMoves(moves []move) {
	// Each allocation is reported once, with all the pointers into it.
	var order []recording.Range
	uses := map[recording.Range][]string{}
	bases := map[recording.Range][]uint64{}
	for _, m := range moves {
		a := d.Allocation(m.place)
		d.isMoved[a.Buffer] = true
		if uses[a] == nil {
			order = append(order, a)
		}
		uses[a] = append(uses[a], m.about)
		bases[a] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(bases[a], m.bases))))
	}

	isWhole := func(a recording.Range) bool { return a.To-a.From == d.Buffers[a.Buffer].Bytes }
	movesOnlyTo := func(a, b recording.Range) bool {
		base := d.programAddresses[b.Buffer][0] + uint64(d.marginsOf[b.Buffer].before)
		return isWhole(a) && slices.Equal(bases[a], []uint64{base})
	}
	for i, a := range order {
		b := &d.Buffers[a.Buffer]
		partner := slices.IndexFunc(order, func(other recording.Range) bool { return movesOnlyTo(a, other) && movesOnlyTo(other, a) })
		switch {
		case partner >= 0:
			other := d.Buffers[order[partner].Buffer].Name
			b.About += "; swaps with " + other
			if i < partner {
				all := listSome(slices.Concat(uses[a], uses[order[partner]]))
				d.otherChanges = append(d.otherChanges, fmt.Sprintf("buffers %s and %s swap: %s", b.Name, other, all))
			}
		case isWhole(a):
			b.About += "; other memory in other steps"
			d.otherChanges = append(d.otherChanges, fmt.Sprintf("buffer %s is other memory; rebind it before each run: %s", b.Name, listSome(uses[a])))
		default:
			d.otherChanges = append(d.otherChanges, fmt.Sprintf("bytes %d to %d of buffer %s are another tensor; copy it there before each run: %s",
				a.From, a.To, b.Name, listSome(uses[a])))
		}
	}
}
