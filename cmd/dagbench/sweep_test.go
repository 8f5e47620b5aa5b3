package main

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dagbench/dagbench/harness/result"
)

func TestSweep(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("DAGBENCH_CACHE", cache)
	stdout, stderr := call(t, 0, "sweep", "chain", "-b", "cpu", "--vary=steps=1..4x2", "--vary=workers=1,2", "--samples=1", "--format=json")
	rows := decode[result.File](t, stdout).Rows
	last := rows[len(rows)-1]
	want := []result.Setting{{Key: "steps", Value: "4"}, {Key: "workers", Value: "2", OfBackend: true}}
	if len(rows) != 6 || last.Workload != "chain:steps=4" || last.Backend != "cpu:workers=2" || last.Tasks != 4 || !slices.Equal(last.Sweep.Settings, want) {
		t.Errorf("got %s", stdout)
	}
	if left, _ := os.ReadDir(cache); len(left) > 0 || !strings.Contains(stderr, "at every steps") {
		t.Errorf("it left %v, and said %q", left, stderr)
	}
}

// An interrupter cancels at the first message.
type interrupter struct {
	strings.Builder
	cancel func()
}

func (i *interrupter) Write(p []byte) (int, error) {
	i.cancel()
	return i.Builder.Write(p)
}

func TestAnInterruptedSweepKeepsItsRowsAndResumes(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("DAGBENCH_CACHE", cache)
	attempt := func(watch func(ctx context.Context, cancel func())) ([]result.Row, string) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go watch(ctx, cancel)
		stdout, stderr := &strings.Builder{}, &interrupter{cancel: cancel}
		args := []string{"sweep", "chain", "-b", "cpu", "--vary=iters=0,1e8", "--samples=6", "--format=json"}
		if status := execute(ctx, args, stdout, stderr); status != exitFailed {
			t.Fatalf("exit status %d: %s", status, stderr)
		}
		return decode[result.File](t, stdout.String()).Rows, stderr.String()
	}
	first, _ := attempt(func(ctx context.Context, cancel func()) {
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			if len(keptPoints(cache)) > 0 {
				cancel()
			}
		}
	})
	second, said := attempt(func(context.Context, func()) {})
	if len(first) != 1 || len(second) != 1 || !slices.Equal(first[0].Samples, second[0].Samples) || !strings.Contains(said, "1 of 2 points finished") {
		t.Errorf("first %+v, then %+v and %q", first, second, said)
	}
}
