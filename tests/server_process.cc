#include "tests/server_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <regex>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"

namespace stampede {
namespace {

constexpr absl::Duration kStartTimeout = absl::Seconds(120);
constexpr absl::Duration kPatience = absl::Seconds(30);

// Ends in a null.
std::vector<char*> Pointers(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

}  // namespace

bool Eventually(absl::FunctionRef<bool()> holds) {
  for (const absl::Time deadline = absl::Now() + kPatience; absl::Now() < deadline;) {
    if (holds()) return true;
    absl::SleepFor(absl::Milliseconds(5));
  }
  return false;
}

absl::StatusOr<std::unique_ptr<ServerProcess>> ServerProcess::Launch(const Options& options) {
  std::string folder = std::filesystem::temp_directory_path() / "stampede-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return absl::ErrnoToStatus(errno, folder);
  std::unique_ptr<ServerProcess> server(new ServerProcess(folder));

  std::filesystem::create_directory(server->key_folder());
  for (const auto& [name, content] : options.key_files) server->Write("keys/" + name, content);
  for (const auto& [path, content] : options.files) server->Write(path, content);
  if (absl::Status status = server->Spawn(options); !status.ok()) return status;
  return server;
}

absl::StatusOr<std::unique_ptr<ServerProcess>> ServerProcess::Start(const Options& options) {
  absl::StatusOr<std::unique_ptr<ServerProcess>> server = Launch(options);
  if (!server.ok()) return server;
  if (absl::Status status = (*server)->AwaitAddresses(); !status.ok()) return status;
  return server;
}

ServerProcess::Exit ServerProcess::Run(const Options& options) {
  const absl::StatusOr<std::unique_ptr<ServerProcess>> server = Launch(options);
  CHECK_OK(server);
  (*server)->AwaitAddresses().IgnoreError();
  return {.code = (*server)->Stop(SIGKILL), .log = (*server)->Log()};
}

ServerProcess::ServerProcess(std::filesystem::path folder) : folder_(std::move(folder)) {}

ServerProcess::~ServerProcess() {
  if (pid_ != 0) Stop(SIGKILL);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string ServerProcess::Log() const {
  std::ifstream file(folder_ / "log");
  return {std::istreambuf_iterator<char>(file), {}};
}

bool ServerProcess::AwaitLog(std::string_view text, int times) const {
  return Eventually([&] {
    const std::vector<std::string> between = absl::StrSplit(Log(), text);
    return std::ssize(between) > times;
  });
}

void ServerProcess::Write(const std::filesystem::path& path, std::string_view content) const {
  std::filesystem::create_directories((folder_ / path).parent_path());
  std::ofstream(folder_ / "unfinished", std::ios::binary) << content;
  std::filesystem::rename(folder_ / "unfinished", folder_ / path);
}

int ServerProcess::Stop(int signal) {
  if (!exit_code_) kill(pid_, signal);
  return AwaitExit();
}

int ServerProcess::AwaitExit() {
  while (!exit_code_) Reap(0);
  return *exit_code_;
}

absl::Status ServerProcess::Spawn(const Options& options) {
  const std::string& binary = options.binary;
  const std::vector<std::string>& flags = options.flags;
  std::vector<std::string> words = {binary, "--keys", key_folder()};
  for (const auto& [flag, value] : std::map<std::string, std::string>{
           {"--listen", "127.0.0.1:0"}, {"--http-listen", "127.0.0.1:0"}, {"--engine", "cpu"}}) {
    const auto sets_flag = [&](const std::string& word) { return word.starts_with(flag); };
    if (std::ranges::none_of(flags, sets_flag)) words.insert(words.end(), {flag, value});
  }
  for (const std::string& flag : flags) {
    words.push_back(absl::StrReplaceAll(flag, {{"{dir}", folder_.native()}}));
  }
  std::vector<std::string> variables = options.environment;
  for (char** variable = environ; *variable != nullptr; ++variable)
    variables.emplace_back(*variable);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (folder_ / "log").c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  if (options.output) posix_spawn_file_actions_adddup2(&actions, *options.output, STDOUT_FILENO);
  if (options.errors) posix_spawn_file_actions_adddup2(&actions, *options.errors, STDERR_FILENO);
  const int error = posix_spawn(&pid_, binary.c_str(), &actions, nullptr, Pointers(words).data(),
                                Pointers(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  return absl::ErrnoToStatus(error, binary);
}

absl::Status ServerProcess::AwaitAddresses() {
  const std::regex serving("Serving gRPC on (\\S+) and HTTP on (\\S+)\n");
  for (const absl::Time deadline = absl::Now() + kStartTimeout; absl::Now() < deadline;) {
    Reap(WNOHANG);
    const std::string log = Log();
    if (exit_code_) {
      return absl::FailedPreconditionError(
          absl::StrCat("the server ended with exit code ", *exit_code_, ":\n", log));
    }
    if (std::smatch match; std::regex_search(log, match, serving)) {
      grpc_address_ = match[1];
      http_address_ = match[2];
      return absl::OkStatus();
    }
    absl::SleepFor(absl::Milliseconds(5));
  }
  return absl::DeadlineExceededError(absl::StrCat("the server did not start:\n", Log()));
}

void ServerProcess::Reap(int options) {
  int status = 0;
  if (waitpid(pid_, &status, options) != pid_) return;
  exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace stampede
