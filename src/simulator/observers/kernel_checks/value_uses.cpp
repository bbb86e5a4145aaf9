#include "simulator/observers/kernel_checks/value_uses.hpp"

#include <algorithm>
#include <utility>

#include "simulator/program/windows.hpp"

namespace cudrive::sim::checks {

using namespace engine;

namespace {

using Statements = std::span<const Statement>;

bool is_same_operand(Operand a, Operand b) { return a.bank == b.bank && a.row == b.row; }

bool writes(const Statement& statement, Operand operand) {
  return std::ranges::any_of(statement.uses, [&](const Use& use) {
    return use.role == Use::result && is_same_operand(use.operand, operand);
  });
}

const Address& address_in(const Program& program, const Statement& statement) {
  return program.code[statement.end - 1].address;
}

// A parameter, a local variable, or a shared one that is the same for every thread.
bool is_scalar(const Address& address, Statements routine) {
  if (address.window != kSharedWindow) return address.window == kLocalWindow;
  return std::ranges::all_of(routine, [&](const Statement& statement) {
    return !writes(statement, address.base) ||
           (statement.opcode() == "mov" && statement.uses.back().operand.bank == kConstants);
  });
}

// The compiler may peel a loop's first read off it, so any read of the same address counts.
bool is_read_in_a_loop(const Program& program, const Address& address, Statements routine) {
  const auto uses_it = [&](const Statement& statement, std::string_view opcode) {
    if (statement.opcode() != opcode) return false;
    const Address& other = address_in(program, statement);
    return is_same_operand(other.base, address.base) && other.offset == address.offset;
  };
  for (auto last = routine.begin(); last != routine.end(); ++last) {
    const s32 jump = last->opcode() == "bra" ? program.code[last->end - 1].jump : 0;
    if (jump >= 0) continue;
    const u32 target = last->end - 1 - static_cast<u32>(-jump);
    const Statements loop(std::ranges::lower_bound(routine, target, {}, &Statement::start), last);
    if (std::ranges::any_of(loop, [&](const Statement& s) { return uses_it(s, "ld"); }) &&
        std::ranges::none_of(loop, [&](const Statement& s) {
          return writes(s, address.base) || uses_it(s, "st");
        })) {
      return true;
    }
  }
  return false;
}

}  // namespace

// PTX assigns most registers once, so the order of the statements is ignored.
ValueUses find_uses(const Program& program, const Instruction* read) {
  const Statement& origin = program.statement_of(read);
  const Statements routine =
      std::ranges::equal_range(program.statements, origin.routine, {}, &Statement::routine);
  std::vector<bool> derived(program.routines[origin.routine].registers);
  bool grew = false;
  const auto derive = [&](const Statement& statement) {
    for (const Use& use : statement.uses) {
      if (use.role != Use::result || is_same_operand(use.operand, kDiscardRegister) ||
          derived[use.operand.row])
        continue;
      derived[use.operand.row] = grew = true;
    }
  };
  ValueUses uses;
  for (derive(origin); std::exchange(grew, false);) {
    for (const Statement& statement : routine) {
      for (const Use& use : statement.uses) {
        if (use.operand.bank != kRegisters || !derived[use.operand.row]) continue;
        if (use.role == Use::guard) uses.is_tested = true;
        if (use.role != Use::input) continue;
        derive(statement);
        if (statement.opcode() == "st" && !uses.is_tested) {
          uses.is_tested = is_scalar(address_in(program, statement), routine);
        }
        if (use.position == 2 && statement.mentions(".cas.")) uses.is_confirmed = true;
      }
    }
  }
  uses.is_polled = uses.is_tested && is_read_in_a_loop(program, read->address, routine);
  return uses;
}

}  // namespace cudrive::sim::checks
