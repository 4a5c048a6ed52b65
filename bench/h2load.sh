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

# Prints the microsecond, the items that batches have so far had signed, and the batches that failed.
batch_counts() {
  http_get /metrics | awk -v now="${EPOCHREALTIME/./}" '
    /^stampede_requests_total.*method="BatchSign"/ { calls[/code="OK"/] += $NF }
    /^stampede_operations_total.*code="OK"/ { items += $NF }
    /^stampede_requests_total.*code="OK".*method="Sign"/ { items -= $NF }
    END { printf "%s %.0f %.0f\n", now, items, calls[0] }'
}

# usage: h2load_row NAME KEY ITEMS_PER_CALL [ITEMS_PER_SECOND]
# Prints a line of JSON for a run of `seconds`, with the server's counts, since h2load reads no gRPC
# status. With no rate, it keeps 3/8 of the queue in flight, as `stampede load` does on an H100.
h2load_row() {
  local connections=8 pace h2load before after
  if [[ -n ${4:-} ]]; then
    pace=(--max-concurrent-streams 2048 --rps "$(($4 * 1000 / $3 / connections))e-3")
  else
    local items=$(($(metric queue_capacity) * 3 / 8))
    pace=(--max-concurrent-streams $(((items + $3 * connections - 1) / ($3 * connections))))
  fi
  batch_request "$2" "$3" >"$work/request"
  h2load --threads 4 --clients $connections "${pace[@]}" --duration $((seconds + 2)) \
    --data "$work/request" -H 'content-type: application/grpc' -H 'te: trailers' \
    -H 'grpc-timeout: 30S' -H "authorization: Bearer $(<"$work/h2load.token")" \
    "https://$grpc/stampede.v1.SignerService/BatchSign" >"$work/$1.log" &
  h2load=$!
  sleep 1
  before=$(batch_counts) && sleep "$seconds" && after=$(batch_counts) && wait $h2load || return
  awk -v name="$1" -v batch="$3" -v offered="${4:-null}" '{
    succeeded = $5 - $2
    printf "{\"row\": \"%s\", \"batch\": %d, \"offered_items_per_second\": %s, ", name, batch, offered
    printf "\"items_per_second\": %.0f, \"succeeded\": %.0f, \"failed\": %.0f}\n",
      succeeded * 1e6 / ($4 - $1), succeeded, ($6 - $3) * batch
    exit succeeded <= 0
  }' <<<"$before $after"
}
