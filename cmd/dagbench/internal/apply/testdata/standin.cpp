// A stand-in for the driver, which is built as libcuda.so.1 and runs CUDA graphs on the host (standin_gpu.h). It has
// one device and one context. Three variables of the environment change it:
//
//   STANDIN_FAIL=NAME       the driver function with that name fails
//   STANDIN_BUSY            the context has a kernel that never ends
//   STANDIN_SLOW_BRANCHES   each further root of a graph makes it much slower
#include "standin_gpu.h"

#include <cuda.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <cstring>
#include <list>
#include <mutex>
#include <set>

#include "inject/image.h"

#if CUDA_VERSION < 13000
#define cuGraphGetEdges cuGraphGetEdges_v2
#define cuGraphAddDependencies cuGraphAddDependencies_v2
#define cuGraphRemoveDependencies cuGraphRemoveDependencies_v2
#undef cuStreamGetCaptureInfo
#define cuStreamGetCaptureInfo cuStreamGetCaptureInfo_v3
#endif

struct CUmod_st {
  bool waits;  // whether its kernels wait for the kernel before them
  unsigned counter = 0;
};

// A library's kernel is another object than its function.
struct CUfunc_st {
  CUmodule module;
  std::string name;
  CUfunction function = nullptr;  // null unless this is a CUkernel
};

struct CUgraphNode_st {
  CUgraphNodeType type;
  std::map<CUgraphNode, CUgraphEdgeData> before;
  CUgraphNode original = nullptr;  // the node that it is a copy of
  bool enabled = true;

  CUDA_KERNEL_NODE_PARAMS kernel;
  std::vector<char> arguments;
  std::vector<void*> parameters;
  CUDA_MEMCPY3D copy;
  CUDA_MEMSET_NODE_PARAMS memset;

  void set_kernel(const CUDA_KERNEL_NODE_PARAMS& p) {
    kernel = p;
    if (p.func->function) kernel.func = p.func->function;
    const HostKernel& code = host_kernels.at(p.func->name);
    std::vector<char> packed(code.bytes);
    for (size_t i = 0; i < code.sizes.size(); i++) memcpy(&packed[code.offsets[i]], p.kernelParams[i], code.sizes[i]);
    arguments = packed;
  }

  const CUDA_KERNEL_NODE_PARAMS& get_kernel() {
    parameters.clear();
    for (const size_t offset : host_kernels.at(kernel.func->name).offsets) parameters.push_back(&arguments[offset]);
    kernel.kernelParams = parameters.data();
    return kernel;
  }

  void run() {
    if (!enabled) return;
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY) {
      const void* from =
          copy.srcMemoryType == CU_MEMORYTYPE_HOST ? copy.srcHost : reinterpret_cast<void*>(copy.srcDevice);
      memcpy(reinterpret_cast<void*>(copy.dstDevice), from, copy.WidthInBytes);
    } else if (type == CU_GRAPH_NODE_TYPE_MEMSET) {
      std::fill_n(reinterpret_cast<unsigned*>(memset.dst), memset.width, memset.value);
    } else {
      const HostKernel& code = host_kernels.at(get_kernel().func->name);
      device::counter = kernel.func->module->counter;
      device::blockDim.x = kernel.blockDimX;
      for (unsigned i = 0; i < kernel.gridDimX * kernel.blockDimX; i++) {
        device::blockIdx.x = i / kernel.blockDimX;
        device::threadIdx.x = i % kernel.blockDimX;
        code.run(kernel.kernelParams);
      }
      kernel.func->module->counter = device::counter;
    }
  }
};

struct CUgraph_st {
  CUgraph_st() = default;
  CUgraph_st(CUgraph_st& from) {
    for (CUgraphNode_st& node : from.nodes) {
      CUgraphNode_st& copy = nodes.emplace_back(node);
      copy.original = &node;
      copies[&node] = &copy;
    }
    for (CUgraphNode_st& copy : nodes) {
      copy.before.clear();
      for (const auto& [before, data] : copy.original->before) copy.before[copies.at(before)] = data;
    }
  }

