package dagbenchtest

import (
	_ "embed" // for the CUDA source
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/dagbench/dagbench/dag"
)

//go:embed corners.cu
var cornerSource string

func cornerBody(name string, twin func(*dag.Block)) *dag.Body {
	return &dag.Body{Name: "corner_" + name, Source: cornerSource, File: "corners.cu", Twin: twin}
}

// word returns the word that a pointer argument points to.
func word(b *dag.Block, arg int) *uint32 { return &dag.Slice[uint32](b, arg)[0] }

// corners.cu describes these bodies.
var (
	reverseBody = cornerBody("reverse", func(b *dag.Block) {
		out := dag.Slice[uint32](b, 0)[b.Index*b.Threads:]
		in := dag.Slice[uint32](b, 1)[b.Index*b.Threads:]
		for i := range b.Threads {
			out[i] = 3*in[b.Threads-1-i] + uint32(b.Count)
		}
	})
	storeBody    = cornerBody("store", func(b *dag.Block) { *word(b, 0) = uint32(b.Args[1].Int()) })
	tallyBody    = cornerBody("tally", func(b *dag.Block) { atomic.AddUint32(word(b, 0), uint32((b.Index+1)*b.Count)) })
	forwardBody  = cornerBody("forward", func(b *dag.Block) { *word(b, 0) = *word(b, 1) })
	straggleBody = cornerBody("straggle", func(b *dag.Block) {
		for j := range b.Inner {
			x := uint32(b.Index*1000 + j)
			rounds := 1
			if b.Index == 1 && j == 299 {
				rounds = b.Args[1].Int()
			}
			for range rounds {
				x = (x^x>>7)*48271 + 1
			}
			atomic.AddUint32(word(b, 0), x)
		}
	})
)

func fillRandom(seed uint64, data []byte) {
	r := rand.New(rand.NewPCG(seed, 0))
	for i := range data {
		data[i] = byte(r.Uint32())
	}
}

// mixedShapes adds three chains of tasks that use barriers, and that differ in blocks, threads and shared memory.
func mixedShapes(b *dag.Builder) {
	type shape struct{ blocks, threads, shared int }
	chains := [][]shape{
		{{1, 1024, 4096}, {1, 512, 60 << 10}, {1, 96, 384}, {1, 32, 128}},
		{{1200, 64, 256}, {75, 1024, 4096}, {3, 160, 20 << 10}, {1, 256, 1024}},
		{{1, 224, 896}, {7, 32, 128}, {1, 128, 512}, {2, 64, 256}},
	}
	input := b.AddBuffer(dag.Buffer{Name: "input", Len: 1200 * 64, Fill: fillRandom})
	for c, chain := range chains {
		from := input
		after := []dag.TaskID{}
		for i, s := range chain {
			to := b.AddBuffer(dag.Buffer{Name: fmt.Sprint("chain", c, "step", i), Len: s.blocks * s.threads, Output: true})
			args := []dag.Arg{dag.Out(to.At(0)), dag.In(from.At(0)), dag.Int(s.shared / 4)}
			task := dag.Task{Body: reverseBody, Args: args, Blocks: s.blocks, Threads: s.threads, Shared: s.shared}
			id := b.AddTask(task, after...)
			from = to
			after = []dag.TaskID{id}
		}
	}
}

// crowdedShared adds stages that each have more blocks than a device has SMs, all with shared memory. The blocks come
// first as parallel chains of one-block tasks, then as two concurrent tasks, and finally as a single task.
func crowdedShared(b *dag.Builder) {
	const words = 701 * 96
	from := b.AddBuffer(dag.Buffer{Name: "input", Len: words, Fill: fillRandom})
	stage := 0
	// add adds a stage with one task per element of blocks. after gives each task's predecessors.
	add := func(threads, shared int, blocks []int, after func(task int) []dag.TaskID) (ids []dag.TaskID) {
		stage++
		to := b.AddBuffer(dag.Buffer{Name: fmt.Sprint("stage", stage), Len: words, Fill: fillRandom, Output: true})
		at := 0
		for i, n := range blocks {
			args := []dag.Arg{dag.Out(to.At(at)), dag.In(from.At(at)), dag.Int(shared / 4)}
			task := dag.Task{Body: reverseBody, Args: args, Blocks: n, Threads: threads, Shared: shared, Cost: 2}
			ids = append(ids, b.AddTask(task, after(i)...))
			at += 4 * n * threads
		}
		from = to
		return ids
	}

	singles := slices.Repeat([]int{1}, 301)
	heads := add(64, 2052, singles, func(int) []dag.TaskID { return nil })
	tails := add(64, 2052, singles, func(i int) []dag.TaskID { return heads[i : i+1] })
	pair := add(128, 5000, []int{100, 77}, func(int) []dag.TaskID { return tails })
	add(96, 20<<10, []int{701}, func(int) []dag.TaskID { return pair })
}

