"""Django's settings, from the environment. docs/configuration.md lists the variables."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ

from ciwatch import home
from ciwatch.access.addresses import is_loopback
from ciwatch.access.providers import from_environment
from ingest.errors import UserError

PACKAGE = Path(__file__).resolve().parent
_RESOURCES = home.ROOT if home.IS_CHECKOUT else PACKAGE


def _flag(name: str) -> bool:
    return os.environ.get(name, "").strip().lower() in ("1", "true", "yes", "on")


def _database() -> dict[str, Any]:
    if not (url := os.environ.get("DATABASE_URL", "").strip()):
        pragmas = "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA cache_size=-32000"
        options = {"transaction_mode": "IMMEDIATE", "timeout": 60, "init_command": pragmas}
        options["cached_statements"] = 1024  # one round of work has several hundred, and Python would keep 128
        return {"ENGINE": "django.db.backends.sqlite3", "NAME": CIWATCH_HOME / "ciwatch.sqlite3", "OPTIONS": options}
    try:
        database = environ.Env.db_url_config(url) if url.startswith(("postgres://", "postgresql://")) else {}
    except ValueError:
        database = {}
    if not database.get("NAME"):
        raise UserError("DATABASE_URL is no PostgreSQL address; set it to postgres://USER:PASSWORD@HOST/NAME.")
    options = {"connect_timeout": 10} | database.get("OPTIONS", {})
    # Without server-side cursors it also works behind a pooler.
    return dict(database, OPTIONS=options, CONN_HEALTH_CHECKS=True, DISABLE_SERVER_SIDE_CURSORS=True)


CIWATCH_HOME = home.folder()
CIWATCH_URL = os.environ.get("CIWATCH_URL", "").strip().rstrip("/") or "http://127.0.0.1:8000"
CIWATCH_DEMO = _flag("CIWATCH_DEMO")
REDIS_URL = os.environ.get("REDIS_URL", "").strip()
FIGURES_FILE = _RESOURCES / "docs" / "figures.md"

_address = urlsplit(CIWATCH_URL)
if _address.scheme not in ("http", "https") or not _address.hostname or _address.path:
    raise UserError("CIWATCH_URL is not a site's address; set it to one with no path, such as https://ci.example.com.")
if REDIS_URL and not REDIS_URL.startswith(("redis://", "rediss://")):
    raise UserError("REDIS_URL is no Redis address; set it to redis://HOST:6379/0.")

DEBUG = False
SECRET_KEY = os.environ.get("CIWATCH_SECRET_KEY") or home.secret_key()
ROOT_URLCONF = "ciwatch.urls"
PIPELINE = "ciwatch.pipeline.PIPELINE"
SECTIONS = "ciwatch.config.SECTIONS"
WORK_APART = True  # commands do their work in a child process, which a time limit may end
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False
DATABASES = {"default": _database() | {"CONN_MAX_AGE": None}}
# Only login attempts are counted here, and every web process must see the same count.
CACHES = {"default": {"BACKEND": "django.core.cache.backends.db.DatabaseCache", "LOCATION": "ciwatch_cache"}}

SOCIALACCOUNT_PROVIDERS = from_environment()
INSTALLED_APPS = [
    "ciwatch",
    "dashboards",
    "ingest",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    *(f"allauth.socialaccount.providers.{name}" for name in SOCIALACCOUNT_PROVIDERS),
    "django_htmx",
    "ninja",  # its documentation page then uses local files
]
MIDDLEWARE = [
    "ciwatch.operations.health.answer_first",
    "django.middleware.security.SecurityMiddleware",
    "ciwatch.access.middleware.content_security_policy",
    "django.middleware.gzip.GZipMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "ciwatch.access.middleware.newest_settings",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "dashboards.kit.carrying.carry_scope",
    "ciwatch.access.middleware.Gate",
    "ciwatch.access.failures.ProviderOutage",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_RESOURCES / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": ["django.template.context_processors.request", "ciwatch.access.middleware.context"],
            "builtins": [
                "dashboards.kit.tags",
                "dashboards.findings.tags",
                "dashboards.reruns.tags",
                "dashboards.benchmarks.remarks",
                "dashboards.status.mark",
                "ciwatch.administration.tags",
                "django.templatetags.static",
            ],
        },
    }
]

STATIC_URL = "/static/"
_plotly = find_spec("plotly")
STATICFILES_DIRS = [("plotly", Path(_plotly.origin or "").parent / "package_data")] if _plotly else []
WHITENOISE_USE_FINDERS = True  # served from the packages, with nothing to collect
WHITENOISE_MAX_AGE = 3600

LOGIN_REQUIRED = _flag("CIWATCH_LOGIN") or not is_loopback(_address.hostname)
PUBLIC_READING = _flag("CIWATCH_PUBLIC")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", _address.hostname]
ALLOWED_HOSTS += os.environ.get("CIWATCH_ALLOWED_HOSTS", "").replace(",", " ").split()
CSRF_TRUSTED_ORIGINS = [CIWATCH_URL]
SESSION_COOKIE_NAME = "ciwatch_session"
CSRF_COOKIE_NAME = "ciwatch_csrf"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _address.scheme == "https"
if SECURE_SSL_REDIRECT:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_REDIRECT_EXEMPT = ["^metrics$"]  # scraped from inside the network, with a token
    SECURE_HSTS_SECONDS = 365 * 86400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    SECURE_HSTS_PRELOAD = True
    ALLAUTH_TRUSTED_PROXY_COUNT = 1

LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
PASSWORD_RESET_TIMEOUT = 86400
ACCOUNT_ADAPTER = "ciwatch.access.adapters.Accounts"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_UNIQUE_EMAIL = False
ACCOUNT_RATE_LIMITS = {"login_failed": "10/m/ip,5/5m/key"}
SOCIALACCOUNT_ADAPTER = "ciwatch.access.adapters.SocialAccounts"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"()": "ciwatch.terminal.RedactingFormatter", "fmt": "%(asctime)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # A refused address may hold a one-time link, and the visitor is already told what is wrong.
    "loggers": {"django": {"handlers": [], "level": "ERROR"}, "django.security": {"level": "CRITICAL"}},
}
