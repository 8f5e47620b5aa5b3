package native

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagfile/internal/export"
	"github.com/dagbench/dagbench/dagfile/internal/fill"
	"github.com/dagbench/dagbench/internal/textfile"
)

const (
	exportSeed = 1
	// maxFilledBytes bounds a buffer that is filled to see what it holds.
	maxFilledBytes  = 1 << 30
	maxInlineValues = 64
)

// A describer turns the parts of a graph into the items of a native file.
type describer struct {
	Syntax
	g         *dag.Graph
	names     []string
	bodies    []*dag.Body
	bodyNames map[*dag.Body]string
	locals    map[dag.TaskID]dag.LocalEdge
	anchors   map[string]string // of the sources already written
}

func (d *describer) nameBodies() {
	uses := map[string]int{}
	for id := range dag.TaskID(d.g.Len()) {
		b := d.g.Task(id).Body
		if d.g.Task(id).Kind() != dag.BodyTask || d.bodyNames[b] != "" {
			continue
		}
		d.bodies, d.bodyNames[b] = append(d.bodies, b), b.Name
		if uses[b.Name]++; uses[b.Name] > 1 {
			d.bodyNames[b] += "-" + strconv.Itoa(uses[b.Name])
		}
	}
}

func (d *describer) buffer(i int) string {
	b := &d.g.Buffers()[i]
	m := d.mapping().set("type", d.text(b.Type.String())).
		setIf(b.Shape == nil, "length", strconv.Itoa(b.Len)).setIf(b.Shape != nil, "shape", list(b.Shape, strconv.Itoa)).
		setIf(b.Space != dag.Device, "space", d.text(b.Space.String())).setIf(b.Output, "output", "true").
		setIf(b.Tolerance != 0 || b.Output && fill.IsFloat(b.Type), "tolerance", d.float(b.Tolerance)).
		setIf(b.Concurrent, "concurrent", "true")
	if b.Fill != nil {
		m.set("init", d.contents(b))
	}
	return d.key(b.Name) + " " + m.String()
}

// contents picks the shortest form that gives the buffer's bytes exactly.
func (d *describer) contents(b *dag.Buffer) string {
	filled := func(write fill.Func, size int) []byte {
		data := make([]byte, (size+7)&^7)[:size] // aligned for every type
		write(exportSeed, data)
		return data
	}
	data, size := filled(b.Fill, b.Bytes()), b.Type.Size()
	constant := bytes.Equal(data[size:], data[:len(data)-size])
	if constant && bytes.Count(data[:size], []byte{0}) == size {
		return d.text("zeros")
	}
	// A few random bytes could match by chance, and then differ for other seeds.
	random, sample := fill.Random(b, fill.DefaultRange(b.Type)), 16
	if len(data) >= sample && bytes.HasPrefix(data, filled(random, sample)) && bytes.Equal(data, filled(random, len(data))) {
		return d.text("random")
	}
	values := make([]float64, min(b.Len, maxInlineValues))
	for i := range values {
		values[i] = fill.Element(b.Type, data, i)
	}
	number := func(v float64) string {
		if !fill.IsFloat(b.Type) {
			return strconv.Itoa(int(v))
		}
		return strconv.FormatFloat(v, 'g', -1, 8*size)
	}
	switch {
	case slices.ContainsFunc(values, textfile.NotFinite):
	case constant:
		return number(values[0])
	case len(values) == b.Len:
		return list(values, number)
	}
	return d.mapping().set("base64", d.text(base64.StdEncoding.EncodeToString(data))).String()
}

// literalText matches what a YAML literal block holds without indicators of indent or trailing lines.
var literalText = regexp.MustCompile(`^[!-~][\t\n -~\pL]*[!-~]\n?$`)

