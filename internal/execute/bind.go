package execute

import (
	"cmp"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plan"
)

// createStreams creates the plan's streams. The first is the given one, unless that is nil or has the wrong priority.
func (l *loader) createStreams(first *cuda.Stream) {
	for i, s := range l.plan.Streams {
		if i == 0 && first != nil && !s.HighPriority {
			l.streams = append(l.streams, &stream{Stream: first})
		} else {
			l.streams = append(l.streams, &stream{Stream: l.scope.Stream(s.HighPriority)})
		}
	}
}

// bindPlan turns the plan's ops into a list of calls for each host thread.
func (l *loader) bindPlan() {
	p := l.plan
	for _, s := range p.Streams {
		for len(l.threads) <= s.Thread {
			l.threads = append(l.threads, nil)
		}
	}
	l.loadDeviceGraphs()
	l.info.Launches = l.bindOps(p.Ops, l.streams[0], func(stream int, c call) {
		thread := p.Streams[stream].Thread
		l.threads[thread] = append(l.threads[thread], c)
	})
	if l.clock != nil {
		l.clock.attach(l.threads)
	}
	l.endPhase("upload")
}

// bindOps passes the calls of ops to add, in order, each with the index of its stream. The calls include the events
// that enforce each op's After. Ops on stream 0 run on stream0. The result is the number of launches among the calls.
func (l *loader) bindOps(ops []plan.Op, stream0 *stream, add func(stream int, c call)) (launches int) {
	// Only an op that another op waits for needs an event.
	events := make([]*event, len(ops))
	for _, op := range ops {
		for _, earlier := range op.After {
			if events[earlier] == nil {
				events[earlier] = &event{Event: l.scope.Event()}
			}
		}
	}

	for i, op := range ops {
		stream := stream0
		if op.Stream > 0 {
			stream = l.streams[op.Stream]
		}

		var calls []call
		for _, earlier := range op.After {
			calls = append(calls, call{kind: waitForEvent, event: events[earlier]})
		}
		if op.CopiesOnHost() && (i == 0 || !ops[i-1].CopiesOnHost()) {
			calls = append(calls, call{kind: synchronize})
		}
		if op.Loop != nil {
			calls = append(calls, l.bindLoop(op, stream)...)
		} else {
			calls = append(calls, l.bindWork(op)...)
		}
		if events[i] != nil {
			calls = append(calls, call{kind: signalEvent, event: events[i]})
		}

		for _, c := range calls {
			c.stream = stream
			if c.isLaunch() {
				launches++
			}
			add(op.Stream, c)
		}
	}
	return launches
}

// bindWork returns the calls that do the work of an op that is not a loop, in order and without their stream.
func (l *loader) bindWork(op plan.Op) []call {
	switch {
	case op.Launch != nil && op.Launch.Untraced:
		return l.timeTask(op.Task, l.bindLaunch(op.Launch, op.Task))
	case op.Launch != nil:
		return []call{l.bindLaunch(op.Launch, op.Task)}
	case op.Graph != nil:
		return []call{{kind: launchGraph, graph: l.buildGraph(op.Graph, (*cuda.Graph).Instantiate)}}
	case op.Memset != nil:
		memset := &cuda.Fill{Dst: l.address(op.Memset.Dst), Bytes: op.Memset.Bytes, Value: op.Memset.Value}
		site := l.siteOfCall([]uint64{plan.DstWord: uint64(memset.Dst)}, op.Memset)
		return l.timeTask(op.Task, call{kind: setMemory, memset: memset, site: site})
	case op.CopiesOnHost():
		return []call{{kind: copyOnHost, hostCopy: &hostCopy{
			dst: l.hostBytes(op.Copy.Dst)[:op.Copy.Bytes], src: l.hostBytes(op.Copy.Src),
		}}}
	case op.Copy != nil:
		return l.timeTask(op.Task, l.bindCopy(op.Copy)...)
	}
	op.MustBeWait()
	return nil
}

// timeTask has the clock time a task's calls if the plan is traced, and otherwise returns them unchanged.
func (l *loader) timeTask(task dag.TaskID, calls ...call) []call {
	if l.clock == nil {
		return calls
	}
	return l.clock.timeTask(task, calls)
}

// bindCopy returns one call per chunk.
func (l *loader) bindCopy(c *plan.Copy) (calls []call) {
	chunk := cmp.Or(c.Chunk, c.Bytes)
	for offset := 0; offset < c.Bytes; offset += chunk {
		piece := *c
		piece.Dst = c.Dst.Add(offset)
		piece.Src = c.Src.Add(offset)
		piece.Bytes = min(chunk, c.Bytes-offset)
		calls = append(calls, l.copyCall(&cuda.Copy{Dst: l.address(piece.Dst), Src: l.address(piece.Src), Bytes: piece.Bytes}, &piece))
	}
	return calls
}

// copyCall returns the call of a copy, which changes with the patches of the planned one.
func (l *loader) copyCall(c *cuda.Copy, planned *plan.Copy) call {
	words := []uint64{plan.DstWord: uint64(c.Dst), plan.BytesWord: uint64(c.Bytes), plan.SrcWord: uint64(c.Src)}
	return call{kind: copyMemory, copy: c, site: l.siteOfCall(words, planned)}
}

// bindLaunch returns the call of a launch that belongs to the given task.
func (l *loader) bindLaunch(p *plan.Launch, task dag.TaskID) call {
	words := make([]uint64, plan.FirstArgWord+len(p.Args))
	for axis, side := range p.Grid {
		words[axis] = uint64(side)
	}
	for i, a := range p.Args {
		words[plan.FirstArgWord+i] = l.argumentWord(a)
	}
	kernel := l.kernels[p.Kernel]
	c := call{kind: launchKernel, launch: cuda.Call{
		Kernel:      kernel,
		Grid:        p.Grid,
		Block:       p.Block,
		Shared:      p.Shared,
		Params:      cuda.NewParams(words[plan.FirstArgWord:], l.plan.Kernels[p.Kernel].Params),
		Overlap:     p.Overlap,
		Cooperative: p.Cooperative,
	}}
	c.site = l.siteOfCall(words, p)

	if p.Resident {
		capacity := kernel.ResidentBlocks(p.Block.Count(), p.Shared) * l.scope.Device().SMs
		if capacity < p.Grid.Count() {
			l.scope.Fail(backends.Unsupportedf("the device holds %d of the %d blocks of %s, which must all be resident",
				capacity, p.Grid.Count(), kernel.Name))
		}
	}
	if p.Sized != nil {
		word := l.scope.Pinned(4)
		c.kind = launchSizedKernel
		size := *l.graph.Task(task).Size
		fetch := &cuda.Copy{Dst: cuda.Address(word), Src: l.memory.Address(size), Bytes: len(word)}
		c.size = &sizeReadBack{
			spread: *p.Sized,
			task:   task,
			fetch:  l.copyCall(fetch, &plan.Copy{Src: plan.InBuffer(size)}),
			extent: dag.View[uint32](word),
		}
	}
	return c
}

func (l *loader) argumentWord(a plan.Arg) uint64 {
	switch {
	case a.Pointer != 0:
		return uint64(l.address(a.Pointer))
	case a.Condition:
		return l.condition
	}
	return uint64(a.Number)
}
