package text

import "strconv"

// ThreeFigures rounds v, and shows it without an exponent.
func ThreeFigures(v float64) string {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	return strconv.FormatFloat(v, 'f', -1, 64)
}

// Duration shows a time in the unit that suits it.
func Duration(us float64) string {
	switch {
	case us >= 999_500:
		return ThreeFigures(us/1e6) + " s"
	case us >= 999.5:
		return ThreeFigures(us/1e3) + " ms"
	}
	return ThreeFigures(us) + " µs"
}

// brief shows a time to about three figures, without an exponent.
func brief(us float64) string {
	if us < 100 {
		return decimals(us, 1)
	}
	return decimals(us, 0)
}

func percent(share float64) string { return decimals(100*share, 0) + "%" }

func decimals(v float64, n int) string { return strconv.FormatFloat(v, 'f', n, 64) }

// Share is a percentage that keeps two figures of a small one.
func Share(v float64) string {
	switch {
	case v < 0.01:
		return decimals(100*v, 2) + "%"
	case v < 0.1:
		return decimals(100*v, 1) + "%"
	}
	return percent(v)
}
