// Saves the contents of the allocations that the region uses: once just before their first use, and again when the
// region ends. In between, it finds what the host has written to managed and mapped memory.
#pragma once
#include <algorithm>

#include "allocations.h"
#include "inject/image.h"

namespace recorder {

// Bytes that the host has written, at an offset in the allocation with that number.
struct HostWrite {
  uint64_t memory, offset;
  std::string data;
};

class Memory : public Allocations {
 public:
  // Logs the allocations and tensors that exist already. If the region starts with a call, the tensors that were
  // allocated for that call belong to the region.
  void begin_region(Log& log, bool starts_with_call) {
    take_changes();
    saved_count_ = 0;
    spare_bytes_ = kMaxSpareBytes;
    freed_bytes_ = kMaxSpareBytes;
    target_bytes_ = kMaxTargetBytes;
    // Every wait copies the host-visible memory, so a loop would otherwise take far longer than any region's data.
    watch_bytes_ = 2 * log.max_bytes();
    has_download_ = false;
    stop_watching_host();
    WriteWatch::instance().begin_region();
    settled_.clear();
    watched_.clear();
    for (auto& [_, a] : allocations_) {
      a.region = {};
      a.region.is_earlier = true;
      log.write(allocate_event(a)
                    .flag("earlier", true)
                    .flag("divided", a.held_tensors)
                    .flag("captured", a.held_captured_tensors));
    }
    for (const auto& [address, tensor] : tensors_) {
      const bool is_for_call = starts_with_call && unwritten_tensors_.contains(address);
      log.write(tensor_event(tensor).flag("earlier", !is_for_call));
    }
  }

  // Saves the final contents of the allocations that the region used, and that are still live.
  void end_region(Log& log) {
    log.write(take_changes());
    if (missed_tensors_) log.write(event("missed"));
    for (auto& [_, a] : allocations_) {
      if (a.region.id != 0) save_result(log, a, "final");
    }
  }

  // Saves an allocation that is about to be freed, in case the region leaves no other result.
  void before_free(Log& log, CUdeviceptr base) {
    Allocation* a = find(base);
    if (!a || a->region.id == 0 || a->held_tensors || stream_captures > 0) return;
    // The host reads a result from host-visible memory without a copy.
    if (has_download_ && !a->host_visible()) return;
    if (a->bytes > freed_bytes_ || !log.has_space(a->bytes)) return;
    freed_bytes_ -= a->bytes;
    try {
      save_result(log, *a, "last");
    } catch (const Refusal&) {
      // This thread may have no context. Most regions have other results, and so need not be refused.
    }
  }

  // Notes a copy to the host, which is a result, so that freed memory is not needed as one.
  void downloaded_to(CUdeviceptr address) {
    has_download_ = true;
    if (Allocation* a = find(address)) a->region.is_download_target = true;
  }

  // Returns whether a copy's end is memory that the recording has on the device. That includes managed memory, and
  // pinned memory once a kernel may have used it.
  bool is_recorded_on_device(CUdeviceptr address) {
    const Allocation* a = find(address);
    return a ? a->space != Space::kPinned || a->region.id != 0 : is_device_only(address);
  }

  // Notes that the region uses an address, and returns its allocation's number and its offset there, or nothing if it
  // is in no allocation. With allow_end, the address may be meant as the end of an allocation. That suits a kernel's
  // argument, but a copy or memset at such an address is meant for a neighbour, such as a module's variable.
  std::optional<JsonObject> use(Log& log, CUdeviceptr address, bool allow_end = false) {
    Allocation* a = find(address);
    if (!a && allow_end) a = find(address - 1);
    if (!a) return std::nullopt;
    if (a->region.is_download_target && a->region.id == 0) {
      throw Refusal("it gives the device mapped host memory that an earlier copy in the region has written");
    }
    save_with_neighbours(log, *a, allow_end && address == a->base);
    save_pointed_to(log);
    if (a->region.settled) watched_.push_back(a->base);
    return JsonObject().number("memory", a->region.id).number("offset", address - a->base);
  }

