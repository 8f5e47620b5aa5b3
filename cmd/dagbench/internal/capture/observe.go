package capture

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"maps"
	"slices"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/recording"
)

// An observation is one line of the observer's log: the addresses that one launch read and wrote, in ascending order.
type observation struct {
	Symbol        string
	Reads, Writes []addressRange
}

// A sighting is the accesses of one launch in the observed replay, in the recording's buffers.
type sighting struct {
	reads, writes map[int][]recording.Range
	// An access outside every buffer is assumed to be to one of the module's variables.
	readsElsewhere, writesElsewhere bool
}

func (list bufferIndex) sight(o observation) (s sighting) {
	s.reads, s.readsElsewhere = list.locate(o.Reads)
	s.writes, s.writesElsewhere = list.locate(o.Writes)
	return s
}

func (s *sighting) isWithin(proof *recording.Proof, task int) bool {
	return proof.Covers(task, joined(s.reads), joined(s.writes))
}

// addObservations gives each launch its accesses, from the observer's log of a replay in the program's order. addresses
// gives the address of each buffer in that replay. After an error, the draft is unchanged.
func (d *draft) addObservations(log io.Reader, addresses []uint64) error {
	buffers := newBufferIndex(d.Buffers, addresses)
	lines := json.NewDecoder(log)
	updated := map[*recording.Launch]recording.Launch{}
	guessed := map[int]observation{}
	for _, g := range d.guesses {
		guessed[d.taskOf[g.launch]] = observation{}
	}
	proof := d.proof()
	overruns := map[int]overrun{}
	var pooled map[int]observation
	firstInLoop := d.firstInLoop()
	for i, t := range d.Tasks {
		var err error
		if i == firstInLoop {
			pooled, err = d.poolObservations(lines, buffers)
		}
		seen := pooled[i]
		if i < firstInLoop && t.Launch != nil {
			seen, err = nextObservation(lines, t.Launch.Symbol)
		}
		switch {
		case errors.Is(err, io.EOF):
			return fmt.Errorf("task %s was not observed", t.Name)
		case err != nil:
			return err
		case t.Launch == nil:
			continue
		}

		if _, hasGuess := guessed[i]; hasGuess {
			guessed[i] = seen
		}

		d.addOverruns(overruns, i, seen, buffers)
		s := buffers.sight(seen)
		l := *t.Launch
		l.Reads, l.Writes = summarise(s.reads, s.writes)
		// The observer sees no access to a texture or a surface.
		reads, writes := l.TextureAccesses()
		l.Reads = append(l.Reads, reads...)
		l.Writes = append(l.Writes, writes...)
		l.Outside = !s.isWithin(proof, i)
		l.Unseen = d.unobservable[kernelID{l.Module, l.Symbol}]
		// The observer can miss an access to a variable, so those in the PTX count too.
		use := proof.UseOf(i)
		l.ReadsVariables = d.hasDeviceVariables[l.Module] && (s.readsElsewhere || use.ReadsVariables)
		l.WritesVariables = d.hasDeviceVariables[l.Module] && (s.writesElsewhere || use.WritesVariables || l.Unseen)
		updated[t.Launch] = l
	}

	for launch, observed := range updated {
		*launch = observed
	}
	d.overruns = overruns
	d.doubtGuesses(guessed, addresses)
	return nil
}

// firstInLoop returns the index of the first task that is in a loop, or the number of tasks if there is none.
func (d *draft) firstInLoop() int {
	first := len(d.Tasks)
	for _, l := range d.Loops {
		first = min(first, l.From)
	}
	return first
}

// poolObservations reads the rest of a log, once the replay has reached a loop, and returns the accesses by task. The
// order of the lines no longer tells their tasks. So each goes to every task of its kernel whose footprint covers it, or
// to all of them if there is no such task.
func (d *draft) poolObservations(lines *json.Decoder, buffers bufferIndex) (map[int]observation, error) {
	tasksOf := map[string][]int{}
	for i := d.firstInLoop(); i < len(d.Tasks); i++ {
		if l := d.Tasks[i].Launch; l != nil {
			tasksOf[l.Symbol] = append(tasksOf[l.Symbol], i)
		}
	}
	pooled := map[int]observation{}
	// Most iterations repeat the accesses of an earlier one.
	repeats := map[uint64]int{}
	seed := maphash.MakeSeed()
	for {
		var o observation
		if err := lines.Decode(&o); errors.Is(err, io.EOF) {
			return pooled, nil
		} else if err != nil {
			return nil, err
		}
		key := maphash.String(seed, fmt.Sprint(o))
		repeats[key]++
		if repeats[key] > 2 {
			continue
		}

		s := buffers.sight(o)
		tasks := slices.DeleteFunc(slices.Clone(tasksOf[o.Symbol]), func(i int) bool { return !s.isWithin(d.proof(), i) })
		if len(tasks) == 0 {
			tasks = tasksOf[o.Symbol]
		}
		for _, i := range tasks {
			earlier, ranBefore := pooled[i]
			all := observation{Reads: unionOf(earlier.Reads, o.Reads), Writes: unionOf(earlier.Writes, o.Writes)}
			// It is not known which launch wrote which bytes, so none may be taken to replace what they held.
			if ranBefore {
				all.Reads = unionOf(all.Reads, all.Writes)
			}
			pooled[i] = all
		}
	}
}

