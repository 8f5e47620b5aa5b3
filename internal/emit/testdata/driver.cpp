// A fake libcuda.so.1 that runs no kernels. It prints each op with the ops that it waits for, and a hash of each
// allocation's final contents. Addresses and handles depend only on the order of the calls, so the output of two
// programs can be compared. Each live resource takes one byte of the free memory, so that a leak shows there.
//
// These environment variables control it:
//
//     FAKE_PARAMS            kernels' names, each followed by the size of its parameters in bytes
//     FAKE_MAJOR, FAKE_SMS   the GPU's major compute capability and its number of SMs
//     FAKE_FAULT             a fault word that every kernel reports
//     FAKE_IDLE              if 1, a query finds every stream idle; otherwise it finds them busy
//     FAKE_LAZY              if 1, copies and memsets are done as late as possible, when the host waits for them
//     FAKE_STALE             if 1, updating a node of a CUDA graph has no effect
//     FAKE_CALLS             if 1, it prints the name of each call
#include <cuda.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <sstream>
#include <string>
#include <vector>

extern "C" {
bool fake_is_busy;  // set during a call, so that a program can tell the fake's allocations from its own
long fake_fail_at;  // counts down with each call, and the call that takes it to zero fails
}

namespace {

using Ops = std::set<size_t>;
using std::string;
using std::to_string;

[[noreturn]] void die(const char* cause) {
  fprintf(stderr, "the fake driver stops: %s\n", cause);
  _Exit(1);
}

// Go starts its heap at random below this address, and Linux loads programs and libraries far above it.
#ifdef __x86_64__
constexpr CUdeviceptr kAboveGoHeap = 1ull << 46;
#else
constexpr CUdeviceptr kAboveGoHeap = 1ull << 47;
#endif

// A range of addresses for one kind of memory. An address is never reused.
struct Arena {
  CUdeviceptr base;
  size_t used = 0;
  std::map<CUdeviceptr, std::pair<size_t, size_t>> blocks;  // each allocation's serial number and size
  static constexpr size_t kBytes = size_t(1) << 36;

  explicit Arena(CUdeviceptr number) : base(kAboveGoHeap + (number << 40)) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
    if (mmap((void*)base, kBytes, PROT_READ | PROT_WRITE, flags, -1, 0) != (void*)base) die("cannot map its addresses");
  }
  CUdeviceptr take(size_t bytes) {
    const CUdeviceptr at = base + used;
    blocks[at] = {count++, bytes};
    used += (bytes + 4095) / 4096 * 4096;
    return at;
  }
  bool holds(CUdeviceptr at) const {
    auto next = blocks.upper_bound(at);
    if (next == blocks.begin()) return false;
    const auto& [start, block] = *std::prev(next);
    return at < start + block.second;
  }
  size_t count = 0;
} device(1), pinned(2), variables(3);

struct Queue {  // a stream or an event
  int priority = 0;
  Ops tail;  // the ops that later work must wait for
  unsigned flags = CU_STREAM_DEFAULT;
  size_t work_before = 0;  // for an event, the amount of work that had been queued when it was recorded
};
struct Module {
  std::map<string, CUdeviceptr> variables;
  std::map<string, std::pair<string, Module*>> functions;
};

constexpr size_t kVariableBytes = 1 << 14;
std::recursive_mutex mutex;
Queue default_stream;  // the legacy one
std::set<Queue*> blocking_streams;
thread_local std::vector<CUcontext> contexts;
size_t ops, graphs, execs, conditions;  // how many have been made
size_t live;                            // the resources that have not been freed
std::map<CUlimit, size_t> limits = {
    {CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT, 2048}, {CU_LIMIT_MALLOC_HEAP_SIZE, 8 << 20}, {CU_LIMIT_STACK_SIZE, 1024}};
// The words where the host expects to find loops' conditions and tasks' sizes when it next waits.
std::set<unsigned*> pending_conditions, pending_sizes;
// How often each loop's condition has been read.
std::map<unsigned*, unsigned> condition_reads;

