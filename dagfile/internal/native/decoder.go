package native

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dagbench/dagbench/dagfile/internal/parsed"
	"github.com/dagbench/dagbench/internal/suggest"
	"github.com/dagbench/dagbench/internal/textfile"
)

// A decoder takes typed values from a tree. It leaves the first error in the graph and
// returns zero values for what is missing or wrong, so callers check once.
type decoder struct{ *parsed.Graph }

// A value is a node, or nil, with the name that messages give it.
type value struct {
	*yaml.Node
	what string
}

func (v value) present() bool { return v.Node != nil }

func (v value) is(kind yaml.Kind) bool { return v.present() && v.Kind == kind }

func (v value) place() textfile.Place {
	if !v.present() {
		return textfile.Place{}
	}
	return textfile.Line(v.Line)
}

func (d *decoder) check(v value, err error) { d.Check(v.place(), err) }

func (d *decoder) failf(v value, format string, args ...any) {
	d.check(v, fmt.Errorf(format, args...))
}

// expect reports whether v is there to be read.
func (d *decoder) expect(v value, kind yaml.Kind, wanted string) bool {
	if v.present() && v.Kind != kind {
		d.failf(v, "%s must be %s", v.what, wanted)
	}
	return d.Err == nil && v.present()
}

func (d *decoder) text(v value) string {
	if !d.expect(v, yaml.ScalarNode, "a single value") {
		return ""
	}
	return v.Value
}

func (d *decoder) integer(v value, lo, hi int) int {
	if !d.expect(v, yaml.ScalarNode, "a whole number") {
		return 0
	}
	return d.Int(v.place(), v.what, v.Value, lo, hi)
}

var yamlFloats = strings.NewReplacer(".inf", "inf", ".nan", "nan", "_", "")

// float rounds to a float of so many bits. It also takes YAML's .inf and .nan.
func (d *decoder) float(v value, bits int) float64 {
	if !d.expect(v, yaml.ScalarNode, "a number") {
		return 0
	}
	f, err := strconv.ParseFloat(yamlFloats.Replace(strings.ToLower(strings.TrimSpace(v.Value))), bits)
	if err != nil {
		d.failf(v, "%s must be a number that f%d holds, not %s", v.what, bits, textfile.Excerpt(v.Value))
	}
	return f
}

func (d *decoder) boolean(v value) bool {
	switch strings.ToLower(d.text(v)) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off", "":
	default:
		d.failf(v, "%s must be true or false, not %s", v.what, textfile.Excerpt(v.Value))
	}
	return false
}

// list takes any other value as a list of one.
func (d *decoder) list(v value, what string) []value {
	if d.Err != nil || !v.present() {
		return nil
	}
	if v.Kind != yaml.SequenceNode {
		return []value{{v.Node, what}}
	}
	items := make([]value, len(v.Content))
	for i, n := range v.Content {
		if items[i] = (value{resolve(n), what}); !items[i].present() {
			d.failf(value{Node: n}, "%s is empty", what)
			return nil
		}
	}
	return items
}

type entry struct {
	key   value
	value *yaml.Node
}

// entries returns a mapping's own entries in order, then those merged in with "<<".
func (d *decoder) entries(v value) []entry {
	if !d.expect(v, yaml.MappingNode, "a mapping of keys to values") {
		return nil
	}
	var own, merged []entry
	seen := map[string]bool{}
	for pair := range slices.Chunk(v.Content, 2) {
		e := entry{value{resolve(pair[0]), "a key"}, resolve(pair[1])}
		switch {
		case !e.key.is(yaml.ScalarNode):
			d.failf(value{Node: pair[0]}, "a key must be a name")
			return nil
		case e.key.Tag == "!!merge":
			for _, source := range d.list(value{e.value, "<<"}, "what << merges") {
				merged = append(merged, d.entries(source)...)
			}
		case seen[e.key.Value]:
			d.failf(e.key, "%q is defined twice in %s", e.key.Value, v.what)
			return nil
		default:
			own, seen[e.key.Value] = append(own, e), true
		}
	}
	for _, e := range merged {
		if !seen[e.key.Value] {
			own, seen[e.key.Value] = append(own, e), true
		}
	}
	return own
}

// An object is a mapping whose keys are all known.
type object struct {
	value
	entries []entry
}

func (d *decoder) object(v value, keys ...string) object {
	o := object{v, d.entries(v)}
	for _, e := range o.entries {
		if !slices.Contains(keys, e.key.Value) {
			d.check(e.key, fmt.Errorf("in %s: %w", v.what, suggest.Unknown("key", e.key.Value, keys)))
			return object{value: v}
		}
	}
	return o
}

func (o object) get(key string) value {
	for _, e := range o.entries {
		if e.key.Value == key {
			return value{e.value, key}
		}
	}
	return value{what: key}
}

func (d *decoder) require(o object, key string) value {
	v := o.get(key)
	if !v.present() {
		d.failf(o.value, "%s needs %q", o.what, key)
	}
	return v
}

// atMostOne returns whichever of the keys o has. Its what is the key.
func (d *decoder) atMostOne(o object, keys ...string) value {
	var found value
	for _, key := range keys {
		if v := o.get(key); v.present() {
			if found.present() {
				d.failf(v, "%s cannot have both %q and %q", o.what, found.what, key)
			}
			found = v
		}
	}
	return found
}

func (d *decoder) exactlyOne(o object, keys ...string) value {
	v := d.atMostOne(o, keys...)
	if !v.present() {
		d.failf(o.value, "%s needs one of %q", o.what, keys)
	}
	return v
}
