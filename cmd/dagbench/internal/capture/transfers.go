package capture

import (
	"bytes"
	"slices"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/recording"
)

// This file adds the tasks of copies and memsets. The host's side of each upload and download gets a buffer of its own,
// since the program may reuse that memory. A transfer whose rows have gaps on the device becomes a kernel, with a dense
// staging buffer between that and the host.

func (d *draft) addCopy(e *event) error {
	switch {
	case len(d.openLoops) > 0 && (e.From.onHost() || e.To.onHost()):
		return refuseFrom(e, "it launches a CUDA graph with a copy to or from the host in a conditional node")
	case e.From.onHost():
		return d.addUpload(e)
	case e.To.onHost():
		return d.addDownload(e)
	}
	onDevice := d.history.referents[e]
	from := d.rowsOf(e, e.From, onDevice[0])
	to := d.rowsOf(e, e.To, onDevice[1])
	if e.From.hasGaps() || e.To.hasGaps() {
		return d.addCopyOfRows(e, "copy", to, from)
	}
	d.taskOf[e] = d.issue(e, recording.Task{Name: "copy", Copy: &recording.Copy{From: from.Place, To: to.Place, Bytes: e.Bytes}})
	return nil
}

// rowsOf returns one end of a transfer, which is in an allocation.
func (d *draft) rowsOf(e *event, l location, r referent) rows {
	size := boxOf(e)
	end := size.dense(recording.Place{})
	if l.hasGaps() {
		end = rows{pitch: l.Pitch, slice: l.Slice}
	}
	end.Place = d.place(r, size.span(end))
	return end
}

func (d *draft) addCopyOfRows(e *event, name string, to, from rows) error {
	l, err := d.copyRows(to, from, boxOf(e))
	if err != nil {
		return refuseFrom(e, "%w", err)
	}
	d.note("2D and 3D copies and memsets run as kernels, so they may take another time than in the program")
	d.issue(e, recording.Task{Name: name + "_rows", Launch: l})
	return nil
}

func (d *draft) addStagingBuffer(e *event, other recording.Place) recording.Place {
	return d.addBuffer("rows_of_"+d.shortName(other.Buffer), recording.Buffer{
		About: "scratch space for a 2D or 3D copy", Bytes: e.Bytes, Space: dag.Device.String(),
	})
}

// hostSide returns the buffer for the host's side of a copy, without its contents.
func hostSide(e *event, host location, about string) recording.Buffer {
	b := recording.Buffer{About: about, Bytes: e.Bytes, Space: dag.Pageable.String()}
	if host.Pinned {
		b.Space = dag.Pinned.String()
	}
	return b
}

// addSentBuffer adds the host's side of an upload to the buffer or variable with that name.
func (d *draft) addSentBuffer(e *event, destination string, contents []byte) recording.Place {
	b := hostSide(e, e.From, "what the host sends to "+destination)
	b.Initial = recording.DataOf(contents)
	sent := d.addBuffer("sent_to_"+destination, b)
	d.uploads[e] = sent.Buffer
	return sent
}

func (d *draft) addUpload(e *event) error {
	contents, err := d.log.readFile(e.From.File)
	if err != nil {
		return err
	}
	if e.To.Address != 0 {
		return d.addCopyToVariable(e, contents)
	}
	if e.Stream.Kind == kindHost {
		d.note("the host wrote to managed or mapped memory within the region; those bytes are uploaded as recorded")
	}

	to := d.rowsOf(e, e.To, d.history.referents[e][0])
	c := &recording.Copy{From: d.addSentBuffer(e, d.shortName(to.Buffer), contents), To: to.Place, Bytes: e.Bytes}
	if e.To.hasGaps() {
		c.To = d.addStagingBuffer(e, to.Place)
	}
	task := d.issue(e, recording.Task{Name: "upload", Copy: c})
	if err := d.addUploadedPointers(e, c.To); err != nil {
		return err
	}
	if e.To.hasGaps() {
		return d.addCopyOfRows(e, "upload", to, boxOf(e).dense(c.To))
	}
	d.taskOf[e] = task
	return nil
}

