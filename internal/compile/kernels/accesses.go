package kernels

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/footprint"
)

// These bound the work of analyse and checkAccesses.
const (
	maxAnalysedOperations = 5_000_000
	maxSearchesPerKernel  = 16
)

// An analysedTask is a kernel task with its footprint.
type analysedTask struct {
	id        dag.TaskID
	kernel    *Kernel
	code      *footprint.Kernel
	launch    footprint.Launch
	footprint *footprint.Footprint
	// pointers holds the argument of each of the launch's pointers.
	pointers []dag.Arg
}

// firstTable is the number that stands for the first of a launch's tables, in place of a buffer's ID.
const firstTable = 1 << 30

// analyse returns the footprints of g's kernel tasks. It leaves out those without PTX, and any beyond its budget.
func (s *Set) analyse(g *dag.Graph) (tasks []analysedTask) {
	batch := footprint.NewBatch(maxAnalysedOperations)
	for id := range dag.TaskID(g.Len()) {
		l := g.Task(id).Launch
		if l == nil {
			continue
		}
		k := s.Of[l.Kernel]
		if code := s.Modules[k.Module].PTX; code != nil && !batch.Exhausted() {
			t := analysedTask{id: id, kernel: k, code: batch.Kernel(code, k.Symbol)}
			t.launch, t.pointers = k.launchToAnalyse(l, g.Buffers(), g.Parameters())
			t.footprint = batch.Add(t.code, t.launch)
			tasks = append(tasks, t)
		}
	}
	batch.Run()
	return tasks
}

// checkAccesses refuses a kernel task that stores through a pointer that is marked as an input, or that is certain to
// access memory outside a buffer. It skips packed launches, which come from recordings, whose marks are derived from
// their footprints.
func (s *Set) checkAccesses(g *dag.Graph, analysed []analysedTask) error {
	tasks := slices.DeleteFunc(slices.Clone(analysed), func(t analysedTask) bool { return g.Task(t.id).Launch.Packed })
	warned := map[*Kernel]bool{}
	s.KeepsTables = map[dag.TaskID]bool{}
	for i := range tasks {
		s.KeepsTables[tasks[i].id] = !tasks[i].mayWriteTables()
		if err := tasks[i].checkInputs(g.Buffers()); err != nil {
			return taskError(g, tasks[i].id, err)
		}
		s.warnOfInputs(g, &tasks[i], warned)
		s.warnOfTables(g, &tasks[i], warned)
	}
	// A search takes some forty analyses, so it is made for the launches that may go furthest out.
	slices.SortStableFunc(tasks, func(a, b analysedTask) int { return cmp.Compare(b.footprint.Excess, a.footprint.Excess) })
	searches := map[*Kernel]int{}
	for i := range tasks {
		t := &tasks[i]
		searches[t.kernel]++
		if t.footprint.Excess == 0 || searches[t.kernel] > maxSearchesPerKernel {
			continue
		}
		if err := t.checkBounds(g); err != nil {
			return taskError(g, t.id, err)
		}
	}
	return nil
}

