package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/verdict"
)

// An entry is a row among those of other files.
type entry struct {
	*result.Row
	// file counts from 1.
	file int
	// machine is the row's device, but for the host's rows of a run on a GPU: they are there to be compared with it.
	machine string
	// label is the backend, with the file's number if another file has the same row.
	label string
	// flushed is the file's Cold, which rows without timings lack.
	flushed bool
}

func entries(files []*result.File) []entry {
	var list []entry
	for n, f := range files {
		flushed := cold(f)
		for i := range f.Rows {
			e := entry{Row: &f.Rows[i], file: n + 1, machine: f.Rows[i].Device, label: f.Rows[i].Backend, flushed: flushed}
			if e.Device == "cpu" && f.Environment.GPU != nil {
				e.machine = f.Environment.GPU.Name
			}
			list = append(list, e)
		}
	}
	return list
}

// workload keeps cold runs apart from warm ones.
func (e entry) workload() string {
	if e.flushed {
		return e.Workload + " (cold)"
	}
	return e.Workload
}

// groupBy keeps the order in which keys and items first appear.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		i, ok := index[key(item)]
		if !ok {
			i, groups = len(groups), append(groups, nil)
			index[key(item)] = i
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// A contest is the rows that may be compared: one workload's, on one device.
type contest struct {
	// name is the workload, and the device too if the report has several.
	name, device string
	entries      []entry
	// ranked has the rows with timings, fastest first, and winners those that tie with the first.
	ranked, winners []entry
	// runnerUp, if any, is the fastest row that lost, and margin how it stands against the first.
	runnerUp *entry
	margin   verdict.Verdict
}

func contests(files []*result.File) []*contest {
	var list []*contest
	devices := groupBy(entries(files), func(e entry) string { return e.machine })
	for _, onDevice := range devices {
		for _, rows := range groupBy(onDevice, entry.workload) {
			k := newContest(rows)
			if len(devices) > 1 {
				k.name += " on " + k.device
			}
			list = append(list, k)
		}
	}
	return list
}

func newContest(rows []entry) *contest {
	k := &contest{name: rows[0].workload(), device: rows[0].machine, entries: rows}
	firstFile, repeated := map[string]int{}, map[string]bool{}
	for _, e := range rows {
		firstFile[e.Backend] = cmp.Or(firstFile[e.Backend], e.file)
		repeated[e.Backend] = firstFile[e.Backend] != e.file
	}
	for i, e := range rows {
		if repeated[e.Backend] {
			rows[i].label = fmt.Sprintf("%s (file %d)", e.Backend, e.file)
		}
		if measured(e.Row) {
			k.ranked = append(k.ranked, rows[i])
		}
	}
	slices.SortStableFunc(k.ranked, func(a, b entry) int { return cmp.Compare(a.Median, b.Median) })
	for i, e := range k.ranked {
		if v := verdict.Compare(k.ranked[0].Samples, e.Samples); v.Outcome == verdict.Tie {
			k.winners = append(k.winners, e)
		} else if k.runnerUp == nil {
			k.runnerUp, k.margin = &k.ranked[i], v
		}
	}
	return k
}

// measured reports whether a row has timings that may be shown.
func measured(r *result.Row) bool { return r.Status == result.OK && r.Timing != nil }

func byFamily(list []entry) [][]entry {
	return groupBy(list, func(e entry) string { return family(e.Backend) })
}

func (k *contest) bestOfEachFamily() (best []entry) {
	for _, modes := range byFamily(k.ranked) {
		best = append(best, modes[0])
	}
	return best
}

// lead says by how much the runner-up lost, with the given sign for times.
func (k *contest) lead(times string) string {
	if k.runnerUp == nil {
		return ""
	}
	return fmt.Sprintf("%s takes %.2f%s as long (%.2f to %.2f)", k.runnerUp.label, k.margin.Ratio, times, k.margin.Low, k.margin.High)
}

// outcome is the verdict in a sentence, or empty if there was nothing to compare.
func (k *contest) outcome() string {
	if len(k.ranked) < 2 {
		return ""
	}
	var names []string
	for _, e := range k.winners {
		names = append(names, e.label)
	}
	sentence := "Fastest: " + names[0]
	if len(names) > 1 {
		sentence = "Tied for fastest: " + strings.Join(names, " = ")
	}
	if k.runnerUp != nil {
		sentence += "; " + k.lead("x")
	}
	return sentence
}

// remarks lists the workload's notes, and then what each row has to say.
func (k *contest) remarks() []string {
	list := slices.Clone(k.entries[0].Notes)
	for _, e := range k.entries {
		for _, remark := range slices.Concat([]string{e.Reason, traced(marks)(e.Row)}, e.Warnings) {
			if remark != "" {
				list = append(list, e.label+": "+remark)
			}
		}
	}
	return list
}
