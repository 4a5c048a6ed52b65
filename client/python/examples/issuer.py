"""A Django view that issues tokens with joserfc. The other two files here serve it on greenlets.

Verifiers get the public keys from the server's /jwks/jwt. The view asks nobody who they are, which
a real issuer must.
"""

import os
import time

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.urls import path
from joserfc import jwt

import stampede

client = stampede.Client(os.environ.get("SIGNER", "127.0.0.1:50051"))


def token(request: HttpRequest) -> HttpResponse:
    claims = {"sub": request.GET["subject"], "exp": int(time.time()) + 300}
    signed = client.with_primary(
        "jwt",
        lambda signer: jwt.encode(
            {"alg": "RS256", "kid": signer.kid}, claims, signer.joserfc_key()
        ),
    )
    # Stands for the application's own queries, which Django refuses where an event loop runs.
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
    return HttpResponse(signed, content_type="application/jwt")


urlpatterns = [path("token", token)]
settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["127.0.0.1"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
)
application = get_wsgi_application()
