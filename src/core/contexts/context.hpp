// A driver context, and the rule by which it ends.
//
// detach() marks a context dead at once, so that later use raises. Its resources are released as
// soon as no call is using it. The driver's context goes with them, unless memory that the host
// can read is still alive; then it goes with the last of that.
//
// A context that is never detached ends with the last reference to it. Its caches hold references
// too, so they are dropped when the program can no longer make it current: see hold().
#pragma once

#include <cuda.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace cudrive::core {

class Timeline;

// Something that must be given back to the driver, in its context.
struct Resource {
  const char* kind;
  std::function<void()> release;
  std::size_t bytes = 0;
  bool host_visible = false;
  // Releasing it may wait for the device, but does not make an open capture fail.
  bool spares_captures = false;
};

class Context : public std::enable_shared_from_this<Context> {
 public:
  enum class Origin { created, primary, foreign };
  // The caches that live with the context.
  enum class Attachment {
    python_cache,
    array_cache,
    pools,
    stream_pool,
    staging,
    foreign_history,
    count
  };

  // Holds off the end of the context during a call. Throws if it is dead.
  class Use {
   public:
    Use(Context& context, const char* what);
    ~Use() { context_.leave(); }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;

   private:
    Context& context_;
  };

  Context(CUcontext handle, std::uint64_t id, CUdevice device, Origin origin);
  ~Context();

  CUcontext handle() const { return handle_; }
  std::uint64_t id() const { return id_; }
  CUdevice device() const { return device_; }
  Origin origin() const { return origin_; }
  bool dead() const { return dead_; }
  std::string describe() const;
  void check_alive(const char* what) const;

  // One more detach() is needed to end the context. False if it has ended already.
  bool attach();
  // Like attach(), for a caller that has just retained the primary context.
  bool attach_retained();
  // Returns true if this was the last reference. The caller then pops it, and calls finish().
  bool detach();
  void finish();

  // The context keeps its caches while one of these lives. Each push has one.
  std::shared_ptr<void> hold();
  // A pushed context stays alive with no other reference to it.
  void count_push();
  void count_pop();
  // The thread that pushed it last, or zero if it is pushed nowhere.
  std::uint64_t pushing_thread() const;

  std::shared_ptr<void> attachment(Attachment slot) const;
  // Stores `value` unless the slot is taken, and returns what the slot then holds.
  std::shared_ptr<void> offer_attachment(Attachment slot, std::shared_ptr<void> value);

  template <class State, class Make>
  std::shared_ptr<State> attached(Attachment slot, Make make) {
    std::shared_ptr<void> state = attachment(slot);
    if (!state) state = offer_attachment(slot, make());
    return std::static_pointer_cast<State>(std::move(state));
  }

  // A line for each kind of resource that is alive.
  std::vector<std::string> describe_resources() const;

  // The timeline of its default stream. It is set before any other code sees the context.
  std::shared_ptr<Timeline> default_timeline;

  // Set once work may run on a stream other than the default one.
  std::atomic<bool> uses_streams{false};
  // Set while memory that was reused or uploaded in the default stream's order may not be ready.
  std::atomic<bool> relied_on_default_stream{false};
  // Set once another context's kernels may use this one's memory.
  std::atomic<bool> has_peers{false};
  // Set once its own kernels may use another context's memory.
  std::atomic<bool> reaches_peers{false};
  // Set once a module is loaded, after which kernels may have output to flush at exit.
  std::atomic<bool> runs_kernels{false};

 private:
  friend class Ownership;
  struct Hold;

  void leave() {
    if (uses_.fetch_sub(1) == 1 && dead_) settle();
  }
  void drop_caches();
  void settle();
  void release_here(const std::vector<Resource>& resources);
  void release_driver_context();

  const CUcontext handle_;
  const std::uint64_t id_;
  const CUdevice device_;
  const Origin origin_;
  std::atomic<bool> dead_{false};
  std::atomic<int> uses_{0};

  // Never held across a driver call.
  mutable std::mutex mutex_;
  int references_ = 1;
  bool retained_;
  bool released_ = false;
  int pushes_ = 0;
  std::uint64_t pushing_thread_ = 0;
  std::weak_ptr<void> hold_;
  std::shared_ptr<void> hold_while_pushed_;
  std::uint64_t last_resource_ = 0;
  std::map<std::uint64_t, Resource> resources_;
  std::array<std::shared_ptr<void>, static_cast<std::size_t>(Attachment::count)> attachments_;
};

// Keeps a context alive, and releases one resource in it from whichever thread drops this.
class Ownership {
 public:
  Ownership(std::shared_ptr<Context> context, Resource resource);
  Ownership(Ownership&&) noexcept = default;
  Ownership& operator=(Ownership&&) = delete;
  ~Ownership();

  const std::shared_ptr<Context>& context() const { return context_; }
  bool spares_captures() const { return spares_captures_; }
  // Releases the resource, even during a capture.
  void release_now();

 private:
  std::shared_ptr<Context> context_;
  std::uint64_t key_;
  bool spares_captures_;
};

}  // namespace cudrive::core
