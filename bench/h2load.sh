# shellcheck shell=bash disable=SC2154 # rig.sh sets what is read here.
# Sourced after rig.sh, before the server starts: batches from nghttp2's h2load, which needs a
# fraction of the cores that gRPC's client does. It has no client certificate, so it sends a token.

cat >>"$work/access.yaml" <<RULE
  - identity: h2load
    $(stampede token "$work/h2load.token" 2>/dev/null)
    keys: ["*"]
    operations: [sign]
RULE

# usage: bytes NUMBER...
bytes() { printf '%b' "$(printf '\\x%02x' "$@")"; }

# usage: batch_request KEY ITEMS. Prints a framed BatchSignRequest, for PKCS#1 v1.5 and SHA-256.
batch_request() {
  local item_size=$((${#1} + 40)) item
  local size=$(((item_size + 2) * $2))
  item=$(bytes 0x0a $item_size 0x0a ${#1})$1$(bytes 0x18 1 0x20 3 0x2a 32)
  bytes 0 0 $((size >> 16)) $((size >> 8 & 255)) $((size & 255))
  for ((i = 0; i < $2; ++i)); do printf '%s%032d' "$item" $i; done
}

# Prints the microsecond, and the batches that the server has completed and refused so far.
batch_counts() {
  local calls='requests_total.*method="BatchSign"'
  http_get /metrics | awk -v calls="^stampede_$calls" -v now="${EPOCHREALTIME/./}" '
    $0 ~ calls && /code="OK"/ { completed = $NF }
    $0 ~ calls && /code="RESOURCE_EXHAUSTED"/ { refused = $NF }
    END { printf "%s %.0f %.0f\n", now, completed, refused }'
}

# usage: h2load_row NAME KEY ITEMS_PER_CALL ITEMS_PER_SECOND
# As `row`. h2load reads no gRPC status, so the counts are the server's.
h2load_row() {
  local connections=8 before after
  batch_request "$2" "$3" >"$work/request"
  h2load --threads 4 --clients $connections --max-concurrent-streams 2048 \
    --rps $(($4 / $3 / connections)) --duration $((seconds + 2)) --data "$work/request" \
    -H 'content-type: application/grpc' -H 'te: trailers' -H 'grpc-timeout: 30S' \
    -H "authorization: Bearer $(<"$work/h2load.token")" \
    "https://$grpc/stampede.v1.SignerService/BatchSign" >"$work/$1.log" &
  sleep 1
  read -ra before < <(batch_counts)
  sleep "$seconds"
  read -ra after < <(batch_counts)
  wait $!
  local succeeded=$(((after[1] - before[1]) * $3)) failed=$(((after[2] - before[2]) * $3))
  echo "{\"row\": \"$1\", \"batch\": $3, \"offered_items_per_second\": $4," \
    "\"items_per_second\": $((succeeded * 1000000 / (after[0] - before[0])))," \
    "\"succeeded\": $succeeded, \"failed\": $failed}"
}
