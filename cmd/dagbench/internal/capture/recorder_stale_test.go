package capture

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/cmd/dagbench/internal/inject/injecttest"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/recording"
)

func (s standIn) testStaleAddresses(t *testing.T) {
	const (
		// The array at 0 holds a flag, those at 128 and 256 are tables, and no kernel is given the one at 384.
		arrays = "allocate:0:64 allocate:128:64 allocate:256:64 allocate:384:64 "
		stored = "store:128:392 start "
		follow = " launch:kernels:follow:0:128:0"
		// A pointer that the region changes is not relocated.
		changed = " store:128:400"
		refused = "at launch %d, task follow-%d can follow a pointer in buffer alloc3"
	)
	for _, c := range []struct {
		name, steps string
		// overwrites is set if a replay leaves other contents in the tables.
		overwrites bool
		// These are the first kernels that are proved able to follow a stale address, and that may be.
		proved, possible string
	}{
		{"relocated", stored + follow, false, "<nil>", "<nil>"},
		{"stored before the region", stored + follow + changed, false, fmt.Sprintf(refused, 0, 0), "follow-0"},
		{"passed on by a kernel", "store:256:392 start launch:kernels:pass:256:128:0" + follow, false, fmt.Sprintf(refused, 1, 1), "follow-1"},
		{"not overwritten on this input", stored + "launch:kernels:publish:0:128:0" + follow + changed, false, fmt.Sprintf(refused, 1, 1), "follow-1"},
		{"in reach of machine code", stored + "launch:bare:follow:0:128:0", false, "<nil>", fmt.Sprintf(refused, 0, 0)},
		{"stored again by a kernel", stored + "launch:kernels:publish:0:128:0" + follow + changed, true, "<nil>", "<nil>"},
		{"cleared", stored + "zero:128:8" + follow + changed, false, "<nil>", "<nil>"},
		{"in a word that is not loaded", "store:136:384 start" + follow + " store:136:400", false, "<nil>", "follow-0"},
		{"never followed", stored + "launch:kernels:sum:128:128:0", false, "<nil>", "<nil>"},
	} {
		d := s.recordAndOpen(t, arrays+c.steps)
		proved, possible := d.findStaleUses(func(schedule) (got dag.Memory, err error) {
			for _, b := range d.Buffers {
				contents := bytes.Clone(b.Initial.Bytes)
				if c.overwrites {
					clear(contents)
				}
				got = append(got, contents)
			}
			return got, nil
		})
		if !strings.Contains(fmt.Sprint(proved), c.proved) || !strings.Contains(fmt.Sprint(possible), c.possible) {
			t.Errorf("%s: got %v and %v, want %s and %s", c.name, proved, possible, c.proved, c.possible)
		}
	}

	// A kernel passes the address on in a variable. The stand-in gives each kernel a module of its own, so this joins them.
	d := s.recordAndOpen(t, arrays+stored+"launch:running:keep:128:0:0 launch:running:indirect:0:0:0")
	d.Tasks[1].Launch.Module = d.Tasks[0].Launch.Module
	_, possible := d.findStaleUses(func(schedule) (dag.Memory, error) { return nil, errIllegalAddress })
	if want := "task indirect-1 can follow a pointer in a variable of its module"; !strings.Contains(fmt.Sprint(possible), want) {
		t.Errorf("got %v, want %s", possible, want)
	}
}

