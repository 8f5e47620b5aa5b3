// Small programs that each do one ordinary thing, for the tests of capture. Usage: kinds NAME
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#define CHECK(call)                                                \
  if (const cudaError_t error = (call)) {                          \
    fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error)); \
    exit(9);                                                       \
  }

extern "C" cudaError_t cudaProfilerStart();

constexpr int kLength = 256;
constexpr size_t kBytes = kLength * sizeof(int);

__device__ int* target;
__device__ int counter;
__constant__ int factor;

__global__ void add(const int* from, int* to, int n) { to[threadIdx.x] = from[threadIdx.x] + n; }
__global__ void batch(int* const* table) { table[blockIdx.x][threadIdx.x] += blockIdx.x + 1; }
__global__ void indirect(int n) { target[threadIdx.x] += n; }
__global__ void multiply(int* x) { x[threadIdx.x] *= factor; }
__global__ void count(int* x) { x[0] += ++counter; }
__global__ void sample(cudaTextureObject_t from, int* to) { to[threadIdx.x] = tex1Dfetch<int>(from, threadIdx.x); }

__global__ void count_negative(const int* x, int* counted) {
  if (x[threadIdx.x] < 0) atomicAdd(counted, 1);
}

__global__ void interpolate(cudaTextureObject_t from, float* to) {
  to[threadIdx.x] = tex2D<float>(from, threadIdx.x * .013f, threadIdx.x * .007f);
}

__global__ void paint(cudaSurfaceObject_t array, bool is_layered) {
  const int x = threadIdx.x * sizeof(int);
  const int y = threadIdx.y;
  const int z = blockIdx.x;
  if (is_layered) {
    surf2DLayeredwrite(surf2DLayeredread<int>(array, x, y, z) * (y + 2) + z, array, x, y, z);
  } else {
    surf3Dwrite(surf3Dread<int>(array, x, y, z) * (y + 2) + z, array, x, y, z);
  }
}

__global__ void continue_below(const int* x, cudaGraphConditionalHandle handle, int limit) {
  cudaGraphSetConditional(handle, x[0] < limit);
}

__global__ void use_heap(int* x) {
  volatile char* block = static_cast<char*>(malloc(20 << 20));
  if (block) block[0] = 7;
  x[0] = block ? block[0] : -1;
  free(const_cast<char*>(block));
}

__global__ void add_when_ready(int* x) {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  x[threadIdx.x] += x[threadIdx.x] % 7;
}

__global__ void diffuse(const float* in, float* out, float dt) {
  const int i = threadIdx.x;
  out[i] = in[i] + dt * (in[max(i - 1, 0)] - 2 * in[i] + in[min(i + 1, kLength - 1)]);
}

__global__ void probe(const float* heat, float* reading, int at) { *reading = heat[at]; }

// Returns a new array on the device that holds the squares of its indices.
template <class T = int>
T* squares(int length = kLength) {
  std::vector<T> host(length);
  for (int i = 0; i < length; i++) host[i] = i * i;
  T* x;
  CHECK(cudaMalloc(&x, length * sizeof(T)));
  CHECK(cudaMemcpy(x, host.data(), length * sizeof(T), cudaMemcpyHostToDevice));
  return x;
}

cudaStream_t new_stream() {
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  return stream;
}

