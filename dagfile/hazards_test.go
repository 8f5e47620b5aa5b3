package dagfile

import (
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dagbench/dagbench/dag"
)

func TestUnorderedWritersAreWarnedOf(t *testing.T) {
	const tasks = "tasks: [{name: a, memset: {to: x}}, {name: b, memset: {to: x}}]"
	for declared, want := range map[string]bool{"false": true, "true": false} {
		g := mustRead(t, tempFile(t, "f.yaml", "version: 1\nbuffers: {x: {type: u8, length: 1, concurrent: "+declared+"}}\n"+tasks), Options{})
		if hasNote(g, `warning: tasks "a" and "b" are unordered and touch buffer "x"`) != want {
			t.Errorf("with concurrent: %s the notes are %q", declared, g.Notes())
		}
	}
}

func TestHazardsMatchEveryPair(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const buffers = 40
		n, random := rapid.IntRange(2, 250).Draw(t, "tasks"), rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		var b dag.Builder
		for i := range buffers {
			b.AddBuffer(dag.Buffer{Name: string(rune('A' + i)), Len: 1})
		}
		follows, body := make([][]bool, n), &dag.Body{Name: "f"}
		uses, writes := make([]dag.BufferID, n), make([]bool, n)
		var want []dag.BufferID
		for i := range n {
			uses[i], writes[i] = dag.BufferID(random.IntN(buffers)), random.IntN(2) == 0
			arg := dag.In(uses[i].At(0))
			if writes[i] {
				arg = dag.Out(uses[i].At(0))
			}
			id := b.AddTask(dag.Task{Body: body, Args: []dag.Arg{arg}})
			follows[i] = make([]bool, n)
			for p := i - 1; p >= 0; p-- {
				if i-p < 6 && random.IntN(2) == 0 {
					b.AddEdge(dag.TaskID(p), id)
					follows[i][p] = true
					for q := range p {
						follows[i][q] = follows[i][q] || follows[p][q]
					}
				}
				if uses[p] == uses[i] && (writes[p] || writes[i]) && !follows[i][p] {
					want = append(want, uses[i])
				}
			}
		}
		g, err := b.Build()
		if err != nil {
			t.Fatal(err)
		}
		unordered, unchecked := findHazards(g, nil, searchBudget)
		var got []dag.BufferID
		for _, c := range unordered {
			got = append(got, c.buffer)
		}
		slices.Sort(want)
		if want = slices.Compact(want); !slices.Equal(got, want) || len(unchecked) > 0 {
			t.Fatalf("got buffers %v and %d unchecked, want %v", got, len(unchecked), want)
		}
	})
}

func TestHazardSearchStopsAtItsBudget(t *testing.T) {
	const half = 20000
	var b dag.Builder
	for i := range half {
		b.AddBuffer(dag.Buffer{Name: string(rune(0x100 + i)), Len: 1})
	}
	for i := range dag.TaskID(2 * half) {
		b.AddTask(dag.Task{Memset: &dag.Memset{Dst: dag.BufferID(i % half).At(0), Bytes: 4}})
		if i > 0 {
			b.AddEdge(i-1, i)
		}
	}
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	for budget, wantUnchecked := range map[int]bool{0: true, searchBudget: false} {
		if unordered, unchecked := findHazards(g, nil, budget); len(unordered) > 0 || len(unchecked) > 0 != wantUnchecked {
			t.Errorf("budget %d: %d unordered, %d unchecked", budget, len(unordered), len(unchecked))
		}
	}
}