  // Saves the allocations whose addresses are in some data that is to lie at an address on the device.
  void use_addresses_in(Log& log, std::string_view data, CUdeviceptr destination) {
    find_addresses(data, destination, /*is_saved=*/false);
    save_pointed_to(log);
  }

  // Numbers an allocation that a CUDA graph makes, and returns the events to log. It cannot be read before the launch.
  std::vector<JsonObject> allocated_by_graph(CUdeviceptr base, uint64_t bytes) {
    allocated(base, bytes, Space::kDevice);
    std::vector<JsonObject> events = take_changes();
    if (Allocation* a = find(base)) events.push_back(number(*a));
    return events;
  }

  bool uses_host_visible() const {
    return std::ranges::any_of(allocations_,
                               [](const auto& a) { return a.second.region.id != 0 && a.second.host_visible(); });
  }

  // Notes that the host has waited, after which it may write to the host-visible memory that the region has used.
  void host_waited() {
    for (auto& [_, a] : allocations_) {
      if (a.region.id != 0 && a.host_visible() && !a.region.settled) settle(a);
    }
  }

  // Starts to follow the host's writes to the settled allocations, if there are any. is_busy says whether the device
  // may still be running a task.
  void watch_host(bool is_busy) {
    if (settled_.empty() || WriteWatch::instance().is_on()) return;
    std::vector<Span> pages;
    bool has_managed = false;
    for (const CUdeviceptr base : settled_) {
      const Allocation& a = allocations_.at(base);
      if (!a.watchable_pages().is_empty()) pages.push_back(a.watchable_pages());
      has_managed |= a.space == Space::kManaged;
    }
    // The device obeys the protection of managed pages too, and the task's allocations may share a page with these.
    if (is_busy && has_managed) wait_for_device();
    WriteWatch::instance().start(pages);
  }

  // Stops following them, as is needed before the device gets work and before memory is freed.
  void stop_watching_host() {
    if (!WriteWatch::instance().is_on()) return;
    const SeenWrites seen = WriteWatch::instance().stop();
    for (const CUdeviceptr base : settled_) {
      Allocation& a = allocations_.at(base);
      a.append_offsets(a.region.seen.written, seen.written);
      a.append_offsets(a.region.seen.unsure, seen.unsure);
    }
  }

  // Returns what the host has written, since it last waited, to the memory that the next task may use.
  std::vector<HostWrite> take_host_writes() {
    std::vector<HostWrite> writes;
    for (const CUdeviceptr base : std::exchange(watched_, {})) {
      Allocation* a = find(base);
      if (!a || !a->region.settled) continue;
      settled_.erase(base);
      const std::string after = read(a->base, a->bytes);
      for (const Span s : written_spans(*a, after)) {
        writes.push_back({a->region.id, s.from, after.substr(s.from, s.to - s.from)});
      }
    }
    return writes;
  }

  void wait_for_device() const {
    // Synchronising would invalidate the stream capture.
    if (stream_captures > 0) throw Refusal("it does other work while it captures a CUDA graph");
    CHECKED_CALL(cuCtxSynchronize);
  }

  // Returns some bytes that the device can access.
  std::string read(CUdeviceptr address, uint64_t bytes) {
    const Allocation* a = find(address);
    if (a && a->space == Space::kArray) {
      return Textures::instance().array(reinterpret_cast<CUarray>(a->handle)).read().substr(address - a->base, bytes);
    }
    if (a && a->space == Space::kPinned) return {reinterpret_cast<const char*>(address), bytes};
    std::string data(bytes, '\0');
    CHECKED_CALL(cuMemcpyDtoH, data.data(), address, bytes);
    return data;
  }

 private:
  // The limit on the memory that is saved only in case a pointer is meant as its end, and on freed memory that is
  // saved.
  static constexpr uint64_t kMaxSpareBytes = 1 << 30;
  // The limit on the memory that is saved only because its address is stored somewhere.
  static constexpr uint64_t kMaxTargetBytes = uint64_t{4} << 30;

