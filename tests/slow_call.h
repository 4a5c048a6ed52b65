#pragma once

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <chrono>
#include <memory>
#include <string>

#include "absl/log/check.h"
#include "tests/server_fixture.h"

namespace stampede {

// A call whose headers have been sent, and whose request follows later or never.
class SlowCall {
 public:
  SlowCall(const RawClient& client, const std::string& method) : stub_(client.channel()) {
    context_.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(60));
    client.Authorize(context_);
    stream_ = stub_.PrepareCall(&context_, RawClient::PathOf(method), &events_);
    stream_->StartCall(this);
    CHECK(AwaitEvent());
  }
  ~SlowCall() { context_.TryCancel(); }

  // The server may have answered already, so these two may send nothing.
  void Send(const std::string& request) {
    const grpc::Slice slice(request);
    stream_->WriteLast(grpc::ByteBuffer(&slice, 1), {}, this);
    AwaitEvent();
  }
  void EndWithoutRequest() {
    stream_->WritesDone(this);
    AwaitEvent();
  }

  // The next of a stream's replies.
  std::string ReadReply() {
    grpc::ByteBuffer reply;
    stream_->Read(&reply, this);
    AwaitEvent();
    grpc::Slice bytes;
    reply.DumpToSingleSlice(&bytes);
    return {bytes.begin(), bytes.end()};
  }

  Outcome Await() {
    grpc::ByteBuffer reply;
    stream_->Read(&reply, this);
    AwaitEvent();
    grpc::Status status;
    stream_->Finish(&status, this);
    AwaitEvent();
    return OutcomeOf(status, context_, reply);
  }

 private:
  bool AwaitEvent() {
    void* tag = nullptr;
    bool ok = false;
    CHECK(events_.Next(&tag, &ok));
    return ok;
  }

  grpc::GenericStub stub_;
  grpc::CompletionQueue events_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
};

}  // namespace stampede
