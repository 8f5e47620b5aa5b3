package report

import (
	"image/color"
	"slices"
	"strings"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A look tells a backend apart by shape as well as by colour, and is the same in every chart.
type look struct {
	color  color.NRGBA
	shape  []vg.Point // a polygon about the origin; a disc if nil
	dashes []vg.Length
}

var (
	square   = []vg.Point{{X: -.9, Y: -.9}, {X: .9, Y: -.9}, {X: .9, Y: .9}, {X: -.9, Y: .9}}
	diamond  = []vg.Point{{X: -1.25}, {Y: -1.25}, {X: 1.25}, {Y: 1.25}}
	upward   = []vg.Point{{X: -1.2, Y: -.9}, {X: 1.2, Y: -.9}, {Y: 1.2}}
	downward = []vg.Point{{X: -1.2, Y: .9}, {X: 1.2, Y: .9}, {Y: -1.2}}
	bowTie   = []vg.Point{{X: -1, Y: -1}, {X: 1, Y: 1}, {X: 1, Y: -1}, {X: -1, Y: 1}}
	forward  = []vg.Point{{X: -.9, Y: -1.2}, {X: -.9, Y: 1.2}, {X: 1.2}}
)

var builtIn = []string{"streams", "fused", "graphs", "dynpar", "persistent", "cpu"}

// looks has one for each built-in backend, and then those that users' own backends share.
var looks = []look{
	{color: color.NRGBA{0xD9, 0x8E, 0x04, 0xFF}, shape: upward},
	{color: color.NRGBA{0x12, 0xA1, 0x76, 0xFF}, shape: square},
	{color: color.NRGBA{0x34, 0x87, 0xE8, 0xFF}},
	{color: color.NRGBA{0xE5, 0x53, 0x4B, 0xFF}, shape: downward},
	{color: color.NRGBA{0xB0, 0x6A, 0xDB, 0xFF}, shape: diamond},
	{color: color.NRGBA{0x8B, 0x90, 0x98, 0xFF}, shape: bowTie},
	{color: color.NRGBA{0x14, 0xA3, 0xB8, 0xFF}, shape: forward},
	{color: color.NRGBA{0xDB, 0x61, 0xA2, 0xFF}, shape: bowTie},
	{color: color.NRGBA{0x8C, 0x9A, 0x1E, 0xFF}, shape: diamond},
}

// family is a backend's name without its options.
func family(backend string) string {
	name, _, _ := strings.Cut(backend, ":")
	return name
}

// A palette lists families in the order of their looks, and learns new ones as they come.
type palette struct{ others []string }

func (p *palette) index(backend string) int {
	name := family(backend)
	if i := slices.Index(builtIn, name); i >= 0 {
		return i
	}
	if !slices.Contains(p.others, name) {
		p.others = append(p.others, name)
	}
	return len(builtIn) + slices.Index(p.others, name)
}

func (p *palette) look(backend string) look {
	i := p.index(backend)
	if i >= len(looks) {
		i = len(builtIn) + (i-len(builtIn))%(len(looks)-len(builtIn))
	}
	return looks[i]
}

// legend names each family of the backends once.
func (p *palette) legend(backends []string) []legendEntry {
	var entries []legendEntry
	for _, same := range groupBy(backends, family) {
		entries = append(entries, legendEntry{name: family(same[0]), look: p.look(same[0])})
	}
	slices.SortFunc(entries, func(a, b legendEntry) int { return p.index(a.name) - p.index(b.name) })
	return entries
}

func (l look) line() draw.LineStyle {
	return draw.LineStyle{Color: l.color, Width: 1.4, Dashes: l.dashes}
}

func (l look) mark(c draw.Canvas, at vg.Point, radius vg.Length) {
	if l.shape == nil {
		c.DrawGlyphNoClip(draw.GlyphStyle{Color: l.color, Radius: radius, Shape: draw.CircleGlyph{}}, at)
		return
	}
	corners := make([]vg.Point, len(l.shape))
	for i, corner := range l.shape {
		corners[i] = at.Add(corner.Scale(radius))
	}
	c.FillPolygon(l.color, corners)
}
