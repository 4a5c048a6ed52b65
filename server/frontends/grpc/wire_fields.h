#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/secret_bytes.h"

// Walks a protocol buffer in place. It accepts exactly the framing that libprotobuf does.
namespace stampede {

enum WireType : uint8_t { kVarint, kFixed64, kDelimited, kStartGroup, kEndGroup, kFixed32 };

// A field's tag.
constexpr uint32_t Varint(uint32_t field) { return field << 3 | kVarint; }
constexpr uint32_t Delimited(uint32_t field) { return field << 3 | kDelimited; }

// How deep messages and groups may nest.
inline constexpr int kMaxWireDepth = 100;

namespace wire_internal {

struct Field {
  uint32_t tag = 0;
  uint64_t number = 0;
  ByteView bytes;
};

// These take from the front of `in`, and say whether it was well formed.

[[gnu::always_inline]] inline bool TakeVarint(ByteView& in, size_t max_bytes, uint64_t& value) {
  if (!in.empty() && in[0] < 0x80) [[likely]] {
    value = in[0];
    in = in.subspan(1);
    return true;
  }
  value = 0;
  for (size_t i = 0; i < max_bytes && i < in.size(); ++i) {
    value |= uint64_t{in[i] & 0x7fU} << (7 * i);
    if (in[i] < 0x80) {
      in = in.subspan(i + 1);
      return true;
    }
  }
  return false;
}

inline bool TakeBytes(ByteView& in, uint64_t size, ByteView& bytes) {
  if (size > in.size()) return false;
  bytes = in.first(size);
  in = in.subspan(size);
  return true;
}

// Gives what follows the group.
std::optional<ByteView> SkipGroup(ByteView in, uint32_t start_tag, int depth_left);

[[gnu::always_inline]] inline bool TakeField(ByteView& in, int depth_left, Field& field) {
  constexpr size_t kBytesOf32Bits = 5, kBytesOf64Bits = 10;
  uint64_t value = 0;
  if (!TakeVarint(in, kBytesOf32Bits, value)) return false;
  field.tag = static_cast<uint32_t>(value);
  if (field.tag >> 3 == 0) return false;
  switch (field.tag & 7) {
    case kVarint:
      return TakeVarint(in, kBytesOf64Bits, field.number);
    case kDelimited:
      return TakeVarint(in, kBytesOf32Bits, value) && TakeBytes(in, value, field.bytes);
    case kFixed64:
      return TakeBytes(in, 8, field.bytes);
    case kFixed32:
      return TakeBytes(in, 4, field.bytes);
    case kStartGroup: {
      const std::optional<ByteView> rest = SkipGroup(in, field.tag, depth_left);
      in = rest.value_or(in);
      return rest.has_value();
    }
    case kEndGroup:
      return true;
    default:
      return false;
  }
}

[[gnu::cold]] inline std::optional<ByteView> SkipGroup(ByteView in, uint32_t start_tag,
                                                       int depth_left) {
  for (Field field; depth_left > 0 && TakeField(in, depth_left - 1, field);) {
    if ((field.tag & 7) != kEndGroup) continue;
    if (field.tag >> 3 == start_tag >> 3) return in;
    break;
  }
  return std::nullopt;
}

}  // namespace wire_internal

// Calls visit(tag, number, bytes) for each field, and says whether the message was well formed.
// No field of ours holds more than 32 bits.
template <class Visit>
bool ForEachField(ByteView message, Visit visit, int depth_left = kMaxWireDepth) {
  while (!message.empty()) {
    wire_internal::Field field;
    if (!TakeField(message, depth_left, field) || (field.tag & 7) == kEndGroup) return false;
    visit(field.tag, static_cast<uint32_t>(field.number), field.bytes);
  }
  return true;
}

}  // namespace stampede
