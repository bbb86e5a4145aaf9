#include "core/contexts/context_stack.hpp"

#include <algorithm>

#include "core/contexts/timeline.hpp"
#include "driver/gate.hpp"
#include "driver/platform.hpp"

namespace cudrive::core {
namespace {

// The newest Context for each handle: the driver reuses handles.
struct Registry {
  std::mutex mutex;
  std::map<CUcontext, std::weak_ptr<Context>> contexts;
};

std::shared_ptr<Context> find(CUcontext handle) {
  Registry& registry = process::leaked<Registry>();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.contexts.find(handle);
  return found == registry.contexts.end() ? nullptr : found->second.lock();
}

bool stands_for(const std::shared_ptr<Context>& context, std::uint64_t id) {
  return context && !context->dead() && context->id() == id;
}

// Returns the living Context for this driver context, and whether it is new.
std::pair<std::shared_ptr<Context>, bool> enrol(CUcontext handle, CUdevice device,
                                                Context::Origin origin) {
  unsigned long long id = 0;
  driver::call(cu::ctxGetId, handle, &id);
  Registry& registry = process::leaked<Registry>();
  std::shared_ptr<Context> known;  // Dropped after the lock: its destructor calls the driver.
  const std::lock_guard lock(registry.mutex);
  std::erase_if(registry.contexts, [](const auto& entry) { return entry.second.expired(); });
  known = registry.contexts[handle].lock();
  if (stands_for(known, id)) return {known, false};
  auto context = std::make_shared<Context>(handle, id, device, origin);
  context->default_timeline =
      std::make_shared<Timeline>(*context, nullptr, Timeline::Kind::default_stream);
  registry.contexts[handle] = context;
  // Each has a default stream of its own.
  if (registry.contexts.size() > 1) orders_streams = true;
  return {context, true};
}

CUcontext top_of_stack() {
  CUcontext handle = nullptr;
  const CUresult status = driver::attempt(cu::ctxGetCurrent, &handle);
  if (status == CUDA_ERROR_NOT_INITIALIZED) return nullptr;
  if (status != CUDA_SUCCESS) driver::throw_failure(cu::ctxGetCurrent.index, status);
  return handle;
}

std::shared_ptr<Context> resolve(CUcontext handle) {
  if (!handle) return nullptr;
  std::shared_ptr<Context> known = find(handle);
  if (known && !known->dead() && known->origin() != Context::Origin::foreign) return known;

  unsigned long long id = 0;
  const CUresult status = driver::attempt(cu::ctxGetId, handle, &id);
  if (is_sticky(status)) driver::throw_failure(cu::ctxGetId.index, status);
  if (status != CUDA_SUCCESS) return nullptr;
  if (stands_for(known, id)) return known;
  if (known && known->id() == id && known->origin() == Context::Origin::created) return nullptr;
  if (!driver::is_initialized()) driver::initialize(0);
  return enrol(handle, driver::query(cu::ctxGetDevice), Context::Origin::foreign).first;
}

void pop_top() {
  if (const auto popped = find(driver::query(cu::ctxPopCurrent))) popped->count_pop();
}

// A context that was detached while it lay deeper in the stack must not become current.
void pop_dead_contexts() {
  for (CUcontext top = top_of_stack(); top && !resolve(top); top = top_of_stack()) pop_top();
}

std::string explain_no_context() {
  for (const auto& context : living_contexts()) {
    const std::uint64_t thread = context->pushing_thread();
    if (thread == 0 || thread == platform::thread_id()) continue;
    return concat("No context is current in this thread. Each thread has its own stack: ",
                  context->describe(), " was pushed in thread ", thread,
                  ". To share it, enter `with context:` here; after `import cudrive.autoinit` "
                  "that is `with cudrive.autoinit.context:`.");
  }
  return "No context is current in this thread. Import cudrive.autoinit (the import makes one, "
         "though it looks unused), or enter `with device.retain_primary_context():`.";
}

std::shared_ptr<Context> require_context(const char* call) {
  if (process::forked) driver::refuse_call({call, call, 0, {}, {}});
  const CUcontext handle = top_of_stack();
  if (auto context = resolve(handle)) return context;
  if (handle) throw Error(call, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  throw Error(call, CUDA_ERROR_INVALID_CONTEXT, explain_no_context());
}

}  // namespace

std::shared_ptr<Context> create_context(CUdevice device, unsigned flags) {
  const CUcontext handle = driver::query(cu::ctxCreate, flags, device);
  auto context = enrol(handle, device, Context::Origin::created).first;
  context->count_push();
  return context;
}

std::shared_ptr<Context> retain_primary_context(CUdevice device) {
  const CUcontext handle = driver::query(cu::devicePrimaryCtxRetain, device);
  for (;;) {
    const auto [context, is_new] = enrol(handle, device, Context::Origin::primary);
    if (is_new || context->attach_retained()) return context;
  }
}

void detach_context(Context& context) {
  if (process::forked) return;
  const bool was_current = top_of_stack() == context.handle();
  if (!context.detach()) return;
  struct Finish {
    Context& context;
    ~Finish() { context.finish(); }
  } const finish{context};
  if (!was_current) return;
  // Pushes beyond cudrive's own are another library's, which still uses the primary context.
  while (context.pushing_thread() != 0 && top_of_stack() == context.handle()) pop_top();
  pop_dead_contexts();
}

void push_context(Context& context) {
  const Context::Use use(context, "The context");
  driver::call(cu::ctxPushCurrent, context.handle());
  context.count_push();
}

void pop_context() {
  if (!top_of_stack()) {
    throw Error("cuCtxPopCurrent", CUDA_ERROR_INVALID_CONTEXT,
                "No context is current in this thread, so there is none to pop.");
  }
  pop_top();
  pop_dead_contexts();
}

void leave_context(Context& context) {
  if (process::forked) return;
  if (top_of_stack() == context.handle()) return pop_context();
  if (context.dead()) return;
  throw Error(ErrorKind::logic, concat("The `with` block of ", context.describe(),
                                       " ended, but it is no longer current: a push() or pop() "
                                       "inside the block has no partner."));
}

std::shared_ptr<Context> current_context() { return resolve(top_of_stack()); }

std::vector<std::shared_ptr<Context>> living_contexts() {
  std::vector<std::shared_ptr<Context>> contexts;
  {
    Registry& registry = process::leaked<Registry>();
    const std::lock_guard lock(registry.mutex);
    for (const auto& entry : registry.contexts) contexts.push_back(entry.second.lock());
  }
  std::erase_if(contexts, [](const auto& context) { return !context || context->dead(); });
  return contexts;
}

Current::Current(const char* call)
    : context_(require_context(call)), use_(*context_, "The context") {}

std::string explain_wrong_context(const Context& owner, const std::string& what) {
  const std::shared_ptr<Context> current = current_context();
  if (current.get() == &owner) return {};
  if (!current) return explain_no_context();
  return concat(what, " belongs to another context: ", owner.describe(), ". The current one is ",
                current->describe(), ". Use it inside `with` its own context, or make it anew.");
}

Pushed::Pushed(Context& context, const char* what)
    : use_(context, what), switches_(top_of_stack() != context.handle()) {
  if (switches_) driver::call(cu::ctxPushCurrent, context.handle());
}

Pushed::~Pushed() {
  CUcontext popped = nullptr;
  if (switches_) driver::attempt(cu::ctxPopCurrent, &popped);
}

}  // namespace cudrive::core
