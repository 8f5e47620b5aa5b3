package emit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/host/hostmem"
	"github.com/dagbench/dagbench/internal/measure/reference"
)

// A buffer is a dag.Buffer as the templates see it.
type buffer struct {
	*dag.Buffer
	// Label is the buffer's name as an identifier.
	Label string
	// File names the file in the data folder that holds the initial contents. It is empty if those are zeros.
	File string
	// PoisonedFile names the file that the check uses in its place, if the buffer has Poisoned contents.
	PoisonedFile string
	// Written is set if a task may write the buffer.
	Written bool
	// Required is set if the initial contents are left out of the project, so that the caller must bind the buffer.
	Required bool
	// Untyped is set if the buffer is a recorded allocation, which may hold elements of any types.
	Untyped bool
}

// An output is an Output of check/outputs.h.
type output struct {
	buffer
	// Index is the buffer's index.
	Index int
	// File names the file that holds the expected contents. It is empty if the host cannot compute them.
	File string
}

var numpyNames = strings.NewReplacer("bf", "bfloat", "f", "float", "u", "uint", "i", "int")

// TypeName returns NumPy's name for the buffer's type.
func (b buffer) TypeName() string { return numpyNames.Replace(b.Type.String()) }

// Dimensions returns the buffer's shape, or just its length if the shape does not fit in an emitted_buffer.
func (b buffer) Dimensions() []int {
	const maxDimensions = 8
	if len(b.Shape) == 0 || len(b.Shape) > maxDimensions {
		return []int{b.Len}
	}
	return b.Shape
}

// ShippedFile returns File, unless that is left out of the project.
func (b buffer) ShippedFile() string {
	if b.Required {
		return ""
	}
	return b.File
}

// Roles returns the buffer's roles, named as in emitted_role but in lower case.
func (b buffer) Roles() (roles []string) {
	if b.Fill != nil && !b.Overwritten {
		roles = append(roles, "input")
	}
	if b.Output && !b.Scratch {
		roles = append(roles, "output")
	}
	if b.Written {
		roles = append(roles, "written")
	}
	if b.Required {
		roles = append(roles, "required")
	}
	if b.Untyped {
		roles = append(roles, "untyped")
	}
	return roles
}

// addData describes the buffers, and adds the files of the inputs and of the expected outputs that the host knows.
func (w *printer) addData() ([]output, error) {
	if err := w.describeBuffers(); err != nil {
		return nil, err
	}

	memory := reference.Inputs(w.Graph, w.Seed)
	for i := range w.buffers {
		b := &w.buffers[i]
		if b.Fill != nil && slices.ContainsFunc(memory[i], func(c byte) bool { return c != 0 }) {
			b.File = w.addDataFile(b.Label+".bin", memory[i])
			b.Required = w.omits(b.Bytes())
		}
		if b.Poisoned != nil {
			b.PoisonedFile = w.addDataFile(b.Label+".poisoned.bin", b.Poisoned)
		}
	}
	return w.addOutputs(memory)
}

// OtherValues returns a second value for each variable parameter, which the check also runs with.
func (p *Project) OtherValues() (values []dag.Arg) {
	random := rand.New(rand.NewPCG(p.Seed, 0))
	for _, parameter := range p.Graph.Parameters() {
		// A range may hold only one value.
		const maxDraws = 20
		value := parameter.Initial
		for draws := 0; draws < maxDraws && value == parameter.Initial; draws++ {
			value = parameter.Draw(random)
		}
		values = append(values, value)
	}
	return values
}

// omits reports whether a data file of that size is left out of the project.
func (w *printer) omits(bytes int) bool { return w.DataLimit != nil && bytes > *w.DataLimit }

// addDataFile adds a file to the data folder, unless it is too large, and returns its name.
func (w *printer) addDataFile(name string, contents []byte) string {
	if w.omits(len(contents)) {
		w.omitted = append(w.omitted, name)
	} else {
		w.files["data/"+name] = contents
	}
	return name
}

// describeBuffers fills in w.buffers, except for the files.
func (w *printer) describeBuffers() error {
	g := w.Graph
	bytes := 0
	recorded := w.Recorded()
	for i := range g.Buffers() {
		b := &g.Buffers()[i]
		if strings.Contains(b.Name, "\x00") {
			return fmt.Errorf("buffer %q has a zero byte in its name, which C cannot pass", b.Name)
		}
		w.buffers = append(w.buffers, buffer{Buffer: b, Label: w.labels.add(b.Name), Untyped: recorded})
		bytes += b.Bytes()
	}
	if !slices.ContainsFunc(w.buffers, func(b buffer) bool { return b.Output }) {
		return errors.New("no buffer is an output, so nothing could be verified")
	}

	for id := range dag.TaskID(g.Len()) {
		g.Task(id).Touches(func(r dag.Ref, a dag.Access) {
			if a != dag.Reads {
				w.buffers[r.Buffer].Written = true
			}
		})
	}
	if w.solves() {
		// The host holds the inputs twice: once for the files, and once to compute the outputs from.
		bytes *= 2
	}
	return hostmem.Check(bytes)
}

// solves reports whether the host must and can compute expected outputs.
func (w *printer) solves() bool {
	needsSolving := slices.ContainsFunc(w.buffers, func(b buffer) bool { return b.Output && b.Expect == nil })
	return needsSolving && (w.Graph.Oracle() != nil || reference.CheckTwins(w.Graph) == nil)
}

// addOutputs adds the expected outputs that the workload states, and those that the host can compute from the inputs in
// memory.
func (w *printer) addOutputs(memory dag.Memory) (outputs []output, err error) {
	solves := w.solves()
	if solves {
		// The host runs on zeros and the check on poison, so an element that no task writes cannot match.
		for i, b := range w.buffers {
			if b.Fill == nil {
				clear(memory[i])
			} else {
				memory[i] = slices.Clone(memory[i]) // The input's file holds the original.
			}
		}
		if err := reference.Solve(w.Graph, memory); err != nil {
			return nil, err
		}
	}

	for i, b := range w.buffers {
		if !b.Output {
			continue
		}
		expected := b.Expect
		if expected == nil && solves {
			expected = memory[i]
		}
		o := output{buffer: b, Index: i}
		if expected != nil {
			o.File = w.addDataFile(b.Label+".answer.bin", expected)
		}
		outputs = append(outputs, o)
	}
	return outputs, nil
}
