package plan

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/ianlancetaylor/demangle"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/text/plain"
	"github.com/dagbench/dagbench/internal/text/textfile"
)

// maxAfterInColumn is the longest list of predecessors that the column "after" shows. A longer list goes at the end of
// its row, because every other row would be padded to its width.
const maxAfterInColumn = 16

// A printer writes one plan as text.
type printer struct {
	*Plan
	g   *dag.Graph
	out io.Writer
	// shown holds the tasks whose arguments have been printed with their launch.
	shown map[dag.TaskID]bool
}

// Print writes the plan as text, except for its source and the contents of its tables. It takes the names of tasks and
// buffers, and the tasks' arguments, from g, which must be the graph that the plan was made for.
func (p *Plan) Print(w io.Writer, g *dag.Graph) error {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	pr := &printer{Plan: p, g: g, out: out, shown: map[dag.TaskID]bool{}}
	fmt.Fprintln(out, plain.Text(strings.Join(append([]string{p.Summary}, p.Notes...), "\n")))
	if len(p.Parameters) > 0 {
		fmt.Fprintf(out, "Sizes and offsets are for %s.\n", dag.DescribeValues(p.Parameters, dag.Initial(p.Parameters)))
	}

	fmt.Fprint(out, "\nkernel\tname\truns tasks in blocks of\n")
	for n, k := range p.Kernels {
		var uses []string
		for _, u := range k.Uses {
			uses = append(uses, fmt.Sprintf("%d threads with %d shared bytes", u.Threads, u.Shared))
		}
		fmt.Fprintf(out, "%d\t%s\t%s\n", n, plain.Line(demangled(k.Name)), cmp.Or(strings.Join(uses, "; "), "-"))
	}

	fmt.Fprint(out, "\ntable\tname\tbytes\tpointers\n")
	for n, t := range p.Tables {
		fmt.Fprintf(out, "%d\t%s\t%d\t%d\n", n, t.Name, t.Bytes, len(t.Pointers))
	}

	fmt.Fprint(out, "\nop\tstream\tafter\ttasks\twork\n")
	pr.printOps(p.Ops, "", false)
	for n, nodes := range p.DeviceGraphs {
		if nodes != nil {
			fmt.Fprintf(out, "device graph %d\t\t\t\t\n", n)
			pr.printOps(nodes, "  ", true)
		}
	}
	pr.printCalls()
	return out.Flush()
}

// printCalls lists the calls that generated kernels make for tasks, since their arguments are hidden in tables.
func (pr *printer) printCalls() {
	const maxCalls = 100
	calls := 0
	for id := range dag.TaskID(pr.g.Len()) {
		t := pr.g.Task(id)
		if pr.shown[id] || (t.Launch == nil && t.Body == nil) {
			continue
		}
		calls++
		if calls == 1 {
			fmt.Fprint(pr.out, "\ntask\tcall\n")
		}
		if calls <= maxCalls {
			fmt.Fprintf(pr.out, "%s\t%s\n", plain.Line(pr.g.Name(id)), plain.Line(pr.describeCall(t)))
		}
	}
	if calls > maxCalls {
		fmt.Fprintf(pr.out, "and %d more, which dagbench export shows\n", calls-maxCalls)
	}
}

func (pr *printer) describeCall(t *dag.Task) string {
	if t.Launch == nil {
		return fmt.Sprintf("%s(%s)", t.Body.Name, pr.values(dag.Values(t.Args...)))
	}
	return fmt.Sprintf("%s(%s)", demangled(t.Launch.Kernel.Name, demangle.NoParams), pr.values(t.Launch.Args))
}

// printOps writes a row per op, followed by indented rows for the ops that it holds. If areNodes is set, the ops are
// the nodes of a CUDA graph.
func (pr *printer) printOps(ops []Op, indent string, areNodes bool) {
	for n, op := range ops {
		name := strconv.Itoa(n)
		var stream string
		switch inLoop := indent != ""; {
		case areNodes:
			name = "node " + name
		case inLoop && op.Stream == 0:
			stream = "same as loop"
		default:
			stream = pr.describeStream(op.Stream)
		}
		after := strings.Trim(fmt.Sprint(op.After), "[]")
		work := plain.Line(pr.describeWork(op))
		if slices.ContainsFunc(op.patches(), func(p Patch) bool { return p.Formula != 0 }) {
			work += ", variable"
		}
		if len(op.After) > maxAfterInColumn {
			work += "; after " + after
			after = fmt.Sprint(len(op.After), " ops")
		}
		fmt.Fprintf(pr.out, "%s%s\t%s\t%s\t%s\t%s\n", indent, name, stream, after, op.describeTasks(pr.g), work)

		pr.printOps(op.Graph, indent+"  ", true)
		if op.Loop != nil {
			pr.printOps(op.Loop.Ops, indent+"  ", areNodes)
		}
	}
}

