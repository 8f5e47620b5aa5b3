// Package npy reads NumPy's arrays.
package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/textfile"
)

// An Array is the contents of a NumPy file.
type Array struct {
	Type  dag.Type
	Shape []int
	Data  string
}

var types = map[string]dag.Type{"|u1": dag.Uint8, "<i4": dag.Int32, "<u4": dag.Uint32, "<f4": dag.Float32, "<f8": dag.Float64}

// Read reads a .npy file.
func Read(path string) (Array, error) {
	data, err := textfile.ReadRaw(path)
	if err != nil {
		return Array{}, err
	}
	a, err := Parse(data)
	return a, textfile.InFile(path, err)
}

// Parse reads the contents of a .npy file.
func Parse(data string) (Array, error) {
	dictionary, data := split(data)
	field := func(key, value string) string {
		return regexp.MustCompile(`['"]` + key + `['"] *: *(` + value + `)|$`).FindStringSubmatch(dictionary)[1]
	}
	dtype, shape := strings.Trim(field("descr", `[^,}]+`), `'" `), field("shape", `\([\d, L]*\)`)
	t, known := types[dtype]
	switch {
	case dtype == "" || shape == "":
		return Array{}, errors.New("this is not a NumPy .npy file")
	case !known:
		return Array{}, fmt.Errorf("dtype %s is none of uint8, int32, uint32, float32 and float64; convert it with astype", textfile.Excerpt(dtype))
	case field("fortran_order", "True") != "":
		return Array{}, errors.New("the array is in Fortran order; save numpy.ascontiguousarray of it")
	}
	a, size := Array{Type: t, Data: data}, t.Size()
	for side := range strings.FieldsFuncSeq(shape, func(r rune) bool { return !unicode.IsDigit(r) }) {
		n, err := textfile.Int("a side of the shape", side, 1, textfile.MaxBytes)
		if err != nil {
			return Array{}, err
		}
		a.Shape, size = append(a.Shape, n), min(size*n, textfile.MaxBytes+1)
	}
	if size != len(data) {
		return Array{}, fmt.Errorf("%d bytes of data do not fit shape %v; is the file truncated?", len(data), a.Shape)
	}
	return a, nil
}

// split returns no dictionary unless the file starts with a whole header, of version 1, 2 or 3.
func split(file string) (dictionary, data string) {
	if len(file) < 12 || file[:6] != "\x93NUMPY" || file[6] > 3 {
		return "", ""
	}
	start, length := 12, int(binary.LittleEndian.Uint32([]byte(file[8:12])))
	if file[6] == 1 {
		start, length = 10, length&0xffff
	}
	if start+length > len(file) || file[start+length-1] != '\n' {
		return "", ""
	}
	return file[start : start+length], file[start+length:]
}
