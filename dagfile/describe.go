package dagfile

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/dagbench/dagbench/dag"
)

const (
	exportSeed = 1
	// maxFilledBytes bounds a buffer that is filled to see what it holds.
	maxFilledBytes  = 1 << 30
	maxInlineValues = 64
)

// A describer turns a graph into the sections of a native file.
type describer struct {
	g         *dag.Graph
	names     []string
	bodies    []*dag.Body
	bodyNames map[*dag.Body]string
	locals    map[dag.TaskID]dag.LocalEdge
	sources   map[string]*yaml.Node
}

func describe(g *dag.Graph) ([]section, error) {
	names, err := exportNames(g)
	if err != nil {
		return nil, err
	}
	for _, b := range g.Buffers() {
		if b.Fill != nil && b.Bytes() > maxFilledBytes {
			return nil, fmt.Errorf("buffer %q has more initial data than the limit of %d MiB", b.Name, maxFilledBytes>>20)
		}
	}
	d := describer{
		g: g, names: names, bodyNames: map[*dag.Body]string{}, locals: map[dag.TaskID]dag.LocalEdge{},
		sources: map[string]*yaml.Node{},
	}
	d.nameBodies()
	for _, e := range g.LocalEdges() {
		d.locals[e.To] = e
	}
	return []section{
		{"notes", false, generate(len(g.Notes()), func(i int) *yaml.Node { return textNode(g.Notes()[i]) })},
		{"buffers", true, generate(len(g.Buffers()), d.buffer)},
		{"bodies", true, generate(len(d.bodies), d.body)},
		{"tasks", false, generate(g.Len(), d.task)},
	}, nil
}

func generate(n int, item func(int) *yaml.Node) iter.Seq[*yaml.Node] {
	return func(yield func(*yaml.Node) bool) {
		for i := range n {
			if !yield(item(i)) {
				return
			}
		}
	}
}

func (d *describer) nameBodies() {
	uses := map[string]int{}
	for id := range dag.TaskID(d.g.Len()) {
		b := d.g.Task(id).Body
		if b == nil || d.bodyNames[b] != "" {
			continue
		}
		d.bodies, d.bodyNames[b] = append(d.bodies, b), b.Name
		if uses[b.Name]++; uses[b.Name] > 1 {
			d.bodyNames[b] += "-" + strconv.Itoa(uses[b.Name])
		}
	}
}

func (d *describer) buffer(i int) *yaml.Node {
	b := &d.g.Buffers()[i]
	m := newMapping().set("type", textNode(b.Type.String()))
	if b.Shape == nil {
		m.setInt("length", b.Len, 0)
	} else {
		m.set("shape", listNode(b.Shape, intNode))
	}
	if b.Space != dag.Device {
		m.set("space", textNode(b.Space.String()))
	}
	m.setFlag("output", b.Output)
	if b.Tolerance != 0 || b.Output && isFloat(b.Type) {
		m.set("tolerance", floatNode(b.Tolerance))
	}
	m.setFlag("concurrent", b.Concurrent)
	if b.Fill != nil {
		m.set("init", describeContents(b))
	}
	return newMapping().set(b.Name, m.Node).block()
}

// describeContents picks the shortest form that gives the buffer's bytes exactly.
func describeContents(b *dag.Buffer) *yaml.Node {
	filled := func(fill filler, size int) []byte {
		data := make([]byte, (size+7)&^7)[:size] // aligned for every type
		fill(exportSeed, data)
		return data
	}
	data, size := filled(b.Fill, b.Bytes()), b.Type.Size()
	constant := bytes.Equal(data[size:], data[:len(data)-size])
	if constant && bytes.Count(data[:size], []byte{0}) == size {
		return textNode("zeros")
	}
	// A few random bytes could match by chance, and then differ for other seeds.
	random, sample := randomFill(b, defaultRange(b.Type)), 16
	if len(data) >= sample && bytes.HasPrefix(data, filled(random, sample)) && bytes.Equal(data, filled(random, len(data))) {
		return textNode("random")
	}
	values := make([]float64, min(b.Len, maxInlineValues))
	for i := range values {
		values[i] = element(b.Type, data, i)
	}
	number := func(v float64) *yaml.Node {
		if !isFloat(b.Type) {
			return intNode(int(v))
		}
		return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatFloat(v, 'g', -1, 8*size)}
	}
	switch {
	case slices.ContainsFunc(values, notFinite):
	case constant:
		return number(values[0])
	case len(values) == b.Len:
		return listNode(values, number)
	}
	return newMapping().set("base64", textNode(base64.StdEncoding.EncodeToString(data))).Node
}

