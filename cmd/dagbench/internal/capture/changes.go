package capture

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/data/element"
	"github.com/dagbench/dagbench/internal/recording"
)

// This file compares the iterations of a step, and finds what changes between them. parameters.go makes use of that.

// A series is the values that one number of a task had, in each iteration.
type series struct {
	task int
	// change lacks its parameter and its factor.
	change recording.Change
	// values holds integers or, with isFloat, the bits of doubles.
	values  []int
	isFloat bool
	// origin is, for an offset, that of the start of its allocation.
	origin int
	// isGuess is set if the number is a field of a struct, and so may be of another type, or junk in the padding.
	isGuess bool
	// needsMoreMemory is set for an integer of a task that is given a larger allocation in some other iteration.
	needsMoreMemory bool
	// name suits a parameter, and about is a phrase such as "argument 2 of blur-0".
	name, about string
}

// A move is a pointer that was in other memory in a later iteration.
type move struct {
	place recording.Place
	about string
	// bases holds the start of each of those allocations.
	bases []uint64
}

type changingAddress struct {
	about string
	// other gives the word its value in another iteration.
	other     patch
	isPadding bool
}

// changes is all that differs between iterations.
type changes struct {
	series []series
	// groups holds those series, once all have been found.
	groups []*group
	moves  []move
	// addresses are the words that are no pointers in the recorded iteration, and look like addresses in some.
	addresses []changingAddress
	// uploads holds the host buffers whose data changes, and longUploads those whose data was not compared.
	uploads, longUploads []int
	// fixed describes whatever else changes. A recording cannot follow it.
	fixed []string
}

// versions holds one launch, copy or memset as each iteration had it.
type versions []*tracedPart

// changesOf reports whether some value differs between the versions. The first iteration often differs only because it
// is the first, so it does not count.
func (v versions) changesOf(value func(*tracedPart) int) bool {
	return slices.ContainsFunc(v[1:], func(p *tracedPart) bool { return value(p) != value(v[1]) })
}

// growsFrom reports whether any version has a pointer into a larger allocation than the recorded version has.
func (v versions) growsFrom(recorded *tracedPart) bool {
	return slices.ContainsFunc(recorded.Pointers, func(own tracedPointer) bool {
		isLarger := func(p *tracedPart) bool { return p.pointerAt(own.At).Bytes > own.Bytes }
		return own.Bytes > 0 && slices.ContainsFunc(v, isLarger)
	})
}

func (v versions) valuesOf(value func(*tracedPart) int) []int {
	values := make([]int, len(v))
	for i, p := range v {
		values[i] = value(p)
	}
	return values
}

func wordAt(at int) func(*tracedPart) int {
	return func(p *tracedPart) int { return int(p.word(at)) }
}

func numberAt(t dag.Type, at int) func(*tracedPart) int {
	return func(p *tracedPart) int { return element.Arg(t, element.Get(t, p.Arguments[at:], 0)).Int() }
}

// hasSmallInteger reports whether 4 bytes of the arguments are an integer of a size that counts and indices usually have.
func (p *tracedPart) hasSmallInteger(at int) bool {
	const limit = 1 << 24
	n := numberAt(dag.Int32, at)(p)
	return -limit < n && n < limit
}

// A comparer finds the changes of one launch, copy or memset.
type comparer struct {
	*draft
	versions
	found *changes
	event *event
	task  int
	// grows is set if the task is given a larger allocation in some other iteration.
	grows bool
}

// findChanges compares each task of the recorded iteration with the same task of the others.
func (d *draft) findChanges() *changes {
	type partID struct{ call, part int }
	events := map[partID]*event{}
	for _, e := range d.log.tasks() {
		if e.Stream.Kind != kindHost {
			events[partID{e.Call, e.Part}] = e
		}
	}

	found := &changes{}
	for i, call := range d.step.iterations[d.step.recorded] {
		for n, part := range call.Parts {
			c := comparer{draft: d, found: found, event: events[partID{call.Call, n}]}
			for _, iteration := range d.step.iterations {
				c.versions = append(c.versions, &iteration[i].Parts[n])
			}
			c.grows = c.growsFrom(&call.Parts[n])
			var hasTask bool
			c.task, hasTask = d.taskOf[c.event]
			switch {
			case !hasTask:
				c.compareLowered(fmt.Sprintf("the %s before launch %d", part.Symbol, call.Launch))
			case part.IsKernel:
				c.compareLaunch()
			default:
				c.compareTransfer()
			}
		}
	}
	found.groups = groupSeries(found.series, d.step.recorded)
	return found
}

func (c comparer) about(what string) string { return what + " of " + c.Tasks[c.task].Name }

