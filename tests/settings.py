"""The product's settings, on an empty data folder and with none of the developer's own variables."""

import os
import tempfile

from ciwatch.cli import OWN_VARIABLES

for name in [name for name in os.environ if name.startswith(OWN_VARIABLES) and not name.startswith("CIWATCH_TEST")]:
    del os.environ[name]
_home = tempfile.TemporaryDirectory(prefix="ciwatch-tests-")
os.environ.update(CIWATCH_HOME=_home.name, DATABASE_URL=os.environ.get("CIWATCH_TEST_DATABASE_URL", ""))

from ciwatch.settings import *  # noqa: E402, F403

if not os.environ.pop("DATABASE_URL"):
    # Within a test each transaction is a savepoint with a name of its own, and these would push the queries out.
    DATABASES["default"]["OPTIONS"]["cached_statements"] = 4096  # noqa: F405
ALLOWED_HOSTS = ["testserver", "localhost", "127.0.0.1"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WORK_APART = False  # a child process could not see the test's transaction
