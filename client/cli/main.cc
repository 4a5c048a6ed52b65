// The `stampede` command's flags.

#include <CLI/CLI.hpp>
#include <iostream>
#include <map>
#include <string>
#include <tuple>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/core_dumps.h"
#include "client/agent/agent.h"
#include "client/cli/commands.h"
#include "client/cli/flag_types.h"
#include "client/errors.h"
#include "keystore/folder/unwrapper.h"
#include "proto/transport.h"
#include "proto/version.h"
#include "proto/wire_limits.h"

namespace stampede {
namespace {

constexpr int kFailureExitCode = 1;
constexpr int kUsageExitCode = 2;

void AddCredentialFlags(CLI::App& command, ConnectionOptions& options) {
  command.add_flag("--tls", options.tls, "Use TLS, which each --tls-... flag implies");
  AddNonEmpty(command, "--tls-ca", options.tls_ca, "FILE",
              "The server's CA; the system's by default");
  CLI::Option* certificate =
      AddNonEmpty(command, "--tls-cert", options.tls_cert, "FILE", "This caller's certificate");
  CLI::Option* key = AddNonEmpty(command, "--tls-key", options.tls_key, "FILE", "Its private key");
  certificate->needs(key);
  key->needs(certificate);
  AddNonEmpty(command, "--tls-server-name", options.tls_server_name, "NAME",
              "The name in the server's certificate, if not that in --server");
  AddNonEmpty(command, "--token-file", options.token_file, "FILE",
              "A bearer token, followed as it rotates; $STAMPEDE_TOKEN by default");
  command.add_flag("--insecure", options.insecure, "Allow plaintext to another machine");
}

CLI::App& AddConnectingCommand(CLI::App& app, const std::string& name, const std::string& help,
                               ConnectionOptions& options) {
  CLI::App& command = *app.add_subcommand(name, help);
  command
      .add_option("--server", options.server,
                  "unix:PATH, or HOST:PORT of each replica, with commas")
      ->type_name("ADDRESS")
      ->capture_default_str();
  AddDuration(command, "--timeout", options.timeout, absl::Milliseconds(1), "Each call's deadline");
  AddCredentialFlags(command, options);
  return command;
}

void AddUnwrapCommand(CLI::App& command) {
  AddParsed(command, "--unwrap-command",
            "Turns a wrapped passphrase on its input into the passphrase",
            "a program and its arguments, with paired quotation marks",
            [](const std::string& text) { return Unwrapper::OfProcess().Configure(text); })
      ->type_name("COMMAND")
      ->envname("STAMPEDE_UNWRAP_COMMAND");
}

void AddStepFlags(CLI::App& command, StepOptions& options) {
  AddKeyName(command, options.name, "The key's name")->required();
  AddParsed(command, "VERSION", "The version's number", "a version, such as 2",
            [&options](const std::string& text) {
              return (options.version = ParseVersion(text).value_or(0)) != 0;
            })
      ->type_name("")
      ->required();
  AddNonEmpty(command, "--keys", options.folder, "DIR", "The key folder")->required();
  AddUnwrapCommand(command);
}

void AddNewVersionFlags(CLI::App& command, NewVersionOptions& options) {
  AddKeyName(command, options.name, "The key's name")->required();
  command.add_option("--keys", options.folder, "The key folder, which is created if need be")
      ->type_name("DIR")
      ->required();
  AddChoice(command, "--purpose", options.purpose, kAllPurposes, PurposeName, "What the key is for")
      ->default_str(PurposeName(Purpose::kSign));
  command.add_flag("--callers-ready", options.callers_ready,
                   "All who decrypt or blind-sign with the key name its version");
  AddNonEmpty(command, "--wrapped-passphrase-file", options.wrapped_passphrase_file, "FILE",
              "Encrypt a new key under this passphrase, and name it in the policy");
  AddUnwrapCommand(command);
}

void AddKeygenFlags(CLI::App& command, KeygenOptions& options) {
  AddNewVersionFlags(command, options);
  AddNumber(command, "--bits", options.bits, 2048, 8192, "The modulus's length")
      ->default_str(absl::StrCat(KeygenOptions::kDefaultBits));
  AddNumber(command, "--primes", options.primes, 2, 5,
            "More than 2 sign faster, but FIPS 186 and some HSMs do not allow them")
      ->default_str("2");
  AddChoice(
      command, "--salt-length", options.salt_length, std::array<size_t, 2>{48, 0},
      [](size_t length) { return absl::StrCat(length); },
      "For blind_sign: 48 for RFC 9474's PSS variants, the default, or 0 for PSSZERO");
}

void AddImportFlags(CLI::App& command, ImportOptions& options) {
  AddNewVersionFlags(command, options);
  AddInput(command, options.input, "The private key");
  AddNonEmpty(command, "--passphrase-file", options.passphrase_file, "FILE",
              "Holds the passphrase that opens it");
}

void AddTokenFlags(CLI::App& command, TokenOptions& options) {
  command.add_option("FILE", options.file, "The token's file, which gets mode 0600")
      ->type_name("")
      ->required();
  command.add_flag("--existing", options.existing, "Only hash the token that is in FILE already");
}

void AddAuditFlags(CLI::App& command, AuditOptions& options) {
  using enum AuditOptions::Period;
  command
      .add_option("FILE", options.files, "The log's files, oldest first; standard input by default")
      ->type_name("");
  const auto name = [](AuditOptions::Period period) {
    return std::map<AuditOptions::Period, const char*>{
        {kHour, "hour"}, {kDay, "day"}, {kMonth, "month"}, {kAll, "all"}}
        .at(period);
  };
  AddChoice(command, "--period", options.period, std::array{kHour, kDay, kMonth, kAll}, name,
            "What to sum by, in UTC")
      ->default_str("all");
  command.add_flag("--partial", options.partial, "The log may begin after a server's start");
  CLI::Option* csv = command.add_flag_callback(
      "--csv", [&options] { options.format = AuditOptions::Format::kCsv; },
      "Print CSV instead of a table");
  command
      .add_flag_callback(
          "--json", [&options] { options.format = AuditOptions::Format::kJson; },
          "Print JSON instead of a table")
      ->excludes(csv);
}

void AddKeysFlags(CLI::App& command, KeysOptions& options) {
  using enum KeysOptions::Format;
  CLI::Option* name = AddKeyName(command, options.name, "The key to show; all by default");
  const auto add_format = [&](const char* flag, KeysOptions::Format format, const char* help) {
    return command.add_flag_callback(flag, [&options, format] { options.format = format; }, help);
  };
  CLI::Option* json = add_format("--json", kJson, "Print JSON instead of a table");
  CLI::Option* pem = add_format("--pem", kPem, "Print one version's public key as PEM");
  CLI::Option* jwk = add_format("--jwk", kJwk, "Print one version's public key as a JWK");
  pem->needs(name)->excludes(json);
  jwk->needs(name)->excludes(json, pem);
  AddNonEmpty(command, "--keys", options.folder, "DIR", "List this key folder, and ask no server")
      ->excludes("--server");
  AddUnwrapCommand(command);
  AddKeyVersion(command, options.key_version);
}

void AddSignatureScheme(CLI::App& command, SignOptions& options, CLI::Option* input,
                        const std::string& unset_salt) {
  AddHex(command, "--digest", options.digest, "A digest, instead of a file")->excludes(input);
  AddChoice(command, "--padding", options.padding, std::array{Padding::kPkcs1v15, Padding::kPss},
            PaddingName, "The signature scheme")
      ->default_str(PaddingName(options.padding));
  AddChoice(command, "--hash", options.hash, kAllHashes, HashName, "The message's hash")
      ->default_str(HashName(options.hash));
  AddNumber(command, "--salt-length", options.salt_length, 0, 1024,
            "PSS's salt in bytes; " + unset_salt + " by default");
}

void AddSignFlags(CLI::App& command, SignOptions& options) {
  AddKeyName(command, options.key, "The signing key")->required();
  CLI::Option* input =
      AddFiles(command, options.input, "What to sign", options.output, "The signature's file");
  AddKeyVersion(command, options.key_version);
  AddSignatureScheme(command, options, input, "the hash's length");
}

void AddVerifyFlags(CLI::App& command, VerifyOptions& options) {
  AddKeyName(command, options.key, "The signing key")->required();
  CLI::Option* input = AddInput(command, options.input, "What was signed");
  AddNonEmpty(command, "--signature", options.signature, "FILE", "The raw signature")->required();
  AddKeyVersion(command, options.key_version, "any that is enabled");
  AddSignatureScheme(command, options, input, "any length");
}

void AddEncryptionFlags(CLI::App& command, EncryptionOptions& options,
                        const std::string& input_help, const std::string& output_help) {
  AddKeyName(command, options.key, "The decryption key")->required();
  AddFiles(command, options.input, input_help, options.output, output_help);
  AddKeyVersion(command, options.key_version);
  AddChoice(command, "--padding", options.padding, std::array{Padding::kOaep, Padding::kPkcs1v15},
            PaddingName, "The encryption scheme")
      ->default_str(PaddingName(options.padding));
  AddChoice(command, "--hash", options.hash, kAllHashes, HashName,
            "OAEP's hash; sha256 by default");
  AddChoice(command, "--mgf1-hash", options.mgf1_hash, kAllHashes, HashName,
            "OAEP's mask hash; the same as --hash by default");
  CLI::Option* label = command.add_option("--label", options.label, "OAEP's label, as text");
  AddHex(command, "--label-hex", options.label, "OAEP's label, in hexadecimal")->excludes(label);
}

void AddBlindSignFlags(CLI::App& command, BlindSignOptions& options) {
  AddKeyName(command, options.key, "The blind-signing key")->required();
  AddFiles(command, options.input, "The raw blinded message", options.output,
           "The blind signature's file");
  AddKeyVersion(command, options.key_version);
}

void AddCertifyFlags(CLI::App& command, CertifyOptions& options) {
  AddKeyName(command, options.key, "The key")->required();
  AddKeyVersion(command, options.key_version);
  command.add_option("-o,--output", options.output, "The PEM's file; standard output by default")
      ->type_name("FILE");
  command.add_option("--subject", options.subject,
                     "Such as /O=Example/CN=signer; /CN=NAME by default");
  AddNonEmpty(command, "--names", options.names, "LIST",
              "Alternative names, such as DNS:example.org,IP:10.0.0.1");
  command.add_flag("--ca", options.is_authority, "For a key that signs certificates and CRLs");
}

void AddAgentFlags(CLI::App& command, AgentOptions& options) {
  AddNonEmpty(command, "--listen", options.listen, "unix:PATH", "The socket, for PKCS#11 and gRPC")
      ->default_str(options.listen);
  AddNonEmpty(command, "--group", options.group, "GROUP", "Whose members may connect too");
  AddNonEmpty(command, "--http-listen", options.http_listen, "HOST:PORT",
              "For /metrics, /healthz and /readyz");
  AddNonEmpty(command, "--kubernetes-key", options.kubernetes_key, "NAME",
              "Sign kube-apiserver's service-account tokens with this key")
      ->check(KeyNameFault);
}

void AddLoadFlags(CLI::App& command, LoadOptions& options) {
  AddKeyName(command, options.keys, "Keys to draw from for each item; all that suit by default");
  AddChoice(command, "--operation", options.operation, kAllPurposes, PurposeName,
            "By default sign, or decrypt with --padding oaep");
  AddChoice(command, "--padding", options.padding, kAllPaddings, PaddingName,
            "By default pkcs1v15 to sign and oaep to decrypt");
  AddChoice(command, "--hash", options.hash, kAllHashes, HashName,
            "The padding's hash; sha256 by default");
  AddNumber(command, "--batch", options.batch, 1, kMaxBatchItems,
            "Items in each call; 1 uses the single RPC instead of its batch form")
      ->default_str(absl::StrCat(options.batch));
  AddNumber(command, "--concurrency", options.concurrency, 1, 100'000,
            "Calls in flight, or with --rate the most allowed; by default fits the server's queue");
  const auto parse_rate = [&options](const std::string& text) {
    double& rate = options.rate.emplace();
    return absl::SimpleAtod(text, &rate) && rate >= 1 && rate <= 1e9;
  };
  AddParsed(command, "--rate", "Offer this many items a second, whether or not the server keeps up",
            "a number from 1 to 1e9", parse_rate)
      ->type_name("N");
  AddNumber(command, "--connections", options.connections, 1, 512, "TCP connections")
      ->default_str(absl::StrCat(options.connections));
  AddDuration(command, "--duration", options.duration, absl::Milliseconds(1), "The measured time");
  AddDuration(command, "--warmup", options.warmup, absl::ZeroDuration(),
              "Load before it, uncounted");
  command.add_flag("--json", options.json, "Print JSON instead of a table");
}

int Main(int argc, char** argv) {
  CLI::App app("Makes keys for a Stampede server, and signs and decrypts through it.", "stampede");
  app.set_version_flag("--version", absl::StrCat("stampede ", kVersion));
  app.require_subcommand(0, 1);

  absl::Status status;
  ConnectionOptions connection;
  KeygenOptions keygen;
  ImportOptions imported;
  KeysOptions keys;
  SignOptions sign;
  VerifyOptions verify;
  EncryptionOptions encryption;
  BlindSignOptions blind_sign;
  CertifyOptions certify;
  AgentOptions agent;
  LoadOptions load;
  TokenOptions token;
  AuditOptions audit;
  StepOptions step;
  const auto add = [&](const char* name, const char* help, auto run, auto& options) -> CLI::App& {
    return *AddConnectingCommand(app, name, help, connection).callback([&, run] {
      status = WithClient(connection, [&](Client& client) { return run(client, options); });
    });
  };
  AddKeygenFlags(
      *app.add_subcommand("keygen", "Write a new key, or a key's next version, into a key folder")
           ->callback([&] { status = RunKeygen(keygen); }),
      keygen);
  AddImportFlags(*app.add_subcommand("import", "Add a key that you have, as keygen adds a new one")
                      ->callback([&] { status = RunImport(imported); }),
                 imported);
  AddTokenFlags(*app.add_subcommand("token", "Write a new bearer token, and print its token_sha256")
                     ->callback([&] { status = RunToken(token); }),
                token);
  AddAuditFlags(
      *app.add_subcommand("audit", "Check an audit log for gaps and edits, and sum its usage")
           ->callback([&] { status = RunAudit(audit); }),
      audit);
  for (const auto& [name, which, help] :
       {std::tuple{"promote", VersionStep::kPromote, "Make a version the primary"},
        {"retire", VersionStep::kRetire,
         "Stop a version from signing, and keep its signatures valid"},
        {"disable", VersionStep::kDisable, "Revoke a version"},
        {"enable", VersionStep::kEnable, "Undo a version's disabling, or else its retirement"}}) {
    AddStepFlags(*app.add_subcommand(name, help)->callback([&, which] {
      step.step = which;
      status = RunStep(step);
    }),
                 step);
  }
  AddKeysFlags(*AddConnectingCommand(app, "keys", "List a server's or a folder's keys, or show one",
                                     connection)
                    .callback([&] {
                      const auto ask = [&](Client& client) { return RunKeys(client, keys); };
                      status =
                          keys.folder.empty() ? WithClient(connection, ask) : RunKeysInFolder(keys);
                    }),
               keys);
  AddSignFlags(add("sign", "Sign a file of any size", RunSign, sign), sign);
  AddVerifyFlags(add("verify", "Check a file's signature", RunVerify, verify), verify);
  AddEncryptionFlags(add("encrypt", "Encrypt one short plaintext", RunEncrypt, encryption),
                     encryption, "The plaintext", "The ciphertext's file");
  AddEncryptionFlags(add("decrypt", "Decrypt one RSA ciphertext", RunDecrypt, encryption),
                     encryption, "The raw ciphertext",
                     "The plaintext's file, which gets mode 0600");
  AddBlindSignFlags(
      add("blind-sign", "Sign one blinded message (RFC 9474)", RunBlindSign, blind_sign),
      blind_sign);
  AddCertifyFlags(add("csr", "Make a request for a key's certificate", RunCsr, certify), certify);
  CLI::App& cert = add("cert", "Make a self-signed certificate for a key", RunCert, certify);
  AddCertifyFlags(cert, certify);
  AddNumber(cert, "--days", certify.days, 1, 36500, "How long it is valid")
      ->default_str(absl::StrCat(certify.days));
  AddAgentFlags(*AddConnectingCommand(
                     app, "agent", "Serve this machine's programs, by PKCS#11 and gRPC", connection)
                     .callback([&] { status = RunAgent(connection, agent); }),
                agent);
  AddLoadFlags(add("load", "Measure the server's rate and latency", RunLoad, load), load);

  try {
    app.parse(argc, argv);  // Runs the subcommand.
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    std::cerr << "stampede: " << Printable(error.what()) << " (see --help)\n";
    return kUsageExitCode;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kUsageExitCode;
  }
  if (status.ok()) return 0;
  const std::string id = ErrorRequestId(status);
  // The reason stays last, where scripts look for it.
  std::cerr << "stampede: " << (id.empty() ? "" : "request " + Printable(id) + ": ")
            << Printable(status.message()) << "\n";
  return kFailureExitCode;
}

}  // namespace
}  // namespace stampede

int main(int argc, char** argv) {
  stampede::ForbidCoreDumps();
  stampede::PreferGrpcPollers();
  // gRPC's log would repeat, less clearly, the failures that calls return.
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverity::kFatal);
  return stampede::Main(argc, argv);
}