template <class Issue>
cudaGraph_t capture(cudaStream_t stream, Issue issue) {
  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  issue();
  CHECK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

cudaGraphExec_t instantiate(cudaGraph_t graph) {
  cudaGraphExec_t executable;
  CHECK(cudaGraphInstantiate(&executable, graph));
  return executable;
}

// The region either uploads the table or starts with it.
void table(bool is_earlier) {
  int* const large = squares(2 * kLength);
  const std::vector<int*> arrays = {squares(), large + kLength, squares(), large};
  int** on_device;
  CHECK(cudaMalloc(&on_device, arrays.size() * sizeof(int*)));
  CHECK(cudaMemcpy(on_device, arrays.data(), arrays.size() * sizeof(int*), cudaMemcpyHostToDevice));
  if (is_earlier) CHECK(cudaProfilerStart());
  batch<<<arrays.size(), kLength>>>(on_device);
}

// The kernel follows only the first pointer of the table on this input.
void unfollowed_pointer() {
  int* const large = squares(2 * kLength);
  const std::vector<int*> arrays = {large, large + kLength};
  int** on_device;
  CHECK(cudaMalloc(&on_device, arrays.size() * sizeof(int*)));
  CHECK(cudaMemcpy(on_device, arrays.data(), arrays.size() * sizeof(int*), cudaMemcpyHostToDevice));
  CHECK(cudaProfilerStart());
  batch<<<1, kLength>>>(on_device);
}

void pointer_in_variable() {
  int* const x = squares();
  CHECK(cudaMemcpyToSymbol(target, &x, sizeof x));
  indirect<<<1, kLength>>>(3);
}

// The host and the kernels take turns to write all of the memory.
void share_with_host(int* x) {
  for (int i = 0; i < kLength; i++) x[i] = i;
  add<<<1, kLength>>>(x, x, 1);
  CHECK(cudaDeviceSynchronize());
  for (int i = 0; i < kLength; i++) x[i] = -i;
  add<<<1, kLength>>>(x, x, 2);
  CHECK(cudaDeviceSynchronize());
}

void managed() {
  int* x;
  CHECK(cudaMallocManaged(&x, kBytes));
  share_with_host(x);
  CHECK(cudaFree(x));
}

void mapped() {
  int* x;
  CHECK(cudaHostAlloc(&x, kBytes, cudaHostAllocMapped));
  share_with_host(x);
  CHECK(cudaFreeHost(x));
}

// The host resets a counter that this input has left at zero. It is beside an array that the host only reads.
void reset_counter() {
  int *counted, *x;
  CHECK(cudaMallocManaged(&counted, sizeof(int)));
  CHECK(cudaMallocManaged(&x, kBytes));
  *counted = 0;
  for (int i = 0; i < kLength; i++) x[i] = i;
  for (int turn = 0; turn < 2; turn++) {
    count_negative<<<1, kLength>>>(x, counted);
    add<<<1, kLength>>>(x, x, 1);
    CHECK(cudaDeviceSynchronize());
    printf("%d %d\n", *counted, x[0]);
    *static_cast<volatile int*>(counted) = 0;
  }
}

// A callback fills the source of the upload that follows it.
void host_callback() {
  int* const x = squares();
  int* staged;
  CHECK(cudaMallocHost(&staged, kBytes));
  const cudaStream_t stream = new_stream();
  add<<<1, kLength, 0, stream>>>(x, x, 1);
  const auto fill = [](void* to) { std::fill_n(static_cast<int*>(to), kLength, 7); };
  CHECK(cudaLaunchHostFunc(stream, fill, staged));
  CHECK(cudaMemcpyAsync(x, staged, kBytes / 2, cudaMemcpyHostToDevice, stream));
}

void rows() {
  int* const x = squares();
  int* const y = squares();
  std::vector<int> host(kLength, 11);
  CHECK(cudaMemcpy2D(x, 64, host.data(), 48, 20, 5, cudaMemcpyHostToDevice));
  CHECK(cudaMemset2D(y + 1, 128, 0x5a, 7, 6));
  cudaMemcpy3DParms box{};
  box.srcPtr = make_cudaPitchedPtr(x, 64, 64, 4);
  box.dstPtr = make_cudaPitchedPtr(y, 128, 128, 4);
  box.dstPos = make_cudaPos(32, 1, 0);
  box.extent = make_cudaExtent(32, 3, 2);
  box.kind = cudaMemcpyDeviceToDevice;
  CHECK(cudaMemcpy3D(&box));
  CHECK(cudaMemcpy2D(host.data(), 80, y, 128, 64, 8, cudaMemcpyDeviceToHost));
}

void variables() {
  int* const x = squares();
  for (int value = 2; value < 5; value++) {
    CHECK(cudaMemcpyToSymbol(factor, &value, sizeof value));
    multiply<<<1, kLength>>>(x);
    CHECK(cudaMemcpyToSymbol(counter, &value, sizeof value));
    count<<<1, 1>>>(x);
  }
}

void heap() {
  CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 20));
  use_heap<<<1, 1>>>(squares());
}

