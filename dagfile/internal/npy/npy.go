// Package npy reads NumPy's arrays.
package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/sbinet/npyio/npy"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/textfile"
)

// An Array is the contents of a NumPy file.
type Array struct {
	Type  dag.Type
	Shape []int
	Data  []byte
}

var types = map[string]dag.Type{"|u1": dag.Uint8, "<i4": dag.Int32, "<u4": dag.Uint32, "<f4": dag.Float32, "<f8": dag.Float64}

func Read(path string) (Array, error) {
	data, err := textfile.ReadBytes(path)
	if err != nil {
		return Array{}, err
	}
	a, err := Parse(data)
	return a, textfile.InFile(path, err)
}

func Parse(data []byte) (Array, error) {
	rest := bytes.NewBuffer(data)
	header, ok := readHeader(rest)
	if !ok {
		return Array{}, errors.New("this is not a NumPy .npy file")
	}
	d := header.Descr
	t, ok := types[d.Type]
	if !ok {
		return Array{}, fmt.Errorf("dtype %s is none of uint8, int32, uint32, float32 and float64; convert it with astype", textfile.Excerpt(d.Type))
	}
	if d.Fortran {
		return Array{}, errors.New("the array is in Fortran order; save numpy.ascontiguousarray of it")
	}
	size := t.Size()
	for _, n := range d.Shape {
		if n < 1 {
			return Array{}, errors.New("the array is empty")
		}
		size = min(size*min(n, textfile.MaxBytes+1), textfile.MaxBytes+1)
	}
	if size != rest.Len() {
		return Array{}, fmt.Errorf("%d bytes of data do not fit shape %v; is the file truncated?", rest.Len(), d.Shape)
	}
	return Array{t, d.Shape, rest.Bytes()}, nil
}

// readHeader guards a parser that trusts the header's length and panics on odd text.
func readHeader(b *bytes.Buffer) (header npy.Header, ok bool) {
	defer func() { ok = recover() == nil && ok }()
	if start := b.Bytes(); len(start) < 12 || start[6] > 1 && int(binary.LittleEndian.Uint32(start[8:])) > len(start) {
		return header, false
	}
	r, err := npy.NewReader(b)
	if err != nil {
		return header, false
	}
	return r.Header, true
}
