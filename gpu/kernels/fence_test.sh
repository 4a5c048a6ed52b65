#!/usr/bin/env bash
# usage: fence_test.sh PTX
# Fails if a wgmma product's fragment or sums are written after the fence before it, which the PTX
# manual leaves undefined. The compiler may move any arithmetic there that is not pinned.
set -euo pipefail

awk '
  function registers(text, found) { gsub(/[^%a-z0-9]+/, " ", text); return split(text, found, " ") }
  /^\$L__/ { fenced = 0 }
  /^[ \t]*(\/\/|\.|$)/ { next }
  /wgmma\.fence/ { fenced = 1; delete written; next }
  /wgmma\.mma_async/ {
    ++products
    late = !fenced
    for (i = registers($0, names); i > 0; --i) late = late || (names[i] in written)
    if (late) { ++faults; print FILENAME ":" NR ": " $0 }
    next
  }
  # The first operand is the destination. Descriptors are 64-bit, and need no fence.
  match($0, /^[ \t]*(@!?%p[0-9]+[ \t]+)?[a-z][a-z0-9.:]*[ \t]+(\{[^}]*\}|%r[0-9]+)/) {
    for (i = registers(substr($0, 1, RLENGTH), names); i > 0; --i) {
      if (names[i] ~ /^%r[0-9]+$/) written[names[i]] = 1
    }
  }
  END { print faults + 0 " of " products + 0 " products are not fenced"; exit faults || !products }
' "$1"
