"""The Python caller of test_proxies.py, which gives its contract."""

import sys
from pathlib import Path

import stampede

server, authority, token_file, seconds = sys.argv[1:]
token = Path(token_file).read_text()
with stampede.Client(server, tls=stampede.Tls(ca=authority), token=token) as client:
    messages = sys.stdin.buffer.read().split()
    try:
        signatures = client.sign_many("jwt", messages, padding="pkcs1v15", timeout=int(seconds))
    except stampede.Error as error:
        sys.exit(f"{error.code.name}: {error}")
print(*(signature.hex() for signature in signatures), sep="\n")
