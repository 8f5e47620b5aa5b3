package plan

import (
	"encoding/json"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/texture"
)

// MarshalText makes JSON show a pointer as its String.
func (p Pointer) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// MarshalJSON lists each of the table's pointers as its byte offset in the table and the location that it points to.
func (t Table) MarshalJSON() ([]byte, error) {
	type relocation struct {
		At int     `json:"at"`
		To Pointer `json:"to"`
	}
	relocations := make([]relocation, len(t.Pointers))
	for i, word := range t.Pointers {
		relocations[i] = relocation{At: 8 * int(word), To: dag.View[Pointer](t.Data)[word]}
	}
	return json.Marshal(struct {
		Name     string          `json:"name"`
		Bytes    int             `json:"bytes"`
		Data     []byte          `json:"data,omitempty"`
		Pointers []relocation    `json:"pointers,omitempty"`
		Computed []ComputedWord  `json:"computed,omitempty"`
		Pinned   bool            `json:"pinned,omitzero"`
		Variable bool            `json:"variable,omitzero"`
		Module   int             `json:"module,omitzero"`
		Restore  bool            `json:"restore,omitzero"`
		Texture  *texture.Object `json:"texture,omitempty"`
		Memory   Pointer         `json:"memory,omitzero"`
	}{
		Name: t.Name, Bytes: t.Bytes, Data: t.Data, Pointers: relocations, Computed: t.Computed,
		Pinned: t.Pinned, Variable: t.Variable, Module: t.Module, Restore: t.Restore, Texture: t.Texture, Memory: t.Memory,
	})
}

// MarshalJSON adds the total numbers of blocks and of threads per block to the launch's fields.
func (l Launch) MarshalJSON() ([]byte, error) {
	type fields Launch // lacks this method, which would otherwise call itself
	return json.Marshal(struct {
		Blocks  int `json:"blocks"`
		Threads int `json:"threads"`
		fields
	}{l.Grid.Count(), l.Block.Count(), fields(l)})
}
