#pragma once

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace stampede {

// Asks again and again, for up to 30 s, until `holds` does.
[[nodiscard]] bool Eventually(absl::FunctionRef<bool()> holds);

// The real stampede-server, as a child of a test, on loopback ports that the kernel picks.
// Destruction kills it and removes its files. Thread-compatible.
class ServerProcess {
 public:
  struct Options {
    // The key folder: file name to content.
    std::map<std::string, std::string> key_files;
    // Further flags. `--listen`, `--http-listen` and `--engine` (cpu) replace the defaults.
    // "{dir}" in a flag stands for folder().
    std::vector<std::string> flags;
    // Further files, such as certificates: path under folder() to content.
    std::map<std::string, std::string> files;
    // Relative to a test's working directory, the root of its runfiles.
    std::string binary = "server/stampede-server";
    // Descriptors for standard output and standard error. By default both go to Log().
    std::optional<int> output, errors;
    std::vector<std::string> environment;  // Further variables, as NAME=VALUE.
  };

  struct Exit {
    int code = 0;
    std::string log;
  };

  // Returns as soon as the process exists.
  static absl::StatusOr<std::unique_ptr<ServerProcess>> Launch(const Options& options);

  // For a server that should end by itself, as with --check. Kills one that starts serving.
  static Exit Run(const Options& options);

  // Returns once the server has logged "Serving gRPC on ADDRESS and HTTP on ADDRESS". If it exits
  // first, FAILED_PRECONDITION with "exit code N" and its output in the message.
  static absl::StatusOr<std::unique_ptr<ServerProcess>> Start(const Options& options);

  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;
  ~ServerProcess();

  const std::string& grpc_address() const { return grpc_address_; }
  const std::string& http_address() const { return http_address_; }
  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path key_folder() const { return folder_ / "keys"; }
  pid_t pid() const { return pid_; }

  // Standard output and standard error so far.
  std::string Log() const;

  // Whether the log eventually holds `text` at least `times` times.
  [[nodiscard]] bool AwaitLog(std::string_view text, int times = 1) const;

  // Creates or replaces a file under folder(), such as "keys/jwt.pem", in one step.
  void Write(const std::filesystem::path& path, std::string_view content) const;

  // Does not wait.
  void Signal(int signal) const { kill(pid_, signal); }

  // The second half of Start.
  absl::Status AwaitAddresses();

  // Sends the signal and waits. Returns the exit code, or 128 plus the signal that ended it.
  int Stop(int signal = SIGTERM);
  // The same, for a server that ends by itself.
  int AwaitExit();

 private:
  explicit ServerProcess(std::filesystem::path folder);

  absl::Status Spawn(const Options& options);
  // Sets `exit_code_` if the child has ended. `options` are waitpid's.
  void Reap(int options);

  const std::filesystem::path folder_;
  pid_t pid_ = 0;
  std::optional<int> exit_code_;
  std::string grpc_address_;
  std::string http_address_;
};

}  // namespace stampede
