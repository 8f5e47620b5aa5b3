// Package export holds what the writers of all formats share.
package export

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/textfile"
)

// ErrTooLarge refuses a file that could not be read back.
var ErrTooLarge = fmt.Errorf("the file would be larger than the limit of %d MiB", textfile.MaxBytes>>20)

// Flush writes a whole file, unless it is too large.
func Flush(w io.Writer, out *bytes.Buffer) error {
	if out.Len() > textfile.MaxBytes {
		return ErrTooLarge
	}
	_, err := out.WriteTo(w)
	return err
}

// Names returns a distinct name for each task: its own, or else "#" and
// its index, with primes if another task is called that.
func Names(g *dag.Graph) ([]string, error) {
	names, taken := make([]string, g.Len()), map[string]bool{}
	for id := range dag.TaskID(g.Len()) {
		if name := g.Task(id).Name; strings.HasPrefix(name, "#") {
			taken[name] = true
		}
	}
	for id := range dag.TaskID(g.Len()) {
		for names[id] = g.Name(id); g.Task(id).Name == "" && taken[names[id]]; {
			names[id] += "'"
		}
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !utf8.ValidString(name) }); i >= 0 {
		return nil, fmt.Errorf("the name of task %q is not UTF-8 text", names[i])
	}
	return names, nil
}

// StatesCost is true even of a zero cost where Read would otherwise assume one.
func StatesCost(t *dag.Task) bool {
	return t.Cost != 0 || t.Kind() == dag.SyntheticTask && t.Synthetic.Rounds == 0
}
