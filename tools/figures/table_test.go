package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestLayouts(t *testing.T) {
	results := fstest.MapFS{"r.csv": {Data: []byte(`workload,backend,status,median_us,plan
a,x,ok,1234.56,
a,y,ok,7.26,"one block; a, b"
b,x,failed,,
b,z,ok,1.00,"1,000 launches, c"
`)}, "g.csv": {Data: []byte(`workload,backend,status,median_us,plan
a,own,ok,800.00,p
b,own,ok,100.00,p
a,x,ok,100.00,p
a,y,ok,200.00,p
b,x,unsupported,,
b,y,ok,200.00,p
`)}}
	for directive, want := range map[string]string{
		"r pivot median_us backend~x|y": "| workload | `x` | `y` |\n| --- | --- | --- |\n" +
			"| `a` | 1235 | **7.3** <br><sub>one block</sub> |\n",
		"r rows backend,median_us workload~b":       "| `x` | failed |\n| `z` | 1.0 |\n",
		"r rows backend,median_us workload~nothing": "no rows",
		"r rows backend,plan workload~b":            "| `z` | 1,000 launches |\n",
		"g gains median_us": "| `a` | 800 | **100** | 200 | 8.00 |\n| `b` | **100** | unsupported | 200 | 0.50 |\n" +
			"| geometric mean |  |  |  | 2.00 |\n",
		"r rows speed": `no column "speed"`,
	} {
		got, err := refresh("<!-- figures "+directive+" -->\nstale\n<!-- end -->", results)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "stale") {
			t.Errorf("%s gave\n%s\nwant\n%s", directive, got, want)
		}
	}
}

func TestDocsMatchResults(t *testing.T) {
	for _, path := range pages("../..") {
		page, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if fresh, err := refresh(string(page), os.DirFS("../../results")); err != nil || fresh != string(page) {
			t.Errorf("%s is out of date; run `go run ./tools/figures` (%v)", path, err)
		}
	}
}