  // Returns the words in which b differs from a.
  std::vector<Span> differences(const std::string& a, const std::string& b) {
    std::vector<Span> spans;
    if (a == b) return spans;
    for (uint64_t i = 0; i < a.size(); i++) {
      if (a[i] == b[i]) continue;
      // An address counts as one word, although its high half seldom changes.
      const uint64_t aligned = i / sizeof(CUdeviceptr) * sizeof(CUdeviceptr);
      const auto word = aligned + sizeof(CUdeviceptr) <= b.size() ? read_as<CUdeviceptr>(b.data(), aligned) : 0;
      const uint64_t word_bytes = find(word) || find(word - 1) ? sizeof word : sizeof(int);
      const uint64_t from = i / word_bytes * word_bytes;
      if (spans.empty() || spans.back().to < from) spans.push_back({from, from});
      spans.back().to = std::min(from + word_bytes, a.size());
    }
    return spans;
  }

  // Returns the bytes that the host has written to a settled allocation, which is then no longer settled. Where the
  // watch is unsure, only a word that has changed is known to be written, so all of them must have.
  std::vector<Span> written_spans(Allocation& a, const std::string& after) {
    constexpr size_t kMaxSpans = 1024;
    std::string before = *std::exchange(a.region.settled, std::nullopt);
    auto [written, unsure] = std::exchange(a.region.seen, {});
    for (const Span s : written) before.replace(s.from, s.to - s.from, after, s.from, s.to - s.from);
    std::ranges::copy(differences(before, after), std::back_inserter(written));
    written = union_of(written);

    const std::string allocation = "managed or mapped allocation " + std::to_string(a.ordinal);
    const std::string advice = "; use cudaMemcpy or cudaMemset there";
    if (written.size() > kMaxSpans) {
      throw Refusal("the host writes to " + allocation + " in over " + std::to_string(kMaxSpans) +
                    " places between two tasks" + advice);
    }
    for (const Span doubt : unsure) {
      if (std::ranges::any_of(written, [&](Span s) { return s.contains(doubt); })) continue;
      throw Refusal("the host's writes to " + allocation + " cannot be followed, so a word that keeps its value " +
                    "may or may not have been written" + advice + ", and give cudaHostRegister only whole pages");
    }
    return written;
  }

  void settle(Allocation& a) {
    if (a.bytes > watch_bytes_) throw OverLimit("it waits too often while it uses this much managed or mapped memory");
    watch_bytes_ -= a.bytes;
    stop_watching_host();
    wait_for_device();
    a.region.settled = read(a.base, a.bytes);
    const Span pages = a.watchable_pages();
    a.append_offsets(a.region.seen.unsure, {{a.base, pages.from}, {pages.to, a.base + a.bytes}});
    settled_.insert(a.base);
    if (a.region.is_pointed_to) watched_.push_back(a.base);
  }

  // Waits for the device, copies an allocation into a new file of the log, and returns the file's name.
  std::string snapshot(Log& log, const Allocation& a, bool finds_addresses) {
    const uint64_t chunk_bytes = a.space == Space::kArray ? a.bytes : 16 << 20;
    wait_for_device();
    std::string name;
    File file = log.create_file(a.bytes, name);
    for (uint64_t offset = 0; offset < a.bytes; offset += chunk_bytes) {
      const std::string chunk = read(a.base + offset, std::min(chunk_bytes, a.bytes - offset));
      file.write(chunk);
      if (finds_addresses) find_addresses(chunk, a.base + offset, /*is_saved=*/true);
    }
    return name;
  }

  // Saves what the tasks have left in an allocation, without anything that the host has written there since.
  void save_result(Log& log, Allocation& a, const char* kind) {
    const std::string file = a.region.settled ? log.store(*a.region.settled) : snapshot(log, a, false);
    log.write(event(kind).number("memory", a.region.id).text("file", file));
  }

  // Adds to stored_ each aligned word of some data, at an address, that points into or just past live memory. Data that
  // is being saved may be a segment of PyTorch's, whose bytes outside the tensors are junk.
  void find_addresses(std::string_view data, CUdeviceptr start, bool is_saved) {
    if (allocations_.empty()) return;
    const CUdeviceptr lowest = allocations_.begin()->first;
    const CUdeviceptr highest = allocations_.rbegin()->first + allocations_.rbegin()->second.bytes;
    for (uint64_t at = -start % sizeof start; at + sizeof start <= data.size(); at += sizeof start) {
      const auto word = read_as<CUdeviceptr>(data.data(), at);
      if (word < lowest || word > highest || (is_saved && !block_of(start + at))) continue;
      if (block_of(word) || block_of(word - 1)) stored_.push_back(word);
    }
  }

