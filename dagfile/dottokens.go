package dagfile

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"gonum.org/v1/gonum/graph/formats/dot"
	"gonum.org/v1/gonum/graph/formats/dot/ast"
)

// maxChain bounds the edges in one statement, which the parser checks by recursion.
const maxChain = 1 << 20

// A dotID is a name or value in a DOT file. The zero dotID is none.
type dotID struct {
	text string
	line int
}

// dotIDs holds a file's IDs. The parser keeps no positions, so it is given each
// ID's index in place of its text.
type dotIDs []dotID

func (ids dotIDs) get(index string) dotID {
	if i, err := strconv.Atoi(index); err == nil && i < len(ids) {
		return ids[i]
	}
	return dotID{}
}

var dotSyntaxError = regexp.MustCompile(`^(\d+):\d+: error: .*; got: (?:unknown/invalid token )?(.*)$`)

func parseDOT(text string) (*ast.File, dotIDs, error) {
	numbered, ids, err := numberIDs(text)
	if err != nil {
		return nil, nil, err
	}
	if strings.TrimSpace(numbered) == "" {
		return nil, nil, errEmpty
	}
	file, err := dot.ParseString(numbered)
	if err == nil {
		return file, ids, nil
	}
	m := dotSyntaxError.FindStringSubmatch(err.Error())
	if m == nil {
		return nil, nil, err
	}
	n, _ := strconv.Atoi(m[1])
	if m[2] == "end-of-file" {
		return nil, nil, line(n).wrap(errTruncated)
	}
	if id := ids.get(strings.Trim(m[2], `"`)); id.line != 0 {
		m[2] = excerpt(id.text)
	}
	return nil, nil, line(n).errorf("invalid DOT: unexpected %s", m[2])
}

// numberIDs rewrites text, line for line, without comments and with IDs as
// indices. It refuses what would take the parser's recursion too deep.
func numberIDs(text string) (string, dotIDs, error) {
	var (
		out      strings.Builder
		ids      dotIDs
		previous string
		// chain counts the edges of the statements now open; outer, of those around each subgraph.
		chain int
		outer = []int{0}
	)
	for n := 1; text != ""; {
		size, kind := nextDOTToken(text)
		if size < 0 {
			return "", nil, line(n).errorf("a string or comment starts here and never ends: %w", errTruncated)
		}
		token := text[:size]
		text = text[size:]
		switch kind {
		case dotName:
			if previous != "->" && previous != ":" && previous != "subgraph" {
				chain = outer[len(outer)-1]
			}
			previous = strconv.Itoa(len(ids))
			out.WriteString(previous + " ")
			ids = append(ids, dotID{unquoteDOT(token), n})
		case dotSyntax:
			previous = strings.ToLower(token)
			out.WriteString(previous + " ")
			switch previous {
			case "graph", "--":
				if previous == "--" || len(outer) == 1 {
					return "", nil, line(n).errorf(`the graph is undirected; dependencies need "digraph" and "->"`)
				}
			case "->":
				if chain++; chain > maxChain {
					return "", nil, line(n).errorf("one statement chains more edges than the limit of %d", maxChain)
				}
			case ";":
				chain = outer[len(outer)-1]
			case "{":
				if outer = append(outer, chain); len(outer) > maxNesting+1 {
					return "", nil, line(n).wrap(errTooDeep)
				}
			case "}":
				chain, outer = outer[len(outer)-1], outer[:max(len(outer)-1, 1)]
			}
		}
		lines := strings.Count(token, "\n")
		out.WriteString(strings.Repeat("\n", lines))
		n += lines
	}
	return out.String(), ids, nil
}

type dotTokenKind int

const (
	dotBlank dotTokenKind = iota
	dotName
	dotSyntax
)

// nextDOTToken measures the token that starts s. The size is negative if it never ends.
func nextDOTToken(s string) (size int, kind dotTokenKind) {
	r, size := utf8.DecodeRuneInString(s)
	switch {
	case unicode.IsSpace(r):
		return size, dotBlank
	case r == '#' || strings.HasPrefix(s, "//"):
		comment, _, _ := strings.Cut(s, "\n")
		return len(comment), dotBlank
	case strings.HasPrefix(s, "/*"):
		if end := strings.Index(s[2:], "*/"); end >= 0 {
			return end + 4, dotBlank
		}
		return -1, dotBlank
	case r == '"':
		return quotedSize(s), dotName
	case r == '<':
		return htmlSize(s), dotName
	case startsEdge(s):
		return 2, dotSyntax
	}
	word := s[:wordSize(s)]
	switch strings.ToLower(word) {
	case "", "-":
		return size, dotSyntax
	case "strict", "graph", "digraph", "subgraph", "node", "edge":
		return len(word), dotSyntax
	}
	return len(word), dotName
}

func startsEdge(s string) bool { return strings.HasPrefix(s, "->") || strings.HasPrefix(s, "--") }

// wordSize takes 2ms, 1e+3 and conv-1 whole, as their writer means them.
// Graphviz would split each in two.
func wordSize(s string) int {
	for i, r := range s {
		switch {
		case r == '-' && !startsEdge(s[i:]), r == '+' && i > 0, r == '_', r == '.':
		case unicode.IsSpace(r), r < utf8.RuneSelf && !unicode.IsLetter(r) && !unicode.IsDigit(r):
			return i
		}
	}
	return len(s)
}

func quotedSize(s string) int {
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return -1
}

func htmlSize(s string) int {
	depth := 0
	for i := range len(s) {
		switch s[i] {
		case '<':
			depth++
		case '>':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

// DOT has no escapes for control characters, so they are spelled \x1b.
var dotEscaper, dotUnescaper = func() (*strings.Replacer, *strings.Replacer) {
	escapes, unescapes := []string{`\`, `\\`, `"`, `\"`}, []string{`\\`, `\`, `\"`, `"`, "\\\n", ""}
	for c := range rune(0xa0) {
		if unicode.IsControl(c) {
			spelled := `\x` + strconv.FormatInt(int64(0x100+c), 16)[1:]
			escapes, unescapes = append(escapes, string(c), spelled), append(unescapes, spelled, string(c))
		}
	}
	return strings.NewReplacer(escapes...), strings.NewReplacer(unescapes...)
}()

func quoteDOT(s string) string { return `"` + dotEscaper.Replace(s) + `"` }

func unquoteDOT(token string) string {
	switch token[0] {
	case '"':
		return dotUnescaper.Replace(token[1 : len(token)-1])
	case '<':
		return token[1 : len(token)-1]
	}
	return token
}
