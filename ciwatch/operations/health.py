from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, JsonResponse

from ciwatch.access.middleware import View


def answer_first(view: View) -> View:
    """/healthz comes before the host check and the redirect to HTTPS, which a load balancer's probe would fail."""

    def respond(request: HttpRequest) -> HttpResponse:
        if request.path != "/healthz":
            return view(request)
        try:
            with connection.cursor() as cursor:
                cursor.execute("SELECT 1")
        except Error:
            return JsonResponse({"status": "the database is not answering"}, status=503)
        return JsonResponse({"status": "ok"})

    return respond