void allocation_nodes() {
  int* const x = squares();
  const cudaStream_t stream = new_stream();
  const cudaGraphExec_t executable = instantiate(capture(stream, [&] {
    int* temporary;
    CHECK(cudaMallocAsync(&temporary, kBytes, stream));
    add<<<1, kLength, 0, stream>>>(x, temporary, 1);
    add<<<1, kLength, 0, stream>>>(temporary, x, 2);
    CHECK(cudaFreeAsync(temporary, stream));
  }));
  for (int i = 0; i < 2; i++) CHECK(cudaGraphLaunch(executable, stream));
}

void event_nodes() {
  int* const x = squares();
  const cudaStream_t stream = new_stream();
  const cudaStream_t other = new_stream();
  cudaEvent_t event;
  CHECK(cudaEventCreate(&event));
  const cudaGraphExec_t executable = instantiate(capture(stream, [&] {
    CHECK(cudaStreamWaitEvent(stream, event, cudaEventWaitExternal));
    add<<<1, kLength, 0, stream>>>(x, x, 1);
    CHECK(cudaEventRecordWithFlags(event, stream, cudaEventRecordExternal));
  }));
  add_when_ready<<<1, kLength, 0, other>>>(x);
  CHECK(cudaEventRecord(event, other));
  CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaStreamWaitEvent(other, event));
  add_when_ready<<<1, kLength, 0, other>>>(x);
}

void updated_graph() {
  int* x = squares();
  const cudaStream_t stream = new_stream();
  const auto adding = [&](int n) { return capture(stream, [&] { add<<<1, kLength, 0, stream>>>(x, x, n); }); };
  const cudaGraph_t first = adding(1);
  const cudaGraphExec_t executable = instantiate(first);
  CHECK(cudaGraphLaunch(executable, stream));

  cudaGraphExecUpdateResultInfo result;
  CHECK(cudaGraphExecUpdate(executable, adding(20), &result));
  CHECK(cudaGraphLaunch(executable, stream));

  cudaGraphNode_t node;
  size_t nodes = 1;
  cudaKernelNodeParams parameters;
  int n = 300;
  void* arguments[] = {&x, &x, &n};
  CHECK(cudaGraphGetNodes(first, &node, &nodes));
  CHECK(cudaGraphKernelNodeGetParams(node, &parameters));
  parameters.kernelParams = arguments;
  CHECK(cudaGraphExecKernelNodeSetParams(executable, node, &parameters));
  CHECK(cudaGraphLaunch(executable, stream));
}

// Adds a conditional node to a graph of at most one node, after that node, and returns its body.
cudaGraph_t add_conditional(cudaGraph_t graph, cudaGraphConditionalHandle handle, cudaGraphConditionalNodeType type) {
  cudaGraphNode_t last, node;
  size_t count;
  CHECK(cudaGraphGetNodes(graph, nullptr, &count));
  if (count > 0) CHECK(cudaGraphGetNodes(graph, &last, &count));
  cudaGraphNodeParams parameters{cudaGraphNodeTypeConditional};
  parameters.conditional = {handle, type, 1};
#if CUDART_VERSION >= 13000
  CHECK(cudaGraphAddNode(&node, graph, count > 0 ? &last : nullptr, nullptr, count, &parameters));
#else
  CHECK(cudaGraphAddNode(&node, graph, count > 0 ? &last : nullptr, count, &parameters));
#endif
  return parameters.conditional.phGraph_out[0];
}

