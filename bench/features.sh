#!/usr/bin/env bash
# usage: bench/features.sh SECONDS ROUNDS
# Measures what a JWT, traces at 1% and --usage-metrics add to single calls, where they weigh most,
# as geometric means of two or more ROUNDS with their standard errors. Then measures those calls in a
# flood of bad JWTs, and the utilisation that the server reports at each of RATES. Prints lines of
# JSON. Needs otelcol and h2load on PATH.
# shellcheck source=bench/rig.sh
source "$(dirname "${BASH_SOURCE[0]}")/rig.sh"
seconds=$1 warmup=0.5 key=insecure-2048-0 collector=127.0.0.1:${COLLECTOR_PORT:-14318}
stampede-bench --write-keys "$work/keys" --bits 2048

base64url() { basenc --base64url --wrap=0 | tr -d =; }
# usage: jwt KEY. Prints one as long as a Kubernetes pod's.
jwt() {
  local signed
  signed=$(base64url <<<'{"alg":"RS256"}').$(printf '{"iss":"bench","sub":"job","aud":"stampede","exp":%d,"more":"%0550d"}' \
    $((EPOCHSECONDS + 3600)) 0 | base64url)
  echo "$signed.$(printf %s "$signed" | openssl dgst -sha256 -sign "$1" | base64url)"
}
for name in issuer forger; do
  openssl genrsa -out "$work/$name.key" 2048
  jwt "$work/$name.key" >"$work/$name.jwt"
done
modulus=$(openssl rsa -in "$work/issuer.key" -noout -modulus | cut -d= -f2 | basenc --base16 -d | base64url)
echo "{\"keys\": [{\"kty\": \"RSA\", \"e\": \"AQAB\", \"n\": \"$modulus\"}]}" >"$work/jwks.json"
openssl rand -hex 32 | tr -d '\n' >"$work/token"
cat >>"$work/access.yaml" <<RULES
  - {identity: plain, keys: ["*"], operations: [sign, get], token_sha256: "$(sha256sum <"$work/token" | cut -c1-64)"}
  - {identity: job, keys: ["*"], operations: [sign, get], jwt: {issuer: bench, audience: stampede, subject: job}}
issuers: [{issuer: bench, jwks_file: jwks.json}]
RULES

cat >"$work/collector.yaml" <<CONFIGURATION
receivers: {otlp: {protocols: {http: {endpoint: "$collector"}}}}
exporters: {file: {path: /dev/null, format: proto}}
service:
  telemetry: {metrics: {level: none}, logs: {level: error}}
  pipelines: {traces: {receivers: [otlp], exporters: [file]}}
CONFIGURATION
otelcol "--config=file:$work/collector.yaml" &

declare -A servers
remember() { servers[$1]="$server $grpc $http"; }
use() { read -r server grpc http <<<"${servers[$1]}"; }
start_server --keys "$work/keys" --usage-metrics 100 && remember named
# With the short delay, spans leave while their run is being measured.
OTEL_EXPORTER_OTLP_ENDPOINT=http://$collector OTEL_TRACES_SAMPLER=parentbased_traceidratio \
  OTEL_TRACES_SAMPLER_ARG=0.01 OTEL_BSP_SCHEDULE_DELAY=250 \
  start_server --keys "$work/keys" && remember traced
start_server --keys "$work/keys" && remember plain
start_server --keys "$work/keys" && remember control

# usage: single_row NAME TOKEN_FILE
single_row() { row "$1" $key --batch 1 --concurrency 1000 --token-file "$work/$2"; }

# usage: cost SERVER TOKEN_FILE. Prints calls a second, and the processor seconds that the server and
# the caller together spend on one. Fails if any did. In a subshell, or `time` would count any other
# child that ends meanwhile.
cost() (
  use "$1"
  local TIMEFORMAT='%U %S' ticks calls
  ticks=$(cpu_ticks) calls=$(metric operations_total)
  { time single_row "$1" "$2" >"$work/$1.json"; } 2>"$work/$1.time"
  [[ $(<"$work/$1.json") =~ \"items_per_second\":\ ([0-9.]+).*\"failed\":\ 0, ]]
  awk -v rate="${BASH_REMATCH[1]}" -v ticks=$(($(cpu_ticks) - ticks)) -v hertz="$(getconf CLK_TCK)" \
    -v calls=$(($(metric operations_total) - calls)) \
    '{ print rate, (ticks / hertz + $1 + $2) / calls }' "$work/$1.time"
)

# A shared host's speed drifts by a quarter within seconds, so each variant runs at the same time as
# the control, and plain/token shows what differs by chance.
for ((round = 0; round < $2; ++round)); do
  for variant in $(shuf --echo plain/token plain/issuer.jwt traced/token named/token); do
    cost control token >"$work/control" &
    cost "${variant%/*}" "${variant#*/}" >"$work/variant"
    wait $!
    echo "${variant/\//-} $(<"$work/variant") $(<"$work/control")"
  done
done >"$work/pairs"
awk '
  function add(name, ratio) { sum[$1, name] += log(ratio); squares[$1, name] += log(ratio) ^ 2 }
  function percent(row, name, mean) {
    mean = sum[row, name] / n[row]
    return sprintf("\"%s_percent\": %.1f, \"%s_error\": %.1f", name, 100 * (exp(mean) - 1), name,
      100 * sqrt((squares[row, name] / n[row] - mean ^ 2) / (n[row] - 1)))
  }
  { ++n[$1]; both[$1] += $2 + $4; add("rate", $2 / $4); add("processor", $3 / $5) }
  END {
    for (row in n) printf "{\"row\": \"%s\", %s, %s, \"both_per_second\": %.0f}\n", row,
      percent(row, "rate"), percent(row, "processor"), both[row] / n[row]
  }' "$work/pairs"
use traced && echo "{\"row\": \"traces-lost\", \"calls\": $(metric traces_lost_total)}"

use plain
single_row jwt-alone issuer.jwt
printf '\0\0\0\0\0' >"$work/empty"
h2load --duration $((${seconds%.*} + 2)) --clients 8 --max-concurrent-streams 256 --data "$work/empty" \
  --header 'content-type: application/grpc' --header 'te: trailers' \
  --header "authorization: Bearer $(<"$work/forger.jwt")" "https://$grpc/stampede.v1.SignerService/Sign" \
  >"$work/flood.log" &
flood=$!
single_row jwt-in-a-flood issuer.jwt
wait $flood
awk '/^finished in/ { printf "{\"row\": \"flood\", \"refusals_per_second\": %.0f}\n", $4 }' "$work/flood.log"

# The gauge is a mean over 10 s.
for rate in ${RATES-1e6 2e6 3e6}; do
  line=$(seconds=10.5 row "rate-$rate" $key --batch 1024 --rate "$rate")
  echo "${line%\}*}, \"utilization\": $(http_get /metrics | awk '/^stampede_engine_utilization/ { last = $NF > last ? $NF : last } END { print last }')}"
done
