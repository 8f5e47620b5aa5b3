// Fills and device-to-device copies as bodies, for backends that live on the device.

// Arguments: destination, bytes, value.
__device__ __forceinline__ void dagbench_fill(const Ctx& c) {
  unsigned char* dst = c.ptr<unsigned char>(0);
  const size_t bytes = c.i64(1), me = size_t(c.block) * c.threads + c.thread, all = size_t(c.blocks) * c.threads;
  const unsigned word = c.u32(2) * 0x01010101u;
  const size_t head = min(bytes, -reinterpret_cast<size_t>(dst) % 16), wide = (bytes - head) / 16;
  for (size_t i = me; i < wide; i += all) reinterpret_cast<uint4*>(dst + head)[i] = make_uint4(word, word, word, word);
  if (me < head) dst[me] = word;
  if (head + wide * 16 + me < bytes) dst[head + wide * 16 + me] = word;
}

// Arguments: destination, bytes, source.
__device__ __forceinline__ void dagbench_copy(const Ctx& c) {
  unsigned char* dst = c.ptr<unsigned char>(0);
  const unsigned char* src = c.ptr<const unsigned char>(2);
  const size_t bytes = c.i64(1), me = size_t(c.block) * c.threads + c.thread, all = size_t(c.blocks) * c.threads;
  const size_t wide = (reinterpret_cast<size_t>(dst) | reinterpret_cast<size_t>(src)) % 16 ? 0 : bytes / 16;
  for (size_t i = me; i < wide; i += all) reinterpret_cast<uint4*>(dst)[i] = reinterpret_cast<const uint4*>(src)[i];
  for (size_t i = wide * 16 + me; i < bytes; i += all) dst[i] = src[i];
}
