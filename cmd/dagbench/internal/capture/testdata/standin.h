// A stand-in for the driver and for CUPTI, so that the recorder can be tested without a GPU. Its device memory is host
// memory. Each of its libraries has one kernel that can be launched, and may have the variables `weight` and `target`.
#pragma once
#include <cupti.h>
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <iterator>
#include <map>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

inline CUpti_CallbackFunc callback;
inline CUcontext context = reinterpret_cast<CUcontext>(1);
inline int context_references = 1;
inline bool in_callback;
inline CUstream capturing_stream;
// A host callback runs only once its stream is queried.
inline std::function<void()> pending_callback = [] {};

// The module's variable lies just past four floats that a test may turn into an allocation.
inline float array_then_weight[5] = {1, 2, 3, 4};
inline float& weight = array_then_weight[4];
inline float* target;

template <class Handle>
Handle handle(uintptr_t n) {
  return reinterpret_cast<Handle>(n);
}

inline CUdeviceptr address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

constexpr size_t kArrayBytes = 4 * sizeof(float);

// A library is loaded lazily. A launch names its CUkernel, and a graph's node names its module's CUfunction. All its
// handles are addresses within it.
struct Library {
  CUlibrary library() { return reinterpret_cast<CUlibrary>(this); }
  CUmodule module() { return reinterpret_cast<CUmodule>(&cubin); }
  CUfunction kernel() { return reinterpret_cast<CUfunction>(&image); }
  CUfunction function() { return reinterpret_cast<CUfunction>(&symbol); }

  bool is_loaded;
  std::string cubin, image, symbol;
  std::vector<size_t> parameter_bytes = {8, 8, 8};
};

inline std::map<std::string, Library> libraries;

inline Library& library_of(const void* any_handle) {
  for (auto& [_, library] : libraries) {
    if (&library <= any_handle && any_handle < &library + 1) return library;
  }
  abort();
}

struct CUgraphNode_st {
  CUgraphNodeType type;
  std::vector<CUgraphNode> dependencies;
  CUDA_KERNEL_NODE_PARAMS kernel;
  CUDA_MEMSET_NODE_PARAMS memset;
  CUDA_MEMCPY3D copy;
  CUevent event;
  CUdeviceptr memory;  // what it allocates or frees
};

struct CUgraph_st {
  std::vector<CUgraphNode> nodes;
};

// Simulates a driver call: reports its entry as CUPTI would, runs its effect, and reports its exit.
template <class Parameters>
void call(const char* name, Parameters parameters, std::function<void()> effect = [] {}, CUresult result = CUDA_SUCCESS) {
  CUpti_CallbackData data{};
  data.functionName = name;
  data.functionParams = &parameters;
  data.functionReturnValue = &result;
  data.context = context;
  const auto report = [&](CUpti_ApiCallbackSite site) {
    data.callbackSite = site;
    const bool was_in_callback = std::exchange(in_callback, true);
    if (callback) callback(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, 0, &data);
    in_callback = was_in_callback;
  };
  report(CUPTI_API_ENTER);
  effect();
  report(CUPTI_API_EXIT);
}

// Loads a library's module unless it is loaded. That is not reported if a callback has caused it.
inline void load_lazily(Library& library) {
  CUpti_ModuleResourceData module{1, library.cubin.size(), library.cubin.data()};
  CUpti_ResourceData data{};
  data.resourceDescriptor = &module;
  if (!library.is_loaded && callback && !in_callback) {
    callback(nullptr, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED, &data);
  }
  library.is_loaded = true;
}

inline std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// The folder with the code and libraries to load.
inline std::string folder;

// Returns the library of a kernel, which it first loads from FILE.fatbin. The driver would choose or make FILE.cubin.
inline Library& open_library(const std::string& file, const std::string& symbol) {
  const auto [entry, is_new] = libraries.try_emplace(file + ":" + symbol);
  Library& l = entry->second;
  if (!is_new) return l;
  l = {false, read_file(folder + "/" + file + ".cubin"), read_file(folder + "/" + file + ".fatbin"), symbol};
  CUlibrary library = l.library();
  call("cuLibraryLoadData", cuLibraryLoadData_params{&library, l.image.data()});
  return l;
}

inline void copy(const char* function, void* to, const void* from, size_t bytes = kArrayBytes) {
  call(function, cuMemcpyAsync_params{address(to), address(from), bytes, nullptr}, [=] { memcpy(to, from, bytes); });
}

// Loads the recorder as cuInit would, and has it take this library for CUPTI.
inline void start_driver() {
  setenv("DAGBENCH_CAPTURE_CUPTI", "libcuda.so.1", 1);
  void* const recorder = dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
  const auto initialize = reinterpret_cast<int (*)()>(dlsym(recorder, "InitializeInjection"));
  initialize();
}

// The parameters of the stand-in's kernels need no padding between them.
inline CUresult get_parameter(const void* kernel, size_t index, size_t* offset, size_t* bytes) {
  const std::vector<size_t>& sizes = library_of(kernel).parameter_bytes;
  if (index >= sizes.size()) return CUDA_ERROR_INVALID_VALUE;
  *offset = std::accumulate(sizes.begin(), sizes.begin() + index, size_t{0});
  *bytes = sizes[index];
  return CUDA_SUCCESS;
}

