// What the rewriter does in each driver call that it stands in for. A handler gets the call, which it must make, and
// then the call's own arguments. Only launch_graph may make another call in its place.
#pragma once
#include "executables.h"
#include "libraries.h"

namespace rewriter {

// Makes a call, and does the bookkeeping if it has succeeded.
template <class Call, class Step>
CUresult track_success(const Call& call, Step step) {
  const CUresult result = call();
  if (result == CUDA_SUCCESS) track(step);
  return result;
}

// This is for calls that matter only because they may run out of memory.
inline constexpr auto pass = [](const auto& call, auto...) { return call(); };

// Memory.

inline constexpr auto allocate = [](const auto& call, CUdeviceptr* address, size_t bytes, auto...) {
  return track_success(call, [&] { the<Allocations>().add(*address, bytes); });
};

inline constexpr auto allocate_pitched = [](const auto& call, CUdeviceptr* address, size_t* pitch, size_t, size_t rows,
                                            unsigned) {
  return track_success(call, [&] { the<Allocations>().add(*address, *pitch * rows); });
};

// Returns the number of libraries that the process has ever loaded.
inline uint64_t count_of_loads() {
  uint64_t count = 0;
  const auto read_first = [](dl_phdr_info* info, size_t, void* to) {
    *static_cast<uint64_t*>(to) = info->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read_first, &count);
  return count;
}

// PyTorch may be loaded at any time, but it must allocate from the driver before it has any tensor. It gets its
// segments from cuMemAlloc, or from cuMemCreate if they are expandable.
inline void listen_to_pytorch() {
  // Searching the libraries takes about as long as a small allocation, so it is repeated only if there are new ones.
  static std::atomic<uint64_t> searched = 0;
  const uint64_t loads = count_of_loads();
  if (searched == loads) return;
  Tensors::listen();
  observe_library_calls();
  searched = loads;
}

inline constexpr auto allocate_segment = [](const auto& call, CUdeviceptr* address, size_t bytes) {
  track(listen_to_pytorch);
  return allocate(call, address, bytes);
};

inline constexpr auto create_segment = [](const auto& call, auto...) { return track_success(call, listen_to_pytorch); };

// The allocation is forgotten first, since another thread may get its address as soon as it is free.
inline constexpr auto free_memory = [](const auto& call, CUdeviceptr address, auto...) {
  track([&] { the<Allocations>().remove(address); });
  return call();
};

// Code.

inline constexpr auto load_module = [](const auto& call, CUmodule* module, const void* image, auto...) {
  return track_success(call, [&] {
    the<Code>().loaded(*module, current_context(), {image, call.caller, copy_image(image)});
  });
};

inline constexpr auto load_module_file = [](const auto& call, CUmodule* module, const char* path) {
  return track_success(call, [&] {
    the<Code>().loaded(*module, current_context(), {nullptr, call.caller, read_image_file(path)});
  });
};

// The CUDA runtime may load thousands of images that are never used, and promises to keep them.
inline constexpr auto load_library = [](const auto& call, CUlibrary* library, const void* image, CUjit_option*, void**,
                                        unsigned, CUlibraryOption* options, void**, unsigned count) {
  return track_success(call, [&] {
    const bool is_preserved = std::count(options, options + count, CU_LIBRARY_BINARY_IS_PRESERVED) > 0;
    the<Code>().loaded(*library, nullptr, {image, call.caller, is_preserved ? nullptr : copy_image(image)});
  });
};

inline constexpr auto load_library_file = [](const auto& call, CUlibrary* library, const char* path, auto...) {
  return track_success(call, [&] {
    the<Code>().loaded(*library, nullptr, {nullptr, call.caller, read_image_file(path)});
  });
};

inline constexpr auto unload = [](const auto& call, void* handle) {
  track([&] { the<Code>().unloaded(handle); });
  return call();
};

inline constexpr auto get_module = [](const auto& call, CUmodule* module, CUlibrary library) {
  return track_success(call, [&] { the<Code>().link(*module, library); });
};

inline constexpr auto get_function = [](const auto& call, CUfunction* function, CUkernel kernel) {
  return track_success(call, [&] { the<Code>().link_function(*function, kernel); });
};

// Making graphs. Captures are followed even after the process has stopped, since arenas are not released during one.

inline constexpr auto begin_capture = [](const auto& call, auto...) {
  const CUstream stream = call.stream();
  return the<Captures>().begin(stream, call, [&] { track_always([&] { the<Captures>().begun(stream); }); });
};

inline constexpr auto end_capture = [](const auto& call, CUstream, CUgraph* graph) {
  const CUresult result = call();
  // A capture that has been invalidated ends with an error.
  track_always([&] { the<Captures>().ended(call.stream(), result == CUDA_SUCCESS && graph ? *graph : nullptr); });
  return result;
};

// Makes a call that becomes a node if its stream is capturing. The function is null unless it launches a kernel.
template <class Call>
CUresult issue(const Call& call, CUstream stream, CUfunction function) {
  if (!the<Captures>().any_active()) return call();
  // Another thread may free the call's tensors as soon as it has been made.
  const uint64_t time = the<Tensors>().now();
  return track_success(call, [&] {
    if (function) the<Code>().kernel_is_captured(function, stream);
    the<Captures>().stamp(stream, time);
  });
}

inline constexpr auto transfer = [](const auto& call, auto...) { return issue(call, call.stream(), nullptr); };

inline constexpr auto launch_kernel = [](const auto& call, CUfunction function, auto...) {
  return issue(call, call.stream(), function);
};

inline constexpr auto launch_configured = [](const auto& call, const CUlaunchConfig* config, CUfunction function,
                                             auto...) {
  return config ? issue(call, call.resolve(config->hStream), function) : call();
};

inline constexpr auto add_kernel_node = [](const auto& call, CUgraphNode*, CUgraph, const CUgraphNode*, size_t,
                                           const CUDA_KERNEL_NODE_PARAMS* p) {
  return track_success(
      call, [&] { the<Code>().kernel_enters_graph(p->func ? p->func : reinterpret_cast<CUfunction>(p->kern)); });
};

inline constexpr auto destroy_graph = [](const auto& call, CUgraph graph) {
  track_always([&] { the<Captures>().destroyed(graph); });
  return call();
};

// Executable graphs. Those that have a second form need their calls even after the process has stopped.

inline constexpr auto instantiate = [](const auto& call, CUgraphExec* executable, CUgraph graph,
                                       unsigned long long flags) {
  const CUresult result = call();
  if (result != CUDA_SUCCESS) return result;
  // The handle may be that of a graph that ended with its context.
  the<Executables>().about_to_destroy(*executable);
  track([&] { the<Executables>().instantiated(*executable, graph, flags); });
  return result;
};

inline constexpr auto instantiate_plain = [](const auto& call, CUgraphExec* executable, CUgraph graph, auto...) {
  return instantiate(call, executable, graph, 0);
};

inline constexpr auto instantiate_with = [](const auto& call, CUgraphExec* executable, CUgraph graph,
                                            CUDA_GRAPH_INSTANTIATE_PARAMS* p) {
  return p ? instantiate(call, executable, graph, p->flags) : call();
};

inline constexpr auto launch_graph = [](const auto& call, CUgraphExec executable, CUstream) {
  const std::optional<CUresult> result = the<Executables>().launch(executable, call.stream());
  return result ? *result : call();
};

inline constexpr auto update = [](const auto& call, CUgraphExec executable, auto...) {
  the<Executables>().about_to_change(executable);
  return call();
};

inline constexpr auto destroy_executable = [](const auto& call, CUgraphExec executable) {
  the<Executables>().about_to_destroy(executable);
  return call();
};

// Contexts.

template <class Predicate>
void forget_contexts(Predicate is_destroyed) {
  the<Executables>().contexts_destroyed(is_destroyed);
  // This also forgets what belongs to other contexts. A node that uses any of that will keep its place.
  the<Allocations>().clear();
  the<Code>().context_destroyed();
}

inline void forget_primary_context(CUdevice device) {
  forget_contexts([&](const Context& context) { return context.is_primary && context.device == device; });
}

inline constexpr auto destroy_context = [](const auto& call, CUcontext handle) {
  const CUresult result = call();
  if (result == CUDA_SUCCESS) forget_contexts([&](const Context& context) { return context.handle == handle; });
  return result;
};

inline constexpr auto reset_primary_context = [](const auto& call, CUdevice device) {
  const CUresult result = call();
  if (result == CUDA_SUCCESS) forget_primary_context(device);
  return result;
};

// Only the last release destroys the context.
inline constexpr auto release_primary_context = [](const auto& call, CUdevice device) {
  const CUresult result = call();
  unsigned flags;
  int active = 1;
  if (result == CUDA_SUCCESS) DRIVER(cuDevicePrimaryCtxGetState)(device, &flags, &active);
  if (!active) forget_primary_context(device);
  return result;
};

}  // namespace rewriter
