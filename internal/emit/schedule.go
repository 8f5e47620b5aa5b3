package emit

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plan"
)

// A scheduleWriter prints ops as the text that project/src/schedule.cpp reads. templates/schedule.txt.tmpl describes
// the format.
type scheduleWriter struct {
	*planFolder
	strings.Builder
}

// Schedule returns the sections of schedule.txt: the run, and each CUDA graph that kernels launch.
func (p *planFolder) Schedule() string {
	s := &scheduleWriter{planFolder: p}
	s.WriteString("run")
	s.block(p.Plan.Ops, "", "", nil)
	for i, nodes := range p.Plan.DeviceGraphs {
		if nodes != nil {
			fmt.Fprintf(s, "\ndevice_graph dst=%s", s.address(p.Plan.Handles.Add(8*i), 0))
			s.block(nodes, "", "", nil)
		}
	}
	return s.String()
}

// block ends the current line with a brace and the comment, and prints the ops and the closing brace. For a loop, enter
// is the launch that first tests its condition, if it has one.
func (s *scheduleWriter) block(ops []plan.Op, indent, comment string, enter *plan.Launch) {
	s.WriteString(" {" + comment + "\n")
	if enter != nil {
		s.WriteString(indent + "  enter launch " + s.Kernels[enter.Kernel].Label)
		s.launch(enter, 0)
		s.WriteString("\n")
	}
	for i, op := range ops {
		fmt.Fprintf(s, "%s  %d", indent, i)
		s.op(op, indent+"  ")
	}
	s.WriteString(indent + "}\n")
}

var loopWords = map[plan.LoopKind]string{plan.Fixed: "repeat", plan.While: "while", plan.If: "if"}

// op prints the rest of an op's line, after its number, and any ops that it holds.
func (s *scheduleWriter) op(op plan.Op, indent string) {
	begin := func(word string) {
		s.WriteString(" " + word)
		s.field("stream", op.Stream)
		if len(op.After) > 0 {
			s.WriteString(" after=" + list(",", op.After))
		}
	}
	switch {
	case op.Launch != nil:
		begin("launch " + s.Kernels[op.Launch.Kernel].Label)
		s.launch(op.Launch, op.Task)
	case op.Copy != nil:
		begin("copy")
		c := op.Copy
		fmt.Fprintf(s, " dst=%s src=%s bytes=%s",
			s.address(c.Dst, c.VariableDst), s.address(c.Src, c.VariableSrc), term(c.Bytes, c.VariableBytes))
		s.field("chunk", c.Chunk)
		s.flag("on_host", c.OnHost)
	case op.Memset != nil:
		begin("memset")
		m := op.Memset
		fmt.Fprintf(s, " dst=%s bytes=%d value=%d", s.address(m.Dst, m.VariableDst), m.Bytes, m.Value)
	case op.Graph != nil:
		begin("graph")
	case op.Loop != nil:
		begin(loopWords[op.Loop.Kind])
		s.field("iterations", op.Loop.Iterations)
	default:
		op.MustBeWait()
		begin("wait")
	}

	comment := ""
	if op.Tasks > 0 {
		comment = "  # " + strconv.Quote(s.Graph.Name(op.Task))
	}
	if op.Tasks > 1 {
		comment += fmt.Sprintf(" and %d more", op.Tasks-1)
	}
	switch {
	case op.Graph != nil:
		s.block(op.Graph, indent, comment, nil)
	case op.Loop != nil:
		s.block(op.Loop.Ops, indent, comment, op.Loop.Enter)
	default:
		s.WriteString(comment + "\n")
	}
}

// field prints name=value, unless the value is zero, which is every field's default.
func (s *scheduleWriter) field(name string, value int) {
	if value != 0 {
		fmt.Fprintf(s, " %s=%d", name, value)
	}
}

func (s *scheduleWriter) flag(name string, on bool) {
	if on {
		s.WriteString(" " + name)
	}
}

// term returns a number, or else the formula that computes it.
func term(number int, formula plan.FormulaID) string {
	if formula != 0 {
		return fmt.Sprint("$", formula)
	}
	return strconv.Itoa(number)
}

func dimensions(d plan.Dim3, formulas [3]plan.FormulaID) string {
	x := term(d[0], formulas[0])
	if d.IsLinear() && formulas[1] == 0 && formulas[2] == 0 {
		return x
	}
	return x + "," + term(d[1], formulas[1]) + "," + term(d[2], formulas[2])
}

// launch prints the fields of a launch. The task matters only if it is device-sized.
func (s *scheduleWriter) launch(l *plan.Launch, task dag.TaskID) {
	fmt.Fprintf(s, " grid=%s block=%s", dimensions(l.Grid, l.VariableGrid), dimensions(l.Block, [3]plan.FormulaID{}))
	s.field("shared", l.Shared)
	s.flag("pdl", l.Overlap)
	s.flag("resident", l.Resident)
	s.flag("cooperative", l.Cooperative)
	if spread := l.Sized; spread != nil {
		t := s.Graph.Task(task)
		fmt.Fprintf(s, " extent=%s task=%d max_extent=%d unit=%d grain=%d",
			s.address(plan.InBuffer(*t.Size), 0), task, t.Extent(), spread.Unit, spread.Grain)
		if spread.Varied {
			s.field("enough_blocks", plan.EnoughBlocks)
		}
	}

	separator := " args="
	for _, a := range l.Args {
		s.WriteString(separator + s.arg(a))
		separator = ","
	}
}

func (s *scheduleWriter) arg(a plan.Arg) string {
	switch word := uint64(a.Number); {
	case a.Pointer != 0:
		return s.address(a.Pointer, a.Formula)
	case a.Condition:
		return "condition"
	case word>>32 == 0 || a.Formula != 0:
		return term(a.Number, a.Formula)
	default:
		// A large word is more likely to be two fields or a double than a count, so hexadecimal is easier to read.
		return "0x" + strconv.FormatUint(word, 16)
	}
}

// address returns a pointer as @label or @label+offset. The formula, if there is one, computes the offset.
func (s *scheduleWriter) address(p plan.Pointer, formula plan.FormulaID) (text string) {
	table, index, offset := p.Split()
	if table {
		text = "@" + s.Tables[index].Label
	} else {
		text = "@" + s.Buffers[index].Label
	}
	if offset > 0 || formula != 0 {
		text += "+" + term(offset, formula)
	}
	return text
}
