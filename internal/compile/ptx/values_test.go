package ptx

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The simulator runs one instruction on values from within the ranges that its operands are known to have.
func TestInferredRangesHoldTheResult(t *testing.T) {
	// Each form is an opcode, its result and its sources. Registers a, b and c have 32 bits, and A and B have 64.
	forms := strings.Split("add.s32 r,a,b; sub.u32 r,a,b; neg.s32 r,a; not.b32 r,a; mul.lo.s32 r,a,b; mad.lo.s32 r,a,b,c;"+
		"mul.wide.s32 R,a,b; mul.wide.u32 R,a,b; min.s32 r,a,b; min.u32 r,a,b; max.s32 r,a,b; max.u32 r,a,b;"+
		"shl.b32 r,a,b; shr.s32 r,a,b; shr.u32 r,a,b; shl.b64 R,A,b; shr.u64 R,A,b; div.s32 r,a,b; div.u32 r,a,b;"+
		"and.b32 r,a,b; and.b32 r,a,-4; add.s64 R,A,B; cvt.u64.u32 R,a; cvt.s64.s32 R,a; cvt.u32.u64 r,A;"+
		"setp.lt.s32 p,a,b; setp.lt.u32 p,a,b; setp.le.s32 p,a,b; setp.gt.u64 p,A,B; setp.ge.s32 p,a,b;"+
		"setp.eq.s32 p,a,b; setp.ne.b32 p,a,b", ";")
	number := rapid.OneOf(rapid.Int64Range(-3, 35), rapid.Int64Range(math.MinInt32, math.MaxInt32))
	const kernel = `.version 8.0
.address_size 64
.entry k(.param .u64 out) {
  .reg .b32 a, b, c, r; .reg .b64 A, B, C, R, address; .reg .pred p;
  %s
  %s;
  %s
  ld.param.u64 address, [out]; st.global.u64 [address], R; ret;
}`
	widen := map[string]string{"r": "cvt.s64.s32 R, r;", "p": "selp.b64 R, 1, 0, p;"}

	for _, form := range forms {
		opcode, operands, _ := strings.Cut(strings.TrimSpace(form), " ")
		parts := strings.Split(opcode, ".")
		in := instruction{op: parts[0], modifiers: parts[1:], operands: strings.Split(operands, ","), class: pure}
		in.writes = in.operands[:1]
		rapid.Check(t, func(t *rapid.T) {
			v := knownValues{}
			var setUp strings.Builder
			for _, name := range []string{"a", "b", "c"} {
				n := number.Draw(t, name)
				r := exactly(n)
				if rapid.Bool().Draw(t, "is a range") {
					r = r.join(exactly(number.Draw(t, "bound"))).join(exactly(number.Draw(t, "bound")))
				}
				wide := strings.ToUpper(name)
				v[name] = r
				v[wide] = r
				fmt.Fprintf(&setUp, "mov.b32 %s, %d; cvt.s64.s32 %s, %[1]s;", name, n, wide)
			}
			inferred, known := v.evaluate(&in)
			if !known {
				return
			}

			m, err := Parse(fmt.Sprintf(kernel, &setUp, form, widen[in.writes[0]]))
			if err != nil {
				t.Fatal(err)
			}
			s := Simulator{Module: m, Rand: rand.New(rand.NewPCG(1, 2))}
			out := s.Allocate(make([]byte, 8))
			if err := s.Run("k", [3]int{1, 1, 1}, [3]int{1, 1, 1}, binary.LittleEndian.AppendUint64(nil, out)); err != nil {
				t.Fatal(err)
			}
			if got := int64(binary.LittleEndian.Uint64(s.Memory[out:])); got < inferred.lo || got > inferred.hi {
				t.Fatalf("%s after %s gives %d, outside %v", form, &setUp, got, inferred)
			}
		})
	}
}
