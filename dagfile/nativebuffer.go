package dagfile

import (
	"encoding/base64"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dagbench/dagbench/dag"
)

var defaultTolerances = map[dag.Type]float64{dag.Float32: 1e-4, dag.Float64: 1e-10}

func (r *nativeReader) buffer(e entry) {
	o := r.object(named("buffer", e), "type", "length", "shape", "space", "init", "output", "tolerance", "concurrent")
	b := dag.Buffer{Name: e.key.Value, Output: r.boolean(o.get("output")), Concurrent: r.boolean(o.get("concurrent"))}
	var err error
	b.Type, err = parseType(r.text(r.require(o, "type")))
	r.check(o.get("type"), err)
	if v := o.get("space"); v.present() {
		b.Space, err = parseSpace(r.text(v))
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
	} else if b.Output && isFloat(b.Type) {
		b.Tolerance = defaultTolerances[b.Type]
		r.d.notef("%v outputs without a tolerance are verified to a relative L2 error of %g", b.Type, b.Tolerance)
	}
	r.buffers, r.bufferIDs[b.Name] = append(r.buffers, b), r.d.AddBuffer(b)
}

func (r *nativeReader) extent(b *dag.Buffer, v value) {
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
func (r *nativeReader) contents(b *dag.Buffer, v value) {
	switch {
	case !v.present() || r.err != nil:
	case v.Kind == yaml.SequenceNode:
		r.setData(b, v, r.elements(b.Type, v, nil))
	case v.Kind == yaml.MappingNode:
		r.describedContents(b, r.exactlyOne(r.object(v, "random", "file", "base64"), "random", "file", "base64"))
	case v.Value == "zeros":
		b.Fill = zeroFill
	case v.Value == "random":
		b.Fill = randomFill(b, defaultRange(b.Type))
	default:
		v.what = `init, unless "zeros" or "random",`
		b.Fill = patternFill(r.elements(b.Type, v, nil))
	}
}

func (r *nativeReader) describedContents(b *dag.Buffer, v value) {
	switch v.what {
	case "random":
		ends := r.list(v, "an end of the range")
		if len(ends) != 2 {
			r.failf(v, "random must be a range such as [-1, 1]")
			return
		}
		span := interval{r.element(b.Type, ends[0]), r.element(b.Type, ends[1])}
		if !(span.lo <= span.hi) || notFinite(span.lo) || notFinite(span.hi) {
			r.failf(v, "the range from %v to %v is empty or not finite", span.lo, span.hi)
		}
		b.Fill = randomFill(b, span)
	case "base64":
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(r.text(v)), ""))
		r.check(v, err)
		r.setData(b, v, data)
	case "file":
		path, a := loadFile(r, v, r.arrays, readNPY)
		switch {
		case a.elementType != b.Type:
			r.failf(v, "%s holds %v, and the buffer %v", path, a.elementType, b.Type)
		case b.Len == 0:
			b.Shape = a.shape
		case len(b.Shape) > 1 && len(a.shape) > 1 && !slices.Equal(a.shape, b.Shape):
			r.failf(v, "%s has shape %v, and the buffer %v", path, a.shape, b.Shape)
		}
		r.setData(b, v, a.data)
	}
}

func (r *nativeReader) setData(b *dag.Buffer, v value, data []byte) {
	if b.Len == 0 {
		b.Len = len(data) / b.Type.Size()
	}
	if len(data) != b.Bytes() {
		r.failf(v, "init gives %v elements, and buffer %q holds %d", float64(len(data))/float64(b.Type.Size()), b.Name, b.Len)
	}
	b.Fill = patternFill(data)
}

// elements appends a number, or nested lists of them, to data.
func (r *nativeReader) elements(t dag.Type, v value, data []byte) []byte {
	if v.Kind == yaml.SequenceNode {
		for _, item := range r.list(v, "an element") {
			data = r.elements(t, item, data)
		}
		return data
	}
	data = append(data, make([]byte, t.Size())...)
	setElement(t, data, len(data)/t.Size()-1, r.element(t, v))
	return data
}

func (r *nativeReader) element(t dag.Type, v value) float64 {
	if isFloat(t) {
		return r.float(v, 8*t.Size())
	}
	span := defaultRange(t)
	return float64(r.integer(v, int(span.lo), int(span.hi)))
}
