#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "tests/server_fixture.h"

namespace stampede {

// A plaintext HTTP/2 connection that sends requests of any size and can leave them unfinished, as
// no gRPC client will. It obeys flow control.
class Uploader {
 public:
  // With a `token`, each call has it as its bearer token.
  explicit Uploader(const std::string& address, std::string token = "")
      : socket_(address), token_(std::move(token)) {
    socket_.Send(kHttp2Greeting);
    CatchUp();
  }

  // Begins a call whose request has `size` bytes, and sends all but the last. Returns how many went
  // before the server reset the call or gave it no more room.
  int64_t Upload(std::string_view path, uint32_t size) {
    const uint32_t stream = Begin(path);
    int64_t sent = 0;
    std::string data = absl::StrCat(std::string(1, '\0'), BigEndian(size, 4));
    for (int64_t left = int64_t{size} - 1 + 5; left > 0; data.clear()) {
      // The server's threads read requests some time after its transport has answered.
      for (int trip = 0; trip < 3 && RoomFor(stream) < kFrameBytes; ++trip) CatchUp();
      if (RoomFor(stream) < kFrameBytes) break;
      data.resize(std::min(left, kFrameBytes), 'x');
      SendFrame(kData, 0, stream, data);
      for (const uint32_t id : {0U, stream}) windows_[id] -= std::ssize(data);
      sent += std::ssize(data);
      left -= std::ssize(data);
    }
    return sent;
  }

  // What may be sent, in any number of calls, before hearing from the server again.
  int64_t window() { return std::min(windows_[0], first_window_); }

 private:
  enum Type : uint8_t { kData, kHeaders, kReset = 3, kSettings, kPing = 6, kWindowUpdate = 8 };
  static constexpr int64_t kFrameBytes = 16384;

  static std::string BigEndian(uint32_t number, int bytes) {
    std::string text;
    while (bytes-- > 0) text += static_cast<char>(number >> (8 * bytes));
    return text;
  }
  static uint32_t Number(std::string_view bytes) {
    uint32_t number = 0;
    for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
    return number;
  }

  int64_t RoomFor(uint32_t stream) { return std::min(windows_[0], windows_[stream]); }

  void SendFrame(Type type, uint8_t flags, uint32_t stream, std::string_view payload) const {
    socket_.Send(absl::StrCat(BigEndian(payload.size(), 3), BigEndian(type << 8 | flags, 2),
                              BigEndian(stream, 4), payload));
  }

  uint32_t Begin(std::string_view path) {
    std::string block;
    const auto add = [&](std::string_view name, std::string_view value) {
      absl::StrAppend(&block, BigEndian(name.size(), 2), name, BigEndian(value.size(), 1), value);
    };
    add(":method", "POST");
    add(":scheme", "http");
    add(":authority", "localhost");
    add(":path", path);
    add("content-type", "application/grpc");
    add("te", "trailers");
    if (!token_.empty()) add("authorization", "Bearer " + token_);
    last_stream_ += 2;
    windows_[last_stream_] = first_window_;
    SendFrame(kHeaders, /*END_HEADERS*/ 4, last_stream_, block);
    return last_stream_;
  }

  // Reads all that the server has had to say so far. gRPC takes frequent pings for abuse, so the
  // round trip is an empty SETTINGS and its acknowledgement.
  void CatchUp() {
    SendFrame(kSettings, 0, 0, "");
    for (++unacknowledged_; unacknowledged_ > 0;) {
      const std::string header = socket_.Read(9);
      const std::string payload = socket_.Read(Number(header.substr(0, 3)));
      const uint32_t stream = Number(header.substr(5));
      const bool acknowledges = (header[4] & 1) != 0;
      if (header[3] == kWindowUpdate) windows_[stream] += Number(payload);
      if (header[3] == kReset) windows_[stream] = INT32_MIN;
      if (header[3] == kPing && !acknowledges) SendFrame(kPing, 1, 0, payload);
      if (header[3] != kSettings) continue;
      unacknowledged_ -= acknowledges;
      for (size_t at = 0; at < payload.size(); at += 6) {
        if (Number(payload.substr(at, 2)) == 4) first_window_ = Number(payload.substr(at + 2, 4));
      }
    }
  }

  const Socket socket_;
  const std::string token_;
  int unacknowledged_ = 1;  // Our SETTINGS, from the greeting's on.
  int64_t first_window_ = 65535;
  std::map<uint32_t, int64_t> windows_ = {{0, 65535}};  // By stream; 0 is the connection.
  uint32_t last_stream_ = -1;
};

}  // namespace stampede
