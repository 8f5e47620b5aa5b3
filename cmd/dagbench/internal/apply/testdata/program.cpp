// A program for `dagbench apply` to run. Usage: program FOLDER STEP[:NUMBER]...
// The table in main lists the steps. Most work on the latest model, and each prints the hash of all results so far.
#include <cinttypes>
#include <functional>
#include <list>
#include <thread>

#include "random.h"

#if CUDA_VERSION < 13000
#define cuGraphGetEdges cuGraphGetEdges_v2
#endif

// A Model is a graph of independent branches, which use the same memory for their temporaries.
struct Model {
  static constexpr int kWidth = 32;

  // Each temporary takes that many numbers from the pool, of which it uses only a few.
  Model(Session& session, Pool& pool, int branches, int temporary_size)
      : s(session), pool(pool), temporary_size(temporary_size), state(allocate(branches * kWidth)) {
    s.launch(s.proved["fill"], state.size, state.data, state.size, unsigned(s.hash));
    s.read(state);
    graph = capture(0);
    executable = instantiate(graph);
  }

  CUgraph capture(unsigned seed) {
    return s.capture([&] {
      for (int start = 0; start < state.size; start += kWidth) {
        const Array temporary = pool.take(temporary_size);
        unsigned* const part = state.data + start;
        s.launch(s.proved["fill"], kWidth, temporary.data, kWidth, seed + start);
        s.launch(s.proved["mix"], kWidth, part, temporary.data, temporary.data, kWidth);
        s.launch(s.proved["mix"], kWidth, temporary.data, part, part, kWidth);
        pool.give_back(temporary);
      }
    });
  }

  std::vector<CUgraphNode> nodes() const {
    size_t count = state.size / kWidth * 3;
    std::vector<CUgraphNode> list(count);
    CHECK(cuGraphGetNodes(graph, list.data(), &count));
    return list;
  }

  // Calls a function with the first node, and with parameters that give it another seed.
  template <class Set>
  void reseed(Set set) {
    CUDA_KERNEL_NODE_PARAMS p;
    CHECK(cuGraphKernelNodeGetParams(nodes()[0], &p));
    unsigned seed = 99;
    void* parameters[] = {p.kernelParams[0], p.kernelParams[1], &seed};
    p.kernelParams = parameters;
    CHECK(set(nodes()[0], &p));
  }

  // Prints what the program can learn about its graph.
  void inspect() const {
    size_t edges;
    CHECK(cuGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges));
    CUDA_KERNEL_NODE_PARAMS p;
    CHECK(cuGraphKernelNodeGetParams(nodes()[1], &p));
    printf("%zu edges, own kernel %d, temporary at %td\n", edges, p.func == s.proved["mix"],
           *static_cast<unsigned**>(p.kernelParams[1]) - pool.segment.data);
  }

  Session& s;
  Pool& pool;
  const int temporary_size;
  const Array state;
  CUgraph graph;
  CUgraphExec executable;
};

size_t free_bytes() {
  size_t free, total;
  CHECK(cuMemGetInfo(&free, &total));
  return free;
}

void run_random(Session& s, int count) {
  for (int seed = 0; seed < count; seed++) {
    RandomProgram program(s, seed, true);
    program.run();
    program.free_memory();
    printf("seed %d %016" PRIx64 "\n", seed, s.hash);
  }
}

// Two products and two convolutions read one tensor, and a third convolution then changes it.
void run_library_calls(Session& s) {
  constexpr int kSize = 128;
  Pool pool(8 * kSize, false);
  const Array shared = pool.take(kSize);
  std::vector<Array> arrays = {shared};
  s.launch(s.proved["fill"], kSize, shared.data, kSize, 1u);
  const CUgraphExec executable = instantiate(s.capture([&] {
    for (const auto operation : {multiply, multiply, convolve, convolve}) {
      s.call(operation, shared, shared, arrays.emplace_back(pool.take(kSize)));
    }
    s.call(convolve, arrays[1], arrays[1], shared);
  }));
  for (int launch = 0; launch < 20; launch++) {
    CHECK(cuGraphLaunch(executable, s.stream));
    s.read(arrays);
  }
}

// Runs random programs in several threads at once, and returns a hash of their results.
uint64_t run_threads(const std::string& folder, int count) {
  std::vector<uint64_t> hashes(4);
  std::vector<std::thread> threads;
  for (uint64_t& hash : hashes) {
    threads.emplace_back([&, first = count * threads.size()] {
      Session s(folder);
      for (unsigned seed = first; seed < first + count; seed++) RandomProgram(s, seed, false).run();
      hash = s.hash;
    });
  }
  for (std::thread& thread : threads) thread.join();
  return hashes[0] + hashes[1] + hashes[2] + hashes[3];
}

