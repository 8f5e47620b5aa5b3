package interp

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dagbench/dagbench/internal/textfile"
)

var fieldNames = [fields]string{"x", "y", "re", "im"}

// readPoints reads a CSV file of points, of any size.
func readPoints[T float](path string, side int, p precision) ([]T, error) {
	t := table[T]{precision: p, side: side, columns: [fields]int{0, 1, 2, 3}}
	return textfile.Parse(path, math.MaxInt64-1, t.read)
}

// A table collects the points of a file.
type table[T float] struct {
	precision
	side        int
	columns     [fields]int // where each of fieldNames is
	started     bool
	points      []T
	total, peak float64 // of the values' magnitudes
}

func (t *table[T]) read(text string) ([]T, error) {
	switch err := textfile.Rows(text, 0, t.addRow); {
	case err != nil:
		return nil, err
	case len(t.points) == 0:
		return nil, errors.New("there are no points; write a row of x,y,re,im for each")
	case t.peak > 0 && t.peak < t.smallest:
		return nil, fmt.Errorf("the values underflow in %v: the largest is %.2g, below %.2g", t.element, t.peak, t.smallest)
	}
	return t.points, nil
}

func (t *table[T]) addRow(row textfile.Row) error {
	record := row.Fields
	if len(record) != fields {
		return fmt.Errorf("want the 4 fields x,y,re,im, found %d", len(record))
	}
	first := !t.started
	t.started = true
	if first && !slices.ContainsFunc(record, isNumber) {
		return t.setHeader(record)
	}
	return t.addPoint(record)
}

func isNumber(s string) bool {
	_, err := strconv.ParseFloat(s, 64)
	return !errors.Is(err, strconv.ErrSyntax)
}

// setHeader refuses names that it does not know, since their order would be a guess.
func (t *table[T]) setHeader(record []string) error {
	aliases := map[string]string{"real": "re", "imag": "im"}
	names := make([]string, fields)
	for i, name := range record {
		// NumPy's savetxt starts its header with "# ".
		names[i] = strings.ToLower(strings.TrimLeft(name, "# "))
		if alias, ok := aliases[names[i]]; ok {
			names[i] = alias
		}
	}
	for i, name := range fieldNames {
		if t.columns[i] = slices.Index(names, name); t.columns[i] < 0 {
			return fmt.Errorf("the header %.80q has no column %s; name them x, y, re and im, in any order", strings.Join(record, ","), name)
		}
	}
	return nil
}

// gain is the most that the window multiplies a value by, in one cell of a grid of any size.
var gain = math.Pow(3*weight(0), 2)

func (t *table[T]) addPoint(record []string) error {
	if len(t.points) == maxPoints*fields {
		return fmt.Errorf("there are more points than the limit of %d", maxPoints)
	}
	var p [fields]float64
	for i, name := range fieldNames {
		text := record[t.columns[i]]
		var err error
		p[i], err = strconv.ParseFloat(text, 64)
		if err != nil || textfile.NotFinite(p[i]) {
			return fmt.Errorf("%s is %.40q, which is not a finite number", name, text)
		}
	}
	size := max(math.Abs(p[2]), math.Abs(p[3]))
	t.total, t.peak = t.total+size, max(t.peak, size)
	if limit := t.largest / gain; t.total > limit {
		return fmt.Errorf("the values up to here could overflow the grid in %v: their magnitudes must add up to less than %.2g", t.element, limit)
	}
	t.points = append(t.points, T(reduce(p[0], t.side)), T(reduce(p[1], t.side)), T(p[2]), T(p[3]))
	return nil
}

// reduce brings a coordinate within one period of the grid, exactly. It moves
// by an even number of cells, so that a half still rounds the same way.
func reduce(x float64, side int) float64 {
	if side%2 != 0 {
		side *= 2
	}
	return math.Remainder(x, float64(side)/oversampling)
}
