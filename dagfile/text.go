package dagfile

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on input, which docs/files.md states.
const (
	maxFileBytes = 512 << 20
	maxNesting   = 1000
)

var (
	errEmpty     = errors.New("the file is empty")
	errTruncated = errors.New("the file ends too soon; is it truncated?")
	errTooLarge  = fmt.Errorf("the file is larger than the limit of %d MiB", maxFileBytes>>20)
	errTooDeep   = fmt.Errorf("nesting is deeper than the limit of %d", maxNesting)
)

func readBytes(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err == nil && info.Size() > maxFileBytes {
		return nil, inFile(path, errTooLarge)
	}
	// A pipe has no size to check beforehand.
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, inFile(path, errTooLarge)
	}
	return data, err
}

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText returns a file's text, with every line ending in "\n". Bytes that
// are not text are an error, since replacing them could merge two names.
func readText(path string) (string, error) {
	data, err := readBytes(path)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	text := newlines.Replace(string(data))
	if err != nil {
		return "", inFile(path, lineAt(text, len(text)).errorf("this is not UTF-8 text; save the file as UTF-8"))
	}
	return text, nil
}

// records yields the fields of each line that has any before a comment.
func records(text, comment string) iter.Seq2[place, []string] {
	return func(yield func(place, []string) bool) {
		n := 0
		for l := range strings.Lines(text) {
			n++
			l, _, _ = strings.Cut(l, comment)
			if fields := strings.Fields(l); len(fields) > 0 && !yield(line(n), fields) {
				return
			}
		}
	}
}
