// Package result holds measurements as plain data. Its JSON form is the stored results file.
// Start reading at File and Row. All times are in microseconds, unless a name says otherwise.
package result

// SchemaVersion is the version of the files that this release writes.
const SchemaVersion = 1

// A File holds the results of one command.
type File struct {
	SchemaVersion int         `json:"schema_version"`
	Environment   Environment `json:"environment"`
	Rows          []Row       `json:"results"`
}

// Environment describes the machine and the software that the rows were measured with.
type Environment struct {
	Time    string `json:"time"` // RFC 3339
	Version string `json:"dagbench"`
	// Commit is the revision that was built, if the build recorded it.
	Commit   string `json:"commit,omitempty"`
	Platform string `json:"platform"`
	CPUs     int    `json:"cpus"`
	Seed     uint64 `json:"seed"`
	// GPU is nil if none was used.
	GPU *GPU `json:"gpu,omitempty"`
	// Calibration holds the rates that converted synthetic tasks' costs into amounts of work, by type of synthetic body.
	Calibration map[string]Rate `json:"calibration,omitempty"`
	// Shard is set if the rows are one part of a sweep.
	Shard *Shard `json:"shard,omitempty"`
	// Partial is set if the command was interrupted before it had measured all its rows.
	Partial *Partial `json:"partial,omitempty"`
}

// Partial describes the results of an interrupted command.
type Partial struct {
	// Rows is the number of rows that the complete results would have had.
	Rows int `json:"rows"`
}

// GPU describes a device and its software. Arch is the compute capability without its point, such as 90.
type GPU struct {
	Name        string `json:"name"`
	Arch        int    `json:"arch"`
	SMs         int    `json:"sms"`
	CopyEngines int    `json:"copy_engines"`
	MaxClockMHz int    `json:"max_clock_mhz"`
	Driver      string `json:"driver"`
	Toolkit     string `json:"toolkit"`
	Binding     string `json:"binding"`
}

// A Rate is the measured speed of one type of synthetic body.
type Rate struct {
	// RoundNS is the nanoseconds per round of the body's loop.
	RoundNS float64 `json:"round_ns"`
	// Load is the share of an SM's throughput that one block uses.
	Load float64 `json:"load"`
}

// Status is the outcome of a row.
type Status string

// The statuses. Unsupported means that the backend cannot express the graph, which is not a failure.
const (
	OK          Status = "ok"
	Failed      Status = "failed"
	Unsupported Status = "unsupported"
)

// A Row is the result of one workload on one backend.
type Row struct {
	Workload string `json:"workload"`
	Backend  string `json:"backend"`
	Device   string `json:"device"`
	Status   Status `json:"status"`
	// Reason explains a status other than OK.
	Reason string `json:"reason,omitempty"`
	Tasks  int    `json:"tasks"`
	// Width is the number of tasks in the largest level.
	Width int `json:"width,omitempty"`
	// TaskTime is the mean time of a task in isolation, or 0 if it was not measured.
	TaskTime float64 `json:"task_us,omitempty"`
	// Notes describe how the workload was built and run.
	Notes []string `json:"notes,omitempty"`
	// Warnings give reasons to doubt the timing.
	Warnings []string `json:"warnings,omitempty"`
	// Changing is empty if every run used the same graph.
	Changing Change `json:"changing,omitempty"`
	// SetsParameters is set if what changed was the graph's variable parameters, in a plan that was prepared once.
	SetsParameters bool `json:"sets_parameters,omitempty"`
	// PageableCopies is set if the graph copies to or from pageable memory, for which the host may wait while it submits.
	PageableCopies bool `json:"pageable_copies,omitempty"`
	// Sweep is set in the rows of a sweep.
	Sweep *SweepPoint `json:"sweep,omitempty"`
	// Drawing is set in one of the rows that were measured together: the fastest, or else the first.
	Drawing *Drawing `json:"drawing,omitempty"`
	// Timing is nil unless the status is OK.
	*Timing
}

// A Change is the way in which each run's graph differs from the previous run's.
type Change string

// The changes. docs/runtime.md says how the graphs are made.
const (
	Arguments Change = "arguments"
	Shape     Change = "shape"
)

// NeedsRuntime reports whether a graph that changes in this way must be planned for each run. One that has variable
// parameters can change its arguments without that.
func (c Change) NeedsRuntime(hasParameters bool) bool {
	return c == Shape || (c == Arguments && !hasParameters)
}

// UsesRuntime reports whether each of the row's runs included the planning of its graph.
func (r Row) UsesRuntime() bool { return r.Changing.NeedsRuntime(r.SetsParameters) }

// Load holds the throughput and the 99th percentile of the latency, measured with several graphs in flight.
type Load struct {
	InFlight        int     `json:"in_flight"`
	GraphsPerSecond float64 `json:"graphs_per_second"`
	P99             float64 `json:"p99_us"`
}

// The keys in Timing.Phases of the set-up that the harness does before a backend's own: timing the tasks that have no
// cost, and the trial of a backend that was named without options.
const (
	TimingPhase = "timing"
	TrialPhase  = "trial"
)

