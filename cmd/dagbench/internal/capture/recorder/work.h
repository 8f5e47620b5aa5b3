// Logs the work that one driver call issues, in two phases. On entry to the call, it saves the memory and code that the
// work is about to use. On exit, and only if the call succeeded, it writes the work's own events.
#pragma once
#include <chrono>
#include <functional>
#include <thread>

#include "code.h"
#include "sink.h"

namespace recorder {

inline JsonObject marker_event(const char* kind, const void* marker) {
  return event(kind).number("marker", reinterpret_cast<uintptr_t>(marker));
}

// Where a call is in the program.
struct Position {
  // Adds the position to an event.
  JsonObject mark(JsonObject line) const {
    return line.number("call", call).number("launch", launch).flag("isLaunch", is_launch);
  }

  uint64_t call = 0;       // a number that rises with each driver call
  uint64_t launch = 0;     // the number of earlier launches, as --launches counts them
  bool is_launch = false;  // whether the call is one too
};

class Work : public Sink {
 public:
  Work(Log& log, Memory& memory, Code& code, Position position)
      : log_(log), memory_(memory), code_(code), position_(position) {}

  void launch(const JsonObject& stream, const HeldLaunch& launch) override {
    const JsonObject start = next_part("launch", stream);
    const std::vector<JsonObject> pointers = use_pointers(launch.arguments);
    const std::vector<JsonObject> textures = use_textures(launch.arguments);
    // A module's variables must be saved before the kernel changes them. But a module that is not loaded yet still has
    // its initial values, and its lazy loading is left to the launch, so that the driver reports it as usual.
    if (code_.may_be_loaded(launch.entry)) code_.save_module(log_, memory_, launch.entry, /*save_variables=*/true);

    add_task([=, this, l = launch]() mutable {
      apply_required_cluster(l.entry.function(), l);
      const uint64_t module = code_.save_module(log_, memory_, l.entry, /*save_variables=*/false);
      return JsonObject(start)
          .number("module", module)
          .text("symbol", l.entry.symbol)
          .dimensions("grid", l.grid)
          .dimensions("block", l.block)
          .dimensions("cluster", l.cluster)
          .number("shared", l.shared_bytes)
          .flag("cooperative", l.cooperative)
          .flag("hasTextures", Textures::instance().has_objects())
          .list("textures", textures)
          .hex("arguments", l.arguments)
          .list("pointers", pointers);
    });
  }

  void copy(const JsonObject& stream, const Copy& c) override {
    const JsonObject start = with_extent(next_part("copy", stream), c.extent);
    const bool to_device = memory_.is_recorded_on_device(c.to.address);
    const bool from_device = memory_.is_recorded_on_device(c.from.address);
    if (c.extent.bytes() == 0 || (!to_device && !from_device)) return;
    auto target = to_device ? use_rows(c.to, c.extent) : std::nullopt;
    auto source = from_device ? use_rows(c.from, c.extent) : std::nullopt;

    // Device memory outside every allocation is taken to be a module's variable.
    const bool to_variable = to_device && !target;
    const bool from_variable = from_device && !source;
    if ((to_variable && from_device) || (from_variable && to_device)) {
      throw Refusal("it copies between device memory and a module's variable, or memory that it did not allocate");
    }
    if (to_variable) target = unallocated(c.to, c.extent);
    if (from_variable) source = locate_variable(c.from, c.extent);
    if (from_variable && !source) {
      write_on_commit(event("dropped"));
      return host_waits(stream);
    }

    // An upload's bytes are saved now, and a download's once they have arrived.
    if (!source) source = save_upload(c);
    if (!target) memory_.downloaded_to(c.to.address);
    add_task([=, this] {
      JsonObject line = JsonObject(start).object("from", *source);
      if (target) return line.object("to", *target);
      memory_.wait_for_device();
      host_has_waited_ = true;
      return line.object("to", save_host_memory(c.to, c.extent));
    });
  }

