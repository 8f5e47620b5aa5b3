package dagfile

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/suggest"
)

// parseInt reads a whole number between lo and hi, also when spelled 0xff, 1_024 or 1e6.
func parseInt(what, text string, lo, hi int) (int, error) {
	digits, base := strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 10
	if strings.ContainsAny(digits, "xX") {
		base = 0
	}
	v, err := strconv.ParseInt(digits, base, 64)
	if err != nil {
		f, err := strconv.ParseFloat(digits, 64)
		if err != nil || f != math.Trunc(f) || math.Abs(f) > 1<<53 {
			return 0, fmt.Errorf("%s must be a whole number, not %s", what, excerpt(text))
		}
		v = int64(f)
	}
	if v < int64(lo) || v > int64(hi) {
		return 0, fmt.Errorf("%s must be between %d and %d, not %d", what, lo, hi, v)
	}
	return int(v), nil
}

// product multiplies whole numbers above zero, up to a limit.
func product(what string, factors []string, limit int) (int, error) {
	p := 1
	for _, text := range factors {
		v, err := parseInt(what, text, 1, limit)
		if err != nil {
			return 0, err
		}
		if v > limit/p {
			return 0, fmt.Errorf("%s is above the limit of %d", what, limit)
		}
		p *= v
	}
	return p, nil
}

// parseFloat rounds to a float of so many bits. It also takes YAML's .inf and .nan.
func parseFloat(what, text string, bits int) (float64, error) {
	v, err := strconv.ParseFloat(yamlFloats.Replace(strings.ToLower(strings.TrimSpace(text))), bits)
	if err != nil {
		return 0, fmt.Errorf("%s must be a number that f%d holds, not %s", what, bits, excerpt(text))
	}
	return v, nil
}

var yamlFloats = strings.NewReplacer(".inf", "inf", ".nan", "nan", "_", "")

func notFinite(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }

func formatFloat(v float64) string { return strconv.FormatFloat(v, 'g', -1, 64) }

func parseType(name string) (dag.Type, error) {
	return parseChoice("type", name, dag.Uint8, dag.Int32, dag.Uint32, dag.Float32, dag.Float64)
}

func parseSpace(name string) (dag.Space, error) {
	return parseChoice("space", name, dag.Device, dag.Pinned, dag.Pageable)
}

func parseChoice[T fmt.Stringer](what, name string, choices ...T) (T, error) {
	var names []string
	for _, c := range choices {
		if strings.EqualFold(strings.TrimSpace(name), c.String()) {
			return c, nil
		}
		names = append(names, c.String())
	}
	return choices[0], suggest.Unknown(what, name, names)
}
