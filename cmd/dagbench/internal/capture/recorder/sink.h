// The work that one driver call issues, in the few forms to which calls.h and graphs.h reduce every call.
#pragma once
#include "conditionals.h"
#include "inject/image.h"
#include "inject/kernel.h"
#include "textures.h"

namespace recorder {

// Returns a stream as the log describes it. streams.go explains the kinds.
inline JsonObject logged_stream(uint64_t id, const char* kind) {
  return JsonObject().number("id", id).text("kind", kind);
}

// A launch that holds its arguments, so that it can outlive the call that made it.
struct HeldLaunch : Launch {
  explicit HeldLaunch(const Launch& l) : Launch(l), entry(l.function), arguments(argument_bytes(entry, l)) {}

  EntryPoint entry;
  std::string arguments;
};

// The size of a copy or memset: the bytes per row, the rows per slice, and the slices.
struct Extent {
  uint64_t bytes() const { return width * height * depth; }

  uint64_t width, height = 1, depth = 1;
};

// One end of a copy or memset: its first byte, and the distances between its rows and between its slices.
struct Rows {
  bool is_dense(const Extent& e) const {
    return (e.height == 1 || pitch == e.width) && (e.depth == 1 || slice == e.width * e.height);
  }

  CUdeviceptr address;
  uint64_t pitch = 0, slice = 0;
};

struct Copy {
  Rows to, from;
  Extent extent;
};

// A memset repeats a pattern of 1, 2 or 4 bytes.
struct Fill {
  Rows to;
  Extent extent;
  std::string pattern;
};

// One end of a 2D or 3D copy, as the driver's structs give it.
struct CopyEnd {
  Rows rows(const Extent& extent) const {
    CUdeviceptr base = type == CU_MEMORYTYPE_HOST ? reinterpret_cast<CUdeviceptr>(host) : device;
    // The driver infers a pitch or a height of zero from the extent.
    uint64_t row_bytes = pitch == 0 ? extent.width : pitch;
    uint64_t slice_rows = height == 0 ? extent.height : height;
    if (type == CU_MEMORYTYPE_ARRAY) {
      const Array& a = Textures::instance().array(array);
      base = a.base;
      row_bytes = a.pitch();
      slice_rows = a.height();
    }
    return {base + (z * slice_rows + y) * row_bytes + x, row_bytes, row_bytes * slice_rows};
  }

  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  CUarray array;
  uint64_t pitch, x, y, z = 0, height = 0;
};

inline Copy copy_of(const CUDA_MEMCPY2D& c) {
  const Extent extent{c.WidthInBytes, c.Height};
  const CopyEnd to{c.dstMemoryType, c.dstHost, c.dstDevice, c.dstArray, c.dstPitch, c.dstXInBytes, c.dstY};
  const CopyEnd from{c.srcMemoryType, c.srcHost, c.srcDevice, c.srcArray, c.srcPitch, c.srcXInBytes, c.srcY};
  return {to.rows(extent), from.rows(extent), extent};
}

inline Copy copy_of(const CUDA_MEMCPY3D& c) {
  const Extent extent{c.WidthInBytes, std::max<size_t>(c.Height, 1), std::max<size_t>(c.Depth, 1)};
  const CopyEnd to{c.dstMemoryType, c.dstHost, c.dstDevice, c.dstArray, c.dstPitch,
                   c.dstXInBytes,   c.dstY,    c.dstZ,      c.dstHeight};
  const CopyEnd from{c.srcMemoryType, c.srcHost, c.srcDevice, c.srcArray, c.srcPitch,
                     c.srcXInBytes,   c.srcY,    c.srcZ,      c.srcHeight};
  return {to.rows(extent), from.rows(extent), extent};
}

// Each of width by height elements gets the low element_bytes bytes of value.
inline Fill fill_of(Rows to, unsigned value, unsigned element_bytes, uint64_t width, uint64_t height = 1) {
  return {to, {width * element_bytes, height}, {reinterpret_cast<char*>(&value), element_bytes}};
}

// Calls visit with the bytes of some rows of host memory, in order and without the gaps between them.
template <class Visit>
void for_each_host_row(const Rows& rows, const Extent& extent, Visit visit) {
  const auto view = [](CUdeviceptr start, uint64_t bytes) {
    return std::string_view(reinterpret_cast<const char*>(start), bytes);
  };
  if (rows.is_dense(extent)) return visit(view(rows.address, extent.bytes()));
  for (uint64_t z = 0; z < extent.depth; z++) {
    for (uint64_t y = 0; y < extent.height; y++)
      visit(view(rows.address + z * rows.slice + y * rows.pitch, extent.width));
  }
}

inline std::string read_host_rows(const Rows& rows, const Extent& extent) {
  std::string data;
  for_each_host_row(rows, extent, [&](std::string_view row) { data += row; });
  return data;
}

// Calls visit with the offset and value of each aligned word of a kernel's arguments. The parameters' types are
// unknown, so any of those may be a pointer.
template <class Visit>
void for_each_word(std::string_view arguments, Visit visit) {
  for (size_t at = 0; at + sizeof(CUdeviceptr) <= arguments.size(); at += sizeof(CUdeviceptr)) {
    visit(at, read_as<CUdeviceptr>(arguments.data(), at));
  }
}

// A Sink is told what a call issues. This base class ignores it, and so serves to check whether a call is refused.
class Sink {
 public:
  virtual ~Sink() = default;

  // Every sink is told of the same launches, copies and memsets, in the same order, which numbers them as its parts.
  virtual void launch(const JsonObject& /*stream*/, const HeldLaunch&) {}
  virtual void copy(const JsonObject& /*stream*/, const Copy&) {}
  virtual void fill(const JsonObject& /*stream*/, const Fill&) {}

  // record and wait act as cuEventRecord and cuStreamWaitEvent do, and host_waits as cuStreamSynchronize does. A marker
  // is the handle of a CUDA event, or any address that stands for a CUDA graph or one of its nodes.
  virtual void record(const JsonObject& /*stream*/, const void* /*marker*/) {}
  virtual void wait(const JsonObject& /*stream*/, const void* /*marker*/) {}
  virtual void host_waits(const JsonObject& /*stream*/) {}

  // The program has one of its own functions called, once a stream has finished its earlier work.
  virtual void call_host(const JsonObject& /*stream*/, CUstream) {}

  // A launch of a CUDA graph assigns each condition its default value. The work of each body of a conditional node lies
  // between enter and leave.
  virtual void assign(const JsonObject& /*stream*/, CUgraphConditionalHandle, unsigned /*value*/) {}
  virtual void enter(const JsonObject& /*stream*/, const ConditionalNode&, size_t /*body*/) {}
  virtual void leave() {}

  // These stand for the allocation nodes of a CUDA graph.
  virtual void allocate(CUdeviceptr, uint64_t /*bytes*/) {}
  virtual void free(CUdeviceptr) {}
};

}  // namespace recorder