// What a copy or a memset does to memory. A CUDA graph has some for each node, by the node's number.
using Work = std::function<void()>;
using GraphWork = std::map<size_t, Work>;
std::deque<Work> queued_work;
size_t work_done;
std::map<size_t, GraphWork> graph_work, exec_work;
std::map<size_t, size_t> outer_graph;  // for the body of a conditional node
// The stream whose capture has begun, and its graph. Any stream counts as having joined the capture.
CUstream captured_stream;
size_t captured_graph;

long setting(const char* name, long fallback) { return getenv(name) ? strtol(getenv(name), nullptr, 0) : fallback; }
Queue& queue(const void* handle) { return handle ? *(Queue*)handle : default_stream; }
string hash(CUdeviceptr at, size_t bytes) { return to_string(std::hash<std::string_view>()({(char*)at, bytes})); }
string describe_address(CUdeviceptr at) { return device.holds(at) || pinned.holds(at) ? to_string(at) : "host"; }

size_t print(const string& text, const Ops& after) {
  if (ops > 1000000) die("a loop has no end");
  string line = "op " + to_string(++ops) + " " + text + " after";
  for (size_t op : after) line += " " + to_string(op);
  puts(line.c_str());
  fflush(stdout);
  return ops;
}

// Returns a stream that is about to be given work. The legacy default stream and the blocking streams first wait for
// each other.
Queue& enqueue_on(CUstream stream) {
  Queue& q = queue(stream);
  if (&q == &default_stream) {
    for (const Queue* other : blocking_streams) q.tail.merge(Ops(other->tail));
  } else if (blocking_streams.count(&q)) {
    q.tail.merge(Ops(default_stream.tail));
  }
  return q;
}

void finish_work(size_t end = SIZE_MAX) {
  for (; work_done < end && !queued_work.empty(); work_done++) {
    if (queued_work.front()) queued_work.front()();
    queued_work.pop_front();
  }
}

void queue_work(const Work& work) {
  if (captured_graph) {
    graph_work[captured_graph][ops] = work;
    return;
  }
  queued_work.push_back(work);
  if (!setting("FAKE_LAZY", 0)) finish_work();
}

// A copy from pinned memory also prints what it finds there.
Work copy_work(CUdeviceptr dst, CUdeviceptr src, size_t bytes) {
  return [=] {
    if (pinned.holds(src)) printf("uploaded %s %s\n", describe_address(dst).c_str(), hash(src, bytes).c_str());
    fflush(stdout);
    memcpy((void*)dst, (void*)src, bytes);
  };
}

Work memset_work(CUdeviceptr dst, unsigned char value, size_t bytes) {
  return [=] { memset((void*)dst, value, bytes); };
}

string describe_copy(CUdeviceptr dst, CUdeviceptr src, size_t bytes) {
  return (pinned.holds(src) ? "upload " : "copy ") + describe_address(dst) + " " + describe_address(src) + " " + to_string(bytes);
}

string describe_memset(CUdeviceptr dst, unsigned char value, size_t bytes) {
  return "memset " + describe_address(dst) + " " + to_string(value) + " " + to_string(bytes);
}

string describe_resource(const CUDA_RESOURCE_DESC* r) {
  return to_string(r->resType) + " " + to_string(r->res.linear.devPtr) + " " + hash((CUdeviceptr)&r->res, sizeof r->res);
}

// The stream is on a line of its own, because it differs between programs that issue the same ops.
void issue(CUstream stream, const string& text) {
  Queue& q = enqueue_on(stream);
  printf("stream %p\n", (void*)&q);
  q.tail = {print(text + " priority " + to_string(q.priority), q.tail)};
}

size_t outermost(size_t graph) { return outer_graph.count(graph) ? outermost(outer_graph[graph]) : graph; }

void add_node(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count, const string& text, Work work = {}) {
  *node = (CUgraphNode)print(text + " in " + to_string((size_t)graph), Ops((size_t*)after, (size_t*)after + count));
  graph_work[outermost((size_t)graph)][ops] = work;
}

// As in the real driver, the node must be one of those that were instantiated.
CUresult update_node(size_t exec, size_t node, const string& text, Work work = {}) {
  if (!exec_work[exec].count(node)) return CUDA_ERROR_INVALID_VALUE;
  print("update " + to_string(node) + " " + text, {});
  if (!setting("FAKE_STALE", 0)) exec_work[exec][node] = work;
  return CUDA_SUCCESS;
}

