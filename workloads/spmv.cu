// Adds a slice of one row of a CSR matrix, times x, to y. Arguments: y, row starts, columns, values, x.
__device__ __forceinline__ void spmv_row(const Ctx& c) {
  const unsigned start = c.ptr<const unsigned>(1)[c.item];
  const unsigned* columns = c.ptr<const unsigned>(2) + start;
  const float* values = c.ptr<const float>(3) + start;
  const float* x = c.ptr<const float>(4);
  float sum = 0;
  for (unsigned j = c.first; j < c.end; j += c.step) sum += values[j] * x[columns[j]];
  atomicAdd(c.ptr<float>(0) + c.item, sum);
}
