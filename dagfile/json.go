package dagfile

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
)

// readJSON tells the JSON formats apart by their top-level keys.
func readJSON(d *draft, text string) error {
	var file struct {
		TaskGraph *sagaGraph `json:"task_graph"`
	}
	if err := json.Unmarshal([]byte(text), &file); err != nil {
		return explainJSON(text, err)
	}
	if file.TaskGraph == nil {
		return errors.New(`there is no "task_graph"`)
	}
	return file.TaskGraph.read(d)
}

// explainJSON rewords an error of encoding/json with a line, and without Go's type names.
func explainJSON(text string, err error) error {
	var (
		syntax   *json.SyntaxError
		mismatch *json.UnmarshalTypeError
	)
	switch {
	case errors.As(err, &syntax):
		offset := max(int(syntax.Offset)-1, 0)
		at := lineAt(text, offset)
		if strings.Contains(err.Error(), "unexpected end") {
			return at.wrap(errTruncated)
		}
		near, _, _ := strings.Cut(text[strings.LastIndexByte(text[:offset], '\n')+1:], "\n")
		if len(near) > 200 {
			near = text[offset:]
		}
		return at.errorf("invalid JSON at %s: %w", excerpt(strings.TrimSpace(near)), err)
	case errors.As(err, &mismatch):
		want := map[reflect.Kind]string{
			reflect.Float64: "a finite number", reflect.String: "a string", reflect.Slice: "an array", reflect.Struct: "an object",
		}[mismatch.Type.Kind()]
		what := mismatch.Field
		if what == "" {
			what = "the file"
		}
		return lineAt(text, int(mismatch.Offset)).errorf("%s must be %s, not this %s", what, want, mismatch.Value)
	}
	return err
}

var errTruncated = errors.New("the file ends too soon; is it truncated?")

// A jsonName is a task's name, which generators also write as a number.
type jsonName string

func (n *jsonName) UnmarshalJSON(data []byte) error {
	if data[0] == '-' || '0' <= data[0] && data[0] <= '9' {
		*n = jsonName(data)
		return nil
	}
	if json.Unmarshal(data, (*string)(n)) != nil {
		return errors.New("a task's name must be a string or a number, not " + excerpt(string(data)))
	}
	return nil
}
