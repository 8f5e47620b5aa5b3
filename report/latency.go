package report

import (
	"fmt"
	"math"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// latencyChart shows the median and its interval for each ranked row of a contest, and the lower bound.
func latencyChart(k *contest, p *palette) *chart {
	var labels, notes []string
	lo, hi := math.Inf(1), 0.0
	for _, e := range k.ranked {
		labels = append(labels, e.label)
		notes = append(notes, fmt.Sprintf("%s ±%.1f%%", duration(e.Median), 100*max(e.High-e.Median, e.Median-e.Low)/e.Median))
		lo, hi = min(lo, e.Low), max(hi, e.High)
	}
	bound := k.ranked[0].Bound
	if bound > 0 {
		lo, hi = min(lo, bound), max(hi, bound)
	}
	c := newRowChart(cardWidth, 16, 10.5, labels)
	logAxis(&c.X, lo, hi, 3, duration)
	c.grid(false)
	c.annotate(notes)
	c.paint(func(b brush) {
		if bound > 0 {
			b.StrokeLines(dashedLine, []vg.Point{b.at(bound, c.Y.Min), b.at(bound, c.Y.Max)})
		}
		for i, e := range k.ranked {
			y, l := -float64(i), p.look(e.Backend)
			l.interval(b, b.at(e.Low, y), b.at(e.High, y))
			l.mark(b.Canvas, b.at(e.Median, y), 3.4)
		}
	})
	return c
}

// interval is left out where the mark would hide it.
func (l look) interval(b brush, low, high vg.Point) {
	if length := high.Sub(low); length.X+length.Y > 4 {
		b.StrokeLines(draw.LineStyle{Color: l.color, Width: 1.4}, []vg.Point{low, high})
	}
}