func (d *describer) body(i int) string {
	b := d.bodies[i]
	key, m := d.key(d.bodyNames[b]), d.mapping().setIf(d.bodyNames[b] != b.Name, "function", d.text(b.Name))
	if d.Syntax == JSON {
		return key + " " + m.set("source", d.text(b.Source)).String()
	}
	source := d.text(b.Source)
	if literalText.MatchString(b.Source) {
		lines, ended := strings.CutSuffix(b.Source, "\n")
		source = map[bool]string{true: "|", false: "|-"}[ended] + lineStart.ReplaceAllString("\n"+lines, "\n      $1")
	}
	if anchor, written := d.anchors[b.Source]; written {
		source = "*" + anchor
	} else if slices.ContainsFunc(d.bodies[i+1:], func(later *dag.Body) bool { return later.Source == b.Source }) {
		d.anchors[b.Source] = "source" + strconv.Itoa(len(d.anchors)+1)
		source = "&" + d.anchors[b.Source] + " " + source
	}
	return key + "\n    " + strings.Join(m.set("source", source).entries, "\n    ")
}

var lineStart = regexp.MustCompile(`\n(.)`)

func (d *describer) task(i int) string {
	id := dag.TaskID(i)
	t := d.g.Task(id)
	m := d.mapping().setIf(t.Name != "" || d.names[id] != d.g.Name(id), "name", d.taskName(id)).
		setIf(len(d.g.Preds(id)) > 0, "after", list(d.g.Preds(id), d.taskName))
	switch t.Kind() {
	case dag.CopyTask:
		m.set("copy", d.mapping().set("from", d.ref(t.Copy.Src)).set("to", d.ref(t.Copy.Dst)).setInt("bytes", t.Copy.Bytes, 0).String())
	case dag.MemsetTask:
		m.set("memset", d.mapping().set("to", d.ref(t.Memset.Dst)).
			setInt("value", int(t.Memset.Value), 0).setInt("bytes", t.Memset.Bytes, 0).String())
	case dag.BodyTask:
		d.call(m, id)
	case dag.SyntheticTask:
		m.setIf(t.Synthetic.Type != "", "synthetic", d.text(t.Synthetic.Type)).setInt("rounds", t.Synthetic.Rounds, 0)
	}
	if t.Kind() == dag.BodyTask || t.Kind() == dag.SyntheticTask {
		m.setInt("blocks", t.Blocks, 1).setInt("threads", t.Threads, dag.DefaultThreads).setInt("shared", t.Shared, 0)
	}
	return m.setIf(export.StatesCost(t), "cost", d.float(t.Cost)).setIf(t.Load != 0, "load", d.float(t.Load)).
		setIf(t.Marked, "marked", "true").setInt("submitter", t.Submitter, 0).String()
}

func (d *describer) call(m *mapping, id dag.TaskID) {
	t := d.g.Task(id)
	m.set("body", d.text(d.bodyNames[t.Body])).setIf(len(t.Args) > 0, "args", list(t.Args, d.arg))
	if n := t.Nested; n != nil {
		nested := d.mapping().setInt("items", n.Items, 0).setInt("inner", n.Inner, 0)
		if n.Lengths != nil {
			nested.set("lengths", d.ref(*n.Lengths))
		}
		m.set("nested", nested.String())
	}
	if t.Size != nil {
		m.set("device_size", d.ref(*t.Size))
	}
	if e, ok := d.locals[id]; ok {
		m.set("thread_local", d.mapping().set("from", d.taskName(e.From)).set("buffer", d.ref(e.Buffer.At(0))).String())
	}
}

func (d *describer) taskName(id dag.TaskID) string { return d.text(d.names[id]) }

var accessKeys = map[dag.Access]string{dag.Reads: "in", dag.Writes: "out", dag.Updates: "inout"}

func (d *describer) arg(a dag.Arg) string {
	if r, ok := a.Ref(); ok {
		b := &d.g.Buffers()[r.Buffer]
		return d.mapping().set(accessKeys[a.Access()], d.text(b.Name)).setInt("offset", r.Offset/b.Type.Size(), 0).String()
	}
	if a.Access() == dag.IntValue {
		return strconv.Itoa(a.Int())
	}
	// Many tools would rewrite a bare 2.0 as 2.
	return d.mapping().set("float", d.float(a.Float())).String()
}

func (d *describer) ref(r dag.Ref) string {
	b := &d.g.Buffers()[r.Buffer]
	if r.Offset == 0 {
		return d.text(b.Name)
	}
	m := d.mapping().set("buffer", d.text(b.Name))
	if r.Offset%b.Type.Size() != 0 {
		return m.setInt("byte_offset", r.Offset, 0).String()
	}
	return m.setInt("offset", r.Offset/b.Type.Size(), 0).String()
}
