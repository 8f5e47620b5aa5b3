package recording

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dagbench/dagbench/internal/host/hostmem"
	"github.com/dagbench/dagbench/internal/text/textfile"
)

// The entries of a recording's folder.
const (
	Manifest = "recording.json"
	sumFile  = "recording.sha256"
	dataDir  = "data"
)

// Data is the contents of a data file, which is named by their SHA-256. The bytes must not be changed.
type Data struct {
	Bytes []byte
	name  string
	// source, unless empty, is the path of a file that has the same bytes.
	source string
}

// DataOf returns those contents as Data.
func DataOf(contents []byte) Data { return DataFromFile(contents, "") }

// DataFromFile is DataOf for the contents of a file that will not change. Save links to that file where it can.
func DataFromFile(contents []byte, path string) Data {
	return Data{Bytes: contents, name: sumOf(contents), source: path}
}

func (d Data) saveAs(path string) error {
	if d.source != "" && os.Link(d.source, path) == nil {
		return nil
	}
	return os.WriteFile(path, d.Bytes, 0o644)
}

func sumOf(contents []byte) string { return fmt.Sprintf("%x", sha256.Sum256(contents)) }

// IsZero reports whether there is no data.
func (d Data) IsZero() bool { return d.name == "" }

// MarshalText returns the file's name.
func (d Data) MarshalText() ([]byte, error) { return []byte(d.name), nil }

// UnmarshalText accepts only a SHA-256, so the name cannot be a path.
func (d *Data) UnmarshalText(name []byte) error {
	if sum, err := hex.DecodeString(string(name)); err != nil || len(sum) != sha256.Size {
		return fmt.Errorf("the name of a data file is a SHA-256, unlike %s", textfile.Excerpt(string(name)))
	}
	d.name = string(name)
	return nil
}

func (r *Recording) allData() (list []*Data) {
	for i := range r.Buffers {
		list = append(list, &r.Buffers[i].Initial, &r.Buffers[i].Poisoned, &r.Buffers[i].Final)
	}
	for i := range r.Modules {
		m := &r.Modules[i]
		list = append(list, &m.Cubin, &m.PTX)
		for v := range m.Variables {
			list = append(list, &m.Variables[v].Initial)
		}
	}
	return slices.DeleteFunc(list, (*Data).IsZero)
}

// Files returns the paths of all the files of the recording in a folder.
func (r *Recording) Files(dir string) []string {
	paths := []string{filepath.Join(dir, Manifest), filepath.Join(dir, sumFile)}
	if r.hasNamesFile {
		paths = append(paths, filepath.Join(dir, NamesFile))
	}
	for _, d := range r.allData() {
		paths = append(paths, filepath.Join(dir, dataDir, d.name))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Save writes the recording into a folder that holds nothing, or an earlier draft.
func (r *Recording) Save(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, dataDir), 0o755); err != nil {
		return err
	}
	held, err := os.ReadDir(filepath.Join(dir, dataDir))
	if err != nil {
		return err
	}
	used := map[string]bool{}
	for _, file := range held {
		used[file.Name()] = false
	}
	for _, d := range r.allData() {
		if _, ok := used[d.name]; !ok {
			if err := d.saveAs(filepath.Join(dir, dataDir, d.name)); err != nil {
				return err
			}
		}
		used[d.name] = true
	}
	for name, needed := range used {
		if !needed {
			err = errors.Join(err, os.Remove(filepath.Join(dir, dataDir, name)))
		}
	}
	manifest, encodeErr := json.Marshal(r)
	return errors.Join(err, encodeErr, os.WriteFile(filepath.Join(dir, Manifest), manifest, 0o644),
		os.WriteFile(filepath.Join(dir, sumFile), sumLine(manifest), 0o644))
}

func sumLine(manifest []byte) []byte { return []byte(sumOf(manifest) + "  " + Manifest + "\n") }

