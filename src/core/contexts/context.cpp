#include "core/contexts/context.hpp"

#include <optional>
#include <string_view>
#include <utility>

#include "core/contexts/postponed.hpp"
#include "core/contexts/timeline.hpp"
#include "driver/gate.hpp"
#include "driver/platform.hpp"

namespace cudrive::core {

Context::Use::Use(Context& context, const char* what) : context_(context) {
  context.uses_.fetch_add(1);
  if (context.dead_) [[unlikely]] {
    context.leave();
    context.check_alive(what);
  }
}

Context::Context(CUcontext handle, std::uint64_t id, CUdevice device, Origin origin)
    : handle_(handle),
      id_(id),
      device_(device),
      origin_(origin),
      retained_(origin == Origin::primary) {}

Context::~Context() {
  if (!released_) release_driver_context();
}

std::string Context::describe() const {
  const char* kind = origin_ == Origin::created   ? "private context "
                     : origin_ == Origin::primary ? "primary context "
                                                  : "another library's context ";
  return concat(kind, hex(reinterpret_cast<std::uintptr_t>(handle_)), " on device ", device_);
}

void Context::check_alive(const char* what) const {
  if (!dead_) return;
  throw Error(ErrorKind::logic, concat(what, " cannot be used: ", describe(),
                                       " was detached, and its resources went with it."));
}

bool Context::attach() {
  const std::lock_guard lock(mutex_);
  if (!dead_) ++references_;
  return !dead_;
}

bool Context::attach_retained() {
  bool spare_retain = false;
  {
    const std::lock_guard lock(mutex_);
    if (dead_) return false;
    ++references_;
    spare_retain = std::exchange(retained_, true);
  }
  if (spare_retain) driver::call(cu::devicePrimaryCtxRelease, device_);
  return true;
}

bool Context::detach() {
  check_alive("The context");
  const std::lock_guard lock(mutex_);
  // The first reference to a foreign context is its owner's.
  if (origin_ == Origin::foreign && references_ == 1) return false;
  if (--references_ != 0) return false;
  uses_.fetch_add(1);
  dead_ = true;
  return true;
}

void Context::finish() {
  drop_caches();
  {
    std::shared_ptr<void> held;
    const std::lock_guard lock(mutex_);
    held.swap(hold_while_pushed_);
    pushes_ = 0;
  }
  leave();
}

void Context::drop_caches() {
  default_timeline->drop_marks();
  decltype(attachments_) doomed;  // Freed after the lock is dropped.
  const std::lock_guard lock(mutex_);
  doomed.swap(attachments_);
}

struct Context::Hold {
  explicit Hold(std::shared_ptr<Context> held) : context(std::move(held)) {}
  ~Hold() {
    // Another library can make a context current with no hold on it.
    if (context->origin_ == Origin::foreign || !driver::can_clean_up()) return;
    CUcontext current = nullptr;
    driver::attempt(cu::ctxGetCurrent, &current);
    if (current != context->handle_) context->drop_caches();
  }

  const std::shared_ptr<Context> context;
};

std::shared_ptr<void> Context::hold() {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<void> held = hold_.lock();
  if (!held) hold_ = held = std::make_shared<Hold>(shared_from_this());
  return held;
}

void Context::count_push() {
  const std::uint64_t thread = platform::thread_id();
  const std::shared_ptr<void> held = hold();
  const std::lock_guard lock(mutex_);
  pushing_thread_ = thread;
  if (pushes_++ == 0) hold_while_pushed_ = held;
}

void Context::count_pop() {
  std::shared_ptr<void> held;
  const std::lock_guard lock(mutex_);
  if (pushes_ > 0 && --pushes_ == 0) held.swap(hold_while_pushed_);
}

std::uint64_t Context::pushing_thread() const {
  const std::lock_guard lock(mutex_);
  return pushes_ > 0 ? pushing_thread_ : 0;
}

std::shared_ptr<void> Context::attachment(Attachment slot) const {
  const std::lock_guard lock(mutex_);
  return attachments_[static_cast<std::size_t>(slot)];
}

std::shared_ptr<void> Context::offer_attachment(Attachment slot, std::shared_ptr<void> value) {
  const std::lock_guard lock(mutex_);
  if (dead_) return value;
  std::shared_ptr<void>& held = attachments_[static_cast<std::size_t>(slot)];
  if (!held) held = value;
  return held;
}

std::vector<std::string> Context::describe_resources() const {
  std::map<std::string_view, std::pair<std::size_t, std::size_t>> totals;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, resource] : resources_) {
    auto& [count, bytes] = totals[resource.kind];
    ++count;
    bytes += resource.bytes;
  }
  std::vector<std::string> lines;
  for (const auto& [kind, total] : totals) {
    lines.push_back(
        concat(total.first, " x ", kind, total.second ? concat(", ", total.second, " bytes") : ""));
  }
  return lines;
}

