package recording

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dagbench/dagbench/internal/text/plain"
	"github.com/dagbench/dagbench/internal/text/textfile"
)

// NamesFile is the one file of a recording that its user may change. It renames buffers and parameters, and sets the
// parameters' ranges.
const NamesFile = "names.yaml"

// names is the contents of NamesFile. Its keys are the names in the manifest.
type names struct {
	Parameters map[string]parameterSettings `yaml:"parameters"`
	Buffers    map[string]string            `yaml:"buffers"`
}

type parameterSettings struct {
	Name string `yaml:"name"`
	Min  *int   `yaml:"min"`
	Max  *int   `yaml:"max"`
}

// readNames returns an error that matches fs.ErrNotExist if the folder has no NamesFile.
func (f *folder) readNames() (n names, err error) {
	text, err := f.read(NamesFile, textfile.MaxBytes)
	if err != nil {
		return n, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&n); err != nil && !errors.Is(err, io.EOF) {
		return n, err
	}
	return n, nil
}

// renamed returns a copy of the recording with the names and ranges that n gives.
func (r *Recording) renamed(n names) (*Recording, error) {
	out := *r
	out.Buffers = slices.Clone(r.Buffers)
	out.Parameters = slices.Clone(r.Parameters)
	unusedBuffers := maps.Clone(n.Buffers)
	for i, b := range r.Buffers {
		out.Buffers[i].Name = cmp.Or(n.Buffers[b.Name], b.Name)
		delete(unusedBuffers, b.Name)
	}
	unusedParameters := maps.Clone(n.Parameters)
	for i, p := range r.Parameters {
		settings := n.Parameters[p.Name]
		if p.Float && (settings.Min != nil || settings.Max != nil) {
			return nil, fmt.Errorf("parameter %s is a float, and so has no range", p.Name)
		}
		out.Parameters[i].Name = cmp.Or(settings.Name, p.Name)
		out.Parameters[i].Min = *cmp.Or(settings.Min, &p.Min)
		out.Parameters[i].Max = *cmp.Or(settings.Max, &p.Max)
		delete(unusedParameters, p.Name)
	}

	unknown := slices.Concat(slices.Sorted(maps.Keys(unusedParameters)), slices.Sorted(maps.Keys(unusedBuffers)))
	if len(unknown) > 0 {
		return nil, fmt.Errorf("nothing was recorded as %s; change only what follows a colon", textfile.Excerpt(unknown[0]))
	}
	return &out, cmp.Or(out.checkNames(), out.CheckParameters())
}

func (r *Recording) checkNames() error {
	taken := map[string]bool{}
	for _, b := range r.Buffers {
		if taken[b.Name] {
			return fmt.Errorf("two buffers are called %s", textfile.Excerpt(b.Name))
		}
		taken[b.Name] = true
	}
	return nil
}

// SaveNames writes a NamesFile that changes nothing. The recording's names must be identifiers.
func (r *Recording) SaveNames(dir string) error { return writeNames(dir, r.namesText(r)) }

func writeNames(dir, text string) error {
	return os.WriteFile(filepath.Join(dir, NamesFile), []byte(text), 0o644)
}

// namesText returns the NamesFile that gives the recording the names and ranges of a renamed copy.
func (r *Recording) namesText(renamed *Recording) string {
	var text strings.Builder
	describe := func(about string) {
		if about != "" {
			fmt.Fprintf(&text, "  # %s\n", plain.Line(about))
		}
	}
	text.WriteString("# Change what follows each colon to rename a parameter or a buffer, or to set a parameter's range.\n")
	text.WriteString("parameters:\n")
	for i, p := range renamed.Parameters {
		describe(p.About)
		fmt.Fprintf(&text, "  %s: {name: %s", r.Parameters[i].Name, yamlText(p.Name))
		if !p.Float {
			fmt.Fprintf(&text, ", min: %d, max: %d", p.Min, p.Max)
		}
		text.WriteString("}\n")
	}
	text.WriteString("buffers:\n")
	tensors := r.lastingTensors()
	for i, b := range renamed.Buffers {
		describe(b.About)
		for _, t := range tensors[i] {
			describe(fmt.Sprintf("  at byte %d: %s", t.From, t.About))
		}
		fmt.Fprintf(&text, "  %s: %s\n", r.Buffers[i].Name, yamlText(b.Name))
	}
	return text.String()
}

// lastingTensors returns the tensors of each buffer that are not temporary, in order of offset.
func (r *Recording) lastingTensors() map[int][]Tensor {
	byBuffer := map[int][]Tensor{}
	for _, t := range slices.SortedStableFunc(slices.Values(r.Tensors), func(a, b Tensor) int { return a.From - b.From }) {
		if !t.Temporary {
			byBuffer[t.Buffer] = append(byBuffer[t.Buffer], t)
		}
	}
	return byBuffer
}

// yamlText returns a name as YAML, in quotes unless it is a plain word.
func yamlText(name string) string {
	if strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_") == "" && !strings.EqualFold(name, "null") {
		return name
	}
	return fmt.Sprintf("%+q", name)
}

// InheritNames updates the NamesFile in dir with what the user has changed in that of the recording in another folder,
// if there is one. If the changes do not suit this recording, it adds that file as a comment, and returns the reason.
func (r *Recording) InheritNames(dir, earlierDir string) error {
	root, err := os.OpenRoot(earlierDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = root.Close() }() // it is only read
	earlier := &folder{root: root}
	text, err := earlier.read(NamesFile, textfile.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}

	renamed := r
	changes, changesErr := earlier.changedNames()
	if changesErr == nil {
		renamed, changesErr = r.renamed(changes)
	}
	if changesErr == nil {
		return writeNames(dir, r.namesText(renamed))
	}
	comment := "\n# The file of the earlier recording:\n# " + strings.ReplaceAll(plain.Text(string(text)), "\n", "\n# ") + "\n"
	return cmp.Or(writeNames(dir, r.namesText(r)+comment), changesErr)
}

// changedNames returns the parts of a recording's NamesFile that differ from its manifest.
func (f *folder) changedNames() (names, error) {
	n, err := f.readNames()
	if err != nil {
		return n, err
	}
	manifest, err := f.read(Manifest, textfile.MaxBytes)
	if err != nil {
		return n, err
	}
	var recorded struct{ Parameters []Parameter }
	if err := json.Unmarshal(manifest, &recorded); err != nil {
		return n, err
	}

	maps.DeleteFunc(n.Buffers, func(key, name string) bool { return key == name })
	for _, p := range recorded.Parameters {
		settings := n.Parameters[p.Name]
		if settings.Name == p.Name {
			settings.Name = ""
		}
		if settings.Min != nil && *settings.Min == p.Min {
			settings.Min = nil
		}
		if settings.Max != nil && *settings.Max == p.Max {
			settings.Max = nil
		}
		delete(n.Parameters, p.Name)
		if settings != (parameterSettings{}) {
			n.Parameters[p.Name] = settings
		}
	}
	return n, nil
}
