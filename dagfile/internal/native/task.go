package native

import (
	"cmp"
	"iter"
	"math"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagfile/internal/parsed"
)

var taskKeys = []string{
	"name", "after", "cost", "load", "marked", "submitter",
	"body", "args", "nested", "device_size", "thread_local",
	"synthetic", "rounds", "blocks", "threads", "shared", "copy", "memset",
}

// tasks goes through the list twice, since a task may follow one further down.
func (r *reader) tasks(count int, list iter.Seq[value]) {
	if !r.Reserve(count, 0) {
		return
	}
	edges := 0
	for v := range list {
		o := r.object(v, taskKeys...)
		if r.Add(r.task(o)); r.Err != nil {
			return
		}
		if after := o.get("after"); after.present() {
			edges += max(len(after.Content), 1)
		}
	}
	r.Index()
	r.Reserve(0, edges)
	var id dag.TaskID
	for v := range list {
		r.edges(id, r.object(v, taskKeys...))
		id++
	}
	if len(r.bodies) > 0 && !r.hasOutput {
		r.Notef(`warning: no buffer has "output: true", so what the bodies compute is not verified`)
	}
}

func (r *reader) task(o object) (dag.Task, parsed.Origin) {
	t := dag.Task{
		Name:      r.text(o.get("name")),
		Blocks:    r.integer(o.get("blocks"), 1, math.MaxInt32),
		Threads:   r.integer(o.get("threads"), 1, dag.MaxThreads),
		Shared:    r.integer(o.get("shared"), 0, math.MaxInt32),
		Load:      r.float(o.get("load"), 64),
		Marked:    r.boolean(o.get("marked")),
		Submitter: r.integer(o.get("submitter"), 0, math.MaxInt),
	}
	from := parsed.Origin{At: o.place(), Costed: o.get("cost").present() || o.get("rounds").present()}
	if v := o.get("cost"); v.present() {
		var err error
		t.Cost, err = parsed.Cost(plainFloat(r.text(v)), 1)
		r.check(v, err)
	}
	switch v := r.atMostOne(o, "body", "copy", "memset", "synthetic"); v.what {
	case "body":
		r.refuse(o, "a task with a body", "rounds")
		from.Kernel = r.text(v)
		r.call(&t, o)
	case "copy":
		r.refuse(o, "a copy", "args", "nested", "device_size", "rounds", "blocks", "threads", "shared")
		c := r.object(v, "from", "to", "bytes")
		t.Copy = &dag.Copy{Src: r.ref(r.require(c, "from")), Dst: r.ref(r.require(c, "to"))}
		t.Copy.Bytes = r.byteCount(c, t.Copy.Src)
	case "memset":
		r.refuse(o, "a memset", "args", "nested", "device_size", "rounds", "blocks", "threads", "shared")
		m := r.object(v, "to", "value", "bytes")
		t.Memset = &dag.Memset{Dst: r.ref(r.require(m, "to")), Value: byte(r.integer(m.get("value"), 0, math.MaxUint8))}
		t.Memset.Bytes = r.byteCount(m, t.Memset.Dst)
	default:
		r.refuse(o, `a task without a "body"`, "args", "nested", "device_size")
		t.Synthetic = parsed.Synthetic(r.text(v), r.integer(o.get("rounds"), 0, math.MaxInt))
	}
	return t, from
}

func (r *reader) refuse(o object, kind string, keys ...string) {
	for _, key := range keys {
		if v := o.get(key); v.present() {
			r.failf(v, "%s takes no %q", kind, key)
		}
	}
}

// call reads what only a task with a body has.
func (r *reader) call(t *dag.Task, o object) {
	t.Body = lookUp(r, "body", o.get("body"), r.bodies)
	for _, v := range r.list(o.get("args"), "an argument") {
		t.Args = append(t.Args, r.arg(v))
	}
	if v := o.get("device_size"); v.present() {
		t.Size = new(r.ref(v))
	}
	if v := o.get("nested"); v.present() {
		n := r.object(v, "items", "inner", "lengths")
		t.Nested = &dag.Nested{Items: r.integer(r.require(n, "items"), 1, math.MaxInt32)}
		if v := r.exactlyOne(n, "inner", "lengths"); v.what == "lengths" {
			t.Nested.Lengths = new(r.ref(v))
		} else {
			t.Nested.Inner = r.integer(v, 1, math.MaxInt32)
		}
	}
}

var pointerArgs = map[string]func(dag.Ref) dag.Arg{"in": dag.In, "out": dag.Out, "inout": dag.InOut}

func (r *reader) arg(v value) dag.Arg {
	if v.is(yaml.ScalarNode) {
		if _, isBuffer := r.bufferIDs[v.Value]; isBuffer && strings.Trim(v.Value, "+-.0123456789") != "" {
			r.failf(v, `say how the task uses buffer %q: under "in", "out" or "inout", as in {in: x}`, v.Value)
		}
		if strings.ContainsAny(v.Value, "xX") || !strings.ContainsAny(v.Value, ".eEnN") {
			return dag.Int(r.integer(v, math.MinInt, math.MaxInt))
		}
		return dag.Float(r.float(v, 64))
	}
	o := r.object(v, "in", "out", "inout", "offset", "float")
	v = r.exactlyOne(o, "in", "out", "inout", "float")
	if pointer := pointerArgs[v.what]; pointer != nil {
		return pointer(r.offsetRef(v, o.get("offset")))
	}
	r.refuse(o, "a number", "offset")
	return dag.Float(r.float(v, 64))
}

// ref reads a place in a buffer: its name alone, or with an offset.
func (r *reader) ref(v value) dag.Ref {
	if !v.is(yaml.MappingNode) {
		return r.offsetRef(v, value{})
	}
	o := r.object(v, "buffer", "offset", "byte_offset")
	return r.offsetRef(r.require(o, "buffer"), r.atMostOne(o, "offset", "byte_offset"))
}

func (r *reader) offsetRef(buffer, offset value) dag.Ref {
	id := lookUp(r, "buffer", buffer, r.bufferIDs)
	if r.Err != nil {
		return dag.Ref{}
	}
	b := r.Buffer(id)
	if offset.what == "byte_offset" {
		return id.At(r.integer(offset, 0, b.Bytes()-1))
	}
	return id.At(r.integer(offset, 0, b.Len-1) * b.Type.Size())
}

// byteCount defaults to the rest of the buffer.
func (r *reader) byteCount(o object, start dag.Ref) int {
	if r.Err != nil {
		return 0
	}
	return cmp.Or(r.integer(o.get("bytes"), 1, dag.MaxBufferBytes), r.Buffer(start.Buffer).Bytes()-start.Offset)
}

func (r *reader) edges(id dag.TaskID, o object) {
	for _, v := range r.list(o.get("after"), `a name under "after"`) {
		r.follow(id, v)
	}
	if v := o.get("thread_local"); v.present() {
		local := r.object(v, "from", "buffer")
		r.AddLocalEdge(dag.LocalEdge{
			From:   r.follow(id, r.require(local, "from")),
			To:     id,
			Buffer: lookUp(r, "buffer", r.require(local, "buffer"), r.bufferIDs),
		})
	}
}

// follow adds an edge to id from the task that v names, and returns that task.
func (r *reader) follow(id dag.TaskID, v value) dag.TaskID {
	from := r.Find(r.text(v), v.place())
	r.Link(from, id, v.place())
	return from
}
