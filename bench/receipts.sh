#!/usr/bin/env bash
# usage: bench/receipts.sh SECONDS
# Measures signatures that each wait for a line in the audit log's file, beside those of another key
# of the same server, and prints lines of JSON. That file grows by about 500 bytes a signature.
# shellcheck source=bench/rig.sh
source "$(dirname "${BASH_SOURCE[0]}")/rig.sh"
seconds=$1
stampede-bench --write-keys "$work/keys" --bits 2048 --keys 2
echo "audit: each" >"$work/keys/insecure-2048-1.yaml"
start_server --keys "$work/keys"
row counted insecure-2048-0 --batch 1024
row recorded insecure-2048-1 --batch 1024
stop_server
