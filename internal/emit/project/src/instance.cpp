#include "instance.h"

#include <cstring>

#include "buffers.h"
#include "fault.h"
#include "pool.h"

namespace emitted_impl {
namespace {

// Returns how many of a launch's blocks can be resident at once.
size_t resident_blocks(const Launch& launch, int sms) {
  const auto& [x, y, z] = launch.block;
  int count = 0;
  if (!launch.kernel->cluster) {
    CU(cuOccupancyMaxActiveBlocksPerMultiprocessor(&count, launch.function, x * y * z, launch.shared));
    return size_t(count) * sms;
  }
  const CUlaunchConfig config = launch.config(nullptr);
  CU(cuOccupancyMaxActiveClusters(&count, launch.function, &config));
  return size_t(count) * launch.kernel->cluster;
}

// Makes one of the context's limits at least that many bytes.
void raise_limit(CUlimit limit, const char* name, size_t bytes) {
  if (!bytes) return;
  size_t present = 0;
  CU(cuCtxGetLimit(&present, limit));
  const CUresult result = present < bytes ? cuCtxSetLimit(limit, bytes) : CUDA_SUCCESS;
  if (result == CUDA_SUCCESS) return;
  throw_driver_error(result, ("raising " + std::string(name) + " to " + std::to_string(bytes)).c_str());
}

}  // namespace

Instance::Instance(Plans plans, const emitted_options& options)
    : scope_(options.device), plan_(scope_.choose(plans)), values_(plan_) {
  const ContextGuard guard(scope_.context());
  buffers_ = place_buffers(plan_, options, scope_);
  scratch_addresses_.resize(buffers_.size());
  // The driver may refuse to change the heap once it has loaded a module that uses it.
  raise_limit(CU_LIMIT_MALLOC_HEAP_SIZE, "cudaLimitMallocHeapSize", plan_.heap);
  raise_limit(CU_LIMIT_STACK_SIZE, "cudaLimitStackSize", plan_.stack);
  Labels labels;
  load_code(labels);
  if (plan_.pool) reserve_pool(plan_.pool, scope_);
  place_tables();
  for (size_t i = 0; i < buffers_.size(); i++) labels.buffers[plan_.buffers.begin()[i].label] = i;
  for (const LoadedTable& loaded : tables_) labels.tables[loaded.table->label] = loaded.address;

  Schedule schedule = read_schedule(plan_, labels, buffers_, values_);
  check_residency(schedule.run, scope_.sms());
  check_residency(schedule.device_graphs, scope_.sms());
  runner_.emplace(plan_, std::move(schedule), scope_);
  updater_.emplace(plan_, runner_->ops(), tables_, buffers_, values_, scope_);
  // The uploads went through the default stream, which a non-blocking stream does not wait for.
  CU(cuCtxSynchronize());
}

void Instance::load_code(Labels& labels) {
  for (const File& image : plan_.modules) modules_.push_back(scope_.module(image.begin));

  constexpr int kMaxPortableCluster = 8;
  for (const Kernel& kernel : plan_.kernels) {
    const CUfunction function = find_kernel(modules_[kernel.module], kernel.symbol, kernel.shared);
    if (kernel.cluster > kMaxPortableCluster) {
      CU(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
    }
    for (int axis = 0; axis < 3 && kernel.cluster_sides[axis]; axis++) {
      const auto side = CUfunction_attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH + axis);
      CU(cuFuncSetAttribute(function, side, kernel.cluster_sides[axis]));
    }
    labels.kernels[kernel.label] = {&kernel, function};
  }

  fault_ = static_cast<uint64_t*>(scope_.pinned_memory(sizeof(uint64_t)));
  CU(cuMemcpyHtoD(find_variable(modules_[0], "dagbench_fault"), &fault_, sizeof fault_));
}

// Gives every table its address, and then its contents, which may point to any other table.
void Instance::place_tables() {
  const auto place = [&](const Table& table) -> CUdeviceptr {
    if (table.variable) return find_variable(modules_[table.module], table.variable);
    if (table.texture.kind) return scope_.texture(table.texture, buffers_[table.texture.buffer] + table.texture.offset);
    return table.pinned ? address_of(scope_.pinned_memory(table.bytes)) : scope_.device_memory(table.bytes);
  };
  for (const Table& table : plan_.tables) tables_.push_back({&table, place(table), 0, {}});
  for (LoadedTable& loaded : tables_) {
    const Table& table = *loaded.table;
    if (table.stored || !(table.variable || table.pinned)) upload_table(loaded);
    if (table.written) {
      loaded.initial = scope_.device_memory(table.bytes);
      copy_through_host(loaded.initial, loaded.address, table.bytes);
    }
  }
}

void Instance::upload_table(LoadedTable& loaded) {
  const Table& table = *loaded.table;
  const CUdeviceptr address = loaded.address;
  zero_from_host(address + table.stored, table.bytes - table.stored);
  if (!table.stored) return;

  const char* data = plan_.table_data.begin + table.offset;
  std::vector<uint64_t> words((table.stored + 7) / 8);
  std::memcpy(words.data(), data, table.stored);
  for (size_t i = 0; i < table.pointers; i++) {
    uint32_t index = 0;
    std::memcpy(&index, data + table.stored + i * sizeof index, sizeof index);

    // Replace the stored pointer, whose format is described in plan.h, with an address.
    constexpr int kOffsetBits = 39;
    constexpr uint64_t kTableBit = 1ull << 63;
    const uint64_t pointer = words[index];
    const uint64_t number = (pointer & ~kTableBit) >> kOffsetBits;
    const uint64_t offset = pointer % (1ull << kOffsetBits);
    words[index] = (pointer & kTableBit ? tables_[number - 1].address : buffers_[number - 1]) + offset;
  }
  CU(cuMemcpyHtoD(address, words.data(), table.stored));
  if (table.patches) loaded.contents = std::move(words);
}

// Throws unless the blocks that wait for each other can all be resident at once. Otherwise they would deadlock.
void Instance::check_residency(const std::vector<Op>& ops, int sms) const {
  for (const Op& op : ops) {
    check_residency(op.ops, sms);
    const Launch& launch = op.launch;
    if (!launch.kernel || !(launch.resident || launch.kernel->cluster)) continue;

    const size_t capacity = resident_blocks(launch, sms);
    const size_t needed =
        launch.resident ? size_t(launch.grid[0]) * launch.grid[1] * launch.grid[2] : launch.kernel->cluster;
    if (capacity >= needed) continue;
    throw Error(EMITTED_UNSUPPORTED, std::to_string(needed) + " blocks of " + launch.kernel->label +
                                         " must be resident at once, and these " + std::to_string(sms) + " SMs hold " +
                                         std::to_string(capacity) + "; emit it again on this GPU");
  }
}

void Instance::throw_any_failure() const {
  const uint64_t word = *fault_;
  if (word) throw fault_error(plan_, FaultReport::decode(word));
  if (failure_) throw *failure_;
}

// Throws if this launch cannot be captured, or if it would change what a captured launch does.
void Instance::check_capture(bool capturing) {
  if (capturing && plan_.not_capturable) {
    throw Error(EMITTED_UNSUPPORTED, std::string("a launch cannot be captured: ") + plan_.not_capturable);
  }
  if (!(capturing || captured_) || !updater_->tables_would_change()) return;
  throw Error(EMITTED_UNSUPPORTED,
              captured_ ? "the new values would change tables that a captured launch reads; use another instance"
                        : "the new values change tables, which a capture cannot hold; launch once before the capture");
}

void Instance::launch(CUstream stream) {
  throw_any_failure();
  const ContextGuard guard(scope_.context());
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  CU(cuStreamIsCapturing(stream, &capture));
  if (capture == CU_STREAM_CAPTURE_STATUS_INVALIDATED) throw Error(EMITTED_INVALID, "the stream's capture has failed");
  const bool capturing = capture == CU_STREAM_CAPTURE_STATUS_ACTIVE;
  check_capture(capturing);
  if (plan_.pool) check_pool(plan_.pool);
  updater_->update_ops();
  captured_ = captured_ || capturing;

  try {
    // Every stream of the run waits for the caller's, and so for these copies.
    updater_->upload_tables(stream);
    runner_->launch(stream, capturing);
  } catch (const Error& error) {
    // A run that was only partly issued leaves the instance in an unknown state. During capture, nothing has run.
    if (!capturing) failure_ = error;
    throw;
  }
}

bool Instance::done(CUstream stream) {
  const ContextGuard guard(scope_.context());
  const CUresult result = cuStreamQuery(stream);
  throw_any_failure();
  if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY) throw_driver_error(result, "cuStreamQuery");
  return result == CUDA_SUCCESS;
}

