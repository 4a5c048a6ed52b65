#pragma once

#include <concepts>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

// How the module and the agent write their messages. A frame is kMagic, its body's size and the
// body. A number has 8 bytes, in the machine's order. A string or a list is its size and then its
// parts, and a struct is its Fields in order.
namespace stampede::pkcs11 {

// Ends in the version of messages.h. HTTP/2, which shares the socket, starts with another byte.
inline constexpr std::string_view kMagic = "Stampd11";
inline constexpr size_t kHeaderSize = kMagic.size() + sizeof(uint64_t);

template <class T>
struct Wiping {
  using value_type = T;

  T* allocate(size_t count) { return std::allocator<T>().allocate(count); }
  void deallocate(T* memory, size_t count) {
    explicit_bzero(memory, count * sizeof(T));
    std::allocator<T>().deallocate(memory, count);
  }
  bool operator==(const Wiping&) const = default;
};

// Bytes that may hold a plaintext.
struct Buffer {
  void Append(std::string_view more) {
    bytes.resize(bytes.size() + more.size());
    more.copy(bytes.data() + bytes.size() - more.size(), more.size());
  }
  std::string_view view() const { return {bytes.data(), bytes.size()}; }

  std::vector<char, Wiping<char>> bytes;
};

template <class T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

template <class T>
void Write(const T& value, Buffer& out) {
  if constexpr (std::is_scalar_v<T>) {
    out.Append(BytesOf(static_cast<uint64_t>(value)));
  } else if constexpr (std::convertible_to<T, std::string_view>) {
    Write(value.size(), out);
    out.Append(value);
  } else if constexpr (requires { value.size(); }) {
    Write(value.size(), out);
    for (const auto& part : value) Write(part, out);
  } else {
    std::apply([&](const auto&... field) { (Write(field, out), ...); }, T::Fields(value));
  }
}

// Takes `value` off the front of `in`, which its views then point into. False if that is cut short.
template <class T>
bool Read(std::string_view& in, T& value) {
  if constexpr (std::is_scalar_v<T>) {
    uint64_t number = 0;
    if (in.size() < sizeof(number)) return false;
    in.remove_prefix(in.copy(reinterpret_cast<char*>(&number), sizeof(number)));
    value = static_cast<T>(number);
    return static_cast<uint64_t>(value) == number;
  } else if constexpr (requires { value.size(); }) {
    uint64_t size = 0;
    if (!Read(in, size) || size > in.size()) return false;
    if constexpr (std::convertible_to<T, std::string_view>) {
      value = in.substr(0, size);
      in.remove_prefix(size);
    } else {
      while (value.size() < size) {
        if (!Read(in, value.emplace_back())) return false;
      }
    }
    return true;
  } else {
    return std::apply([&](auto&... field) { return (Read(in, field) && ...); }, T::Fields(value));
  }
}

template <class Message>
Buffer ToFrame(const Message& message) {
  constexpr size_t kUsualSize = 512;
  Buffer frame;
  frame.bytes.reserve(kUsualSize);
  frame.Append(kMagic);
  Write(0, frame);
  Write(message, frame);
  const uint64_t size = frame.bytes.size() - kHeaderSize;
  BytesOf(size).copy(&frame.bytes[kMagic.size()], sizeof(size));
  return frame;
}

enum class Arrival : uint8_t { kPartial, kWhole, kMalformed };

// `input` is all that has come since the last frame. Nothing may follow one until it is answered.
template <class Message>
Arrival FromFrame(std::string_view input, Message& message) {
  if (!kMagic.starts_with(input.substr(0, kMagic.size()))) return Arrival::kMalformed;
  if (input.size() < kHeaderSize) return Arrival::kPartial;
  input.remove_prefix(kMagic.size());
  uint64_t size = 0;
  if (!Read(input, size) || size > Message::kMaxSize || input.size() > size) {
    return Arrival::kMalformed;
  }
  if (input.size() < size) return Arrival::kPartial;
  return Read(input, message) && input.empty() ? Arrival::kWhole : Arrival::kMalformed;
}

}  // namespace stampede::pkcs11
