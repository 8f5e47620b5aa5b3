// Package costs reads a table of durations, and gives them to tasks.
package costs

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagfile/internal/parsed"
	"github.com/dagbench/dagbench/internal/textfile"
)

// A Table holds durations in microseconds, by task or kernel name.
type Table struct {
	path    string
	names   []string // in the file's order
	samples map[string][]float64
}

// Parse reads the text of the table at path.
func Parse(path, text string) (*Table, error) {
	var rows []textfile.Row
	if err := textfile.Rows(text, '#', func(r textfile.Row) error { rows = append(rows, r); return nil }); err != nil {
		return nil, err
	}
	c, rows := findColumns(rows)
	if len(rows) == 0 {
		return nil, errors.New("the file has no rows of a name and a duration")
	}
	t := &Table{path: path, samples: map[string][]float64{}}
	for _, r := range rows {
		// A stray field is most likely the rest of a number with a comma in it.
		if len(r.Fields) <= max(c.name, c.duration) || len(r.Fields) > c.count {
			return nil, r.At.Errorf("the row has %s, not %d; give a name and a duration, with a decimal point",
				textfile.Count(len(r.Fields), "field"), c.count)
		}
		name := r.Fields[c.name]
		cost, err := parsed.Cost(r.Fields[c.duration], c.unit)
		if err != nil {
			return nil, r.At.Wrap(err)
		}
		if t.samples[name] == nil {
			t.names = append(t.names, name)
		}
		t.samples[name] = append(t.samples[name], cost)
	}
	return t, nil
}

type columns struct {
	name, duration, count int
	unit                  float64
}

var (
	nameHeading = regexp.MustCompile(`(?i)^((task|kernel)([ _]?name)?|name)$`)
	// In order of preference, so that a profiler's summary gives its median and not its total.
	durationHeadings = []*regexp.Regexp{
		regexp.MustCompile(`(?i)^(duration|cost)\D*$`),
		regexp.MustCompile(`(?i)^med\D*$`),
		regexp.MustCompile(`(?i)^(avg|average|mean)\D*$`),
		regexp.MustCompile(`(?i)^((run)?time[^%\d]*|[num]?s)$`),
	}
	headingUnit = regexp.MustCompile(`(?:^|[ _(\[/])([nu\x{b5}\x{3bc}m]?s|(?:nano|micro|milli)?seconds)(?:ec)?[)\]]?$`)
	numeric     = regexp.MustCompile(`(?i)\d|^[+-]?(nan|inf)`)
)

// findColumns returns the layout of the table, and its rows below any title and header.
func findColumns(rows []textfile.Row) (columns, []textfile.Row) {
	for i, r := range rows {
		name := slices.IndexFunc(r.Fields, nameHeading.MatchString)
		if name < 0 {
			continue
		}
		for _, heading := range durationHeadings {
			if duration := slices.IndexFunc(r.Fields, heading.MatchString); duration >= 0 {
				return columns{name, duration, len(r.Fields), unitOf(r.Fields[duration])}, rows[i+1:]
			}
		}
	}
	if len(rows) > 0 && len(rows[0].Fields) == 2 && !numeric.MatchString(rows[0].Fields[1]) {
		return columns{0, 1, 2, unitOf(rows[0].Fields[1])}, rows[1:]
	}
	return columns{0, 1, 2, 1}, rows
}

var unitSymbols = strings.NewReplacer("nano", "n", "micro", "u", "milli", "m", "seconds", "s")

func unitOf(heading string) float64 {
	if m := headingUnit.FindStringSubmatch(strings.ToLower(heading)); m != nil {
		return parsed.Microseconds[unitSymbols.Replace(m[1])]
	}
	return 1
}

// Apply gives each task the median duration under its name, or else under its kernel's.
func (t *Table) Apply(g *parsed.Graph) error {
	g.AddInput(t.path)
	medians := make(map[string]float64, len(t.names))
	for name, samples := range t.samples {
		medians[name] = parsed.Median(samples)
	}
	used, changed := map[string]bool{}, 0
	for id := range g.Len() {
		task, o := g.Task(id), &g.Origins[id]
		for _, name := range [...]string{o.Kernel, task.Name} {
			if cost, ok := medians[name]; ok && name != "" {
				task.Cost, o.Costed, used[name] = cost, true, true
				if task.Kind() == dag.SyntheticTask {
					task.Synthetic.Rounds = 0
				}
			}
		}
		if used[o.Kernel] || used[task.Name] {
			changed++
		}
	}
	unused := slices.DeleteFunc(slices.Clone(t.names), func(name string) bool { return used[name] })
	if changed == 0 {
		return fmt.Errorf("no task or kernel has any of the names in %s, such as %s", t.path, textfile.Excerpt(unused[0]))
	}
	g.Notef("%s gives the costs of %d of %s", t.path, changed, textfile.Count(len(g.Origins), "task"))
	if len(unused) > 0 {
		g.Notef("warning: no task or kernel matches %s in %s, such as %s", textfile.Count(len(unused), "name"), t.path, textfile.Excerpt(unused[0]))
	}
	return nil
}