string describe_launch(CUfunction function, std::vector<unsigned> shape, void** params) {
  string text = ((std::pair<string, Module*>*)function)->first;
  string name;
  std::istringstream sizes(getenv("FAKE_PARAMS") ? getenv("FAKE_PARAMS") : "");
  size_t bytes = 0;
  while (sizes >> name >> bytes && name != text) continue;
  for (unsigned size : shape) text += " " + to_string(size);
  return text + " args " + (bytes ? hash((CUdeviceptr)params[0], bytes) : "");
}

string describe_node(const CUDA_KERNEL_NODE_PARAMS* p) {
  return describe_launch(p->func, {p->gridDimX, p->gridDimY, p->gridDimZ, p->blockDimX, p->blockDimY, p->blockDimZ, p->sharedMemBytes},
                         p->kernelParams);
}

void launch(CUfunction function, std::vector<unsigned> shape, void** params, CUstream stream) {
  issue(stream, describe_launch(function, shape, params));
  const auto& [name, module] = *(std::pair<string, Module*>*)function;
  if (name == "dagbench_test" && *(unsigned**)params[2]) pending_conditions.insert(*(unsigned**)params[2]);
  if (const long fault = setting("FAKE_FAULT", 0)) **(long**)module->variables.at("dagbench_fault") = fault;
}

// Writes what the host is waiting for. A condition is true twice and then false, and every size is 1.
void complete_read_backs() {
  finish_work();
  for (unsigned* word : pending_conditions) {
    condition_reads[word]++;
    *word = condition_reads[word] % 3;
  }
  for (unsigned* word : pending_sizes) *word = 1;
  pending_conditions.clear();
  pending_sizes.clear();
}

template <class T, class V>
void create(T* handle, V value) {
  *handle = (T)value;
  live++;
}

// Frees an allocation. If `kind` is not null, it first prints the hash of its contents.
void release(Arena& arena, CUdeviceptr at, const char* kind) {
  const auto [number, bytes] = arena.blocks.at(at);
  if (kind) printf("%s %zu %s\n", kind, number, hash(at, bytes).c_str());
  fflush(stdout);
  arena.blocks.erase(at);
  condition_reads.erase((unsigned*)at);
  madvise((void*)at, bytes, MADV_DONTNEED);
}

struct Busy {
  Busy() { fake_is_busy = true; }
  ~Busy() { fake_is_busy = false; }
};

}  // namespace

// An asm label gives each function its exact symbol, which cuda.h's macros would change. fake_fail_at can fail a FAKE
// function, but not a SURE one. An ABSENT function is not implemented.
#define EXPORT(symbol, function, params, fails, ...)          \
  extern "C" CUresult function params asm(symbol);            \
  CUresult function params {                                  \
    const std::lock_guard<std::recursive_mutex> lock(mutex);  \
    const Busy busy;                                          \
    if (setting("FAKE_CALLS", 0)) puts("call " symbol);       \
    if (fails && --fake_fail_at == 0) return CUDA_ERROR_UNKNOWN; \
    __VA_ARGS__;                                              \
    return CUDA_SUCCESS;                                      \
  }
#define FAKE(name, params, ...) EXPORT(#name, fake_##name, params, true, __VA_ARGS__)
#define SURE(name, params, ...) EXPORT(#name, fake_##name, params, false, __VA_ARGS__)
#define ABSENT(name) EXPORT(#name, fake_##name, (), false, return CUDA_ERROR_NOT_SUPPORTED)
#define NOT_IN_CAPTURE if (captured_graph) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
#define COPY(p) p->dstDevice, p->srcDevice, p->WidthInBytes
#define MEMSET(p) p->dst, p->value, p->width
#define NODE CUgraphNode *node, CUgraph graph, const CUgraphNode *after

