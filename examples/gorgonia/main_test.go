//go:build gorgonia

package main

import (
	"testing"

	"gorgonia.org/cu"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dagbenchtest"
)

// run reads and frees its memory after the machine has closed, so this also
// shows that the context and the pointer stay the caller's.
func TestOwnContextAndPointersOnGPU(t *testing.T) {
	if binding := dagbenchtest.GPU(t).Environment().GPU.Binding; binding != "gorgonia" {
		t.Errorf("results would record the binding %q", binding)
	}
	for _, spec := range []string{"streams", "fused", "graphs", "dynpar", "persistent"} {
		var values [length]int32
		for i := range values {
			values[i] = int32(i)
		}
		if err := run(t.Context(), &values, spec); err != nil {
			t.Fatalf("%s: %v", spec, err)
		}
		for i, v := range values {
			if want := int32(6*i + 4); v != want {
				t.Fatalf("%s: x[%d] = %d; want %d", spec, i, v, want)
			}
		}
	}
}

func TestNoContextIsRefusedOnGPU(t *testing.T) {
	dagbenchtest.GPU(t)
	if _, err := cuda.FromGorgonia(cu.CUContext{}); err == nil {
		t.Error("got a device without a context")
	}
}