  std::list<CUgraphNode_st> nodes;
  std::map<CUgraphNode, CUgraphNode> copies;  // by their originals
};

struct CUgraphExec_st {
  CUgraph_st graph;
  SharedWork last_launch;
};

// This is the position of a stream or an event. While it is part of a capture, it follows the nodes in `latest`.
struct Position {
  SharedWork last;
  CUgraph capture = nullptr;
  std::vector<CUgraphNode> latest;
};
struct CUstream_st : Position {};
struct CUevent_st : Position {};

namespace {

constexpr size_t kTotalBytes = 1 << 30;
constexpr size_t kPageBytes = 2 << 20;
const auto kContext = reinterpret_cast<CUcontext>(1);

std::mutex lock;
Gpu gpu;
std::set<CUstream> streams;
std::set<CUgraph> global_captures;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
thread_local CUstream_st default_stream;

// The sizes of all that CUDA knows, by address, and the part of them that is on the device.
std::map<CUdeviceptr, size_t> known_memory;
size_t used_bytes;

CUdeviceptr reserve(size_t bytes, size_t alignment, int protection) {
  void* const start = mmap(nullptr, bytes + alignment, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return (reinterpret_cast<CUdeviceptr>(start) + alignment - 1) / alignment * alignment;
}

// Allocations are adjacent, as they often are on a GPU.
CUdeviceptr next_address = reserve(64 * kTotalBytes, 512, PROT_READ | PROT_WRITE);

CUresult take_memory(size_t bytes) {
  if (used_bytes + bytes > kTotalBytes) return CUDA_ERROR_OUT_OF_MEMORY;
  used_bytes += bytes;
  return CUDA_SUCCESS;
}

void check_no_capture() {
  require(global_captures.empty() || capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED,
          "a call has invalidated a capture");
}

CUstream_st& resolve(CUstream stream) { return stream == CU_STREAM_PER_THREAD ? default_stream : *stream; }

void issue(CUstream handle, CUgraphNode_st node) {
  CUstream_st& stream = resolve(handle);
  if (stream.capture) {
    for (const CUgraphNode before : stream.latest) node.before[before] = {};
    stream.latest = {&stream.capture->nodes.emplace_back(node)};
  } else {
    stream.last = gpu.submit({stream.last}, [node]() mutable { node.run(); });
  }
}

void launch(CUgraphExec executable, CUstream_st& stream) {
  const auto is_root = [](const CUgraphNode_st& node) { return node.before.empty(); };
  const double delay =
      getenv("STANDIN_SLOW_BRANCHES") ? 1000 * std::ranges::count_if(executable->graph.nodes, is_root) : 0;
  std::vector<SharedWork> all = {gpu.submit(
      {stream.last, executable->last_launch}, [] {}, delay)};
  std::map<CUgraphNode, SharedWork> work_of;
  const std::function<SharedWork(CUgraphNode_st&)> submit = [&](CUgraphNode_st& node) {
    if (const auto [found, is_new] = work_of.try_emplace(&node); !is_new) {
      require(found->second != nullptr, "a graph has a cycle");
      return found->second;
    }
    std::vector<SharedWork> after = {all[0]};
    double microseconds = 10;
    for (const auto& [before, data] : node.before) {
      if (data.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC) {
        require(before->type == CU_GRAPH_NODE_TYPE_KERNEL && node.type == before->type,
                "a programmatic edge lacks a kernel");
        microseconds = 7;
        if (!node.kernel.func->module->waits) continue;
      }
      after.push_back(submit(*before));
    }
    work_of[&node] = all.emplace_back(gpu.submit(
        after, [node]() mutable { node.run(); }, microseconds));
    return all.back();
  };
  for (CUgraphNode_st& node : executable->graph.nodes) submit(node);
  stream.last = gpu.submit(all);
  executable->last_launch = stream.last;
}

CUmodule load(const void* image) {
  // This is the instruction ACQBULK, to which griddepcontrol.wait is assembled.
  const std::string wait("\x2e\x78\0\0\0\0\0\0", 8);
  return new CUmod_st{inject::copy_image(image)->find(wait) != std::string::npos};
}

template <class T>
void return_item(T* list, size_t* count, T item) {
  if (list) list[*count] = item;
  ++*count;
}

// Finds one of the functions below. A name stands for its latest version.
void* find_function(const std::string& name, bool per_thread) {
  Dl_info self;
  dladdr(&lock, &self);
  void* const library = dlopen(self.dli_fname, RTLD_NOW);
  for (const char* suffix : {per_thread ? "_ptsz" : "_v2", "_v2", ""}) {
    if (void* const function = dlsym(library, (name + suffix).c_str())) return function;
  }
  return nullptr;
}

}  // namespace

// Defines a driver function that runs some statements, which may set its result.
#define FUNCTION(name, parameters, ...)                                          \
  extern "C" CUresult name parameters {                                          \
    static const char* const failing = getenv("STANDIN_FAIL");                   \
    if (failing && strcmp(failing, #name) == 0) return CUDA_ERROR_NOT_PERMITTED; \
    const std::lock_guard hold(lock);                                            \
    CUresult result = CUDA_SUCCESS;                                              \
    __VA_ARGS__;                                                                 \
    return result;                                                               \
  }

// The device and its context.
FUNCTION(cuInit, (unsigned))
FUNCTION(cuDriverGetVersion, (int* version), *version = CUDA_VERSION)
FUNCTION(cuGetProcAddress, (const char* name, void** function, int, cuuint64_t flags, CUdriverProcAddressQueryResult*),
         *function = find_function(name, flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM))
FUNCTION(cuDeviceGetAttribute, (int* value, CUdevice_attribute a, CUdevice),
         *value = a == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0)
FUNCTION(cuDevicePrimaryCtxRetain, (CUcontext * context, CUdevice), *context = kContext)
FUNCTION(cuDevicePrimaryCtxRelease, (CUdevice))
FUNCTION(cuDevicePrimaryCtxReset, (CUdevice), gpu.wait_for_all())
FUNCTION(cuDevicePrimaryCtxGetState, (CUdevice, unsigned*, int* active), *active = 1)
FUNCTION(cuCtxSetCurrent, (CUcontext))
FUNCTION(cuCtxGetCurrent, (CUcontext * context), *context = kContext)
FUNCTION(cuCtxPushCurrent, (CUcontext))
FUNCTION(cuCtxPopCurrent, (CUcontext*))
FUNCTION(cuCtxGetDevice, (CUdevice * device), *device = 0)
FUNCTION(cuCtxSynchronize, (), gpu.wait_for_all())

// Memory. Work that uses a mapping after its end causes a segmentation fault.
FUNCTION(cuMemGetInfo, (size_t * free, size_t* total), *free = kTotalBytes - used_bytes; *total = kTotalBytes)
FUNCTION(cuMemAlloc, (CUdeviceptr * address, size_t bytes), {
  check_no_capture();
  if (take_memory(bytes) != CUDA_SUCCESS) return CUDA_ERROR_OUT_OF_MEMORY;
  const size_t alignment = bytes < kPageBytes ? 512 : kPageBytes;
  *address = (next_address + alignment - 1) / alignment * alignment;
  next_address = *address + bytes;
  known_memory[*address] = bytes;
})
FUNCTION(cuMemFree, (CUdeviceptr address), gpu.wait_for_all(); used_bytes -= known_memory.extract(address).mapped())
FUNCTION(cuMemAllocHost, (void** host, size_t bytes), *host = malloc(bytes); known_memory[CUdeviceptr(*host)] = bytes)
FUNCTION(cuMemAddressReserve, (CUdeviceptr * address, size_t bytes, size_t alignment, CUdeviceptr, unsigned long long),
         *address = reserve(bytes, alignment, PROT_NONE))
FUNCTION(cuMemAddressFree, (CUdeviceptr, size_t))
// A handle is its size. Its memory counts twice from its mapping to its release.
FUNCTION(cuMemCreate,
         (CUmemGenericAllocationHandle * handle, size_t bytes, const CUmemAllocationProp*, unsigned long long), {
           require(bytes % kPageBytes == 0, "a size is not a whole number of pages");
           *handle = bytes;
           result = take_memory(bytes);
         })
FUNCTION(cuMemRelease, (CUmemGenericAllocationHandle handle), used_bytes -= handle)
FUNCTION(cuMemMap, (CUdeviceptr address, size_t bytes, size_t, CUmemGenericAllocationHandle, unsigned long long), {
  known_memory[address] = bytes;
  used_bytes += bytes;
})
FUNCTION(cuMemSetAccess, (CUdeviceptr address, size_t bytes, const CUmemAccessDesc*, size_t),
         mprotect(reinterpret_cast<void*>(address), bytes, PROT_READ | PROT_WRITE))
FUNCTION(cuMemUnmap, (CUdeviceptr address, size_t bytes), {
  check_no_capture();
  if (known_memory.erase(address) == 0) return CUDA_ERROR_INVALID_VALUE;
  mprotect(reinterpret_cast<void*>(address), bytes, PROT_NONE);
  used_bytes -= bytes;
})
FUNCTION(cuPointerGetAttributes, (unsigned, CUpointer_attribute*, void** type, CUdeviceptr address), {
  const auto next = known_memory.upper_bound(address);
  const bool is_known = next != known_memory.begin() && address - std::prev(next)->first < std::prev(next)->second;
  *static_cast<unsigned*>(*type) = is_known ? CU_MEMORYTYPE_DEVICE : 0;
})

// Code. A library is its module.
FUNCTION(cuModuleLoadData, (CUmodule * module, const void* image), *module = load(image))
FUNCTION(cuLibraryLoadData,
         (CUlibrary * library, const void* image, CUjit_option*, void**, unsigned, CUlibraryOption*, void**, unsigned),
         *library = reinterpret_cast<CUlibrary>(load(image)))
FUNCTION(cuModuleGetFunction, (CUfunction * f, CUmodule module, const char* name), *f = new CUfunc_st{module, name})
FUNCTION(cuLibraryGetKernel, (CUkernel * kernel, CUlibrary library, const char* name), {
  const auto module = reinterpret_cast<CUmodule>(library);
  *kernel = reinterpret_cast<CUkernel>(new CUfunc_st{module, name, new CUfunc_st{new CUmod_st(*module), name}});
})
FUNCTION(cuKernelGetFunction, (CUfunction * f, CUkernel kernel), *f = reinterpret_cast<CUfunction>(kernel)->function)
FUNCTION(cuKernelGetLibrary, (CUlibrary * library, CUkernel kernel),
         *library = reinterpret_cast<CUlibrary>(reinterpret_cast<CUfunction>(kernel)->module))
FUNCTION(cuFuncGetModule, (CUmodule * module, CUfunction f), {
  if (f->function) return CUDA_ERROR_INVALID_HANDLE;
  *module = f->module;
})
FUNCTION(cuFuncGetName, (const char** name, CUfunction f), *name = f->name.c_str())
FUNCTION(cuFuncGetAttribute, (int* value, CUfunction_attribute, CUfunction), *value = 0)
FUNCTION(cuFuncGetParamInfo, (CUfunction f, size_t index, size_t* offset, size_t* size), {
  const HostKernel& code = host_kernels.at(f->name);
  if (index >= code.sizes.size()) return CUDA_ERROR_INVALID_VALUE;
  *offset = code.offsets[index];
  *size = code.sizes[index];
})

// Streams and events.
FUNCTION(cuStreamCreate, (CUstream * stream, unsigned), *stream = new CUstream_st; streams.insert(*stream))
FUNCTION(cuStreamDestroy, (CUstream stream), streams.erase(stream); delete stream)
FUNCTION(cuStreamGetCtx, (CUstream, CUcontext* context), *context = kContext)
FUNCTION(cuStreamSynchronize, (CUstream stream), check_no_capture(); gpu.wait_for(resolve(stream).last))
FUNCTION(cuStreamWaitEvent, (CUstream handle, CUevent event, unsigned), {
  CUstream_st& stream = resolve(handle);
  if (event->capture) {
    stream.capture = event->capture;
    stream.latest.insert(stream.latest.end(), event->latest.begin(), event->latest.end());
  } else {
    stream.last = gpu.submit({stream.last, event->last});
  }
})
FUNCTION(cuEventCreate, (CUevent * event, unsigned), *event = new CUevent_st)
FUNCTION(cuEventDestroy, (CUevent event), delete event)
FUNCTION(cuEventRecord, (CUevent event, CUstream stream), static_cast<Position&>(*event) = resolve(stream))
FUNCTION(cuCtxRecordEvent, (CUcontext, CUevent event), {
  require(std::ranges::none_of(streams, &Position::capture), "an event of the context has invalidated a capture");
  if (getenv("STANDIN_BUSY")) event->last = std::make_shared<Work>();
})
FUNCTION(cuEventSynchronize, (CUevent event), check_no_capture(); gpu.wait_for(event->last))
FUNCTION(cuEventQuery, (CUevent event), check_no_capture();
         if (event->last && !event->last->done) return CUDA_ERROR_NOT_READY)
FUNCTION(cuEventElapsedTime, (float* milliseconds, CUevent start, CUevent end),
         *milliseconds = (end->last->end_time - (start->last ? start->last->end_time : 0)) / 1000)

// Work.
FUNCTION(cuLaunchKernel,
         (CUfunction f, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned, unsigned,
          CUstream stream, void** parameters, void**),
         {
           CUgraphNode_st node{.type = CU_GRAPH_NODE_TYPE_KERNEL};
           node.set_kernel({f, blocks, 1, 1, threads, 1, 1, 0, parameters});
           issue(stream, node);
         })
FUNCTION(cuMemsetD32Async, (CUdeviceptr to, unsigned value, size_t count, CUstream stream),
         issue(stream, {.type = CU_GRAPH_NODE_TYPE_MEMSET, .memset = {to, 0, value, 4, count, 1}}))
FUNCTION(cuMemcpyDtoDAsync, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), {
  const CUDA_MEMCPY3D copy{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                           .srcDevice = from,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = to,
                           .WidthInBytes = bytes};
  issue(stream, {.type = CU_GRAPH_NODE_TYPE_MEMCPY, .copy = copy});
})
FUNCTION(cuMemcpyHtoDAsync, (CUdeviceptr to, const void* from, size_t bytes, CUstream stream), {
  const CUDA_MEMCPY3D copy{.srcMemoryType = CU_MEMORYTYPE_HOST,
                           .srcHost = from,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = to,
                           .WidthInBytes = bytes};
  issue(stream, {.type = CU_GRAPH_NODE_TYPE_MEMCPY, .copy = copy});
  if (!stream->capture) gpu.wait_for(stream->last);
})
FUNCTION(cuMemcpyDtoHAsync, (void* to, CUdeviceptr from, size_t bytes, CUstream stream), gpu.wait_for(stream->last);
         memcpy(to, reinterpret_cast<void*>(from), bytes))

// Stream capture.
FUNCTION(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode * mode), std::swap(*mode, capture_mode))
FUNCTION(cuStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode), {
  stream->capture = new CUgraph_st;
  if (mode == CU_STREAM_CAPTURE_MODE_GLOBAL) global_captures.insert(stream->capture);
})
FUNCTION(cuStreamEndCapture, (CUstream origin, CUgraph* graph), {
  *graph = origin->capture;
  global_captures.erase(*graph);
  for (const CUstream stream : streams) {
    if (stream->capture == *graph) *stream = {{stream->last}};
  }
})
FUNCTION(cuStreamGetCaptureInfo,
         (CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph*, const CUgraphNode** latest,
          const CUgraphEdgeData**, size_t* count),
         {
           const CUstream_st& stream = resolve(handle);
           *status = stream.capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
           *id = reinterpret_cast<cuuint64_t>(stream.capture);
           *latest = stream.latest.data();
           *count = stream.latest.size();
         })

