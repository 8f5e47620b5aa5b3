package ptx_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/dagbench/dagbench/internal/compile/ptx"
)

// sums adds up n values per thread, if they are below the limit, and scales each by 1/x. A product has a use other than a sum.
const sums = `.entry k(.param .u64 data, .param .u32 n, .param .u32 limit, .param .f32 x) {
  .reg .pred p; .reg .b32 i, j, n_, limit_; .reg .b64 base, address; .reg .f32 x_, scale, offset, value, sum;
  ld.param.u64 base, [data]; ld.param.u32 n_, [n]; ld.param.u32 limit_, [limit]; ld.param.f32 x_, [x];
  rcp.rn.f32 scale, x_;
  ld.global.f32 value, [base]; mul.f32 offset, value, scale;
  mov.u32 i, 0; mov.u32 j, %tid.x; mov.f32 sum, 0f00000000;
again:
  .pragma "nounroll";
  setp.ge.s32 p, j, limit_; @p bra skip;
  mad.wide.s32 address, j, 4, base; ld.global.f32 value, [address+4];
  add.f32 value, value, offset; fma.rn.f32 sum, value, scale, sum;
skip:
  add.s32 j, j, 32; add.s32 i, i, 1; setp.lt.s32 p, i, n_; @p bra again;
  st.global.v2.f32 [base], {sum, offset};
}`

func TestKnownArgumentsFoldLoopsChecksAndDivisions(t *testing.T) {
	const n, limit, x = 2, 3, 4
	for name, c := range map[string]struct {
		fields map[int]uint32
		want   map[string]int
	}{
		"nothing known": {nil, map[string]int{"fma.": 1, "@": 2, "rcp.": 1, "mul.f32": 1, "nounroll": 1}},
		"all within the limit": {
			map[int]uint32{n: 3, limit: 96, x: math.Float32bits(4)},
			map[string]int{"fma.": 3, "@": 0, "rcp.": 0, "0f3E800000": 1, "mul.rn.f32": 1, "nounroll": 0},
		},
		"some past the limit": {map[int]uint32{n: 3, limit: 40}, map[string]int{"fma.": 2, "@": 1, "rcp.": 1}},
		"too many iterations": {map[int]uint32{n: 1000, limit: 96}, map[string]int{"fma.": 1, "@": 2, "nounroll": 1}},
		"not a number":        {map[int]uint32{x: 0x7fc00001}, map[string]int{"rcp.": 1}},
	} {
		lifted, err := parse(t, header+sums).Lift("k", "f", ptx.Dimensions{Block: [3]int{32}, Rank: 1}, ptx.Known{Fields: c.fields})
		if err != nil {
			t.Fatal(err)
		}
		for text, want := range c.want {
			if got := strings.Count(lifted.Source, text); got != want {
				t.Errorf("%s: %q occurs %d times, not %d, in\n%s", name, text, got, want, lifted.Source)
			}
		}
	}
}

// The assembler fuses a * 80 with the add, but would round it first if a were a constant.
func TestAFactorOfAFusedProductIsNeverAConstant(t *testing.T) {
	const kernel = `.entry k(.param .u64 data, .param .f32 a, .param .f32 b) {
  .reg .b64 base; .reg .f32 a_, b_, inverse, product, value;
  ld.param.u64 base, [data]; ld.param.f32 a_, [a]; ld.param.f32 b_, [b];
  rcp.rn.f32 inverse, a_; mul.f32 product, inverse, 0f42A00000;
  ld.global.f32 value, [base]; fma.rn.f32 value, value, b_, b_; add.f32 value, value, product; st.global.f32 [base], value;
}`
	const b = 3
	if got := lift(t, parse(t, header+kernel), "k", ptx.Dimensions{Rank: 1}).Fields; !slices.Equal(got, []int{0, 1, b}) {
		t.Errorf("the fields that may be constants are %v", got)
	}
}

// The assembler computes an approximate function of a constant itself, and need not get the hardware's result.
func TestAnOperandOfAnApproximationIsNeverAConstant(t *testing.T) {
	const b = 3
	for _, approximation := range []string{
		"rsqrt.approx.f32 result, a_", "ex2.approx.ftz.f32 result, a_",
		"div.approx.f32 result, value, a_", "div.full.f32 result, value, a_",
	} {
		kernel := `.entry k(.param .u64 data, .param .u32 a, .param .f32 b) {
  .reg .b64 base; .reg .b32 n; .reg .f32 a_, b_, result, value;
  ld.param.u64 base, [data]; ld.param.u32 n, [a]; ld.param.f32 b_, [b]; cvt.rn.f32.s32 a_, n;
  ld.global.f32 value, [base]; add.f32 value, value, b_; rsqrt.approx.f32 value, value;
  ` + approximation + `; st.global.v2.f32 [base], {value, result};
}`
		if got := lift(t, parse(t, header+kernel), "k", ptx.Dimensions{Rank: 1}).Fields; !slices.Equal(got, []int{0, 1, b}) {
			t.Errorf("with %s, the fields that may be constants are %v", approximation, got)
		}
	}
}
