package dagfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/sbinet/npyio/npy"

	"github.com/dagbench/dagbench/dag"
)

// An array is the contents of a NumPy file.
type array struct {
	elementType dag.Type
	shape       []int
	data        []byte
}

var npyTypes = map[string]dag.Type{"|u1": dag.Uint8, "<i4": dag.Int32, "<u4": dag.Uint32, "<f4": dag.Float32, "<f8": dag.Float64}

func readNPY(path string) (array, error) {
	data, err := readBytes(path)
	if err != nil {
		return array{}, err
	}
	a, err := parseNPY(data)
	return a, inFile(path, err)
}

func parseNPY(data []byte) (array, error) {
	rest := bytes.NewBuffer(data)
	header, ok := npyHeader(rest)
	if !ok {
		return array{}, errors.New("this is not a NumPy .npy file")
	}
	d := header.Descr
	t, ok := npyTypes[d.Type]
	if !ok {
		return array{}, fmt.Errorf("dtype %s is none of uint8, int32, uint32, float32 and float64; convert it with astype", excerpt(d.Type))
	}
	if d.Fortran {
		return array{}, errors.New("the array is in Fortran order; save numpy.ascontiguousarray of it")
	}
	size := t.Size()
	for _, n := range d.Shape {
		if n < 1 {
			return array{}, errors.New("the array is empty")
		}
		size = min(size*min(n, maxFileBytes+1), maxFileBytes+1)
	}
	if size != rest.Len() {
		return array{}, fmt.Errorf("%d bytes of data do not fit shape %v; is the file truncated?", rest.Len(), d.Shape)
	}
	return array{t, d.Shape, rest.Bytes()}, nil
}

// npyHeader guards a parser that trusts the header's length and panics on odd text.
func npyHeader(b *bytes.Buffer) (header npy.Header, ok bool) {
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
