// Package report writes, reads and compares results. It needs no GPU.
package report

import (
	"io"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/suggest"
	"github.com/dagbench/dagbench/report/internal/rank"
)

// A Writer writes results in one format. Given several files it merges them,
// and ranks rows only against those of the same workload and device.
type Writer func(io.Writer, ...*result.File) error

// Formats lists the names that WriterFor knows.
func Formats() []string { return []string{"table", "csv", "json", "markdown", "bench", "html", "svg"} }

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
	case "html":
		return writeHTML, nil
	case "svg":
		return writeSVG, nil
	}
	return nil, suggest.Unknown("format", format, Formats())
}

// SweepFindings says in sentences where a sweep's winner changes, and each backend's METG.
// They hold users' text as it was given.
func SweepFindings(rows []result.Row) []string { return rank.Summarise(rows).Lines() }
