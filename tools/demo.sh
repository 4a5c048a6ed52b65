#!/usr/bin/env bash
# usage: demo.sh STAMPEDE-SERVER STAMPEDE OPENSSL [FLAG OF `stampede load`]...
# tools/demo supplies the three programs. Leaves no file and no process behind.
set -euo pipefail
server=$1 stampede=$2 openssl=$3
shift 3

folder=$(mktemp -d)
clean_up() {
  # The server holds nothing worth draining.
  for pid in $(jobs -pr); do kill -KILL "$pid" || true; done
  wait 2>/dev/null
  rm -rf "$folder"
}
trap clean_up EXIT
trap 'exit 130' HUP INT TERM

fail() {
  echo "demo: $1" >&2
  cat "$2" >&2
  exit 1
}

"$stampede" keygen demo --keys "$folder/keys" >/dev/null
echo "Made a throw-away RSA-2048 key."

touch "$folder/server.log"
"$server" --keys "$folder/keys" --listen 127.0.0.1:0 --http-listen 127.0.0.1:0 \
  >>"$folder/server.log" 2>&1 &
server_pid=$!
address=
while [[ -z $address ]]; do
  if ((SECONDS > 120)) || ! kill -0 "$server_pid" 2>/dev/null; then
    fail "the server did not start:" "$folder/server.log"
  fi
  sleep 0.05
  address=$(sed -n 's/.*Serving gRPC on \([^ ]*\) and .*/\1/p' "$folder/server.log")
done
echo "Started stampede-server on $address."

echo "Hello, Stampede" >"$folder/message"
"$stampede" sign demo "$folder/message" --output "$folder/signature" --server "$address"
"$stampede" keys demo --pem --server "$address" >"$folder/public.pem"
verdict=$("$openssl" dgst -sha256 -verify "$folder/public.pem" -signature "$folder/signature" \
  "$folder/message")
echo "Signed a message through gRPC. OpenSSL says: $verdict."

printf 'Signing as fast as this machine can...\n\n'
"$stampede" load demo --server "$address" --warmup 500ms --duration 3s "$@" 2>"$folder/load.log" ||
  fail "the load failed:" "$folder/load.log"