// Replaceable returns an error unless a path is free, an empty folder, or a folder with nothing but a recording.
func Replaceable(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	names := []string{}
	for _, e := range entries {
		if e.Name() != NamesFile {
			names = append(names, e.Name())
		}
	}
	data, err := os.ReadDir(filepath.Join(dir, dataDir))
	foreign := func(e fs.DirEntry) bool { return new(Data).UnmarshalText([]byte(e.Name())) != nil }
	if err != nil || !slices.Equal(names, []string{dataDir, Manifest, sumFile}) || slices.ContainsFunc(data, foreign) {
		return fmt.Errorf("%s holds something other than a recording, so it is left as it is", dir)
	}
	return nil
}

// Open reads and checks the recording in a folder. No symbolic link may lead out of the folder.
func Open(dir string) (*Recording, error) {
	return (&folder{readData: (*folder).readChecked}).open(dir)
}

// A folder reads the files of one recording, within its limit of size.
type folder struct {
	root *os.Root
	// remaining is the number of bytes that may still be read.
	remaining int
	memory    hostmem.Meter
	// readData returns the contents of the data file with that name.
	readData func(f *folder, name string) ([]byte, error)
}

func (f *folder) open(dir string) (_ *Recording, err error) {
	f.root, err = os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.root.Close() }() // it is only read
	f.remaining = MaxBytes
	return f.recording()
}

func (f *folder) read(name string, limit int) ([]byte, error) {
	info, err := f.root.Stat(name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a plain file", name)
	case int(info.Size()) > limit:
		return nil, fmt.Errorf("%s takes the recording over its limit of %d MiB", name, limit>>20)
	}
	f.remaining -= int(info.Size())
	if err := f.memory.Take(int(info.Size())); err != nil {
		return nil, err
	}
	return f.root.ReadFile(name)
}

// readChecked reads a data file, and checks its sum.
func (f *folder) readChecked(name string) ([]byte, error) {
	path := filepath.Join(dataDir, name)
	contents, err := f.read(path, f.remaining)
	if err == nil && sumOf(contents) != name {
		return nil, fmt.Errorf("%s does not have the sum that it is named by", path)
	}
	return contents, err
}

func (f *folder) recording() (*Recording, error) {
	manifest, err := f.read(Manifest, textfile.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("it is a folder, but not a recording: it has no %s", Manifest)
	} else if err != nil {
		return nil, err
	}
	var head struct{ Version int }
	if json.Unmarshal(manifest, &head) == nil && head.Version > Version {
		return nil, fmt.Errorf("it is a recording of version %d, and this dagbench reads up to %d", head.Version, Version)
	}
	r := &Recording{}
	if err := f.decode(manifest, r); err != nil {
		return nil, fmt.Errorf("the recording is damaged: %w", err)
	}
	n, err := f.readNames()
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err == nil {
		r.hasNamesFile = true
		r, err = r.renamed(n)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", NamesFile, err)
	}
	return r, nil
}

func (f *folder) decode(manifest []byte, r *Recording) error {
	if sum, err := f.read(sumFile, 1<<20); err != nil {
		return err
	} else if !bytes.Equal(sum, sumLine(manifest)) {
		return fmt.Errorf("%s does not have the sum in %s", Manifest, sumFile)
	}
	decoder := json.NewDecoder(bytes.NewReader(manifest))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(r); err != nil {
		return fmt.Errorf("%s: %w", Manifest, err)
	} else if _, err := decoder.Token(); err != io.EOF {
		return fmt.Errorf("%s goes on after its end", Manifest)
	}
	loaded := map[string][]byte{}
	for _, d := range r.allData() {
		contents, ok := loaded[d.name]
		if !ok {
			var err error
			contents, err = f.readData(f, d.name)
			if err != nil {
				return err
			}
		}
		d.Bytes = contents
		loaded[d.name] = contents
	}
	return r.Check()
}
