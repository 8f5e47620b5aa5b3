package report

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/suggest"
	"github.com/dagbench/dagbench/internal/verdict"
)

// ComparisonFormats lists the names that [Comparison.Write] knows.
func ComparisonFormats() []string { return []string{"table", "csv", "json", "markdown"} }

type storedComparison struct {
	SchemaVersion int      `json:"schema_version"`
	Warnings      []string `json:"warnings"`
	Regressions   int      `json:"regressions"`
	Changes       []change `json:"changes"`
}

// Write writes the comparison in a format. Only JSON and Markdown hold the warnings.
func (c *Comparison) Write(w io.Writer, format string) error {
	switch format {
	case "table":
		return c.document().writeText(w)
	case "markdown":
		d := c.document()
		for _, warning := range c.Warnings {
			d.preface = append(d.preface, "Warning: "+warning)
		}
		return d.writeMarkdown(w)
	case "json":
		return encodeJSON(w, storedComparison{result.SchemaVersion, c.Warnings, c.Regressions, c.changes})
	case "csv":
		records := [][]string{names(changeCSVColumns)}
		for i := range c.changes {
			records = append(records, cells(changeCSVColumns, &c.changes[i]))
		}
		return csv.NewWriter(w).WriteAll(records)
	}
	return suggest.Unknown("format", format, ComparisonFormats())
}

func tested(value func(*verdict.Verdict) string) func(*change) string {
	return func(c *change) string {
		if c.Verdict == nil {
			return ""
		}
		return value(c.Verdict)
	}
}

func (s side) median(show func(float64) string) string {
	if s.Samples == 0 {
		return ""
	}
	return show(s.Median)
}

func twoDecimals(v float64) string       { return decimals(v, 2) }
func signedPercent(ratio float64) string { return fmt.Sprintf("%+.1f%%", 100*(ratio-1)) }

// New columns go at the end: programs read these by name and by place.
var changeCSVColumns = []column[change]{
	{"workload", func(c *change) string { return inert(c.Workload) }},
	{"backend", func(c *change) string { return inert(c.Backend) }},
	{"device", func(c *change) string { return inert(c.Device) }},
	{"outcome", func(c *change) string { return c.Outcome }},
	{"regression", func(c *change) string { return strconv.FormatBool(c.Regression) }},
	{"old_status", func(c *change) string { return inert(string(c.Old.Status)) }},
	{"new_status", func(c *change) string { return inert(string(c.New.Status)) }},
	{"old_median_us", func(c *change) string { return c.Old.median(twoDecimals) }},
	{"new_median_us", func(c *change) string { return c.New.median(twoDecimals) }},
	{"ratio", tested(func(v *verdict.Verdict) string { return decimals(v.Ratio, 4) })},
	{"ratio_low", tested(func(v *verdict.Verdict) string { return decimals(v.Low, 4) })},
	{"ratio_high", tested(func(v *verdict.Verdict) string { return decimals(v.High, 4) })},
	{"p", tested(func(v *verdict.Verdict) string { return strconv.FormatFloat(v.P, 'g', 3, 64) })},
	{"reason", func(c *change) string { return inert(c.New.Reason) }},
}

var changeTableColumns = []column[change]{
	{"backend", func(c *change) string { return c.Backend }},
	{"outcome", func(c *change) string {
		if c.Regression {
			return c.Outcome + ": REGRESSION"
		}
		return c.Outcome
	}},
	{"old us", func(c *change) string { return cmp.Or(c.Old.median(brief), string(c.Old.Status)) }},
	{"new us", func(c *change) string { return cmp.Or(c.New.median(brief), string(c.New.Status)) }},
	{"change", tested(func(v *verdict.Verdict) string { return signedPercent(v.Ratio) })},
	{"95% interval", tested(func(v *verdict.Verdict) string { return signedPercent(v.Low) + " to " + signedPercent(v.High) })},
	{"p", tested(func(v *verdict.Verdict) string { return decimals(v.P, 3) })},
}

func (c *Comparison) document() document {
	var counts []string
	for _, same := range groupBy(c.changes, func(ch change) string { return ch.Outcome }) {
		counts = append(counts, fmt.Sprint(len(same), " ", same[0].Outcome))
	}
	d := document{preface: []string{fmt.Sprintf("Rows: %s. Regressions: %d.", cmp.Or(strings.Join(counts, ", "), "none"), c.Regressions)}}
	several := slices.ContainsFunc(c.changes, func(ch change) bool { return ch.Device != c.changes[0].Device })
	for _, group := range groupBy(c.changes, func(ch change) [2]string { return [2]string{ch.Workload, ch.Device} }) {
		s := section{Title: group[0].Workload, Header: names(changeTableColumns), TextColumns: 2}
		if several {
			s.Title += " on " + group[0].Device
		}
		for _, ch := range group {
			s.Rows = append(s.Rows, cells(changeTableColumns, &ch))
			if ch.Outcome == broken {
				s.Remarks = append(s.Remarks, ch.Backend+": "+ch.New.Reason)
			}
		}
		d.sections = append(d.sections, s)
	}
	return d
}
