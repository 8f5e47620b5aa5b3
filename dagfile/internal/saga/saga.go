// Package saga reads the task graphs of SAGA's scheduling problems.
package saga

import (
	"errors"

	"github.com/dagbench/dagbench/dagfile/internal/jsonfile"
	"github.com/dagbench/dagbench/dagfile/internal/parsed"
	"github.com/dagbench/dagbench/internal/textfile"
)

// A TaskGraph is the task graph of a SAGA problem. The sizes of its edges and
// the network beside it describe a cluster, and mean nothing on one GPU.
type TaskGraph struct {
	Tasks []struct {
		Name jsonfile.Name `json:"name"`
		Cost *float64      `json:"cost"`
	} `json:"tasks"`
	Dependencies []struct {
		Source jsonfile.Name `json:"source"`
		Target jsonfile.Name `json:"target"`
	} `json:"dependencies"`
}

// Read adds the tasks and edges.
func (s *TaskGraph) Read(g *parsed.Graph) error {
	if s.Dependencies == nil {
		return errors.New(`the task graph has no "dependencies"; give an empty array if there are none`)
	}
	g.Unit = "SAGA's cost"
	for i, t := range s.Tasks {
		g.AddSynthetic(string(t.Name), t.Cost, parsed.Origin{At: textfile.Place{List: "tasks", N: i}})
	}
	for i, e := range s.Dependencies {
		at := textfile.Place{List: "dependencies", N: i}
		if e.Source == "" || e.Target == "" {
			return at.Errorf(`a dependency needs a "source" and a "target"`)
		}
		g.Link(g.Find(string(e.Source), at), g.Find(string(e.Target), at), at)
	}
	return nil
}
