// Blinding, windowing and the check, as programs for a ring (../arithmetic/ring.h).
//
// They are data rather than calls so that a kernel holds one copy of the ring's multiplication,
// which is thousands of instructions long. A program and its lengths are public.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/arithmetic/ring.h"
#include "engine/lanes/portable.h"
#include "engine/pipeline/key_record.h"

namespace stampede::engine {

// The numbers that a program may load and store. Its kernel says where they are.
enum Source : uint8_t { kInput, kBlinder, kOutput, kInputPlusOne };
enum Result : uint8_t { kRecoveredInput, kReducedSuccessor, kPartial };

class Program {
 public:
  enum Action : uint8_t { kLoad, kConstant, kKeep, kSave, kRestore, kMultiply, kRaise, kStore };
  struct Instruction {
    Action action;
    uint8_t argument;
  };

  constexpr Program& Keep(int entry) { return Add(kKeep, entry); }
  constexpr Program& Save() { return Add(kSave); }
  constexpr Program& Restore() { return Add(kRestore); }
  constexpr Program& Square() { return Add(kMultiply, kSquare); }
  constexpr Program& Times(int entry) { return Add(kMultiply, TimesEntry(entry)); }

  // Raises the number whose powers the table holds. Entry 0 serves any schedule but kQuotient.
  constexpr Program& Power(Exponent exponent) { return Add(kConstant, kOne).Add(kRaise, exponent); }

  // These two overwrite table entry 0.
  constexpr Program& Enter(Source source) { return Add(kLoad, source).Scale(kEnter); }
  constexpr Program& Leave(RingConstant way, Result result) {
    return Scale(way).Add(kStore, result);
  }

  // Fills the table with x, x^3, x^5 and so on.
  constexpr Program& KeepOddPowers(int entries) {
    Keep(0).Square().Keep(entries - 1).Times(0).Keep(1);
    for (int entry = 2; entry < entries; ++entry) Times(entries - 1).Keep(entry);
    return *this;
  }

  // Fills the table with 1, x, x^2 and so on.
  constexpr Program& KeepPowers(int entries) {
    Keep(1);
    for (int entry = 2; entry < entries; ++entry) Times(1).Keep(entry);
    return Add(kConstant, kOne).Keep(0);
  }

  constexpr int size() const { return size_; }
  constexpr Instruction operator[](int i) const { return instructions_[i]; }

 private:
  constexpr Program& Scale(RingConstant constant) {
    return Keep(0).Add(kConstant, constant).Times(0);
  }
  constexpr Program& Add(Action action, int argument = 0) {
    instructions_[size_++] = {action, static_cast<uint8_t>(argument)};
    return *this;
  }

  Instruction instructions_[64] = {};
  int size_ = 0;
};

// c^d / q mod p, for the input c and the product q of the other primes. With a fresh random r,
// t = c * r^(e-1) and c^d = t * (t * r)^(d-1), so the secret exponent only ever meets c * r^e.
constexpr Program BlindedPower(int entries, bool fixed_windows) {
  Program program;
  program.Enter(kInput).Keep(1);
  program.Enter(kBlinder).Keep(0).Power(kBlinding).Times(1).Save();  // t
  program.Times(0);
  if (fixed_windows) {
    program.KeepPowers(entries);
  } else {
    program.Keep(0).Power(kDivisor).KeepOddPowers(entries);  // Of (t * r)^a.
  }
  program.Power(kQuotient);  // (t * r)^(d-1)
  program.Keep(0).Restore().Times(0).Leave(kLeaveWeighted, kPartial);
  return program;
}

// s^e and c + 1 modulo p, for the output s. They must differ by one. Comparing s^e with c itself
// would pass when a zeroed constant makes both zero.
constexpr Program Check() {
  Program program;
  program.Enter(kOutput).Keep(0).Power(kPublic).Leave(kLeave, kRecoveredInput);
  program.Enter(kInputPlusOne).Leave(kLeave, kReducedSuccessor);
  return program;
}

// Runs `program` on a team's rows. `rows` gives each row's share of a key record, its sources
// and its results, and the public lengths of each source and exponent.
template <class Ring, class Rows>
HOST_DEVICE void Run(const Program& program, const typename Ring::Block& block,
                     const typename Ring::Team& team, const Rows& rows) {
  const auto prime_of = [&](int row) -> const auto& { return rows.share(row).prime; };
  Ring ring(block, team, *static_cast<const typename Ring::Tables*>(rows.batch.tables),
            rows.scratch.ring, prime_of);
  struct Schedules {
    const uint8_t* at[Ring::kCodes];
  };
  typename Ring::template PerLane<Schedules> schedules;
  typename Ring::template PerLane<typename Ring::Codes> codes, next_codes;

  Program::Instruction next = program[0];
  ROLLED for (int position = 0; position < program.size(); ++position) {
    const Program::Action action = next.action;
    const uint8_t argument = next.argument;
    next = program[position + 1];
    switch (action) {
      case Program::kLoad:
        ring.Load(
            rows.words(Source{argument}),
            [&](int row) { return rows.source(Source{argument}, row); }, prime_of);
        continue;
      case Program::kConstant:
        ring.LoadConstant(argument, prime_of);
        continue;
      case Program::kKeep:
        ring.Keep(argument);
        continue;
      case Program::kSave:
        ring.Save();
        continue;
      case Program::kRestore:
        ring.Restore();
        continue;
      case Program::kStore:
        ring.Store([&](int row) { return rows.result(Result{argument}, row); }, prime_of);
        continue;
      case Program::kMultiply:
      case Program::kRaise:
        break;
    }

    const bool raise = action == Program::kRaise;
    int step = raise ? rows.steps(Exponent{argument}) - 1 : 0;
    team.Anew().ForEachLane([&](int lane) {
      UNROLL for (int i = 0; i < Ring::kCodes; ++i) {
        const uint8_t* all =
            reinterpret_cast<const uint8_t*>(&rows.share(Ring::RowOfCode(lane, i))) +
            offsetof(typename Rows::Share, schedules);
        schedules[lane].at[i] = all + (raise ? argument * kMaxPublicSteps + step : 0);
        next_codes[lane].at[i] = raise ? *schedules[lane].at[i] : argument;
      }
    });
    ROLLED for (; step >= 0; --step) {
      codes = next_codes;
      // A step ahead, to hide the memory's latency. The last one reads an earlier byte of the
      // record.
      team.ForEachLane([&](int lane) {
        UNROLL for (int i = 0; i < Ring::kCodes; ++i) next_codes[lane].at[i] =
            *--schedules[lane].at[i];
      });
      if constexpr (Ring::kWindowBits != 0) {
        const int squares = raise && argument == kQuotient ? Ring::kWindowBits : 0;
        ROLLED for (int i = 0; i < squares; ++i) ring.Square();
      }
      ring.Multiply(codes);
    }
  }
}

}  // namespace stampede::engine
