// Grids that the host launches, directly or as nodes of a graph.
#define DAG_ENTRY(n, name, threads, ...)                                                                             \
  extern "C" __global__ void __launch_bounds__(threads) name(                                                        \
      const dagbench::Task* tasks, const dagbench::Strand* strands, dagbench::u64 count, dagbench::u64 overlapped) { \
    dagbench::run_grid<__VA_ARGS__>(tasks, strands, count, overlapped);                                              \
  }
DAG_ENTRIES(DAG_ENTRY)
