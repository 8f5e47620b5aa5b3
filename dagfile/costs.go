package dagfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dagbench/dagbench/dag"
)

// typicalCost is the microseconds given to the median task, and to one without a cost.
const typicalCost = 5.0

// microseconds holds the length of each unit of time. Micro has two code points.
var microseconds = map[string]float64{"ns": 1e-3, "us": 1, "\u00b5s": 1, "\u03bcs": 1, "ms": 1e3, "s": 1e6}

var unitSuffix = regexp.MustCompile(`[nu\x{b5}\x{3bc}m]?s$`)

// parseCost reads a duration such as "2ms" or "7.5" as microseconds. A bare
// number counts units of the given length.
func parseCost(text string, unit float64) (float64, error) {
	number := strings.ToLower(strings.TrimSpace(text))
	if suffix := unitSuffix.FindString(number); suffix != "" {
		number, unit = strings.TrimSpace(strings.TrimSuffix(number, suffix)), microseconds[suffix]
	}
	v, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return 0, fmt.Errorf("cost %s is not a duration such as 7.5, 300ns or 2ms, written without commas", excerpt(text))
	}
	return v * unit, checkCost(v * unit)
}

func checkCost(v float64) error {
	switch {
	case notFinite(v):
		return fmt.Errorf("cost %v is not a finite number", v)
	case v < 0:
		return fmt.Errorf("cost %v is negative", v)
	}
	return nil
}

// settleCosts leaves every synthetic task with a cost in microseconds: the
// table's, else the file's, else an assumed one.
func (d *draft) settleCosts(scale float64, table *costTable) error {
	var costs []float64
	for id := range d.len() {
		t := d.Task(id)
		if err := checkCost(t.Cost); err != nil {
			return d.origins[id].at.errorf("task %q: %w", t.Name, err)
		}
		if t.Cost > 0 {
			costs = append(costs, t.Cost)
		}
	}
	d.scaleCosts(costs, scale)
	if table != nil {
		if err := table.apply(d); err != nil {
			return err
		}
	}
	d.assumeCosts()
	return nil
}

// scaleCosts takes the costs above zero, so that empty tasks cannot make the median zero.
func (d *draft) scaleCosts(costs []float64, scale float64) {
	switch {
	case len(costs) == 0:
		if scale != 0 {
			d.notef("warning: the file has no costs, so the cost scale changes nothing")
		}
		return
	case scale != 0:
		d.notef("costs (%s) are scaled by %g us a unit", cmp.Or(d.unit, "microseconds"), scale)
	case d.unit != "":
		scale = typicalCost / median(costs)
		d.notef("costs (%s) are scaled by %.4g us a unit, so that the median task takes %g us; --cost-scale changes that",
			d.unit, scale, typicalCost)
	default:
		return
	}
	for id := range d.len() {
		d.Task(id).Cost *= scale
	}
}

func median(values []float64) float64 {
	slices.Sort(values)
	lo, hi := values[(len(values)-1)/2], values[len(values)/2]
	return lo + (hi-lo)/2
}

func (d *draft) assumeCosts() {
	var assumed []dag.TaskID
	for id := range d.len() {
		if t := d.Task(id); t.Synthetic != nil && t.Synthetic.Rounds == 0 && !d.origins[id].costed {
			t.Cost, assumed = typicalCost, append(assumed, id)
		}
	}
	if len(assumed) > 0 {
		d.notef("%g us is assumed for %s without a cost, such as %s; --costs=FILE gives durations",
			typicalCost, count(len(assumed), "task"), excerpt(d.name(assumed[0])))
	}
}
