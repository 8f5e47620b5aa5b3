// One of the program's executable graphs, with the rewritten form that may be launched in its place. The program holds
// only the original, which is never changed, so every call other than a launch goes to that.
#pragma once
#include "build.h"

namespace rewriter {

class Executable {
 public:
  Executable(SharedContext context, uint64_t number, CUgraphExec original, unsigned long long flags)
      : context_(context), number_(number), original_(original), flags_(flags) {}

  // Describes the graph to dagbench, and follows its orders. Returns the number of graphs that it wants skipped.
  uint64_t start(CUgraph graph) {
    uint64_t skip = 0;
    attempt([&] {
      const Scope scope(*context_);
      Description description(graph, context_->handle, context_->device);
      if (flags_ & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) {
        description.obstacle = "it can be launched from the device";
      }
      JsonObject message = JsonObject().object("graph", description.json).text("reason", description.obstacle);
      const Orders orders = ask("instantiated", number_, with_device(message), description.attachments);
      skip = orders.skip;
      if (orders.trial.empty()) return;
      // The program may change or destroy its graph from now on.
      copy_.emplace(context_, graph, description.nodes);
      last_launch_ = new_event(context_, CU_EVENT_DISABLE_TIMING);
      obey(orders);
    });
    return skip;
  }

  // Launches one of the forms. CUDA orders a graph's launches even across streams, so a launch of one form is made to
  // wait for the launches of the other.
  CUresult launch(CUstream stream) {
    const std::lock_guard hold(lock_);
    if (the<Captures>().any_active() && CaptureState(stream).active) return DRIVER(cuGraphLaunch)(original_, stream);
    if (stopped) retire_locked("the process stopped using dagbench");
    if (rewritten_) attempt([&] { prepare_launch(stream); });
    if (rewritten_) attempt([&] { rewritten_->instantiate(context_, flags_); });

    if (rewritten_ && next_form() == kRewritten) {
      const CUresult result = launch_form(kRewritten, stream);
      if (result == CUDA_SUCCESS) return result;
      retire_locked("launching the rewritten graph failed with error " + std::to_string(result));
    }
    return launch_form(kOriginal, stream);
  }

  // Gives up the rewritten form. Its launches that are under way still finish.
  void retire(const std::string& reason) {
    const std::lock_guard hold(lock_);
    retire_locked(reason);
  }

  // Returns whether the original can from now on be launched as if there had never been another form.
  bool is_finished() {
    const std::lock_guard hold(lock_);
    return !rewritten_ && last_form_ != kRewritten;
  }

  const Context& context() const { return *context_; }

 private:
  struct Timing {
    Owned<CUevent> start, end;
  };

  template <class Step>
  void attempt(Step step) {
    try {
      step();
    } catch (const std::exception& failure) {
      drop();
      tell(failure.what());
    }
  }

  JsonObject with_device(JsonObject message) const {
    int major, minor;
    size_t free, total;
    CHECKED_CALL(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, context_->device);
    CHECKED_CALL(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, context_->device);
    CHECKED_CALL(cuMemGetInfo, &free, &total);
    return message.number("arch", 10 * major + minor).number("free", free).number("held", Arena::total_bytes);
  }

  void obey(const Orders& orders) {
    if (orders.trial.empty() && orders.chosen == kOriginal) return drop();
    for (const Rewrite& rewrite : orders.rewrites) {
      // Any earlier rewritten form has never been launched.
      arena_ = rewrite.arena ? the<Arenas>().use(rewrite.arena, context_->device, rewrite.arena_bytes) : nullptr;
      rewritten_ = RewrittenForm{build(context_, copy_.value(), rewrite, arena_ ? arena_->address() : 0), nullptr};
    }
    trial_ = orders.trial;
    peeks_ = orders.peeks;
    timed_ = 0;
    timings_.clear();
    while (timings_.size() < trial_.size()) {
      timings_.push_back({new_event(context_, CU_EVENT_DEFAULT), new_event(context_, CU_EVENT_DEFAULT)});
    }
    if (trial_.empty()) copy_.reset();
  }

  // The original runs while the results of a trial are awaited.
  uint64_t next_form() const {
    if (trial_.empty()) return kRewritten;
    return timed_ < trial_.size() ? trial_[timed_] : kOriginal;
  }

