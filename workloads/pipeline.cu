// Advances each word by rounds of a linear congruential generator. A thread takes four words, which keeps the
// multipliers busy. Arguments: output, input (which may be the same), words, rounds, multiplier, increment. The last
// two are arguments so that the compiler cannot merge rounds.
__device__ __forceinline__ void pipeline_advance(const Ctx& c) {
  unsigned* out = c.ptr<unsigned>(0);
  const unsigned* in = c.ptr<const unsigned>(1);
  const size_t words = c.i64(2), first = size_t(c.block) * 4 * c.threads + c.thread;
  const unsigned rounds = c.u32(3), multiplier = c.u32(4), increment = c.u32(5);
  unsigned x[4] = {};
#pragma unroll
  for (unsigned k = 0; k < 4; k++) {
    if (first + k * c.threads < words) x[k] = in[first + k * c.threads];
  }
#pragma unroll 8
  for (unsigned r = 0; r < rounds; r++) {
#pragma unroll
    for (unsigned k = 0; k < 4; k++) x[k] = x[k] * multiplier + increment;
  }
#pragma unroll
  for (unsigned k = 0; k < 4; k++) {
    if (first + k * c.threads < words) out[first + k * c.threads] = x[k];
  }
}
