__device__ void take(const Ctx& c) { c.ptr<float>(1)[c.thread] = c.get<float>(0, 0) * c.i64(2) + c.f64(3); }

template <int kStep>
__device__ void add(const Ctx& c) {
  for (unsigned j = c.first; j < c.end; j += c.step) c.ptr<float>(0)[c.item * 8 + j] += kStep;
}
