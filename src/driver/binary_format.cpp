#include "driver/binary_format.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string_view>

#include "driver/platform.hpp"
#include "driver/text.hpp"

namespace cudrive::driver {
namespace {

struct Machine {
  std::string_view name;
  std::uint64_t elf;
  std::uint64_t pe;
};

constexpr Machine machines[] = {
    {"x86-64", 62, 0x8664}, {"ARM64", 183, 0xaa64}, {"32-bit x86", 3, 0x14c}, {"ARM", 40, 0x1c4}};

#if defined(__x86_64__) || defined(_M_X64)
constexpr std::string_view own_machine = "x86-64";
#elif defined(__aarch64__) || defined(_M_ARM64)
constexpr std::string_view own_machine = "ARM64";
#else
constexpr std::string_view own_machine = "";
#endif

#ifdef _WIN32
constexpr bool own_format_is_elf = false;
#else
constexpr bool own_format_is_elf = true;
#endif

// Little-endian; zero beyond the end of the file.
std::uint64_t read_field(std::FILE* file, std::uint64_t offset, std::size_t size) {
  std::uint64_t value = 0;
  if (std::fseek(file, static_cast<long>(offset), SEEK_SET) != 0) return 0;
  return std::fread(&value, size, 1, file) == 1 ? value : 0;
}

// dlopen maps a truncated file without complaint, and then dies of SIGBUS.
bool elf_is_truncated(std::FILE* file, std::uint64_t length) {
  const std::uint64_t first_segment = read_field(file, 32, 8);
  const std::uint64_t segment_size = read_field(file, 54, 2);
  for (std::uint64_t i = 0, count = read_field(file, 56, 2); i < count; ++i) {
    const std::uint64_t segment = first_segment + i * segment_size;
    const std::uint64_t end = read_field(file, segment + 8, 8) + read_field(file, segment + 32, 8);
    if (std::max(end, segment + segment_size) > length) return true;
  }
  return false;
}

bool pe_is_truncated(std::FILE* file, std::uint64_t length) {
  constexpr std::uint64_t section_size = 40;
  const std::uint64_t header = read_field(file, 60, 4);
  const std::uint64_t first_section = header + 24 + read_field(file, header + 20, 2);
  for (std::uint64_t i = 0, count = read_field(file, header + 6, 2); i < count; ++i) {
    const std::uint64_t section = first_section + i * section_size;
    const std::uint64_t end = read_field(file, section + 20, 4) + read_field(file, section + 16, 4);
    if (std::max(end, section + section_size) > length) return true;
  }
  return false;
}

}  // namespace

std::string describe_unfit_library(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> owner(platform::open_file(path, "rb"),
                                                              std::fclose);
  std::FILE* file = owner.get();
  if (!file) return {};
  const bool elf = read_field(file, 0, 4) == 0x464c457f;
  const bool pe = read_field(file, 0, 2) == 0x5a4d;
  if (!elf && !pe) return "it is corrupt, or not a shared library";
  if (elf != own_format_is_elf) return elf ? "it is a Linux library" : "it is a Windows library";

  const std::uint64_t code = read_field(file, elf ? 18 : read_field(file, 60, 4) + 4, 2);
  const auto machine = std::ranges::find(machines, code, elf ? &Machine::elf : &Machine::pe);
  const std::string name =
      machine == std::end(machines) ? "machine type " + hex(code) : std::string(machine->name);
  if (code != 0 && !own_machine.empty() && name != own_machine) {
    return concat("it is built for another architecture (", name, "; this Python is ", own_machine,
                  ")");
  }
  std::fseek(file, 0, SEEK_END);
  const auto length = static_cast<std::uint64_t>(std::ftell(file));
  const bool truncated = elf ? elf_is_truncated(file, length) : pe_is_truncated(file, length);
  if (code == 0 || truncated) return "it is corrupt (truncated)";
  return {};
}

}  // namespace cudrive::driver
