package main

import (
	"strings"
	"testing"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/dagbenchtest"
)

func check(t *testing.T, m *dagbench.Machine, spec string) {
	t.Helper()
	var out strings.Builder
	if err := run(t.Context(), &out, m, spec); err != nil {
		t.Fatal(err)
	}
	// Run n adds 2x + 3nx to y.
	if want := spec + ": y[1000] = 24000\n"; out.String() != want {
		t.Errorf("got %q; want %q", &out, want)
	}
}

func TestOnHost(t *testing.T) { check(t, dagbench.Host(), "cpu") }
func TestOnGPU(t *testing.T)  { check(t, dagbenchtest.GPU(t), "graphs") }
