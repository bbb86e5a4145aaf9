#include "core/contexts/shutdown.hpp"

#include "core/contexts/context_stack.hpp"
#include "core/contexts/postponed.hpp"
#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

void drain(Context& context) {
  try {
    const Pushed pushed(context, "The context");
    const CUresult status = driver::attempt(cu::ctxSynchronize);
    if (is_sticky(status)) remember_fault(status);
  } catch (const Error&) {
    // The context has gone, or its owner destroyed it: there is nothing to wait for.
  }
}

}  // namespace

void shut_down() {
  if (!process::forked) {
    for (const auto& context : living_contexts()) {
      if (context->runs_kernels && !any_capturing()) drain(*context);
      if constexpr (trace::detailed) {
        for (const std::string& line : context->describe_resources()) {
          if (!trace::enabled()) break;
          trace::record("#", {{"alive", line, " alive at exit: "},
                              {"context", context->describe(), ", in "}});
        }
      }
    }
    if (const auto fault = unreported_fault()) {
      process::interpreter.warn(concat("at exit, ", Error("cuCtxSynchronize", *fault).what()));
    }
  }
  process::exiting = true;
}

}  // namespace cudrive::core
