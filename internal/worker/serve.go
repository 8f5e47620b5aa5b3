package worker

import (
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/harness"
	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/source"
)

// Serve answers a Pool's requests, and ends the process when the Pool's own ends.
func Serve() {
	// Standard output is left to the kernels' printf.
	events := json.NewEncoder(os.NewFile(3, "events"))
	send := func(e event) {
		if events.Encode(e) != nil {
			os.Exit(1)
		}
	}
	requests := make(chan request)
	go func() {
		for in := json.NewDecoder(os.Stdin); ; {
			var r request
			if in.Decode(&r) != nil {
				os.Exit(0)
			}
			requests <- r
		}
	}()

	machine, setup := dagbench.Host(), <-requests
	if setup.Device >= 0 {
		var err error
		if machine, err = dagbench.Open(setup.Device); err != nil {
			send(event{Environment: &result.Environment{}, Error: err.Error()})
			return
		}
	}
	machine.UseRates(setup.Rates)
	send(event{Environment: new(machine.Environment())})
	for r := range requests {
		rows, err := measure(machine, r.Job, func(activity string) { send(event{Activity: activity}) })
		done := event{Environment: new(machine.Environment()), Rows: rows}
		if err != nil {
			done.Error = err.Error()
		}
		if d := machine.Device(); d != nil {
			done.Spoiled = d.Do(d.Synchronize) != nil
		}
		send(done)
	}
}

func measure(machine *dagbench.Machine, job *Job, progress func(string)) ([]result.Row, error) {
	g, err := source.Load(job.Workload, job.Files)
	if err != nil {
		return nil, err
	}
	entries := make([]harness.Entry, len(job.Backends))
	for i, name := range job.Backends {
		backend, err := dagbench.NewBackend(name)
		if err != nil {
			return nil, err
		}
		entries[i] = harness.Entry{Name: name, Backend: backend}
	}
	o := harness.Options{Seed: job.Seed, Samples: job.Samples, Budget: job.Budget, SkipTrace: !job.Trace, SkipBound: !job.Bound}
	// Waking the parent between samples could disturb them, so a repeat is only a sign of life.
	var last string
	var sent time.Time
	o.Progress = func(activity string) {
		if activity != last || time.Since(sent) > 100*time.Millisecond {
			last, sent = activity, time.Now()
			progress(activity)
		}
	}
	if job.SaveDir != "" {
		o.Save = func(b *dag.Buffer, data []byte) error { return saveArray(job.SaveDir, b, data) }
	}
	return machine.Measure(context.Background(), job.Workload, g, entries, o)
}
