package dagfile

import "errors"

// sagaGraph is the task graph of a SAGA problem. The sizes of its edges and
// the network beside it describe a cluster, and mean nothing on one GPU.
type sagaGraph struct {
	Tasks []struct {
		Name jsonName `json:"name"`
		Cost *float64 `json:"cost"`
	} `json:"tasks"`
	Dependencies []struct {
		Source jsonName `json:"source"`
		Target jsonName `json:"target"`
	} `json:"dependencies"`
}

func (g *sagaGraph) read(d *draft) error {
	if g.Dependencies == nil {
		return errors.New(`the task graph has no "dependencies"; give an empty array if there are none`)
	}
	d.unit = "SAGA's cost"
	for i, t := range g.Tasks {
		if _, err := d.addSynthetic(string(t.Name), t.Cost, origin{at: place{"tasks", i}}); err != nil {
			return err
		}
	}
	for i, e := range g.Dependencies {
		at := place{"dependencies", i}
		if e.Source == "" || e.Target == "" {
			return at.errorf(`a dependency needs a "source" and a "target"`)
		}
		if err := d.linkNames(string(e.Source), string(e.Target), at); err != nil {
			return err
		}
	}
	return nil
}