// launchToAnalyse describes a launch for the analysis, in which each table is an allocation of its own. The
// description covers the ranges of the parameters, which may be narrower than the graph's.
func (k *Kernel) launchToAnalyse(
	l *dag.Launch, buffers []dag.Buffer, parameters []dag.Parameter,
) (launch footprint.Launch, pointers []dag.Arg) {
	var tableBytes []int
	words := k.Words(l, func(words []dag.Arg, _ int) (dag.Arg, error) {
		tableBytes = append(tableBytes, wordBytes*len(words))
		return dag.InOut(dag.BufferID(firstTable + len(tableBytes) - 1).At(0)), nil
	})

	launch = footprint.Launch{Grid: l.Grid, Block: l.Block}
	for axis, f := range l.VariableGrid {
		if f != nil {
			launch.MinGrid[axis], launch.Grid[axis] = f.Within(parameters).Range()
		}
	}
	for i, word := range words {
		f := word.Formula().Within(parameters)
		if r, ok := word.Ref(); ok {
			p := footprint.Pointer{At: wordBytes * i, Allocation: int(r.Buffer), Offset: r.Offset}
			if f != nil {
				lo, hi := f.Range()
				p.Offset = lo
				p.Slack = hi - lo
			}
			if r.Buffer >= firstTable {
				p.Size = tableBytes[r.Buffer-firstTable]
			} else {
				p.Size = buffers[r.Buffer].Bytes()
			}
			pointers = append(pointers, word)
			launch.Pointers = append(launch.Pointers, p)
		} else if f != nil {
			f.VisitFields(func(offset, bytes int, value *dag.Formula) {
				s := footprint.Scalar{At: wordBytes*i + offset, Bytes: bytes, Min: math.MinInt, Max: math.MaxInt}
				if !value.IsFloat() {
					s.Min, s.Max = value.Range()
				}
				launch.Scalars = append(launch.Scalars, s)
			})
		}
		launch.Arguments = binary.LittleEndian.AppendUint64(launch.Arguments, uint64(word.Int()))
	}
	return launch, pointers
}

// describe returns the index of the parameter that holds one of the task's pointers, and names what that points to.
func (t *analysedTask) describe(pointer int, buffers []dag.Buffer) (parameter int, target string) {
	p := t.launch.Pointers[pointer]
	parameter = slices.IndexFunc(t.kernel.Params, func(param Param) bool { return p.At < param.Offset+param.Size })
	if p.Allocation >= firstTable {
		return parameter, "its table"
	}
	return parameter, fmt.Sprintf("buffer %q", buffers[p.Allocation].Name)
}

func (t *analysedTask) mayWriteTables() bool {
	return t.footprint.Unanalysed || slices.ContainsFunc(t.footprint.Accesses, func(x footprint.Access) bool {
		return x.Write && t.launch.Pointers[x.Pointer].Allocation >= firstTable
	})
}

// storesToInput reports whether an access is a store through a pointer that is marked as an input.
func (t *analysedTask) storesToInput(x footprint.Access) bool {
	return x.Write && !x.Ambiguous && t.pointers[x.Pointer].Access() == dag.Reads
}

// inDoubt reports whether a store may never happen, or may belong to an output in the same buffer. A compiler can
// write out[i] as in[i + (out - in)].
func (t *analysedTask) inDoubt(x footprint.Access) bool {
	return x.Doubtful || slices.ContainsFunc(t.footprint.Compared, func(pair [2]int) bool {
		other := pair[0] + pair[1] - x.Pointer
		return slices.Contains(pair[:], x.Pointer) && t.pointers[other].Access() != dag.Reads &&
			t.launch.Pointers[other].Allocation == t.launch.Pointers[x.Pointer].Allocation
	})
}

// warnOfInputs warns, once per kernel, of a store through an input that checkInputs let pass because it is in doubt.
func (s *Set) warnOfInputs(g *dag.Graph, t *analysedTask, warned map[*Kernel]bool) {
	i := slices.IndexFunc(t.footprint.Accesses, t.storesToInput)
	if i < 0 || warned[t.kernel] {
		return
	}
	warned[t.kernel] = true
	parameter, target := t.describe(t.footprint.Accesses[i].Pointer, g.Buffers())
	s.warnf("kernel %s may store to %s through parameter %d, which task %.80q marks in; "+
		"if it does so with these arguments, mark it out or inout", t.kernel.Name, target, parameter, g.Name(t.id))
}

func (t *analysedTask) checkInputs(buffers []dag.Buffer) error {
	for _, x := range t.footprint.Accesses {
		if t.storesToInput(x) && !t.inDoubt(x) {
			i, target := t.describe(x.Pointer, buffers)
			return &argumentError{i, fmt.Errorf("parameter %d of %s points to %s and is marked in, but the kernel stores "+
				"through it; mark it out or inout, or check the order of the arguments", i, t.kernel.Name, target)}
		}
	}
	return nil
}

