package worker

import (
	"encoding/binary"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/dagbench/dagbench/dag"
)

// SavePath returns the file that an output is saved as. Escaping keeps a name from leading out of the folder.
func SavePath(dir, buffer string) string { return filepath.Join(dir, url.PathEscape(buffer)+".npy") }

// saveArray writes a buffer as NumPy's .npy, version 1. The npyio library
// writes no shape beyond a matrix of float64.
func saveArray(dir string, b *dag.Buffer, data []byte) error {
	const magic, alignment = "\x93NUMPY\x01\x00", 64
	var shape strings.Builder
	for _, n := range b.Shape {
		fmt.Fprintf(&shape, "%d,", n)
	}
	if len(b.Shape) == 0 {
		fmt.Fprintf(&shape, "%d,", b.Len)
	}
	kind := map[dag.Type]string{dag.Uint8: "|u1", dag.Int32: "<i4", dag.Uint32: "<u4", dag.Float32: "<f4", dag.Float64: "<f8"}[b.Type]
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", kind, shape.String())
	header += strings.Repeat(" ", alignment-1-(len(magic)+2+len(header))%alignment) + "\n"
	start := binary.LittleEndian.AppendUint16([]byte(magic), uint16(len(header)))
	return renameio.WriteFile(SavePath(dir, b.Name), slices.Concat(start, []byte(header), data), 0o644)
}
