#!/usr/bin/env bash
# usage: [BATCH=ITEMS] [FLOOD=h2load] bench/overload.sh BITS [SERVER FLAG]...
# Finds the server's peak rate. Then one caller offers half of it, twice it and ten times it, while
# another connects and makes single calls. Prints lines of JSON. What was really offered is
# `succeeded` plus `failed`. If FLOOD names h2load, that sends the two floods, and tries for a higher
# peak. It sends in bursts, which would raise the single calls' latency at half load.
# shellcheck source=bench/rig.sh
source "$(dirname "${BASH_SOURCE[0]}")/rig.sh"
if [[ ${FLOOD:-} == h2load ]]; then
  # shellcheck source=bench/h2load.sh
  source "$(dirname "${BASH_SOURCE[0]}")/h2load.sh"
elif [[ -n ${FLOOD:-} ]]; then
  echo "FLOOD can only be h2load" >&2
  exit 2
fi
seconds=10
stampede-bench --write-keys "$work/keys" --bits "$1"
start_server --keys "$work/keys" "${@:2}"

# usage: watch_server STEP. Gives the server's row every 2 s of a step, and fails if it is unhealthy.
watch_server() {
  for ((second = 2; second <= seconds; second += 2)); do
    sleep 2
    http_get /healthz | grep -c '^ok' >/dev/null
    server_row "$1-second-$second"
  done
}

batch=${BATCH:-$(($(metric queue_capacity) > 65536 ? 1024 : 64))}
key=insecure-$1-0
seconds=2 row peak --batch "$batch" | tee "$work/peaks"
[[ -z ${FLOOD:-} ]] || seconds=2 h2load_row h2load-peak "$key" "$batch" | tee -a "$work/peaks"
server_row after-peak
rate=$(sed -E 's/.*"items_per_second": ([0-9]+).*/\1/' "$work/peaks" | sort -n | tail -n 1)

for step in half-load:$((rate / 2)) twofold:$((rate * 2)) tenfold:$((rate * 10)); do
  name=${step%:*}
  if [[ -n ${FLOOD:-} && $name != half-load ]]; then
    h2load_row "$name" "$key" "$batch" "${step#*:}" &
  else
    row "$name" --batch "$batch" --rate "${step#*:}" --concurrency 16384 &
  fi
  flood=$!
  watch_server "$name" &
  probe=$!
  sleep 0.5
  caller=second warmup=0.5 row "singles-at-$name" --batch 1 --rate 500
  wait $flood
  wait $probe
done
server_row end
stop_server
