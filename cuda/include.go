package cuda

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// NVRTC reads from disk any header that it was not given, and does not say which. So the cache looks
// for them itself. It ignores #if, since to depend on a file too many costs only a compilation.

// diskHeaders returns the text of every file that the sources may include, directly or not, with
// a mark for each that is absent. If that cannot be known, as when a macro names one, ok is false.
func diskHeaders(source string, given []Header) (texts []string, ok bool) {
	// The folder of a header's name is searched for what it includes, as is the working one.
	queue, seen := append([]Header{{Text: source}}, given...), map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		names, ok := includedNames(queue[0].Text)
		if !ok {
			return nil, false
		}
		beside, _ := filepath.Split(queue[0].Name)
		for _, name := range names {
			// Joining would clean the path, and "link/.." need not be ".".
			for _, path := range []string{name, beside + name} {
				dir, file := filepath.Split(path)
				if resolved, err := filepath.EvalSymlinks(dir + "."); err == nil {
					path = filepath.Join(resolved, file)
				}
				if seen[path] {
					continue
				}
				seen[path] = true
				text, ok := readHeader(path)
				if !ok {
					return nil, false
				}
				texts, queue = append(texts, text), append(queue, Header{path, text})
			}
		}
	}
	return texts, true
}

func readHeader(path string) (text string, ok bool) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir():
		return "\x00absent", true
	case err != nil || !info.Mode().IsRegular():
		return "", false
	}
	data, err := os.ReadFile(path)
	return string(data), err == nil
}

var (
	includeName = regexp.MustCompile(`^include(?:_next)?[ \t(]*(?:"([^"\n]+)"|<([^>\n]+)>)`)
	joinLines   = strings.NewReplacer("\\\n", "", "\\\r\n", "")
)

// opensInclude says whether the word "include", after this text, may name a file.
func opensInclude(before string) bool {
	const blanks = " \t\f\v\ufeff"
	if before = strings.TrimRight(before, blanks); strings.HasSuffix(before, "__has_") || strings.HasSuffix(before, "*/") {
		return true
	}
	before, ok := strings.CutSuffix(before, "#")
	if !ok {
		before, ok = strings.CutSuffix(before, "%:")
	}
	before = strings.TrimRight(before, blanks)
	return ok && (before == "" || strings.HasSuffix(before, "\n") || strings.HasSuffix(before, "\r") || strings.HasSuffix(before, "*/"))
}

// includedNames returns the files that text names in #include and __has_include. It runs
// before every look in the cache, so it searches for the word, and matches only around it.
func includedNames(text string) (names []string, ok bool) {
	text = joinLines.Replace(text)
	for at := 0; ; at++ {
		next := strings.Index(text[at:], "include")
		if next < 0 {
			return names, true
		}
		if at += next; !opensInclude(text[:at]) {
			continue
		}
		m := includeName.FindStringSubmatch(text[at:])
		if m == nil {
			return nil, false
		}
		names = append(names, m[1]+m[2])
	}
}
