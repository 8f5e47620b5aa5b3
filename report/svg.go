package report

import (
	"io"
	"slices"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/dagbench/dagbench/harness/result"
)

func writeSVG(w io.Writer, files ...*result.File) error {
	if err := checkFiles(files); err != nil {
		return err
	}
	timed := slices.DeleteFunc(contests(files), func(k *contest) bool { return len(k.ranked) == 0 })
	_, err := io.WriteString(w, overviewChart(timed).svg("Median latency of each backend, relative to the fastest", false))
	return err
}

// overviewChart shows how far each backend, in its best mode, is from the fastest in each contest.
// A backend keeps its own lane in every row, so that none hides another.
func overviewChart(all []*contest) *chart {
	const width, laneHeight, fontSize = 800, 7.5, 13
	if len(all) == 0 {
		c := newChart(width, fontSize, fontSize)
		c.HideAxes()
		c.xLabel = "No row has a timing"
		return c
	}
	var labels, notes, backends []string
	worst := 2.0
	for _, k := range all {
		winner := family(k.winners[0].Backend)
		if slices.ContainsFunc(k.winners, func(e entry) bool { return family(e.Backend) != winner }) {
			winner = "tie"
		}
		labels, notes = append(labels, k.name), append(notes, winner+", "+duration(k.ranked[0].Median))
		for _, e := range k.bestOfEachFamily() {
			backends, worst = append(backends, e.Backend), max(worst, e.Median/k.ranked[0].Median)
		}
	}
	lanes := new(palette).legend(backends)
	c := newRowChart(width, max(laneHeight*vg.Length(len(lanes)+1), 2*fontSize), fontSize, labels)
	c.legend, c.xLabel = slices.Clone(lanes), "median latency over the fastest, each backend in its best mode"
	logAxis(&c.X, 1, worst, 8, func(v float64) string { return threeFigures(v) + "×" })
	c.grid(false)
	c.annotate(notes)
	c.paint(func(b brush) {
		heading := "fastest"
		if !slices.ContainsFunc(all, func(k *contest) bool { return k.device != all[0].device }) {
			heading += " on " + c.fit(all[0].device, width/4)
		}
		b.FillText(c.textStyle(text.XRight), vg.Point{X: width - 6, Y: b.Max.Y + 1.95*fontSize}, heading)
		for i, k := range all {
			y := -float64(i)
			if i%2 == 0 {
				top, bottom := b.at(1, y+0.5).Y, b.at(1, y-0.5).Y
				b.FillPolygon(translucent(ink, 0x14), []vg.Point{{Y: top}, {X: width, Y: top}, {X: width, Y: bottom}, {Y: bottom}})
			}
			for _, e := range k.bestOfEachFamily() {
				n := slices.IndexFunc(lanes, func(l legendEntry) bool { return l.name == family(e.Backend) })
				lane := vg.Point{Y: laneHeight * (vg.Length(len(lanes)-1)/2 - vg.Length(n))}
				at := b.at(e.Median/k.ranked[0].Median, y).Add(lane)
				b.StrokeLines(draw.LineStyle{Color: translucent(lanes[n].look.color, 0x90), Width: 1.5}, []vg.Point{b.at(1, y).Add(lane), at})
				lanes[n].look.mark(b.Canvas, at, 3.7)
			}
		}
	})
	return c
}
