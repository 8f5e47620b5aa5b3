package hostmem

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestTheTightestLimitCounts(t *testing.T) {
	root := fstest.MapFS{}
	for _, step := range []struct {
		file, text string
		want       int
	}{
		{"proc/self/cgroup", "1:cpu:/\n0::/jobs/ours\n", math.MaxInt},
		{"proc/meminfo", "MemTotal: 900 kB\nMemAvailable:    8 kB\n", 8192},
		{"sys/fs/cgroup/jobs/ours/memory.max", "max\n", 8192},
		{"sys/fs/cgroup/jobs/memory.max", "5000\n", 5000},
		{"sys/fs/cgroup/jobs/memory.stat", "anon_thp 1\nanon 1000\nfile 3000\n", 4000},
		{"sys/fs/cgroup/memory/memory.limit_in_bytes", "300\n", 300},
	} {
		root[step.file] = &fstest.MapFile{Data: []byte(step.text)}
		if got := available(root); got != step.want {
			t.Errorf("with %s, %d bytes are available; want %d", step.file, got, step.want)
		}
	}
}
