package textfile

import (
	"fmt"
)

// Excerpt quotes the start of a piece of input, for a message.
func Excerpt(s string) string {
	const shown = 40
	if quoted := fmt.Sprintf("%.*q", shown, s); quoted != fmt.Sprintf("%.*q", shown+1, s) {
		return quoted + "..."
	}
	return fmt.Sprintf("%q", s)
}

// Count words a number of things, such as "1 task" or "2 tasks".
func Count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
