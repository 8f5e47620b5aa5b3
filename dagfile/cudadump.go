package dagfile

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

// isCUDADump needs the labels too, since an exported dump keeps the names.
func isCUDADump(g *dotGraph) bool {
	return slices.ContainsFunc(g.nodes, func(n dotNode) bool {
		return dumpNodeName.MatchString(n.text) && dumpLabel.MatchString(n.dumpText())
	})
}

func (n *dotNode) dumpText() string { return dumpUnescaper.Replace(n.attrs[attrLabel].text) }

type dumpReader struct {
	d *draft
	// gaps counts the nodes that each note is about.
	gaps map[string]int
	// launches holds the child graphs of each node that has any.
	launches map[dag.TaskID][]string
}

func readCUDADump(d *draft, g *dotGraph) error {
	r := dumpReader{d, map[string]int{}, map[dag.TaskID][]string{}}
	for i := range g.nodes {
		n := &g.nodes[i]
		t, o, err := r.task(n)
		if err != nil {
			return line(cmp.Or(n.attrs[attrLabel].line, n.line)).errorf("node %q: %w", n.text, err)
		}
		t.Name, o.at = n.text, line(n.line)
		if _, err := d.add(t, o); err != nil {
			return err
		}
	}
	d.notef("a CUDA graph dump has no code: synthetic work stands in for its kernels, and each copy has buffers of its own")
	for _, gap := range slices.Sorted(maps.Keys(r.gaps)) {
		d.notef("%s (%s)", gap, count(r.gaps[gap], "node"))
	}
	if err := r.spliceChildren(g); err != nil {
		return err
	}
	return g.link(d)
}

func (r *dumpReader) task(n *dotNode) (t dag.Task, o origin, err error) {
	m := dumpLabel.FindStringSubmatch(n.dumpText())
	if m == nil || !dumpNodeName.MatchString(n.text) {
		return t, o, errors.New("unknown task: it lacks the name and label that nodes of a CUDA graph dump have")
	}
	head, details := strings.TrimSpace(m[1]), m[2]
	switch {
	case head == "MEMCPY":
		t, err = r.copy(n.text, details)
	case head == "MEMSET":
		t, err = r.memset(n.text, details)
	case head == "KERNEL":
		t, o.kernel, err = r.kernel(details)
	case dumpNodeType.MatchString(head):
		if children := dumpChild.FindAllString(head+" "+details, -1); children != nil {
			r.launches[r.d.len()] = children
		}
		t = r.empty(dumpChild.ReplaceAllString(dumpNodeType.FindString(head), "GRAPH"))
	default:
		t, o.kernel, err = r.kernel(head + details)
	}
	o.costed = o.kernel == ""
	return t, o, err
}

// empty keeps the place in the graph of a node that does no work on the device.
func (r *dumpReader) empty(nodeType string) dag.Task {
	r.gaps[nodeType+" nodes become empty tasks"]++
	return dag.Task{Synthetic: &dag.Synthetic{}, Threads: dag.WarpSize}
}

func (r *dumpReader) kernel(text string) (t dag.Task, name string, err error) {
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
	t.Blocks, blocksErr = product("the number of blocks", dimensions(m[2]), math.MaxInt32)
	t.Threads, threadsErr = product("the number of threads", dimensions(m[3]), dag.MaxThreads)
	t.Shared, sharedErr = parseInt("shared memory", cmp.Or(m[4], "0"), 0, math.MaxInt32)
	return t, cmp.Or(strings.TrimSpace(m[1]), "KERNEL"), cmp.Or(blocksErr, threadsErr, sharedErr)
}

func (r *dumpReader) copy(name, text string) (dag.Task, error) {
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
	return dag.Task{Copy: r.d.standInCopy(name, space(m[1]), space(m[2]), bytes)}, err
}

func (r *dumpReader) memset(name, text string) (dag.Task, error) {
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
	pattern, valueErr := parseInt("the value", value, math.MinInt32, math.MaxUint32)
	bytes, err := r.size(extent)
	return dag.Task{Memset: r.d.standInMemset(name, byte(pattern), bytes)}, cmp.Or(valueErr, err)
}

func (r *dumpReader) size(extent []string) (int, error) {
	if len(extent) == 0 {
		r.gaps["a size of "+strconv.Itoa(assumedBytes)+" bytes is assumed; a verbose dump has the sizes"]++
		return assumedBytes, nil
	}
	return product("the size in bytes", extent, dag.MaxBufferBytes)
}

// spliceChildren runs each child graph once, between the node that launches it
// and that node's successors. A dump draws it apart, without those edges.
func (r *dumpReader) spliceChildren(g *dotGraph) error {
	if len(r.launches) == 0 {
		return nil
	}
	r.d.notef("each child graph, conditional or not, runs once in place")
	succs, hasPreds := make([][]dag.TaskID, len(g.nodes)), make([]bool, len(g.nodes))
	for _, b := range g.bundles {
		for _, from := range b.from {
			succs[from] = append(succs[from], b.to...)
		}
		for _, to := range b.to {
			hasPreds[to] = true
		}
	}
	members := map[string][]dag.TaskID{}
	graphOf := func(id dag.TaskID) string { return dumpNodeName.FindStringSubmatch(g.nodes[id].text)[1] }
	for id := range r.d.len() {
		members[graphOf(id)] = append(members[graphOf(id)], id)
	}
	// A graph comes before its children, so a sink inherits its successors before it passes them on.
	launcher := map[string]dag.TaskID{}
	for _, id := range slices.Sorted(maps.Keys(r.launches)) {
		at := g.nodes[id].line
		for _, child := range r.launches[id] {
			first, launched := launcher[child]
			if child == graphOf(id) || launched && first == id {
				continue
			}
			if launched || len(members[child]) > 0 && members[child][0] < id {
				return line(at).errorf("%s must be launched by only one node, and drawn after it", child)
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
			if err := cmp.Or(g.connect(bundle{[]dag.TaskID{id}, sources, at}), g.connect(bundle{sinks, succs[id], at})); err != nil {
				return err
			}
		}
	}
	return nil
}
