// Package costs reads a table of durations, and gives them to tasks.
package costs

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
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

func Read(path string) (*Table, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	t, err := Parse(path, text)
	return t, textfile.InFile(path, err)
}

func Parse(path, text string) (*Table, error) {
	rows, err := splitRows(text)
	if err != nil {
		return nil, err
	}
	c, rows := findColumns(rows)
	if len(rows) == 0 {
		return nil, errors.New("the file has no rows of a name and a duration")
	}
	t := &Table{path: path, samples: map[string][]float64{}}
	for _, r := range rows {
		// A stray field is most likely the rest of a number with a comma in it.
		if len(r.fields) <= max(c.name, c.duration) || len(r.fields) > c.count {
			return nil, r.at.Errorf("the row has %s, not %d; give a name and a duration, with a decimal point",
				textfile.Count(len(r.fields), "field"), c.count)
		}
		name := r.fields[c.name]
		cost, err := parsed.Cost(r.fields[c.duration], c.unit)
		if err != nil {
			return nil, r.at.Wrap(err)
		}
		if t.samples[name] == nil {
			t.names = append(t.names, name)
		}
		t.samples[name] = append(t.samples[name], cost)
	}
	return t, nil
}

type row struct {
	at     textfile.Place
	fields []string // trimmed, up to the last that is not empty
}

// separator returns the one that the last row uses, since the first may be a title.
func separator(text string) rune {
	var last string
	for l := range strings.Lines(text) {
		if l = strings.TrimSpace(l); l != "" && l[0] != '#' {
			last = l
		}
	}
	last = quotedField.ReplaceAllString(last, "")
	switch {
	case strings.Contains(last, ";"):
		return ';'
	case strings.Contains(last, "\t") && !spacedComma.MatchString(last):
		return '\t'
	}
	return ','
}

// splitRows returns the rows that are not empty.
func splitRows(text string) ([]row, error) {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.Comment, r.FieldsPerRecord = separator(text), '#', -1
	r.TrimLeadingSpace = r.Comma != '\t'
	var rows []row
	for {
		fields, err := r.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err != nil {
			return nil, err
		}
		used := 0
		for i := range fields {
			if fields[i] = strings.TrimSpace(fields[i]); fields[i] != "" {
				used = i + 1
			}
		}
		if n, _ := r.FieldPos(0); used > 0 {
			rows = append(rows, row{textfile.Line(n), fields[:used]})
		}
	}
}

type columns struct {
	name, duration, count int
	unit                  float64
}

var (
	quotedField = regexp.MustCompile(`"[^"]*"`)
	spacedComma = regexp.MustCompile(`, *\t|\t *,`)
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
func findColumns(rows []row) (columns, []row) {
	for i, r := range rows {
		name := slices.IndexFunc(r.fields, nameHeading.MatchString)
		if name < 0 {
			continue
		}
		for _, heading := range durationHeadings {
			if duration := slices.IndexFunc(r.fields, heading.MatchString); duration >= 0 {
				return columns{name, duration, len(r.fields), unitOf(r.fields[duration])}, rows[i+1:]
			}
		}
	}
	if len(rows) > 0 && len(rows[0].fields) == 2 && !numeric.MatchString(rows[0].fields[1]) {
		return columns{0, 1, 2, unitOf(rows[0].fields[1])}, rows[1:]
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
