#pragma once

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <deque>
#include <memory>
#include <string>
#include <utility>

#include "absl/log/check.h"

namespace stampede {

// Calls on one connection whose requests have been sent, and whose replies nobody reads.
// Destruction cancels them.
class UnreadCalls {
 public:
  UnreadCalls(const std::string& address, std::string method, const std::string& request, int count)
      : stub_(Connect(address)), method_(std::move(method)), request_(request) {
    SendMore(count);
  }

  ~UnreadCalls() {
    for (Call& call : calls_) call.context.TryCancel();
  }

  void SendMore(int count) {
    for (int i = 0; i < count; ++i) {
      Call& call = calls_.emplace_back();
      call.stream = stub_.PrepareCall(&call.context, method_, &events_);
      call.stream->StartCall(this);
      CHECK(AwaitEvent());
      call.stream->WriteLast(grpc::ByteBuffer(&request_, 1), {}, this);
      AwaitEvent();  // It fails if the call was refused on its headers.
    }
  }

 private:
  struct Call {
    grpc::ClientContext context;
    std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream;
  };

  static std::shared_ptr<grpc::Channel> Connect(const std::string& address) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    // Otherwise gRPC would read megabytes ahead.
    arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 1024);
    return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
  }

  bool AwaitEvent() {
    void* tag = nullptr;
    bool ok = false;
    CHECK(events_.Next(&tag, &ok));
    return ok;
  }

  grpc::GenericStub stub_;
  std::string method_;
  grpc::Slice request_;
  grpc::CompletionQueue events_;
  std::deque<Call> calls_;
};

}  // namespace stampede
