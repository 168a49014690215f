from django.urls import include, path

from ciwatch.access import views as access
from ciwatch.operations.metrics import metrics
from ingest.github.webhooks import receive

urlpatterns = [
    path("metrics", metrics, name="metrics"),
    path("webhooks/github", receive, name="webhook"),
    path("accounts/", include(access.urlpatterns)),
    path("", include("ciwatch.administration.urls")),
    path("", include("dashboards.urls")),
]
handler400 = access.bad_request
