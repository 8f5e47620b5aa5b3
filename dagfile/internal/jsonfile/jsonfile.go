// Package jsonfile holds what the JSON formats share.
package jsonfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"regexp"
	"strings"

	"github.com/dagbench/dagbench/internal/textfile"
)

var stringOrComment = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|//.*|/\*(?s:.*?)\*/`)

// WithoutComments drops the // and /* */ comments that people add to JSON, and keeps the lines.
func WithoutComments(text string) string {
	if !strings.Contains(text, "//") && !strings.Contains(text, "/*") {
		return text
	}
	return stringOrComment.ReplaceAllStringFunc(text, func(s string) string {
		if s[0] == '"' {
			return s
		}
		return " " + strings.Repeat("\n", strings.Count(s, "\n"))
	})
}

// Decode is json.Unmarshal with errors that have a line, and none of Go's type names.
func Decode[T any](text string, into *T) error {
	err := json.Unmarshal([]byte(text), into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset := max(int(syntax.Offset)-1, 0)
		at := textfile.LineAt(text, offset)
		if strings.Contains(err.Error(), "unexpected end") {
			return at.Wrap(textfile.ErrTruncated)
		}
		near, _, _ := strings.Cut(text[strings.LastIndexByte(text[:offset], '\n')+1:], "\n")
		if len(near) > 200 {
			near = text[offset:]
		}
		return at.Errorf("invalid JSON at %s: %w", textfile.Excerpt(strings.TrimSpace(near)), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		want := map[reflect.Kind]string{
			reflect.Float64: "a finite number", reflect.String: "a string", reflect.Slice: "an array", reflect.Struct: "an object",
		}[mismatch.Type.Kind()]
		what := cmp.Or(mismatch.Field, "the file")
		return textfile.LineAt(text, int(mismatch.Offset)).Errorf("%s must be %s, not this %s", what, want, mismatch.Value)
	}
	return err
}

// A Name is a task's name, which generators also write as a number.
type Name string

// UnmarshalJSON takes a string or a number.
func (n *Name) UnmarshalJSON(data []byte) error {
	if data[0] == '-' || '0' <= data[0] && data[0] <= '9' {
		*n = Name(data)
		return nil
	}
	if json.Unmarshal(data, (*string)(n)) != nil {
		return errors.New("a task's name must be a string or a number, not " + textfile.Excerpt(string(data)))
	}
	return nil
}
