// The rewriter stands between a program and the CUDA driver. It describes each CUDA graph that the program instantiates
// to the Go package apply, builds the second form that it is told to build, and launches the form that it is told to.
//
// It is named libcuda.so.1, comes first in LD_LIBRARY_PATH, and needs the real driver as a library of its own. The
// loader and dlsym search a library before those that it needs, so they find the functions below here, and all others
// in the driver. The CUDA runtime finds functions through cuGetProcAddress, which is one of those below.
//
// This file lists the functions. Each header builds on the next:
//
//   calls.h        what is done in each function
//   libraries.h    PyTorch's calls of cuBLAS and cuDNN
//   executables.h  the executable graphs of the process
//   executable.h   the two forms of one graph, and their launches
//   build.h        building the second form
//   arenas.h       the memory for temporaries
//   resources.h    the rewriter's own events, graphs and modules
//   orders.h       messages to dagbench, and its answers
//   describe.h     the description of a graph
//   captures.h     the time at which each node was captured
//   node.h         one node
//   code.h         the images that kernels come from
//   memory.h       allocations and tensors

#include <cudaTypedefs.h>

#include <ranges>
#include <tuple>

#include "calls.h"

namespace rewriter {
namespace {

// A call of one of the driver's functions, which is ready to be made.
template <class... Arguments>
struct Call {
  CUresult operator()() const { return function ? std::apply(function, arguments) : CUDA_ERROR_NOT_SUPPORTED; }

  // Replaces the null stream with the default stream that it stands for.
  CUstream resolve(CUstream stream) const {
    if (stream) return stream;
    return per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  }

  CUstream stream() const { return resolve(std::get<CUstream>(arguments)); }