// add adds a series for the task, if its value changes.
func (c comparer) add(s series, value func(*tracedPart) int) {
	if c.changesOf(value) {
		s.task = c.task
		s.needsMoreMemory = c.grows && !s.isFloat
		s.about = c.about(s.about)
		s.values = c.valuesOf(value)
		c.found.series = append(c.found.series, s)
	}
}

// fix notes that a value, if it changes, stays as recorded.
func (c comparer) fix(about string, value func(*tracedPart) int) {
	if c.changesOf(value) {
		c.found.fixed = append(c.found.fixed, about)
	}
}

// compareSource compares an upload's data or a memset's pattern.
func (c comparer) compareSource(about string) {
	// Relocated pointers replace whatever the user would write in their place.
	hasPointers := slices.ContainsFunc(c.history.uploaded[c.event], func(i int) bool { return c.history.stored[i].isRelocated })
	if sent, isUpload := c.uploads[c.event]; !isUpload || hasPointers {
		c.fix(about, wordAt(hashAt))
	} else if c.changesOf(wordAt(hashAt)) {
		c.found.uploads = append(c.found.uploads, sent)
	} else if c.versions[c.step.recorded].word(hashAt) == 0 {
		c.found.longUploads = append(c.found.longUploads, sent)
	}
}

// compareLowered compares a transfer that has become other tasks, or none.
func (c comparer) compareLowered(about string) {
	c.compareSource("the data of " + about)
	if c.event == nil || !c.event.From.onHost() {
		c.fix("the source of "+about, wordAt(sourceAt))
	}
	if c.event == nil || !c.event.To.onHost() {
		c.fix("the destination of "+about, wordAt(destinationAt))
	}
	c.fix("the length of "+about, wordAt(lengthAt))
}

func (c comparer) compareTransfer() {
	t := &c.Tasks[c.task]
	kind := c.versions[0].Symbol
	onDevice := c.history.referents[c.event]
	if c.event.From.Memory == 0 {
		c.compareSource(c.about("the data"))
	} else {
		c.comparePointer(sourceAt, onDevice[0], 0, kind+"_source", "the source")
	}
	if c.event.To.Memory != 0 {
		c.comparePointer(destinationAt, onDevice[len(onDevice)-1], len(t.Places())-1, kind+"_destination", "the destination")
	}
	c.add(series{change: recording.Change{Of: recording.Length}, name: kind + "_bytes", about: "the length"}, wordAt(lengthAt))
}

func (c comparer) compareLaunch() {
	e := c.event
	kernel := identifier(kernels.ShortName(e.Symbol))
	for axis, letter := range "xyz" {
		s := series{
			change: recording.Change{Of: recording.Grid, At: axis},
			name:   fmt.Sprintf("%s_grid_%c", kernel, letter),
			about:  fmt.Sprintf("the grid's %c", letter),
		}
		c.add(s, func(p *tracedPart) int { return p.Grid[axis] })
		c.fix(c.about(fmt.Sprintf("the block's %c", letter)), func(p *tracedPart) int { return p.Block[axis] })
	}
	c.fix(c.about("the shared memory"), func(p *tracedPart) int { return p.Shared })

	differs := func(p *tracedPart) bool { return !bytes.Equal(p.Arguments, e.Arguments) }
	if !slices.ContainsFunc(c.versions[1:], differs) {
		return
	}
	for at := 0; at < len(e.Arguments); {
		a, isArgument := c.argumentAt(e, at)
		pointer := slices.IndexFunc(e.Pointers, func(p loggedPointer) bool { return p.At == at })
		switch {
		case pointer >= 0 && e.Pointers[pointer].texture != nil:
			c.fix("the texture in "+c.about(a.String()), wordAt(at))
			at += pointerBytes
		case pointer >= 0:
			c.comparePointer(at, c.history.referents[e][pointer], pointer, a.name(), a.String())
			at += pointerBytes
		case isArgument:
			at += c.compareScalar(at, a)
		default:
			at++
		}
	}
}

// compareScalar compares the number at an offset in the arguments, and returns its size.
func (c comparer) compareScalar(at int, a argument) (bytes int) {
	if at%pointerBytes == 0 && a.Size-a.byte >= pointerBytes && a.Number == nil {
		isDevicePointer := func(p *tracedPart) bool { return p.baseAt(at) != 0 }
		// Two integers side by side may look like an address, but the first is then small.
		isHostPointer := func(p *tracedPart) bool { return mayBeAddress(p.word(at)) && !p.hasSmallInteger(at) }
		if slices.ContainsFunc(c.versions[1:], isDevicePointer) || slices.ContainsFunc(c.versions[1:], isHostPointer) {
			c.compareAddress(at, a)
			return pointerBytes
		}
	}

	t := c.scalarType(at, a)
	about := a.String()
	if a.Number == nil {
		about += fmt.Sprintf(" (as %v)", t)
	}
	c.add(series{
		change:  recording.Change{Of: recording.Scalar, At: at, Type: t.String()},
		isFloat: element.IsFloat(t),
		isGuess: a.Number == nil && !a.isScalar(t),
		name:    a.name(),
		about:   about,
	}, numberAt(t, at))
	return t.Size()
}

