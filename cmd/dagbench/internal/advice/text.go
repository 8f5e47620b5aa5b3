package advice

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/measure/search"
	"github.com/dagbench/dagbench/internal/measure/verdict"
	"github.com/dagbench/dagbench/internal/text/plain"
	"github.com/dagbench/dagbench/internal/text/textfile"
	"github.com/dagbench/dagbench/spec"
)

// A paragraph is a group of lines. joinParagraphs puts a blank line between paragraphs, and skips empty ones.
type paragraph []string

// section returns a heading followed by indented lines, or nothing if there are no lines.
func section(heading string, lines []string) paragraph {
	if len(lines) == 0 {
		return nil
	}
	p := paragraph{heading}
	for _, line := range lines {
		p = append(p, "  "+line)
	}
	return p
}

// formatDuration formats a time that is given in microseconds.
func formatDuration(us float64) string {
	switch {
	case us < 100:
		return fmt.Sprintf("%.1f us", us)
	case us < 10_000:
		return fmt.Sprintf("%.0f us", us)
	}
	return fmt.Sprintf("%.1f ms", us/1000)
}

// WriteTable writes the advice as text: the recommendation, what to change in a recorded program, and then each
// backend's best candidate with the main reason why it loses.
func (a *Advice) WriteTable(w io.Writer) error {
	best := a.bestOfEachBackend()
	table, err := a.candidateTable(best)
	if err != nil {
		return err
	}
	return a.write(w, a.recommendation(),
		table,
		a.mainLosses(best),
		a.backendsWithoutResult(best),
		a.winnerNotes(),
		a.searchSummary("Each row is a backend's best; advise --all lists the others, and explains the columns."))
}

// WriteAll is like WriteTable, but it writes every candidate, cause and note, and a key to the table's columns.
func (a *Advice) WriteAll(w io.Writer) error {
	all := make([]int, len(a.Candidates))
	for i := range all {
		all[i] = i
	}
	table, err := a.candidateTable(all)
	if err != nil {
		return err
	}
	return a.write(w, append(a.recommendation(), a.closestRivals()...),
		table,
		a.tableKey(),
		a.allLosses(),
		a.backendsWithoutResult(all),
		append(a.winnerNotes(), a.otherNotes()...),
		a.searchSummary("The table leaves out options that gained nothing."))
}

// write writes the title, the recommendation, any advice on a recorded program, and the details.
func (a *Advice) write(w io.Writer, recommendation paragraph, details ...paragraph) error {
	paragraphs := []paragraph{{a.title()}, recommendation}
	if a.Program != nil {
		paragraphs = append(paragraphs, a.Program.paragraphs()...)
	}
	_, err := io.WriteString(w, joinParagraphs(append(paragraphs, details...)))
	return err
}

// bestOfEachBackend returns the indices of one candidate per backend: its best confirmed one, or else its first.
// Candidates that failed are always included, since they make the command fail.
func (a *Advice) bestOfEachBackend() (indices []int) {
	best := map[string]int{}
	for i, c := range a.Candidates {
		earlier, seen := best[spec.Name(c.Backend)]
		if !seen || (c.Confirmed && !a.Candidates[earlier].Confirmed) {
			best[spec.Name(c.Backend)] = i
		}
	}
	for i, c := range a.Candidates {
		if best[spec.Name(c.Backend)] == i || a.Rows[i].Status == result.Failed {
			indices = append(indices, i)
		}
	}
	return indices
}

// joinParagraphs also removes control characters, since the lines hold names from users' files.
func joinParagraphs(paragraphs []paragraph) string {
	var text strings.Builder
	for _, p := range paragraphs {
		if len(p) > 0 && text.Len() > 0 {
			text.WriteString("\n")
		}
		for _, line := range p {
			text.WriteString(plain.Line(line) + "\n")
		}
	}
	return text.String()
}

func (a *Advice) title() string {
	winner := a.Rows[0]
	title := fmt.Sprintf("%s (%s) on %s", a.Workload, textfile.Count(winner.Tasks, "task"), winner.Device)
	switch {
	case winner.Changing != "":
		title += fmt.Sprintf(", changing its %s for each run", winner.Changing)
	case a.Runs > 0:
		title += fmt.Sprintf(", with set-up spread over --runs=%d", a.Runs)
	}
	return title
}

