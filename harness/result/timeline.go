package result

// A Timeline is one traced run in detail, with times from its start on the device.
type Timeline struct {
	// Tasks names the tasks, and Edges holds pairs of indices into it.
	Tasks []string `json:"tasks"`
	Edges [][2]int `json:"edges"`
	Bars  []Bar    `json:"bars"`
}

// A Bar is a stretch of one task on one SM or copy engine. Blocks of a task
// that overlap on an SM, or nearly do, make one bar.
type Bar struct {
	Task int `json:"task"`
	// Track is the SM's number, or one of the tracks below.
	Track int     `json:"track"`
	Start float64 `json:"start_us"`
	End   float64 `json:"end_us"`
}

// The tracks of transfers.
const (
	TrackToDevice = -1
	TrackToHost   = -2
	// TrackOnDevice holds what events time within the device: memsets, copies and opaque kernel tasks.
	TrackOnDevice = -3
)
