package ptx_test

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/internal/compile/ptx"
)

var (
	//go:embed testdata/random.cuh
	randomPrelude string

	seeds = flag.Int("seeds", 2, "how many modules of random kernels to try")
)

// A randomKernel is one kernel of a random module, with the grid and block to launch it with.
type randomKernel struct {
	name, source string
	grid, block  [3]int
}

func volume(d [3]int) int { return d[0] * d[1] * d[2] }

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

var (
	randomGrids  = [][3]int{{3, 1, 1}, {3, 2, 1}, {1, 3, 1}, {2, 1, 2}, {1, 2, 3}}
	randomBlocks = [][3]int{{1, 1, 1}, {16, 1, 1}, {3, 3, 3}, {32, 1, 1}, {33, 1, 1}, {8, 8, 1}, {7, 5, 2}, {1, 48, 2}}
)

// randomModule returns CUDA source whose kernels mix early returns, barriers, warp collectives, atomics and assertions.
// testdata/random.cuh defines the macros and variables that they use.
func randomModule(seed int) (source string, kernels []randomKernel) {
	const (
		kernelsPerModule = 16
		maxNesting       = 3
	)
	r := rand.New(rand.NewPCG(uint64(seed), 15))
	source = randomPrelude
	for i := range kernelsPerModule {
		k := randomKernel{
			name:  fmt.Sprintf("random_%d_%d", seed, i),
			grid:  pick(r, randomGrids...),
			block: pick(r, randomBlocks...),
		}
		g := generator{Rand: r, barriers: r.IntN(4) > 0, collectives: r.IntN(4) > 0, returns: r.IntN(3) > 0}
		k.source = fmt.Sprintf("extern \"C\" __global__ void %s(PARAMETERS) {\nBEGIN\n", k.name)
		if g.barriers {
			k.source += "FILL\n"
		}
		k.source += g.statements(maxNesting, true) + "RETURN\n}\n"
		source += k.source
		kernels = append(kernels, k)
	}
	return source, kernels
}

// A generator writes the random statements of one kernel. Its flags say which kinds of statement are allowed.
type generator struct {
	*rand.Rand
	barriers, collectives, returns bool
}

// statements returns a few statements, nested at most depth deep. If converged is set, every thread that has not
// returned runs them, so they may include barriers.
func (g generator) statements(depth int, converged bool) string {
	text := ""
	for n := 1 + g.IntN(2+depth); n > 0; {
		if statement := g.statement(depth, converged); statement != "" {
			text += statement + "\n"
			n--
		}
	}
	return text
}

// statement returns one statement, or "" if it picked a kind that is not allowed here.
func (g generator) statement(depth int, converged bool) string {
	k := 1 + g.IntN(20)
	uniform := fmt.Sprintf("(u >> %d & 3)", k)
	divergent := pick(g.Rand, fmt.Sprintf("(v >> %d & 3)", k), fmt.Sprint("t > ", 2*k), "t >= 32")
	// Once the arguments are constants, folding knows these values, and a range of t.
	fixed := fmt.Sprintf("(salt.words[%d] >> %d & 3)", k%3, k)
	uniform = pick(g.Rand, uniform, fixed)
	divergent = pick(g.Rand, divergent, divergent, "t < 24 * "+fixed)
	switch kind := g.IntN(12); {
	case kind == 0:
		return pick(g.Rand,
			"v = stir(v, blockIdx.y);",
			"v += table[v % 8];",
			"v ^= salt.words[u % 3];",
			"atomicAdd(total + t % 4, v);")
	case kind <= 2 && g.barriers && converged:
		return pick(g.Rand,
			fmt.Sprintf("EXCHANGE(fixed, %d)", k),
			fmt.Sprintf("EXCHANGE(sized, %d)", k),
			"v += __syncthreads_count("+divergent+");",
			"v += __syncthreads_and(t < n);",
			"v += __syncthreads_and("+divergent+");",
			"v += __syncthreads_or(t >= n || v % 64 == 0);")
	case (kind == 3 || kind == 4) && g.collectives:
		return pick(g.Rand,
			fmt.Sprintf("SHUFFLE(%d)", k),
			"v += __ballot_sync(mask, "+divergent+");",
			"v += __all_sync(mask, "+divergent+");",
			"v += __match_any_sync(mask, v % 4);",
			"__syncwarp(mask);")
	case kind == 5 && g.returns:
		return "if (!(" + pick(g.Rand, uniform, divergent, divergent) + ")) RETURN"
	case kind == 10:
		// These checks always pass, but the compiler cannot tell.
		return pick(g.Rand, "assert(v % 2 || total);", "if (v % 2 && !total) __trap();")
	case depth == 0:
		// The remaining kinds all nest.
	case kind == 6:
		return "if (" + uniform + ") {\n" + g.statements(depth-1, converged) + "}"
	case kind == 7:
		return fmt.Sprintf("for (unsigned i = 0; i < %s; i++) {\n%s}", uniform, g.statements(depth-1, converged))
	case kind == 8 && g.collectives:
		// A divergent branch in which each side has the correct mask for its own lanes.
		vote := "const bool c = " + divergent + "; const unsigned yes = __ballot_sync(mask, c), no = mask & ~yes;\n"
		then := "if (c) { const unsigned mask = yes;\n" + g.statements(depth-1, false) + "}"
		otherwise := " else { const unsigned mask = no;\n" + g.statements(depth-1, false) + "}"
		return "{ " + vote + then + pick(g.Rand, "", otherwise) + "}"
	case kind == 9:
		// Divergent code with no mask of its own cannot use collectives.
		g.collectives = false
		head := pick(g.Rand, "if ("+divergent+")", "for (unsigned i = v % 3; i; i--)")
		return head + " {\n" + g.statements(depth-1, false) + "}"
	}
	return ""
}

