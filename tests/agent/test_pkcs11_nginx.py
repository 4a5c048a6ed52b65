"""nginx through libp11. Python's TLS client, which never loads the module, checks its work."""

import contextlib
import os
import signal
import socket
import ssl

from recipes import add_programs, blocks, serve, write
from rig import MODULE, eventually

WORKERS = 4
CONFIGURATION = """
daemon off;
pid nginx.pid;
user nobody nogroup;
worker_processes {workers};
error_log stderr notice;
{engine}
events {{}}
http {{
    access_log off;
    client_body_temp_path temporary;
    fastcgi_temp_path temporary;
    proxy_temp_path temporary;
    scgi_temp_path temporary;
    uwsgi_temp_path temporary;
    {server}
}}
"""
PROTOCOLS = (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3)


def configure(rig, version):
    certificate = f"web{version}.crt"
    rig.ask("cert", "web", f"--key-version={version}", "--names=DNS:web.test", "-o", certificate)
    engine, server = blocks("nginx", "nginx")
    server = server.replace("listen 443", f"listen unix:{rig.folder}/web.sock")
    assert "unix:" in server
    server = server.replace("web.crt", certificate).replace("web.v1", f"web.v{version}")
    write(rig, "nginx.conf", CONFIGURATION.format(workers=WORKERS, engine=engine, server=server))


@contextlib.contextmanager
def running(rig):
    command = ["nginx", "-e", "stderr", "-p", rig.folder, "-c", rig.folder / "nginx.conf"]
    nginx = rig.start("nginx", *command, ready="start worker", PKCS11_MODULE_PATH=str(MODULE))
    try:
        yield nginx
    finally:
        nginx.terminate()  # Killing it would leave its workers.
        nginx.wait()
        print(rig.log("nginx"))


def fetch(rig, protocol, *versions):
    """Makes one full handshake, trusting only those versions' certificates."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = context.maximum_version = protocol
    certificates = [(rig.folder / f"web{version}.crt").read_text() for version in versions]
    context.load_verify_locations(cadata="".join(certificates))
    with context.wrap_socket(socket.socket(socket.AF_UNIX), server_hostname="web.test") as tls:
        tls.connect(str(rig.folder / "web.sock"))
        tls.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert tls.makefile().read().endswith("\nhello\n")


def reload(rig, nginx, *versions):
    """Keeps making handshakes until the old workers have gone."""
    gone = rig.log("nginx").count("exited with code 0") + WORKERS
    nginx.send_signal(signal.SIGHUP)

    def has_reloaded():
        for protocol in PROTOCOLS:
            fetch(rig, protocol, *versions)
        assert "[emerg]" not in rig.log("nginx")
        return rig.log("nginx").count("exited with code 0") == gone

    eventually(has_reloaded)


def check_handshakes(rig, version):
    for protocol in PROTOCOLS * 20:
        fetch(rig, protocol, version)
    # Those were signed with PSS. Older clients have only PKCS#1 v1.5.
    peer = ["-unix", "web.sock", "-CAfile", f"web{version}.crt", "-verify_return_error"]
    printed = rig.run("openssl", "s_client", *peer, "-tls1_2", "-sigalgs", "RSA+SHA256", stdin="")
    assert "Peer signature type: RSA\n" in printed


def test_nginx_serves_tls_1_2_and_1_3_through_reloads_and_a_rotation(rig):
    add_programs(rig)
    # Only under root do the workers change their user.
    rig.folder.chmod(0o711)
    serve(rig, "web", agent_flags=["--group=nogroup"] if os.getuid() == 0 else [])
    configure(rig, 1)

    with running(rig) as nginx:
        check_handshakes(rig, 1)
        reload(rig, nginx, 1)
        check_handshakes(rig, 1)

        rig.keygen("web")
        listing = ["pkcs11-tool", "--module", MODULE, "--list-objects"]
        eventually(lambda: "web.v2" in rig.run(*listing))
        configure(rig, 2)
        reload(rig, nginx, 1, 2)
        check_handshakes(rig, 2)

    assert "[alert]" not in rig.log("nginx")
    assert "[crit]" not in rig.log("nginx")
