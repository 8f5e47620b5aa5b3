package advice

import (
	"reflect"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/tune"
	"github.com/dagbench/dagbench/spec"
)

// A Space is what a search may try.
type Space struct {
	// Starts are measured first, a list at a time.
	Starts [][]string
	// Neighbours returns the specs that differ from one by a further option.
	Neighbours func(spec string) []string
}

// SpaceOf returns the space of the given backends for g, on a device with that many SMs.
func SpaceOf(g *dag.Graph, available []dagbench.BackendInfo, sms int) Space {
	var bare, modes []string
	for _, b := range available {
		bare, modes = append(bare, b.Name), append(modes, b.Modes...)
	}
	shape := tune.ShapeOf(g, sms)
	return Space{[][]string{bare, modes}, func(from string) []string { return turn(from, shape) }}
}

// turn returns the spec with each setting that it leaves open, that its backend offers and that changes it.
func turn(from string, shape tune.Shape) (specs []string) {
	original, err := dagbench.NewBackend(from)
	tunable, ok := original.(tune.Tunable)
	if err != nil || !ok {
		return nil
	}
	for _, k := range tunable.Knobs(shape) {
		for _, value := range k.Values {
			next := spec.With(from, k.Key, value)
			if b, err := dagbench.NewBackend(next); err == nil && !reflect.DeepEqual(b, original) {
				specs = append(specs, next)
			}
		}
	}
	return specs
}
