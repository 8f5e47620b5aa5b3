package text

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/text/plain"
	"github.com/dagbench/dagbench/internal/text/textfile"
	"github.com/dagbench/dagbench/report/internal/rank"
)

// tableColumns returns the columns of a workload's table. best is the fastest row's median.
func tableColumns(best float64) []column[rank.Entry] {
	return []column[rank.Entry]{
		{"backend", func(r rank.Entry) string { return r.Label }},
		{"status", func(r rank.Entry) string { return string(r.Status) }},
		{"plan", ofTiming(func(t *result.Timing) string { return plain.FirstClause(t.Plan) })},
		{"median us", ofTiming(func(t *result.Timing) string { return compact(t.Median) })},
		{"95% interval", ofTiming(func(t *result.Timing) string { return compact(t.Low) + " to " + compact(t.High) })},
		{"x best", ofTiming(func(t *result.Timing) string { return decimals(t.Median/best, 2) })},
		{"x bound", ofBound(func(t *result.Timing) float64 { return t.Median / t.Bound })},
		{"in flight", ofLoad(func(l *result.Load) string { return strconv.Itoa(l.InFlight) })},
		{"graphs/s", ofLoad(func(l *result.Load) string { return compact(l.GraphsPerSecond) })},
		{"loaded p99 us", ofLoad(func(l *result.Load) string { return compact(l.P99) })},
		{"submit us", ofTiming(func(t *result.Timing) string { return compact(t.Submit) })},
		{"setup ms", ofTiming(func(t *result.Timing) string { return compact(t.Setup / 1000) })},
		{"launches", ofKernels(func(k *result.Kernels) string {
			if k.DeviceLaunches > 0 {
				return fmt.Sprintf("%d+%d", k.Launches, k.DeviceLaunches)
			}
			return strconv.Itoa(k.Launches)
		})},
		{"turns", ofTiming(func(t *result.Timing) string { return unlessZero(t.Turns) })},
		{"spawns", ofTiming(func(t *result.Timing) string { return unlessZero(t.Spawns) })},
		{"regs", ofKernels(func(k *result.Kernels) string { return strconv.Itoa(k.Registers) })},
		{"spill B", ofKernels(func(k *result.Kernels) string { return unlessZero(k.SpillBytes) })},
		{"occ. max", ofKernels(func(k *result.Kernels) string { return percent(k.Theoretical) })},
		{"achieved", ofOccupancy(func(t *result.Traced) string { return percent(t.Achieved) })},
		{"useful", ofOccupancy(func(t *result.Traced) string { return percent(t.Useful) })},
		{"copy hidden", ofCopyHidden(percent)},
	}
}

func unlessZero(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

// A Section is a table with a title above it and remarks below it. Its text is not yet escaped.
type Section struct {
	Title   string
	Header  []string
	Rows    [][]string
	Remarks []string
	// TextColumns is the number of leading columns that hold text, and are aligned left. The rest hold numbers.
	TextColumns int
}

// SectionOf returns a ranking's table, without the columns that are empty in every row.
func SectionOf(k *rank.Ranking) Section {
	best := 0.0
	if len(k.Ranked) > 0 {
		best = k.Ranked[0].Median
	}
	columns := slices.DeleteFunc(tableColumns(best), func(c column[rank.Entry]) bool {
		return !slices.ContainsFunc(k.Entries, func(e rank.Entry) bool { return c.value(e) != "" })
	})

	s := tabulate(columns, k.Entries)
	s.Title = fmt.Sprintf("%s (%s)", k.Name, textfile.Count(k.Entries[0].Tasks, "task"))
	s.Remarks = remarks(k)
	s.TextColumns = 2 // backend and status
	if slices.Contains(s.Header, "plan") {
		s.TextColumns++
	}
	return s
}

// remarks lists the outcome, then the notes, and then each row's reason, marks and warnings.
func remarks(k *rank.Ranking) []string {
	list := notes(k.Entries)
	if outcome := k.Outcome(); outcome != "" {
		list = slices.Insert(list, 0, outcome)
	}
	for _, e := range k.Entries {
		for _, remark := range slices.Concat([]string{e.Reason, ofTrace(formatMarks)(e)}, e.Warnings) {
			if remark != "" {
				list = append(list, e.Label+": "+remark)
			}
		}
	}
	return list
}

// notes lists each distinct note once. Unless every measured row has the note, it is prefixed with the rows that do.
func notes(entries []rank.Entry) (list []string) {
	rowsWith := map[string][]string{}
	for _, e := range entries {
		for _, note := range e.Notes {
			rowsWith[note] = append(rowsWith[note], e.Label)
			if len(rowsWith[note]) == 1 {
				list = append(list, note)
			}
		}
	}

	for i, note := range list {
		lacksNote := func(e rank.Entry) bool { return rank.Measured(e.Row) && !slices.Contains(e.Notes, note) }
		if slices.ContainsFunc(entries, lacksNote) {
			list[i] = strings.Join(rowsWith[note], ", ") + ": " + note
		}
	}
	return list
}

func describeEnvironment(e result.Environment) string {
	if g := e.GPU; g != nil {
		return fmt.Sprintf("%s, %d SMs, %d copy engines, driver %s, toolkit %s, through %s",
			g.Name, g.SMs, g.CopyEngines, g.Driver, g.Toolkit, g.Binding)
	}
	return fmt.Sprintf("no GPU, %d processors, %s", e.CPUs, e.Platform)
}

// A document is the content of the table and Markdown formats: some lines of preface, and then tables.
type document struct {
	preface  []string
	sections []Section
}

func newDocument(files []*result.File) (d document) {
	for i, f := range files {
		line := describeEnvironment(f.Environment)
		if s := f.Environment.Shard; s != nil {
			line += fmt.Sprintf("; shard %d/%d", s.Index, s.Count)
		}
		if partial := rank.Partial(f); partial != "" {
			line += "; " + partial
		}
		if len(files) > 1 {
			line = fmt.Sprintf("file %d: %s", i+1, line)
		}
		d.preface = append(d.preface, line)
	}
	for _, k := range rank.Rankings(files) {
		d.sections = append(d.sections, SectionOf(k))
	}
	return d
}

// Table writes one table per workload, for a terminal.
func Table(w io.Writer, files ...*result.File) error { return newDocument(files).writeText(w) }

func (d document) writeText(w io.Writer) error {
	var out bytes.Buffer
	for _, line := range d.preface {
		fmt.Fprintln(&out, plain.Line(line))
	}
	for _, s := range d.sections {
		fmt.Fprintf(&out, "\n%s\n", plain.Line(s.Title))
		if err := plain.Table(&out, s.Header, s.Rows, s.TextColumns); err != nil {
			return err
		}
		for _, remark := range s.Remarks {
			fmt.Fprintf(&out, "  %s\n", plain.Text(remark))
		}
	}
	_, err := out.WriteTo(w)
	return err
}
