package testenv

import (
	"flag"
	"os/exec"
	"testing"
)

var prebuilt = flag.String("dagbench", "", "the path of a built command, for a machine without Go")

// BuildCommand builds the dagbench command into the file at path. With the flag -dagbench, it copies that file instead.
func BuildCommand(tb testing.TB, path string) {
	tb.Helper()
	command := exec.Command("go", "build", "-o", path, "github.com/dagbench/dagbench/cmd/dagbench")
	if *prebuilt != "" {
		command = exec.Command("cp", *prebuilt, path)
	}
	if out, err := command.CombinedOutput(); err != nil {
		tb.Fatalf("%v: %s", err, out)
	}
}
