package result

// A Setting is the value that one axis of a sweep has in a row.
type Setting struct {
	// Key is the option, and OfBackend says that it is the backend's and not the workload's.
	Key       string `json:"key"`
	Value     string `json:"value"`
	OfBackend bool   `json:"of_backend,omitempty"`
}

// A SweepPoint places a row in a sweep.
type SweepPoint struct {
	// Workload and Backend are the specs without the options that vary.
	Workload string    `json:"workload"`
	Backend  string    `json:"backend"`
	Settings []Setting `json:"settings"`
	// Point numbers the row's workload among the sweep's, from 1. Earlier releases left it out.
	Point int `json:"point,omitempty"`
}

// A Shard is part Index of Count of a sweep, counting from 1.
type Shard struct {
	// Sweep is the same in all the parts of one sweep.
	Sweep string `json:"sweep"`
	Index int    `json:"index"`
	Count int    `json:"count"`
	// Rows is how many the part has when it is finished.
	Rows int `json:"rows"`
}
