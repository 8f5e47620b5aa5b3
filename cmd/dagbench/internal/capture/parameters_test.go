package capture

import (
	"slices"
	"testing"

	"github.com/dagbench/dagbench/internal/recording"
)

func TestTheIndexOfATablesRowIsItsNumber(t *testing.T) {
	const start, rowBytes, recorded = 4096, 576, 2
	for _, rows := range [][]int{{40, 900, 77, 13}, {900, 40, 77, 13}} {
		offsets := series{change: recording.Change{Of: recording.Offset}, origin: start, name: "row"}
		for _, row := range rows {
			offsets.values = append(offsets.values, start+row*rowBytes+8)
		}
		p, factors := groupSeries([]series{offsets}, recorded)[0].parameter(recorded)
		want := recording.Parameter{Name: "row_index", Value: 77, Min: 13, Max: 900}
		if p != want || !slices.Equal(factors, []int{rowBytes}) {
			t.Errorf("rows %v: got %+v with factors %v, want %+v", rows, p, factors, want)
		}
	}
}
