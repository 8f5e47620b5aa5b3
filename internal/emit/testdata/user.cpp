// A program that uses two emitted projects, named one and two.
//
//     user once one|two     runs one of them, with no buffers bound
//     user misuse           passes bad arguments
//     user together         runs two instances of each at once, and compares them with the expected outputs in the
//                           project folders $ONE and $TWO
//     user cycles W N       creates, runs and destroys both W times, and then looks for leaks in N more cycles
//     user partitioned      creates "two", which needs many resident blocks, in a context with few SMs
//     user between A B      runs "one" twice on a stream of kind B, between memsets on a stream of kind A; a kind is
//                           legacy, blocking or non-blocking, and equal kinds mean the same stream
//     user swap A B         swaps two buffers of "one", and prints the result
//     user failures         fails each of the fake driver's calls in turn
#include <cuda.h>
#include <dlfcn.h>
#include <malloc.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "one.h"
#include "two.h"

#define EXPECT(condition)                                                                               \
  if (!(condition)) {                                                                                   \
    fprintf(stderr, "line %d: %s\n%s\n%s\n", __LINE__, #condition, one_last_error(), two_last_error()); \
    exit(1);                                                                                            \
  }

// Gives both projects' functions the same names.
#define PROJECT(Name, name, NAME)                         \
  struct Name {                                           \
    using Instance = name##_instance*;                    \
    static constexpr auto create = name##_create;         \
    static constexpr auto launch = name##_launch;         \
    static constexpr auto wait = name##_wait;             \
    static constexpr auto address = name##_address;       \
    static constexpr auto destroy = name##_destroy;       \
    static constexpr auto buffer_at = name##_buffer_at;   \
    static constexpr auto last_error = name##_last_error; \
    static constexpr const char* kFolder = #NAME;         \
  }
PROJECT(One, one, ONE);
PROJECT(Two, two, TWO);

void enter_primary_context() {
  CUcontext context;
  EXPECT(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
}

size_t free_memory() {
  size_t free, total;
  EXPECT(!cuMemGetInfo(&free, &total));
  return free;
}

size_t pool() {
  size_t slots;
  EXPECT(!cuCtxGetLimit(&slots, CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT));
  return slots;
}

// Creates, runs and destroys an instance, and returns the first error.
template <class P>
int once() {
  typename P::Instance instance;
  int result = P::create(&instance, nullptr);
  if (!result) result = P::launch(instance, nullptr);
  if (!result) result = P::wait(instance, nullptr);
  if (result) printf("result %d: %s\n", result, P::last_error());
  // After a run has failed, every later launch reports the same failure.
  if (result == ONE_RUN_FAILED) EXPECT(P::launch(instance, nullptr) == result);
  const int destroyed = P::destroy(instance);
  return result ? result : destroyed;
}

// Expects creation with those bindings to fail, with a message that contains `why`.
void refused(std::vector<one_binding> bindings, const char* why) {
  one_instance* instance = reinterpret_cast<one_instance*>(1);
  const one_options options{0, bindings.data(), bindings.size(), nullptr};
  EXPECT(one_create(&instance, &options) == ONE_INVALID && !instance && strstr(one_last_error(), why));
}

void misuse() {
  enter_primary_context();
  std::vector<const one_buffer*> written;
  for (size_t i = 0; const one_buffer* b = one_buffer_at(i); i++) {
    if (b->space == ONE_DEVICE && b->roles & ONE_WRITTEN) written.push_back(b);
  }
  EXPECT(written.size() >= 2);
  const one_buffer& a = *written[0];
  const one_buffer& b = *written[1];
  CUdeviceptr memory;
  EXPECT(!cuMemAlloc(&memory, a.bytes + b.bytes + 16));
  char* const device = reinterpret_cast<char*>(memory);
  std::vector<char> host(a.bytes);
  refused({{"no such", device, a.bytes}}, "not in the graph");
  refused({{nullptr, device, a.bytes}}, "null");
  refused({{a.name, nullptr, a.bytes}}, "null");
  refused({{a.name, device, a.bytes - 1}}, "bytes");
  refused({{a.name, device + 4, a.bytes}}, "aligned");
  refused({{a.name, host.data(), a.bytes}}, "memory of GPU 0");
  refused({{a.name, device, a.bytes}, {a.name, device, a.bytes}}, "twice");
  refused({{a.name, device, a.bytes}, {b.name, device, b.bytes}}, "overlaps");

  one_instance* instance;
  one_options options{0, nullptr, 0, "/no/such"};
  EXPECT(one_create(&instance, &options) == ONE_INVALID && strstr(one_last_error(), "/no/such"));
  options = {99, nullptr, 0, nullptr};
  EXPECT(one_create(&instance, &options) == ONE_CUDA_ERROR);
  EXPECT(one_create(nullptr, nullptr) == ONE_INVALID && one_launch(nullptr, nullptr) == ONE_INVALID);
  EXPECT(one_status(nullptr, nullptr) == ONE_INVALID && one_destroy(nullptr) == ONE_OK);

  const one_binding binding{a.name, device, a.bytes};
  options = {0, &binding, 1, nullptr};
  void* address;
  EXPECT(!one_create(&instance, &options) && !one_address(instance, a.name, &address) && address == device);
  EXPECT(!one_destroy(instance));
}

// An instance with a stream of its own.
template <class P>
struct Running {
  typename P::Instance instance;
  CUstream stream;

  Running() {
    EXPECT(!P::create(&instance, nullptr) && !cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0));
  }
  void launch() { EXPECT(!P::launch(instance, stream)); }
  // The outputs are compared bit for bit, and their names must be valid as file names.
  void verify() {
    EXPECT(!P::wait(instance, stream));
    for (size_t i = 0; const auto* b = P::buffer_at(i); i++) {
      if (!(b->roles & ONE_OUTPUT)) continue;
      std::ifstream file(std::string(getenv(P::kFolder)) + "/data/" + b->name + ".answer.bin");
      std::string want(std::istreambuf_iterator<char>(file), {});
      std::string got(b->bytes, 0);
      void* address;
      EXPECT(!P::address(instance, b->name, &address));
      EXPECT(!cuMemcpyDtoH(got.data(), reinterpret_cast<CUdeviceptr>(address), got.size()) && got == want);
    }
  }
  ~Running() { EXPECT(!P::destroy(instance) && !cuStreamDestroy(stream)); }
};

void together(bool verify) {
  enter_primary_context();
  {
    Running<One> a, b;
    Running<Two> c, d;
    fprintf(stderr, "pool with four: %zu\n", pool());
    a.launch();
    c.launch();
    b.launch();
    d.launch();
    if (verify) {
      a.verify();
      b.verify();
      c.verify();
      d.verify();
    }
  }
  fprintf(stderr, "pool with none: %zu\n", pool());
}

void cycles(int warm_up, int count) {
  enter_primary_context();
  for (int i = 0; i < warm_up; i++) EXPECT(!once<One>() && !once<Two>());
  const long device = free_memory();
  const long host = mallinfo2().uordblks;
  for (int i = 0; i < count; i++) EXPECT(!once<One>() && !once<Two>());
  const long device_lost = device - free_memory();
  const long host_lost = mallinfo2().uordblks - host;
  fprintf(stderr, "%d cycles lost %ld bytes on the device and %ld on the host\n", count, device_lost, host_lost);
  EXPECT(device_lost <= 0 && host_lost <= 0);
}

void partitioned() {
  enter_primary_context();
  CUdevResource all{};
  CUdevResource few{};
  CUdevResourceDesc description;
  CUgreenCtx green;
  CUcontext context;
  unsigned groups = 1;
  EXPECT(!cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
  EXPECT(!cuDevSmResourceSplitByCount(&few, &groups, &all, nullptr, 0, 8));
  EXPECT(!cuDevResourceGenerateDesc(&description, &few, 1));
  EXPECT(!cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  EXPECT(!cuCtxFromGreenCtx(&context, green) && !cuCtxSetCurrent(context));
  EXPECT(once<Two>() == TWO_UNSUPPORTED);
}

CUstream stream_of_kind(const std::string& kind) {
  CUstream stream = nullptr;
  const unsigned flags = kind == "blocking" ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING;
  if (kind != "legacy") EXPECT(!cuStreamCreateWithPriority(&stream, flags, 0));
  return stream;
}

void between(const std::string& own_kind, const std::string& run_kind) {
  constexpr unsigned char kMarker = 165;  // order_test.go looks for it
  enter_primary_context();
  const CUstream own = stream_of_kind(own_kind);
  const CUstream run = run_kind == own_kind ? own : stream_of_kind(run_kind);
  CUdeviceptr byte;
  one_instance* instance;
  EXPECT(!cuMemAlloc(&byte, 1) && !one_create(&instance, nullptr));
  EXPECT(!cuMemsetD8Async(byte, kMarker, 1, own));
  for (int i = 0; i < 2; i++) EXPECT(!one_launch(instance, run) && !cuMemsetD8Async(byte, kMarker, 1, own));
  EXPECT(!one_destroy(instance));
}

void swap(const char* first, const char* second) {
  one_instance* instance;
  EXPECT(!one_create(&instance, nullptr));
  const one_result result = one_swap(instance, first, second);
  printf("result %d: %s\n", result, one_last_error());
  EXPECT(!one_destroy(instance));
}

template <class P>
void failures() {
  long& fail_at = *static_cast<long*>(dlsym(RTLD_DEFAULT, "fake_fail_at"));
  const size_t before = free_memory();
  int failed = 0;
  for (long call = 1; fail_at <= 0; call++) {
    fail_at = call;
    const int result = once<P>();
    failed += result != 0;
    EXPECT((result == 0 || result == ONE_CUDA_ERROR) && free_memory() == before);
  }
  fail_at = 0;
  EXPECT(failed > 20);
}

int main(int argc, char** argv) {
  const std::string mode = argv[1];
  const std::string argument = argc > 2 ? argv[2] : "";
  if (mode == "once") return argument == "one" ? once<One>() : once<Two>();
  if (mode == "misuse") misuse();
  if (mode == "together") together(argument != "unverified");
  if (mode == "cycles") cycles(std::stoi(argument), std::stoi(argv[3]));
  if (mode == "partitioned") partitioned();
  if (mode == "between") between(argument, argv[3]);
  if (mode == "swap") swap(argv[2], argv[3]);
  if (mode == "failures") {
    failures<One>();
    failures<Two>();
  }
}