// testUnfollowedWords records a kernel that follows the first two words of a table, and adds to what the first points to.
// It then looks at what a replay leaves in one more word, of the table or of that array.
func (s standIn) testUnfollowedWords(t *testing.T) {
	const (
		table  = " store:0:512 store:8:1024 "
		arrays = "allocate:0:256 allocate:512:64 allocate:1024:64 allocate:4096:64" + table
		// The kernel does not need the tensor at 1536 on this input.
		tensors = "pytorch:lazy allocate:0:2048 tensor:0:256 tensor:512:64 tensor:1024:64 tensor:1536:64" + table
		batch   = " start batch:0:running-bare"
		// A kernel copies the word at 552, which is used as a number, over the same value in the table.
		recomputed = "allocate:0:256 allocate:512:128 allocate:1024:64 allocate:4096:64 store:0:552 store:8:1024 " +
			"store:552:4100 store:16:4100 start rectangle:16:516 batch:0:running-bare"
		ambiguous = "a word in buffer alloc2_batch_arg0 that is either a pointer or a number"
	)
	nearMissesAt := func(offset int) (steps string) {
		for i := range 5 {
			steps += fmt.Sprintf("store:%d:%d ", offset+8*i, i<<32+9000)
		}
		return steps
	}
	nearMisses := nearMissesAt(64)
	inTable := recording.Place{Offset: 16}
	inArray := recording.Place{Buffer: 1, Offset: 8}
	for _, c := range []struct {
		name, steps string
		word        recording.Place
		want        string
	}{
		{"an interior pointer", arrays + "store:16:520" + batch, inTable, "relocated"},
		{"a pointer in a tensor", tensors + "store:16:1540" + batch, inTable, "relocated"},
		{"the end of a tensor", tensors + "store:16:1600" + batch, inTable, "relocated"},
		{"a pointer to a freed tensor", tensors + "store:16:1800" + batch, inTable, "kept"},
		{"a start among near misses", arrays + nearMisses + "store:16:512" + batch, inTable, "relocated"},
		{"a number that is used", arrays + "store:520:1032" + batch, inArray, "kept"},
		{"two indices that are used", arrays + "store:520:4100 start batch:0:running", inArray, "kept"},
		{"a number that equals a start", arrays + nearMissesAt(528) + "store:520:1024" + batch, inArray, "kept"},
		{"two indices that the region computes again", recomputed, inTable, "kept"},
		{"two indices that are not used", arrays + "store:16:4100" + batch, inTable, ambiguous},
		{"a word among near misses", arrays + nearMisses + "store:16:520" + batch, inTable, ambiguous},
	} {
		d := s.recordAndOpen(t, c.steps)
		if err := d.finishSimulated(); err != nil {
			if !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s: got %v, want %s", c.name, err, c.want)
			}
			continue
		}
		b := &d.Buffers[c.word.Buffer]
		wordAfterRun := func() uint64 {
			got, err := d.simulate(programOrder)
			must(t, err)
			return dag.View[uint64](got[c.word.Buffer][c.word.Offset:])[0]
		}
		initial := &dag.View[uint64](b.Initial.Bytes[c.word.Offset:])[0]
		got := "kept"
		if word := wordAfterRun(); word != *initial && word>>32 <= uint64(len(d.Buffers)) {
			got = "relocated"
		}
		if got != c.want || strings.Contains(fmt.Sprint(d.Notes), "warning") {
			t.Errorf("%s: the word is %s, with the notes %q; want %s", c.name, got, d.Notes, c.want)
		}
		if c.name == "an interior pointer" {
			*initial = 77
			if word := wordAfterRun(); word != 77 {
				t.Errorf("another input's data became %#x", word)
			}
		}
	}
}

// testSearchLimit gives a kernel many tables, each with a word that the results seem to depend on.
func (s standIn) testSearchLimit(t *testing.T) {
	for tables, want := range map[int]string{20: "<nil>", 40: "64 replays have not shown which words are pointers"} {
		steps := "allocate:4096:64"
		launches := " start"
		for i := range tables {
			steps += fmt.Sprintf(" allocate:%d:16 store:%[1]d:4100", 32*i)
			launches += fmt.Sprintf(" launch:bare:follow:4096:%d:4096", 32*i)
		}
		d := s.recordAndOpen(t, steps+launches)
		replays := 0
		_, err := d.removeStaleAddresses(func(schedule) (got dag.Memory, err error) {
			replays++
			if replays > 1 {
				return nil, errIllegalAddress
			}
			for _, b := range d.Buffers {
				got = append(got, b.Initial.Bytes)
			}
			return got, nil
		})
		if !strings.Contains(fmt.Sprint(err), want) || replays > maxSearchReplays+1 {
			t.Errorf("%d tables: got %v after %d replays, want %s", tables, err, replays, want)
		}
	}
}

func (s standIn) testReboundTargets(t *testing.T) {
	const start = "constexpr int kMaxTargets"
	_, rest, _ := strings.Cut(helperSource, start)
	must(t, os.WriteFile(filepath.Join(s.Dir, "store_pointers.inc"), []byte(start+rest), 0o644))
	injecttest.Run(t, s.Tools, "g++", "-o", "store_pointers", "store_pointers.cpp")
	got, err := exec.Command(filepath.Join(s.Dir, "store_pointers")).Output()
	must(t, err)
	if want := "-1 108, 108 108, 208 208, 308 308, 77 108, 208 208, "; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
