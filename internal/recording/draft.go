package recording

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/dagbench/dagbench/internal/compile/footprint"
)

// This file passes a recording that is being made to another process, which should not have to prove it again.

// SaveDraft saves the recording in a folder, and its footprints in a file outside that folder.
func (p *Proof) SaveDraft(dir, footprintsFile string) error {
	footprints := make([]footprint.Footprint, len(p.footprints))
	for i, f := range p.footprints {
		if f != nil {
			footprints[i] = *f
		}
	}
	var encoded bytes.Buffer
	return cmp.Or(p.Save(dir), gob.NewEncoder(&encoded).Encode(footprints), os.WriteFile(footprintsFile, encoded.Bytes(), 0o600))
}

// A Draft is a recording that is still being made. Its files are mapped, so it takes no memory beyond the page cache.
type Draft struct {
	*Proof
	mappings [][]byte
}

// OpenDraft reads what SaveDraft wrote. It trusts the footprints and the data, so it is not for a user's recording.
func OpenDraft(dir, footprintsFile string) (*Draft, error) {
	d := &Draft{}
	r, err := (&folder{readData: d.mapData}).open(dir)
	if err != nil {
		return nil, err
	}
	// The compile cache may keep a module's code for longer than the draft is open.
	for i := range r.Modules {
		r.Modules[i].Cubin.Bytes = bytes.Clone(r.Modules[i].Cubin.Bytes)
	}
	encoded, err := os.ReadFile(footprintsFile)
	if err != nil {
		return nil, err
	}
	var footprints []*footprint.Footprint
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&footprints); err != nil {
		return nil, err
	}
	for i, t := range r.Tasks {
		if t.Launch == nil {
			footprints[i] = nil
		}
	}
	d.Proof = r.proofFrom(r.readModules(), footprints)
	return d, nil
}

func (d *Draft) mapData(f *folder, name string) ([]byte, error) {
	file, err := f.root.Open(filepath.Join(dataDir, name))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it is only read
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return nil, err
	}
	contents, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_POPULATE)
	if err == nil {
		d.mappings = append(d.mappings, contents)
	}
	return contents, err
}

// Close unmaps the draft's data, which must not be used again.
func (d *Draft) Close() (err error) {
	for _, contents := range d.mappings {
		err = cmp.Or(err, unix.Munmap(contents))
	}
	return err
}
