// Package plain prints to a terminal. It removes control characters from users' text, so that a name in a file cannot
// send escape sequences, and it draws tables.
package plain

import (
	"io"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/tw"
)

// Text replaces every control character, except newline and tab, with U+FFFD.
// That includes the characters that change the direction of text.
func Text(s string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

var toSpaces = strings.NewReplacer("\n", " ", "\t", " ")

// Line is like Text, and also replaces newlines and tabs with spaces.
func Line(s string) string { return toSpaces.Replace(Text(s)) }

// FirstClause returns the text before the first ", " or "; ". The first clause of a result row's plan summary says
// what the backend did, in few enough words for a table.
func FirstClause(s string) string {
	s, _, _ = strings.Cut(strings.ReplaceAll(s, "; ", ", "), ", ")
	return s
}

// Table draws rows under a header. Columns from index firstNumber on are right-aligned.
// It applies Line to each cell, in place.
func Table(w io.Writer, header []string, rows [][]string, firstNumber int, options ...tablewriter.Option) error {
	align := tw.MakeAlign(len(header), tw.AlignLeft)
	for i := firstNumber; i < len(header); i++ {
		align[i] = tw.AlignRight
	}
	options = append(options,
		tablewriter.WithHeaderAutoFormat(tw.Off),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithAlignment(align),
	)

	t := tablewriter.NewTable(w, options...)
	t.Header(header)
	for _, row := range rows {
		for i := range row {
			row[i] = Line(row[i])
		}
	}
	if err := t.Bulk(rows); err != nil {
		return err
	}
	return t.Render()
}

// WithoutFolders returns a replacer that shortens each absolute path of the list to its last element, for text that
// will leave this machine.
func WithoutFolders(paths []string) *strings.Replacer {
	// A replacer takes the first match, so a path must come before those that are its prefixes.
	longestFirst := func(a, b string) int { return len(b) - len(a) }
	var pairs []string
	for _, path := range slices.SortedFunc(slices.Values(paths), longestFirst) {
		if filepath.IsAbs(path) {
			pairs = append(pairs, path, filepath.Base(path))
		}
	}
	return strings.NewReplacer(pairs...)
}
