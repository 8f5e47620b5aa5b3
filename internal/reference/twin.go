package reference

import (
	"fmt"

	"github.com/dagbench/dagbench/dag"
)

// Extent returns how many parts a task has now: blocks, items, or one for a copy or memset.
func Extent(g *dag.Graph, id dag.TaskID, m dag.Memory) (int, error) {
	t := g.Task(id)
	switch {
	case t.Kind() != dag.BodyTask:
		return 1, nil
	case t.Size == nil:
		return t.Extent(), nil
	}
	n := int(dag.View[uint32](m.From(*t.Size))[0])
	if n > t.Extent() {
		return 0, TooLarge(g, id, n)
	}
	return n, nil
}

// TooLarge is the error for a device-sized task whose count is past its maximum.
func TooLarge(g *dag.Graph, id dag.TaskID, count int) error {
	return g.Errorf(id, "its size on the device is %d, above its maximum of %d", count, g.Task(id).Extent())
}

// RunParts runs parts lo to hi-1 of a task that has count, on the host.
// A twin that panics gives an error.
func RunParts(g *dag.Graph, id dag.TaskID, m dag.Memory, lo, hi, count int) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = g.Errorf(id, "its Go twin panicked: %v", r)
		}
	}()
	t := g.Task(id)
	switch t.Kind() {
	case dag.CopyTask:
		copy(m.From(t.Copy.Dst)[:t.Copy.Bytes], m.From(t.Copy.Src))
	case dag.MemsetTask:
		Set(m.From(t.Memset.Dst)[:t.Memset.Bytes], t.Memset.Value)
	default:
		b := dag.Block{Count: count, Threads: t.Threads, Args: t.Args, Memory: m}
		for b.Index = lo; b.Index < hi; b.Index++ {
			if t.Nested != nil {
				if b.Inner = innerLength(t.Nested, m, b.Index); b.Inner == 0 {
					continue
				}
			}
			t.Body.Twin(&b)
		}
	}
	return nil
}

func innerLength(n *dag.Nested, m dag.Memory, item int) int {
	if n.Lengths == nil {
		return n.Inner
	}
	return int(dag.View[uint32](m.From(*n.Lengths))[item])
}

// CheckTwins returns an error that names the first task that cannot run on the host.
func CheckTwins(g *dag.Graph) error {
	for id := range dag.TaskID(g.Len()) {
		switch t := g.Task(id); {
		case t.Kind() == dag.KernelTask:
			return fmt.Errorf("task %q is a CUDA kernel, which only a GPU runs", g.Name(id))
		case t.Kind() == dag.SyntheticTask || t.Kind() == dag.BodyTask && t.Body.Twin == nil:
			return fmt.Errorf("task %q has no Go twin", g.Name(id))
		}
	}
	return nil
}

// Set fills data with value.
func Set(data []byte, value byte) {
	if len(data) == 0 {
		return
	}
	data[0] = value
	for n := 1; n < len(data); n *= 2 {
		copy(data[n:], data[:n])
	}
}