// Graphs.
FUNCTION(cuGraphClone, (CUgraph * copy, CUgraph graph), *copy = new CUgraph_st(*graph))
FUNCTION(cuGraphDestroy, (CUgraph graph), delete graph)
FUNCTION(cuGraphNodeFindInClone, (CUgraphNode * copy, CUgraphNode node, CUgraph graph), *copy = graph->copies.at(node))
FUNCTION(cuGraphGetNodes, (CUgraph graph, CUgraphNode* nodes, size_t* count), {
  *count = 0;
  for (CUgraphNode_st& node : graph->nodes) return_item(nodes, count, &node);
})
FUNCTION(cuGraphGetEdges, (CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data, size_t* count), {
  *count = 0;
  for (CUgraphNode_st& node : graph->nodes) {
    for (const auto& [before, kind] : node.before) {
      if (from) from[*count] = before;
      if (data) data[*count] = kind;
      return_item(to, count, &node);
    }
  }
})
// Like version 580 of the driver, this gives all the edges the data of the first.
FUNCTION(cuGraphAddDependencies,
         (CUgraph, const CUgraphNode* from, const CUgraphNode* to, const CUgraphEdgeData* data, size_t count),
         for (size_t i = 0; i < count; i++)
             require(to[i]->before.emplace(from[i], data[0]).second, "an edge is repeated"))
