#!/usr/bin/env bash
# usage: bench/host.sh SECONDS SERVER...
# Measures the rows that the host limits for each of several builds of stampede-server in turn, since
# hosts differ too much to compare across runs. Prints a line of JSON for each, with the build's number.
# shellcheck source=bench/rig.sh
source "$(dirname "${BASH_SOURCE[0]}")/rig.sh"
seconds=$1 warmup=0.5
stampede-bench --write-keys "$work/keys" --bits 2048
stampede-bench --write-keys "$work/keys" --bits 2048 --decrypt
key=insecure-2048-0 full=(--batch 1024 --concurrency 48)

use_tls false
build=0
for program in "${@:2}"; do
  build=$((build + 1))
  start_server --keys "$work/keys"
  costed_row "$build pkcs1v15" $key "${full[@]}"
  costed_row "$build pss" $key "${full[@]}" --padding pss
  costed_row "$build oaep" "${full[@]}" --padding oaep
  row "$build spaced" $key --batch 1 --rate 100
  stop_server
done
