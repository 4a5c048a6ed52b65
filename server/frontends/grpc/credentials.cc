#include "server/frontends/grpc/credentials.h"

#include <grpc/credentials.h>
#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <grpcpp/support/server_interceptor.h>

#include <future>
#include <iterator>
#include <semaphore>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"

namespace stampede {
namespace {

using ::grpc::experimental::InterceptionHookPoints;
using ::grpc::experimental::Interceptor;
using ::grpc::experimental::InterceptorBatchMethods;
using ::grpc::experimental::ServerInterceptorFactoryInterface;
using ::grpc::experimental::ServerRpcInfo;

// gRPC asks for the material before every handshake, under a lock of the port's. Its file watcher
// would not do: that reads the files itself, past our checks. Its C++ API has no wrapper for this.
class FetchedCredentials final : public grpc::ServerCredentials {
 public:
  explicit FetchedCredentials(const ServerTls& tls)
      : ServerCredentials(grpc_ssl_server_credentials_create_with_options(
            grpc_ssl_server_credentials_create_options_using_config_fetcher(
                tls.current()->client_authorities.empty()
                    ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                    : GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY,
                Fetch, this))),
        tls_(tls) {}

 private:
  static grpc_ssl_certificate_config_reload_status Fetch(
      void* credentials, grpc_ssl_server_certificate_config** config) {
    auto& self = *static_cast<FetchedCredentials*>(credentials);
    const std::shared_ptr<const TlsMaterial> latest = self.tls_.current();
    if (latest == self.given_.lock()) return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    self.given_ = latest;
    const grpc_ssl_pem_key_cert_pair pair = {.private_key = latest->identity.key.data(),
                                             .cert_chain = latest->identity.chain.c_str()};
    const std::string& authorities = latest->client_authorities;
    *config = grpc_ssl_server_certificate_config_create(
        authorities.empty() ? nullptr : authorities.c_str(), &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  const ServerTls& tls_;
  std::weak_ptr<const TlsMaterial> given_;
};

// Every connection has one, a plaintext one too, and its calls keep it alive. The C++ wrapper would
// allocate for each call, and copy.
const grpc_auth_context* AuthContextOf(grpc::ServerContextBase& context) {
  grpc_auth_context* connection = grpc_call_auth_context(context.c_call());
  grpc_auth_context_release(connection);
  return connection;
}

// An interceptor cannot answer in a handler's place, so it ends the call before the handler starts.
class ReflectionGuard final : public Interceptor {
 public:
  class Factory final : public ServerInterceptorFactoryInterface {
   public:
    Factory(const Gate& gate, Listener& listener) : gate_(gate), listener_(listener) {}

    Interceptor* CreateServerInterceptor(ServerRpcInfo* call) override {
      const bool reflects = call->method() != nullptr &&
                            std::string_view(call->method()).starts_with("/grpc.reflection.");
      return reflects ? new ReflectionGuard(gate_, listener_, *call->server_context()) : nullptr;
    }

   private:
    const Gate& gate_;
    Listener& listener_;
  };

  ReflectionGuard(const Gate& gate, Listener& listener, grpc::ServerContextBase& context)
      : gate_(gate), listener_(listener), context_(context) {}

  void Intercept(InterceptorBatchMethods* step) override {
    if (step->QueryInterceptionHookPoint(InterceptionHookPoints::POST_RECV_INITIAL_METADATA)) {
      Caller caller = {"ServerReflectionInfo", context_.peer(), CredentialsOf(context_)};
      caller.user = UserOf(caller.peer, gate_, listener_);
      absl::Status status = Authenticate(caller);
      if (status.ok()) status = gate_.RequireAnyRule(caller);
      if (!status.ok()) {
        grpc_call_cancel_with_status(context_.c_call(),
                                     static_cast<grpc_status_code>(status.code()),
                                     std::string(status.message()).c_str(), nullptr);
      }
    }
    step->Proceed();
  }

 private:
  // The handler would run on whichever thread goes on, so this one waits, and only a few may.
  absl::Status Authenticate(Caller& caller) {
    if (std::optional<absl::Status> status = gate_.Authenticate(caller)) return *std::move(status);
    static std::counting_semaphore<> places(8);
    if (!places.try_acquire()) return absl::ResourceExhaustedError("too many JWTs are waiting");
    std::promise<absl::Status> promise;
    std::future<absl::Status> verdict = promise.get_future();
    gate_.AuthenticateInTurn(
        caller, ConnectionOf(context_), /*has_left=*/[] { return false; },
        [promise = std::move(promise)](absl::Status status) mutable {
          promise.set_value(std::move(status));
        });
    verdict.wait();
    places.release();
    return verdict.get();
  }

  const Gate& gate_;
  Listener& listener_;
  grpc::ServerContextBase& context_;
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> NewServerCredentials(const ServerTls* tls) {
  if (tls == nullptr) return grpc::InsecureServerCredentials();
  return std::make_shared<FetchedCredentials>(*tls);
}

Credentials CredentialsOf(grpc::ServerContextBase& context) {
  Credentials credentials;
  const auto [first, last] = context.client_metadata().equal_range("authorization");
  credentials.authorization_headers = static_cast<int>(std::distance(first, last));
  if (first != last) credentials.authorization = {first->second.data(), first->second.size()};
  grpc_auth_property_iterator properties = grpc_auth_context_find_properties_by_name(
      AuthContextOf(context), GRPC_X509_PEM_CERT_PROPERTY_NAME);
  if (const grpc_auth_property* pem = grpc_auth_property_iterator_next(&properties)) {
    credentials.certificate = {pem->value, pem->value_length};
  }
  return credentials;
}

// The peer's address would not do: all clients of a Unix socket have the same.
ConnectionId ConnectionOf(grpc::ServerContextBase& context) {
  return reinterpret_cast<uintptr_t>(AuthContextOf(context));
}

std::string ListenersPeer(std::string_view uri) {
  return absl::StrReplaceAll(uri.substr(uri.find(':') + 1),
                             {{"%5B", "["}, {"%5D", "]"}, {"%25", "%"}});
}

std::optional<uid_t> UserOf(std::string_view uri, const Gate& gate, Listener& listener) {
  return gate.asks_for_user() ? listener.UserOf(ListenersPeer(uri)) : std::nullopt;
}

void GuardReflection(const Gate& gate, Listener& listener, grpc::ServerBuilder& builder) {
  if (gate.admits_anyone()) return;
  std::vector<std::unique_ptr<ServerInterceptorFactoryInterface>> factories;
  factories.push_back(std::make_unique<ReflectionGuard::Factory>(gate, listener));
  builder.experimental().SetInterceptorCreators(std::move(factories));
}

}  // namespace stampede