// recommendation names the winner, and says how it compares with the lower bound and when its set-up pays back.
func (a *Advice) recommendation() paragraph {
	winner := a.Rows[0]
	choice := a.Recommended
	if a.KeepsOrder() {
		choice += " with --edges=recorded"
	}
	p := paragraph{fmt.Sprintf("Use %s: %s per run (%s).", choice, formatDuration(winner.Median), winner.Plan)}

	switch {
	case a.BoundRatio >= 1:
		p = append(p, fmt.Sprintf("The winner takes %.2f times the lower bound of %s, "+
			"so no schedule of these tasks can save more than %.0f%%.",
			a.BoundRatio, formatDuration(a.Bound), 100*(1-1/a.BoundRatio)))
	case a.Bound > 0:
		p = append(p, fmt.Sprintf("The winner beats the lower bound of %s, which is estimated by timing each task alone.",
			formatDuration(a.Bound)))
	}

	for _, payback := range a.Paybacks {
		p = append(p, fmt.Sprintf("Counting set-up, %s beats %s if the graph runs at least %d times.",
			payback.Backend, payback.Over, payback.Runs))
	}
	p = append(p, a.throughputLines()...)
	if a.Caching != nil {
		p = append(p, a.Caching.describe())
	}
	return p
}

// closestRivals names the candidates that tie with the winner, and the best that does not.
func (a *Advice) closestRivals() (p paragraph) {
	if len(a.Ties) > 0 {
		p = append(p, "The winner ties with "+strings.Join(a.Ties, " and ")+".")
	}
	if m := a.Margin; m != nil {
		p = append(p, fmt.Sprintf("%s, %s, takes %.2f times as long (95%% confidence interval: %.2f to %.2f).",
			a.runnerUpTitle(), a.RunnerUp, m.Ratio, m.Low, m.High))
	}
	return p
}

// runnerUpTitle introduces the runner-up. Only a confirmed candidate can be that, so others may be above it in the table.
func (a *Advice) runnerUpTitle() string {
	position := slices.IndexFunc(a.Candidates, func(c Candidate) bool { return c.Backend == a.RunnerUp })
	if slices.ContainsFunc(a.Candidates[:position], func(c Candidate) bool { return !c.Confirmed }) {
		return "The next best of the rows without a *"
	}
	return "The next best"
}

// candidateTable has a row for each of these candidates.
func (a *Advice) candidateTable(indices []int) (paragraph, error) {
	var cells [][]string
	for _, i := range indices {
		c := a.Candidates[i]
		r := a.Rows[i]
		if r.Timing == nil {
			cells = append(cells, []string{c.Backend, string(r.Status), "", "", "", ""})
			continue
		}
		cells = append(cells, []string{
			c.Backend,
			a.verdictCell(c),
			plain.FirstClause(r.Plan),
			formatDuration(r.Median),
			fmt.Sprintf("%.2f (%.2f to %.2f)", c.Verdict.Ratio, c.Verdict.Low, c.Verdict.High),
			formatDuration(search.SetUp(r)),
		})
	}

	var table strings.Builder
	err := plain.Table(&table, []string{"backend", "verdict", "plan", "median", "relative time", "set-up"}, cells, 3)
	return strings.Split(strings.TrimSuffix(table.String(), "\n"), "\n"), err
}

func (a *Advice) verdictCell(c Candidate) string {
	switch {
	case c.Backend == a.Recommended:
		return "recommended"
	case !c.Confirmed:
		return string(c.Verdict.Outcome) + " *"
	}
	return string(c.Verdict.Outcome)
}