func (c comparer) compareAddress(at int, a argument) {
	if !c.changesOf(wordAt(at)) {
		return
	}
	values := c.valuesOf(wordAt(at))
	c.found.addresses = append(c.found.addresses, changingAddress{
		about: "an address in " + c.about(a.String()),
		other: patch{task: c.task, at: at, value: bytesOf(uint64(otherThan(values[c.step.recorded], values)))},
	})
}

// mayBeAddress reports whether a word lies where Linux puts a process's heap, mappings and stack.
func mayBeAddress(word uint64) bool { return 0x5000<<32 <= word && word < 1<<48 }

// scalarType returns the type of the number at an offset. If the kernel's name does not say, the values decide.
func (c comparer) scalarType(at int, a argument) dag.Type {
	if a.Number != nil {
		return *a.Number
	}
	fits := func(t dag.Type) bool { return at%t.Size() == 0 && a.Size-a.byte >= t.Size() }
	// An integer of ordinary size, read as a float, is tiny or not a number.
	looksLike := func(t dag.Type, at int) bool {
		return !slices.ContainsFunc(c.versions[1:], func(p *tracedPart) bool {
			size := math.Abs(element.Float(t, element.Get(t, p.Arguments[at:], 0)))
			return size != 0 && !(1e-20 < size && size < 1e20)
		})
	}
	isLowHalf := func() bool {
		return !looksLike(dag.Float32, at) && slices.ContainsFunc(c.versions[1:], func(p *tracedPart) bool { return !p.hasSmallInteger(at) })
	}
	switch {
	case fits(dag.Float64) && looksLike(dag.Float64, at) && (a.isScalar(dag.Float64) || isLowHalf()):
		return dag.Float64
	case fits(dag.Int64) && a.isScalar(dag.Int64):
		return dag.Int64
	case fits(dag.Float32) && looksLike(dag.Float32, at):
		return dag.Float32
	case fits(dag.Int32):
		return dag.Int32
	}
	return dag.Uint8
}

// comparePointer compares the pointer at an offset in the traced arguments, which is the task's place with that index.
func (c comparer) comparePointer(at int, r referent, index int, name, about string) {
	if r.allocation() == nil || !c.changesOf(wordAt(at)) {
		return
	}
	place := *c.Tasks[c.task].Places()[index]
	// In the program, another allocation may lie where the buffer has a margin.
	own := c.withoutMargins(c.Allocation(place))
	start := c.programAddresses[place.Buffer][0]
	extent := addressRange{start + uint64(own.From), start + uint64(own.To)}
	recorded := c.versions[c.step.recorded]
	// The allocator may put a tensor of the step's own anywhere, which changes nothing.
	isOwnTensor := r.tensor != nil && r.tensor.isNew
	isElsewhere := func(p *tracedPart) bool {
		return p.baseAt(at) != recorded.baseAt(at) && (place.Tensor != 0 || isOwnTensor || !extent.Contains(p.word(at)))
	}

	m := move{place: place, about: c.about(about)}
	for _, p := range c.versions[c.step.recorded-1:] {
		// The padding of a struct may hold an address in one iteration and none in the next.
		if isElsewhere(p) && p.baseAt(at) != 0 && !isOwnTensor && !r.memory.isNew {
			m.bases = append(m.bases, p.baseAt(at))
		}
	}
	if len(m.bases) > 0 {
		slices.Sort(m.bases)
		m.bases = slices.Compact(m.bases)
		c.found.moves = append(c.found.moves, m)
	}

	s := series{
		change: recording.Change{Of: recording.Offset, At: index},
		origin: own.From,
		name:   name + "_offset",
		about:  "the offset of " + about,
	}
	c.add(s, func(p *tracedPart) int {
		switch {
		case !isElsewhere(p):
			return place.Offset + int(p.word(at)-recorded.word(at))
		case p.baseAt(at) == 0 || place.Offset == own.To:
			// The base of a pointer to an end may be that of the next allocation.
			return place.Offset
		}
		return place.Offset + int(p.word(at)-p.baseAt(at)) - int(recorded.word(at)-recorded.baseAt(at))
	})
}