int main(int argc, char** argv) {
  constexpr int kMebibyte = (1 << 20) / sizeof(unsigned);
  const std::string folder = argv[1];
  std::optional<Session> session(folder);
  Session& s = *session;
  // Like any program that uses PyTorch, this one has a tensor before it captures a graph.
  Pool(128, false).take(128);
  std::list<Pool> pools;
  std::list<Model> models;
  int temporary_size = 128;
  size_t noted_free_bytes = 0;

  const auto add_model = [&](Pool& pool, int branches) { models.emplace_back(s, pool, branches, temporary_size); };
  const auto queue = [&](CUstream stream) { CHECK(cuGraphLaunch(models.back().executable, stream)); };
  const std::map<std::string, std::function<void(int)>> steps = {
      {"random", [&](int count) { run_random(s, count); }},
      {"library-calls", [&](int) { run_library_calls(s); }},
      {"threads", [&](int count) { s.hash += run_threads(folder, count); }},

      // Making models.
      {"temporary-mib", [&](int size) { temporary_size = size * kMebibyte; }},
      {"model", [&](int branches) { add_model(pools.emplace_back(temporary_size, false), branches); }},
      {"model-in-same-pool", [&](int branches) { add_model(pools.back(), branches); }},

      // Launching them. Without a wait, launches follow each other only because they are launches of one graph.
      {"launch",
       [&](int count) {
         for (int i = 0; i < count; i++) {
           for (const Model& model : models) CHECK(cuGraphLaunch(model.executable, s.stream));
           for (const Model& model : models) s.read(model.state);
         }
       }},
      {"queue", [&](int) { queue(s.stream); }},
      {"queue-aside", [&](int) { queue(s.side_stream); }},
      {"queue-per-thread",
       [&](int) {
         const auto launch =
             look_up<decltype(cuGraphLaunch)>("cuGraphLaunch", 10000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
         CHECK(launch(models.back().executable, nullptr));
       }},
      {"launch-side-by-side",
       [&](int count) {
         for (int i = 0; i < count; i++) {
           CHECK(cuGraphLaunch(models.front().executable, s.stream));
           queue(s.side_stream);
           s.order(s.side_stream, s.stream);
           for (const Model& model : models) s.read(model.state);
         }
       }},
      {"finish",
       [&](int) {
         CHECK(cuCtxSynchronize());
         s.read(models.back().state);
       }},

      // Changing and inspecting the latest.
      {"update",
       [&](int) {
         CUgraphExecUpdateResultInfo info;
         const auto update = look_up<decltype(cuGraphExecUpdate)>("cuGraphExecUpdate", 12000);
         CHECK(update(models.back().executable, models.back().capture(5), &info));
       }},
      {"set",
       [&](int) {
         Model& m = models.back();
         m.reseed([&](CUgraphNode node, auto* p) { return cuGraphExecKernelNodeSetParams(m.executable, node, p); });
       }},
      {"disable", [&](int) { CHECK(cuGraphNodeSetEnabled(models.back().executable, models.back().nodes()[2], 0)); }},
      {"edit-graph", [&](int) { models.back().reseed(cuGraphKernelNodeSetParams); }},
      {"inspect", [&](int) { models.back().inspect(); }},
      {"clone", [&](int) { CHECK(cuGraphClone(&models.back().graph, models.back().graph)); }},
      {"instantiate", [&](int flags) { models.back().executable = instantiate(models.back().graph, flags); }},
      {"destroy-graph", [&](int) { CHECK(cuGraphDestroy(models.back().graph)); }},
      {"destroy", [&](int) { CHECK(cuGraphExecDestroy(models.back().executable)); }},
      {"reset",
       [&](int) {
         CHECK(cuDevicePrimaryCtxReset(0));
         models.clear();
         session.emplace(folder);
       }},

      // These happen while another graph is captured, which they must not invalidate.
      {"launch-in-capture",
       [&](int) {
         s.capture([&] { queue(s.side_stream); });
         s.order(s.side_stream, s.stream);
         s.read(models.back().state);
       }},
      {"disable-in-capture", [&](int) { s.capture([&] { steps.at("disable")(0); }); }},
      {"exhaust-in-capture",
       [&](int spare) {
         s.capture([&] {
           CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
           CUdeviceptr all;
           CHECK(cuThreadExchangeStreamCaptureMode(&mode));
           CHECK(cuMemAlloc(&all, noted_free_bytes - (size_t(spare) << 20)));
           CHECK(cuThreadExchangeStreamCaptureMode(&mode));
         });
       }},

      // Memory.
      {"pool", [&](int) { pools.emplace_back(temporary_size, false); }},
      {"note-free", [&](int) { noted_free_bytes = free_bytes(); }},
      {"check-taken-mib",
       [&](int most) { printf("within %d\n", free_bytes() + (size_t(most) << 20) >= noted_free_bytes); }},
      {"ask-too-much",
       [&](int) {
         CUdeviceptr address;
         printf("error %d\n", cuMemAlloc(&address, size_t(1) << 42));
       }},
      {"miss-a-tensor", [&](int) { use_block(nullptr, 512, true); }},

      {"unknown-function-in-capture", [&](int) { s.capture([&] { steps.at("unknown-function")(0); }); }},
      {"unknown-function", [&](int) { look_up<void()>("cuGraphExecTeleport", CUDA_VERSION); }},
      {"pause",
       [&](int) {
         puts("paused");
         fflush(stdout);
         getchar();
       }},
  };

  for (int i = 2; i < argc; i++) {
    const std::string step = argv[i];
    const size_t colon = step.find(':');
    steps.at(step.substr(0, colon))(colon == std::string::npos ? 0 : std::stoi(step.substr(colon + 1)));
    printf("%s %016" PRIx64 "\n", argv[i], s.hash);
  }
}
