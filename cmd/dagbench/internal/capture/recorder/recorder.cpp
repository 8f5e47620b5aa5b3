// The recorder is a library that the driver loads into a program when CUDA_INJECTION64_PATH names it. It follows the
// program's driver calls through CUPTI's callbacks, and writes a log of one region for the Go package capture to read.
// It never stops the program: whatever it cannot record ends the log with a reason.
//
// This file receives the callbacks. Each header builds on the next:
//
//   calls.h        what each driver call means
//   region.h       the state of the process, and the start and end of the region
//   graphs.h       CUDA graphs, and changes to them
//   conditionals.h their conditional nodes
//   trace.h        the description of every call, from which --step chooses its region
//   work.h         logs launches, copies, memsets and waits
//   sink.h         the forms of work that graphs.h, trace.h and work.h share
//   code.h         modules and their variables
//   memory.h       the contents of allocations
//   allocations.h  allocations and tensors
//   tensors.h      what PyTorch reports about its tensors
//   write_watch.h  the host's writes to managed and mapped memory
//   stores.h       the bytes that one of its instructions stores
//   textures.h     CUDA arrays, and texture and surface objects
//   log.h          the log's files
//
// The headers in inject/ are shared with the library of dagbench apply.
#include <utility>

#include "calls.h"
#ifdef RECORDER_NVTX
#include "nvtx.h"
#endif

