// Package cudadump reads what cudaGraphDebugDotPrint writes.
package cudadump

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagfile/internal/dot"
	"github.com/dagbench/dagbench/dagfile/internal/parsed"
	"github.com/dagbench/dagbench/internal/textfile"
)

// What cudaGraphDebugDotPrint writes. A verbose label is a record such as
//
//	{KERNEL | {ID | 1 (topoId: 2) | name\<\<\<\{16,8\},64,0\>\>\>} | ...}
//
// and a brief one is the node's number and then, on lines of their own, a
// kernel's name, or a type and its details such as MEMCPY and (HtoD,4096).
var (
	dumpNodeName = regexp.MustCompile(`^(graph_\d+)_node_\d+$`)
	dumpLabel    = regexp.MustCompile(`^\s*(?:\{|\d+(?: \(topoId: \d+\))?\s*\n)\s*([^|\n}]*)\s*((?s).*)`)
	dumpNodeType = regexp.MustCompile(`^(EMPTY|HOST|GRAPH|CONDITIONAL|MEM_(ALLOC|FREE)|(EVENT|WAIT|EXT|BATCH)_[A-Z_]+|graph_\d+)\b`)
	dumpKernel   = regexp.MustCompile(`([^|\n]*?)\s*(?:<<<(\{[\d, ]+\}|\d+), *(\{[\d, ]+\}|\d+)(?:, *(\d+))?>>>)`)
	dumpKernelID = regexp.MustCompile(`\{ID *\|[^|]*\| *([^|}]*)`)
	dumpCopyKind = regexp.MustCompile(`\b([HDAP])to([HDAP])\b(?: \(([^)]*)\)|, *(\d+))?`)
	dumpExtent   = regexp.MustCompile(`\{(?:Width|Height|Depth) *\| *(\d+)\}`)
	dumpMemset   = regexp.MustCompile(`\((\w+), *(\d+)\)`)
	dumpTable    = regexp.MustCompile(`\{([^{}]*elementSize[^{}]*)\}\s*\|\s*\{([^{}]*)\}`)
	dumpChild    = regexp.MustCompile(`\bgraph_\d+\b`)

	dumpUnescaper = strings.NewReplacer(`\n`, "\n", `\`, "")
)

// assumedBytes is the size of a copy or memset whose label gives none.
const assumedBytes = 4096

// Is reports whether a file is a dump. It needs the labels too, since an exported dump keeps the names.
func Is(f *dot.File) bool {
	return slices.ContainsFunc(f.Nodes, func(n *dot.Node) bool {
		return dumpNodeName.MatchString(n.Name) && dumpLabel.MatchString(dumpUnescaper.Replace(f.Label(n)))
	})
}

type reader struct {
	g *parsed.Graph
	// gaps counts the nodes that each note is about.
	gaps map[string]int
	// launches holds the child graphs of each node that has any.
	launches map[dag.TaskID][]string
}

func Read(g *parsed.Graph, f *dot.File) error {
	r := reader{g, map[string]int{}, map[dag.TaskID][]string{}}
	for _, n := range f.Nodes {
		t, o, err := r.task(n, f.Label(n))
		if err != nil {
			return textfile.Line(n.Line).Errorf("node %q: %w", n.Name, err)
		}
		t.Name, o.At = n.Name, textfile.Line(n.Line)
		if _, err := g.Add(t, o); err != nil {
			return err
		}
	}
	g.Notef("a CUDA graph dump has no code: synthetic work stands in for its kernels, and each copy has buffers of its own")
	for _, gap := range slices.Sorted(maps.Keys(r.gaps)) {
		g.Notef("%s (%s)", gap, textfile.Count(r.gaps[gap], "node"))
	}
	if err := r.spliceChildren(f); err != nil {
		return err
	}
	f.Link(g)
	return nil
}

func (r *reader) task(n *dot.Node, label string) (t dag.Task, o parsed.Origin, err error) {
	m := dumpLabel.FindStringSubmatch(dumpUnescaper.Replace(label))
	if m == nil || !dumpNodeName.MatchString(n.Name) {
		return t, o, errors.New("unknown task: it lacks the name and label that nodes of a CUDA graph dump have")
	}
	head, details := strings.TrimSpace(m[1]), m[2]
	switch {
	case head == "MEMCPY":
		t, err = r.copy(n.Name, details)
	case head == "MEMSET":
		t, err = r.memset(n.Name, details)
	case head == "KERNEL":
		t, o.Kernel, err = r.kernel(details)
	case dumpNodeType.MatchString(head):
		if children := dumpChild.FindAllString(head+" "+details, -1); children != nil {
			r.launches[r.g.Len()] = children
		}
		t = r.empty(dumpChild.ReplaceAllString(dumpNodeType.FindString(head), "GRAPH"))
	default:
		t, o.Kernel, err = r.kernel(head + details)
	}
	o.Costed = o.Kernel == ""
	return t, o, err
}

// empty keeps the place in the graph of a node that does no work on the device.
func (r *reader) empty(nodeType string) dag.Task {
	r.gaps[nodeType+" nodes become empty tasks"]++
	return dag.Task{Synthetic: &dag.Synthetic{}, Threads: dag.WarpSize}
}

func (r *reader) kernel(text string) (t dag.Task, name string, err error) {
	t.Synthetic = &dag.Synthetic{}
	m := dumpKernel.FindStringSubmatch(text)
	if m == nil {
		r.gaps[fmt.Sprintf("one block of %d threads is assumed; a verbose dump has the launch shapes", dag.DefaultThreads)]++
		if id := dumpKernelID.FindStringSubmatch(text); id != nil {
			text = id[1]
		}
		name, _, _ = strings.Cut(text, "\n")
		return t, cmp.Or(strings.TrimSpace(name), "KERNEL"), nil
	}
	dimensions := func(s string) []string { return strings.Split(strings.Trim(s, "{}"), ",") }
	var blocksErr, threadsErr, sharedErr error
	t.Blocks, blocksErr = textfile.Product("the number of blocks", dimensions(m[2]), math.MaxInt32)
	t.Threads, threadsErr = textfile.Product("the number of threads", dimensions(m[3]), dag.MaxThreads)
	t.Shared, sharedErr = textfile.Int("shared memory", cmp.Or(m[4], "0"), 0, math.MaxInt32)
	return t, cmp.Or(strings.TrimSpace(m[1]), "KERNEL"), cmp.Or(blocksErr, threadsErr, sharedErr)
}

func (r *reader) copy(name, text string) (dag.Task, error) {
	m := dumpCopyKind.FindStringSubmatch(text)
	if m == nil {
		r.gaps["a copy without a direction is assumed to stay on the device"]++
		m = make([]string, 5)
	}
	if m[1] == "H" && m[2] == "H" {
		return r.empty("host-to-host MEMCPY"), nil
	}
	space := func(end string) dag.Space {
		switch {
		case end != "H":
			return dag.Device
		case m[3] == "":
			r.gaps["host memory is assumed to be pinned; a verbose dump says whether it is"]++
		case !strings.Contains(m[3], "PINNED") || strings.Contains(m[3], "UNPINNED"):
			return dag.Pageable
		}
		return dag.Pinned
	}
	extent := strings.Fields(m[4])
	for _, side := range dumpExtent.FindAllStringSubmatch(text, 3) {
		extent = append(extent, side[1])
	}
	bytes, err := r.size(extent)
	return dag.Task{Copy: r.g.StandInCopy(name, space(m[1]), space(m[2]), bytes)}, err
}

func (r *reader) memset(name, text string) (dag.Task, error) {
	value, extent := "0", []string(nil)
	if m := dumpTable.FindStringSubmatch(text); m != nil {
		keys, values := strings.Split(m[1], "|"), strings.Split(m[2], "|")
		for i := range min(len(keys), len(values)) {
			switch strings.TrimSpace(keys[i]) {
			case "value":
				value = values[i]
			case "elementSize", "width", "height":
				extent = append(extent, values[i])
			}
		}
	} else if m := dumpMemset.FindStringSubmatch(text); m != nil {
		value, extent = m[1], m[2:]
	}
	// A wider pattern takes the same time to write as its low byte.
	pattern, valueErr := textfile.Int("the value", value, math.MinInt32, math.MaxUint32)
	bytes, err := r.size(extent)
	return dag.Task{Memset: r.g.StandInMemset(name, byte(pattern), bytes)}, cmp.Or(valueErr, err)
}

func (r *reader) size(extent []string) (int, error) {
	if len(extent) == 0 {
		r.gaps["a size of "+strconv.Itoa(assumedBytes)+" bytes is assumed; a verbose dump has the sizes"]++
		return assumedBytes, nil
	}
	return textfile.Product("the size in bytes", extent, dag.MaxBufferBytes)
}

// spliceChildren runs each child graph once, between the node that launches it
// and that node's successors. A dump draws it apart, without those edges.
func (r *reader) spliceChildren(f *dot.File) error {
	if len(r.launches) == 0 {
		return nil
	}
	r.g.Notef("each child graph, conditional or not, runs once in place")
	succs, hasPreds := make([][]dag.TaskID, len(f.Nodes)), make([]bool, len(f.Nodes))
	for _, e := range f.Edges {
		succs[e.From], hasPreds[e.To] = append(succs[e.From], e.To), true
	}
	members := map[string][]dag.TaskID{}
	graphOf := func(id dag.TaskID) string { return dumpNodeName.FindStringSubmatch(f.Nodes[id].Name)[1] }
	for id := range r.g.Len() {
		members[graphOf(id)] = append(members[graphOf(id)], id)
	}
	// A graph comes before its children, so a sink inherits its successors before it passes them on.
	launcher := map[string]dag.TaskID{}
	for _, id := range slices.Sorted(maps.Keys(r.launches)) {
		at := textfile.Line(f.Nodes[id].Line)
		for _, child := range r.launches[id] {
			first, launched := launcher[child]
			if child == graphOf(id) || launched && first == id {
				continue
			}
			if launched || len(members[child]) > 0 && members[child][0] < id {
				return at.Errorf("%s must be launched by only one node, and drawn after it", child)
			}
			launcher[child] = id
			var sources, sinks []dag.TaskID
			for _, m := range members[child] {
				if !hasPreds[m] {
					sources = append(sources, m)
				}
				if len(succs[m]) == 0 {
					sinks, succs[m] = append(sinks, m), succs[id]
				}
			}
			if err := cmp.Or(f.Connect([]dag.TaskID{id}, sources), f.Connect(sinks, succs[id])); err != nil {
				return at.Wrap(err)
			}
		}
	}
	return nil
}
