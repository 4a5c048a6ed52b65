#!/usr/bin/env bash
# usage: spill_test.sh REPORT
# Fails if ptxas's report on the Hopper kernels shows that a tuned one spills registers, or that any
# had its wgmma pipeline taken apart. Either costs speed without changing a result.
set -euo pipefail

# The any-key kernels for the longest primes, where the window table and the factors outgrow the chip: those
# whose mangled Shape has 2,048 bits, and false as its first flag.
untuned='ShapeELi2048E(Li[0-9]+E)+Lb0'

if grep 'Potential Performance Loss' "$1"; then exit 1; fi
tuned=$(grep -A1 'Function properties for' "$1" | grep -v '^--' | paste - - | grep -Ev "$untuned")
count=$(wc -l <<<"$tuned")
if ((count != 10)); then
  echo "expected 10 tuned kernels in $1, and found $count"
  exit 1
fi
if grep -v ' 0 bytes spill stores, 0 bytes spill loads' <<<"$tuned"; then exit 1; fi
