#pragma once

#include <string>

namespace stampede {

// The `process_` metrics that every Prometheus client has, in the text format. Any that /proc hides
// is left out.
std::string ScrapeProcess();

}  // namespace stampede
