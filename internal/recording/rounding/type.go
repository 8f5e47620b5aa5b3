package rounding

import (
	"math"
	"math/bits"
	"slices"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/element"
)

// A format describes a floating-point type.
type format struct {
	// rarity is the cost in bits of choosing the type at all. It makes f32 the choice where the evidence is weak.
	rarity         float64
	exponentBits   int
	smallestNormal float64
	// ordinary is the range in which a program's values usually lie. The bits of most integers fall outside it.
	ordinary magnitudes
}

var formats = map[dag.Type]format{
	dag.Float16:  {rarity: 16, exponentBits: 5, smallestNormal: 0x1p-14, ordinary: magnitudes{0x1p-24, 0x1p16}},
	dag.BFloat16: {rarity: 16, exponentBits: 8, smallestNormal: 0x1p-126, ordinary: magnitudes{0x1p-120, 0x1p40}},
	dag.Float32:  {rarity: 0, exponentBits: 8, smallestNormal: 0x1p-126, ordinary: magnitudes{0x1p-120, 0x1p40}},
	dag.Float64:  {rarity: 3, exponentBits: 11, smallestNormal: 0x1p-1022, ordinary: magnitudes{0x1p-300, 0x1p100}},
}

// wordBytes is the size of the widest type. Types are compared on the same words of this size.
const wordBytes = 8

// guessType returns the type that describes the array in the fewest bits.
//
// Real floats have similar exponents, and vary in their last bits. In too narrow a type, every other element has a
// random exponent. In too wide a type, the likeness of half the exponents goes unused, and changes fall in the middle
// of an element. A type that the writer's code does not mention costs extra.
func (a Array) guessType() dag.Type {
	const (
		// These costs are in bits.
		unmentionedCost        = 64
		unmentionedCostPerWord = 4
	)
	words := a.sampleWords()
	mentioned := func(t dag.Type) bool { return slices.Contains(a.Writer.Floats, t) }
	mentionsHalves := mentioned(dag.Float16) || mentioned(dag.BFloat16)

	best := dag.Float32
	lowest := math.Inf(1)
	for _, t := range []dag.Type{dag.Float32, dag.Float64, dag.Float16, dag.BFloat16} {
		if t.Size() == 2 && mentionsHalves && !mentioned(t) {
			continue
		}
		cost := formats[t].rarity + a.cost(t, words)
		if len(a.Writer.Floats) > 0 && !mentioned(t) {
			cost += unmentionedCost + unmentionedCostPerWord*float64(len(words))
		}
		if cost < lowest {
			best = t
			lowest = cost
		}
	}
	return best
}

// sampleWords returns the offsets of a few hundred words that overlap the array: some of those that vary, or else of
// those that are not zero.
func (a Array) sampleWords() []int {
	const maxWords = 256
	for _, evidence := range [][]byte{a.Changed, a.Want} {
		var words []int
		// Every stride-th word that qualifies is taken, and the stride doubles whenever there are too many.
		stride := 1
		count := 0
		for at := a.From / wordBytes * wordBytes; at < a.To && evidence != nil; at += wordBytes {
			if isZero(evidence[max(at, a.From):min(at+wordBytes, a.To)]) {
				continue
			}
			if count%stride == 0 {
				words = append(words, at)
			}
			count++
			if len(words) == 2*maxWords {
				for i := range maxWords {
					words[i] = words[2*i]
				}
				words = words[:maxWords]
				stride *= 2
			}
		}
		if len(words) > 0 {
			return words
		}
	}
	return nil
}

// changesIn reports whether any of the array's bytes between two offsets of the buffer has varied.
func (a Array) changesIn(from, to int) bool {
	from = max(from, a.From)
	to = min(to, a.To)
	return a.Changed != nil && from < to && !isZero(a.Changed[from:to])
}

func isZero(data []byte) bool { return !slices.ContainsFunc(data, func(b byte) bool { return b != 0 }) }

// cost returns the number of bits that it takes to describe some words and their changes as elements of a type, less
// the number of bits in those words.
func (a Array) cost(t dag.Type, words []int) float64 {
	const (
		// Exponents are taken to have a Laplace distribution with a scale of 2, which gives these two costs.
		exponentCost    = 2
		costPerDoubling = 0.72
		// centreCostPerDoubling is for the distance of that distribution's centre from a magnitude of 1.
		centreCostPerDoubling = 0.15
		// outlierCost is for an element that the distribution does not describe.
		outlierCost = 3
		zeroCost    = 1
	)
	f := floats{Array: a, kind: t}
	size := t.Size()
	described := magnitudes{formats[t].smallestNormal, math.MaxFloat64}
	if t == dag.BFloat16 {
		// The bits of an f16 in the tens or hundreds make a huge bf16.
		described.max = formats[dag.Float16].ordinary.max
	}

	total := 0.0
	var exponents []int
	for _, word := range words {
		for at := word; at < word+wordBytes; at += size {
			if at < a.From || at+size > a.To {
				// No element can describe a change in these bytes.
				if a.changesIn(at, at+size) {
					return math.Inf(1)
				}
				continue
			}
			if a.changesIn(at, at+size) {
				// The trailing zeros of a value that came from a narrower type cost nothing.
				changed := element.Get(t, a.Changed, at/size)
				total += float64(bits.Len64(changed) - bits.TrailingZeros64(changed|element.Get(t, a.Want, at/size)))
			}
			switch m := math.Abs(f.value(a.Want, at/size)); {
			case m == 0:
				total += zeroCost
			case described.contains(m):
				exponents = append(exponents, math.Ilogb(m))
			default:
				total += outlierCost
			}
		}
	}
	if len(exponents) == 0 {
		return total
	}

	costAround := func(centre int) float64 {
		sum := centreCostPerDoubling * math.Abs(float64(centre))
		for _, e := range exponents {
			cost := exponentCost + costPerDoubling*math.Abs(float64(e-centre))
			sum += min(cost-float64(formats[t].exponentBits), outlierCost)
		}
		return sum
	}
	slices.Sort(exponents)
	return total + min(costAround(0), costAround(exponents[len(exponents)/2]))
}
