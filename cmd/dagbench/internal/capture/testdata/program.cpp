// A program to record, which runs on the stand-in for the driver. Usage: program FOLDER STEP...
// The tables in main list the steps. Most plain ones work on two arrays, x and y, of four floats each. The others are
// written as name:operand:operand, and work on offsets in an arena.
#include <nvtx3/nvToolsExt.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <sstream>

#include "conditionals.h"
#include "loops.h"
#include "textures.h"

// The arena's second half starts at a multiple of 4 GiB, where an address looks like two small integers.
constexpr size_t kArenaBytes = 8192;
char* const arena = static_cast<char*>(mmap(handle<void*>(0x600100000000 - kArenaBytes / 2), kArenaBytes,
                                            PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));

// Allocates an array through the named driver function. It has a page to itself, so no two arrays are adjacent.
float* allocate(const char* function = "cuMemAlloc_v2") {
  void* const page = aligned_alloc(getpagesize(), getpagesize());
  CUdeviceptr base = address(new (page) float[4]{1, 2, 3, 4});
  call(function, cuMemAllocAsync_params{&base, kArrayBytes, nullptr});
  return handle<float*>(base);
}

// Registers an array that shares its page with the program's other data.
float* register_array() {
  float* const array = new float[4]{1, 2, 3, 4};
  call("cuMemHostRegister_v2", cuMemHostRegister_v2_params{array, kArrayBytes, 0});
  return array;
}

