package persistent

import (
	"slices"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/backends/internal/kernel"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
)

// A shape is how the resident kernel fills an SM.
type shape struct {
	// laneThreads and laneShared suit the largest task.
	laneThreads, laneShared int
	lanes, blocksPerSM      int
}

// shapes lists the ways to fill an SM, from the most workers to the most registers for each.
func shapes(p *kernel.Program, entry kernel.Entry) ([]shape, error) {
	// A block has 16 barriers and a worker takes two. Its steps need some shared memory too.
	const mostLanes, ownShared = 8, 4096
	device := p.Device
	s := shape{laneThreads: entry.Threads, laneShared: (entry.Shared + 15) &^ 15, blocksPerSM: 1}
	room := device.SharedPerBlock - ownShared
	if s.laneShared > room {
		return nil, backends.Unsupportedf("a task needs %d bytes of shared memory, and the scheduler leaves %d", entry.Shared, room)
	}
	full := min(mostLanes, device.ThreadsPerBlock/s.laneThreads, room/max(s.laneShared, 1))
	var list []shape
	// Two blocks on an SM hide which workers are neighbours, which matters only if they slow each other.
	fitsTwice := 2*full*s.laneThreads <= device.ThreadsPerSM && 2*(full*s.laneShared+ownShared) <= room
	if fitsTwice && !contended(p.Graph) && widest(p) > full*device.SMs {
		list = append(list, shape{s.laneThreads, s.laneShared, full, 2})
	}
	for _, s.lanes = range []int{full, max(1, 3*full/4), max(1, full/2), max(1, full/4)} {
		list = append(list, s)
	}
	return slices.Compact(list), nil
}

// widest returns the most blocks in a level.
func widest(p *kernel.Program) (most int) {
	for _, level := range p.Graph.Levels() {
		blocks := 0
		for _, id := range level {
			if p.Graph.Task(id).Body != nil {
				blocks += p.Blocks(id)
			}
		}
		most = max(most, blocks)
	}
	return most
}

// fit sets the program to the first shape whose registers hold every body without spilling, or else the last.
func fit(p *kernel.Program, toolkit *cuda.Toolkit, tasks []dag.TaskID) (s shape, err error) {
	index := p.Entry(tasks...)
	entry := &p.Entries[index]
	list, err := shapes(p, *entry)
	if err != nil {
		return s, err
	}
	for _, s = range list {
		p.Define("DAG_LANE", s.laneThreads)
		p.Define("DAG_LANE_SHARED", s.laneShared)
		p.Define("DAG_LANES", s.lanes)
		p.Define("DAG_BLOCKS_PER_SM", s.blocksPerSM)
		entry.Shared = s.lanes * s.laneShared
		binary, err := p.Compile(toolkit, false)
		if err != nil || binary.Usage(entry.Name).SpillBytes == 0 {
			return s, err
		}
	}
	return s, nil
}
