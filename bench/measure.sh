#!/usr/bin/env bash
# usage: bench/measure.sh DIR [SECONDS]
# Measures the figures of docs/performance.md on a machine with a GPU, and writes them to DIR as lines
# of JSON for bench/plot.py. Each headline row lasts SECONDS, by default 10.
# shellcheck source=bench/rig.sh
source "$(dirname "${BASH_SOURCE[0]}")/rig.sh"
out=$1 seconds=${2:-10}
mkdir -p "$out"

{
  stampede-bench --json --engine gpu --seconds "$seconds"
  stampede-bench --json --engine gpu --bits 2048 --primes 3 --seconds "$seconds"
  stampede-bench --json --engine gpu --arithmetic rns-portable,rns-portable-99 --seconds "$seconds"
  stampede-bench --json --engine gpu --arithmetic rns-portable-163 --seconds 1
  stampede-bench --json --engine cpu,openssl --arithmetic openssl --seconds 1
  stampede-bench --json --engine openssl --bits 2048 --primes 3 --seconds 1
  stampede-bench --json --engine gpu --keys 1000 --arithmetic rns,rns-portable --seconds 1
} | tee "$out/engines.jsonl"
stampede-bench --json --engine gpu --batch 1,8,64,256,512,1024,2816 --seconds 0.5 >"$out/batches.jsonl"

stampede-bench --write-keys "$work/few" --primes 2,3,4
stampede-bench --write-keys "$work/few" --bits 2048 --decrypt
for count in 1000 10000; do
  stampede-bench --write-keys "$work/$count" --bits 2048 --keys $count
done
key=insecure-2048-0

exec > >(tee "$out/server.jsonl")
start_server --keys "$work/few"
for size in 2048 3072 4096 2048x3 3072x3 4096x4; do
  costed_row rsa-$size insecure-$size-0 --batch 1024
done
seconds=3 row pss $key --batch 1024 --padding pss
seconds=3 row oaep --batch 1024 --padding oaep
seconds=3 row fixed-rate $key --rate 1e6
seconds=3 row single-calls $key --batch 1 --concurrency 1000
seconds=2 row idle-auto $key --batch 1 --concurrency 1
seconds=2 row spaced-auto $key --batch 1 --rate 100
for rate in 0.1e6 0.5e6 1e6 2e6 3e6 3.5e6; do
  seconds=1.5 row offered $key --rate $rate
done
server_row few-keys
stop_server

for batch in 256 2560; do
  start_server --keys "$work/few"
  seconds=1 row lone-batch $key --batch $batch --concurrency 1
  server_row before-forty-batches
  seconds=1 row forty-batches $key --batch $batch --concurrency 40
  server_row after-forty-batches
  stop_server
done

start_server --keys "$work/few" --engine gpu
seconds=2 row idle-gpu $key --batch 1 --concurrency 1
seconds=2 row spaced-gpu $key --batch 1 --rate 100
seconds=1 row rsa-2048-gpu $key --batch 1024
stop_server

start_server --keys "$work/few" --devices 0,0
seconds=1 row two-engines $key --batch 1024
server_row two-engines-end
stop_server

start_server --keys "$work/1000"
seconds=1 row some-keys --batch 1024
server_row 1000-keys
stop_server

start_server --keys "$work/10000"
seconds=3 row many-keys --batch 1024
server_row 10000-keys
stop_server
