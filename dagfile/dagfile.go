// Package dagfile reads task graphs from files and writes them back.
// docs/files.md describes the formats.
package dagfile

import (
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dagbench/dagbench/dag"
)

// Options change the costs that a file gives its tasks.
type Options struct {
	// CostScale is the microseconds in one unit of the file's costs. If it is
	// zero, costs in microseconds stay as they are, and others are scaled so
	// that the median task takes 5 us.
	CostScale float64
	// Costs is the path of a CSV file of task or kernel names and durations in
	// microseconds, which replace the file's and are not scaled.
	Costs string
}

type format struct {
	extensions []string
	// signature recognises the format in a file with some other extension.
	signature *regexp.Regexp
	read      func(d *draft, text string) error
}

var formats = []format{
	{[]string{".json"}, regexp.MustCompile(`^\s*\{\s*"`), readJSON},
	{[]string{".yaml", ".yml"}, regexp.MustCompile(`(?m)^(version|tasks) *:`), readYAML},
	{[]string{".mtx"}, regexp.MustCompile(`(?i)^\s*%+MatrixMarket`), readMatrixMarket},
	{[]string{".dot", ".gv"}, regexp.MustCompile(`(?im)^\s*(strict\s+)?(di)?graph\b[^{]*\{`), readDOT},
	{[]string{".stg"}, regexp.MustCompile(`^(\s*#.*\n)*\s*\d+\s*\n\s*0\s+0\s+0\s`), readSTG},
}

// Extensions returns the file extensions that Read knows, in lower case and with the dot.
func Extensions() []string {
	var all []string
	for _, f := range formats {
		all = append(all, f.extensions...)
	}
	return all
}

// Read reads a graph in the format that the file's extension names, or else
// that its content shows. Tasks known only by their cost are dag.Synthetic.
// The graph's notes say what was assumed or scaled, and carry any warnings.
func Read(path string, o Options) (*dag.Graph, error) {
	if !(o.CostScale >= 0) || math.IsInf(o.CostScale, 0) {
		return nil, fmt.Errorf("cost scale %v is not a finite number above 0", o.CostScale)
	}
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	var table *costTable
	if o.Costs != "" {
		if table, err = readCostTable(o.Costs); err != nil {
			return nil, err
		}
	}
	g, err := parse(path, text, o.CostScale, table)
	return g, inFile(path, err)
}

func parse(path, text string, scale float64, table *costTable) (*dag.Graph, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errEmpty
	}
	f, err := chooseFormat(path, text)
	if err != nil {
		return nil, err
	}
	d := newDraft(path)
	if err := f.read(d, text); err != nil {
		return nil, err
	}
	if err := d.settleCosts(scale, table); err != nil {
		return nil, err
	}
	return d.build()
}

func chooseFormat(path, text string) (format, error) {
	extension, head := strings.ToLower(filepath.Ext(path)), text[:min(len(text), 64<<10)]
	i := slices.IndexFunc(formats, func(f format) bool { return slices.Contains(f.extensions, extension) })
	if i < 0 {
		i = slices.IndexFunc(formats, func(f format) bool { return f.signature.MatchString(head) })
	}
	if i < 0 {
		return format{}, fmt.Errorf("unknown format; give the file one of the extensions %s", strings.Join(Extensions(), " "))
	}
	return formats[i], nil
}
