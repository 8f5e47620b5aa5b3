package report

import (
	"html/template"

	"github.com/dagbench/dagbench/report/internal/rank"
)

// mostCharts bounds each section of the page, and so the page's size.
const mostCharts = 60

// A gallery is a section of charts.
type gallery struct {
	ID, Title, Caption string
	Cards              []card
	LeftOut            int
}

type card struct {
	Title string
	Chart template.HTML
}

// add takes nil for no chart.
func (g *gallery) add(title string, c *chart) {
	switch {
	case c == nil:
	case len(g.Cards) == mostCharts:
		g.LeftOut++
	default:
		g.Cards = append(g.Cards, card{title, template.HTML(c.svg(g.Title+": "+title, true))})
	}
}

func galleries(devices [][]*contest, summary rank.Summary, p *palette) []gallery {
	latency := gallery{ID: "latency", Title: "Latency", Caption: "The median time from the first submit to completion, on a logarithmic axis. " +
		"The figure after ± is the reach of its 95% interval, which is drawn where it is wider than the mark. A dashed line is the lower bound."}
	occupancy := gallery{ID: "occupancy", Title: "Occupancy over time", Caption: "Resident warps as a share of the GPU's warp slots, for each backend's fastest mode. " +
		"Each traced run is stretched to the same width; its mean and its length are on the right."}
	timelines := gallery{ID: "timelines", Title: "Timelines", Caption: "When each copy engine and SM ran a task, in one traced run. Colours tell neighbouring tasks apart."}
	sweeps := gallery{ID: "sweeps", Title: "Sweeps", Caption: "Median latency along each axis. Where an axis changes the size of the tasks, " +
		"a second chart shows efficiency; a curve crosses the dashed line at the backend's METG(50%)."}
	maps := gallery{ID: "map", Title: "Winner by task size and graph width", Caption: "A mark for the fastest backend on each workload. Small marks side by side share the place."}

	// A point on a curve needs no charts of its own.
	onCurve := map[[2]string]bool{}
	for _, s := range summary.Series {
		for _, point := range s.Points {
			if len(s.Points) > 1 {
				onCurve[[2]string{point.Rows[0].Workload, s.Device}] = true
			}
		}
	}
	for _, onDevice := range devices {
		for _, k := range onDevice {
			if len(k.ranked) > 0 && (!k.swept() || !onCurve[[2]string{k.ranked[0].Workload, k.ranked[0].Device}]) {
				latency.add(k.name, latencyChart(k, p))
				occupancy.add(k.name, occupancyChart(k, p))
			}
			for _, e := range k.ranked {
				if t := timelineOf(e.Row); t != nil && len(t.Bars) > 0 {
					timelines.add(k.name+": "+e.label, timelineChart(t))
				}
			}
		}
		maps.add(onDevice[0].device, winnerMap(onDevice, p))
	}
	for _, s := range summary.Series {
		if len(s.Points) < 2 {
			continue
		}
		title := s.Workload
		if len(devices) > 1 || s.Device != devices[0][0].device {
			title += " on " + s.Device
		}
		sweeps.add(title, sweepChart(&s, p))
		if len(s.METG) > 0 {
			sweeps.add(title+": efficiency", efficiencyChart(s.METG, p))
		}
	}
	return []gallery{latency, occupancy, timelines, sweeps, maps}
}
