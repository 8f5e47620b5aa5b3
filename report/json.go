package report

import (
	"io"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/report/internal/text"
)

// stored is a results file. One merged from several keeps the form of any other, and adds its sources.
type stored struct {
	result.File
	// Rows stands in for the file's.
	Rows    result.Rows `json:"results"`
	Sources []source    `json:"sources,omitempty"`
}

// A source gives the environment of the next Rows rows.
type source struct {
	Environment result.Environment `json:"environment"`
	Rows        int                `json:"rows"`
}

func writeJSON(w io.Writer, files ...*result.File) error {
	s := stored{File: result.File{SchemaVersion: result.SchemaVersion}}
	for i, f := range files {
		if i == 0 {
			s.Environment = f.Environment
		}
		s.Rows = append(s.Rows, f.Rows...)
		if len(files) > 1 {
			s.Sources = append(s.Sources, source{f.Environment, len(f.Rows)})
		}
	}
	return text.JSON(w, s)
}
