// The recorder's state in one process, and the start and end of the region that it records.
#pragma once
#include <unistd.h>

#include <cstdlib>

#include "graphs.h"
#include "trace.h"
#include "work.h"

namespace recorder {

// Returns the environment variable DAGBENCH_CAPTURE_<name>, which capture.go sets, or an empty string.
inline std::string setting(const std::string& name) {
  const char* value = getenv(("DAGBENCH_CAPTURE_" + name).c_str());
  return value ? value : "";
}

// Returns a setting as a number, which is zero if it is not set.
inline uint64_t number_setting(const std::string& name) { return strtoull(setting(name).c_str(), nullptr, 10); }

struct Process {
  // Starts the region, and discards any earlier one with the same attempt number. The kind is "whole", "profiler",
  // "nvtx", "launches" or "step".
  void begin_region(const std::string& kind, uint64_t attempt_number = 0) {
    region_kind = kind;
    tasks = 0;
    refusals = 0;
    context = nullptr;
    code.begin_region();
    // The old log must be closed before the new one empties their folder.
    log.reset();
    attempt([&] {
      const std::string name = std::to_string(pid) + "-" + std::to_string(attempt_number);
      log.emplace(setting("FOLDER") + "/" + name, number_setting("BYTES"));
      log->write(event("begin").text("region", kind).number("launch", launches));
      memory.begin_region(*log, /*starts_with_call=*/kind == "step" || kind == "launches");
      for (const auto& [limit, value] : limits) set_limit(limit, value);
    });
  }

  // Returns whether the region has begun, and has neither ended nor been refused.
  bool is_recording() const { return log && refusals == 0; }

  // Saves the region's results and closes the log. It does nothing outside a region, or in a forked child.
  void end_region() {
    if (!log || getpid() != pid) return;
    memory.stop_watching_host();
    attempt([&] {
      if (context && is_recording()) {
        CHECKED_CALL(cuCtxPushCurrent, context);
        memory.end_region(*log);
        CHECKED_CALL(cuCtxPopCurrent, nullptr);
      }
      log->write(event("end").number("launch", launches));
    });
    log.reset();
  }

  // Notes that the region issues work in the current context. It may use only one.
  void use_context(CUcontext current) {
    if (context == current) return;
    if (context) throw Refusal("it uses several GPUs or contexts");
    context = current;

    CUdevice device;
    int major, minor;
    CHECKED_CALL(cuCtxGetDevice, &device);
    CHECKED_CALL(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    CHECKED_CALL(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    log->write(event("device").number("arch", 10 * major + minor));
  }

  void set_limit(CUlimit limit, uint64_t value) {
    limits[limit] = value;
    if (is_recording()) log->write(event("limit").number("limit", limit).number("value", value));
  }

  // Logs why the region cannot be recorded. If the present call is refused whatever region it is in, the log stays open
  // for other such calls, which shows the stretches of the program that have none.
  void refuse(const std::exception& failure, bool is_of_call = false) {
    constexpr uint64_t kMaxRefusals = 10000;
    if (!log) return;
    if (refusals == 0) tell_at_once(failure);
    refusals++;
    try {
      log->write(position.mark(event("refused")).text("reason", failure.what()));
    } catch (const std::exception&) {
      fprintf(stderr, "dagbench: %s\n", failure.what());
      is_of_call = false;
    }
    if (!is_of_call || refusals == kMaxRefusals) log.reset();
  }

  // Saves the user from waiting for the rest of a run that is in vain. A whole run is often refused for something in
  // its set-up, and then replaced by the region that the program marks, so only its limits are worth a word.
  void tell_at_once(const std::exception& failure) const {
    if (region_kind == "whole" && dynamic_cast<const OverLimit*>(&failure)) {
      fprintf(stderr,
              "dagbench: the whole run cannot be recorded: %s. Unless it calls cudaProfilerStart later, "
              "stop it and use --step or --launches\n",
              failure.what());
    } else if (region_kind != "whole" && region_kind != "step") {
      fprintf(stderr, "dagbench: the program runs on, but its region is refused: %s\n", failure.what());
    }
  }

  // Runs a step of the recorder. An exception ends the region, and never reaches the program.
  template <class Step>
  void attempt(Step step) {
    try {
      step();
    } catch (const std::exception& failure) {
      refuse(failure);
    }
  }

  // Uses the connection to dagbench, if there is one and this is not a forked child. A failure ends the tracing.
  template <class Step>
  void with_tracer(Step step) {
    if (!tracer || getpid() != pid) return;
    try {
      step(*tracer);
    } catch (const std::exception& failure) {
      fprintf(stderr, "dagbench: %s\n", failure.what());
      tracer.reset();
      log.reset();
    }
  }

  // Guards all that follows. It is also held throughout each driver call that issues work.
  std::recursive_mutex lock;
  const pid_t pid = getpid();

  // These are tracked all the time, since a region may use what was created before it.
  Memory memory;
  Code code;
  Graphs graphs;
  std::map<CUlimit, uint64_t> limits;  // those that the program has set
  uint64_t launches = 0;               // the launches so far, as --launches counts them
  Position position;                   // of the latest call
  std::optional<Tracer> tracer;        // for --step

  // These describe the region. There is a log only while the region lasts.
  std::optional<Log> log;
  std::string region_kind;  // empty until a region begins
  CUcontext context = nullptr;
  uint64_t tasks = 0;
  uint64_t refusals = 0;
};

// The Process is never destroyed, since the program may call the driver from its own destructors and exit handlers.
inline Process& process() {
  static Process* const instance = new Process;
  return *instance;
}

// While a RecorderScope exists, its thread holds the process's lock, and the driver calls that it makes are known to be
// the recorder's own and are not recorded.
class RecorderScope {
 public:
  RecorderScope() : hold_(process().lock) { depth_++; }
  ~RecorderScope() { depth_--; }

  static bool active() { return depth_ > 0; }

 private:
  static inline thread_local int depth_ = 0;
  std::lock_guard<std::recursive_mutex> hold_;
};

}  // namespace recorder
