// Package textfile reads the files that users give, and words errors that name the file, the place and the cause.
package textfile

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
	MaxBytes   = 512 << 20
	MaxNesting = 1000
)

// Faults that files of any format can have.
var (
	ErrEmpty     = errors.New("the file is empty")
	ErrTruncated = errors.New("the file ends too soon; is it truncated?")
	ErrTooLarge  = fmt.Errorf("the file is larger than the limit of %d MiB", MaxBytes>>20)
	ErrTooDeep   = fmt.Errorf("nesting is deeper than the limit of %d", MaxNesting)
)

// ReadBytes returns a file's contents, or ErrTooLarge if they pass the limit.
func ReadBytes(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err == nil && info.Size() > limit {
		return nil, InFile(path, ErrTooLarge)
	}
	// A pipe has no size to check beforehand.
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(data)) > limit {
		return nil, InFile(path, ErrTooLarge)
	}
	return data, err
}

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Parse gives parse a file's text, with every line ending in "\n", and names the file in its error.
// Bytes that are not text are an error, since replacing them could merge two names.
func Parse[T any](path string, limit int64, parse func(text string) (T, error)) (result T, err error) {
	data, err := ReadBytes(path, limit)
	if err != nil {
		return result, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if text := newlines.Replace(string(data)); err != nil {
		err = LineAt(text, len(text)).Errorf("this is not UTF-8 text; save the file as UTF-8")
	} else {
		result, err = parse(text)
	}
	return result, InFile(path, err)
}

// Records yields the fields of each line that has any before a comment.
func Records(text, comment string) iter.Seq2[Place, []string] {
	return func(yield func(Place, []string) bool) {
		n := 0
		for l := range strings.Lines(text) {
			n++
			l, _, _ = strings.Cut(l, comment)
			if fields := strings.Fields(l); len(fields) > 0 && !yield(Line(n), fields) {
				return
			}
		}
	}
}