  void fill(const JsonObject& stream, const Fill& f) override {
    JsonObject line = with_extent(next_part("memset", stream), f.extent);
    if (f.extent.bytes() == 0) return;
    line.object("to", use_rows(f.to, f.extent).value_or(unallocated(f.to, f.extent))).hex("pattern", f.pattern);
    add_task([line] { return line; });
  }

  void record(const JsonObject& stream, const void* marker) override {
    write_on_commit(marker_event("record", marker).object("stream", stream));
  }

  void wait(const JsonObject& stream, const void* marker) override {
    write_on_commit(marker_event("wait", marker).object("stream", stream));
  }

  void host_waits(const JsonObject& stream) override {
    write_on_commit(event("sync").object("stream", stream));
    host_has_waited_ = true;
  }

  // A callback is the host's work, which a replay leaves out. It may fill the source of a later upload, so it is
  // treated as if the host had waited for the stream and then called the function itself.
  void call_host(const JsonObject& stream, CUstream handle) override {
    if (memory_.uses_host_visible()) throw Refusal("it has a host callback after it has used managed or mapped memory");
    on_commit_.push_back([handle] { wait_for_callback(handle); });
    write_on_commit(event("callback"));
    host_waits(stream);
  }

  void assign(const JsonObject& stream, CUgraphConditionalHandle handle, unsigned value) override {
    write_on_commit(
        position_.mark(event("assign")).object("stream", stream).number("handle", handle).number("value", value));
  }

  void enter(const JsonObject& stream, const ConditionalNode& node, size_t body) override {
    write_on_commit(position_.mark(event("enter"))
                        .object("stream", stream)
                        .number("handle", node.handle)
                        .number("type", node.type)
                        .number("body", body)
                        .number("bodies", node.bodies.size()));
  }

  void leave() override { write_on_commit(event("leave")); }

  void allocate(CUdeviceptr base, uint64_t bytes) override {
    for (const JsonObject& line : memory_.allocated_by_graph(base, bytes)) write_on_commit(line);
  }

  void free(CUdeviceptr base) override {
    memory_.freed(base);
    for (const JsonObject& line : memory_.take_changes()) write_on_commit(line);
  }

  // Writes the events, once the driver call has succeeded.
  void commit() {
    for (auto& write : on_commit_) write();
    if (host_has_waited_) memory_.host_waited();
  }

  // The number of tasks that this call adds to the log.
  uint64_t tasks = 0;

 private:
  JsonObject next_part(const char* kind, const JsonObject& stream) {
    return position_.mark(event(kind)).number("part", parts_++).object("stream", stream);
  }

  // The callback may be waiting for this thread, so this cannot simply synchronise.
  static void wait_for_callback(CUstream stream) {
    using namespace std::chrono_literals;
    const auto deadline = std::chrono::steady_clock::now() + 10s;
    while (DRIVER(cuStreamQuery)(stream) == CUDA_ERROR_NOT_READY) {
      if (std::chrono::steady_clock::now() > deadline)
        throw Refusal("it has a host callback that did not end within 10 s");
      std::this_thread::sleep_for(50us);
    }
  }

  static JsonObject with_extent(JsonObject line, const Extent& e) {
    return line.number("bytes", e.bytes()).number("height", e.height).number("depth", e.depth);
  }

  // Logs the event that describe returns, once the call has succeeded. The task's memory must have been used by now.
  void add_task(std::function<JsonObject()> describe) {
    log_host_writes();
    on_commit_.push_back([describe, this] { log_.write(describe()); });
    tasks++;
  }

  // Logs what the host has written to managed or mapped memory as uploads, which all later work follows.
  void log_host_writes() {
    const JsonObject stream = logged_stream(0, "host");
    for (const HostWrite& w : memory_.take_host_writes()) {
      memory_.use_addresses_in(log_, w.data, w.offset);
      log_.write(with_extent(position_.mark(event("copy")), {w.data.size()})
                     .object("stream", stream)
                     .object("from", JsonObject().text("file", log_.store(w.data)))
                     .object("to", JsonObject().number("memory", w.memory).number("offset", w.offset)));
      tasks++;
    }
  }