// tableKey explains each column of the table.
func (a *Advice) tableKey() paragraph {
	winner := a.Rows[0]
	var lines []string
	explain := func(column, meaning string) { lines = append(lines, fmt.Sprintf("%-14s %s", column, meaning)) }

	explain("backend", "the value to give to --backend; dagbench list explains the names and options")
	if !winner.UsesRuntime() {
		explain("", "a name without options also needs --trial=false, or else a trial may choose options for it")
	}
	explain("verdict", fmt.Sprintf("compared with the winner (the recommended backend); "+
		"a tie is under %.0f%% or within the noise",
		100*verdict.MinEffect))
	if slices.ContainsFunc(a.Candidates, func(c Candidate) bool { return c.Verdict != nil && !c.Confirmed }) {
		explain("", "* marks a verdict from the search's short samples, which were not repeated")
	}
	if !winner.UsesRuntime() {
		explain("plan", "how the backend runs the graph; dagbench plan shows more, but uses only estimates and so may differ")
		explain("median", "the time of one run, from the first submission until the host knows that it is complete")
		if winner.SetsParameters {
			explain("", "it includes setting the variable parameters")
		}
	} else {
		explain("plan", "how the backend runs the graph")
		explain("median", "the time of one run, including the planning and upload of its graph")
	}
	if a.Runs == 0 {
		explain("relative time", "the median divided by the winner's (with a 95% confidence interval)")
	} else {
		explain("relative time", fmt.Sprintf("the median plus 1/%d of the set-up, divided by the same for the winner "+
			"(with a 95%% confidence interval)", a.Runs))
	}
	explain("set-up", "paid once: preparing the plan and the first run's extra time, but not compiling or timing tasks")
	return section("How to read a row:", lines)
}

// searchSummary says how far the search went, followed by a sentence on which of its results are shown.
func (a *Advice) searchSummary(shown string) paragraph {
	p := paragraph{fmt.Sprintf("The search tried %d combinations of backend and options. %s", a.Tried, shown)}
	if a.OutOfTime {
		p = append(p, "The search ran out of time; a larger --budget would try more.")
	}
	return p
}

// phrase returns the words for a cause that follow "loses 5.0 us".
func (k CauseKind) phrase() string {
	switch k {
	case serialisation:
		return "by running " + string(k)
	case queueing:
		return "by " + string(k)
	case gridLimit:
		return "to the " + string(k)
	default:
		return "to " + string(k)
	}
}

const lossesHeading = "Why the others lose (extra time per run, compared with the winner):"

func (c Cause) describe(backend string) string {
	return fmt.Sprintf("%s loses %s %s: %s", backend, formatDuration(c.Time), c.Kind.phrase(), c.Evidence)
}

// mainLosses has a line for the largest cause of each of these candidates, if any is known.
func (a *Advice) mainLosses(indices []int) paragraph {
	var lines []string
	for _, i := range indices {
		if c := a.Candidates[i]; len(c.Causes) > 0 {
			lines = append(lines, c.Causes[0].describe(c.Backend))
		}
	}
	return section(lossesHeading, lines)
}

// allLosses has a line for each cause of each slower candidate, followed by the candidates whose causes are unknown.
func (a *Advice) allLosses() paragraph {
	var lines, spread, untraced []string
	for i, c := range a.Candidates {
		for _, cause := range c.Causes {
			lines = append(lines, cause.describe(c.Backend))
		}
		switch {
		case len(c.Causes) > 0 || c.Verdict == nil || c.Verdict.Outcome != verdict.Slower:
		case hasPath(a.Rows[i]) && hasPath(a.Rows[0]):
			spread = append(spread, c.Backend)
		default:
			untraced = append(untraced, c.Backend)
		}
	}
	if len(spread) > 0 {
		lines = append(lines, "no single cause stands out for: "+strings.Join(spread, "; "))
	}
	if len(untraced) > 0 {
		lines = append(lines, "there are no traces to compare for: "+strings.Join(untraced, "; "))
	}
	return section(lossesHeading, lines)
}

// backendsWithoutResult gives the reason for each of these candidates that has no timing.
func (a *Advice) backendsWithoutResult(indices []int) paragraph {
	var lines []string
	for _, i := range indices {
		if r := a.Rows[i]; r.Status != result.OK {
			lines = append(lines, fmt.Sprintf("%s %s: %s", r.Backend, r.Status, r.Reason))
		}
	}
	return section("These backends gave no result:", lines)
}

func (a *Advice) winnerNotes() (p paragraph) {
	winner := a.Rows[0]
	for _, note := range slices.Concat(winner.Notes, winner.Warnings) {
		p = append(p, "Note: "+note)
	}
	return p
}

// otherNotes returns each note that the winner does not have, once.
func (a *Advice) otherNotes() (p paragraph) {
	shown := slices.Clone(a.Rows[0].Notes)
	for _, r := range a.Rows {
		for _, note := range r.Notes {
			if !slices.Contains(shown, note) {
				shown = append(shown, note)
				p = append(p, fmt.Sprintf("Note on %s: %s", r.Backend, note))
			}
		}
	}
	return p
}
