// Package testenv gives the project's own tests what they need from the machine, and random graphs.
package testenv

import (
	"os"
	"testing"

	"github.com/dagbench/dagbench/cuda"
)

// Toolkit skips the test without a CUDA toolkit, or fails it if DAGBENCH_REQUIRE_TOOLKIT is 1.
func Toolkit(tb testing.TB) *cuda.Toolkit {
	tb.Helper()
	toolkit, err := cuda.FindToolkit()
	if err == nil {
		err = toolkit.DeviceRuntime()
	}
	if err != nil && os.Getenv("DAGBENCH_REQUIRE_TOOLKIT") == "1" {
		tb.Fatal(err)
	}
	if err != nil {
		tb.Skip(err)
	}
	return toolkit
}