  // Finds the pointers among a kernel's arguments, and saves what they point to.
  std::vector<JsonObject> use_pointers(const std::string& arguments) {
    std::vector<JsonObject> pointers;
    for_each_word(arguments, [&](uint64_t at, CUdeviceptr word) {
      if (auto location = memory_.use(log_, word, /*allow_end=*/true)) pointers.push_back(location->number("at", at));
    });
    return pointers;
  }

  // Finds the arguments that equal the handle of a texture or surface object, and saves the memory under it.
  std::vector<JsonObject> use_textures(const std::string& arguments) {
    std::vector<JsonObject> textures;
    for_each_word(arguments, [&](uint64_t at, uint64_t word) {
      for (const bool is_surface : {false, true}) {
        const Texture* t = Textures::instance().find_object(word, is_surface);
        if (!t) continue;
        JsonObject line = memory_.use(log_, t->address).value_or(JsonObject());
        textures.push_back(line.number("at", at)
                               .flag("isSurface", is_surface)
                               .object("object", t->description)
                               .hex("sampler", t->sampler));
      }
    });
    return textures;
  }

  // Returns the location of some rows as the log describes it, or nothing if they are in no allocation.
  std::optional<JsonObject> use_rows(const Rows& rows, const Extent& extent) {
    const auto location = memory_.use(log_, rows.address);
    if (!location) return std::nullopt;
    return with_pitch(*location, rows, extent);
  }

  // Returns the location of rows that are in no allocation. Their variable may be known only once its module is used.
  static JsonObject unallocated(const Rows& rows, const Extent& extent) {
    return with_pitch(JsonObject().number("address", rows.address), rows, extent);
  }

  static JsonObject with_pitch(JsonObject location, const Rows& rows, const Extent& extent) {
    return rows.is_dense(extent) ? location : location.number("pitch", rows.pitch).number("slice", rows.slice);
  }

  // A cluster size that is set on the function overrides the launch's own.
  static void apply_required_cluster(CUfunction function, Launch& l) {
    for (int axis = 0; axis < 3; axis++) {
      const auto attribute = CUfunction_attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH + axis);
      int size;
      CHECKED_CALL(cuFuncGetAttribute, &size, attribute, function);
      if (size != 0) l.cluster[axis] = size;
    }
  }

  // Saves the host's side of a copy, and returns its location as the log describes it.
  JsonObject save_host_memory(const Rows& rows, const Extent& extent) {
    std::string name;
    File file = log_.create_file(extent.bytes(), name);
    for_each_host_row(rows, extent, [&](std::string_view row) { file.write(row); });
    const Allocation* a = memory_.find(rows.address);
    return JsonObject().text("file", name).flag("pinned", a && a->space == Space::kPinned);
  }

  JsonObject save_upload(const Copy& c) {
    JsonObject location;
    try {
      location = save_host_memory(c.from, c.extent);
    } catch (const Unreadable& reason) {
      // The driver will probably fail the call too, and a program may ignore that.
      on_commit_.push_back([reason] { throw reason; });
      return {};
    }
    for_each_host_row(c.from, c.extent,
                      [&](std::string_view row) { memory_.use_addresses_in(log_, row, c.to.address); });
    return location;
  }

  // Returns the location of some bytes of a variable as the log describes it, if the region has used its module.
  std::optional<JsonObject> locate_variable(const Rows& rows, const Extent& extent) const {
    const Variable* v = code_.variable_at(rows.address);
    if (!v) return std::nullopt;
    if (!rows.is_dense(extent)) throw Refusal("it makes a 2D or 3D copy of variable " + v->symbol);
    const uint64_t offset = rows.address - v->address;
    return JsonObject().number("module", v->module).text("symbol", v->symbol).number("offset", offset);
  }

  void write_on_commit(const JsonObject& line) {
    on_commit_.push_back([line, this] { log_.write(line); });
  }

  Log& log_;
  Memory& memory_;
  Code& code_;
  const Position position_;
  uint64_t parts_ = 0;
  bool host_has_waited_ = false;
  std::vector<std::function<void()>> on_commit_;
};

}  // namespace recorder
