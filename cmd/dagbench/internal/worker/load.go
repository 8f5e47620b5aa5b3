package worker

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagfile"
	"github.com/dagbench/dagbench/spec"
	"github.com/dagbench/dagbench/workloads"
)

// IsFile reports whether text is a path. A built-in name wins over a file of
// that name, which "./" in front selects.
func IsFile(text string) bool {
	name := spec.Name(text)
	if slices.ContainsFunc(workloads.List(), func(w workloads.Info) bool { return w.Name == name }) {
		return false
	}
	_, err := os.Stat(text)
	return err == nil || strings.ContainsRune(name, filepath.Separator) ||
		slices.Contains(dagfile.Extensions(), strings.ToLower(filepath.Ext(name)))
}

// Load reads a file or builds a spec. The options apply only to files.
func Load(text string, o dagfile.Options) (*dag.Graph, error) {
	if IsFile(text) {
		return dagfile.Read(text, o)
	}
	return workloads.Build(text)
}