func (p *Plan) describeStream(index int) string {
	s := p.Streams[index]
	text := strconv.Itoa(index)
	if s.Thread > 0 {
		text += fmt.Sprint(", thread ", s.Thread)
	}
	if s.HighPriority {
		text += ", high priority"
	}
	return text
}

func (op Op) describeTasks(g *dag.Graph) string {
	text := plain.Line(g.Name(op.Task))
	if op.Tasks > 1 {
		text += fmt.Sprintf(" and %d more", op.Tasks-1)
	}
	return text
}

func (pr *printer) describeWork(op Op) string {
	switch {
	case op.Graph != nil:
		return "launch a CUDA graph"
	case op.Loop != nil:
		return pr.describeLoop(op.Loop, op.Task)
	case op.Launch != nil:
		return pr.describeLaunch(op.Launch, op.Task)
	case op.Memset != nil:
		return fmt.Sprintf("set %d bytes at %s to %d", op.Memset.Bytes, pr.pointer(op.Memset.Dst), op.Memset.Value)
	case op.Copy != nil:
		return pr.describeCopy(op.Copy)
	}
	op.MustBeWait()
	return "wait"
}

func (pr *printer) describeCopy(c *Copy) string {
	text := fmt.Sprintf("copy %d bytes from %s to %s", c.Bytes, pr.pointer(c.Src), pr.pointer(c.Dst))
	if c.Chunk > 0 {
		text += fmt.Sprintf(", %d at a time", c.Chunk)
	}
	if c.OnHost {
		text += ", with memcpy"
	}
	return text
}

func (pr *printer) describeLoop(l *Loop, id dag.TaskID) string {
	text := "run " + textfile.Count(l.Iterations, "iteration")
	if l.Unrolled > 1 {
		text = fmt.Sprintf("run %d unrolled iterations", l.Unrolled)
	}
	if l.Kind != Fixed {
		text = fmt.Sprintf("%s the condition is true, %s", l.Kind, text)
	}
	if l.Enter != nil {
		text = pr.describeLaunch(l.Enter, id) + "; " + text
	}
	return text
}

// describeLaunch describes a launch by the op whose first task is id.
func (pr *printer) describeLaunch(l *Launch, id dag.TaskID) string {
	name := fmt.Sprintf("kernel %d ", l.Kernel)
	args := pr.generatedArgs(l, id)
	if written := pr.g.Task(id).Launch; written != nil && !l.Generated {
		pr.shown[id] = true
		k := &pr.Kernels[l.Kernel]
		name = demangled(k.Name, demangle.NoParams)
		values := written.Args
		if written.Packed {
			values = unpack(values, k)
		}
		args = pr.values(values)
	}

	text := fmt.Sprintf("%s<<<%s, %s, %d>>>(%s)", name, l.Grid, l.Block, l.Shared, args)
	if l.Overlap {
		text += ", PDL"
	}
	if l.Resident {
		text += ", resident"
	}
	if l.Cooperative {
		text += ", cooperative"
	}
	if l.Sized != nil {
		text += ", sized by the host"
	}
	return text
}

// String returns x alone for a one-dimensional size, and otherwise "(x, y, z)".
func (d Dim3) String() string {
	if d.IsLinear() {
		return strconv.Itoa(d[0])
	}
	return fmt.Sprintf("(%d, %d, %d)", d[0], d[1], d[2])
}

func (p Pointer) String() string {
	switch p {
	case 0:
		return "null"
	case Log:
		return "log"
	}
	table, index, offset := p.Split()
	if table {
		return fmt.Sprintf("table %d+%d", index, offset)
	}
	return fmt.Sprintf("buffer %d+%d", index, offset)
}
