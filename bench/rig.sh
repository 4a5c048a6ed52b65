# shellcheck shell=bash
# Sourced by the scripts here: a scratch folder, mutual TLS, and one server at a time on loopback.
# Needs a bundle's bin/ on PATH, and openssl.
set -euo pipefail

work=$(mktemp -d)
trap 'jobs -pr | xargs -r kill; rm -rf "$work"' EXIT

# usage: certificate NAME SUBJECT_ALT_NAME [OPENSSL FLAG]...
certificate() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj "/CN=$1" \
    -addext "subjectAltName=$2" -keyout "$work/$1.key" -out "$work/$1.crt" "${@:3}" 2>/dev/null
}
certificate ca DNS:ca.test
signed=(-CA "$work/ca.crt" -CAkey "$work/ca.key" -addext "basicConstraints=CA:FALSE")
certificate server IP:127.0.0.1 "${signed[@]}"
echo rules: >"$work/access.yaml"
for caller in first second; do
  certificate $caller URI:spiffe://bench.test/$caller "${signed[@]}"
  cat >>"$work/access.yaml" <<EOF
  - identity: spiffe://bench.test/$caller
    keys: ["*"]
    operations: [sign, decrypt, blind_sign, get]
EOF
done
caller=first

# usage: use_tls true|false. Whether the servers and loads that start next have TLS and access rules.
use_tls() {
  tls=$1 server_flags=()
  if $tls; then
    server_flags=(--access "$work/access.yaml" --tls-cert "$work/server.crt"
      --tls-key "$work/server.key" --tls-client-ca "$work/ca.crt")
  fi
}
use_tls true

# usage: start_server FLAG... Sets `server` to its process, `grpc` and `http` to its addresses, and
# `start_seconds` to how long it took.
start_server() {
  local began=${EPOCHREALTIME/./}
  : >"$work/server.log"
  "${program:-stampede-server}" --listen 127.0.0.1:0 --http-listen 127.0.0.1:0 "${server_flags[@]}" \
    "$@" >"$work/audit.log" 2>"$work/server.log" &
  server=$!
  for _ in {1..1200}; do
    if [[ $(<"$work/server.log") =~ Serving\ gRPC\ on\ ([^ ]+)\ .*HTTP\ on\ ([0-9.:]+) ]]; then
      grpc=${BASH_REMATCH[1]} http=${BASH_REMATCH[2]}
      start_seconds=$(((${EPOCHREALTIME/./} - began) / 1000))e-3
      return
    fi
    kill -0 "$server" 2>/dev/null || break
    sleep 0.1
  done
  cat "$work/server.log" >&2
  return 1
}

stop_server() {
  kill "$server"
  wait "$server"
}

# usage: become_load FLAG... Replaces this shell with `stampede load`, as the identity `caller`.
become_load() {
  $tls || exec stampede load --server "$grpc" "$@"
  exec stampede load --server "$grpc" --tls-ca "$work/ca.crt" --tls-cert "$work/$caller.crt" \
    --tls-key "$work/$caller.key" "$@"
}

# usage: row NAME LOAD FLAG... Prints a line of JSON for a run of `seconds`. A run with failed items
# still gives its row, which counts them.
row() {
  local report
  report=$(become_load --json --warmup "${warmup:-1}" --duration "${seconds:?}" "${@:2}" \
    2>"$work/$1.log") || [[ -n $report ]] || { tail -n 1 "$work/$1.log" >&2 && return 1; }
  tr -d '\n' <<<"$report" | sed "s/^{/{\"row\": \"$1\",/; s/  */ /g; s/\$/\n/"
}

# usage: costed_row NAME LOAD FLAG... The same, with the server's processor time for an item, and
# the card's power near the run's end.
costed_row() {
  local ticks items line
  ticks=$(cpu_ticks) items=$(metric operations_total)
  (sleep "$((${seconds%.*} - 1))" && gpu_query power.draw >"$work/watts") &
  line=$(row "$@")
  wait $!
  ticks=$(($(cpu_ticks) - ticks)) items=$(($(metric operations_total) - items))
  echo "${line%\}*}, \"cpu_ns_per_item\": $((ticks * 1000000000 / $(getconf CLK_TCK) / items))," \
    "\"gpu_watts\": $(<"$work/watts")}"
}

# usage: server_row NAME. Prints a line of JSON on the server's state.
server_row() {
  echo "{\"row\": \"$1\", \"host_mib\": $(host_mib VmRSS), \"host_peak_mib\": $(host_mib VmHWM)," \
    "\"gpu_mib\": $(gpu_mib), \"start_seconds\": $start_seconds," \
    "\"operations\": $(metric 'operations_total.*code="OK"')," \
    "\"failed_checks\": $(metric fault_checks_failed_total)}"
}

# usage: http_get PATH
http_get() { { printf 'GET %s HTTP/1.0\r\n\r\n' "$1" >&3 && cat <&3; } 3<>"/dev/tcp/${http/://}"; }

# usage: metric NAME. Prints the sum of its series.
metric() {
  http_get /metrics |
    awk -v name="^stampede_$1" '$0 ~ name { sum += $NF } END { printf "%.0f\n", sum }'
}

# usage: host_mib VmRSS|VmHWM
host_mib() { awk -v field="$1:" '$1 == field { printf "%.0f\n", $2 / 1024 }' "/proc/$server/status"; }
cpu_ticks() { awk '{ print $14 + $15 }' "/proc/$server/stat"; }
gpu_query() {
  nvidia-smi --id=0 --query-gpu="$1" --format=csv,noheader,nounits 2>/dev/null || echo null
}
gpu_mib() { gpu_query memory.used; }
