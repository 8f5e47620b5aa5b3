// Runs one block of a grid that holds many tasks.
namespace dagbench {

// Tasks that run back to back in the same blocks. Only a strand of one block has more than one.
struct alignas(16) Strand {
  u32 first, tasks;  // among the grid's records
  u32 block;         // its first block in the grid
};

// Without a table of strands, the grid is one task, or a one-block task for each block.
template <class Bodies>
DAG_INLINE void run_grid(const Task* tasks, const Strand* strands, u32 count, bool overlapped = false) {
  const u64 arrival = arrival_time();
  u32 block = count == 1 ? blockIdx.x : 0, length = 1;
  if (strands) {
    u32 lo = blockIdx.x;
    if (count != gridDim.x) {
      lo = 0;
      for (u32 hi = count; hi - lo > 1;) {
        const u32 middle = (lo + hi) / 2;
        (strands[middle].block <= blockIdx.x ? lo : hi) = middle;
      }
    }
    const Strand s = strands[lo];
    tasks += s.first;
    length = DAG_CHAINS ? s.tasks : 1;
    block = blockIdx.x - s.block;
  } else if (count > 1) {
    tasks += blockIdx.x;
  }

  // Barrier 0 joins the whole block between tasks, so a task with fewer threads needs another.
  const Lane lane{threadIdx.x, 1, DAG_TRACE && length == 1 ? tasks->threads / 32u : blockDim.x / 32, dynamic_shared};
  Tracer tracer(lane, arrival);
  await_earlier_kernels(overlapped, tasks);

  // The grid of a device-sized task is as large as it could ever need.
  const Size size = size_of(*tasks);
  if (DAG_SIZED && block >= size.blocks) return tracer.leave();
  for (;; tasks++) {
    if (length > 2) asm volatile("prefetch.global.L1 [%0];" ::"l"(tasks + 2));
    Bodies::run(*tasks, lane, block, size, tracer);
    if (--length == 0) return;
    __syncthreads();
  }
}

}  // namespace dagbench
