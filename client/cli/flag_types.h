#pragma once

#include <CLI/CLI.hpp>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "keystore/file_name.h"

// The kinds of value that flags take. CLI11 is slow to compile, so only main.cc includes this.
namespace stampede {

inline constexpr absl::Duration kMaxDuration = absl::Hours(24 * 7);

// `parse` stores the flag's value, or returns false for text that is not `expected`.
inline CLI::Option* AddParsed(CLI::App& command, const std::string& flag, const std::string& help,
                              const std::string& expected,
                              const std::function<bool(const std::string&)>& parse) {
  const auto store = [=](const std::string& text) {
    if (parse(text)) return;
    throw CLI::ValidationError(flag, absl::StrCat("expected ", expected, ", not '", text, "'"));
  };
  return command.add_option_function<std::string>(flag, store, help);
}

template <class Target, class Choices, class Name>
CLI::Option* AddChoice(CLI::App& command, const std::string& flag, Target& target,
                       const Choices& choices, Name name, const std::string& help) {
  std::map<std::string, typename Choices::value_type> by_name;
  for (const auto choice : choices) by_name[name(choice)] = choice;
  const std::string names =
      absl::StrJoin(choices, "|", [&](std::string* text, auto choice) { *text += name(choice); });
  const auto parse = [&target, by_name](const std::string& text) {
    const auto found = by_name.find(absl::StrReplaceAll(absl::AsciiStrToLower(text), {{"-", "_"}}));
    if (found != by_name.end()) target = found->second;
    return found != by_name.end();
  };
  return AddParsed(command, flag, help, names, parse)->type_name(names);
}

// Decimal only: CLI11's own conversion reads 010 as 8.
template <class Target>
CLI::Option* AddNumber(CLI::App& command, const std::string& flag, Target& target, int least,
                       int most, const std::string& help) {
  const auto parse = [&target, least, most](const std::string& text) {
    int number = 0;
    if (!absl::SimpleAtoi(text, &number) || number < least || number > most) return false;
    target = number;
    return true;
  };
  return AddParsed(command, flag, help, absl::StrCat("a number from ", least, " to ", most), parse)
      ->type_name("N");
}

inline void AddDuration(CLI::App& command, const std::string& flag, absl::Duration& target,
                        absl::Duration least, const std::string& help) {
  const auto parse = [&target, least](const std::string& text) {
    return (absl::ParseDuration(text, &target) || absl::ParseDuration(text + "s", &target)) &&
           target >= least && target <= kMaxDuration;
  };
  const std::string expected =
      absl::StrCat("a time such as 10s, from ", absl::FormatDuration(least), " to ",
                   absl::FormatDuration(kMaxDuration));
  AddParsed(command, flag, help, expected, parse)
      ->type_name("TIME")
      ->default_str(absl::FormatDuration(target));
}

template <class Target>
CLI::Option* AddHex(CLI::App& command, const std::string& flag, Target& target,
                    const std::string& help) {
  const auto parse = [&target](const std::string& text) {
    std::string bytes;
    if (!absl::HexStringToBytes(absl::StripAsciiWhitespace(text), &bytes)) return false;
    target = bytes;
    return true;
  };
  return AddParsed(command, flag, help, "pairs of hexadecimal digits", parse)->type_name("HEX");
}

inline std::string KeyNameFault(const std::string& name) {
  return std::string(CheckKeyName(name).message());
}

template <class Target>
CLI::Option* AddKeyName(CLI::App& command, Target& target, const std::string& help) {
  return command.add_option("NAME", target, help)->check(KeyNameFault)->type_name("");
}

inline void AddKeyVersion(CLI::App& command, uint32_t& target,
                          const std::string& unset = "the primary") {
  command.add_option("--key-version", target, "The key's version; " + unset + " by default")
      ->type_name("N");
}

inline CLI::Option* AddInput(CLI::App& command, std::string& input, const std::string& help) {
  return command.add_option("FILE", input, help + "; standard input by default")->type_name("");
}

inline CLI::Option* AddFiles(CLI::App& command, std::string& input, const std::string& input_help,
                             std::string& output, const std::string& output_help) {
  command.add_option("-o,--output", output, output_help + "; standard output by default")
      ->type_name("FILE");
  return AddInput(command, input, input_help);
}

// An unset shell variable in the value's place must not quietly mean no TLS or no token.
inline CLI::Option* AddNonEmpty(CLI::App& command, const std::string& flag, std::string& target,
                                const std::string& type, const std::string& help) {
  const auto parse = [&target](const std::string& text) { return !(target = text).empty(); };
  return AddParsed(command, flag, help, "a " + type, parse)->type_name(type);
}

}  // namespace stampede
