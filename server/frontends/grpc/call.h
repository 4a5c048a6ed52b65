#pragma once

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/server_context.h>

#include <atomic>
#include <deque>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "base/clock.h"
#include "base/secret_bytes.h"

// Generated code reads a unary call's request before any handler sees its headers. So every method
// is served here as a stream of bytes, which is the same on the wire.
namespace stampede {

class StreamService;

// gRPC's side of one call. It deletes itself once it has been ended and gRPC is done with it. Its
// events run on the threads of its queue, and must not block.
class Call {
 public:
  // Runs the events of the calls on `queue` until that is shut down.
  static void RunEvents(grpc::CompletionQueue& queue);

  virtual ~Call() = default;

 protected:
  virtual void OnHeaders() = 0;
  // Without a message, the caller has sent all that it will, or has gone.
  virtual void OnRead(bool has_message) = 0;
  virtual void OnWritten() {}
  // The caller has gone, or the call has ended. It may run beside the other events.
  virtual void OnClosed() {}

  // One read and one write at a time.
  void StartRead();
  void StartWrite(SecretBytes message);
  // Exactly one of these ends a call, from any thread, which must not touch it afterwards.
  void EndWithReply(SecretBytes reply);
  void EndWithError(const absl::Status& error);

  grpc::ServerContext& context() { return context_; }
  // The last that was read.
  ByteView message() const { return {message_.begin(), message_.size()}; }
  void DropMessage() { message_ = {}; }
  Time deadline() const;
  bool closed() const { return closed_.load(std::memory_order_relaxed); }

 private:
  friend class StreamService;

  struct Event {
    Call* call;
    void (*run)(Call& call, bool ok);
  };

  void Begin(bool has_call);
  void Release();

  StreamService* service_ = nullptr;
  int method_ = 0;
  grpc::ServerCompletionQueue* queue_ = nullptr;

  grpc::ServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  grpc::ByteBuffer incoming_;
  grpc::Slice message_;
  std::atomic<bool> closed_ = false;
  std::atomic<int> events_to_come_ = 3;  // Its headers, its end and its closing.

  Event headers_event_{this, [](Call& call, bool ok) { call.Begin(ok); }};
  Event read_event_{this, [](Call& call, bool ok) {
                      if (ok && !call.incoming_.TrySingleSlice(&call.message_).ok()) {
                        call.incoming_.DumpToSingleSlice(&call.message_);
                      }
                      call.incoming_.Clear();
                      call.OnRead(ok);
                    }};
  Event write_event_{this, [](Call& call, bool /*ok*/) { call.OnWritten(); }};
  Event end_event_{this, [](Call& /*call*/, bool /*ok*/) {}};
  Event closed_event_{this, [](Call& call, bool /*ok*/) {
                        call.closed_ = true;
                        call.OnClosed();
                      }};
};

// A service whose methods each make a Call.
class StreamService : public grpc::Service {
 public:
  // Before the server is built. `path` is /SERVICE/METHOD. gRPC gives a connection's calls to one
  // queue while that has one of its `offers` open, and then to the others. So more offers wake
  // fewer threads, and fewer spread the calls over more cores.
  void Add(std::string path, int offers, std::function<Call*()> new_call);
  // Once the server runs, lets calls begin on `queue`.
  void Offer(grpc::ServerCompletionQueue& queue);
  // Once the server has been shut down, waits until every call is gone.
  void AwaitCalls() const;

 private:
  friend class Call;

  struct Route {
    std::string path;
    int offers;
    std::function<Call*()> new_call;
  };

  void Offer(int method, grpc::ServerCompletionQueue& queue);

  std::deque<Route> routes_;
  std::atomic<int> calls_ = 0;
};

}  // namespace stampede
