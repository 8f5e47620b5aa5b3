package result

// A Timeline is one traced run in detail. Its times are measured from the start of the run on the device.
type Timeline struct {
	// Tasks names the tasks, and Edges holds pairs of indices into it.
	Tasks []string `json:"tasks"`
	Edges [][2]int `json:"edges"`
	Bars  []Bar    `json:"bars"`
}

// A Bar is an interval during which one task ran on one SM or copy engine. Blocks of a task that overlap on an SM, or
// nearly do, are merged into one bar.
type Bar struct {
	// Task is an index into Timeline.Tasks.
	Task int `json:"task"`
	// Track is the SM's number, or one of the tracks below.
	Track int     `json:"track"`
	Start float64 `json:"start_us"`
	End   float64 `json:"end_us"`
}

// The tracks that are not SMs.
const (
	TrackToDevice = -1
	TrackToHost   = -2
	// TrackOnDevice holds the other tasks that have no blocks to show: memsets, copies within the device and opaque kernel tasks.
	TrackOnDevice = -3
)
