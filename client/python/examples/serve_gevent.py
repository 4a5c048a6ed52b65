"""Serves issuer.py under gevent, on a free port that it prints."""

from gevent import monkey, pywsgi

if __name__ == "__main__":
    monkey.patch_all()
    from issuer import application

    server = pywsgi.WSGIServer(("127.0.0.1", 0), application, log=None)
    server.start()
    print(server.server_port, flush=True)
    server.serve_forever()