// One graph repeats two kernels until x[0] is 10. Another adds to x if x[0] is below 50, and is launched twice.
void conditional_nodes() {
  int* const x = squares();
  const cudaStream_t stream = new_stream();
  const auto capture_to = [&](cudaGraph_t graph, auto issue) {
    CHECK(cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
    issue();
    CHECK(cudaStreamEndCapture(stream, &graph));
  };
  cudaGraph_t loop, branch;
  cudaGraphConditionalHandle more, is_low;
  CHECK(cudaGraphCreate(&loop, 0));
  CHECK(cudaGraphConditionalHandleCreate(&more, loop, 1, cudaGraphCondAssignDefault));
  capture_to(add_conditional(loop, more, cudaGraphCondTypeWhile), [&] {
    add<<<1, kLength, 0, stream>>>(x, x, 1);
    continue_below<<<1, 1, 0, stream>>>(x, more, 10);
  });
  CHECK(cudaGraphLaunch(instantiate(loop), stream));
  CHECK(cudaStreamSynchronize(stream));

  CHECK(cudaGraphCreate(&branch, 0));
  CHECK(cudaGraphConditionalHandleCreate(&is_low, branch));
  capture_to(branch, [&] { continue_below<<<1, 1, 0, stream>>>(x, is_low, 50); });
  capture_to(add_conditional(branch, is_low, cudaGraphCondTypeIf), [&] { add<<<1, kLength, 0, stream>>>(x, x, 100); });
  const cudaGraphExec_t executable = instantiate(branch);
  for (int i = 0; i < 2; i++) CHECK(cudaGraphLaunch(executable, stream));
}

// The launches are made on a stream, and then as a graph with programmatic edges.
void dependent_launch() {
  int* const x = squares();
  int major;
  CHECK(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  cudaLaunchAttribute attribute{cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = major >= 9;
  const cudaLaunchConfig_t config{1, kLength, 0, new_stream(), &attribute, 1};
  const auto issue = [&] {
    for (int i = 0; i < 3; i++) CHECK(cudaLaunchKernelEx(&config, add_when_ready, x));
  };
  issue();
  CHECK(cudaGraphLaunch(instantiate(capture(config.stream, issue)), config.stream));
}

void freed() {
  int* const x = squares();
  add<<<1, kLength>>>(x, x, 1);
  CHECK(cudaFree(x));
}

cudaTextureObject_t new_texture(const cudaResourceDesc& resource, const cudaTextureDesc& description = {}) {
  cudaTextureObject_t object;
  CHECK(cudaCreateTextureObject(&object, &resource, &description, nullptr));
  return object;
}

// Returns a description that interpolates, and wraps around.
cudaTextureDesc smooth() {
  cudaTextureDesc description{{cudaAddressModeWrap, cudaAddressModeWrap}, cudaFilterModeLinear};
  description.normalizedCoords = true;
  return description;
}

void linear_texture() {
  int* const x = squares();
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {x, cudaCreateChannelDesc<int>(), kBytes};
  const cudaTextureObject_t object = new_texture(resource);
  add<<<1, kLength>>>(x, x, 1);
  sample<<<1, kLength>>>(object, squares());
  add<<<1, kLength>>>(x, x, 2);
}

void pitched_texture() {
  float* const x = squares<float>(4 * kLength);
  cudaResourceDesc resource{cudaResourceTypePitch2D};
  resource.res.pitch2D = {x, cudaCreateChannelDesc<float>(), 100, 4, kBytes};
  float* const y = squares<float>();
  interpolate<<<1, kLength>>>(new_texture(resource, smooth()), y);
  diffuse<<<1, kLength>>>(y, x, .25f);
}

// The array is filled before the region, and partly again within it.
void array_texture() {
  float* const x = squares<float>();
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc resource{cudaResourceTypeArray};
  cudaArray_t& array = resource.res.array.array;
  CHECK(cudaMallocArray(&array, &format, 16, 16));
  CHECK(cudaMemcpy2DToArray(array, 0, 0, x, 64, 64, 16, cudaMemcpyDeviceToDevice));
  const cudaTextureObject_t object = new_texture(resource, smooth());
  float* const y = squares<float>();
  CHECK(cudaProfilerStart());
  interpolate<<<1, kLength>>>(object, y);
  diffuse<<<1, kLength>>>(y, x, .25f);
  CHECK(cudaMemcpy2DToArray(array, 8, 3, x, 64, 40, 9, cudaMemcpyDeviceToDevice));
  interpolate<<<1, kLength>>>(object, y);
}

// A kernel changes an array of four slices or layers, which is then downloaded.
void surface(unsigned flags) {
  int* const x = squares();
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
  cudaResourceDesc resource{cudaResourceTypeArray};
  cudaMemcpy3DParms copy{};
  copy.extent = make_cudaExtent(8, 8, 4);
  copy.kind = cudaMemcpyDefault;
  CHECK(cudaMalloc3DArray(&resource.res.array.array, &format, copy.extent, flags | cudaArraySurfaceLoadStore));
  cudaSurfaceObject_t object;
  CHECK(cudaCreateSurfaceObject(&object, &resource));
  add<<<1, kLength>>>(x, x, 1);

  cudaMemcpy3DParms back = copy;
  copy.srcPtr = make_cudaPitchedPtr(x, 32, 8, 8);
  copy.dstArray = resource.res.array.array;
  CHECK(cudaMemcpy3D(&copy));
  paint<<<4, dim3(8, 8)>>>(object, flags & cudaArrayLayered);
  std::vector<int> host(kLength);
  back.srcArray = copy.dstArray;
  back.dstPtr = make_cudaPitchedPtr(host.data(), 32, 8, 8);
  CHECK(cudaMemcpy3D(&back));
}

// Two fields swap, the time step changes, and a probe moves. It prints the bytes of the readings.
void stepper() {
  constexpr int kSteps = 40;
  float* const heat[] = {squares<float>(), squares<float>()};
  float* const readings = squares<float>(kSteps);
  for (int step = 0; step < kSteps; step++) {
    diffuse<<<1, kLength>>>(heat[step % 2], heat[1 - step % 2], (step % 7 + 1) / 32.f);
    probe<<<1, 1>>>(heat[1 - step % 2], readings + step, step);
  }
  unsigned char host[kSteps * sizeof(float)];
  CHECK(cudaMemcpy(host, readings, sizeof host, cudaMemcpyDeviceToHost));
  for (const unsigned char byte : host) printf("%02x", byte);
}

int main(int, char** argv) {
  const std::map<std::string, void (*)()> programs = {
      {"uploaded-table", [] { table(false); }},
      {"earlier-table", [] { table(true); }},
      {"unfollowed-pointer", unfollowed_pointer},
      {"pointer-in-variable", pointer_in_variable},
      {"managed", managed},
      {"mapped", mapped},
      {"reset-counter", reset_counter},
      {"host-callback", host_callback},
      {"rows", rows},
      {"variables", variables},
      {"heap", heap},
      {"allocation-nodes", allocation_nodes},
      {"event-nodes", event_nodes},
      {"updated-graph", updated_graph},
      {"conditional-nodes", conditional_nodes},
      {"dependent-launch", dependent_launch},
      {"freed", freed},
      {"linear-texture", linear_texture},
      {"pitched-texture", pitched_texture},
      {"array-texture", array_texture},
      {"surface", [] { surface(0); }},
      {"layered-surface", [] { surface(cudaArrayLayered); }},
      {"stepper", stepper},
  };
  programs.at(argv[1])();
  CHECK(cudaDeviceSynchronize());
}