  // Saves the allocations that the words in stored_ lead to, in any number of steps. A word may be an address by
  // chance, so an allocation that does not fit in the log is no reason to refuse the region.
  void save_pointed_to(Log& log) {
    while (!stored_.empty()) {
      const CUdeviceptr word = stored_.back();
      stored_.pop_back();
      Allocation* a = find(word) ? find(word) : find(word - 1);
      if (!a || a->region.is_pointed_to) continue;
      const bool is_saved = a->region.id != 0;
      if (!is_saved) {
        if (a->region.is_download_target || a->bytes > target_bytes_ || !log.has_space(2 * a->bytes)) continue;
        target_bytes_ -= a->bytes;
      }
      a->region.is_pointed_to = true;
      save_with_neighbours(log, *a, word == a->base);
      if (!is_saved && a->host_visible()) settle(*a);
      if (a->region.settled) watched_.push_back(a->base);
    }
  }

  Allocation* find_mapping(CUdeviceptr address) {
    Allocation* a = find(address);
    return a && a->space == Space::kMapped ? a : nullptr;
  }

  void save_with_neighbours(Log& log, Allocation& a, bool may_mean_end) {
    save_once(log, a);
    if (a.space == Space::kMapped) save_adjacent_mappings(log, a);
    if (may_mean_end) save_lower_neighbour(log, a);
  }

  // An array may span several mappings at adjacent addresses, so using one of them uses them all.
  void save_adjacent_mappings(Log& log, const Allocation& start) {
    for (Allocation* a = find_mapping(start.base - 1); a; a = find_mapping(a->base - 1)) save_once(log, *a);
    for (Allocation* a = find_mapping(start.base + start.bytes); a; a = find_mapping(a->base + a->bytes)) {
      save_once(log, *a);
    }
  }

  // A pointer to the start of an allocation may be meant as the end of the one below, which only the kernel's code
  // tells.
  void save_lower_neighbour(Log& log, const Allocation& upper) {
    Allocation* lower = find(upper.base - 1);
    if (!lower || lower->region.id != 0 || lower->space != Space::kDevice || lower->held_tensors) return;
    if (lower->bytes > spare_bytes_) return;
    spare_bytes_ -= lower->bytes;
    save_once(log, *lower);
  }

  // Gives an allocation its number, and returns the event that says so.
  JsonObject number(Allocation& a) {
    saved_count_++;
    a.region.id = saved_count_;
    return event("memory")
        .number("memory", a.region.id)
        .number("address", a.base)
        .flag("mapped", a.space == Space::kMapped)
        .flag("isArray", a.space == Space::kArray)
        .flag("hostVisible", a.host_visible());
  }

  // Numbers an allocation and saves its initial contents, unless that has been done in this region.
  void save_once(Log& log, Allocation& a) {
    if (a.region.id != 0) return;
    for (const auto& [_, other] : allocations_) {
      const bool same_memory = a.handle != 0 && other.handle == a.handle;
      if (same_memory && other.region.id != 0) throw Refusal("it maps one allocation at two addresses");
    }
    // Device memory that was allocated within the region holds only junk until its first use.
    const std::string file = snapshot(log, a, /*finds_addresses=*/a.region.is_earlier || a.host_visible());
    log.write(number(a).text("file", file));
  }

  // These describe the region.
  uint64_t saved_count_ = 0;
  uint64_t spare_bytes_ = 0;   // what is left for lower neighbours
  uint64_t freed_bytes_ = 0;   // what is left for freed memory
  uint64_t target_bytes_ = 0;  // what is left for the targets of stored addresses
  uint64_t watch_bytes_ = 0;   // what is left for finding the host's writes
  bool has_download_ = false;
  std::vector<CUdeviceptr> stored_;
  std::vector<CUdeviceptr> watched_;  // the settled allocations that the next task may use
};

}  // namespace recorder
