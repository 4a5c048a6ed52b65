"""Serves issuer.py under eventlet, on a free port that it prints."""

import eventlet

if __name__ == "__main__":
    eventlet.monkey_patch()
    from eventlet import wsgi
    from issuer import application

    listener = eventlet.listen(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    wsgi.server(listener, application, log_output=False)
