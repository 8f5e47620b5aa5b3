package dagfile

import (
	"encoding/csv"
	"errors"
	"io"
	"strings"
)

// A costTable holds durations in microseconds, by task or kernel name.
type costTable struct {
	path  string
	names []string
	costs map[string]float64
}

func readCostTable(path string) (*costTable, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	t := &costTable{path: path, costs: map[string]float64{}}
	r := csv.NewReader(strings.NewReader(text))
	r.FieldsPerRecord = 2
	for {
		row, err := r.Read()
		if errors.Is(err, io.EOF) {
			return t, nil
		}
		if err != nil {
			return nil, inFile(path, err)
		}
		if t.costs[row[0]], err = parseCost(row[1], 1); err != nil {
			return nil, inFile(path, err)
		}
		t.names = append(t.names, row[0])
	}
}

func (t *costTable) apply(d *draft) error {
	for id := range d.len() {
		if cost, ok := t.costs[d.Task(id).Name]; ok {
			d.Task(id).Cost, d.origins[id].costed = cost, true
		}
	}
	return nil
}
