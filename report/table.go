package report

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/plain"
)

// brief shows a time to about three figures, without an exponent.
func brief(us float64) string {
	if us < 100 {
		return decimals(us, 1)
	}
	return decimals(us, 0)
}

func percent(share float64) string { return decimals(100*share, 0) + "%" }

func tableColumns(best float64) []column {
	return []column{
		{"backend", func(r *result.Row) string { return r.Backend }},
		{"status", func(r *result.Row) string { return string(r.Status) }},
		{"median us", timed(func(t *result.Timing) string { return brief(t.Median) })},
		{"95% interval", timed(func(t *result.Timing) string { return brief(t.Low) + " to " + brief(t.High) })},
		{"x best", timed(func(t *result.Timing) string { return decimals(t.Median/best, 2) })},
		{"x bound", bounded(func(t *result.Timing) float64 { return t.Median / t.Bound })},
		{"submit us", timed(func(t *result.Timing) string { return brief(t.Submit) })},
		{"setup ms", timed(func(t *result.Timing) string { return brief(t.Setup / 1000) })},
		{"launches", ofKernels(func(k *result.Kernels) string {
			if k.DeviceLaunches > 0 {
				return fmt.Sprintf("%d+%d", k.Launches, k.DeviceLaunches)
			}
			return strconv.Itoa(k.Launches)
		})},
		{"regs", ofKernels(func(k *result.Kernels) string { return strconv.Itoa(k.Registers) })},
		{"spill B", ofKernels(func(k *result.Kernels) string {
			if k.SpillBytes == 0 {
				return ""
			}
			return strconv.Itoa(k.SpillBytes)
		})},
		{"occ. max", ofKernels(func(k *result.Kernels) string { return percent(k.Theoretical) })},
		{"achieved", traced(func(t *result.Traced) string { return percent(t.Achieved) })},
		{"useful", traced(func(t *result.Traced) string { return percent(t.Useful) })},
		{"copy hidden", traced(func(t *result.Traced) string {
			if t.CopyHidden == nil {
				return ""
			}
			return percent(*t.CopyHidden)
		})},
	}
}

// A section is one workload's rows, ready to print.
type section struct {
	title   string
	header  []string
	rows    [][]string
	remarks []string
}

func sections(f *result.File) []section {
	var order []string
	groups := map[string][]*result.Row{}
	for i := range f.Rows {
		r := &f.Rows[i]
		if groups[r.Workload] == nil {
			order = append(order, r.Workload)
		}
		groups[r.Workload] = append(groups[r.Workload], r)
	}
	list := make([]section, len(order))
	for i, workload := range order {
		list[i] = newSection(groups[workload])
	}
	return list
}

func newSection(rows []*result.Row) section {
	s := section{title: fmt.Sprintf("%s (%d tasks)", rows[0].Workload, rows[0].Tasks), remarks: slices.Clone(rows[0].Notes)}
	best := 0.0
	for _, r := range rows {
		if r.Timing != nil && (best == 0 || r.Median < best) {
			best = r.Median
		}
	}
	columns := slices.DeleteFunc(tableColumns(best), func(c column) bool {
		return !slices.ContainsFunc(rows, func(r *result.Row) bool { return c.value(r) != "" })
	})
	s.header = names(columns)
	for _, r := range rows {
		s.rows = append(s.rows, cells(columns, r))
		for _, remark := range slices.Concat([]string{r.Reason, traced(marks)(r)}, r.Warnings) {
			if remark != "" {
				s.remarks = append(s.remarks, r.Backend+": "+remark)
			}
		}
	}
	return s
}

func describe(e result.Environment) string {
	if g := e.GPU; g != nil {
		return fmt.Sprintf("%s, %d SMs, %d copy engines, driver %s, toolkit %s, through %s", g.Name, g.SMs, g.CopyEngines, g.Driver, g.Toolkit, g.Binding)
	}
	return fmt.Sprintf("no GPU, %d processors, %s", e.CPUs, e.Platform)
}

const textColumns = 2

func writeTable(w io.Writer, f *result.File) error {
	var out bytes.Buffer
	fmt.Fprintln(&out, plain.Line(describe(f.Environment)))
	for _, s := range sections(f) {
		fmt.Fprintf(&out, "\n%s\n", plain.Line(s.title))
		if err := plain.Table(&out, s.header, s.rows, textColumns); err != nil {
			return err
		}
		for _, remark := range s.remarks {
			fmt.Fprintf(&out, "  %s\n", plain.Text(remark))
		}
	}
	_, err := out.WriteTo(w)
	return err
}

var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~!#]")

func escapeMarkdown(s string) string { return markup.ReplaceAllString(plain.Line(s), `\$0`) }

func writeMarkdown(w io.Writer, f *result.File) error {
	var out bytes.Buffer
	fmt.Fprintln(&out, escapeMarkdown(describe(f.Environment)))
	for _, s := range sections(f) {
		fmt.Fprintf(&out, "\n### %s\n\n", escapeMarkdown(s.title))
		for _, row := range s.rows {
			for i := range textColumns {
				row[i] = escapeMarkdown(row[i])
			}
		}
		if err := plain.Table(&out, s.header, s.rows, textColumns, tablewriter.WithRenderer(renderer.NewMarkdown())); err != nil {
			return err
		}
		if len(s.remarks) > 0 {
			fmt.Fprintln(&out)
		}
		for _, remark := range s.remarks {
			fmt.Fprintf(&out, "- %s\n", escapeMarkdown(remark))
		}
	}
	_, err := out.WriteTo(w)
	return err
}
