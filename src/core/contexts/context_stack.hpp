// Which context is current. The driver says so; there is no second stack to disagree with it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/contexts/context.hpp"

namespace cudrive::core {

// Makes a private context, and pushes it.
std::shared_ptr<Context> create_context(CUdevice device, unsigned flags);
std::shared_ptr<Context> retain_primary_context(CUdevice device);
void detach_context(Context& context);

void push_context(Context& context);
void pop_context();
// Pops `context`, which must be current unless it has been detached.
void leave_context(Context& context);

// Null if no living context is current. Another library's context is adopted, but not owned.
std::shared_ptr<Context> current_context();
std::vector<std::shared_ptr<Context>> living_contexts();

// The current context, in use for the length of the driver call named `call`.
class Current {
 public:
  explicit Current(const char* call);
  Context* operator->() const { return context_.get(); }
  const std::shared_ptr<Context>& shared() const { return context_; }

 private:
  std::shared_ptr<Context> context_;
  Context::Use use_;
};

// Why `what`, which belongs to `owner`, cannot be used in this thread; empty if it can.
std::string explain_wrong_context(const Context& owner, const std::string& what);

// Makes a context current for a scope, and holds off its end as Context::Use does.
class Pushed {
 public:
  explicit Pushed(Context& context, const char* what = "The context");
  ~Pushed();
  Pushed(const Pushed&) = delete;
  Pushed& operator=(const Pushed&) = delete;

 private:
  const Context::Use use_;
  const bool switches_;
};

}  // namespace cudrive::core
