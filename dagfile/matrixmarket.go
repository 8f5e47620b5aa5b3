package dagfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dagbench/dagbench/dag"
)

// A sparsity is where a square matrix has entries below its diagonal.
type sparsity struct {
	fields    int // in an entry
	symmetric bool

	rows, declared int
	entries, above int
	below          [][]dag.TaskID // columns, by row
}

// readMatrixMarket reads a sparse matrix as the solve of its lower triangle.
func readMatrixMarket(d *draft, text string) error {
	var m sparsity
	if err := m.parseBanner(text); err != nil {
		return err
	}
	for at, fields := range records(text, "%") {
		parse := m.parseEntry
		if m.rows == 0 {
			parse = m.parseSize
		}
		if err := parse(fields); err != nil {
			return at.wrap(err)
		}
	}
	if m.rows == 0 || m.entries < m.declared {
		return fmt.Errorf("%d of %d entries are there: %w", m.entries, m.declared, errTruncated)
	}
	d.unit = "entries in a row"
	d.notef("the matrix is read as a lower triangular solve: a task for each row, an edge for each entry below the diagonal")
	if m.above > 0 {
		d.notef("entries above the diagonal are left out: %d of %d", m.above, m.entries)
	}
	for i, columns := range m.below {
		slices.Sort(columns)
		columns = slices.Compact(columns)
		cost := float64(len(columns) + 1)
		id, err := d.addSynthetic("row"+strconv.Itoa(i+1), &cost, origin{})
		if err != nil {
			return err
		}
		for _, column := range columns {
			if err := d.link(column, id, place{}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *sparsity) parseBanner(text string) error {
	start := len(text) - len(strings.TrimLeft(text, " \t\n"))
	banner, _, _ := strings.Cut(text[start:], "\n")
	at, words := lineAt(text, start), strings.Fields(strings.ToLower(banner))
	if len(words) < 5 || strings.TrimLeft(words[0], "%") != "matrixmarket" || words[1] != "matrix" {
		return at.errorf("the file must start with a line such as %q", "%%MatrixMarket matrix coordinate real general")
	}
	m.fields = map[string]int{"pattern": 2, "real": 3, "double": 3, "integer": 3, "complex": 4}[words[3]]
	m.symmetric = slices.Contains([]string{"symmetric", "skew-symmetric", "hermitian"}, words[4])
	switch {
	case words[2] != "coordinate":
		return at.errorf("only a sparse (coordinate) matrix gives a graph, not %s", excerpt(words[2]))
	case m.fields == 0:
		return at.errorf("unknown type of entry %s", excerpt(words[3]))
	case !m.symmetric && words[4] != "general":
		return at.errorf("unknown symmetry %s", excerpt(words[4]))
	}
	return nil
}

func (m *sparsity) parseSize(fields []string) error {
	if len(fields) != 3 {
		return errors.New("the size line must hold the numbers of rows, columns and entries")
	}
	rows, rowsErr := parseInt("the number of rows", fields[0], 1, dag.MaxTasks)
	columns, columnsErr := parseInt("the number of columns", fields[1], 1, dag.MaxTasks)
	entries, entriesErr := parseInt("the number of entries", fields[2], 0, dag.MaxEdges)
	if err := cmp.Or(rowsErr, columnsErr, entriesErr); err != nil {
		return err
	}
	if rows != columns {
		return fmt.Errorf("a triangular solve needs a square matrix, not %d by %d", rows, columns)
	}
	m.rows, m.declared, m.below = rows, entries, make([][]dag.TaskID, rows)
	return nil
}

func (m *sparsity) parseEntry(fields []string) error {
	if m.entries++; m.entries > m.declared {
		return fmt.Errorf("there are more entries than the %d declared", m.declared)
	}
	if len(fields) < m.fields {
		return fmt.Errorf("the entry has %s, not %d; is the file truncated?", count(len(fields), "field"), m.fields)
	}
	row, rowErr := parseInt("the row", fields[0], 1, m.rows)
	column, columnErr := parseInt("the column", fields[1], 1, m.rows)
	if err := cmp.Or(rowErr, columnErr); err != nil {
		return err
	}
	if m.symmetric && row < column {
		row, column = column, row
	}
	if row > column {
		m.below[row-1] = append(m.below[row-1], dag.TaskID(column-1))
	} else if row < column {
		m.above++
	}
	return nil
}
