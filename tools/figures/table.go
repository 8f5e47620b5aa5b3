package main

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"io/fs"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dagbench/dagbench/internal/text/plain"
)

// tableBlock matches a table together with the comments around it. Its groups are the opening comment, the results
// file, the layout, the columns and the filters.
var tableBlock = regexp.MustCompile(`(?s)(<!-- figures (\S+) (pivot|rows|gains) (\S+)(.*?) -->\n).*?<!-- end -->`)

var layouts = map[string]func(records []record, columns []string) [][]string{"rows": rows, "pivot": pivot, "gains": gains}

// A record is one CSV row, by column name.
type record map[string]string

// refresh returns page with every table regenerated from the CSV files in results.
func refresh(page string, results fs.FS) (string, error) {
	var firstErr error
	page = tableBlock.ReplaceAllStringFunc(page, func(old string) string {
		m := tableBlock.FindStringSubmatch(old)
		opening := m[1]
		file := m[2] + ".csv"
		layout := layouts[m[3]]
		columns := strings.Split(m[4], ",")
		filters := strings.Fields(m[5])

		records, err := load(results, file, columns, filters)
		firstErr = cmp.Or(firstErr, err)
		if firstErr != nil {
			return old
		}
		return opening + "\n" + markdown(layout(records, columns)) + "\n<!-- end -->"
	})
	return page, firstErr
}

// load returns the rows of a CSV file that match every filter. It fails if there are none, or if a column is missing.
func load(results fs.FS, name string, columns, filters []string) ([]record, error) {
	data, err := fs.ReadFile(results, name)
	if err != nil {
		return nil, err
	}
	lines, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	if err != nil {
		return nil, err
	}
	var records []record
	for i := 1; i < len(lines); i++ {
		r := record{}
		for j, column := range lines[0] {
			r[column] = lines[i][j]
		}
		records = append(records, r)
	}

	for _, filter := range filters {
		column, pattern, _ := strings.Cut(filter, "~")
		keep, err := regexp.Compile("^(" + pattern + ")$")
		if err != nil {
			return nil, err
		}
		records = slices.DeleteFunc(records, func(r record) bool { return !keep.MatchString(r[column]) })
	}

	if len(records) == 0 {
		return nil, fmt.Errorf("%s has no rows that match %q", name, filters)
	}
	for _, column := range columns {
		if _, ok := records[0][column]; !ok {
			return nil, fmt.Errorf("%s has no column %q", name, column)
		}
	}
	return records, nil
}

// number returns the value in a column, or infinity if there is none.
func (r record) number(column string) float64 {
	if v, err := strconv.ParseFloat(r[column], 64); err == nil {
		return v
	}
	return math.Inf(1)
}

// cell formats one column of the record for a table, rounding numbers to a precision that is useful to a reader.
func (r record) cell(column string) string {
	v, err := strconv.ParseFloat(r[column], 64)
	switch {
	case column == "workload" || column == "backend":
		return "`" + r[column] + "`"
	case column == "plan":
		return plain.FirstClause(r[column])
	case column == "median_us" && r["status"] != "ok":
		return r["status"]
	case err != nil || !strings.Contains(r[column], "."):
		return r[column]
	case strings.HasPrefix(column, "occupancy") || column == "copy_hidden":
		return fmt.Sprintf("%.1f%%", 100*v)
	case column == "bound_ratio":
		return r[column]
	case v < 100:
		return fmt.Sprintf("%.1f", v)
	}
	return fmt.Sprintf("%.0f", v)
}

// rows lays out one table row per record, with the given columns.
func rows(records []record, columns []string) [][]string {
	table := [][]string{columns}
	for _, r := range records {
		var line []string
		for _, column := range columns {
			line = append(line, r.cell(column))
		}
		table = append(table, line)
	}
	return table
}

// pivot lays out the values of columns[0] with one row per workload and one column per backend. The smallest value in
// each row is bold. Under each value it summarises the plan, since two backends may have chosen the same design.
func pivot(records []record, columns []string) [][]string {
	table := [][]string{{"workload"}}
	least := map[string]float64{}
	number := func(r record) float64 { return r.number(columns[0]) }
	for _, r := range records {
		if !slices.Contains(table[0], r.cell("backend")) {
			table[0] = append(table[0], r.cell("backend"))
		}
		if v, ok := least[r["workload"]]; !ok || number(r) < v {
			least[r["workload"]] = number(r)
		}
	}

	for _, r := range records {
		i := slices.IndexFunc(table, func(line []string) bool { return line[0] == r.cell("workload") })
		if i < 0 {
			i = len(table)
			table = append(table, make([]string, len(table[0])))
			table[i][0] = r.cell("workload")
		}
		text := r.cell(columns[0])
		if number(r) == least[r["workload"]] {
			text = "**" + text + "**"
		}
		if plan := r.cell("plan"); plan != "" {
			text += " <br><sub>" + plan + "</sub>"
		}
		table[i][slices.Index(table[0], r.cell("backend"))] = text
	}
	return table
}

// gains is pivot without the plans, for records in which each workload's first backend is its baseline. A last column
// divides the baseline's value by the smallest of the others, and a last row gives the geometric mean of those ratios.
func gains(records []record, columns []string) [][]string {
	baseline := map[string]float64{}
	best := map[string]float64{}
	for _, r := range records {
		delete(r, "plan")
		workload := r.cell("workload")
		if _, ok := baseline[workload]; ok {
			best[workload] = min(best[workload], r.number(columns[0]))
		} else {
			baseline[workload] = r.number(columns[0])
			best[workload] = math.Inf(1)
		}
	}

	table := pivot(records, columns)
	mean := make([]string, len(table[0]))
	mean[0] = "geometric mean"
	table[0] = append(table[0], "gain")
	sumOfLogs := 0.0
	for i := 1; i < len(table); i++ {
		gain := baseline[table[i][0]] / best[table[i][0]]
		sumOfLogs += math.Log(gain)
		table[i] = append(table[i], fmt.Sprintf("%.2f", gain))
	}
	return append(table, append(mean, fmt.Sprintf("%.2f", math.Exp(sumOfLogs/float64(len(baseline))))))
}

// markdown formats a table whose first row is its header.
func markdown(table [][]string) string {
	var s strings.Builder
	for _, line := range slices.Insert(table, 1, slices.Repeat([]string{"---"}, len(table[0]))) {
		s.WriteString("| " + strings.Join(line, " | ") + " |\n")
	}
	return s.String()
}