FUNCTION(cuGraphRemoveDependencies,
         (CUgraph, const CUgraphNode* from, const CUgraphNode* to, const CUgraphEdgeData*, size_t count),
         for (size_t i = 0; i < count; i++) to[i]->before.erase(from[i]))
FUNCTION(cuGraphNodeGetType, (CUgraphNode node, CUgraphNodeType* type), *type = node->type)
FUNCTION(cuGraphKernelNodeGetAttribute, (CUgraphNode, CUkernelNodeAttrID, CUkernelNodeAttrValue*))
FUNCTION(cuGraphKernelNodeGetParams, (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* p), *p = node->get_kernel())
FUNCTION(cuGraphKernelNodeSetParams, (CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* p), node->set_kernel(*p))
FUNCTION(cuGraphMemcpyNodeGetParams, (CUgraphNode node, CUDA_MEMCPY3D* p), *p = node->copy)
FUNCTION(cuGraphMemcpyNodeSetParams, (CUgraphNode node, const CUDA_MEMCPY3D* p), node->copy = *p)
FUNCTION(cuGraphMemsetNodeGetParams, (CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* p), *p = node->memset)
FUNCTION(cuGraphMemsetNodeSetParams, (CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* p), node->memset = *p)

// Executable graphs.
FUNCTION(cuGraphInstantiateWithFlags, (CUgraphExec * executable, CUgraph graph, unsigned long long),
         *executable = new CUgraphExec_st{*graph})
FUNCTION(cuGraphLaunch, (CUgraphExec executable, CUstream stream), launch(executable, resolve(stream)))
FUNCTION(cuGraphLaunch_ptsz, (CUgraphExec executable, CUstream stream),
         launch(executable, stream ? resolve(stream) : default_stream))
FUNCTION(cuGraphExecDestroy, (CUgraphExec executable), check_no_capture(); delete executable)
FUNCTION(cuGraphExecKernelNodeSetParams, (CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* p),
         executable->graph.copies.at(node)->set_kernel(*p))
FUNCTION(cuGraphNodeSetEnabled, (CUgraphExec executable, CUgraphNode node, unsigned enabled),
         executable->graph.copies.at(node)->enabled = enabled)
FUNCTION(cuGraphExecUpdate, (CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo*), {
  auto from = graph->nodes.begin();
  for (CUgraphNode_st& node : executable->graph.nodes) {
    require(node.before.size() == from->before.size(), "an update has other edges");
    node.set_kernel(from++->get_kernel());
  }
})
// This stands for a function that a later driver may add.
FUNCTION(cuGraphExecTeleport, (CUgraphExec))
