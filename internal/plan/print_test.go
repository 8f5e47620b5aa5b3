package plan

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/dag"
)

// namedTasks returns a graph that only supplies the names of tasks, and three buffers.
func namedTasks(t *testing.T, names ...string) *dag.Graph {
	t.Helper()
	var b dag.Builder
	for _, name := range []string{"x", "y", "z"} {
		b.AddBuffer(dag.Buffer{Name: name, Type: dag.Float32, Len: 8})
	}
	for _, name := range names {
		b.AddTask(dag.Task{Name: name, Synthetic: &dag.Synthetic{}})
	}
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// printed returns a plan's text with a bar between columns, so that a test does not depend on their widths.
func printed(t *testing.T, p *Plan, g *dag.Graph) string {
	t.Helper()
	var text strings.Builder
	if err := p.Print(&text, g); err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`(\S)  +`).ReplaceAllString(text.String(), "$1|")
}

func TestPrintShowsEveryKindOfOp(t *testing.T) {
	buffer := InBuffer(dag.Ref{Buffer: 2, Offset: 8})
	test := &Launch{Kernel: 1, Grid: Linear(1), Block: Linear(1), Args: []Arg{{Condition: true}}, Overlap: true}
	own := &Launch{
		Grid: Dim3{2, 3, 1}, Block: Linear(64), Shared: 16, Args: []Arg{{Pointer: buffer}, {Number: -1}, {Pointer: Log}},
		Resident: true, Cooperative: true, Sized: &Spread{},
	}
	p := &Plan{
		Summary: "a summary",
		Notes:   []string{"a note"},
		Kernels: []Kernel{{Name: "own", Uses: []Use{{Threads: 64, Shared: 16}, {Threads: 32}}}, {Name: "test"}},
		Tables:  []Table{NewTable("records", []Pointer{0, buffer})},
		Streams: []Stream{{}, {HighPriority: true, Thread: 1}},
		Ops: []Op{
			{Memset: &Memset{Dst: buffer, Bytes: 4, Value: 7}, Tasks: 1},
			{Copy: &Copy{Dst: InTable(0), Src: buffer, Bytes: 16, Chunk: 8}, Stream: 1, Task: 1, Tasks: 1},
			{Launch: own, After: []int{0, 1}, Tasks: 3},
			{Loop: &Loop{Kind: While, Enter: test, Iterations: 2, Ops: []Op{{Stream: 1}, {Launch: test, After: []int{0}}}}},
			{Graph: []Op{{Loop: &Loop{Kind: If, Iterations: 1, Ops: []Op{{Launch: test}}}}}},
		},
		DeviceGraphs: [][]Op{nil, {{Loop: &Loop{Kind: Fixed, Iterations: 3}}}},
	}
	const want = `a summary
a note

kernel|name|runs tasks in blocks of
0|own|64 threads with 16 shared bytes; 32 threads with 0 shared bytes
1|test|-

table|name|bytes|pointers
0|records|16|1

op|stream|after|tasks|work
0|0|first|set 4 bytes at z+2 to 7
1|1, thread 1, high priority|second|copy 16 bytes from z+2 to table 0+0, 8 at a time
2|0|0 1|first and 2 more|kernel 0 <<<(2, 3, 1), 64, 16>>>(z+2, -1, log), resident, cooperative, sized by the host
3|0|first|kernel 1 <<<1, 1, 0>>>(condition), PDL; while the condition is true, run 2 iterations
  0|1, thread 1, high priority|first|wait
  1|same as loop|0|first|kernel 1 <<<1, 1, 0>>>(condition), PDL
4|0|first|launch a CUDA graph
  node 0|first|if the condition is true, run 1 iteration
    node 0|first|kernel 1 <<<1, 1, 0>>>(condition), PDL
device graph 1|
  node 0|first|run 3 iterations
`
	if got := printed(t, p, namedTasks(t, "first", "second")); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestPrintHasACaseForEveryKindOfOp(t *testing.T) {
	for kind, op := range opsOfEveryKind() {
		p := &Plan{Kernels: []Kernel{{}}, Streams: []Stream{{}}, Ops: []Op{op}}
		if got := printed(t, p, namedTasks(t, "first")); strings.Contains(got, "|wait") {
			t.Errorf("an op with a %s is printed as a wait:\n%s", kind, got)
		}
	}
}

func TestPrintNamesRecordsAndCountsUnrolledIterations(t *testing.T) {
	launch := func(kernel int) *Launch {
		args := []Arg{{Number: 1 << 56}, {Number: 2}, {Number: 3}}
		return &Launch{Kernel: kernel, Generated: true, Grid: Linear(1), Block: Linear(32), Args: args}
	}
	loop := &Loop{Kind: While, Iterations: 1, Unrolled: 8, Ops: []Op{{Launch: launch(0), Task: 1}, {Launch: launch(1)}}}
	p := &Plan{
		Kernels: []Kernel{{Params: []int{0, 16}}, {Params: []int{0, 8, 16}}},
		Streams: []Stream{{}},
		Ops:     []Op{{Graph: []Op{{Loop: loop}}}},
	}
	got := printed(t, p, namedTasks(t, "first", "second"))
	for _, want := range []string{"is true, run 8 unrolled iterations\n", ">>>(record of second, 3)\n", ">>>(72057594037927936, 2, 3)\n"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestPrintPutsALongListOfPredecessorsLastInItsRow(t *testing.T) {
	var all []int
	for i := range maxAfterInColumn + 1 {
		all = append(all, i)
	}
	ops := append(make([]Op, len(all)), Op{After: all[1:]}, Op{After: all})
	got := printed(t, &Plan{Streams: []Stream{{}}, Ops: ops}, namedTasks(t, "a"))
	const list = "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16"
	if want := "17|0|" + list + "|a|wait\n18|0|17 ops|a|wait; after 0 " + list + "\n"; !strings.Contains(got, want) {
		t.Errorf("no %q in:\n%s", want, got)
	}
}

func TestPrintShowsArgumentsAsWritten(t *testing.T) {
	const symbol = "_ZN2la4axpyILi4EEEvPffi4Pair"
	b := namedTasks(t, "first").Edit()
	kernel := &dag.Kernel{Module: &dag.Module{File: "k.cu", Code: []byte(" ")}, Name: symbol}
	y := dag.Out(dag.Ref{Buffer: 1, Offset: 4})
	pair := dag.Value{Fields: []dag.Value{{Arg: dag.Int(2), Type: new(dag.Float32)}, {Arg: dag.In(dag.Ref{})}}}
	written := &dag.Launch{Kernel: kernel, Args: append(dag.Values(y, dag.Float(0.1), dag.Int(-3)), pair)}
	const floatAndInt = -3<<32 | 0x3dcccccd
	recorded := &dag.Launch{Kernel: kernel, Args: dag.Values(y, dag.Int(floatAndInt), dag.Int(7), dag.In(dag.Ref{})), Packed: true}
	own := b.AddTask(dag.Task{Name: "own", Launch: written})
	packed := b.AddTask(dag.Task{Name: "packed", Launch: recorded}, own)
	lifted := b.AddTask(dag.Task{Name: "lifted", Launch: written}, packed)
	b.AddTask(dag.Task{Name: "body", Body: &dag.Body{Name: "f", Source: " "}, Args: []dag.Arg{y, dag.Float(2)}}, lifted)
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}

	launch := &Launch{Grid: Linear(1), Block: Linear(32)}
	p := &Plan{
		Kernels: []Kernel{{Name: symbol, Params: []int{0, 8, 12, 16}}},
		Streams: []Stream{{}},
		Ops:     []Op{{Launch: launch, Task: own}, {Launch: launch, Task: packed}},
	}
	got := printed(t, p, g)
	for _, want := range []string{
		"\n0|la::axpy<4>(float*, float, int, Pair)|-\n",
		"|own|la::axpy<4><<<1, 32, 0>>>(y+1, 0.1, -3, {2.0, x})\n",
		"|packed|la::axpy<4><<<1, 32, 0>>>(y+1, 0.1, -3, {7, x})\n",
		"\ntask|call\nlifted|la::axpy<4>(y+1, 0.1, -3, {2.0, x})\nbody|f(y+1, 2.0)\n",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestPrintKeepsControlCharactersOutOfTheTerminal(t *testing.T) {
	p := &Plan{Notes: []string{"kernel \x1b[2J"}, Streams: []Stream{{}}, Ops: []Op{{}}}
	got := printed(t, p, namedTasks(t, "two\nlines\x1b[2J"))
	if strings.Contains(got, "\x1b") || strings.Contains(got, "\nlines") {
		t.Errorf("got %q", got)
	}
}

func TestJSON(t *testing.T) {
	for _, c := range []struct {
		value any
		want  string
	}{
		{Pointer(0), `"null"`},
		{Table{Name: "zeros", Bytes: 8}, `{"name":"zeros","bytes":8}`},
		{
			NewTable("t", []Pointer{0, InTable(1).Add(4)}),
			`{"name":"t","bytes":16,"data":"AAAAAAAAAAAEAAAAAAEAgA==","pointers":[{"at":8,"to":"table 1+4"}]}`,
		},
		{
			&Launch{Generated: true, Grid: Dim3{2, 3, 1}, Block: Linear(32), Args: []Arg{{Pointer: Log}}},
			`{"blocks":6,"threads":32,"kernel":0,"generated":true,"grid":[2,3,1],"block":[32,1,1],"shared":0,` +
				`"args":[{"pointer":"log"}]}`,
		},
	} {
		got, err := json.Marshal(c.value)
		if err != nil || string(got) != c.want {
			t.Errorf("got %s and %v; want %s", got, err, c.want)
		}
	}
}
