package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/plain"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string

	pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{"text": plain.Text, "clauses": clauses}).Parse(pageSource))
)

// clauses cuts a spec where a line may break.
func clauses(s string) []string { return strings.SplitAfter(plain.Text(s), ",") }

type page struct {
	Style        template.CSS
	Devices      []deviceVerdict
	Findings     []finding
	Galleries    []gallery
	Tables       []section
	Environments []section
}

func writeHTML(w io.Writer, files ...*result.File) error {
	if err := checkFiles(files); err != nil {
		return err
	}
	all, p := contests(files), &palette{}
	devices := groupBy(all, func(k *contest) string { return k.device })
	summary := summariseSweeps(files)

	pg := page{Style: template.CSS(pageStyle), Findings: findings(summary)}
	for _, onDevice := range devices {
		pg.Devices = append(pg.Devices, judge(onDevice, p))
	}
	pg.Galleries = slices.DeleteFunc(galleries(devices, summary, p), func(g gallery) bool { return len(g.Cards) == 0 })
	for _, k := range all {
		pg.Tables = append(pg.Tables, k.section())
	}
	for i, f := range files {
		s := section{Title: fmt.Sprint("File ", i+1), Rows: [][]string{{"measured", f.Environment.Time}}}
		for _, c := range conditions {
			s.Rows = append(s.Rows, []string{c.name, c.value(f)})
		}
		s.Rows = slices.DeleteFunc(s.Rows, func(row []string) bool { return row[1] == "" })
		pg.Environments = append(pg.Environments, s)
	}
	return pageTemplate.Execute(w, pg)
}
