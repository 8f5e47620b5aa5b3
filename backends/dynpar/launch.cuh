// What every mode shares: each device-side launch is checked and counted.

// Launches over all runs.
__device__ unsigned long long dagbench_launches;

namespace dagbench {

constexpr u32 kNoTask = ~0u;

// Call after each launch. A failed one is otherwise lost without a word to the host.
DAG_INLINE bool launched(u32 task) {
  const cudaError_t error = cudaGetLastError();
  if (error != cudaSuccess) fail(kLaunchFailed, task, error);
  return error == cudaSuccess;
}

DAG_INLINE void count_launches(u32 launches) { atomicAdd(&dagbench_launches, launches); }

// The release half publishes the block's writes, which a barrier has put before it. The acquire half shows the last
// to arrive what all the others wrote. The count wraps to zero, ready for the next run.
DAG_INLINE bool last_of(u32* arrivals, u32 expected) {
  u32 before;
  asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
               : "=r"(before)
               : "l"(arrivals), "r"(expected - 1)
               : "memory");
  return before == expected - 1;
}

}  // namespace dagbench
