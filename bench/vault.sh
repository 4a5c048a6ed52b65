#!/usr/bin/env bash
# usage: bench/vault.sh SECONDS [SERVER FLAG]...
# Measures the Vault port with nghttp2's h2load, over TLS with a token, and prints lines of JSON. If
# `vault` is on PATH, a real Vault in dev mode gets the same requests, on a key of the same size.
# shellcheck source=bench/rig.sh
source "$(dirname "${BASH_SOURCE[0]}")/rig.sh"
# shellcheck source=bench/h2load.sh
source "$(dirname "${BASH_SOURCE[0]}")/h2load.sh"
seconds=$1 key=insecure-2048-0 token=$(<"$work/h2load.token")
threads=$((($(nproc) + 3) / 4))

# usage: body ITEMS PADDING
body() {
  local item
  item="\"input\":\"$(printf '%032d' 0 | base64)\""
  printf '{"prehashed":true,"signature_algorithm":"%s",' "$2"
  (($1 == 1)) && printf '%s}' "$item" && return
  printf '"batch_input":[{%s}' "$item"
  for ((i = 1; i < $1; ++i)); do printf ',{%s}' "$item"; done
  printf ']}'
}

# usage: send CONNECTIONS H2LOAD FLAG... Prints the requests a second, if all got 200.
send() {
  : >"$work/times"
  h2load --clients "$1" --threads $(($1 < threads ? $1 : threads)) --data "$work/request" \
    -H "authorization: Bearer $token" "${@:2}" |
    awk '/^finished in/ { print $4 } /^status codes/ { good = $3; bad = $5 + $7 + $9 }
      /^requests/ { lost = $10 }
      END { if (!good || bad || lost) { print "some requests failed" >"/dev/stderr"; exit 1 } }'
}

# usage: measure NAME ITEMS CONNECTIONS H2LOAD FLAG...
measure() {
  local length=(--duration "$seconds" --warm-up-time 2) rate median=null
  if (($2 > 1 && $3 < 32)); then
    # A duration would leave out the requests in flight, which on a CPU take a second each.
    length=(--requests $((seconds * $3)))
  elif (($3 == 1)); then
    length=(--duration "$seconds" --log-file "$work/times")
  fi
  rate=$(send "${@:3}" "${length[@]}")
  if [[ -s $work/times ]]; then
    median=$(cut -f3 "$work/times" | sort -n | awk '{ all[NR] = $1 } END { print all[int(NR / 2)] / 1000 }')
  fi
  printf '{"row": "%s", "connections": %d, "items_per_second": %.0f, "p50_ms": %s}\n' \
    "$1" "$3" "$(awk "BEGIN { print $rate * $2 }")" "$median"
}

# usage: rows NAME ADDRESS BATCH_CONNECTIONS SINGLE_CONNECTIONS
rows() {
  local http1=(--h1 "https://$2/v1/transit/sign/$key") padding
  for padding in pss pkcs1v15; do
    body 1024 $padding >"$work/request" && measure "$1-batches-$padding" 1024 "$3" "${http1[@]}"
  done
  body 1 pss >"$work/request"
  measure "$1-singles" 1 "$4" "${http1[@]}"
  measure "$1-idle" 1 1 "${http1[@]}"
}

stampede-bench --write-keys "$work/keys" --bits 2048
start_server --keys "$work/keys" --vault-listen 127.0.0.1:0 "${@:2}"
# Enough to keep a GPU, or else the cores, busy. On few cores, one batch fills the queue.
(($(metric queue_capacity) > 65536)) && connections=(32 1000) || connections=(1 32)
rows stampede "$(sed -n "s/.*Transit API on //p" "$work/server.log")" "${connections[@]}"
batch_request $key 1 >"$work/request"
measure grpc-idle 1 1 -H 'content-type: application/grpc' -H 'te: trailers' \
  "https://$grpc/stampede.v1.SignerService/BatchSign"
# A failed item leaves the status 200.
(($(metric operations_total) == $(metric 'operations_total.*code="OK"')))
stop_server

command -v vault >/dev/null || exit 0
address=127.0.0.1:${VAULT_PORT:-18200}
export VAULT_ADDR=https://$address VAULT_TOKEN=$token VAULT_CACERT=$work/vault-ca.pem
VAULT_DEV_ROOT_TOKEN_ID=$token vault server -dev-tls -dev-tls-cert-dir="$work" -dev-no-store-token \
  -dev-listen-address="$address" >"$work/vault.log" 2>&1 &
for _ in {1..100}; do grep -q 'Root Token' "$work/vault.log" || sleep 0.1; done
vault secrets enable transit >&2
vault write "transit/keys/$key" type=rsa-2048 >/dev/null
# It signs each batch on one core.
rows vault "$address" "$(nproc)" 32