// clang-format off
FAKE(cuInit, (unsigned))
FAKE(cuDriverGetVersion, (int* version), *version = CUDA_VERSION)
SURE(cuGetErrorName, (CUresult, const char** name), *name = "CUDA_ERROR_FAKE")
FAKE(cuDeviceGet, (CUdevice* d, int ordinal), if (ordinal) return CUDA_ERROR_INVALID_DEVICE; *d = 0)
FAKE(cuDeviceGetName, (char* name, int, CUdevice), strcpy(name, "fake"))
FAKE(cuDeviceGetAttribute, (int* value, int which, CUdevice), *value = std::map<int, long>{
    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, setting("FAKE_MAJOR", 9)},
    {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, setting("FAKE_SMS", 132)},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 227 << 10}}[which])

FAKE(cuDevicePrimaryCtxRetain, (CUcontext* context, CUdevice), create(context, 1ul))
SURE(cuDevicePrimaryCtxRelease_v2, (CUdevice), live--)
SURE(cuCtxPushCurrent_v2, (CUcontext context), contexts.push_back(context))
SURE(cuCtxPopCurrent_v2, (CUcontext*), contexts.pop_back())
FAKE(cuCtxSetCurrent, (CUcontext context), contexts = {context})
FAKE(cuCtxGetCurrent, (CUcontext* context), *context = contexts.empty() ? nullptr : contexts.back())
FAKE(cuCtxGetDevice, (CUdevice* d), *d = 0)
FAKE(cuCtxSynchronize, (), complete_read_backs())
FAKE(cuCtxSetLimit, (CUlimit limit, size_t value), limits[limit] = value;
    if (limit != CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT) print("limit " + to_string(limit) + " " + to_string(value), {}))
FAKE(cuCtxGetLimit, (size_t* value, CUlimit limit), *value = limits[limit])
FAKE(cuCtxGetStreamPriorityRange, (int*, int* greatest), *greatest = -5)

SURE(cuMemGetInfo_v2, (size_t* free, size_t* total), *total = Arena::kBytes; *free = *total - live)
FAKE(cuMemAlloc_v2, (CUdeviceptr* at, size_t bytes), create(at, device.take(bytes)); memset((void*)*at, 0xee, bytes))
SURE(cuMemFree_v2, (CUdeviceptr at), release(device, at, "memory"); live--)
FAKE(cuArray3DCreate_v2, (size_t* array, const CUDA_ARRAY3D_DESCRIPTOR* d),
    create(array, print("array " + hash((CUdeviceptr)d, offsetof(CUDA_ARRAY3D_DESCRIPTOR, Flags) + sizeof d->Flags), {})))
FAKE(cuTexObjectCreate, (size_t* object, const CUDA_RESOURCE_DESC* r, const CUDA_TEXTURE_DESC* d, void*),
    create(object, print("texture " + describe_resource(r) + " " + hash((CUdeviceptr)d, sizeof *d), {})))
FAKE(cuSurfObjectCreate, (size_t* object, const CUDA_RESOURCE_DESC* r), create(object, print("surface " + describe_resource(r), {})))
SURE(cuArrayDestroy, (size_t), live--)
SURE(cuTexObjectDestroy, (size_t), live--)
SURE(cuSurfObjectDestroy, (size_t), live--)
FAKE(cuMemHostAlloc, (void** at, size_t bytes, unsigned), create(at, pinned.take(bytes)))
SURE(cuMemFreeHost, (CUdeviceptr at), release(pinned, at, nullptr); live--)
FAKE(cuMemcpyHtoD_v2, (void* dst, void* src, size_t bytes), memcpy(dst, src, bytes))
FAKE(cuMemcpyDtoH_v2, (void* dst, void* src, size_t bytes), memcpy(dst, src, bytes))
// There is no cuMemcpyDtoD or cuMemsetD8, so that a project which runs kernels on the default stream fails here.
FAKE(cuPointerGetAttributes, (unsigned, CUpointer_attribute*, unsigned** values, CUdeviceptr at),
    *values[0] = device.holds(at) ? CU_MEMORYTYPE_DEVICE : pinned.holds(at) ? CU_MEMORYTYPE_HOST : 0)

FAKE(cuModuleLoadData, (Module** module, void* image),
    if (memcmp(image, "\177ELF", 4)) return CUDA_ERROR_INVALID_IMAGE;
    create(module, new Module))
