#!/usr/bin/env bash
# usage: bench/pkcs11.sh SECONDS [SERVER FLAG]...
# Measures the PKCS#11 module through one agent, which has mutual TLS to the server, beside SoftHSM
# and beside nginx with its key in a file. Prints lines of JSON. Needs stampede-pkcs11-load,
# softhsm2-util, nginx and wrk on PATH. SOFTHSM and LIBP11 say where SoftHSM's module
# and libp11's engine are, if not where Debian has them.
# shellcheck source=bench/rig.sh
source "$(dirname "${BASH_SOURCE[0]}")/rig.sh"
seconds=$1 cores=$(nproc) key=insecure-2048-0 tls_key=insecure-4096-0
libraries=$(dirname "$(command -v stampede)")/../lib
module=$libraries/libstampede-pkcs11.so
# For handshakes, nginx, the agent and the server share half the cores, and their clients have the rest.
half=$((cores / 2))
serving=0-$((half - 1))
softhsm=${SOFTHSM:-/usr/lib/softhsm/libsofthsm2.so}
export STAMPEDE_AGENT=unix:$work/agent.sock SOFTHSM2_CONF=$work/softhsm.conf
cat >"$work/openssl.cnf" <<CONFIGURATION
openssl_conf = start
[start]
engines = engines
[engines]
pkcs11 = libp11
[libp11]
dynamic_path = ${LIBP11:-/usr/lib/x86_64-linux-gnu/engines-3/pkcs11.so}
MODULE_PATH = $module
init = 1
CONFIGURATION
printf '%s\n' 'openssl_conf = start' '[start]' 'ssl_conf = ssl' '[ssl]' 'system_default = all' '[all]' \
  'Groups = X25519' >"$work/client.cnf"
ulimit -n "$(ulimit -Hn)"

# usage: signing_row NAME MODULE PROCESSES THREADS
signing_row() {
  stampede-pkcs11-load "$2" $key --seconds "$seconds" --processes "$3" --threads "$4" |
    sed "s/^{/{\"row\": \"$1\", /"
}

# usage: handshake_row NAME KEY WORKERS CONNECTIONS. No session is resumed, and no connection kept.
handshake_row() {
  local address=127.0.0.1:${NGINX_PORT:-18443} nginx clients=()
  cat >"$work/nginx.conf" <<CONFIGURATION
daemon off; user $(id -un) $(id -gn); worker_processes $3; pid nginx.pid;
events { worker_connections 1024; }
http {
  access_log off; keepalive_timeout 0;
  $(printf '%s_temp_path .; ' client_body proxy fastcgi uwsgi scgi)
  server {
    listen $address ssl reuseport; return 200 ok;
    ssl_protocols TLSv1.3; ssl_ecdh_curve X25519; ssl_session_tickets off;
    ssl_certificate tls.crt; ssl_certificate_key "$2";
  }
}
CONFIGURATION
  OPENSSL_CONF=$([[ $2 != engine:* ]] || echo "$work/openssl.cnf") \
    taskset --cpu-list "$serving" nginx -p "$work" -c nginx.conf -e stderr &
  nginx=$!
  sleep 3
  # wrk spins while it waits, so each has its own core. The bundle's OpenSSL is quicker than 3.0.
  for ((core = half; core < cores; ++core)); do
    LD_LIBRARY_PATH=$libraries OPENSSL_CONF=$work/client.cnf taskset --cpu-list $core wrk --threads 1 \
      --connections $(($4 / (cores - half))) --duration "$seconds" "https://$address/" >"$work/wrk.$core" &
    clients+=($!)
  done
  wait "${clients[@]}"
  # wrk counts each closed connection as a failed read, so those are left out.
  awk -v name="$1" -v workers="$3" '/^Requests.sec/ { rate += $2 }
    /Socket errors/ { failed += $4 + $8 + $10 }
    END { printf "{\"row\": \"%s\", \"workers\": %d, \"handshakes_per_second\": %.0f, \"failed\": %d}\n",
      name, workers, rate, failed }' "$work"/wrk.*
  kill $nginx
  wait $nginx
}

stampede-bench --write-keys "$work/keys" --bits 2048,4096
start_server --keys "$work/keys" "${@:2}"
stampede agent --listen "$STAMPEDE_AGENT" --server "$grpc" --tls-ca "$work/ca.crt" \
  --tls-cert "$work/$caller.crt" --tls-key "$work/$caller.key" &
agent=$!
sleep 1
stampede cert $tls_key --server "$STAMPEDE_AGENT" -o "$work/tls.crt"
# A call blocks its thread, so the rate is the threads over the latency.
(($(metric queue_capacity) > 65536)) && callers=1024 || callers=16
signing_row stampede "$module" 8 $((callers / 8))
# In turns, as a lone call varies between runs by more than the module adds.
for _ in {1..5}; do
  seconds=1 signing_row stampede-lone "$module" 1 1
  seconds=1 row grpc-lone $key --batch 1 --concurrency 1
done
for process in $server $agent; do taskset --all-tasks --pid --cpu-list "$serving" "$process" >/dev/null; done
# A worker waits for each signature, so there are many. The second row has the bundle's OpenSSL.
engine_key="engine:pkcs11:pkcs11:token=stampede;object=$tls_key;type=private"
handshake_row nginx-stampede "$engine_key" $((cores * 16)) $((cores * 32))
LD_LIBRARY_PATH=$libraries handshake_row nginx-stampede-new "$engine_key" $((cores * 16)) $((cores * 32))

mkdir "$work/tokens"
echo "directories.tokendir = $work/tokens" >"$SOFTHSM2_CONF"
softhsm2-util --module "$softhsm" --init-token --free --label peer --pin 1234 --so-pin 1234 >&2
softhsm2-util --module "$softhsm" --import "$work/keys/$key.pem" --token peer --pin 1234 \
  --label $key --id 01 >&2
signing_row softhsm "$softhsm" "$cores" 1
handshake_row nginx-file "keys/$tls_key.pem" "$half" $((cores * 8))
LD_LIBRARY_PATH=$libraries handshake_row nginx-file-new "keys/$tls_key.pem" "$half" $((cores * 8))