namespace recorder {
namespace {

// The state of a driver call that issues work, from its entry to its exit. It holds the process's lock for all that
// time, so that the log has the calls of different threads in the order in which the driver saw them.
struct PendingCall {
  std::unique_lock<std::recursive_mutex> hold{process().lock};
  std::optional<Work> work;
};

thread_local PendingCall* pending_call = nullptr;

// The number of driver calls that this thread is inside. CUPTI may report calls that the driver makes within another.
thread_local int call_depth = 0;

// Tracks call_depth, and returns whether this is the entry to or the exit from a call that the program itself made.
bool is_outermost(bool entering) {
  if (entering) {
    call_depth++;
    return call_depth == 1;
  }
  // The recorder is loaded during cuInit, so it may see that call's exit without its entry.
  if (call_depth == 0) return false;
  call_depth--;
  return call_depth == 0;
}

Call call_of(const CUpti_CallbackData& data) {
  const std::string_view full_name = data.functionName;
  return {.name = full_name.substr(0, full_name.find('_')),
          .is_second_version = full_name.find("_v2") != full_name.npos,
          .per_thread_default_stream = full_name.ends_with("_ptsz") || full_name.ends_with("_ptds"),
          .parameters = data.functionParams};
}

bool destroys_context(const Call& call, CUcontext context) {
  if (call.starts_with("cuCtxDestroy")) return call.as<cuCtxDestroy_v2_params>().ctx == context;
  return call.name == "cuDevicePrimaryCtxReset";
}

// Returns whether --launches counts this call. It counts the kernels and CUDA graphs that really run.
bool counts_as_launch(const Process& p, const Call& call) {
  if (is_kernel_launch(call)) return p.memory.stream_captures == 0 || !is_capturing(stream_of_launch(call));
  return call.name == "cuGraphLaunch";
}

// Asks dagbench what to do next, if the calls of its last instruction have been traced.
void ask_for_step(Process& p) {
  p.with_tracer([&](Tracer& tracer) {
    if (!tracer.must_ask()) return;
    const Instruction instruction = tracer.ask();
    if (instruction.attempt != 0) p.begin_region("step", instruction.attempt);
    if (instruction.calls == 0) p.tracer.reset();
  });
}

// Traces a call that has succeeded, and ends the region if that was the last call of the step.
void trace(Process& p, const Call& call) {
  p.with_tracer([&](Tracer& tracer) {
    TracedCall traced(p.memory);
    try {
      describe_work(traced, call);
    } catch (const Refusal&) {
      traced.parts = {JsonObject().text("symbol", call.name).flag("isKernel", p.position.is_launch)};
    }
    if (traced.parts.empty()) return;
    tracer.add(p.position.mark({}).list("parts", traced.parts), p.position.is_launch ? traced.parts.size() : 0);
    if (tracer.must_ask()) p.end_region();
  });
}

// Returns whether a call can be in a region at all, and logs a refusal if it cannot.
bool check(Process& p, const Call& call) {
  try {
    Sink nothing;
    describe_work(nothing, call);
    return true;
  } catch (const Refusal& reason) {
    p.refuse(reason, /*is_of_call=*/true);
    return false;
  }
}

void on_call_entry(Process& p, const Call& call, CUcontext context) {
  static const uint64_t first_launch = number_setting("FIRST");
  static const uint64_t launch_count = number_setting("COUNT");
  static const uint64_t max_tasks = number_setting("TASKS");

  p.code.begin_call();
  p.position = {.call = p.position.call + 1, .launch = p.launches};
  const std::vector<JsonObject> changes = p.memory.take_changes();
  if (p.is_recording()) p.log->write(changes);
  if (issues_work(call) || freed_by(call) || destroys_context(call, context)) p.memory.stop_watching_host();
  if (call.name == "cuProfilerStop" && p.region_kind == "profiler") p.end_region();
  if (destroys_context(call, p.context)) {
    // This is the last chance to read the context's memory.
    if (p.context) p.end_region();
    p.memory.clear();
    Textures::instance().clear();
    p.limits.clear();
  }
  if (call.name == "cuDevicePrimaryCtxRelease" && p.context && p.is_recording()) {
    // This may be the last reference, which cannot be told beforehand, and the region's results must still be read.
    CUcontext kept;
    CHECKED_CALL(cuDevicePrimaryCtxRetain, &kept, call.as<cuDevicePrimaryCtxRelease_v2_params>().dev);
  }
  if (const CUdeviceptr base = freed_by(call); base && p.is_recording()) p.memory.before_free(*p.log, base);
  if (!issues_work(call)) return;

  pending_call = new PendingCall;
  ask_for_step(p);
  p.position.is_launch = counts_as_launch(p, call);
  if (p.position.is_launch) {
    if (launch_count > 0 && p.launches == first_launch) p.begin_region("launches");
    p.launches++;
  }
  p.memory.work_issued();
  if (!p.log || !check(p, call) || !p.is_recording()) return;

  Work& work = pending_call->work.emplace(*p.log, p.memory, p.code, p.position);
  describe_work(work, call);
  if (work.tasks > 0) p.use_context(context);
  p.tasks += work.tasks;
  if (p.tasks > max_tasks) throw OverLimit("it is over the limit of " + std::to_string(max_tasks) + " tasks");
}

// Logs what a successful call has done. work is what was described on entry to it, if anything was.
void log_call(Process& p, const Call& call, Work* work) {
  if (work) work->commit();
  if (const auto wait = p.tasks > 0 ? host_wait_of(call) : std::nullopt) {
    p.log->write(*wait);
    p.memory.host_waited();
  }
}

void on_success(Process& p, const Call& call, PendingCall* pending) {
  static const uint64_t end_launch = number_setting("FIRST") + number_setting("COUNT");
  Work* const work = pending && pending->work ? &*pending->work : nullptr;

  track_resources(p, call);
  if (call.name == "cuGraphLaunch" && !work)
    p.graphs.track_allocations(p.memory, call.as<cuGraphLaunch_params>().hGraph);
  if (call.name == "cuProfilerStart" && p.region_kind == "whole") p.begin_region("profiler");
  // A refusal must not keep the call from being traced.
  if (p.is_recording()) p.attempt([&] { log_call(p, call, work); });
  if (pending) trace(p, call);
  if (p.region_kind == "launches" && p.launches == end_launch) p.end_region();
}

void on_call_exit(Process& p, const Call& call, bool succeeded) {
  const std::unique_ptr<PendingCall> pending(std::exchange(pending_call, nullptr));

  // A stream capture ends even if the call fails.
  if (call.name == "cuStreamEndCapture" && p.memory.stream_captures > 0) p.memory.stream_captures--;
  if (succeeded) on_success(p, call, pending.get());
  if (p.is_recording()) p.memory.watch_host(/*is_busy=*/pending && pending->work && pending->work->tasks > 0);
}

void on_module_loaded(const CUpti_ResourceData& data) {
  const auto* module = static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor);
  process().code.cubin_loaded(module->pCubin, module->cubinSize);
}

void on_driver_call(const CUpti_CallbackData& data) {
  if (RecorderScope::active()) return;
  const bool entering = data.callbackSite == CUPTI_API_ENTER;
  if (!is_outermost(entering)) return;

  const RecorderScope scope;
  Process& p = process();
  p.attempt([&] {
    if (entering) {
      on_call_entry(p, call_of(data), data.context);
    } else {
      on_call_exit(p, call_of(data), *static_cast<const CUresult*>(data.functionReturnValue) == CUDA_SUCCESS);
    }
  });
  if (!p.is_recording()) p.memory.stop_watching_host();
}

void CUPTIAPI on_callback(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (domain != CUPTI_CB_DOMAIN_RESOURCE) {
    on_driver_call(*static_cast<const CUpti_CallbackData*>(data));
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    on_module_loaded(*static_cast<const CUpti_ResourceData*>(data));
  }
}

void subscribe_to_cupti() {
  void* const cupti = dlopen(setting("CUPTI").c_str(), RTLD_NOW);
  if (!cupti) throw Refusal(dlerror());
  const auto subscribe = reinterpret_cast<decltype(&cuptiSubscribe)>(dlsym(cupti, "cuptiSubscribe"));
  const auto enable = reinterpret_cast<decltype(&cuptiEnableDomain)>(dlsym(cupti, "cuptiEnableDomain"));

  CUpti_SubscriberHandle subscriber;
  if (subscribe(&subscriber, on_callback, nullptr) != CUPTI_SUCCESS ||
      enable(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API) != CUPTI_SUCCESS ||
      enable(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE) != CUPTI_SUCCESS) {
    throw Refusal(
        "CUPTI refused to provide callbacks: another profiler may be using it, or it may be older than the driver");
  }
}

}  // namespace
}  // namespace recorder

// The driver calls this once it has loaded the library.
extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  using namespace recorder;
  const RecorderScope scope;
  Process& p = process();
  try {
    subscribe_to_cupti();
    TensorQueue::instance().attach();
    if (!setting("SOCKET").empty()) {
      p.tracer.emplace(setting("SOCKET"));
    } else if (setting("NVTX").empty() && setting("COUNT").empty()) {
      // By default the whole run is recorded, unless the program calls cudaProfilerStart, which restarts the region.
      p.begin_region("whole");
    }
  } catch (const std::exception& failure) {
    // Open a log only to report the failure in it.
    p.begin_region("whole");
    p.refuse(failure);
  }

  // This runs before the CUDA runtime's own exit handler, which was registered earlier and destroys the context.
  atexit([] {
    // A forked child inherits the handler, but the log is its parent's.
    if (getpid() != process().pid) return;
    const RecorderScope scope;
    process().with_tracer([](Tracer& tracer) { tracer.flush(); });
    process().end_region();
  });
  return 1;
}
