package textfile

import (
	"encoding/csv"
	"errors"
	"regexp"
	"strings"
)

// A Row is a line of a table. Its fields are trimmed, and end with the last that is not empty.
type Row struct {
	At     Place
	Fields []string
}

var (
	quotedField = regexp.MustCompile(`"[^"]*"`)
	spacedComma = regexp.MustCompile(`, *\t|\t *,`)
)

// separator returns the one that the last row uses, since the first may be a title.
func separator(text string) rune {
	var last string
	for l := range strings.Lines(text) {
		if l = strings.TrimSpace(l); l != "" && l[0] != '#' {
			last = l
		}
	}
	switch last = quotedField.ReplaceAllString(last, ""); {
	case strings.Contains(last, ";"):
		return ';'
	case strings.Contains(last, "\t") && !spacedComma.MatchString(last):
		return '\t'
	}
	return ','
}

// Rows visits each row of a table with commas, semicolons or tabs, but for the empty
// ones and those that start with the comment character. It places the first error.
func Rows(text string, comment rune, visit func(Row) error) error {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.Comment, r.FieldsPerRecord = separator(text), comment, -1
	r.TrimLeadingSpace = r.Comma != '\t'
	for {
		fields, err := r.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return Line(bad.StartLine).Wrap(bad.Err)
		} else if fields == nil {
			return nil
		}
		used := 0
		for i := range fields {
			if fields[i] = strings.TrimSpace(fields[i]); fields[i] != "" {
				used = i + 1
			}
		}
		if n, _ := r.FieldPos(0); used > 0 {
			if err := visit(Row{Line(n), fields[:used]}); err != nil {
				return Line(n).Wrap(err)
			}
		}
	}
}