// Timing holds the measurements of a verified row. docs/method.md defines each figure.
type Timing struct {
	// Plan is the backend's one-line summary of its plan.
	Plan string `json:"plan"`
	// Settled is the spec that the trial chose, which may be the backend's name alone. It is empty without a trial.
	Settled string `json:"settled,omitempty"`
	// Samples holds the latency of each timed run.
	Samples []float64 `json:"samples_us"`
	Median  float64   `json:"median_us"`
	// Low and High bound the median with 95% confidence, unless a warning says otherwise.
	Low  float64 `json:"ci_low_us"`
	High float64 `json:"ci_high_us"`
	P99  float64 `json:"p99_us"`
	// Submit is the median time that the host took to issue a run.
	Submit float64 `json:"submit_us"`

	// Setup is the time spent before the first run, and Phases breaks it down.
	Setup  float64            `json:"setup_us"`
	Phases map[string]float64 `json:"setup_phases_us,omitempty"`
	// FirstRun is the latency of the first run after set-up.
	FirstRun float64 `json:"first_run_us"`

	// Turns is the total number of loop iterations in a run, and Spawns is the number of tasks that it spawned.
	Turns  int `json:"turns,omitempty"`
	Spawns int `json:"spawns,omitempty"`

	// Load is nil unless several graphs in flight were requested.
	Load *Load `json:"load,omitempty"`

	// Cold is set if the L2 cache was flushed before each run.
	Cold bool `json:"cold,omitempty"`
	// Clocks is nil unless NVML could read them.
	Clocks *Clocks `json:"clocks,omitempty"`

	// Kernels and Traced are nil for a backend on the host, except that it has Traced if a timeline was requested.
	// Each goroutine then counts as an SM that holds one block.
	*Kernels
	*Traced
	// Bound is a lower bound on the workload's latency on any backend, or 0 if it was not measured.
	Bound float64 `json:"bound_us,omitempty"`
}

// Clocks are the GPU's clock rates in MHz, at the moment during sampling when the SM clock was lowest.
type Clocks struct {
	SM     int `json:"sm_mhz"`
	Memory int `json:"memory_mhz"`
}

// Kernels describes what a GPU backend launches.
type Kernels struct {
	// Launches is the number of kernels and CUDA graphs that the host launches per run, and DeviceLaunches is the mean
	// number that kernels launch.
	Launches       int `json:"launches"`
	DeviceLaunches int `json:"device_launches"`
	// Registers and SpillBytes are per thread, and the largest among the kernels.
	Registers  int `json:"registers"`
	SpillBytes int `json:"spill_bytes"`
	// Theoretical is the theoretical occupancy, from 0 to 1.
	Theoretical float64 `json:"occupancy_theoretical"`
}

// Traced holds the figures of a GPU backend's traced run.
type Traced struct {
	// DeviceTime is the time from the first timestamp to the last.
	DeviceTime float64 `json:"device_us"`
	// Achieved is the occupancy of resident warps, from 0 to 1. Useful excludes the time that they spent waiting for
	// dependencies or scheduling.
	Achieved float64 `json:"occupancy_achieved"`
	Useful   float64 `json:"occupancy_useful"`
	// OpaqueTasks is the number of kernel tasks whose blocks could not be timed. With any, the occupancies are unknown.
	OpaqueTasks int `json:"opaque_tasks,omitempty"`
	// CopyHidden is the fraction of the time of host copies during which a kernel also ran. It is nil without copies.
	CopyHidden *float64 `json:"copy_hidden,omitempty"`
	Marks      []Mark   `json:"marks,omitempty"`
	// OverTime is the achieved occupancy in equal slices of DeviceTime.
	OverTime []float64 `json:"occupancy_over_time,omitempty"`
	Path     *Path     `json:"path,omitempty"`
	// Timeline is kept only on request.
	Timeline *Timeline `json:"timeline,omitempty"`
}

// HasOccupancy reports whether Achieved, Useful and OverTime were measured. It is false for a nil t.
func (t *Traced) HasOccupancy() bool { return t != nil && t.OpaqueTasks == 0 }

// A Path breaks the device time down along the chain of tasks that determined it. The chain consists of the task that
// ended last, the last of its predecessors to end, and so on back.
type Path struct {
	// Kernels is the time during which the chain's kernel tasks ran.
	Kernels float64 `json:"kernels_us"`
	// Copies is the time during which the chain's copies and memsets ran, or it waited while only other transfers ran.
	Copies float64 `json:"copies_us"`

	// For the rest of the time, the chain's next task was ready but had not started.

	// Idle is the waiting time during which no task ran.
	Idle float64 `json:"idle_us"`
	// Barrier is the time spent waiting for all earlier levels to end.
	Barrier float64 `json:"barrier_us"`
	// Crowded is the waiting time during which at least 90% of PeakTasks ran.
	Crowded float64 `json:"crowded_us"`
	// Queued is the waiting time during which fewer tasks ran.
	Queued float64 `json:"queued_us"`

	// PeakTasks is the largest number of kernel tasks that ran at once.
	PeakTasks int `json:"peak_tasks"`
}

// A Mark is the time at which a marked task finished, measured from the start of the run on the device.
type Mark struct {
	Task   string  `json:"task"`
	Finish float64 `json:"finish_us"`
}
