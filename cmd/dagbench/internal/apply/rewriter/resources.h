// Owns the handles that the rewriter itself gets from the driver.
#pragma once
#include "orders.h"

namespace rewriter {

// A context in which the program has instantiated a graph.
class Context {
 public:
  // Describes the current context.
  Context() {
    CHECKED_CALL(cuCtxGetDevice, &device);
    unsigned flags;
    int has_primary;
    CHECKED_CALL(cuDevicePrimaryCtxGetState, device, &flags, &has_primary);
    if (!has_primary) return;
    CUcontext primary;
    CHECKED_CALL(cuDevicePrimaryCtxRetain, &primary, device);
    CHECKED_CALL(cuDevicePrimaryCtxRelease, device);
    is_primary = primary == handle;
  }

  // Returns a kernel of a cubin, which stays loaded for other graphs.
  CUfunction function(const std::string& cubin, const std::string& symbol) {
    const std::lock_guard hold(lock_);
    if (!modules_.contains(cubin)) {
      wait_for_present_work();
      CUmodule module;
      CHECKED_CALL(cuModuleLoadData, &module, cubin.data());
      modules_[cubin] = module;
    }
    CUfunction found;
    CHECKED_CALL(cuModuleGetFunction, &found, modules_[cubin], symbol.c_str());
    return found;
  }

  const CUcontext handle = current_context();
  CUdevice device;
  bool is_primary = false;
  // Once this is cleared, the driver has destroyed all that belonged to the context.
  std::atomic<bool> alive = true;

 private:
  // Loading a module may wait for all the context's kernels, and would never return if one of them waits for the
  // program. So this waits first, and gives up in time.
  void wait_for_present_work() const {
    using namespace std::chrono;
    CUevent event;
    CHECKED_CALL(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
    const std::shared_ptr<CUevent_st> owner(event, DRIVER(cuEventDestroy));
    // Recording the event would invalidate a capture.
    if (!the<Captures>().between_captures([&] { CHECKED_CALL(cuCtxRecordEvent, handle, event); })) {
      throw Refusal("its rebuilt kernels could not be loaded during another capture");
    }
    const auto deadline = steady_clock::now() + seconds(2);
    while (DRIVER(cuEventQuery)(event) == CUDA_ERROR_NOT_READY) {
      if (steady_clock::now() > deadline)
        throw Refusal("its rebuilt kernels could not be loaded, since the GPU stayed busy");
      std::this_thread::sleep_for(microseconds(50));
    }
  }

  std::mutex lock_;
  std::map<std::string, CUmodule> modules_;  // by their code
};

using SharedContext = std::shared_ptr<Context>;

// Calls such as cuEventQuery and cuGraphExecDestroy invalidate the program's stream captures, even those of other
// threads. They do not while a RelaxedCapture exists in the calling thread.
class RelaxedCapture {
 public:
  RelaxedCapture() { DRIVER(cuThreadExchangeStreamCaptureMode)(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { DRIVER(cuThreadExchangeStreamCaptureMode)(&mode_); }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

// While a Scope exists, its context is also current.
class Scope : RelaxedCapture {
 public:
  explicit Scope(const Context& context) { CHECKED_CALL(cuCtxPushCurrent, context.handle); }
  ~Scope() {
    CUcontext popped;
    DRIVER(cuCtxPopCurrent)(&popped);
  }
};

// A handle that is destroyed when its last owner lets go, unless its context has taken it along.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

template <class Handle>
Owned<Handle> own(const SharedContext& context, Handle handle, CUresult (*destroy)(Handle)) {
  return {handle, [=](Handle h) {
            const RelaxedCapture relaxed;
            if (context->alive) destroy(h);
          }};
}

inline Owned<CUevent> new_event(const SharedContext& context, unsigned flags) {
  CUevent event;
  CHECKED_CALL(cuEventCreate, &event, flags);
  return own(context, event, DRIVER(cuEventDestroy));
}

}  // namespace rewriter
