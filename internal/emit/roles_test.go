package emit

import (
	"strings"
	"testing"

	"github.com/dagbench/dagbench/dag"
)

func TestScratchSpaceIsListedAsNeitherInputNorOutput(t *testing.T) {
	fill := func(uint64, []byte) {}
	for want, b := range map[string]dag.Buffer{
		"input output": {Fill: fill, Output: true},
		"output":       {Fill: fill, Output: true, Overwritten: true},
		"":             {Fill: fill, Output: true, Overwritten: true, Scratch: true},
	} {
		if got := strings.Join(buffer{Buffer: &b}.Roles(), " "); got != want {
			t.Errorf("got the roles %q, want %q", got, want)
		}
	}
}
