// Writes a program's NVTX ranges into the file that CUDRIVE_TRACE_RANGES names. NVTX loads this
// library, by the name in NVTX_INJECTION64_PATH, so it sees the ranges of the `nvtx` package and of
// any other library. It uses only the C library, which keeps it small.
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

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

// The parts of NVTX's binary interface that a tool needs.
struct Attributes {
  unsigned char colour_and_payload[32];
  std::int32_t message_kind;
  const void* message;
};
enum MessageKind : std::int32_t { narrow_text = 1, wide_text = 2, registered_text = 3 };
using Callback = void (*)();
struct CallbackTables {
  std::size_t size;
  int (*find)(int module, Callback*** slots, unsigned* count);
};
constexpr std::uint32_t callback_tables = 1;
constexpr int core_module = 1, domain_module = 5;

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

// A name as hexadecimal code units, so that no character of it can be taken for the log's own.
struct Name {
  char digits[1 + 9 * longest_name + 1] = "8";

  Name() = default;
  explicit Name(const char* text) { spell(reinterpret_cast<const unsigned char*>(text)); }
  explicit Name(const wchar_t* text) {
    digits[0] = 'w';
    spell(text);
  }

  template <class Unit>
  void spell(const Unit* text) {
    char* end = digits + 1;
    for (std::size_t i = 0; text && i < longest_name && text[i]; ++i) {
      end += std::snprintf(end, 10, ",%x", static_cast<unsigned>(text[i]));
    }
  }
};

// Registered strings and domains are handles of ours, which NVTX never gives back.
template <class Text>
const void* keep(Text text) {
  const Name name(text);
  const std::size_t size = std::strlen(name.digits) + 1;
  void* kept = std::malloc(size);
  return kept ? std::memcpy(kept, name.digits, size) : nullptr;
}

const char* spelling(const void* kept) { return kept ? static_cast<const char*>(kept) : "8"; }

void write(const char* kind, std::uint64_t range, const void* domain, const char* name) {
  const Moment moment = now();
  std::fprintf(file, "%lu %lu %lld %s %llu %s %s\n", moment.process, moment.thread,
               static_cast<long long>(moment.seconds * 1e9), kind,
               static_cast<unsigned long long>(range), spelling(domain), name);
  std::fflush(file);
}

void write(const char* kind, std::uint64_t range, const void* domain, const Attributes* event) {
  const std::int32_t form = event ? event->message_kind : 0;
  if (form == registered_text) return write(kind, range, domain, spelling(event->message));
  const Name name = form == narrow_text ? Name(static_cast<const char*>(event->message))
                    : form == wide_text ? Name(static_cast<const wchar_t*>(event->message))
                                        : Name();
  write(kind, range, domain, name.digits);
}

const Attributes* message_of(const Attributes* event, Name&) { return event; }

template <class Unit>
const char* message_of(const Unit* text, Name& room) {
  room = Name(text);
  return room.digits;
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

// NVTX's answer for a tool that does not count the depth.
constexpr int depth_not_tracked = -2;

template <class Message>
int push_in(const void* domain, Message message) {
  Name room;
  write("push", 0, domain, message_of(message, room));
  return depth_not_tracked;
}

void end_in(const void* domain, std::uint64_t range) { write("end", range, domain, "8"); }

int pop_in(const void* domain) {
  write("pop", 0, domain, "8");
  return depth_not_tracked;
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
  Callback** slots = nullptr;
  unsigned count = 0;

  template <class Function>
  void set(unsigned index, Function* function) const {
    if (index <= count && slots[index]) *slots[index] = reinterpret_cast<Callback>(function);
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
CUDRIVE_EXPORT int InitializeInjectionNvtx2(const void* (*find_table)(std::uint32_t)) {
  using Full = const Attributes*;
  using Text = const char*;
  using Wide = const wchar_t*;
  static const bool opened = (file = open_log()) != nullptr;
  const auto* tables = static_cast<const CallbackTables*>(find_table(callback_tables));
  Slots core, domains;
  if (!opened || !tables || !tables->find(core_module, &core.slots, &core.count) ||
      !tables->find(domain_module, &domains.slots, &domains.count)) {
    return 0;
  }
  core.set_forms<mark_in<Full>, mark_in<Text>, mark_in<Wide>>(1);
  core.set_forms<start_in<Full>, start_in<Text>, start_in<Wide>>(4);
  core.set(7, Undivided<end_in>::call);
  core.set_forms<push_in<Full>, push_in<Text>, push_in<Wide>>(8);
  core.set(11, Undivided<pop_in>::call);
  domains.set(1, &mark_in<Full>);
  domains.set(2, &start_in<Full>);
  domains.set(3, &end_in);
  domains.set(4, &push_in<Full>);
  domains.set(5, &pop_in);
  domains.set(10, &register_text<Text>);
  domains.set(11, &register_text<Wide>);
  domains.set(12, &keep<Text>);
  domains.set(13, &keep<Wide>);
  return 1;
}