// Returns a list as the driver does: its length always, and its items if there is somewhere to put them.
template <class T>
void return_list(const std::vector<T>& items, T* to, size_t* count) {
  *count = items.size();
  if (to) std::copy(items.begin(), items.end(), to);
}

// Defines a driver function that runs some statements and succeeds. Its calls are reported too, as CUPTI reports the
// recorder's own calls.
#define FUNCTION(name, parameters, ...)   \
  extern "C" CUresult name parameters {   \
    call(#name, 0, [&] { __VA_ARGS__; }); \
    return CUDA_SUCCESS;                  \
  }

#if CUDA_VERSION < 13000
#define cuGraphNodeGetDependencies cuGraphNodeGetDependencies_v2
#endif

FUNCTION(cuDevicePrimaryCtxRetain, (CUcontext*, CUdevice), context_references++)
FUNCTION(cuCtxPushCurrent, (CUcontext))
FUNCTION(cuCtxPopCurrent, (CUcontext*))
FUNCTION(cuCtxGetDevice, (CUdevice* device), *device = 0)
FUNCTION(cuDeviceGetAttribute, (int* value, CUdevice_attribute a, CUdevice),
         *value = a == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0)

FUNCTION(cuMemcpyDtoH, (void* to, CUdeviceptr from, size_t bytes), memcpy(to, handle<void*>(from), bytes))
FUNCTION(cuPointerGetAttribute, (void* type, CUpointer_attribute, CUdeviceptr at),
         *static_cast<unsigned*>(type) = at == address(&weight) || at == address(&target) ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST)

// A stream's ID is its handle, and it is non-blocking if that is odd.
FUNCTION(cuStreamIsCapturing, (CUstream s, CUstreamCaptureStatus* status),
         *status = CUstreamCaptureStatus(s == capturing_stream))
FUNCTION(cuStreamQuery, (CUstream), std::exchange(pending_callback, [] {})())
FUNCTION(cuStreamGetId, (CUstream s, unsigned long long* id), *id = reinterpret_cast<uintptr_t>(s))
FUNCTION(cuStreamGetFlags, (CUstream s, unsigned* flags), *flags = reinterpret_cast<uintptr_t>(s) % 2)

FUNCTION(cuFuncGetName, (const char** name, CUfunction f), *name = library_of(f).symbol.c_str())
FUNCTION(cuKernelGetName, (const char** name, CUkernel k), *name = library_of(k).symbol.c_str())
FUNCTION(cuKernelGetFunction, (CUfunction* f, CUkernel k), {
  *f = library_of(k).function();
  load_lazily(library_of(k));
})
FUNCTION(cuKernelGetLibrary, (CUlibrary* library, CUkernel k), *library = library_of(k).library())
FUNCTION(cuFuncGetAttribute, (int* value, CUfunction_attribute, CUfunction), *value = 0)
FUNCTION(cuModuleGetGlobal, (CUdeviceptr* at, size_t* bytes, CUmodule, const char* name), {
  const bool is_weight = strcmp(name, "weight") == 0;
  *at = is_weight ? address(&weight) : address(&target);
  *bytes = is_weight ? sizeof weight : strcmp(name, "target") == 0 ? sizeof target : 0;
})

FUNCTION(cuGraphGetNodes, (CUgraph graph, CUgraphNode* nodes, size_t* count), return_list(graph->nodes, nodes, count))
FUNCTION(cuGraphNodeGetDependencies, (CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData*, size_t* count),
         return_list(node->dependencies, nodes, count))
FUNCTION(cuGraphNodeGetType, (CUgraphNode node, CUgraphNodeType* type), *type = node->type)
FUNCTION(cuGraphKernelNodeGetParams, (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* p), *p = node->kernel)
FUNCTION(cuGraphKernelNodeGetAttribute, (CUgraphNode, CUkernelNodeAttrID, CUkernelNodeAttrValue*))
FUNCTION(cuGraphMemsetNodeGetParams, (CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* p), *p = node->memset)
FUNCTION(cuGraphMemcpyNodeGetParams, (CUgraphNode node, CUDA_MEMCPY3D* p), *p = node->copy)
FUNCTION(cuGraphEventRecordNodeGetEvent, (CUgraphNode node, CUevent* event), *event = node->event)
FUNCTION(cuGraphEventWaitNodeGetEvent, (CUgraphNode node, CUevent* event), *event = node->event)
FUNCTION(cuGraphMemFreeNodeGetParams, (CUgraphNode node, CUdeviceptr* base), *base = node->memory)
FUNCTION(cuGraphMemAllocNodeGetParams, (CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* p), {
  p->dptr = node->memory;
  p->bytesize = kArrayBytes;
})

extern "C" {

CUresult cuCtxSynchronize() { return context_references > 0 ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED; }

// This fails for a CUkernel, which is how the recorder tells a CUkernel from a CUfunction.
CUresult cuFuncGetModule(CUmodule* module, CUfunction f) {
  *module = library_of(f).module();
  return f == library_of(f).function() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuFuncGetParamInfo(CUfunction kernel, size_t index, size_t* offset, size_t* bytes) {
  return get_parameter(kernel, index, offset, bytes);
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t* offset, size_t* bytes) {
  return get_parameter(kernel, index, offset, bytes);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc f, void*) {
  callback = f;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain) { return CUPTI_SUCCESS; }

}  // extern "C"
