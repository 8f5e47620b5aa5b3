package dagfile

import "github.com/dagbench/dagbench/dag"

// standInCopy makes a copy known only by its size and direction. It gets buffers
// of its own, so that it can be verified whatever else runs beside it.
func (d *draft) standInCopy(task string, from, to dag.Space, bytes int) *dag.Copy {
	src := dag.Buffer{Name: task + ".src", Type: dag.Uint8, Len: bytes, Space: from}
	src.Fill = randomFill(&src, defaultRange(dag.Uint8))
	dst := dag.Buffer{Name: task + ".dst", Type: dag.Uint8, Len: bytes, Space: to, Output: true}
	return &dag.Copy{Src: d.AddBuffer(src).At(0), Dst: d.AddBuffer(dst).At(0), Bytes: bytes}
}

// standInMemset does the same for a memset.
func (d *draft) standInMemset(task string, value byte, bytes int) *dag.Memset {
	dst := dag.Buffer{Name: task + ".dst", Type: dag.Uint8, Len: bytes, Output: true}
	if value == 0xff {
		// Poison would pass for this value.
		dst.Fill = zeroFill
	}
	return &dag.Memset{Dst: d.AddBuffer(dst).At(0), Bytes: bytes, Value: value}
}
