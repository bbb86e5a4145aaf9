#include "simulator/device/images.hpp"

#include <algorithm>

#include "simulator/report/refusal.hpp"

namespace cudrive::sim::driver {
namespace {

// A linked image is its inputs, each after this mark. It stays one NUL-terminated text, because
// the call that loads it is given no length.
constexpr std::string_view kInputMark = "\x1e// cudrive simulator: linked input\n";

constexpr std::string_view kElfMagic = "\177ELF";
constexpr std::string_view kFatBinaryMagic = "\x50\xed\x55\xba";

}  // namespace

JitOptions::JitOptions(unsigned count, CUjit_option* names, void** values) {
  require(count == 0 || (names && values), "the options are null");
  Buffer information;
  for (unsigned i = 0; i < count; ++i) {
    require(static_cast<unsigned>(names[i]) < CU_JIT_NUM_OPTIONS, "there is no JIT option ",
            static_cast<int>(names[i]));
    if (names[i] == CU_JIT_INFO_LOG_BUFFER) information.text = static_cast<char*>(values[i]);
    if (names[i] == CU_JIT_ERROR_LOG_BUFFER) errors_.text = static_cast<char*>(values[i]);
    if (names[i] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES) information.size = &values[i];
    if (names[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) errors_.size = &values[i];
  }
  for (Buffer* buffer : {&information, &errors_}) {
    if (!buffer->size) continue;
    buffer->capacity = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(*buffer->size));
    buffer->write("");
  }
}

void JitOptions::Buffer::write(std::string_view content) const {
  if (!text || capacity == 0) return;
  const std::size_t length = content.copy(text, capacity - 1);
  text[length] = '\0';
  *size = reinterpret_cast<void*>(length);
}

void JitOptions::fail(CUresult status, const std::string& reason) const {
  errors_.write(reason);
  refuse(status, reason);
}

void check_is_ptx(std::string_view image, std::string_view name, const JitOptions& options) {
  if (image.starts_with(kElfMagic) || image.starts_with(kFatBinaryMagic)) {
    options.fail(CUDA_ERROR_NO_BINARY_FOR_GPU,
                 concat(name, " is machine code, and the simulator runs PTX only"));
  }
  if (image.find(".version") == std::string_view::npos) {
    options.fail(CUDA_ERROR_INVALID_IMAGE,
                 concat(name, " is not PTX: it has no .version directive"));
  }
}

std::vector<std::string> ptx_in_image(std::string_view image, const JitOptions& options) {
  check_is_ptx(image, "the image", options);
  if (!image.starts_with(kInputMark)) return {std::string(image)};
  std::vector<std::string> inputs;
  while (!image.empty()) {
    image.remove_prefix(kInputMark.size());
    inputs.emplace_back(image.substr(0, image.find(kInputMark)));
    image.remove_prefix(inputs.back().size());
  }
  return inputs;
}

std::string linked_image(std::span<const std::string> inputs) {
  std::string image;
  for (const std::string& input : inputs) image.append(kInputMark).append(input);
  return image;
}

}  // namespace cudrive::sim::driver
