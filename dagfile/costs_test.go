package dagfile

import (
	"math"
	"strings"
	"testing"
)

func TestCostScale(t *testing.T) {
	for name, want := range map[string]string{
		"diamond-saga.json": "a:100 b:200<a c:200<a d:400<b<c",
		"diamond.yaml":      "a:2500 b:5000<a c:5000<a d:10000<b<c",
	} {
		if g := mustRead(t, "testdata/"+name, Options{CostScale: 1000}); outline(g) != want || !hasNote(g, "scaled by 1000 us") {
			t.Errorf("%s: got %s with notes %q", name, outline(g), g.Notes())
		}
	}
	for _, scale := range []float64{-1, math.NaN(), math.Inf(1)} {
		if _, err := Read("testdata/diamond.yaml", Options{CostScale: scale}); err == nil {
			t.Errorf("scale %v is accepted", scale)
		}
	}
}

func TestCostTable(t *testing.T) {
	const want = "a:2.5 b:2000<a c:7<a d:10<b<c"
	for name, text := range map[string]string{
		"no header":      "c,7\nalign,2ms\n",
		"any header":     "what,how long\nalign, 2000\n\n# slow\n\"c\",7,\n",
		"spreadsheet":    "\ufeffTimings;\r\n;\r\nDuration (ms);Task\r\n2;align\r\n0.007;c\r\n",
		"tabs":           "kernel\tduration_ns\nalign\t2e6\nc\t7000\n",
		"trace":          "align,2000\nc,6\nc,7\nc,900\n",
		"profiler table": "Time (%),Total Time (ns),Avg (ns),Med (ns),Name\n99,1,1,2000000,align\n1,1,1,7000,c\n",
	} {
		g := mustRead(t, "testdata/diamond-wfformat.json", Options{Costs: tempFile(t, "costs.csv", text)})
		if outline(g) != want || !hasNote(g, "the costs of 2 of 4 tasks") || hasNote(g, "warning") {
			t.Errorf("%s: got %s with notes %q", name, outline(g), g.Notes())
		}
	}
	g := mustRead(t, "testdata/diamond.dot", Options{Costs: tempFile(t, "costs.csv", "a,1\nzz,2\n")})
	if !hasNote(g, "warning: no task or kernel matches 1 name") {
		t.Errorf("notes %q lack the unused name", g.Notes())
	}
}

func TestCostTableErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":           "costs.csv: the file has no rows",
		"a,NaN":      "costs.csv:1: cost NaN",
		"a,1\nb,-1":  "costs.csv:2: cost -1 is negative",
		"a,1\nb,1,5": "costs.csv:2: the row has 3 fields",
		"a;1\nb;1,5": `costs.csv:2: cost "1,5" is not a duration`,
		"nobody,1\n": "no task or kernel has any of the names",
		"a,1\n\"b,2": "costs.csv:2: extraneous or missing",
	} {
		_, err := Read("testdata/diamond.dot", Options{Costs: tempFile(t, "costs.csv", text)})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
