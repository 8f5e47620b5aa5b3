package rounding

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/element"
)

// arrayOf returns an array that is a whole buffer, with one replay.
func arrayOf(want, replay []byte, writer Writer) Array {
	a := Array{To: len(want), Want: want, Replays: [][]byte{replay}, Writer: writer, Changed: make([]byte, len(want))}
	for i := range want {
		a.Changed[i] = want[i] ^ replay[i]
	}
	return a
}

func TestTheTypeIsFoundFromTheValuesAlone(t *testing.T) {
	for seed := range uint64(50) {
		checkTypesFromValues(t, seed)
	}
}

func checkTypesFromValues(t *testing.T, seed uint64) {
	source := new(rand.PCG)
	random := rand.New(source)
	for name, draw := range map[string]func() float64{
		"normal":     random.NormFloat64,
		"weights":    func() float64 { return 0.02 * random.NormFloat64() },
		"sums":       func() float64 { return 300 + 100*random.NormFloat64() },
		"after ReLU": func() float64 { return max(0, random.NormFloat64()) },
		"gradients":  func() float64 { return 0.1 * random.NormFloat64() * math.Exp(random.NormFloat64()) },
	} {
		for kind := range formats {
			for _, varyEvery := range []int{1, 50} {
				// Each case starts afresh, since maps have no fixed order.
				source.Seed(seed, 1)
				const length = 4000
				want := make([]byte, length*kind.Size())
				replay := make([]byte, len(want))
				for i := range length {
					bits := element.Round(kind, draw())
					element.Set(kind, want, i, bits)
					if random.IntN(varyEvery) == 0 && bits != 0 {
						bits++
					}
					element.Set(kind, replay, i, bits)
				}
				if got := arrayOf(want, replay, Writer{}).Fit(); got.Type != kind || !got.IsRounding || len(got.Spans) != 1 {
					t.Errorf("seed %d, %s of %v, with 1 in %d varying: got %v in %d spans, and IsRounding is %v",
						seed, name, kind, varyEvery, got.Type, len(got.Spans), got.IsRounding)
				}
			}
		}
	}
}

func TestOnlyFloatsAreLoosened(t *testing.T) {
	f := math.Float32bits
	const minusOne = math.MaxUint32
	mixed := Writer{Floats: []dag.Type{dag.Float32}, StoresIntegers: true}
	for name, c := range map[string]struct {
		words  []uint32
		varied []int
		writer Writer
		want   [][2]int // in words
	}{
		"a sum and its counts":         {[]uint32{7, f(310.5), 0, minusOne, 12}, []int{1}, Writer{}, [][2]int{{1, 2}}},
		"a sum and a flag":             {[]uint32{f(310.5), 0}, []int{0}, Writer{}, [][2]int{{0, 1}}},
		"a sum and hashes":             {[]uint32{f(310.5), 0x43219876, 0x7e3779b9, 0xdeadbeef}, []int{0}, mixed, [][2]int{{0, 1}}},
		"sums that were equal by luck": {[]uint32{f(1.5), f(-2.1), 0, f(0.3)}, []int{1}, Writer{}, [][2]int{{0, 4}}},
		"structs":                      {[]uint32{f(1.5), 3, f(2.1), 0, f(0.3), 9}, []int{0}, mixed, [][2]int{{0, 1}, {2, 3}, {4, 5}}},
		"structs with zero flags":      {[]uint32{f(1.5), 0, f(2.1), 0}, []int{0}, mixed, [][2]int{{0, 1}, {2, 3}}},
		"nothing has varied yet":       {[]uint32{f(1.5), f(-2.1), f(0.3)}, nil, mixed, [][2]int{{0, 3}}},
		"a histogram in floats":        {[]uint32{f(1000), f(3), 0, f(17)}, nil, mixed, nil},
		"token numbers":                {[]uint32{15000, 0, 14500, 0, 15100, 0}, nil, Writer{Floats: []dag.Type{dag.Float16}}, nil},
		"a counter that varies":        {[]uint32{f(1.5), 5000}, []int{0, 1}, mixed, [][2]int{{0, 1}}},
	} {
		replay := slices.Clone(c.words)
		for _, i := range c.varied {
			replay[i]++
		}
		var got [][2]int
		for _, s := range arrayOf(cuda.Bytes(c.words), cuda.Bytes(replay), c.writer).Fit().Spans {
			got = append(got, [2]int{s[0] / 4, s[1] / 4})
		}
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got the words %v, want %v", name, got, c.want)
		}
	}
}

func TestOneSumHasItsOwnType(t *testing.T) {
	for _, sum := range []float64{0.0123, 3.3, -4567.891, 1234567.8} {
		for _, kind := range []dag.Type{dag.Float32, dag.Float64} {
			for offset := 0; offset < 16; offset += kind.Size() {
				want := cuda.Bytes([]uint32{1, 2, 3, 4})
				replay := slices.Clone(want)
				element.Set(kind, want[offset:], 0, element.Round(kind, sum))
				element.Set(kind, replay[offset:], 0, element.Round(kind, sum)+2)
				got := arrayOf(want, replay, Writer{}).Fit()
				if got.Type != kind || !reflect.DeepEqual(got.Spans, [][2]int{{offset, offset + kind.Size()}}) {
					t.Errorf("%v as %v at byte %d: got %+v", sum, kind, offset, got)
				}
			}
		}
	}
}

// A sum of f32 values that is made in f64 has many trailing zeros, so its changes are far from its last bit.
func TestWidenedValuesKeepTheirType(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	want := make([]float64, 64)
	replay := make([]float64, len(want))
	for i := range want {
		for range 300 {
			term := float32(8 * random.NormFloat64())
			want[i] += float64(term)
			replay[i] += float64(math.Float32frombits(math.Float32bits(term) ^ random.Uint32N(4)))
		}
	}
	for _, writer := range []Writer{{}, {Floats: []dag.Type{dag.Float64}}} {
		if got := arrayOf(cuda.Bytes(want), cuda.Bytes(replay), writer).Fit(); got.Type != dag.Float64 || !got.IsRounding {
			t.Errorf("with %+v: got %+v", writer, got)
		}
	}
}
