// Follows stream captures, to learn which of PyTorch's tensors were alive when each node was made.
#pragma once
#include <array>
#include <shared_mutex>
#include <thread>

#include "node.h"

namespace rewriter {

// One of PyTorch's calls of a library, as libraries.h describes it.
struct LibraryCall {
  // The call that this thread is in.
  static thread_local LibraryCall current;

  uint64_t number = 0;  // counted from 1, or zero for no call
  // The addresses of a product's factors, and of a convolution's tensors. Zero stands for none.
  std::array<uint64_t, 2> inputs{};
  std::array<uint64_t, 3> convolved{};
};

inline thread_local LibraryCall LibraryCall::current;

struct Capture {
  struct Stamp {
    uint64_t time;
    size_t fingerprint;
    LibraryCall call;
  };

  uint64_t start = 0;     // a time, as for a Tensor
  bool was_alone = true;  // whether no other capture was under way at any time during this one
  std::unordered_map<CUgraphNode, Stamp> stamps;
  std::vector<Tensor> tensors;
};

// What cuStreamGetCaptureInfo says about a stream.
struct CaptureState {
  explicit CaptureState(CUstream stream) {
    // The version that takes edge data became the default in CUDA 13.
#if CUDA_VERSION < 13000
#undef cuStreamGetCaptureInfo
#define cuStreamGetCaptureInfo cuStreamGetCaptureInfo_v3
#endif
    CUstreamCaptureStatus status;
    const CUgraphEdgeData* edges;
    // Asking about the legacy stream is an error while another stream captures.
    active = stream != CU_STREAM_LEGACY &&
             DRIVER(cuStreamGetCaptureInfo)(stream, &status, &id, nullptr, &latest, &edges, &count) == CUDA_SUCCESS &&
             status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
  }

  bool active;
  cuuint64_t id = 0;
  // The nodes that the stream's next node will follow.
  const CUgraphNode* latest = nullptr;
  size_t count = 0;
};

// A program may capture a small graph for every step, and a few locks would make that 10% slower. So until it has a
// tensor its captures are only counted, and one at a time is quick: it takes no lock.
class Captures {
 public:
  bool any_active() const { return any_active_ || quick_.load(); }

  // Makes a call that begins a capture, and returns its result. note is to call begun, which a quick capture skips.
  template <class Call, class Note>
  CUresult begin(CUstream stream, const Call& call, Note note) {
    if (try_quick(stream)) {
      const CUresult result = call();
      if (result != CUDA_SUCCESS) quick_ = nullptr;
      return result;
    }
    const std::shared_lock hold(starting_);
    const CUresult result = call();
    if (result == CUDA_SUCCESS) note();
    return result;
  }

  // Runs a step unless a capture is under way, and lets none begin meanwhile. Returns whether it ran.
  template <class Step>
  bool between_captures(Step step) {
    const std::lock_guard hold(starting_);
    holds_off_ = true;
    const std::shared_ptr<void> reset(nullptr, [&](void*) { holds_off_ = false; });
    if (any_active()) return false;
    step();
    return true;
  }

  void begun(CUstream stream) {
    const bool has_tensors = the<Tensors>().now() > 0;
    const cuuint64_t id = has_tensors ? CaptureState(stream).id : 0;
    const std::lock_guard hold(lock_);
    Active& added = active_.emplace_back(Active{origin_of(stream), id, nullptr});
    if (has_tensors) {
      added.capture = std::make_shared<Capture>();
      added.capture->start = the<Tensors>().begin_history();
    }
    for (const Active& active : active_) {
      if (active.capture && (active_.size() > 1 || quick_)) active.capture->was_alone = false;
    }
    any_active_ = true;
  }

  // Notes the time at which a stream's latest node was made.
  void stamp(CUstream stream, uint64_t time) {
    if (time == 0) return;
    const CaptureState state(stream);
    if (!state.active || state.count != 1) return;
    const Capture::Stamp stamp{time, Node(state.latest[0]).fingerprint(), LibraryCall::current};
    const std::lock_guard hold(lock_);
    const auto active = std::ranges::find(active_, state.id, &Active::id);
    // A call that makes no node, such as an empty copy, leaves an earlier node as the latest.
    if (active != active_.end() && active->capture) active->capture->stamps.try_emplace(state.latest[0], stamp);
  }

  // The graph is null if the capture has failed.
  void ended(CUstream stream, CUgraph graph) {
    if (quick_ == stream) return quick_.store(nullptr, std::memory_order_release);
    const std::lock_guard hold(lock_);
    const auto active = std::ranges::find(active_, origin_of(stream), &Active::origin);
    if (active == active_.end()) return;
    const std::shared_ptr<Capture> capture = active->capture;
    active_.erase(active);
    any_active_ = !active_.empty();
    if (!capture) return;
    capture->tensors = the<Tensors>().end_history(capture->start);
    if (graph) finished_[graph] = capture;
  }

  void destroyed(CUgraph graph) {
    if (the<Tensors>().now() == 0) return;
    const std::lock_guard hold(lock_);
    finished_.erase(graph);
  }

  // Returns the capture that made a graph, or an empty one.
  std::shared_ptr<const Capture> of(CUgraph graph) {
    const std::lock_guard hold(lock_);
    return finished_.contains(graph) ? finished_[graph] : std::make_shared<Capture>();
  }

 private:
  // The stream on which a capture began. All threads' default streams have the same handle.
  using Origin = std::pair<CUstream, std::thread::id>;

  struct Active {
    Origin origin;
    cuuint64_t id;
    std::shared_ptr<Capture> capture;  // null if there were no tensors
  };

  static Origin origin_of(CUstream stream) {
    return {stream, stream == CU_STREAM_PER_THREAD ? std::this_thread::get_id() : std::thread::id()};
  }

  bool try_quick(CUstream stream) {
    CUstream none = nullptr;
    if (stream == CU_STREAM_PER_THREAD || the<Tensors>().now() > 0 || !quick_.compare_exchange_strong(none, stream)) {
      return false;
    }
    // between_captures sets its flag and then reads quick_, so at least one of the two sees the other.
    if (!holds_off_) return true;
    quick_ = nullptr;
    return false;
  }

  // The stream of the quick capture, or null.
  std::atomic<CUstream> quick_ = nullptr;
  // A thread shares this while it begins any other capture.
  std::shared_mutex starting_;
  std::atomic<bool> holds_off_ = false;

  std::mutex lock_;
  std::atomic<bool> any_active_ = false;
  std::vector<Active> active_;
  std::unordered_map<CUgraph, std::shared_ptr<Capture>> finished_;
};

}  // namespace rewriter