void Context::settle() {
  std::vector<Resource> doomed;
  {
    const std::lock_guard lock(mutex_);
    if (uses_ > 0 || released_) return;
    // Newest first: a texture goes before its array.
    for (auto entry = resources_.rbegin(); entry != resources_.rend(); ++entry) {
      if (!entry->second.host_visible) doomed.push_back(std::move(entry->second));
    }
    std::erase_if(resources_, [](const auto& entry) { return !entry.second.host_visible; });
    if (!doomed.empty()) {
      uses_.fetch_add(1);
    } else if (resources_.empty()) {
      released_ = true;
    } else {
      return;
    }
  }
  if (doomed.empty()) return release_driver_context();
  // One by one, because another library may keep a primary context going.
  release_here(doomed);
  leave();
}

void Context::release_here(const std::vector<Resource>& resources) {
  if (!driver::can_clean_up()) return;
  if (origin_ == Origin::foreign) {
    // Its owner may have destroyed it, and the handle may be another context's by now.
    unsigned long long id = 0;
    if (driver::attempt(cu::ctxGetId, handle_, &id) != CUDA_SUCCESS || id != id_) return;
  }
  CUcontext current = nullptr;
  driver::attempt(cu::ctxGetCurrent, &current);
  const bool switching = current != handle_;
  if (switching && driver::attempt(cu::ctxPushCurrent, handle_) != CUDA_SUCCESS) return;
  for (const Resource& resource : resources) resource.release();
  if (switching) driver::attempt(cu::ctxPopCurrent, &current);
}

void Context::release_driver_context() {
  if (!driver::can_clean_up()) return;
  if (origin_ == Origin::created) {
    // Destroying pops it if it is current. A thread that has it pushed would then go on unawares in
    // the context below, so the driver is given another push to pop.
    CUcontext current = nullptr;
    driver::attempt(cu::ctxGetCurrent, &current);
    if (current == handle_) driver::attempt(cu::ctxPushCurrent, handle_);
    driver::clean_up(cu::ctxDestroy, handle_);
  }
  if (retained_) driver::clean_up(cu::devicePrimaryCtxRelease, device_);
}

Ownership::Ownership(std::shared_ptr<Context> context, Resource resource)
    : context_(std::move(context)), spares_captures_(resource.spares_captures) {
  const std::lock_guard lock(context_->mutex_);
  key_ = ++context_->last_resource_;
  context_->resources_.emplace(key_, std::move(resource));
}

Ownership::~Ownership() {
  // In a forked child, the lock may belong to a thread that does not exist.
  if (!context_ || process::forked) return;
  std::optional<NoCapture> no_capture(std::in_place, this);
  if (!*no_capture) return;
  // Freeing memory can take as long as the device's work, and a capture need not wait for that.
  if (spares_captures_) no_capture.reset();
  release_now();
}

void Ownership::release_now() {
  const std::shared_ptr<Context> context = std::move(context_);
  std::vector<Resource> mine;
  {
    const std::lock_guard lock(context->mutex_);
    auto node = context->resources_.extract(key_);
    if (!node) return;
    mine.push_back(std::move(node.mapped()));
    context->uses_.fetch_add(1);
  }
  context->release_here(mine);
  context->leave();
}

}  // namespace cudrive::core
