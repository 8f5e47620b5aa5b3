// Package spec parses `name[:key=value,...]`, the syntax that selects a backend or a workload and sets its options,
// as in "graphs:mode=tasks". Start with Parse, and then Options.
package spec

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dagbench/dagbench/internal/text/suggest"
)

// Options holds the key=value pairs of one spec. Each getter, such as Int or Choice, declares an option and returns
// its value, or its default if the value is absent or invalid. Call Err after the getters, to learn of invalid values
// and unknown keys. The zero value is a spec without options.
type Options struct {
	// keys lists the spec's keys in the order that they were written.
	keys     []string
	values   map[string]string
	declared []Option
	// err is the first invalid value, or the first error passed to Rejectf.
	err error
}

// An Option describes a declared option, for help text.
type Option struct {
	// Default is empty if no value has the same effect as leaving the option out.
	Key, Default, Help string
}

// Name returns the name of a spec, which is the text before its options. It does not check the options.
func Name(text string) string {
	name, _, _ := strings.Cut(text, ":")
	return strings.TrimSpace(name)
}

// With returns the spec text with the option key=value appended.
func With(text, key, value string) string {
	if strings.Contains(text, ":") {
		return text + "," + key + "=" + value
	}
	return text + ":" + key + "=" + value
}

// Parse splits a spec into its name and options. Space around the parts is ignored.
func Parse(text string) (name string, o *Options, err error) {
	_, list, _ := strings.Cut(text, ":")
	name = Name(text)
	if name == "" {
		return "", nil, fmt.Errorf("%q has no name; write name[:key=value,...]", text)
	}

	o = &Options{values: map[string]string{}}
	for item := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		key, value, _ := strings.Cut(item, "=")
		key = strings.TrimSpace(key)
		value = strings.TrimSpace(value)
		if key == "" || value == "" {
			return "", nil, fmt.Errorf("%q in %q is not key=value", item, text)
		}
		if o.Has(key) {
			return "", nil, fmt.Errorf("option %q is given twice in %q", key, text)
		}
		o.keys = append(o.keys, key)
		o.values[key] = value
	}

	return name, o, nil
}

// Has reports whether the spec sets the option.
func (o *Options) Has(key string) bool { return o.values[key] != "" }

// Declared returns the options that the getters have declared.
func (o *Options) Declared() []Option { return o.declared }

// Rejectf records an error that the getters cannot detect, such as two options that conflict.
// Only the first error is kept.
func (o *Options) Rejectf(format string, args ...any) {
	o.err = cmp.Or(o.err, fmt.Errorf(format, args...))
}

// Err returns an error for the first key that no getter declared. If every key is known, it returns the first
// invalid value or Rejectf error, or nil.
func (o *Options) Err() error {
	var known []string
	for _, d := range o.declared {
		known = append(known, d.Key)
	}
	for _, key := range o.keys {
		if !slices.Contains(known, key) {
			return suggest.Unknown("option", key, known)
		}
	}
	return o.err
}

// declareOption implements the getters. The text in want completes the message "it must be ..." when parse fails.
func declareOption[T int | float64 | bool | string](
	o *Options, key string, def T, help, want string, parse func(string) (T, bool),
) T {
	option := Option{Key: key, Default: fmt.Sprint(def), Help: help}
	if _, valid := parse(option.Default); !valid {
		option.Default = ""
	}
	o.declared = append(o.declared, option)
	if !o.Has(key) {
		return def
	}
	v, ok := parse(o.values[key])
	if !ok {
		o.Rejectf("option %s is %q; it must be %s", key, o.values[key], want)
		return def
	}
	return v
}

// String declares an option that takes any text.
func (o *Options) String(key, def, help string) string {
	return declareOption(o, key, def, help, "", func(s string) (string, bool) { return s, true })
}

// Choice declares an option that takes one of choices. The first choice is the default.
func (o *Options) Choice(key, help string, choices ...string) string {
	list := strings.Join(choices, "|")
	return declareOption(o, key, choices[0], list+": "+help, "one of "+list, func(s string) (string, bool) {
		return s, slices.Contains(choices, s)
	})
}

// Bool declares an option that is true or false.
func (o *Options) Bool(key string, def bool, help string) bool {
	return declareOption(o, key, def, help, "true or false", func(s string) (bool, bool) {
		v, err := strconv.ParseBool(s)
		return v, err == nil
	})
}

// Float declares an option that takes a number from lo to hi inclusive.
func (o *Options) Float(key string, def, lo, hi float64, help string) float64 {
	want := fmt.Sprintf("a number from %v to %v", lo, hi)
	return declareOption(o, key, def, help, want, func(s string) (float64, bool) {
		v, err := strconv.ParseFloat(s, 64)
		return v, err == nil && v >= lo && v <= hi
	})
}

// Int declares an option that takes a whole number from lo to hi inclusive. A form such as 1e6 is accepted.
func (o *Options) Int(key string, def, lo, hi int, help string) int {
	want := fmt.Sprintf("a whole number from %d to %d", lo, hi)
	return declareOption(o, key, def, help, want, func(s string) (int, bool) {
		return parseWholeNumber(s, 1, lo, hi)
	})
}

// Bytes declares an option that takes a size from lo to hi bytes inclusive. The size may end in KiB, MiB or GiB.
func (o *Options) Bytes(key string, def, lo, hi int, help string) int {
	want := fmt.Sprintf("%d to %d bytes, written as 4096, 64KiB, 4MiB or 1GiB", lo, hi)
	return declareOption(o, key, def, help, want, func(s string) (int, bool) {
		return ParseBytes(s, lo, hi)
	})
}

// ParseBytes reads a size that may end in KiB, MiB or GiB, and reports whether it is from lo to hi bytes inclusive.
func ParseBytes(s string, lo, hi int) (int, bool) {
	for i, unit := range []string{"kib", "mib", "gib"} {
		if number, ok := strings.CutSuffix(strings.ToLower(s), unit); ok {
			return parseWholeNumber(strings.TrimSpace(number), 1<<(10*(i+1)), lo, hi)
		}
	}
	return parseWholeNumber(s, 1, lo, hi)
}

// parseWholeNumber returns s times unit, and reports whether that is a whole number from lo to hi.
func parseWholeNumber(s string, unit, lo, hi int) (int, bool) {
	v, err := strconv.ParseFloat(s, 64)
	v *= float64(unit)
	return int(v), err == nil && v == math.Trunc(v) && v >= float64(lo) && v <= float64(hi)
}