func (d *draft) addDownload(e *event) error {
	contents, err := d.log.readFile(e.To.File)
	if err != nil {
		return err
	}
	c := &recording.Copy{Bytes: e.Bytes}
	source := kernels.ShortName(e.From.Symbol)
	if e.From.Symbol != "" {
		c.Variable = &recording.VariablePlace{Module: e.From.Module - 1, Symbol: e.From.Symbol, Offset: e.From.Offset}
	} else {
		from := d.rowsOf(e, e.From, d.history.referents[e][0])
		source = d.shortName(from.Buffer)
		c.From = from.Place
		if e.From.hasGaps() {
			c.From = d.addStagingBuffer(e, from.Place)
			if err := d.addCopyOfRows(e, "download", boxOf(e).dense(c.From), from); err != nil {
				return err
			}
		}
	}

	b := hostSide(e, e.To, "what the host receives from "+source)
	b.Final = recording.DataOf(contents)
	c.To = d.addBuffer("received_from_"+source, b)
	task := d.issue(e, recording.Task{Name: "download", Copy: c})
	if !e.From.hasGaps() && c.Variable == nil {
		d.taskOf[e] = task
	}
	// A copy to pageable memory has ended when its call returns, even if the call is asynchronous.
	if !e.To.Pinned && e.Stream.Kind != kindNode {
		d.addHostWait(e.Stream, 0)
	}
	return nil
}

// addMemset adds a memset if all bytes of the pattern are equal. A memset task can repeat only one byte, so any other
// pattern becomes a copy from a new buffer.
func (d *draft) addMemset(e *event) error {
	repeated := func(length int) []byte { return bytes.Repeat(e.Pattern, length/len(e.Pattern)) }
	if e.To.Address != 0 {
		return d.addCopyToVariable(e, repeated(e.Bytes))
	}
	to := d.rowsOf(e, e.To, d.history.referents[e][0])
	addPattern := func(length int) recording.Place {
		return d.addBuffer("pattern_for_"+d.shortName(to.Buffer), recording.Buffer{
			About: "the pattern of a memset", Bytes: length, Space: dag.Device.String(), Initial: recording.DataOf(repeated(length)),
		})
	}

	t := recording.Task{Name: "memset"}
	switch {
	case e.To.hasGaps():
		// Every row is copied from the same one.
		return d.addCopyOfRows(e, "memset", to, rows{Place: addPattern(boxOf(e).width)})
	case bytes.Count(e.Pattern, e.Pattern[:1]) == len(e.Pattern):
		t.Memset = &recording.Memset{To: to.Place, Bytes: e.Bytes, Value: e.Pattern[0]}
	default:
		t.Copy = &recording.Copy{From: addPattern(e.Bytes), To: to.Place, Bytes: e.Bytes}
	}
	d.taskOf[e] = d.issue(e, t)
	return nil
}

// addCopyToVariable adds a write by the host to device memory that is in no allocation. It needs no task unless that is
// a variable of a module that the region uses.
func (d *draft) addCopyToVariable(e *event, contents []byte) error {
	to, isSaved := d.history.variableAt(e)
	if to == nil {
		return nil
	}
	name := kernels.ShortName(to.Symbol)
	touchesPointer := slices.ContainsFunc(d.history.stored, func(s storedAddress) bool {
		v := s.variable
		return v != nil && (s.upload == e ||
			v.Module == to.Module && v.Symbol == to.Symbol && v.Offset < to.Offset+e.Bytes && to.Offset < v.Offset+pointerBytes)
	})
	// A write before the module's first launch is part of the variable's initial value. Each run must repeat it only if
	// something may undo it, or if the next step sends another value.
	isSetAgain := func(later *event) bool {
		other, isLater := d.history.variableAt(later)
		return isLater && other.Module == to.Module && other.Symbol == to.Symbol
	}
	mustRepeat := func() bool {
		return d.step != nil || d.modules[to.Module].mayChange(to.Symbol) || slices.ContainsFunc(d.log.tasks(), isSetAgain)
	}
	switch {
	case len(d.openLoops) > 0:
		return refuseFrom(e, "it launches a CUDA graph with a memset of variable %s in a conditional node", name)
	case !isSaved && (touchesPointer || !mustRepeat()):
		return nil
	case touchesPointer:
		return refuseFrom(e, "the host changes a pointer in variable %s after a kernel of its module has run", name)
	case e.To.hasGaps():
		return refuseFrom(e, "it makes a 2D or 3D copy or memset of variable %s", name)
	}
	c := &recording.Copy{From: d.addSentBuffer(e, name, contents), Variable: to, ToVariable: true, Bytes: e.Bytes}
	d.issue(e, recording.Task{Name: "upload", Copy: c})
	return nil
}