// unionOf returns the addresses of two lists as the fewest ranges, in ascending order.
func unionOf(a, b []addressRange) (merged []addressRange) {
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(x, y addressRange) int { return cmp.Compare(x[0], y[0]) })
	for _, r := range all {
		if last := len(merged) - 1; last >= 0 && r[0] <= merged[last][1] {
			merged[last] = merged[last].Hull(r)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

func joined(byBuffer map[int][]recording.Range) []recording.Range {
	return slices.Concat(slices.Collect(maps.Values(byBuffer))...)
}

// nextObservation returns the next observation of a kernel. It skips the others, because the driver also launches
// kernels of its own, for example for a memset.
func nextObservation(lines *json.Decoder, symbol string) (observation, error) {
	for {
		var o observation
		if err := lines.Decode(&o); err != nil || o.Symbol == symbol {
			return o, err
		}
	}
}

// A bufferIndex lists the device buffers of a replay in order of address.
type bufferIndex []placedBuffer

type placedBuffer struct {
	index   int
	address uint64
	bytes   int
}

func newBufferIndex(buffers []recording.Buffer, addresses []uint64) bufferIndex {
	var list bufferIndex
	for i, b := range buffers {
		if b.Space == dag.Device.String() {
			list = append(list, placedBuffer{index: i, address: addresses[i], bytes: b.Bytes})
		}
	}
	slices.SortFunc(list, func(a, b placedBuffer) int { return cmp.Compare(a.address, b.address) })
	return list
}

// firstEndingAfter returns the index in the list of the first buffer that ends after an address.
func (list bufferIndex) firstEndingAfter(address uint64) int {
	first, _ := slices.BinarySearchFunc(list, address+1, func(b placedBuffer, target uint64) int {
		return cmp.Compare(b.address+uint64(b.bytes), target)
	})
	return first
}

// locate converts ranges of addresses into ranges of buffers, grouped by buffer. It also reports whether any range
// starts outside every buffer.
func (list bufferIndex) locate(accesses []addressRange) (byBuffer map[int][]recording.Range, elsewhere bool) {
	byBuffer = map[int][]recording.Range{}
	for _, access := range accesses {
		first := list.firstEndingAfter(access[0])
		elsewhere = elsewhere || first == len(list) || list[first].address > access[0]
		for _, b := range list[first:] {
			if b.address >= access[1] {
				break
			}
			byBuffer[b.index] = append(byBuffer[b.index], recording.Range{
				Buffer: b.index,
				From:   int(max(access[0], b.address) - b.address),
				To:     min(int(access[1]-b.address), b.bytes),
			})
		}
	}
	return byBuffer, elsewhere
}

// summarise coarsens the reads and the writes of each buffer, and joins them into two lists. A coarsened write that
// covers gaps preserves the old contents of those gaps, so it also counts as a read.
func summarise(reads, writes map[int][]recording.Range) (allReads, allWrites []recording.Range) {
	for _, buffer := range slices.Sorted(maps.Keys(reads)) {
		allReads = append(allReads, coarsen(reads[buffer])...)
	}
	for _, buffer := range slices.Sorted(maps.Keys(writes)) {
		exact := writes[buffer]
		for _, r := range coarsen(exact) {
			allWrites = append(allWrites, r)
			if !slices.Contains(exact, r) {
				allReads = append(allReads, r)
			}
		}
	}
	return allReads, allWrites
}

// coarsen merges ranges of one buffer, which must be in ascending order, across their smallest gaps until at most 64
// remain.
func coarsen(ranges []recording.Range) []recording.Range {
	const maxRanges = 64
	largestClosedGap := -1
	if len(ranges) > maxRanges {
		gaps := make([]int, len(ranges)-1)
		for i := range gaps {
			gaps[i] = ranges[i+1].From - ranges[i].To
		}
		slices.Sort(gaps)
		largestClosedGap = gaps[len(ranges)-maxRanges-1]
	}

	var merged []recording.Range
	for i, r := range ranges {
		if i > 0 && r.From-ranges[i-1].To <= largestClosedGap {
			merged[len(merged)-1].To = r.To
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}