  CUresult (*function)(Arguments...);
  std::tuple<Arguments...> arguments;
  bool per_thread;     // whether this is the function's version for per-thread default streams
  const void* caller;  // the return address
};

// Returns whether a call that has run out of memory might succeed without the rewritten graphs.
bool might_fit(auto...) { return true; }

// This is for cuMemAlloc, with which allocators try sizes that are far too large and then fall back on smaller ones.
bool might_fit(CUdeviceptr*, size_t bytes) {
  // This is a generous bound on the memory that the driver holds for the rewritten graphs and their kernels.
  constexpr size_t kDriverBytes = 1 << 30;
  size_t free, total;
  return DRIVER(cuMemGetInfo)(&free, &total) != CUDA_SUCCESS || bytes <= free + Arena::total_bytes + kDriverBytes;
}

template <Name symbol, bool per_thread, const auto& handler, class Function>
struct Hook;

// Hook::run has the type of one of the driver's functions.
template <Name symbol, bool per_thread, const auto& handler, class... Arguments>
struct Hook<symbol, per_thread, handler, CUresult (*)(Arguments...)> {
  static CUresult run(Arguments... arguments) {
    const Call<Arguments...> call{reinterpret_cast<CUresult (*)(Arguments...)>(driver_address<symbol>),
                                  {arguments...},
                                  per_thread,
                                  __builtin_return_address(0)};
    const CUresult result = handler(call, arguments...);
    const bool may_retry =
        result == CUDA_ERROR_OUT_OF_MEMORY && might_fit(arguments...) && the<Executables>().make_room();
    return may_retry ? handler(call, arguments...) : result;
  }
};

// A hook, with the arguments for which cuGetProcAddress gives the function that it stands in for.
struct Entry {
  std::string_view name;
  int version;
  bool per_thread;
  void* hook;
};

using Entries = std::vector<Entry>;

bool list(const Entry& entry) {
  the<Entries>().push_back(entry);
  return true;
}

void* driver_function_for(const Entry& entry) {
  // Per-thread default streams came with CUDA 7.0.
  const int version = std::max(entry.version, entry.per_thread ? 7000 : 0);
  const auto flags =
      entry.per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
  void* function = nullptr;
  DRIVER(cuGetProcAddress)(entry.name.data(), &function, version, flags, nullptr);
  return function;
}

// Replaces a function that the driver has found by its hook. The driver decides which version of a function is meant,
// so a version that is later than this file is never mistaken for one that it knows. The list below is searched from
// its end, where it has a function's latest version, and the plain one after the per-thread one.
void substitute(std::string_view name, int version, void*& function) {
  bool must_see = name.starts_with("cuGraphExec") && !name.starts_with("cuGraphExecGet");
  for (const Entry& entry : the<Entries>() | std::views::reverse) {
    if (entry.name != name || entry.version > version) continue;
    if (function == driver_function_for(entry)) {
      function = entry.hook;
      return;
    }
    must_see = true;
  }
  if (must_see) throw Refusal("it uses a version of " + std::string(name) + " that dagbench does not know");
}

// A process that has stopped still needs the hooks, for as long as any rewritten graph may be running.
constexpr auto get_address = [](const auto& call, const char* name, void** function, int version, auto...) {
  const CUresult result = call();
  if (result == CUDA_SUCCESS && *function) track_always([&] { substitute(name, version, *function); });
  return result;
};

}  // namespace

// Exports a hook under the driver's symbol. An indirect function lets that be a template, whose type comes from
// cudaTypedefs.h.
#define EXPORT(id, symbol, name, version, per_thread, Type, handler)                                                \
  extern "C" Type find_##id() { return &Hook<symbol, per_thread, handler, Type>::run; }                             \
  extern "C" __attribute__((visibility("default"), ifunc("find_" #id))) std::remove_pointer_t<Type> id asm(symbol); \
  static const bool listed_##id = list({name, version, per_thread, reinterpret_cast<void*>(find_##id())});

// The version is that of the CUDA release that gave the function this suffix. STREAM_HOOK is for a function that has a
// second symbol for per-thread default streams.
#define HOOK(name, suffix, version, handler) \
  EXPORT(hook_##name##suffix, #name #suffix, #name, version, false, PFN_##name##_v##version, handler)
#define STREAM_HOOK(name, suffix, version, handler)                                                                 \
  EXPORT(hook_##name##suffix##_ptsz, #name #suffix "_ptsz", #name, version, true, PFN_##name##_v##version, handler) \
  EXPORT(hook_##name##suffix, #name #suffix, #name, version, false, PFN_##name##_v##version, handler)

// cudaTypedefs.h hides these older versions, which the CUDA runtime still asks for.
using PFN_cuDevicePrimaryCtxReset_v7000 = PFN_cuDevicePrimaryCtxReset_v11000;
using PFN_cuDevicePrimaryCtxRelease_v7000 = PFN_cuDevicePrimaryCtxRelease_v11000;
using PFN_cuGraphInstantiate_v10000 = CUresult (*)(CUgraphExec*, CUgraph, CUgraphNode*, char*, size_t);
using PFN_cuGraphInstantiate_v11000 = PFN_cuGraphInstantiate_v10000;

HOOK(cuGetProcAddress, , 11030, get_address)
HOOK(cuGetProcAddress, _v2, 12000, get_address)

HOOK(cuMemAlloc, _v2, 3020, allocate_segment)
HOOK(cuMemAllocManaged, , 6000, allocate)
HOOK(cuMemAllocPitch, _v2, 3020, allocate_pitched)
STREAM_HOOK(cuMemAllocAsync, , 11020, allocate)
STREAM_HOOK(cuMemAllocFromPoolAsync, , 11020, allocate)
HOOK(cuMemCreate, , 10020, create_segment)
HOOK(cuMemFree, _v2, 3020, free_memory)
STREAM_HOOK(cuMemFreeAsync, , 11020, free_memory)
HOOK(cuArrayCreate, _v2, 3020, pass)
HOOK(cuArray3DCreate, _v2, 3020, pass)
HOOK(cuMipmappedArrayCreate, , 5000, pass)
HOOK(cuCtxSetLimit, , 3010, pass)

HOOK(cuModuleLoad, , 2000, load_module_file)
HOOK(cuModuleLoadData, , 2000, load_module)
HOOK(cuModuleLoadDataEx, , 2010, load_module)
HOOK(cuModuleLoadFatBinary, , 2000, load_module)
HOOK(cuModuleGetFunction, , 2000, pass)
HOOK(cuModuleUnload, , 2000, unload)
HOOK(cuLibraryLoadData, , 12000, load_library)
HOOK(cuLibraryLoadFromFile, , 12000, load_library_file)
HOOK(cuLibraryGetModule, , 12000, get_module)
HOOK(cuKernelGetFunction, , 12000, get_function)
HOOK(cuLibraryUnload, , 12000, unload)

STREAM_HOOK(cuStreamBeginCapture, _v2, 10010, begin_capture)
STREAM_HOOK(cuStreamBeginCaptureToGraph, , 12030, begin_capture)
STREAM_HOOK(cuStreamEndCapture, , 10000, end_capture)
STREAM_HOOK(cuLaunchKernel, , 4000, launch_kernel)
STREAM_HOOK(cuLaunchCooperativeKernel, , 9000, launch_kernel)
STREAM_HOOK(cuLaunchKernelEx, , 11060, launch_configured)
STREAM_HOOK(cuMemcpyAsync, , 4000, transfer)
STREAM_HOOK(cuMemcpyDtoDAsync, _v2, 3020, transfer)
STREAM_HOOK(cuMemcpyHtoDAsync, _v2, 3020, transfer)
STREAM_HOOK(cuMemsetD8Async, , 3020, transfer)
STREAM_HOOK(cuMemsetD16Async, , 3020, transfer)
STREAM_HOOK(cuMemsetD32Async, , 3020, transfer)
HOOK(cuGraphAddKernelNode, _v2, 12000, add_kernel_node)
HOOK(cuGraphDestroy, , 10000, destroy_graph)

HOOK(cuGraphInstantiate, , 10000, instantiate_plain)
HOOK(cuGraphInstantiate, _v2, 11000, instantiate_plain)
HOOK(cuGraphInstantiateWithFlags, , 11040, instantiate)
STREAM_HOOK(cuGraphInstantiateWithParams, , 12000, instantiate_with)
STREAM_HOOK(cuGraphLaunch, , 10000, launch_graph)
HOOK(cuGraphExecDestroy, , 10000, destroy_executable)
HOOK(cuGraphExecUpdate, , 10020, update)
HOOK(cuGraphExecUpdate, _v2, 12000, update)
HOOK(cuGraphExecNodeSetParams, , 12020, update)
HOOK(cuGraphExecKernelNodeSetParams, , 10010, update)
HOOK(cuGraphExecKernelNodeSetParams, _v2, 12000, update)
HOOK(cuGraphExecMemcpyNodeSetParams, , 10020, update)
HOOK(cuGraphExecMemsetNodeSetParams, , 10020, update)
HOOK(cuGraphExecHostNodeSetParams, , 10020, update)
HOOK(cuGraphExecChildGraphNodeSetParams, , 11010, update)
HOOK(cuGraphExecBatchMemOpNodeSetParams, , 11070, update)
HOOK(cuGraphExecEventRecordNodeSetEvent, , 11010, update)
HOOK(cuGraphExecEventWaitNodeSetEvent, , 11010, update)
HOOK(cuGraphExecExternalSemaphoresSignalNodeSetParams, , 11020, update)
HOOK(cuGraphExecExternalSemaphoresWaitNodeSetParams, , 11020, update)
HOOK(cuGraphNodeSetEnabled, , 11060, update)

HOOK(cuCtxDestroy, _v2, 4000, destroy_context)
HOOK(cuDevicePrimaryCtxReset, , 7000, reset_primary_context)
HOOK(cuDevicePrimaryCtxReset, _v2, 11000, reset_primary_context)
HOOK(cuDevicePrimaryCtxRelease, , 7000, release_primary_context)
HOOK(cuDevicePrimaryCtxRelease, _v2, 11000, release_primary_context)

}  // namespace rewriter
