#include "server/app/flags.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <iostream>
#include <limits>
#include <span>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "base/quoted.h"
#include "keystore/folder/unwrapper.h"
#include "proto/version.h"

namespace stampede {
namespace {

constexpr int kUsageError = 2;

// `Target` is an Address, or an optional one, whose `fallback` is empty.
template <class Target>
void AddAddress(CLI::App& app, const std::string& flag, Target& address,
                const std::string& fallback, const std::string& help) {
  const auto parse = [&address, flag](const std::string& text) {
    const absl::StatusOr<Address> parsed = Address::Parse(text);
    if (!parsed.ok()) throw CLI::ValidationError(flag, std::string(parsed.status().message()));
    address = *parsed;
  };
  if (!fallback.empty()) parse(fallback);
  app.add_option_function<std::string>(flag, parse, help)
      ->type_name("ADDRESS")
      ->default_str(fallback);
}

// `Target` is a Duration, or an optional one.
template <class Target>
CLI::Option* AddDuration(CLI::App& app, const std::string& flag, Target& target,
                         absl::Duration least, absl::Duration most, const std::string& help) {
  const auto parse = [=, &target](const std::string& text) {
    absl::Duration value;
    if (!absl::ParseDuration(text, &value) || value < least || value > most) {
      throw CLI::ValidationError(
          flag,
          absl::StrCat(Quoted(text), " is not a duration from ", absl::FormatDuration(least),
                       " to ", absl::FormatDuration(most), " with its unit, such as 200us or 5s"));
    }
    target = absl::ToChronoNanoseconds(value);
  };
  return app.add_option_function<std::string>(flag, parse, help)->type_name("DURATION");
}

void AddBatching(CLI::App& app, DispatchOptions& dispatch) {
  const CLI::Validator positive = CLI::Range(1, std::numeric_limits<int>::max()).description("");
  app.add_option("--max-batch-size", dispatch.max_batch_size,
                 "The most items in a batch; by default, what fills the engine")
      ->check(positive);
  AddDuration(
      app, "--max-batch-delay", dispatch.max_batch_delay, absl::ZeroDuration(), absl::Hours(1),
      "How long an item waits for others; by default 200us, or 0 on the CPU or an idle GPU");
  app.add_option("--max-queue", dispatch.max_queue,
                 "The waiting items that fill a queue; by default, from the engines' rate")
      ->check(positive);
}

CLI::Option* AddFile(CLI::App& app, const std::string& flag, std::filesystem::path& file,
                     const std::string& help) {
  // An empty name, as from a variable that is not set, must not switch a protection off.
  const auto is_named = [](const std::string& text) {
    return text.empty() ? "the file's name is empty" : "";
  };
  return app.add_option(flag, file, help)->type_name("FILE")->check(is_named);
}

void AddSecurity(CLI::App& app, ConfigurationFiles& files) {
  CLI::Option* certificate =
      AddFile(app, "--tls-cert", files.tls.certificate, "The server's certificate chain, in PEM");
  CLI::Option* key =
      AddFile(app, "--tls-key", files.tls.key, "That certificate's private key, in PEM");
  CLI::Option* client_ca = AddFile(app, "--tls-client-ca", files.tls.client_ca,
                                   "The authorities of clients' certificates, in PEM");
  CLI::Option* access =
      AddFile(app, "--access", files.access,
              "Rules that say who may use which key; without them, this user and root may");
  const auto configure = [](const std::string& command) {
    if (Unwrapper::OfProcess().Configure(command)) return;
    throw CLI::ValidationError("--unwrap-command",
                               "expected a program and its arguments, with paired quotation marks");
  };
  app.add_option_function<std::string>(
         "--unwrap-command", configure,
         "Turns a wrapped passphrase on its input into the passphrase")
      ->type_name("COMMAND");
  certificate->needs(key);
  key->needs(certificate);
  // A handshake does not demand a certificate, so only the rules would keep anyone out.
  client_ca->needs(certificate)->needs(access);
}

void AddVault(CLI::App& app, ServeOptions& options) {
  AddAddress(app, "--vault-listen", options.vault_address, "",
             "Where to serve Vault's Transit API: HOST:PORT or unix:PATH; by default nowhere");
  const auto trim = [](std::string& path) {
    path = absl::StrJoin(absl::StrSplit(path, '/', absl::SkipEmpty()), "/");
    const std::string_view first = std::string_view(path).substr(0, path.find('/'));
    return first.empty() || first == "sys" || first == "auth" ? "name a path outside sys and auth"
                                                              : "";
  };
  app.add_option("--vault-mount", options.vault_mount, "The path of that API under /v1/")
      ->transform(CLI::Validator(trim, ""))
      ->type_name("PATH")
      ->capture_default_str();
}

void AddAudit(CLI::App& app, ServeOptions& options) {
  std::array<char, HOST_NAME_MAX + 1> host = {};
  gethostname(host.data(), host.size() - 1);
  options.replica = host.data();
  app.add_option("--replica", options.replica,
                 "This server's name in the audit log; by default the host's")
      ->type_name("NAME");
  AddDuration(app, "--max-audit-delay", options.max_audit_delay, absl::Seconds(1), absl::Hours(24),
              "How long an audit line may go unwritten before private operations are refused")
      ->default_str("1m");
}

void GuardListening(const ServeOptions& options, const std::string& flag, const Address& address) {
  const bool has_tls = !options.files.tls.certificate.empty();
  const bool has_rules = !options.files.access.empty();
  if (address.IsLocal() || (has_tls && has_rules)) return;
  throw CLI::ValidationError(
      flag, absl::StrCat(address.ToString(), " can be reached from other machines, so it needs ",
                         has_tls ? "" : "--tls-cert with --tls-key",
                         has_tls || has_rules ? "" : ", and ", has_rules ? "" : "--access",
                         "; or use a loopback address or a Unix socket, or pass --insecure"));
}

// The command line, and a flag for each variable such as STAMPEDE_MAX_QUEUE whose flag it lacks.
// CLI11's own support would pass over a bad value in silence. Names the variables in `used`.
std::vector<std::string> WithEnvironment(const CLI::App& app, std::span<const char* const> given,
                                         std::vector<std::string>& used) {
  std::vector<std::string> arguments;
  for (const CLI::Option* option : app.get_options()) {
    if (option == app.get_help_ptr() || option == app.get_version_ptr()) continue;
    const std::string flag = option->get_name();
    const std::string variable =
        "STAMPEDE_" + absl::AsciiStrToUpper(absl::StrReplaceAll(flag.substr(2), {{"-", "_"}}));
    const char* value = std::getenv(variable.c_str());
    const auto sets_flag = [&](std::string_view argument) {
      return argument.substr(0, argument.find('=')) == flag;
    };
    if (value == nullptr || std::ranges::any_of(given, sets_flag)) continue;
    // Taken as unset, it could switch a protection off.
    if (*value == '\0') throw CLI::ValidationError(variable, "is empty; unset it or give a value");
    used.push_back(variable);
    arguments.push_back(absl::StrCat(flag, "=", value));
  }
  arguments.insert(arguments.end(), given.begin(), given.end());
  std::ranges::reverse(arguments);  // As CLI11 takes them.
  return arguments;
}

}  // namespace

std::variant<Flags, int> ParseFlags(int argc, const char* const* argv) {
  Flags flags;
  std::string engine = "auto";
  CLI::App app("Signs and decrypts with RSA over gRPC, in batches, on GPUs.", "stampede-server");
  app.set_version_flag("--version", absl::StrCat("stampede-server ", kVersion));
  app.add_option("--keys", flags.serve.files.key_folders,
                 "A folder of keys and policies; may repeat")
      ->required()
      ->allow_extra_args(false)
      ->type_name("DIR");
  AddAddress(app, "--listen", flags.serve.grpc.address, "127.0.0.1:50051",
             "Where to serve gRPC: HOST:PORT or unix:PATH");
  AddAddress(app, "--http-listen", flags.serve.http_address, "127.0.0.1:9464",
             "Where to serve /metrics, /healthz, /readyz and /jwks/NAME: HOST:PORT");
  app.add_option("--usage-metrics", flags.serve.usage_metrics,
                 "How many keys, and how many identities, /metrics shows by name; by default none")
      ->check(CLI::Range(0, 10'000).description(""))
      ->type_name("N");
  AddVault(app, flags.serve);
  AddSecurity(app, flags.serve.files);
  app.add_flag("--insecure", flags.serve.insecure,
               "Serve other users without access rules, and other machines without those or TLS");
  AddAudit(app, flags.serve);
  app.add_flag("--check", flags.check,
               "Validate the flags and every file that they name, and exit");
  app.add_option("--engine", engine, "What computes; auto is the GPUs, if any, and the CPU")
      ->check(CLI::IsMember({"auto", "gpu", "cpu"}))
      ->capture_default_str();
  app.add_option("--arithmetic", flags.engines.arithmetic,
                 "The GPUs' method, or the CPU's; by default the fastest")
      ->check(CLI::IsMember(ArithmeticNames()));
  app.add_option("--devices", flags.engines.devices,
                 "The GPUs to use, by CUDA's numbers; by default all")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""))
      ->type_name("N,N");
  AddBatching(app, flags.serve.dispatch);
  AddDuration(app, "--drain-delay", flags.serve.drain_delay, absl::ZeroDuration(), absl::Hours(1),
              "How long to go on serving after SIGTERM, while reporting not ready")
      ->default_str("0");
  AddDuration(app, "--max-connection-age", flags.serve.grpc.max_connection_age,
              absl::Milliseconds(100), absl::Hours(24),
              "When a client is asked to reconnect, so that it finds new replicas")
      ->default_str("5m");
  app.add_option("--receive-window", flags.serve.grpc.receive_window_bytes,
                 "How much a connection may send in one round trip; raise it for distant clients")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
      ->check(CLI::Range(64 << 10, 16 << 20).description(""))
      ->type_name("SIZE")
      ->default_str(absl::StrCat(GrpcOptions().receive_window_bytes >> 10, "KiB"));

  app.footer(
      "Each option can also come from the environment: STAMPEDE_MAX_QUEUE for --max-queue, "
      "STAMPEDE_INSECURE=true for --insecure, and so on. The command line wins.");

  std::vector<std::string> variables;
  try {
    app.parse(WithEnvironment(app, std::span(argv, argc).subspan(argc > 0 ? 1 : 0), variables));
    if (const ServeOptions& serve = flags.serve; !serve.insecure) {
      GuardListening(serve, "--listen", serve.grpc.address);
      if (serve.vault_address) GuardListening(serve, "--vault-listen", *serve.vault_address);
    }
    if (engine == "cpu" && !flags.engines.devices.empty()) {
      throw CLI::ValidationError("--devices", "names GPUs, which --engine cpu does not use");
    }
    if (flags.serve.http_address.is_unix()) {
      throw CLI::ValidationError("--http-listen", "takes HOST:PORT, not a Unix socket");
    }
  } catch (const CLI::ParseError& error) {
    if (app.exit(error) == 0) return 0;
    if (!variables.empty()) {
      std::cerr << "From the environment: " << absl::StrJoin(variables, ", ") << "\n";
    }
    return kUsageError;
  }
  if (engine != "auto")
    flags.engines.choice = engine == "gpu" ? EngineChoice::kGpu : EngineChoice::kCpu;
  flags.serve.grpc.old_connection_grace +=
      flags.serve.dispatch.max_batch_delay.value_or(Duration());
  flags.serve.dispatch.trickle_to_cpu = flags.engines.choice == EngineChoice::kAuto;
  return flags;
}

}  // namespace stampede
