// Writes a program's NVTX ranges into the file that CUDRIVE_TRACE_RANGES names. NVTX loads this
// library, by the name in NVTX_INJECTION64_PATH, so it sees the ranges of the `nvtx` package and of
// any other library. It uses only the C library, which keeps it small.
#define NVTX_NO_IMPL
#include <nvToolsExt.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "driver/json.hpp"

#ifdef _WIN32
#include <windows.h>
#define CUDRIVE_EXPORT extern "C" __declspec(dllexport)
#else
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#define CUDRIVE_EXPORT extern "C" __attribute__((visibility("default")))
#endif

namespace {

using Attributes = nvtxEventAttributes_t;

constexpr std::size_t longest_name = 400;
constinit std::FILE* file = nullptr;
constinit std::atomic<std::uint64_t> last_range{0};

struct Moment {
  unsigned long process, thread;
  double seconds;  // On the clock that std::chrono::steady_clock reads.
};

#ifdef _WIN32
Moment now() {
  LARGE_INTEGER ticks, rate;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&rate);
  return {GetCurrentProcessId(), GetCurrentThreadId(),
          static_cast<double>(ticks.QuadPart) / static_cast<double>(rate.QuadPart)};
}

std::FILE* open_log() {
  const wchar_t* path = _wgetenv(L"CUDRIVE_TRACE_RANGES");
  return path ? _wfopen(path, L"ab") : nullptr;
}
#else
Moment now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return {static_cast<unsigned long>(getpid()), static_cast<unsigned long>(syscall(SYS_gettid)),
          static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9};
}

std::FILE* open_log() {
  const char* path = std::getenv("CUDRIVE_TRACE_RANGES");
  return path ? std::fopen(path, "ab") : nullptr;
}
#endif

// A name, as it stands in a record.
struct Name {
  char escaped[12 * longest_name + 1] = "";

  Name() = default;
  template <class Unit>
  explicit Name(const Unit* text) {
    std::basic_string_view<Unit> kept;
    if (text) kept = text;
    if (kept.size() > longest_name) kept.remove_suffix(kept.size() - longest_name);
    cudrive::escape_for_json(kept, escaped + 0);
  }
};

// Registered strings and domains are handles of ours, which NVTX never gives back.
template <class Text>
const void* keep(Text text) {
  const Name name(text);
  const std::size_t size = std::strlen(name.escaped) + 1;
  void* kept = std::malloc(size);
  return kept ? std::memcpy(kept, name.escaped, size) : nullptr;
}

const char* spelling(const void* kept) { return kept ? static_cast<const char*>(kept) : ""; }

void write(const char* kind, std::uint64_t range, const void* domain, const char* name) {
  const Moment moment = now();
  std::fprintf(file,
               R"({"process":%lu,"thread":%lu,"time":%lld,"kind":"%s","range":%llu,)"
               R"("domain":"%s","name":"%s"})"
               "\n",
               moment.process, moment.thread, static_cast<long long>(moment.seconds * 1e9), kind,
               static_cast<unsigned long long>(range), spelling(domain), name);
  std::fflush(file);
}

void write(const char* kind, std::uint64_t range, const void* domain, const Attributes* event) {
  const std::int32_t form = event ? event->messageType : 0;
  if (form == NVTX_MESSAGE_TYPE_REGISTERED) {
    return write(kind, range, domain, spelling(event->message.registered));
  }
  const Name name = form == NVTX_MESSAGE_TYPE_ASCII     ? Name(event->message.ascii)
                    : form == NVTX_MESSAGE_TYPE_UNICODE ? Name(event->message.unicode)
                                                        : Name();
  write(kind, range, domain, name.escaped);
}

const Attributes* message_of(const Attributes* event, Name&) { return event; }

template <class Unit>
const char* message_of(const Unit* text, Name& room) {
  room = Name(text);
  return room.escaped;
}

template <class Message>
void mark_in(const void* domain, Message message) {
  Name room;
  write("mark", 0, domain, message_of(message, room));
}

template <class Message>
std::uint64_t start_in(const void* domain, Message message) {
  Name room;
  const std::uint64_t range = ++last_range;
  write("start", range, domain, message_of(message, room));
  return range;
}

template <class Message>
int push_in(const void* domain, Message message) {
  Name room;
  write("push", 0, domain, message_of(message, room));
  return NVTX_NO_PUSH_POP_TRACKING;
}

void end_in(const void* domain, std::uint64_t range) { write("end", range, domain, ""); }

int pop_in(const void* domain) {
  write("pop", 0, domain, "");
  return NVTX_NO_PUSH_POP_TRACKING;
}

template <class Text>
const void* register_text(const void*, Text text) {
  return keep(text);
}

// The same function for the default domain.
template <auto function>
struct Undivided;
template <class Result, class... Parameters, Result (*function)(const void*, Parameters...)>
struct Undivided<function> {
  static Result call(Parameters... arguments) { return function(nullptr, arguments...); }
};

struct Slots {
  NvtxFunctionTable slots = nullptr;
  unsigned count = 0;

  template <class Function>
  void set(unsigned index, Function* function) const {
    if (index <= count && slots[index])
      *slots[index] = reinterpret_cast<NvtxFunctionPointer>(function);
  }

  // Each kind of event has three slots in a row.
  template <auto with_attributes, auto with_text, auto with_wide_text>
  void set_forms(unsigned first) const {
    set(first, Undivided<with_attributes>::call);
    set(first + 1, Undivided<with_text>::call);
    set(first + 2, Undivided<with_wide_text>::call);
  }
};

}  // namespace

// Each library that has NVTX compiled into it calls this once.
CUDRIVE_EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t find_table) {
  using Full = const Attributes*;
  using Text = const char*;
  using Wide = const wchar_t*;
  static const bool opened = (file = open_log()) != nullptr;
  const auto* tables =
      static_cast<const NvtxExportTableCallbacks*>(find_table(NVTX_ETID_CALLBACKS));
  Slots core, domains;
  if (!opened || !tables ||
      !tables->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &core.slots, &core.count) ||
      !tables->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &domains.slots, &domains.count)) {
    return 0;
  }
  core.set_forms<mark_in<Full>, mark_in<Text>, mark_in<Wide>>(NVTX_CBID_CORE_MarkEx);
  core.set_forms<start_in<Full>, start_in<Text>, start_in<Wide>>(NVTX_CBID_CORE_RangeStartEx);
  core.set(NVTX_CBID_CORE_RangeEnd, Undivided<end_in>::call);
  core.set_forms<push_in<Full>, push_in<Text>, push_in<Wide>>(NVTX_CBID_CORE_RangePushEx);
  core.set(NVTX_CBID_CORE_RangePop, Undivided<pop_in>::call);
  domains.set(NVTX_CBID_CORE2_DomainMarkEx, &mark_in<Full>);
  domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, &start_in<Full>);
  domains.set(NVTX_CBID_CORE2_DomainRangeEnd, &end_in);
  domains.set(NVTX_CBID_CORE2_DomainRangePushEx, &push_in<Full>);
  domains.set(NVTX_CBID_CORE2_DomainRangePop, &pop_in);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, &register_text<Text>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, &register_text<Wide>);
  domains.set(NVTX_CBID_CORE2_DomainCreateA, &keep<Text>);
  domains.set(NVTX_CBID_CORE2_DomainCreateW, &keep<Wide>);
  return 1;
}
