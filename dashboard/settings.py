"""Settings come from BERTH_* variables, which docs/operating.md lists."""

import os
from pathlib import Path
from urllib.parse import urlsplit

import environ
from django.http.request import split_domain_port

from dashboard import datadir
from dashboard.sso.config import read_provider
from placement.spec import limits

env = environ.Env()

# A wheel carries templates, static files and examples inside the package.
PACKAGE = Path(__file__).resolve().parent
ASSETS = PACKAGE if (PACKAGE / "examples").is_dir() else PACKAGE.parent

DATA_DIR = datadir.prepare(Path(env.str("BERTH_DATA_DIR", ".berth")))
SECRET_KEY = env.str("BERTH_SECRET_KEY", "") or datadir.secret_key(DATA_DIR)
DEBUG = env.bool("BERTH_DEBUG", False)

PUBLIC_URL = env.str("BERTH_PUBLIC_URL", "").rstrip("/")
TRUSTED_PROXIES = env.list("BERTH_TRUSTED_PROXIES", default=["127.0.0.1", "::1"])
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")
ALLOWED_HOSTS = [split_domain_port(urlsplit(PUBLIC_URL).netloc)[0] or "*", *LOOPBACK_HOSTS]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
SECURE_SSL_REDIRECT = PUBLIC_URL.startswith("https://")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = env.bool("BERTH_SECURE_COOKIES", SECURE_SSL_REDIRECT)
if SECURE_SSL_REDIRECT:
    SECURE_HSTS_SECONDS = 365 * 86_400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
# Cookies ignore the port, and instances may listen on this same machine.
SESSION_COOKIE_NAME = "berth_session"

if env.str("BERTH_DATABASE_URL", ""):
    DATABASES = {"default": env.db_url("BERTH_DATABASE_URL")}
else:
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": DATA_DIR / datadir.DATABASE_FILE,
        }
    }
DATABASES["default"] |= {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        # Without temporary files, a write works even while connections take every open file.
        "init_command": (
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA temp_store=MEMORY"
        ),
    }
else:  # so that a database which has failed over, and left no answer, is connected to afresh
    DATABASES["default"]["OPTIONS"] = {
        "connect_timeout": 5,
        "keepalives_idle": 5,
        "keepalives_interval": 1,
        "tcp_user_timeout": 10_000,
        **DATABASES["default"].get("OPTIONS", {}),
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

BROKER_URL = env.str("BERTH_BROKER_URL", "")
BROKER_MASTER = env.str("BERTH_BROKER_MASTER", "mymaster")  # its name among Redis Sentinels
HISTORY_DAYS = env.int("BERTH_HISTORY_DAYS", 90)

INSTALLED_APPS = [
    "dashboard",
    "placement",
    "dashboard.admin.apps.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]
MIDDLEWARE = [
    "dashboard.health.answer_checks",
    "dashboard.loopback.trust_loopback",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "dashboard.signin.RememberBrowser",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "dashboard.middleware.PageMiddleware",
]
ROOT_URLCONF = "dashboard.urls"
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.INPUT_BYTES
DATA_UPLOAD_MAX_NUMBER_FILES = limits.LIST_ITEMS  # importing a folder sends each file in it
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20 * limits.LIST_ITEMS  # a form sends several for each row

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
STATIC_URL = "static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True  # so there is no collectstatic step

AUTHENTICATION_BACKENDS = ["dashboard.signin.ThrottledBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
OIDC_PROVIDER = read_provider(os.environ)
LOGIN_URL = LOGOUT_REDIRECT_URL = "/login/"
LOGIN_REDIRECT_URL = "/"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "dashboard.api.access.Bearer",
        "dashboard.api.access.SignedIn",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["dashboard.api.access.MayLook"],
    "DEFAULT_PARSER_CLASSES": [],  # bodies go to `spec` as they were typed
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "dashboard.api.schema.Described",
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "dashboard.api.access.OneFormat",
    "EXCEPTION_HANDLER": "dashboard.api.errors.handle",
    "UNICODE_JSON": False,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Berth",
    "DESCRIPTION": "Decides which hosts run each service, and rolls changes out to them safely.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "POSTPROCESSING_HOOKS": [],
    "SERVE_PERMISSIONS": ["dashboard.api.access.MayLook"],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    # Groups start closed: from 150 rows on, Swagger UI draws only those on screen, which hides the
    # rest from the browser's search.
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "docExpansion": "none", "validatorUrl": None},
}

TIME_ZONE = env.str("BERTH_TIME_ZONE", "UTC")
USE_I18N = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "fmt": "%(levelname)s %(name)s %(message)s",
            "rename_fields": {"levelname": "level", "name": "logger"},
            "timestamp": True,
        },
    },
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": env.str("BERTH_LOG_FORMAT", "text"),
        }
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        # Libraries stay at WARNING: httpx would log the addresses of webhooks.
        "berth": {"level": env.str("BERTH_LOG_LEVEL", "warning").upper()},
    },
}
