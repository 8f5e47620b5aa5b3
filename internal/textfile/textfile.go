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

var (
	ErrEmpty     = errors.New("the file is empty")
	ErrTruncated = errors.New("the file ends too soon; is it truncated?")
	ErrTooLarge  = fmt.Errorf("the file is larger than the limit of %d MiB", MaxBytes>>20)
	ErrTooDeep   = fmt.Errorf("nesting is deeper than the limit of %d", MaxNesting)
)

func ReadBytes(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err == nil && info.Size() > MaxBytes {
		return nil, InFile(path, ErrTooLarge)
	}
	// A pipe has no size to check beforehand.
	data, err := io.ReadAll(io.LimitReader(f, MaxBytes+1))
	if len(data) > MaxBytes {
		return nil, InFile(path, ErrTooLarge)
	}
	return data, err
}

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Read returns a file's text, with every line ending in "\n". Bytes that
// are not text are an error, since replacing them could merge two names.
func Read(path string) (string, error) {
	data, err := ReadBytes(path)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	text := newlines.Replace(string(data))
	if err != nil {
		return "", InFile(path, LineAt(text, len(text)).Errorf("this is not UTF-8 text; save the file as UTF-8"))
	}
	return text, nil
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
