// A kernel for each body, launched once for each task.
namespace dagbench {

template <class Bodies>
DAG_INLINE void run_task(const Task& t) {
  const Lane lane{threadIdx.x, 0, blockDim.x / 32, dynamic_shared};
  Tracer tracer(lane);
  // The record is constant, so it can be fetched while the kernel ahead still runs.
  if (DAG_OVERLAP) asm volatile("prefetch.global.L1 [%0];" ::"l"(&t));
  await_earlier_kernels();
  // A graph cannot size a grid at run time, so there a device-sized task gets as many blocks as it could ever need.
  const Size size = size_of(t);
  if (DAG_SIZED && blockIdx.x >= size.blocks) return tracer.leave();
  Bodies::run(t, lane, blockIdx.x, size, tracer);
}

}  // namespace dagbench

#define DAG_ENTRY(n, name, threads, ...)                                                   \
  extern "C" __global__ void __launch_bounds__(threads) name(const dagbench::Task* task) { \
    dagbench::run_task<__VA_ARGS__>(*task);                                                \
  }
DAG_ENTRIES(DAG_ENTRY)
