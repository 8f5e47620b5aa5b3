// One kernel for every task, with a block for each item of a nested one. gpu.go defines THREADS and BODIES.
namespace custom {

using u32 = unsigned;
using u64 = unsigned long long;

struct Record {
  u32 task, body, extent, argc, nested, inner;
  const u32 *size, *lengths;
  const u64* args;
};

// backends.Span and backends.TraceLog.
struct Span {
  u64 arrive, start, end;
  u32 task, block, blocks;
  unsigned short sm;
  unsigned char warps, resident;
};
struct Log {
  Span* spans;
  u32 count, capacity;
};

__device__ u64 now() {
  u64 ns;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns)::"memory");
  return ns;
}

__device__ void stamp(Log* log, u64 start, u32 task, u32 blocks) {
  const u32 place = atomicAdd(&log->count, 1);
  const unsigned char warps = blockDim.x / 32;
  u32 sm;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  if (place >= log->capacity) return;
  log->spans[place] = {start, start, now(), task, blockIdx.x, blocks, (unsigned short)sm, warps, warps};
}

extern __shared__ __align__(16) unsigned char shared[];

extern "C" __global__ void __launch_bounds__(THREADS) run_task(const Record* r, Log* log, u32* too_large) {
  const u64 start = now();
  Ctx c{};
  c.blocks = r->size ? *r->size : r->extent;
  if (c.blocks > r->extent) *too_large = r->task + 1;
  if (c.blocks > r->extent || blockIdx.x >= c.blocks) return;
  c.block = c.item = blockIdx.x;
  c.thread = c.first = threadIdx.x;
  c.threads = c.step = blockDim.x;
  c.end = r->lengths ? r->lengths[c.item] : r->inner;
  c.argc = r->argc;
  c.args_ = r->args;
  c.shared_ = shared;
  if (!r->nested || c.first < c.end) {
    switch (r->body) { BODIES }
  }
  if (!log) return;
  __syncthreads();  // puts the stamp after all the block's work
  if (c.thread == 0) stamp(log, start, r->task, c.blocks);
}

}  // namespace custom
