#include "server/telemetry/traces/exporter.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <cstdlib>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "base/quoted.h"
#include "otlp.grpc.pb.h"
#include "proto/version.h"
#include "server/telemetry/traces/settings.h"
#include "server/telemetry/traces/spans.h"

namespace stampede {
namespace {

absl::Status Check(const otlp::Receipt& receipt) {
  if (receipt.refusal().spans() == 0) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("it refused ", receipt.refusal().spans(), " spans"));
}

Tracer::Export ByHttp(const TraceSettings& settings) {
  return [settings](std::span<const CallTrace> calls, const std::stop_token& stop) {
    HttpRequest request = settings.collector;
    request.headers.emplace_back("Content-Type", "application/x-protobuf");
    request.body = SpansOf(calls, settings.resource).SerializeAsString();
    const absl::StatusOr<std::string> reply = Fetch(request, stop);
    otlp::Receipt receipt;
    return reply.ok() && receipt.ParseFromString(*reply) ? Check(receipt) : reply.status();
  };
}

std::shared_ptr<grpc::ChannelCredentials> CredentialsFor(const HttpRequest& collector) {
  if (!collector.url.has_tls) return grpc::InsecureChannelCredentials();
  const std::optional<TlsIdentity>& identity = collector.identity;
  return grpc::SslCredentials({collector.authorities, identity ? identity->key.data() : "",
                               identity ? identity->chain : ""});
}

Tracer::Export ByGrpc(const TraceSettings& settings) {
  const Url& url = settings.collector.url;
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);  // As over HTTP.
  const std::shared_ptr stub = otlp::TraceService::NewStub(
      grpc::CreateCustomChannel(absl::StrCat("dns:///", url.host, ":", url.port),
                                CredentialsFor(settings.collector), arguments));
  return [settings, stub](std::span<const CallTrace> calls, const std::stop_token& stop) {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + settings.collector.timeout);
    for (const auto& [name, value] : settings.collector.headers) context.AddMetadata(name, value);
    const std::stop_callback on_stop(stop, [&] { context.TryCancel(); });
    otlp::Receipt receipt;
    const grpc::Status status = stub->Export(&context, SpansOf(calls, settings.resource), &receipt);
    return status.ok() ? Check(receipt) : absl::UnavailableError(Quoted(status.error_message()));
  };
}

}  // namespace

std::unique_ptr<Tracer> TracerFromEnvironment(std::string_view replica, Tracer::OnLoss on_loss) {
  absl::StatusOr<std::optional<TraceSettings>> read = TraceSettings::Read(std::getenv);
  LOG_IF(ERROR, !read.ok()) << "Traces are off: " << read.status().message();
  if (!read.ok() || !*read) return nullptr;
  TraceSettings& settings = **read;
  settings.resource.emplace("service.name", "stampede");
  settings.resource.emplace("service.version", kVersion);
  settings.resource.emplace("service.instance.id", replica);
  LOG(INFO) << "Sending traces to " << settings.collector.url.host << ":"
            << settings.collector.url.port;
  return std::make_unique<Tracer>(settings.tracer,
                                  settings.uses_grpc ? ByGrpc(settings) : ByHttp(settings),
                                  std::move(on_loss));
}

}  // namespace stampede