// literalText matches what a YAML literal block holds without indicators of indent or trailing lines.
var literalText = regexp.MustCompile(`^[!-~][\t\n -~\pL]*[!-~]\n?$`)

func (d *describer) body(i int) *yaml.Node {
	b, m := d.bodies[i], newMapping()
	if d.bodyNames[b] != b.Name {
		m.set("function", textNode(b.Name))
	}
	source := d.sources[b.Source]
	if source != nil {
		source = &yaml.Node{Kind: yaml.AliasNode, Value: source.Anchor, Alias: source}
	} else {
		source = textNode(b.Source)
		d.sources[b.Source] = source
		if literalText.MatchString(b.Source) {
			source.Style = yaml.LiteralStyle
		}
		if slices.ContainsFunc(d.bodies[i+1:], func(later *dag.Body) bool { return later.Source == b.Source }) {
			source.Anchor = "source" + strconv.Itoa(len(d.sources))
		}
	}
	return newMapping().set(d.bodyNames[b], m.set("source", source).block()).block()
}

func (d *describer) task(i int) *yaml.Node {
	id, m := dag.TaskID(i), newMapping()
	t := d.g.Task(id)
	if t.Name != "" || d.names[id] != d.g.Name(id) {
		m.set("name", d.taskName(id))
	}
	if preds := d.g.Preds(id); len(preds) > 0 {
		m.set("after", listNode(preds, d.taskName))
	}
	switch {
	case t.Copy != nil:
		m.set("copy", newMapping().set("from", d.ref(t.Copy.Src)).set("to", d.ref(t.Copy.Dst)).setInt("bytes", t.Copy.Bytes, 0).Node)
	case t.Memset != nil:
		m.set("memset", newMapping().set("to", d.ref(t.Memset.Dst)).
			setInt("value", int(t.Memset.Value), 0).setInt("bytes", t.Memset.Bytes, 0).Node)
	case t.Body != nil:
		d.call(m, id)
	default:
		if t.Synthetic.Type != "" {
			m.set("synthetic", textNode(t.Synthetic.Type))
		}
		m.setInt("rounds", t.Synthetic.Rounds, 0)
	}
	if t.Body != nil || t.Synthetic != nil {
		m.setInt("blocks", t.Blocks, 1).setInt("threads", t.Threads, dag.DefaultThreads).setInt("shared", t.Shared, 0)
	}
	if statesCost(t) {
		m.set("cost", floatNode(t.Cost))
	}
	if t.Load != 0 {
		m.set("load", floatNode(t.Load))
	}
	return m.setFlag("marked", t.Marked).setInt("submitter", t.Submitter, 0).Node
}

func (d *describer) call(m mapping, id dag.TaskID) {
	t := d.g.Task(id)
	m.set("body", textNode(d.bodyNames[t.Body]))
	if len(t.Args) > 0 {
		m.set("args", listNode(t.Args, d.arg))
	}
	if n := t.Nested; n != nil {
		nested := newMapping().setInt("items", n.Items, 0).setInt("inner", n.Inner, 0)
		if n.Lengths != nil {
			nested.set("lengths", d.ref(*n.Lengths))
		}
		m.set("nested", nested.Node)
	}
	if t.Size != nil {
		m.set("device_size", d.ref(*t.Size))
	}
	if e, ok := d.locals[id]; ok {
		m.set("thread_local", newMapping().set("from", d.taskName(e.From)).set("buffer", d.ref(e.Buffer.At(0))).Node)
	}
}

func (d *describer) taskName(id dag.TaskID) *yaml.Node { return textNode(d.names[id]) }

var accessKeys = map[dag.Access]string{dag.Reads: "in", dag.Writes: "out", dag.Updates: "inout"}

func (d *describer) arg(a dag.Arg) *yaml.Node {
	if r, ok := a.Ref(); ok {
		b := &d.g.Buffers()[r.Buffer]
		return newMapping().set(accessKeys[a.Access()], textNode(b.Name)).setInt("offset", r.Offset/b.Type.Size(), 0).Node
	}
	if a.Access() == dag.IntValue {
		return intNode(a.Int())
	}
	// Many tools would rewrite a bare 2.0 as 2.
	return newMapping().set("float", floatNode(a.Float())).Node
}

func (d *describer) ref(r dag.Ref) *yaml.Node {
	b := &d.g.Buffers()[r.Buffer]
	if r.Offset == 0 {
		return textNode(b.Name)
	}
	m := newMapping().set("buffer", textNode(b.Name))
	if r.Offset%b.Type.Size() != 0 {
		return m.setInt("byte_offset", r.Offset, 0).Node
	}
	return m.setInt("offset", r.Offset/b.Type.Size(), 0).Node
}
