// Package spectext edits specs as text, leaving what the user typed as it was.
package spectext

import "strings"

// With returns the spec with one more option.
func With(spec, key, value string) string {
	separator := ":"
	if strings.Contains(spec, ":") {
		separator = ","
	}
	return spec + separator + key + "=" + value
}

// Name returns what comes before the options.
func Name(spec string) string {
	name, _, _ := strings.Cut(spec, ":")
	return strings.TrimSpace(name)
}
