"""Signing in and out, and the one-time link by which a person chooses a password."""

from allauth.account import views as account
from allauth.urls import build_provider_urlpatterns
from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.contrib.auth.views import PasswordResetConfirmView
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.utils.http import urlsafe_base64_encode


def one_time_link(user: User) -> str:
    """It stops working when the password is set, or after a day."""
    user_id = urlsafe_base64_encode(str(user.pk).encode())
    token = default_token_generator.make_token(user)
    return settings.CIWATCH_URL + reverse("welcome", args=[user_id, token])


def first_administrator() -> User | None:
    """For as long as nobody has signed in."""
    if User.objects.exclude(last_login=None).exists():
        return None
    user = User.objects.filter(username="admin").first() or User.objects.create_superuser("admin")
    return user if user.is_active else None


def bad_request(_request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        text = "ciwatch does not answer to this host name; set CIWATCH_URL to the address that people use."
    else:
        text = "The request is malformed or too large."
    return HttpResponse(text, "text/plain", status=400)


def not_signed_in(request: HttpRequest) -> HttpResponse:
    problem = "The sign-in was cancelled, or the account is switched off; try again, or ask an administrator."
    return render(request, "problem.html", {"title": "You are not signed in", "problem": problem}, status=403)


class Welcome(PasswordResetConfirmView):
    def get_user(self, uidb64: str) -> User | None:
        user = super().get_user(uidb64)
        return user if isinstance(user, User) and user.is_active else None


welcome = Welcome.as_view(template_name="account/welcome.html", post_reset_login=True, success_url="/")

urlpatterns = [
    path("login/", account.login, name="account_login"),
    path("logout/", account.logout, name="account_logout"),
    path("welcome/<uidb64>/<token>/", welcome, name="welcome"),
    path("inactive/", not_signed_in, name="account_inactive"),
    path("cancelled/", not_signed_in, name="socialaccount_login_cancelled"),
    *build_provider_urlpatterns(),
]
