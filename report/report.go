// Package report writes and reads results. It needs no GPU.
package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/suggest"
)

// A Writer writes results in one format.
type Writer func(io.Writer, *result.File) error

// Formats lists the names that WriterFor knows.
func Formats() []string { return []string{"table", "csv", "json", "markdown", "bench"} }

// WriterFor returns the writer of a format.
func WriterFor(format string) (Writer, error) {
	switch format {
	case "table":
		return writeTable, nil
	case "csv":
		return writeCSV, nil
	case "json":
		return writeJSON, nil
	case "markdown":
		return writeMarkdown, nil
	case "bench":
		return writeBench, nil
	}
	return nil, suggest.Unknown("format", format, Formats())
}

func writeJSON(w io.Writer, f *result.File) error {
	e := json.NewEncoder(w)
	e.SetEscapeHTML(false)
	return e.Encode(f)
}

// Read reads results that were written as JSON.
func Read(r io.Reader) (*result.File, error) {
	var f result.File
	if err := json.NewDecoder(r).Decode(&f); err != nil {
		return nil, fmt.Errorf("not a JSON results file: %w", err)
	}
	switch {
	case f.SchemaVersion < 1:
		return nil, errors.New("not a results file: it has no schema_version")
	case f.SchemaVersion > result.SchemaVersion:
		return nil, fmt.Errorf("schema_version %d is from a later release; this one reads up to %d", f.SchemaVersion, result.SchemaVersion)
	}
	for i, row := range f.Rows {
		if (row.Status == result.OK) != (row.Timing != nil) {
			return nil, fmt.Errorf("result %d: a row has timings if, and only if, its status is ok", i+1)
		}
	}
	return &f, nil
}
