package dagfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
)

// readJSON tells the JSON formats apart by their top-level keys.
func readJSON(d *draft, text string) error {
	text = withoutComments(text)
	var file struct {
		TaskGraph *sagaGraph  `json:"task_graph"`
		Workflow  *wfWorkflow `json:"workflow"`
		// SAGA also saves a task graph by itself.
		Dependencies json.RawMessage `json:"dependencies"`
		Version      json.RawMessage `json:"version"`
		Tasks        json.RawMessage `json:"tasks"`
	}
	if err := json.Unmarshal([]byte(text), &file); err != nil {
		return explainJSON(text, err)
	}
	switch {
	case file.TaskGraph != nil:
		return file.TaskGraph.read(d)
	case file.Workflow != nil:
		return file.Workflow.read(d)
	case file.Version == nil && file.Dependencies != nil:
		var g sagaGraph
		if err := json.Unmarshal([]byte(text), &g); err != nil {
			return explainJSON(text, err)
		}
		return g.read(d)
	case file.Version == nil && file.Tasks == nil:
		return errors.New(`unknown JSON format: it has no "version" and "tasks" (native), "task_graph" (SAGA) or "workflow" (WfFormat)`)
	}
	root, err := parseJSON(text)
	if err != nil {
		return err
	}
	return readNative(d, root)
}

// withoutComments drops the // and /* */ comments that people add to JSON, and keeps the lines.
func withoutComments(text string) string {
	var out strings.Builder
	for {
		start := strings.IndexAny(text, `"/`)
		if start < 0 {
			break
		}
		// Strings and comments end as they do in DOT.
		size, kind := nextDOTToken(text[start:])
		if size < 0 {
			break
		}
		if end := start + size; kind == dotBlank {
			out.WriteString(text[:start] + " " + strings.Repeat("\n", strings.Count(text[start:end], "\n")))
		} else {
			out.WriteString(text[:end])
		}
		text = text[start+size:]
	}
	out.WriteString(text)
	return out.String()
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
		what := cmp.Or(mismatch.Field, "the file")
		return lineAt(text, int(mismatch.Offset)).errorf("%s must be %s, not this %s", what, want, mismatch.Value)
	}
	return err
}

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
