#include "buffers.h"

#include <algorithm>
#include <cstring>

#include "data_files.h"

namespace emitted_impl {
namespace {

Error buffer_error(const char* name, const std::string& problem) {
  return Error(EMITTED_INVALID, "buffer \"" + std::string(name) + "\" " + problem);
}

// Throws unless the address is in the kind of memory that the buffer needs.
void check_space(const emitted_buffer& buffer, CUdeviceptr address, int ordinal) {
  // These stay zero for memory that the driver does not know.
  unsigned type = 0;
  unsigned managed = 0;
  int device = 0;
  CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                      CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  void* values[] = {&type, &managed, &device};
  CU(cuPointerGetAttributes(3, attributes, values, address));

  const bool on_device = type == CU_MEMORYTYPE_DEVICE;
  const bool on_this_gpu = managed || (on_device && device == ordinal);
  if (buffer.space == EMITTED_DEVICE && !on_this_gpu) {
    throw buffer_error(buffer.name, "must be in the memory of GPU " + std::to_string(ordinal));
  }
  if (buffer.space == EMITTED_PINNED && type != CU_MEMORYTYPE_HOST) {
    throw buffer_error(buffer.name, "must be in pinned host memory");
  }
  if (buffer.space == EMITTED_PAGEABLE && on_device) throw buffer_error(buffer.name, "must be in host memory");
}

// Checks the binding of the buffer with that index, and stores its address, which must be 0 so far.
void add_binding(const Plan& plan, size_t index, const emitted_binding& binding, int ordinal,
                 std::vector<CUdeviceptr>& addresses) {
  const emitted_buffer& buffer = plan.buffers.begin()[index].info;
  const CUdeviceptr address = address_of(binding.pointer);
  if (addresses[index]) throw buffer_error(buffer.name, "is bound twice");
  if (!address) throw buffer_error(buffer.name, "is bound to a null pointer");
  check_size(buffer, binding.bytes);
  if (buffer.space == EMITTED_DEVICE && address % 16) throw buffer_error(buffer.name, "must be aligned to 16 bytes");
  check_space(buffer, address, ordinal);
  if (buffer.bytes) check_space(buffer, address + buffer.bytes - 1, ordinal);
  addresses[index] = address;
}

struct BoundBuffer {
  CUdeviceptr address;
  const emitted_buffer* buffer;
  CUdeviceptr end() const { return address + buffer->bytes; }
};

// The tasks' dependencies assume separate buffers, so two buffers may overlap only if neither is written.
void check_apart(const BoundBuffer& a, const BoundBuffer& b) {
  const bool overlap = a.address < b.end() && b.address < a.end();
  if (!overlap || !((a.buffer->roles | b.buffer->roles) & EMITTED_WRITTEN)) return;
  throw buffer_error(a.buffer->name,
                     "overlaps \"" + std::string(b.buffer->name) + "\", and a run writes to one of them");
}

void check_no_overlap(std::vector<BoundBuffer> bound) {
  std::sort(bound.begin(), bound.end(),
            [](const BoundBuffer& a, const BoundBuffer& b) { return a.address < b.address; });
  for (auto a = bound.begin(); a != bound.end(); ++a) {
    for (auto b = a + 1; b != bound.end() && b->address < a->end(); ++b) check_apart(*a, *b);
  }
}

// Checks one buffer against all the others.
void check_no_overlap(const Plan& plan, const std::vector<CUdeviceptr>& addresses, size_t index) {
  const auto bound = [&](size_t i) { return BoundBuffer{addresses[i], &plan.buffers.begin()[i].info}; };
  for (size_t other = 0; other < addresses.size(); other++) {
    if (other != index) check_apart(bound(index), bound(other));
  }
}

// Returns the index of the named buffer, or throws if it cannot be rebound.
size_t movable_index(const Plan& plan, const char* name) {
  const size_t index = buffer_index(plan, name);
  const Buffer& buffer = plan.buffers.begin()[index];
  const char* const why = buffer.info.space == EMITTED_DEVICE ? buffer.why_fixed : "it is in host memory";
  if (why) throw Error(EMITTED_UNSUPPORTED, "buffer \"" + std::string(name) + "\" cannot be rebound: " + why);
  return index;
}

// Gives a new buffer its initial contents. Host memory is already zeroed.
void initialise(const emitted_buffer& buffer, CUdeviceptr address, const char* data_dir) {
  if (buffer.file) {
    const std::string folder = data_dir ? data_dir : data_dir_beside(&buffer);
    const std::vector<char> data = read_file(folder + "/" + buffer.file, buffer.bytes);
    if (buffer.space == EMITTED_DEVICE) {
      CU(cuMemcpyHtoD(address, data.data(), data.size()));
    } else {
      std::memcpy(reinterpret_cast<void*>(address), data.data(), data.size());
    }
  } else if (buffer.space == EMITTED_DEVICE) {
    zero_from_host(address, buffer.bytes);
  }
}

}  // namespace

std::vector<CUdeviceptr> place_buffers(const Plan& plan, const emitted_options& options, Scope& scope) {
  if (options.binding_count && !options.bindings) throw Error(EMITTED_INVALID, "the bindings are null");
  std::vector<CUdeviceptr> addresses(plan.buffers.size());
  std::vector<BoundBuffer> bound;
  for (size_t i = 0; i < options.binding_count; i++) {
    const size_t index = buffer_index(plan, options.bindings[i].name);
    add_binding(plan, index, options.bindings[i], scope.ordinal(), addresses);
    bound.push_back({addresses[index], &plan.buffers.begin()[index].info});
  }
  check_no_overlap(bound);
  for (size_t i = 0; i < addresses.size(); i++) {
    const emitted_buffer& buffer = plan.buffers.begin()[i].info;
    if (addresses[i] || !(buffer.roles & EMITTED_REQUIRED)) continue;
    throw buffer_error(buffer.name, "must be bound, since its initial contents were left out of the project");
  }

  for (size_t i = 0; i < addresses.size(); i++) {
    if (addresses[i]) continue;
    const emitted_buffer& buffer = plan.buffers.begin()[i].info;
    addresses[i] = allocate(buffer, scope);
    initialise(buffer, addresses[i], options.data_dir);
  }
  return addresses;
}

void rebind_buffers(const Plan& plan, const emitted_binding* bindings, size_t count, int ordinal,
                    std::vector<CUdeviceptr>& addresses, std::vector<CUdeviceptr>& scratch) {
  if (count && !bindings) throw Error(EMITTED_INVALID, "the bindings are null");
  std::fill(scratch.begin(), scratch.end(), 0);
  for (size_t i = 0; i < count; i++) {
    add_binding(plan, movable_index(plan, bindings[i].name), bindings[i], ordinal, scratch);
  }
  for (size_t i = 0; i < scratch.size(); i++) {
    if (!scratch[i]) scratch[i] = addresses[i];
  }
  for (size_t i = 0; i < scratch.size(); i++) {
    if (scratch[i] != addresses[i]) check_no_overlap(plan, scratch, i);
  }
  addresses.swap(scratch);
}

void swap_buffers(const Plan& plan, const char* first, const char* second, std::vector<CUdeviceptr>& addresses) {
  const size_t a = movable_index(plan, first);
  const size_t b = movable_index(plan, second);
  const emitted_buffer& one = plan.buffers.begin()[a].info;
  const emitted_buffer& other = plan.buffers.begin()[b].info;
  if (one.bytes != other.bytes) {
    throw buffer_error(first, "cannot be swapped with \"" + std::string(second) + "\", which has another size");
  }
  std::swap(addresses[a], addresses[b]);
  // An overlap can only become wrong if a written buffer takes the memory of one that is not written.
  if (!((one.roles ^ other.roles) & EMITTED_WRITTEN)) return;
  try {
    check_no_overlap(plan, addresses, a);
    check_no_overlap(plan, addresses, b);
  } catch (...) {
    std::swap(addresses[a], addresses[b]);
    throw;
  }
}

void check_size(const emitted_buffer& buffer, size_t bytes) {
  if (bytes >= buffer.bytes) return;
  throw buffer_error(buffer.name, "needs " + std::to_string(buffer.bytes) + " bytes, not " + std::to_string(bytes));
}

size_t buffer_index(const Plan& plan, const char* name) {
  if (!name) throw Error(EMITTED_INVALID, "a buffer's name is null");
  for (const Buffer& buffer : plan.buffers) {
    if (std::strcmp(buffer.info.name, name) == 0) return &buffer - plan.buffers.begin();
  }
  throw buffer_error(name, "is not in the graph");
}

CUdeviceptr allocate(const emitted_buffer& buffer, Scope& scope) {
  if (buffer.space == EMITTED_DEVICE) return scope.device_memory(buffer.bytes);
  return address_of(buffer.space == EMITTED_PINNED ? scope.pinned_memory(buffer.bytes)
                                                   : scope.pageable_memory(buffer.bytes));
}

}  // namespace emitted_impl
