#pragma once

#include <boost/json/value.hpp>
#include <string_view>

// JSON that may hold secrets: all its memory is wiped as it is freed.
namespace stampede {

// Files may have comments and trailing commas.
enum class JsonDialect : bool { kOfFiles, kStrict };

// Null if `text` is not valid, or is nested over 32 deep.
boost::json::value ParseSecretJson(std::string_view text,
                                   JsonDialect dialect = JsonDialect::kOfFiles);

// Null unless `object` is one, and has that member with a value.
const boost::json::value* Member(const boost::json::value& object, std::string_view name);
// Empty unless it is a string.
std::string_view TextOf(const boost::json::value* value);

}  // namespace stampede