// warnOfTables warns, once per kernel, of a store through a loaded pointer in a task whose tables hold only inputs. The
// analysis does not follow loaded pointers, so it cannot say which of them is written through.
func (s *Set) warnOfTables(g *dag.Graph, t *analysedTask, warned map[*Kernel]bool) {
	if !t.footprint.WritesUnknown || warned[t.kernel] {
		return
	}
	var inputs, outputs int
	args := g.Task(t.id).Launch.Args
	for _, v := range appendScalars(nil, &dag.Value{Fields: args}) {
		if v.Table == nil {
			continue
		}
		v.VisitPointers(func(_ dag.Ref, access dag.Access) {
			if access == dag.Reads {
				inputs++
			} else {
				outputs++
			}
		})
	}
	if inputs > 0 && outputs == 0 {
		warned[t.kernel] = true
		s.warnf("kernel %s may store through a pointer from a table, but task %.80q marks them all in; "+
			"mark those that it writes through out or inout", t.kernel.Name, g.Name(t.id))
	}
}

// checkBounds looks for an access outside a buffer. It tries the values of the task's variable parameters that are the
// likeliest to cause one.
func (t *analysedTask) checkBounds(g *dag.Graph) error {
	task := g.Task(t.id)
	if !task.Varies() {
		return t.findOverrun(t.launch, g.Buffers())
	}
	parameters := g.Parameters()
	used := task.Parameters()
	lowest := dag.Initial(parameters)
	highest := dag.Initial(parameters)
	for _, i := range used {
		if !parameters[i].IsFloat() {
			lowest[i] = parameters[i].Min
			highest[i] = parameters[i].Max
		}
	}
	for _, values := range [][]dag.Arg{dag.Initial(parameters), highest, lowest, t.furthestOut(g, used)} {
		launch, _ := t.kernel.launchToAnalyse(task.Fix(values).Launch, g.Buffers(), nil)
		if err := t.findOverrun(launch, g.Buffers()); err != nil {
			return fmt.Errorf("with %s: %w", dag.DescribeValues(parameters, values), err)
		}
	}
	return nil
}

// furthestOut halves the range of each integer among the used parameters, keeping the half in which an access may go
// further outside its buffer. It returns the values that are left.
func (t *analysedTask) furthestOut(g *dag.Graph, used []int) []dag.Arg {
	narrowed := slices.Clone(g.Parameters())
	excessWith := func(i, lo, hi int) int {
		narrowed[i] = dag.Parameter{Initial: dag.Int(lo), Min: dag.Int(lo), Max: dag.Int(hi)}
		launch, _ := t.kernel.launchToAnalyse(g.Task(t.id).Launch, g.Buffers(), narrowed)
		return t.code.Analyse(launch).Excess
	}
	values := dag.Initial(narrowed)
	for _, i := range used {
		if narrowed[i].IsFloat() {
			continue
		}
		lo := narrowed[i].Min.Int()
		hi := narrowed[i].Max.Int()
		for lo < hi {
			middle := lo + int(uint(hi-lo)/2)
			if excessWith(i, lo, middle) > excessWith(i, middle+1, hi) {
				hi = middle
			} else {
				lo = middle + 1
			}
		}
		values[i] = dag.Int(lo)
		narrowed[i] = dag.Parameter{Initial: values[i], Min: values[i], Max: values[i]}
	}
	return values
}

func (t *analysedTask) findOverrun(launch footprint.Launch, buffers []dag.Buffer) error {
	o, found := t.code.FindOverrun(launch)
	if !found {
		return nil
	}
	verb := "reads"
	if o.Write {
		verb = "writes"
	}
	i, target := t.describe(o.Pointer, buffers)
	return &argumentError{i, fmt.Errorf(
		"through parameter %d of %s, thread %v of block %v %s bytes %d to %d of %s, which has %d bytes",
		i, t.kernel.Name, o.Thread, o.Block, verb, o.Offset, o.Offset+o.Bytes, target, t.launch.Pointers[o.Pointer].Size)}
}
