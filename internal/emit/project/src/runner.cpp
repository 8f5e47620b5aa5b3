#include "runner.h"

#include <algorithm>
#include <cstring>

#include "fault.h"
#include "graph.h"

namespace emitted_impl {
namespace {

void issue_copy(const Op& op, CUstream stream) {
  const size_t chunk = op.piece_bytes();
  for (size_t offset = 0; offset < op.bytes; offset += chunk) {
    CU(cuMemcpyAsync(op.dst + offset, op.src + offset, std::min(chunk, op.bytes - offset), stream));
  }
}

// Makes a copy between a host buffer and a pinned table. Consecutive copies of this kind are on one stream, so only the
// first has to wait for it.
void copy_on_host(const std::vector<Op>& block, const Op& op, CUstream stream) {
  const size_t index = &op - block.data();
  if (index == 0 || !block[index - 1].on_host) CU(cuStreamSynchronize(stream));
  std::memcpy(reinterpret_cast<void*>(op.dst), reinterpret_cast<const void*>(op.src), op.bytes);
}

// Returns whether the caller's stream can stand in for the plan's stream 0, which saves two events per run.
//
// It cannot if kernels launch kernels. The caller's next kernel may use programmatic dependent launch, and CUDA does
// not promise that such a kernel's wait covers the children of the kernel before it. An event does cover them.
bool can_use_callers_stream(const Plan& plan) {
  const Stream& first = *plan.streams.begin();
  return !first.high_priority && first.thread == 0 && plan.pool == 0;
}

// Returns whether a kernel that was launched on the stream now would have nothing to wait for.
//
// An idle stream is not enough. The legacy default stream and the blocking streams also wait for each other's work,
// which a query of one stream does not see.
bool has_nothing_to_wait_for(CUstream stream) {
  unsigned flags = 0;
  CU(cuStreamGetFlags(stream, &flags));
  return (flags & CU_STREAM_NON_BLOCKING) && cuStreamQuery(stream) == CUDA_SUCCESS;
}

}  // namespace

Runner::Runner(const Plan& plan, Schedule schedule, Scope& scope)
    : plan_(plan),
      scope_(scope),
      schedule_(std::move(schedule)),
      uses_callers_stream_(can_use_callers_stream(plan)),
      threads_([this](size_t thread) { issue_thread_ops(thread); }) {
  for (const Stream& stream : plan.streams) {
    const bool is_callers = streams_.empty() && uses_callers_stream_;
    streams_.emplace_back().handle = is_callers ? nullptr : scope.stream(stream.high_priority);
    threads_.grow(stream.thread + 1);
  }
  for (Op& graph : schedule_.device_graphs) {
    graph.exec = instantiate(graph.ops, CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH, scope);
    CU(cuGraphUpload(graph.exec, nullptr));
    CU(cuMemcpyHtoD(graph.dst, &graph.exec, sizeof graph.exec));
  }
  prepare(schedule_.run);
  find_forks_and_joins();
}

// Creates the events, CUDA graphs and pinned words that the ops need.
void Runner::prepare(std::vector<Op>& ops) {
  for (Op& op : ops) {
    for (const size_t earlier : op.after) add_signal(ops[earlier]);
    if (op.kind == Op::kGraph) op.exec = instantiate(op.ops, 0, scope_);
    if (op.is_loop() || op.launch.sized) op.read_back = static_cast<uint32_t*>(scope_.pinned_memory(sizeof(uint32_t)));
    if (op.is_loop()) {
      set_condition_argument(op, address_of(op.read_back));
      prepare(op.ops);
    }
  }
}

void Runner::add_signal(Op& op) {
  if (op.signal) return;
  op.signal = &signals_.emplace_back();
  op.signal->event = scope_.event();
}

// Finds the streams that need an event to order them with the caller's stream. A stream whose first op waits for
// another op needs no fork, and a stream whose last op is waited for needs no join, because they are ordered through
// that other op. The same holds for the streams that only loops use.
void Runner::find_forks_and_joins() {
  std::vector<Op*> last_ops(streams_.size());
  for (Op& op : schedule_.run) {
    if (op.stream == 0 && uses_callers_stream_) continue;
    const bool is_first = !last_ops[op.stream];
    if (is_first && op.after.empty()) forked_streams_.push_back(streams_[op.stream].handle);
    last_ops[op.stream] = &op;
  }
  if (!forked_streams_.empty()) fork_event_ = scope_.event();

  for (Op* op : last_ops) {
    if (!op || op->signal) continue;
    add_signal(*op);
    joined_signals_.push_back(op->signal);
  }
}

void Runner::launch(CUstream caller, bool capturing) {
  run_++;
  capturing_ = capturing;
  if (uses_callers_stream_) streams_[0].handle = caller;

  if (fork_event_ && (capturing || !has_nothing_to_wait_for(caller))) {
    CU(cuEventRecord(fork_event_, caller));
    for (CUstream stream : forked_streams_) CU(cuStreamWaitEvent(stream, fork_event_, 0));
  }
  if (capturing) {
    for (Op& op : schedule_.run) issue(schedule_.run, op, streams_[op.stream]);
  } else {
    threads_.run();
  }
  for (const Signal* signal : joined_signals_) CU(cuStreamWaitEvent(caller, signal->event, 0));
}

// Issues the ops of the streams that belong to one host thread.
void Runner::issue_thread_ops(size_t thread) {
  if (thread > 0) CU(cuCtxSetCurrent(scope_.context()));
  for (Op& op : schedule_.run) {
    if (plan_.streams.begin()[op.stream].thread == thread) issue(schedule_.run, op, streams_[op.stream]);
  }
}

// Issues one op of a block, with the waits before it and the event after it.
void Runner::issue(std::vector<Op>& block, Op& op, RunStream& stream) {
  for (const size_t earlier : op.after) wait_for(*block[earlier].signal, stream.handle);

  switch (op.kind) {
    case Op::kLaunch:
      if (op.launch.sized) {
        launch_sized(op, stream);
      } else {
        launch_kernel(op.launch, stream);
      }
      break;
    case Op::kCopy:
      // A capture can hold only the driver's copies.
      if (op.on_host && !capturing_) {
        copy_on_host(block, op, stream.handle);
      } else {
        issue_copy(op, stream.handle);
      }
      break;
    case Op::kMemset:
      CU(cuMemsetD8Async(op.dst, op.value, op.bytes, stream.handle));
      break;
    case Op::kGraph:
      if (capturing_) {
        add_to_capture(op.ops, stream.handle, scope_.context());
      } else {
        CU(cuGraphLaunch(op.exec, stream.handle));
      }
      break;
    case Op::kRepeat:
    case Op::kWhile:
    case Op::kIf:
      run_loop(op, stream);
      break;
    case Op::kWait:
      break;
  }

  if (op.signal) {
    CU(cuEventRecord(op.signal->event, stream.handle));
    op.signal->recorded_in = run_;
  }
}

// Makes a stream wait for a signal. It first spins until the signal's thread has recorded it in this run.
void Runner::wait_for(const Signal& signal, CUstream stream) {
  while (signal.recorded_in != run_) {
    if (threads_.failed()) throw Error(EMITTED_HOST_ERROR, "another thread failed");
    std::this_thread::yield();
  }
  CU(cuStreamWaitEvent(stream, signal.event, 0));
}

// Issues a loop's iterations. The host waits for the stream each time that it needs the condition.
void Runner::run_loop(Op& loop, RunStream& stream) {
  if (loop.launch.kernel) launch_kernel(loop.launch, stream);

  // A while loop that issues several iterations at a time need not wait for its first test, because iterations past
  // the end of the loop do nothing.
  const bool runs_ahead = loop.kind == Op::kWhile && loop.iterations != 1;
  bool must_test = loop.kind != Op::kRepeat && !runs_ahead;
  do {
    if (must_test) {
      CU(cuStreamSynchronize(stream.handle));
      if (!*loop.read_back) return;
    }
    for (size_t i = 0; i < loop.iterations; i++) {
      for (Op& op : loop.ops) issue(loop.ops, op, op.stream ? streams_[op.stream] : stream);
    }
    must_test = true;
  } while (loop.kind == Op::kWhile);
}

// A run's first kernel on each stream never uses programmatic dependent launch: the kernel before it is the caller's,
// and might have children, which a dependent kernel's wait does not cover. The same goes for a forked stream, because
// in a capture its first kernel gets an edge straight from the caller's kernel.
void Runner::launch_kernel(Launch& launch, RunStream& stream) {
  const bool is_first = stream.launched_in != run_;
  const bool pdl = launch.pdl && !is_first;
  CUlaunchAttribute attribute{};
  if (launch.cooperative) {
    attribute.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    attribute.value.cooperative = 1;
  } else if (pdl) {
    attribute.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attribute.value.programmaticStreamSerializationAllowed = 1;
  }

  CUlaunchConfig config = launch.config(stream.handle);
  config.attrs = &attribute;
  config.numAttrs = launch.cooperative || pdl ? 1 : 0;
  CU(cuLaunchKernelEx(&config, launch.function, launch.params.data(), nullptr));
  if (is_first) stream.launched_in = run_;
}

// Reads back the extent of a device-sized task, and launches just enough blocks for it, if any.
void Runner::launch_sized(Op& op, RunStream& stream) {
  const SizeReadBack& size = *op.launch.sized;
  CU(cuMemcpyAsync(address_of(op.read_back), size.extent, sizeof(uint32_t), stream.handle));
  CU(cuStreamSynchronize(stream.handle));
  const uint32_t extent = *op.read_back;
  if (extent > size.max_extent) throw fault_error(plan_, {Fault::kTooLarge, size.task, extent});

  op.launch.grid[0] = size.blocks_for(extent);
  if (op.launch.grid[0]) launch_kernel(op.launch, stream);
}

}  // namespace emitted_impl