SURE(cuModuleUnload, (Module* module),
    for (auto& [name, at] : module->variables) release(variables, at, "variable");
    delete module; live--)
FAKE(cuModuleGetGlobal_v2, (CUdeviceptr* at, size_t*, Module* module, const char* name),
    if (!module->variables[name]) module->variables[name] = variables.take(kVariableBytes);
    *at = module->variables[name])
FAKE(cuModuleGetFunction, (void** function, Module* module, const char* name),
    *function = &(module->functions[name] = {name, module}))
FAKE(cuFuncGetAttribute, (int* value, int, CUfunction), *value = 32)
FAKE(cuFuncSetAttribute, (std::pair<string, Module*>* function, int which, int value),
    print("attribute " + function->first + " " + to_string(which) + " " + to_string(value), {}))
FAKE(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int* blocks, CUfunction, int, size_t), *blocks = 2)
FAKE(cuOccupancyMaxActiveClusters, (int* clusters, CUfunction, void*), *clusters = setting("FAKE_SMS", 132) / 16)

FAKE(cuStreamCreateWithPriority, (Queue** stream, unsigned flags, int priority),
    create(stream, new Queue{priority, {}, flags});
    if (flags == CU_STREAM_DEFAULT) blocking_streams.insert(*stream))
FAKE(cuStreamGetFlags, (CUstream stream, unsigned* flags), *flags = queue(stream).flags)
SURE(cuStreamDestroy_v2, (Queue* stream), blocking_streams.erase(stream); delete stream; live--)
FAKE(cuEventCreate, (Queue** event, unsigned), create(event, new Queue))
SURE(cuEventDestroy_v2, (Queue* event), delete event; live--)
FAKE(cuEventRecord, (Queue* event, CUstream stream), event->tail = enqueue_on(stream).tail;
    event->work_before = work_done + queued_work.size())
FAKE(cuEventSynchronize, (Queue* event), NOT_IN_CAPTURE; finish_work(event->work_before))
FAKE(cuStreamWaitEvent, (CUstream stream, Queue* event, unsigned), enqueue_on(stream).tail.merge(Ops(event->tail)))
FAKE(cuStreamSynchronize, (CUstream), NOT_IN_CAPTURE; complete_read_backs())
SURE(cuStreamQuery, (CUstream), if (!setting("FAKE_IDLE", 0)) return CUDA_ERROR_NOT_READY)
FAKE(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus* status),
    *status = captured_graph && stream == captured_stream ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE)
FAKE(cuStreamBeginCapture_v2, (CUstream stream, int), captured_stream = stream; create(&captured_graph, ++graphs))
FAKE(cuStreamEndCapture, (CUstream, size_t* graph), *graph = captured_graph; captured_graph = 0)
FAKE(cuStreamGetCaptureInfo_v3, (CUstream, void*, void*, size_t* graph, void*, void*, size_t* count),
    *graph = captured_graph; *count = 0)
FAKE(cuStreamUpdateCaptureDependencies_v2, ())
FAKE(cuLaunchHostFunc, (CUstream, CUhostFn function, void* data), queue_work([=] { function(data); }))

FAKE(cuLaunchKernel, (CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned x, unsigned y, unsigned z,
                      unsigned shared, CUstream stream, void** params, void**),
    launch(f, {gx, gy, gz, x, y, z, shared, 0}, params, stream))
FAKE(cuLaunchKernelEx, (const CUlaunchConfig* c, CUfunction f, void** params, void**),
    launch(f, {c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY, c->blockDimZ, c->sharedMemBytes,
               c->numAttrs ? unsigned(c->attrs->id * c->attrs->value.cooperative) : 0}, params, c->hStream))
FAKE(cuMemcpyAsync, (CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream stream),
    issue(stream, describe_copy(dst, src, bytes));
    if (bytes == 4 && pinned.holds(dst)) pending_sizes.insert((unsigned*)dst);
    else queue_work(copy_work(dst, src, bytes)))
FAKE(cuMemsetD8Async, (CUdeviceptr dst, unsigned char value, size_t bytes, CUstream stream),
    issue(stream, describe_memset(dst, value, bytes)); queue_work(memset_work(dst, value, bytes)))