  // Reports the trial if the GPU has finished it. It never waits for the GPU to do so.
  void prepare_launch(CUstream stream) {
    CUcontext of_stream;
    CHECKED_CALL(cuStreamGetCtx, stream, &of_stream);
    if (of_stream != context_->handle) throw Refusal("the program launched it in another context");
    if (trial_.empty() || timed_ < trial_.size()) return;

    const Scope scope(*context_);
    std::vector<JsonObject> times;
    for (size_t i = 0; i < timings_.size(); i++) {
      if (DRIVER(cuEventQuery)(timings_[i].end.get()) == CUDA_ERROR_NOT_READY) return;
      float milliseconds;
      CHECKED_CALL(cuEventElapsedTime, &milliseconds, timings_[i].start.get(), timings_[i].end.get());
      times.push_back(JsonObject().number("form", trial_[i]).number("nanoseconds", std::max(1e6 * milliseconds, 1.0)));
    }
    obey(ask("timed", number_, with_device(JsonObject().list("times", times).list("tables", find_tables()))));
  }

  // Returns those of the addresses to peek at whose contents are themselves an address.
  std::vector<JsonObject> find_tables() const {
    if (peeks_.empty()) return {};
    CUstream stream;
    CHECKED_CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    const Owned<CUstream> owner = own(context_, stream, DRIVER(cuStreamDestroy));
    std::vector<JsonObject> tables;
    for (const CUdeviceptr address : peeks_) {
      uint64_t word = 0;
      // The copy fails for a stale address in the padding of a kernel's arguments.
      DRIVER(cuMemcpyDtoHAsync)(&word, address, sizeof word, stream);
      CHECKED_CALL(cuStreamSynchronize, stream);
      if (is_cuda_memory(word)) tables.push_back(JsonObject().number("address", address));
    }
    return tables;
  }

  CUresult launch_form(uint64_t form, CUstream stream) {
    const bool switches = last_form_ && last_form_ != form;
    if (switches && DRIVER(cuStreamWaitEvent)(stream, last_launch_.get(), 0) != CUDA_SUCCESS) {
      const RelaxedCapture relaxed;
      DRIVER(cuEventSynchronize)(last_launch_.get());
    }
    const Timing* const timing = timed_ < timings_.size() ? &timings_[timed_] : nullptr;
    if (timing) DRIVER(cuEventRecord)(timing->start.get(), stream);
    const CUresult result =
        DRIVER(cuGraphLaunch)(form == kRewritten ? rewritten_->executable.get() : original_, stream);
    if (result != CUDA_SUCCESS) return result;
    last_form_ = form;
    if (timing) timed_++;

    // Only the rewritten form needs last_launch_ once it has been chosen, so only its time includes that event. If an
    // event of a timing is not recorded, reading it fails, and that ends the trial.
    if (timing && form == kOriginal) DRIVER(cuEventRecord)(timing->end.get(), stream);
    const bool is_marked = !rewritten_ || DRIVER(cuEventRecord)(last_launch_.get(), stream) == CUDA_SUCCESS;
    if (timing && form == kRewritten) DRIVER(cuEventRecord)(timing->end.get(), stream);
    if (!is_marked) {
      const RelaxedCapture relaxed;
      DRIVER(cuStreamSynchronize)(stream);
      retire_locked("recording an event failed");
    }
    return CUDA_SUCCESS;
  }

  void retire_locked(const std::string& reason) {
    if (!rewritten_) return;
    drop();
    tell(reason);
  }

  void drop() {
    rewritten_.reset();
    if (arena_) the<Arenas>().keep_until(std::move(arena_), context_, last_launch_);
    copy_.reset();
    timings_.clear();
  }

  void tell(const std::string& reason) const {
    track([&] { ask("retired", number_, JsonObject().text("reason", reason)); });
  }

  const SharedContext context_;
  const uint64_t number_;
  const CUgraphExec original_;
  const unsigned long long flags_;

  std::mutex lock_;
  std::optional<GraphCopy> copy_;  // kept until the choice is made, since dagbench may order another rewrite
  std::optional<RewrittenForm> rewritten_;
  std::shared_ptr<Arena> arena_;
  // The event follows every launch for as long as there are two forms.
  Owned<CUevent> last_launch_;
  std::optional<uint64_t> last_form_;

  // The forms that the next launches are to time. There are none once the rewritten form has been chosen.
  std::vector<uint64_t> trial_;
  std::vector<Timing> timings_;
  size_t timed_ = 0;
  std::vector<CUdeviceptr> peeks_;
};

}  // namespace rewriter
