package native

import (
	"encoding/base64"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagfile/internal/fill"
	"github.com/dagbench/dagbench/dagfile/internal/npy"
	"github.com/dagbench/dagbench/dagfile/internal/parsed"
	"github.com/dagbench/dagbench/internal/textfile"
)

var defaultTolerances = map[dag.Type]float64{dag.Float32: 1e-4, dag.Float64: 1e-10}

func (r *reader) buffer(name string, definition value) {
	o := r.object(definition, "type", "length", "shape", "space", "init", "output", "tolerance", "concurrent")
	b := dag.Buffer{Name: name, Output: r.boolean(o.get("output")), Concurrent: r.boolean(o.get("concurrent"))}
	var err error
	b.Type, err = textfile.Choice("type", r.text(r.require(o, "type")), dag.Uint8, dag.Int32, dag.Uint32, dag.Float32, dag.Float64)
	r.check(o.get("type"), err)
	if v := o.get("space"); v.present() {
		b.Space, err = parsed.Space(r.text(v))
		r.check(v, err)
	}
	r.extent(&b, r.atMostOne(o, "length", "shape"))
	r.contents(&b, o.get("init"))
	if b.Len == 0 {
		r.failf(o.value, `%s needs a "length" or a "shape"`, o.what)
	}
	if v := o.get("tolerance"); v.present() {
		if b.Tolerance = r.float(v, 64); !(b.Tolerance >= 0 && b.Tolerance < 1) {
			r.failf(v, "tolerance must be at least 0 and below 1, not %v", b.Tolerance)
		}
	} else if b.Output && fill.IsFloat(b.Type) {
		b.Tolerance = defaultTolerances[b.Type]
		r.Notef("%v outputs without a tolerance are verified to a relative L2 error of %g", b.Type, b.Tolerance)
	}
	r.bufferIDs[b.Name], r.hasOutput = r.AddBuffer(b), r.hasOutput || b.Output
}

func (r *reader) extent(b *dag.Buffer, v value) {
	limit := dag.MaxBufferBytes / b.Type.Size()
	if v.what != "shape" {
		b.Len = r.integer(v, 1, limit)
		return
	}
	b.Len, b.Shape = 1, []int{}
	for _, side := range r.list(v, "a side of the shape") {
		n := r.integer(side, 1, limit/max(b.Len, 1))
		b.Len, b.Shape = b.Len*n, append(b.Shape, n)
	}
}

// contents sets b.Fill and, where the data implies it, a missing length.
func (r *reader) contents(b *dag.Buffer, v value) {
	switch {
	case !v.present() || r.Err != nil:
	case v.Kind == yaml.SequenceNode:
		r.setData(b, v, string(r.elements(b.Type, v, nil)))
	case v.Kind == yaml.MappingNode:
		r.describedContents(b, r.exactlyOne(r.object(v, "random", "file", "base64"), "random", "file", "base64"))
	case v.Value == "zeros":
		b.Fill = fill.Zeros
	case v.Value == "random":
		b.Fill = fill.Random(b, fill.DefaultRange(b.Type))
	default:
		v.what = `init, unless "zeros" or "random",`
		b.Fill = fill.Pattern(string(r.elements(b.Type, v, nil)))
	}
}

func (r *reader) describedContents(b *dag.Buffer, v value) {
	switch v.what {
	case "random":
		ends := r.list(v, "an end of the range")
		if len(ends) != 2 {
			r.failf(v, "random must be a range such as [-1, 1]")
			return
		}
		span := fill.Range{Lo: r.element(b.Type, ends[0]), Hi: r.element(b.Type, ends[1])}
		if !(span.Lo <= span.Hi) || textfile.NotFinite(span.Lo) || textfile.NotFinite(span.Hi) {
			r.failf(v, "the range from %v to %v is empty or not finite", span.Lo, span.Hi)
		}
		b.Fill = fill.Random(b, span)
	case "base64":
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(r.text(v)), ""))
		r.check(v, err)
		r.setData(b, v, string(data))
	case "file":
		path, a := loadFile(r, v, r.arrays, npy.Read)
		switch {
		case a.Type != b.Type:
			r.failf(v, "%s holds %v, and the buffer %v", path, a.Type, b.Type)
		case b.Len == 0:
			b.Shape = a.Shape
		case len(b.Shape) > 1 && len(a.Shape) > 1 && !slices.Equal(a.Shape, b.Shape):
			r.failf(v, "%s has shape %v, and the buffer %v", path, a.Shape, b.Shape)
		}
		r.setData(b, v, a.Data)
	}
}

func (r *reader) setData(b *dag.Buffer, v value, data string) {
	if b.Len == 0 {
		b.Len = len(data) / b.Type.Size()
	}
	if len(data) != b.Bytes() {
		r.failf(v, "init gives %v elements, and buffer %q holds %d", float64(len(data))/float64(b.Type.Size()), b.Name, b.Len)
	}
	b.Fill = fill.Pattern(data)
}

// elements appends a number, or nested lists of them, to data.
func (r *reader) elements(t dag.Type, v value, data []byte) []byte {
	if v.Kind == yaml.SequenceNode {
		for _, item := range r.list(v, "an element") {
			data = r.elements(t, item, data)
		}
		return data
	}
	data = append(data, make([]byte, t.Size())...)
	fill.SetElement(t, data, len(data)/t.Size()-1, r.element(t, v))
	return data
}

func (r *reader) element(t dag.Type, v value) float64 {
	if fill.IsFloat(t) {
		return r.float(v, 8*t.Size())
	}
	span := fill.DefaultRange(t)
	return float64(r.integer(v, int(span.Lo), int(span.Hi)))
}
