// What each driver call means to the recorder: the work that it issues, what the host waits for in it, and the
// resources that it creates or destroys.
#pragma once
#include <cupti.h>

#include "region.h"

namespace recorder {

// A driver call, as CUPTI reports it.
struct Call {
  // The function's name without any suffix for its version or default stream, such as _v2 or _ptsz.
  std::string_view name;
  // Whether it has the suffix _v2.
  bool is_second_version;
  // Whether the null stream means the per-thread default stream in this call, and not the legacy default stream.
  bool per_thread_default_stream;
  const void* parameters;

  bool starts_with(std::string_view prefix) const { return name.starts_with(prefix); }

  // Returns the parameters as one of CUPTI's structs. The variants of a call begin with the same parameters, so the
  // struct of one variant serves to read those of another.
  template <class T>
  const T& as() const {
    return *static_cast<const T*>(parameters);
  }

  // Replaces the null stream with the default stream that it stands for.
  CUstream resolve(CUstream stream) const {
    if (stream) return stream;
    return per_thread_default_stream ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  }
};

inline bool is_capturing(CUstream stream) {
  if (stream == CU_STREAM_LEGACY) return false;
  CUstreamCaptureStatus capture;
  CHECKED_CALL(cuStreamIsCapturing, stream, &capture);
  return capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

// Returns a stream as the log describes it, or nothing if the stream is being captured, since its work then does not
// run.
inline std::optional<JsonObject> describe_stream(CUstream stream) {
  if (stream == CU_STREAM_LEGACY) return logged_stream(0, "legacy");
  if (is_capturing(stream)) return std::nullopt;

  unsigned long long id;
  unsigned flags;
  CHECKED_CALL(cuStreamGetId, stream, &id);
  CHECKED_CALL(cuStreamGetFlags, stream, &flags);
  return logged_stream(id, (flags & CU_STREAM_NON_BLOCKING) ? "nonblocking" : "blocking");
}

inline bool is_kernel_launch(const Call& call) {
  return call.name == "cuLaunchKernel" || call.name == "cuLaunchKernelEx" || call.name == "cuLaunchCooperativeKernel";
}

inline CUfunction function_of_launch(const Call& call) {
  if (call.name == "cuLaunchKernelEx") return call.as<cuLaunchKernelEx_params>().f;
  return call.as<cuLaunchKernel_params>().f;
}

inline CUstream stream_of_launch(const Call& call) {
  if (call.name == "cuLaunchKernelEx") return call.resolve(call.as<cuLaunchKernelEx_params>().config->hStream);
  return call.resolve(call.as<cuLaunchCooperativeKernel_params>().hStream);
}

// Returns whether a call puts anything on a stream. describe_work must record or refuse each of these.
inline bool issues_work(const Call& call) {
  for (const char* prefix : {"cuLaunch", "cuMemcpy", "cuMemset", "cuMemBatch", "cuGraphLaunch", "cuEventRecord",
                             "cuStreamWait", "cuStreamWrite", "cuStreamBatch", "cuStreamAddCallback",
                             "cuSignalExternal", "cuWaitExternal", "cuCtxRecordEvent", "cuCtxWaitEvent"}) {
    if (call.starts_with(prefix)) return true;
  }
  return false;
}

// Describes a call of cuLaunchKernelEx.
inline void describe_extended_launch(Sink& work, const JsonObject& stream, const cuLaunchKernelEx_params& p) {
  const CUlaunchConfig& config = *p.config;
  Launch launch{.function = p.f,
                .grid = {config.gridDimX, config.gridDimY, config.gridDimZ},
                .block = {config.blockDimX, config.blockDimY, config.blockDimZ},
                .shared_bytes = config.sharedMemBytes,
                .parameters = p.kernelParams,
                .extra = p.extra};
  std::vector<CUevent> events;
  for (unsigned i = 0; i < config.numAttrs; i++) {
    const CUlaunchAttributeValue& value = config.attrs[i].value;
    switch (config.attrs[i].id) {
      case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        launch.cooperative = value.cooperative;
        break;
      case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        launch.cluster[0] = value.clusterDim.x;
        launch.cluster[1] = value.clusterDim.y;
        launch.cluster[2] = value.clusterDim.z;
        break;
      case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT:
        events.push_back(value.programmaticEvent.event);
        break;
      case CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT:
        events.push_back(value.launchCompletionEvent.event);
        break;
      default:
        // The other attributes change only when and how fast a kernel runs.
        break;
    }
  }
  work.launch(stream, HeldLaunch(launch));
  for (const CUevent event : events) work.record(stream, event);
}

inline void describe_launch(Sink& work, const JsonObject& stream, const Call& call) {
  if (call.name == "cuLaunchKernelEx") {
    describe_extended_launch(work, stream, call.as<cuLaunchKernelEx_params>());
    return;
  }

  // cuLaunchKernel has the parameters of cuLaunchCooperativeKernel, and then `extra`.
  const auto& p = call.as<cuLaunchCooperativeKernel_params>();
  const bool cooperative = call.name == "cuLaunchCooperativeKernel";
  work.launch(stream, HeldLaunch({.function = p.f,
                                  .grid = {p.gridDimX, p.gridDimY, p.gridDimZ},
                                  .block = {p.blockDimX, p.blockDimY, p.blockDimZ},
                                  .shared_bytes = p.sharedMemBytes,
                                  .parameters = p.kernelParams,
                                  .extra = cooperative ? nullptr : call.as<cuLaunchKernel_params>().extra,
                                  .cooperative = cooperative}));
}

// Adds to work whatever a call issues, or throws a Refusal. It runs on entry to each call for which issues_work is
// true.
inline void describe_work(Sink& work, const Call& call) {
  constexpr std::string_view kAsyncSuffix = "Async";
  std::string_view name = call.name;
  const bool async = name.ends_with(kAsyncSuffix);
  if (async) name.remove_suffix(kAsyncSuffix.size());

  // Calls describe with the stream, unless the stream is being captured.
  const auto on_stream = [&](CUstream given, auto describe) {
    if (const auto stream = describe_stream(call.resolve(given))) describe(*stream);
  };
  // A synchronous copy or memset has no stream parameter, and uses the default stream.
  const auto stream_of = [&](const auto& p) -> CUstream { return async ? p.hStream : nullptr; };
  const auto describe_copy = [&](const auto& p, auto make_copy) {
    on_stream(stream_of(p), [&](const JsonObject& s) {
      const Copy c = make_copy();
      work.copy(s, c);
      // Even a synchronous copy does not make the host wait if both its ends are on the device.
      Memory& memory = process().memory;
      if (!async && !(memory.is_device_only(c.to.address) && memory.is_device_only(c.from.address))) work.host_waits(s);
    });
  };
  const auto describe_fill = [&](const auto& p, const Fill& f) {
    on_stream(stream_of(p), [&](const JsonObject& s) {
      work.fill(s, f);
      // A synchronous memset makes the host wait only if the host can see its result.
      if (!async && !process().memory.is_device_only(f.to.address)) work.host_waits(s);
    });
  };

  if (is_kernel_launch(call)) {
    on_stream(stream_of_launch(call), [&](const JsonObject& s) { describe_launch(work, s, call); });
  } else if (name == "cuMemcpy" || name == "cuMemcpyHtoD" || name == "cuMemcpyDtoH" || name == "cuMemcpyDtoD") {
    const auto& p = call.as<cuMemcpyAsync_params>();
    describe_copy(p, [&] { return Copy{{p.dst}, {p.src}, {p.ByteCount}}; });
  } else if (name == "cuMemcpyHtoA" || name == "cuMemcpyDtoA") {
    const auto& p = call.as<cuMemcpyHtoAAsync_v2_params>();
    const auto from = reinterpret_cast<CUdeviceptr>(p.srcHost);
    describe_copy(p, [&] {
      return Copy{{Textures::instance().array(p.dstArray).base + p.dstOffset}, {from}, {p.ByteCount}};
    });
  } else if (name == "cuMemcpyAtoH" || name == "cuMemcpyAtoD") {
    const auto& p = call.as<cuMemcpyAtoHAsync_v2_params>();
    const auto to = reinterpret_cast<CUdeviceptr>(p.dstHost);
    describe_copy(p, [&] {
      return Copy{{to}, {Textures::instance().array(p.srcArray).base + p.srcOffset}, {p.ByteCount}};
    });
  } else if (name == "cuMemcpy2D" || name == "cuMemcpy2DUnaligned") {
    const auto& p = call.as<cuMemcpy2DAsync_v2_params>();
    describe_copy(p, [&] { return copy_of(*p.pCopy); });
  } else if (name == "cuMemcpy3D") {
    const auto& p = call.as<cuMemcpy3DAsync_v2_params>();
    describe_copy(p, [&] { return copy_of(*p.pCopy); });
  } else if (name == "cuMemsetD8") {
    const auto& p = call.as<cuMemsetD8Async_params>();
    describe_fill(p, fill_of({p.dstDevice}, p.uc, 1, p.N));
  } else if (name == "cuMemsetD16") {
    const auto& p = call.as<cuMemsetD16Async_params>();
    describe_fill(p, fill_of({p.dstDevice}, p.us, 2, p.N));
  } else if (name == "cuMemsetD32") {
    const auto& p = call.as<cuMemsetD32Async_params>();
    describe_fill(p, fill_of({p.dstDevice}, p.ui, 4, p.N));
  } else if (name == "cuMemsetD2D8") {
    const auto& p = call.as<cuMemsetD2D8Async_params>();
    describe_fill(p, fill_of({p.dstDevice, p.dstPitch}, p.uc, 1, p.Width, p.Height));
  } else if (name == "cuMemsetD2D16") {
    const auto& p = call.as<cuMemsetD2D16Async_params>();
    describe_fill(p, fill_of({p.dstDevice, p.dstPitch}, p.us, 2, p.Width, p.Height));
  } else if (name == "cuMemsetD2D32") {
    const auto& p = call.as<cuMemsetD2D32Async_params>();
    describe_fill(p, fill_of({p.dstDevice, p.dstPitch}, p.ui, 4, p.Width, p.Height));
  } else if (name == "cuGraphLaunch") {
    const auto& p = call.as<cuGraphLaunch_params>();
    on_stream(p.hStream, [&](const JsonObject& s) { process().graphs.launch(work, s, p.hGraph); });
  } else if (call.starts_with("cuEventRecord")) {
    const auto& p = call.as<cuEventRecord_params>();
    on_stream(p.hStream, [&](const JsonObject& s) { work.record(s, p.hEvent); });
  } else if (name == "cuStreamWaitEvent") {
    const auto& p = call.as<cuStreamWaitEvent_params>();
    on_stream(p.hStream, [&](const JsonObject& s) { work.wait(s, p.hEvent); });
  } else if (call.starts_with("cuLaunchHostFunc") || name == "cuStreamAddCallback") {
    const CUstream given = call.as<cuLaunchHostFunc_params>().hStream;
    on_stream(given, [&](const JsonObject& s) { work.call_host(s, call.resolve(given)); });
  } else {
    throw Refusal("it calls " + std::string(call.name));
  }
}

// Returns a "sync" event if a successful call made the host wait for work, or told it that work had finished.
inline std::optional<JsonObject> host_wait_of(const Call& call) {
  if (call.name == "cuCtxSynchronize" || call.name == "cuMemFree") return event("sync");
  if (call.name == "cuEventSynchronize" || call.name == "cuEventQuery") {
    return marker_event("sync", call.as<cuEventSynchronize_params>().hEvent);
  }
  if (call.name == "cuStreamSynchronize" || call.name == "cuStreamQuery") {
    const auto stream = describe_stream(call.resolve(call.as<cuStreamSynchronize_params>().hStream));
    if (stream) return event("sync").object("stream", *stream);
  }
  return std::nullopt;
}

inline const Array* array_destroyed_by(const Call& call) {
  if (call.name != "cuArrayDestroy") return nullptr;
  return Textures::instance().find_array(call.as<cuArrayDestroy_params>().hArray);
}

// Returns the start of the allocation that a call frees, or zero.
inline CUdeviceptr freed_by(const Call& call) {
  if (const Array* a = array_destroyed_by(call)) return a->base;
  const bool frees = call.name == "cuMemFree" || call.name == "cuMemFreeAsync" || call.name == "cuMemFreeHost" ||
                     call.name == "cuMemHostUnregister";
  return frees ? call.as<cuMemFree_v2_params>().dptr : 0;
}

// Returns whether a call only adds an allocation node or a free node to a graph that is being captured.
inline bool is_captured_allocation(const Call& call) {
  if (call.name == "cuMemAllocAsync") return is_capturing(call.resolve(call.as<cuMemAllocAsync_params>().hStream));
  if (call.name == "cuMemFreeAsync") return is_capturing(call.resolve(call.as<cuMemFreeAsync_params>().hStream));
  return call.name == "cuMemAllocFromPoolAsync" &&
         is_capturing(call.resolve(call.as<cuMemAllocFromPoolAsync_params>().hStream));
}

inline void track_memory(Memory& memory, const Call& call) {
  if (memory.stream_captures > 0 && is_captured_allocation(call)) return;
  const std::string_view name = call.name;
  if (name == "cuMemAlloc" || name == "cuMemAllocAsync" || name == "cuMemAllocFromPoolAsync" ||
      name == "cuMemAllocManaged") {
    const auto& p = call.as<cuMemAlloc_v2_params>();
    memory.allocated(*p.dptr, p.bytesize, name == "cuMemAllocManaged" ? Space::kManaged : Space::kDevice);
  } else if (name == "cuMemAllocPitch") {
    const auto& p = call.as<cuMemAllocPitch_v2_params>();
    memory.allocated(*p.dptr, *p.pPitch * p.Height, Space::kDevice);
  } else if (name == "cuMemMap") {
    const auto& p = call.as<cuMemMap_params>();
    memory.allocated(p.ptr, p.size, Space::kMapped, p.handle);
  } else if (name == "cuMemAllocHost" || name == "cuMemHostAlloc") {
    const auto& p = call.as<cuMemAllocHost_v2_params>();
    memory.allocated(reinterpret_cast<CUdeviceptr>(*p.pp), p.bytesize, Space::kPinned);
  } else if (name == "cuMemHostRegister") {
    const auto& p = call.as<cuMemHostRegister_v2_params>();
    memory.allocated(reinterpret_cast<CUdeviceptr>(p.p), p.bytesize, Space::kPinned);
    if (Allocation* a = memory.find(reinterpret_cast<CUdeviceptr>(p.p))) a->is_registered = true;
  } else if (const CUdeviceptr base = freed_by(call)) {
    memory.freed(base);
  } else if (name == "cuMemUnmap") {
    const auto& p = call.as<cuMemUnmap_params>();
    memory.freed(p.ptr, p.size);
  } else if (call.starts_with("cuStreamBeginCapture")) {
    memory.stream_captures++;
  }
}

inline void track_textures(Memory& memory, const Call& call) {
  Textures& textures = Textures::instance();
  const auto add_array = [&](CUarray handle, const CUDA_ARRAY3D_DESCRIPTOR& shape) {
    const Array* a = textures.array_created(handle, shape);
    if (a) memory.allocated(a->base, a->bytes(), Space::kArray, reinterpret_cast<uintptr_t>(handle));
  };
  if (call.name == "cuArrayCreate") {
    const auto& p = call.as<cuArrayCreate_v2_params>();
    const CUDA_ARRAY_DESCRIPTOR& d = *p.pAllocateArray;
    add_array(*p.pHandle, {d.Width, d.Height, 0, d.Format, d.NumChannels, 0});
  } else if (call.name == "cuArray3DCreate") {
    const auto& p = call.as<cuArray3DCreate_v2_params>();
    add_array(*p.pHandle, *p.pAllocateArray);
  } else if (const Array* a = array_destroyed_by(call)) {
    textures.array_destroyed(*a);
  } else if (call.name == "cuTexObjectCreate") {
    const auto& p = call.as<cuTexObjectCreate_params>();
    textures.object_created(*p.pTexObject, *p.pResDesc, p.pTexDesc, /*has_view=*/p.pResViewDesc);
  } else if (call.name == "cuSurfObjectCreate") {
    const auto& p = call.as<cuSurfObjectCreate_params>();
    textures.object_created(*p.pSurfObject, *p.pResDesc, nullptr, /*has_view=*/false);
  } else if (call.name == "cuTexObjectDestroy" || call.name == "cuSurfObjectDestroy") {
    textures.object_destroyed(call.as<cuTexObjectDestroy_params>().texObject, call.name == "cuSurfObjectDestroy");
  }
}

inline void track_code(Code& code, const Call& call, bool capturing) {
  if (call.starts_with("cuModuleLoad") || call.starts_with("cuLibraryLoad")) {
    const auto& p = call.as<cuModuleLoadData_params>();
    const bool is_path = call.name == "cuModuleLoad" || call.name == "cuLibraryLoadFromFile";
    code.image_loaded(*p.module, is_path ? read_image_file(static_cast<const char*>(p.image)) : copy_image(p.image));
  } else if (call.name == "cuLibraryGetModule") {
    const auto& p = call.as<cuLibraryGetModule_params>();
    code.link_module_to_library(*p.pMod, p.library);
  } else if (call.name == "cuKernelGetFunction") {
    const auto& p = call.as<cuKernelGetFunction_params>();
    code.link_function_to_kernel(*p.pFunc, p.kernel);
  } else if (call.name == "cuLibraryGetGlobal") {
    code.call_named_library(call.as<cuLibraryGetGlobal_params>().library);
  } else if (is_kernel_launch(call)) {
    code.call_named_kernel(function_of_launch(call));
    if (!capturing) return;
    // A captured launch may name a CUkernel, but the graph's node will name only its CUfunction.
    const EntryPoint entry(function_of_launch(call));
    if (entry.kernel) code.link_function_to_kernel(entry.function(), entry.kernel);
  }
}

// Returns the action of a kernel node that gets new parameters, in any version of their struct.
template <class Parameters>
Graph::Action kernel_action(const Graph::Node& node, const Parameters& p) {
  Launch launch = launch_with(p);
  std::copy_n(node.launch.cluster, 3, launch.cluster);
  launch.cooperative = node.launch.cooperative;
  return Graph::action_of(HeldLaunch(launch));
}

inline Graph::Action action_of_parameters(const Graph::Node& node, const CUgraphNodeParams& p) {
  switch (p.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return kernel_action(node, p.kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return Graph::action_of(p.memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return Graph::action_of(read_as<CUDA_MEMSET_NODE_PARAMS>(&p.memset));
    case CU_GRAPH_NODE_TYPE_GRAPH:
      return Graph::action_of(p.graph.graph);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return Graph::record_action(p.eventRecord.event);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      return Graph::wait_action(p.eventWait.event);
    default:
      // Any other node is refused, whatever its parameters.
      return node.action;
  }
}

// Returns the action that a node of an executable graph has after a call that changes it.
inline Graph::Action changed_action(const Graph::Node& node, const Call& call) {
  if (call.name == "cuGraphExecKernelNodeSetParams") {
    return kernel_action(node, *call.as<cuGraphExecKernelNodeSetParams_v2_params>().nodeParams);
  }
  if (call.name == "cuGraphExecMemcpyNodeSetParams") {
    return Graph::action_of(*call.as<cuGraphExecMemcpyNodeSetParams_params>().copyParams);
  }
  if (call.name == "cuGraphExecMemsetNodeSetParams") {
    return Graph::action_of(*call.as<cuGraphExecMemsetNodeSetParams_params>().memsetParams);
  }
  if (call.name == "cuGraphExecChildGraphNodeSetParams") {
    return Graph::action_of(call.as<cuGraphExecChildGraphNodeSetParams_params>().childGraph);
  }
  if (call.name == "cuGraphExecEventRecordNodeSetEvent") {
    return Graph::record_action(call.as<cuGraphExecEventRecordNodeSetEvent_params>().event);
  }
  if (call.name == "cuGraphExecEventWaitNodeSetEvent") {
    return Graph::wait_action(call.as<cuGraphExecEventWaitNodeSetEvent_params>().event);
  }
  if (call.name == "cuGraphExecNodeSetParams") {
    return action_of_parameters(node, *call.as<cuGraphExecNodeSetParams_params>().nodeParams);
  }
  throw Refusal("it launches a CUDA graph that was changed by " + std::string(call.name));
}

inline void track_conditionals(Conditionals& conditionals, const Call& call) {
  if (call.name == "cuGraphConditionalHandleCreate") {
    const auto& p = call.as<cuGraphConditionalHandleCreate_params>();
    const bool has_default = p.flags & CU_GRAPH_COND_ASSIGN_DEFAULT;
    conditionals.handle_created(p.hGraph, *p.pHandle_out,
                                has_default ? std::optional(p.defaultLaunchValue) : std::nullopt);
  } else if (call.name == "cuGraphAddNode") {
    // The first version, which CUDA 13's headers need not describe, has no edge data.
    struct FirstVersion {
      CUgraphNode* node;
      CUgraph graph;
      const CUgraphNode* dependencies;
      size_t dependency_count;
      CUgraphNodeParams* parameters;
    };
    const CUgraphNodeParams& p =
        call.is_second_version ? *call.as<cuGraphAddNode_v2_params>().nodeParams : *call.as<FirstVersion>().parameters;
    if (p.type == CU_GRAPH_NODE_TYPE_CONDITIONAL) conditionals.node_added(*call.as<FirstVersion>().node, p.conditional);
  }
}

inline void track_graphs(Graphs& graphs, const Call& call) {
  track_conditionals(graphs.conditionals, call);
  if (call.starts_with("cuGraphInstantiate")) {
    const auto& p = call.as<cuGraphInstantiateWithFlags_params>();
    graphs.instantiated(*p.phGraphExec, p.hGraph);
  } else if (call.name == "cuGraphExecUpdate") {
    const auto& p = call.as<cuGraphExecUpdate_v2_params>();
    graphs.updated(p.hGraphExec, p.hGraph);
  } else if (call.name == "cuGraphExecDestroy") {
    graphs.forget(call.as<cuGraphExecDestroy_params>().hGraphExec);
  } else if (call.name == "cuGraphNodeSetEnabled") {
    const auto& p = call.as<cuGraphNodeSetEnabled_params>();
    graphs.change_node(p.hGraphExec, p.hNode, [&](Graph::Node& node) { node.enabled = p.isEnabled; });
  } else if (call.starts_with("cuGraphExec") && !call.starts_with("cuGraphExecGet")) {
    const auto& p = call.as<cuGraphExecNodeSetParams_params>();
    graphs.change_node(p.hGraphExec, p.hNode,
                       [&](Graph::Node& node) { Graph::set_action(node, [&] { return changed_action(node, call); }); });
  }
}

// Tracks what a successful call creates or destroys. This runs outside the region too, since the region may use what
// was created before it.
inline void track_resources(Process& p, const Call& call) {
  track_memory(p.memory, call);
  track_code(p.code, call, p.memory.stream_captures > 0);
  try {
    track_graphs(p.graphs, call);
  } catch (const Refusal&) {
    // The graph stays unknown, which matters only if the region launches it.
  }
  if (call.name == "cuCtxSetLimit") {
    const auto& set = call.as<cuCtxSetLimit_params>();
    p.set_limit(set.limit, set.value);
  }
  track_textures(p.memory, call);
}

}  // namespace recorder
