// A kernel for each body, launched once for each task.
namespace dagbench {

template <class Bodies>
DAG_INLINE void run_task(const Task& t, bool overlapped) {
  const u64 arrival = arrival_time();
  const Lane lane{threadIdx.x, 0, blockDim.x / 32, dynamic_shared};
  Tracer tracer(lane, arrival);
  await_earlier_kernels(overlapped, &t);
  // A graph cannot size a grid at run time, so there a device-sized task gets as many blocks as it could ever need.
  const Size size = size_of(t);
  if (DAG_SIZED && blockIdx.x >= size.blocks) return tracer.leave();
  Bodies::run(t, lane, blockIdx.x, size, tracer);
}

}  // namespace dagbench

#define DAG_ENTRY(n, name, threads, ...)                                                         \
  extern "C" __global__ void __launch_bounds__(threads)                                          \
      name(const dagbench::Task* task, dagbench::u64, dagbench::u64, dagbench::u64 overlapped) { \
    dagbench::run_task<__VA_ARGS__>(*task, overlapped);                                          \
  }
DAG_ENTRIES(DAG_ENTRY)