// unalignedTransfers adds a chain of memsets and copies at unaligned offsets. They overlap, so their order matters.
func unalignedTransfers(b *dag.Builder) {
	const size = 100_003
	buffer := func(name string, space dag.Space, fill func(uint64, []byte)) dag.BufferID {
		return b.AddBuffer(dag.Buffer{Name: name, Type: dag.Uint8, Len: size, Space: space, Fill: fill, Output: fill == nil})
	}
	source := buffer("source", dag.Pinned, fillRandom)
	device := buffer("device", dag.Device, nil)
	seeded := buffer("seeded", dag.Device, fillRandom)
	back := buffer("back", dag.Pageable, nil)
	var after []dag.TaskID
	for _, t := range []dag.Task{
		{Copy: &dag.Copy{Dst: device.At(0), Src: source.At(0), Bytes: size}},
		{Memset: &dag.Memset{Dst: device.At(3), Bytes: 70_001, Value: 0xa5}},
		{Copy: &dag.Copy{Dst: device.At(1001), Src: seeded.At(6), Bytes: 40_000}},
		{Copy: &dag.Copy{Dst: device.At(32_000), Src: seeded.At(16), Bytes: 33_333}},
		{Memset: &dag.Memset{Dst: device.At(33_001), Bytes: 5, Value: 1}},
		{Copy: &dag.Copy{Dst: back.At(0), Src: device.At(0), Bytes: size}},
	} {
		after = []dag.TaskID{b.AddTask(t, after...)}
	}
}

// smallPageableCopies adds two chains that upload from one pageable buffer, and then download to overlapping parts of
// another. It also adds the copies that cannot be staged: those of a buffer that is written and then read, a large one
// and a marked one.
func smallPageableCopies(b *dag.Builder) {
	const threads, size, large = 64, 4 * 64, 600 << 10
	buffer := func(name string, bytes int, space dag.Space, fill func(uint64, []byte)) dag.BufferID {
		return b.AddBuffer(dag.Buffer{Name: name, Type: dag.Uint8, Len: bytes, Space: space, Fill: fill, Output: fill == nil})
	}
	copyOf := func(dst, src dag.Ref, bytes int) dag.Task {
		return dag.Task{Copy: &dag.Copy{Dst: dst, Src: src, Bytes: bytes}}
	}
	sent := buffer("sent", size+3, dag.Pageable, fillRandom)
	received := buffer("received", size+100, dag.Pageable, nil)
	bothWays := buffer("both ways", size, dag.Pageable, nil)

	var out [2]dag.Ref
	var done [2]dag.TaskID
	for side := range out {
		in := buffer(fmt.Sprint("in", side), size, dag.Device, nil).At(0)
		out[side] = buffer(fmt.Sprint("out", side), size, dag.Device, nil).At(0)
		work := dag.Task{
			Body: reverseBody, Args: []dag.Arg{dag.Out(out[side]), dag.In(in), dag.Int(threads)}, Threads: threads, Shared: size,
		}
		done[side] = b.AddTask(work, b.AddTask(copyOf(in, sent.At(3*side), size)))
	}
	first := b.AddTask(copyOf(received.At(0), out[0], size), done[0])
	b.AddTask(copyOf(received.At(size-155), out[1].Buffer.At(1), size-1), first, done[1])

	down := b.AddTask(copyOf(bothWays.At(0), out[0], size), done[0])
	b.AddTask(copyOf(buffer("returned", size, dag.Device, nil).At(0), bothWays.At(0), size), down)
	b.AddTask(copyOf(buffer("large copy", large, dag.Device, nil).At(0), buffer("large", large, dag.Pageable, fillRandom).At(0), large))
	marked := copyOf(buffer("marked", size, dag.Pageable, nil).At(0), out[1], size)
	marked.Marked = true
	b.AddTask(marked, done[1])
}

// maxDeviceSize is the maximum number of blocks of the task that deviceSized adds.
const maxDeviceSize = 2000

// deviceSized adds a device-sized task whose size turns out to be the given number of blocks, and a task that reads its
// result.
func deviceSized(blocks int) func(*dag.Builder) {
	return func(b *dag.Builder) {
		words := b.AddBuffer(dag.Buffer{Name: "words", Len: 3, Output: true})
		count := words.At(0)
		sum := words.At(4)
		seen := words.At(8)
		decide := b.AddTask(dag.Task{Body: storeBody, Args: []dag.Arg{dag.Out(count), dag.Int(blocks)}})
		start := b.AddTask(dag.Task{Memset: &dag.Memset{Dst: sum, Bytes: 4}})
		work := b.AddTask(dag.Task{
			Name: "sized", Body: tallyBody, Args: []dag.Arg{dag.InOut(sum)},
			Blocks: maxDeviceSize, Threads: 64, Shared: 2048, Size: &count,
		}, decide, start)
		b.AddTask(dag.Task{Body: forwardBody, Args: []dag.Arg{dag.Out(seen), dag.In(sum)}}, work)
	}
}

// slowGrandchild adds a join of a short task and a nested task. One of the nested task's inner iterations keeps running
// for a millisecond after the grid that launched it has finished.
func slowGrandchild(b *dag.Builder) {
	words := b.AddBuffer(dag.Buffer{Name: "words", Len: 3, Output: true})
	sum := words.At(0)
	other := words.At(4)
	seen := words.At(8)
	root := b.AddTask(dag.Task{Body: storeBody, Args: []dag.Arg{dag.Out(sum), dag.Int(0)}})
	slow := b.AddTask(dag.Task{
		Body: straggleBody, Args: []dag.Arg{dag.InOut(sum), dag.Int(150_000)}, Nested: &dag.Nested{Items: 3, Inner: 300},
	}, root)
	quick := b.AddTask(dag.Task{Body: storeBody, Args: []dag.Arg{dag.Out(other), dag.Int(9)}}, root)
	b.AddTask(dag.Task{Body: forwardBody, Args: []dag.Arg{dag.Out(seen), dag.In(sum)}}, slow, quick)
}