func randomBytes(r *rand.Rand, n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(r.Uint32())
	}
	return data
}

// words returns the bytes of some 64-bit words.
func words(values ...uint64) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return data
}

// saltOf returns the bytes of a kernel's parameter salt.
func saltOf(k randomKernel) []byte {
	const saltBytes = 16
	return randomBytes(rand.New(rand.NewPCG(uint64(len(k.source)), 3)), saltBytes)
}

// knownOf returns all the numbers among the arguments that simulate gives to a lifted kernel.
func knownOf(k randomKernel) ptx.Known {
	const saltField, gridField = 4, 10
	fields := map[int]uint32{}
	for first, data := range map[int][]byte{saltField: saltOf(k), gridField: words(ptx.GridWords(k.grid)...)} {
		for i := range len(data) / 4 {
			fields[first+i] = binary.LittleEndian.Uint32(data[4*i:])
		}
	}
	return ptx.Known{Fields: fields}
}

// simulate runs a random kernel and returns its outputs. If lifted is not nil, m holds the kernel's worker instead.
func simulate(t *testing.T, m *ptx.Module, k randomKernel, lifted *ptx.Lifted) []byte {
	t.Helper()
	const (
		tableBytes = 32
		totalBytes = 16
	)
	r := rand.New(rand.NewPCG(1, 2))
	s := ptx.Simulator{Module: m, Rand: r, WorkerRules: lifted != nil}
	size := 4 * volume(k.grid) * volume(k.block)
	in := s.Allocate(randomBytes(r, size))
	table := s.Allocate(randomBytes(r, tableBytes))
	out := s.Allocate(make([]byte, size+totalBytes))
	total := out + uint64(size)
	params := slices.Concat(words(in, out), saltOf(k), words(total))

	var err error
	if lifted == nil {
		s.Define("table", table)
		err = s.Run(k.name, k.grid, k.block, params)
	} else {
		args := s.Allocate(slices.Concat(params, words(ptx.GridWords(k.grid)...), words(table)))
		threads := (volume(k.block) + 31) / 32 * 32
		err = s.Run(k.name, [3]int{1, 1, 1}, [3]int{threads, 1, 1}, words(args, uint64(volume(k.grid))))
	}
	if err != nil {
		t.Errorf("lifted %t, grid %v, block %v: %v\n%s", lifted != nil, k.grid, k.block, err, k.source)
	}
	return s.Memory[out:][:size+totalBytes]
}

func TestRandomKernelsGiveTheSameOutputsWhenLifted(t *testing.T) {
	strategies := map[string]int{}
	for seed := range *seeds {
		source, kernels := randomModule(seed)
		original := compile(t, source)

		var workers strings.Builder
		bodies := make([]*ptx.Lifted, len(kernels))
		for i, k := range kernels {
			var known ptx.Known
			if i%2 == 1 {
				known = knownOf(k)
			}
			var err error
			dims := ptx.Dimensions{Block: k.block, Rank: 1 + len(ptx.GridWords(k.grid))}
			bodies[i], err = original.Lift(k.name, k.name+"_body", dims, known)
			if err != nil {
				t.Fatalf("%s: %v", k.name, err)
			}
			workers.WriteString(workerSource(k.name, bodies[i]))
			strategies[strategyOf(bodies[i])]++
		}
		lifted := compile(t, workerPrelude+workers.String())

		for i, k := range kernels {
			if !bytes.Equal(simulate(t, original, k, nil), simulate(t, lifted, k, bodies[i])) {
				t.Errorf("the outputs differ, with grid %v and block %v:\n%s", k.grid, k.block, k.source)
			}
		}
	}
	t.Log(strategies)
	if len(strategies) != 5 {
		t.Errorf("the kernels do not cover all five strategies: %v", strategies)
	}
}