// Launches the kernel with cuLaunchKernelEx, in clusters of two blocks and with its arguments packed.
void launch_in_clusters(float* x, float* y) {
  Arguments arguments{x, y, 10};
  size_t bytes = 2 * sizeof(float*) + sizeof(float);
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
  CUlaunchAttribute attribute{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  attribute.value.clusterDim = {2, 1, 1};
  const CUlaunchConfig config{4, 1, 1, 4, 1, 1, 0, nullptr, &attribute, 1};
  call("cuLaunchKernelEx", cuLaunchKernelEx_params{&config, adder->kernel(), nullptr, extra}, [&] { arguments.run(); });
}

// Launches a kernel of running.cu, from the file with that name. Its work is that of `add` on other arguments.
void launch_like_add(const std::string& file, const char* symbol, void* first, const Arguments& work) {
  Library& library = open_library(file, symbol);
  library.parameter_bytes = adder->parameter_bytes;
  Arguments given{static_cast<float*>(first), nullptr, work.number};
  call("cuLaunchKernel", cuLaunchKernel_params{library.kernel(), 1, 1, 1, 4, 1, 1, 0, nullptr, given.pointers}, [&] {
    load_lazily(library);
    for (int i = 0; i < 4; i++) work.to[i] = work.from[i] + work.number;
  });
}

// Copies two slices of three rows, of that many bytes each. On the device, rows are 32 bytes apart and slices 128.
void copy_box(char* to, const char* from, size_t width) {
  const auto pitch_of = [&](const char* end) { return arena <= end && end < arena + kArenaBytes ? 32 : width; };
  const auto height_of = [&](const char* end) { return pitch_of(end) == width ? 3 : 4; };
  CUDA_MEMCPY3D c{.WidthInBytes = width, .Height = 3, .Depth = 2};
  c.srcMemoryType = c.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  c.srcDevice = address(from);
  c.srcPitch = pitch_of(from);
  c.srcHeight = height_of(from);
  c.dstDevice = address(to);
  c.dstPitch = pitch_of(to);
  c.dstHeight = height_of(to);
  call("cuMemcpy3D_v2", cuMemcpy3D_v2_params{&c}, [&] {
    for (int z = 0; z < 2; z++) {
      for (int y = 0; y < 3; y++) {
        memcpy(to + (z * c.dstHeight + y) * c.dstPitch, from + (z * c.srcHeight + y) * c.srcPitch, width);
      }
    }
  });
}

// Copies the second and third of some rows that are 32 bytes apart, to rows that are 48 apart.
void copy_rectangle(char* to, const char* from) {
  CUDA_MEMCPY2D c{.srcXInBytes = 4, .srcY = 1, .WidthInBytes = 8, .Height = 2};
  c.srcMemoryType = c.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  c.srcDevice = address(from);
  c.srcPitch = 32;
  c.dstDevice = address(to);
  c.dstPitch = 48;
  call("cuMemcpy2DAsync_v2", cuMemcpy2DAsync_v2_params{&c, nullptr}, [&] {
    for (int y = 0; y < 2; y++) memcpy(to + 48 * y, from + 32 * (y + 1) + 4, 8);
  });
}

void fill_rectangle(char* to) {
  call("cuMemsetD2D16_v2", cuMemsetD2D16_v2_params{address(to), 32, 0x102, 3, 4}, [&] {
    for (int y = 0; y < 4; y++) std::fill_n(reinterpret_cast<uint16_t*>(to + 32 * y), 3, 0x102);
  });
}

// Maps three adjacent ranges of two floats each, and returns the middle one.
float* map_three_ranges() {
  float* const memory = new float[64]{1, 2, 3, 4, 5, 6};
  for (size_t i = 0; i < 3; i++) call("cuMemMap", cuMemMap_params{address(memory + 2 * i), 8, 0, 50 + i, 0});
  return memory + 2;
}

// Allocates an array that ends exactly where the module's variable starts.
float* allocate_beside_weight() {
  CUdeviceptr base = address(array_then_weight);
  call("cuMemAlloc_v2", cuMemAllocAsync_params{&base, kArrayBytes, nullptr});
  return array_then_weight;
}

// Leaves the ranges "other" and "step" open.
void push_ranges() {
  nvtxRangePushA("other");
  nvtxRangePushA("step");
  nvtxRangePushA("inner");
  nvtxRangePop();
}

// Runs this program again in a child process, with the single step "add".
void run_child(char** argv) {
  if (fork() == 0) execl(argv[0], argv[0], argv[1], "add", nullptr);
  wait(nullptr);
}

// Makes writes to files fail soon, as if the disk were full.
void limit_file_size() {
  const rlimit small{1000, 1000};
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
}

void print_to_both_outputs() {
  puts("output");
  fputs("message\n", stderr);
}

void hang() {
  puts("waiting");
  fflush(stdout);
  pause();
}

// Launches a kernel of three pointers, without running it.
void launch(Library& library, char* a, char* b, char* c) {
  void* pointers[] = {&a, &b, &c};
  call("cuLaunchKernel", cuLaunchKernel_params{library.kernel(), 1, 1, 1, 4, 1, 1, 0, nullptr, pointers, nullptr},
       [&] { load_lazily(library); });
}

void allocate_at(const char* start, size_t bytes, const char* function = "cuMemAlloc_v2") {
  CUdeviceptr base = address(start);
  call(function, cuMemAllocAsync_params{&base, bytes, nullptr});
}

// Loads a stand-in for PyTorch's allocator from a subfolder.
void* load_allocator(const std::string& subfolder) {
  dlopen((folder + "/libtorch_cuda.so").c_str(), RTLD_LAZY | RTLD_GLOBAL);
  void* const library = dlopen((folder + "/" + subfolder + "/libc10_cuda.so").c_str(), RTLD_LAZY);
  return dlsym(library, "use_block");
}

// Makes a tensor through the stand-in for PyTorch's own functions.
void make_tensor(bool (*use_block)(void*, int64_t, bool), void* block, bool is_strided) {
  const auto make = reinterpret_cast<bool (*)(decltype(use_block), void*, bool)>(dlsym(RTLD_DEFAULT, "make_tensor"));
  if (!make(use_block, block, is_strided)) exit(9);
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

int main(int argc, char** argv) {
  folder = argv[1];
  start_driver();
  adder = &open_library("add", "add");
  adder->parameter_bytes = {8, 8, 4};

  float* x = allocate();
  float* y = allocate("cuMemAllocAsync_ptsz");
  float host[4] = {5, 6, 7, 8};
  CUarray array = nullptr;
  const auto event = handle<CUevent>(40);
  const auto left = handle<CUstream>(kLeftStream);
  const auto right = handle<CUstream>(kRightStream);

  const std::map<std::string, std::function<void()>> steps = {
      // Regions.
      {"start", [] { call("cuProfilerStart", 0); }},
      {"stop", [] { call("cuProfilerStop", 0); }},
      {"push", push_ranges},
      {"pop", [] { nvtxRangePop(); }},

      // Launches.
      {"add", [&] { add(x, y); }},
      {"add-blocking", [&] { add(x, y, kBlockingStream); }},
      {"add-own", [&] { add(x, y, 0, "cuLaunchKernel_ptsz"); }},
      {"add-left", [&] { add(x, y, kLeftStream); }},
      {"add-right", [&] { add(x, y, kRightStream); }},
      {"add-failing", [&] { add(x, y, 0, "cuLaunchKernel", CUDA_ERROR_INVALID_VALUE); }},
      {"add-past", [&] { add(x + 4, y); }},
      {"clusters", [&] { launch_in_clusters(x, y); }},
      {"add-pageable", [&] { add(host, y); }},
      {"graph", [&] { launch_graph(x, y); }},
      {"updated-graph", [&] { launch_updated_graph(x, y); }},
      {"allocating-graph", [&] { launch_allocating_graph(x, y); }},
      {"switch", [&] { launch_switch_graph(x, y); }},
      {"copying-graph", [&] { launch_copying_graph(x, y); }},
      {"event-graph", [&] { launch_graph_with_events(x, y, event); }},

      {"begin-capture", [] { call("cuStreamBeginCapture_v2", 0); }},
      {"end-capture", [] { call("cuStreamEndCapture", 0); }},

      // Events and waits.
      {"record-left", [&] { call("cuEventRecord", cuEventRecord_params{event, left}); }},
      {"wait-right", [&] { call("cuStreamWaitEvent", cuStreamWaitEvent_params{right, event, 0}); }},
      {"sync-left", [&] { call("cuStreamSynchronize", cuStreamSynchronize_params{left}); }},
      {"sync-marker", [&] { call("cuEventSynchronize", cuEventSynchronize_params{event}); }},
      {"callback-left", [&] { call("cuLaunchHostFunc", cuLaunchHostFunc_params{left}, [&] { pending_callback = [&] { host[0]++; }; }); }},
      {"sync", [] { call("cuCtxSynchronize", 0); }},

      // Memory.
      {"upload", [&] { copy("cuMemcpyHtoDAsync_v2", x, host); }},
      {"download", [&] { copy("cuMemcpyDtoH_v2", host, y); }},
      {"copy", [&] { copy("cuMemcpyAsync", x, y); }},
      {"set-weight", [&] { copy("cuMemcpyHtoDAsync_v2", &weight, host, sizeof weight); }},
      {"zero", [&] { call("cuMemsetD32_v2", cuMemsetD32_v2_params{address(x), 0, 4}); }},
      {"memset-pattern", [&] { call("cuMemsetD16Async", cuMemsetD16Async_params{address(x), 0x102, 8, nullptr}); }},
      {"download-async", [&] { copy("cuMemcpyDtoHAsync_v2", host, y); }},
      {"get-weight", [&] { copy("cuMemcpyDtoH_v2", host, &weight, sizeof weight); }},
      {"free", [&] { call("cuMemFreeAsync", cuMemFreeAsync_params{address(y), nullptr}); }},
      {"map", [&] { x = map_three_ranges(); }},
      {"beside-weight", [&] { x = allocate_beside_weight(); }},
      {"managed", [&] { x = allocate("cuMemAllocManaged"); }},
      {"pinned", [&] { x = allocate("cuMemHostAlloc"); }},
      {"registered", [&] { x = register_array(); }},
      {"free-x", [&] { call("cuMemFree_v2", cuMemFree_v2_params{address(x)}); }},
      {"swap", [&] { std::swap(x, y); }},
      {"host-write", [&] { x[2] += 100; }},
      {"host-rewrite", [&] { *static_cast<volatile float*>(x + 1) = x[1]; }},
      {"host-fill", [&] { std::fill_n(x, 4, 100); }},
      {"next-host", [&] { host[0]++; }},
      {"set-target", [&] { copy("cuMemcpyHtoD_v2", &target, &y, sizeof target); }},
      {"indirect", [&] { launch_like_add("running", "indirect", x, {x, target, 10}); }},

      // Textures.
      {"linear", [&] { create_linear_texture(x); }},
      {"pitched", [&] { create_pitched_texture(x); }},
      {"array", [&] { array = create_array(); }},
      {"texture", [&] { create_object(array, false); }},
      {"surface", [&] { create_object(array, true); }},
      {"upload-column", [&] { upload_column(array, host); }},
      {"upload-array", [&] { upload_array(array, host); }},
      {"download-array", [&] { download_array(array, host); }},
      {"destroy-array", [&] { call("cuArrayDestroy", cuArrayDestroy_params{array}); }},

      // What the recorder refuses.
      {"conditional-graph", launch_unseen_conditional},
      {"relaunch", [&] { launch_like_add("conditions", "relaunch", x, {x, y, 0}); }},
      {"write-value", [] { call("cuStreamWriteValue32_v2", 0); }},
      {"cube", [&] { array = create_array(CUDA_ARRAY3D_CUBEMAP); }},
      {"other-gpu", [] { context = handle<CUcontext>(2); }},
      {"child", [&] { run_child(argv); }},

      // Output, and ways to end.
      {"fill-disk", limit_file_size},
      {"release-context", [] { call("cuDevicePrimaryCtxRelease_v2", CUdevice{0}, [] { context_references--; }); }},
      {"print", print_to_both_outputs},
      {"fail", [] { exit(7); }},
      {"vanish", [] { _exit(0); }},
      {"crash", [] { raise(SIGKILL); }},
      {"hang", hang},
  };

  std::vector<std::string> words;
  const auto number = [&](int i) { return std::stol(words.at(i)); };
  const auto at = [&](int i) { return arena + number(i); };
  const auto pointer_at = [&](int i) { return reinterpret_cast<float**>(at(i)); };
  char host_rows[128];
  std::iota(std::begin(host_rows), std::end(host_rows), 50);
  const auto on_either = [&](int i) { return number(i) < 0 ? host_rows : at(i); };
  const auto named_library = [&]() -> Library& { return open_library(words.at(1), words.at(2)); };
  bool (*use_block)(void*, int64_t, bool) = nullptr;
  const auto report_tensor = [&](bool silent) {
    if (!use_block(at(1), number(2), silent)) exit(9);
  };
  const std::map<std::string, std::function<void()>> steps_with_operands = {
      // FILE:SYMBOL, and for a launch three offsets.
      {"launch", [&] { launch(named_library(), at(3), at(4), at(5)); }},
      {"load", [&] { call("cuFuncGetAttribute", 0, [&library = named_library()] { load_lazily(library); }); }},

      // OFFSET:BYTES. A tensor is freed by a negative size.
      {"allocate", [&] { allocate_at(at(1), number(2)); }},
      {"map", [&] { call("cuMemMap", cuMemMap_params{address(at(1)), size_t(number(2)), 0, address(at(1)), 0}); }},
      {"managed", [&] { allocate_at(at(1), number(2), "cuMemAllocManaged"); }},
      {"tensor", [&] { report_tensor(false); }},
      {"silent-tensor", [&] { report_tensor(true); }},
      {"zero", [&] { call("cuMemsetD8_v2", cuMemsetD8_v2_params{address(at(1)), 0, size_t(number(2))}); }},

      // OFFSET:IS_STRIDED.
      {"shaped", [&] { make_tensor(use_block, at(1), number(2)); }},

      // HOLDER:TARGET. These put an address in memory, without a call and by an upload.
      {"store", [&] { *reinterpret_cast<char**>(at(1)) = at(2); }},
      {"send", [&] { copy("cuMemcpyHtoD_v2", at(1), std::vector{at(2)}.data(), sizeof(char*)); }},

      // TABLE:FILE. The table holds two pointers.
      {"batch", [&] { launch_like_add(words.at(2), "batch", at(1), {pointer_at(1)[0], pointer_at(1)[1], 10}); }},

      // TO:FROM, where a negative offset is on the host, and then the bytes per row.
      {"box", [&] { copy_box(on_either(1), on_either(2), number(3)); }},
      {"rectangle", [&] { copy_rectangle(at(1), at(2)); }},
      {"fill", [&] { fill_rectangle(at(1)); }},
      {"count", [&] { std::iota(at(1), at(1) + number(2), 1); }},

      // FILE:SYMBOL:HANDLE. The kernel also gets y, and a number that equals the first handle.
      {"use", [&] { launch_with_object(words.at(1), words.at(2), number(3), y, 1); }},

      // FILE:VARIANT.
      {"while", [&] { launch_while_graph(words.at(1), words.at(2), x, y); }},

      // An offset in x.
      {"download-to-x", [&] { copy("cuMemcpyDtoH_v2", reinterpret_cast<char*>(x) + number(1), y, sizeof(float)); }},

      // The number of steps.
      {"growing", [&] { run_growing(number(1)); }},
      {"rotating", [&] { run_rotating(number(1)); }},
      {"tagged", [&] { run_tagged(number(1)); }},
      {"stepper", [&] { run_stepper(number(1)); }},
      {"decoder", [&] { run_decoder(number(1)); }},

      {"padded", [&] { run_padded(words.at(1)); }},
      {"free", [&] { call("cuMemFreeAsync", cuMemFreeAsync_params{address(at(1)), nullptr}); }},
      {"graph", [&] { launch_graph(reinterpret_cast<float*>(at(1)), reinterpret_cast<float*>(at(2))); }},
      {"limit", [&] { call("cuCtxSetLimit", cuCtxSetLimit_params{CUlimit(number(1)), size_t(number(2))}); }},
      {"pytorch", [&] { use_block = reinterpret_cast<decltype(use_block)>(load_allocator(words.at(1))); }},
  };

  for (int i = 2; i < argc; i++) {
    words = split(argv[i], ':');
    (words.size() > 1 ? steps_with_operands : steps).at(words[0])();
  }
}