void Instance::wait(CUstream stream) {
  const ContextGuard guard(scope_.context());
  CU(cuStreamSynchronize(stream));
  throw_any_failure();
}

void Instance::rebind(const emitted_binding* bindings, size_t count) {
  const ContextGuard guard(scope_.context());
  rebind_buffers(plan_, bindings, count, scope_.ordinal(), buffers_, scratch_addresses_);
  updater_->buffer_moved();
}

void Instance::swap(const char* first, const char* second) {
  swap_buffers(plan_, first, second, buffers_);
  updater_->buffer_moved();
}

void Instance::restore_variables(CUstream stream) {
  const ContextGuard guard(scope_.context());
  for (const LoadedTable& loaded : tables_) {
    if (loaded.initial) CU(cuMemcpyAsync(loaded.address, loaded.initial, loaded.table->bytes, stream));
  }
}

void Instance::read(const char* name, void* host, size_t bytes, CUstream stream) {
  const size_t index = buffer_index(plan_, name);
  const emitted_buffer& buffer = plan_.buffers.begin()[index].info;
  check_size(buffer, bytes);
  const ContextGuard guard(scope_.context());
  CU(cuMemcpyAsync(address_of(host), buffers_[index], buffer.bytes, stream));
  wait(stream);
}

void* Instance::address(const char* buffer) const {
  return reinterpret_cast<void*>(buffers_[buffer_index(plan_, buffer)]);
}

}  // namespace emitted_impl
