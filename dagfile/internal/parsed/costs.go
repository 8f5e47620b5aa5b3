package parsed

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/textfile"
)

// typicalCost is the microseconds given to the median task, and to one without a cost.
const typicalCost = 5.0

// Microseconds holds the length of each unit of time. Micro has two code points.
var Microseconds = map[string]float64{"ns": 1e-3, "us": 1, "\u00b5s": 1, "\u03bcs": 1, "ms": 1e3, "s": 1e6}

var unitSuffix = regexp.MustCompile(`[nu\x{b5}\x{3bc}m]?s$`)

// Cost reads a duration such as "2ms" or "7.5" as microseconds. A bare
// number counts units of the given length.
func Cost(text string, unit float64) (float64, error) {
	number := strings.ToLower(strings.TrimSpace(text))
	if suffix := unitSuffix.FindString(number); suffix != "" {
		number, unit = strings.TrimSpace(strings.TrimSuffix(number, suffix)), Microseconds[suffix]
	}
	v, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return 0, fmt.Errorf("cost %s is not a duration such as 7.5, 300ns or 2ms, written without commas", textfile.Excerpt(text))
	}
	return v * unit, CheckCost(v * unit)
}

// CheckCost refuses a cost that is negative or not finite.
func CheckCost(v float64) error {
	switch {
	case textfile.NotFinite(v):
		return fmt.Errorf("cost %v is not a finite number", v)
	case v < 0:
		return fmt.Errorf("cost %v is negative", v)
	}
	return nil
}

// ScaleCosts turns the costs into microseconds, at scale a unit unless that is zero.
func (g *Graph) ScaleCosts(scale float64) {
	// Empty tasks are left out, so that they cannot make the median zero.
	var costs []float64
	for id := range g.Len() {
		t := g.Task(id)
		if err := CheckCost(t.Cost); err != nil {
			g.Check(g.Origins[id].At, fmt.Errorf("task %q: %w", t.Name, err))
		}
		if t.Cost > 0 {
			costs = append(costs, t.Cost)
		}
	}
	switch {
	case len(costs) == 0:
		if scale != 0 {
			g.Notef("warning: the file has no costs, so the cost scale changes nothing")
		}
		return
	case scale != 0:
		g.Notef("costs (%s) are scaled by %g us a unit", cmp.Or(g.Unit, "microseconds"), scale)
	case g.Unit != "":
		scale = typicalCost / Median(costs)
		g.Notef("costs (%s) are scaled by %.4g us a unit, so that the median task takes %g us; --cost-scale changes that",
			g.Unit, scale, typicalCost)
	default:
		return
	}
	for id := range g.Len() {
		g.Task(id).Cost *= scale
	}
}

// Median sorts the values, and returns their median.
func Median(values []float64) float64 {
	slices.Sort(values)
	lo, hi := values[(len(values)-1)/2], values[len(values)/2]
	return lo + (hi-lo)/2
}

// AssumeCosts gives a typical cost to each synthetic task that has none.
func (g *Graph) AssumeCosts() {
	var assumed []dag.TaskID
	for id := range g.Len() {
		if t := g.Task(id); t.Kind() == dag.SyntheticTask && t.Synthetic.Rounds == 0 && !g.Origins[id].Costed {
			t.Cost, assumed = typicalCost, append(assumed, id)
		}
	}
	if len(assumed) > 0 {
		g.Notef("%g us is assumed for %s without a cost, such as %s; --costs=FILE gives durations",
			typicalCost, textfile.Count(len(assumed), "task"), textfile.Excerpt(g.Name(assumed[0])))
	}
}
