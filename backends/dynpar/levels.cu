// A child grid for each level. With DAG_TAIL each grid launches the next; otherwise one parent queues them in order.
namespace dagbench {

// levels.go writes these. An entry of no blocks ends a segment.
struct Grid {
  const Task* tasks;
  const Strand* strands;
  u32 count, blocks, threads, shared, entry;
  u32 sized;
  u32 arrivals;  // of the blocks of the grid before a sized one
};

}  // namespace dagbench

#define DAG_PARAMETERS \
  const dagbench::Task *tasks, const dagbench::Strand *strands, dagbench::u64 count, dagbench::Grid *next
#define DAG_DECLARE(n, name, threads, ...) extern "C" __global__ void name(DAG_PARAMETERS);
DAG_ENTRIES(DAG_DECLARE)

namespace dagbench {

// A device-sized grid gets exactly the blocks it needs, so its predecessors must be done. With none it still takes
// one, which carries the run on.
__device__ __noinline__ bool launch_grid(Grid* g, cudaStream_t stream) {
  const u32 blocks = g->sized ? max(size_of(*g->tasks).blocks, 1u) : g->blocks;
  switch (g->entry) {
#define DAG_CASE(n, name, threads_, ...)                                                 \
  case n:                                                                                \
    name<<<blocks, g->threads, g->shared, stream>>>(g->tasks, g->strands, g->count, g + 1); \
    break;
    DAG_ENTRIES(DAG_CASE)
  }
  return launched(g->tasks->id);
}

// A tail launch starts when this whole grid has ended, and frees its place in the pool, so a chain has no limit.
DAG_INLINE void launch_next(Grid* next) {
  if (DAG_SIZED && next->sized) {
    __syncthreads();
    if (threadIdx.x == 0 && last_of(&next->arrivals, gridDim.x)) launch_grid(next, cudaStreamTailLaunch);
  } else if (blockIdx.x == 0 && threadIdx.x == 0 && next->blocks) {
    launch_grid(next, cudaStreamTailLaunch);
  }
}

}  // namespace dagbench

#define DAG_ENTRY(n, name, threads, ...)                                       \
  extern "C" __global__ void __launch_bounds__(threads) name(DAG_PARAMETERS) { \
    dagbench::run_grid<__VA_ARGS__>(tasks, strands, count);                    \
    if (DAG_TAIL) dagbench::launch_next(next);                                 \
  }
DAG_ENTRIES(DAG_ENTRY)

#if !DAG_TAIL
// Queues grids in its own stream until the pool's budget is spent or a size is not yet known. It cannot wait for
// them, so it hands the rest to a tail launch of itself, which starts when they have ended.
extern "C" __global__ void dynpar_parent(dagbench::Grid* g, dagbench::u64 budget) {
  using namespace dagbench;
  for (u32 queued = 0; g->blocks; g++, queued++) {
    if (queued == budget || (queued && g->sized)) {
      dynpar_parent<<<1, 1, 0, cudaStreamTailLaunch>>>(g, budget);
      launched(g->tasks->id);
      return;
    }
    if (!launch_grid(g, 0)) return;
  }
}
#endif
