package build

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/text/textfile"
)

// This file compiles the numbers that a lifted kernel's tasks have in common into its body. The assembler can then unroll
// loops, fold divisions, and keep fewer arguments in registers.

// Each variant of a body takes time to compile and space in the instruction cache. So a body has at most maxVariants,
// and they have at least minTasksPerVariant tasks on average.
const (
	maxVariants        = 4
	minTasksPerVariant = 2
)

// specialise gives each lifted task, of the graph's first n, a variant of its body in which some arguments are constants.
func (b *Builder) specialise(n int) {
	var general []*liftedKernel
	tasksOf := map[*liftedKernel][]*dag.Task{}
	for id := range dag.TaskID(n) {
		t := b.own.lifter.graph.Task(id)
		if lifted := b.own.lifted[t.Body]; lifted != nil {
			if tasksOf[lifted] == nil {
				general = append(general, lifted)
			}
			tasksOf[lifted] = append(tasksOf[lifted], t)
		}
	}

	bodies := 0
	for _, lifted := range general {
		key := lifted.key
		for _, v := range chooseVariants(tasksOf[lifted], lifted.Fields) {
			if len(v.fields) == 0 {
				continue
			}
			key.variant++
			special := b.own.lifter.liftOnce(key, v.fields)
			if special.err != nil {
				continue // Unrolling has taken it past a limit of lifting, so its tasks keep the general body.
			}
			b.own.lifted[special.body] = special
			for _, t := range v.tasks {
				t.Body = special.body
			}
			bodies++
		}
	}
	if bodies > 0 {
		b.notef("sizes and other fixed arguments were compiled into %s", textfile.Count(bodies, "lifted kernel"))
	}
}

// A variant is some of a body's tasks, with the fields of their arguments that it takes as constants. See ptx.Known.
type variant struct {
	tasks  []*dag.Task
	fields map[int]uint32
}

// chooseVariants divides a body's tasks into variants. It takes as many of the fields for constants as it can, starting
// with those that have the fewest values.
func chooseVariants(tasks []*dag.Task, fields []int) []variant {
	variants := []variant{{tasks: tasks, fields: map[int]uint32{}}}
	values := map[int]int{}
	for _, field := range fields {
		if !slices.ContainsFunc(tasks, func(t *dag.Task) bool { return !isFixedNumber(t.Args[field/2]) }) {
			values[field] = len(splitVariants(variants, field))
		}
	}

	limit := max(1, min(maxVariants, len(tasks)/minTasksPerVariant))
	fewestValues := func(x, y int) int { return cmp.Or(cmp.Compare(values[x], values[y]), cmp.Compare(x, y)) }
	for _, field := range slices.SortedFunc(maps.Keys(values), fewestValues) {
		if values[field] > limit {
			break
		}
		if split := splitVariants(variants, field); len(split) <= limit {
			variants = split
		}
	}
	return variants
}

// isFixedNumber reports whether an argument is the same in every run. A pointer is not, since its buffer may be rebound.
func isFixedNumber(a dag.Arg) bool {
	_, isPointer := a.Ref()
	return !isPointer && a.Formula() == nil
}

// splitVariants returns the variants that result if one more field is a constant.
func splitVariants(variants []variant, field int) (split []variant) {
	for _, v := range variants {
		indexOf := map[uint32]int{}
		for _, t := range v.tasks {
			value := uint32(t.Args[field/2].Int() >> (field % 2 * 32))
			i, seen := indexOf[value]
			if !seen {
				i = len(split)
				indexOf[value] = i
				split = append(split, variant{fields: maps.Clone(v.fields)})
				split[i].fields[field] = value
			}
			split[i].tasks = append(split[i].tasks, t)
		}
	}
	return split
}