FAKE(cuGraphCreate, (CUgraph* graph, unsigned), create(graph, ++graphs))
SURE(cuGraphDestroy, (size_t graph), graph_work.erase(graph); live--;
    for (auto body = outer_graph.begin(); body != outer_graph.end();) body = body->second == graph ? outer_graph.erase(body) : std::next(body))
FAKE(cuGraphInstantiateWithFlags, (CUgraphExec* exec, size_t graph, unsigned long long flags),
    create(exec, ++execs); exec_work[execs] = graph_work[graph]; print("instantiate " + to_string(graph) + " " + to_string(flags), {}))
SURE(cuGraphExecDestroy, (size_t exec), exec_work.erase(exec); live--)
FAKE(cuGraphUpload, (size_t exec, CUstream), print("graph upload " + to_string(exec), {}))
FAKE(cuGraphLaunch, (size_t exec, CUstream stream), issue(stream, "graph " + to_string(exec));
    for (const auto& [node, work] : exec_work[exec]) queue_work(work))
FAKE(cuGraphAddKernelNode_v2, (NODE, size_t count, const CUDA_KERNEL_NODE_PARAMS* p),
    add_node(node, graph, after, count, describe_node(p)))
FAKE(cuGraphKernelNodeSetAttribute, (size_t node, int which, int* value),
    print("node attribute " + to_string(which) + " " + to_string(*value), {node}))
FAKE(cuGraphAddDependencies_v2, (CUgraph, size_t* from, size_t* to, const CUgraphEdgeData* edge, size_t),
    print("edge " + to_string(edge->from_port) + " " + to_string(edge->type), {*from, *to}))
FAKE(cuGraphAddMemcpyNode, (NODE, size_t count, const CUDA_MEMCPY3D* p, CUcontext),
    add_node(node, graph, after, count, describe_copy(COPY(p)), copy_work(COPY(p))))
FAKE(cuGraphAddMemsetNode, (NODE, size_t count, const CUDA_MEMSET_NODE_PARAMS* p, CUcontext),
    add_node(node, graph, after, count, describe_memset(MEMSET(p)), memset_work(MEMSET(p))))
FAKE(cuGraphExecKernelNodeSetParams_v2, (size_t exec, size_t node, const CUDA_KERNEL_NODE_PARAMS* p),
    return update_node(exec, node, describe_node(p)))
FAKE(cuGraphExecMemcpyNodeSetParams, (size_t exec, size_t node, const CUDA_MEMCPY3D* p, CUcontext),
    if (!p->WidthInBytes) return CUDA_ERROR_INVALID_VALUE;
    return update_node(exec, node, describe_copy(COPY(p)), copy_work(COPY(p))))
FAKE(cuGraphExecMemsetNodeSetParams, (size_t exec, size_t node, const CUDA_MEMSET_NODE_PARAMS* p, CUcontext),
    return update_node(exec, node, describe_memset(MEMSET(p)), memset_work(MEMSET(p))))
FAKE(cuGraphConditionalHandleCreate, (CUgraphConditionalHandle* handle, CUgraph, CUcontext, unsigned, unsigned),
    *handle = ++conditions)
FAKE(cuGraphAddNode_v2, (NODE, const CUgraphEdgeData*, size_t count, CUgraphNodeParams* p),
    static CUgraph body;
    *(p->conditional.phGraph_out = &body) = (CUgraph)++graphs;
    outer_graph[graphs] = outermost((size_t)graph);
    add_node(node, graph, after, count, "conditional " + to_string(p->conditional.type) + " " + to_string(p->conditional.handle)))
FAKE(cuGraphAddNode, (NODE, size_t count, CUgraphNodeParams* p),
    return fake_cuGraphAddNode_v2(node, graph, after, nullptr, count, p))

ABSENT(cuCtxGetDevResource) ABSENT(cuEventElapsedTime) ABSENT(cuGraphAddEventRecordNode)
ABSENT(cuDeviceGetDevResource) ABSENT(cuDevSmResourceSplitByCount)
ABSENT(cuDevResourceGenerateDesc) ABSENT(cuGreenCtxCreate) ABSENT(cuCtxFromGreenCtx)
