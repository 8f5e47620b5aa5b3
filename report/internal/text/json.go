package text

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
)

// rawControls act on a terminal, and encoding/json does not escape them.
var rawControls = regexp.MustCompile(`[\x{7f}-\x{9f}\x{61c}\x{200e}\x{200f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

// JSON writes a value on one line.
func JSON(w io.Writer, value any) error {
	var out bytes.Buffer
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	if err := e.Encode(value); err != nil {
		return err
	}
	data := out.Bytes()
	if bytes.ContainsFunc(data, func(r rune) bool { return r > '~' }) { // much quicker than the search
		data = rawControls.ReplaceAllFunc(data, func(c []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(c)[0]) })
	}
	_, err := w.Write(data)
	return err
}
