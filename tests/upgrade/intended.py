"""Every way in which the current code shows the release's data differently, with the reason.

A failing comparison prints the path and both values. If the difference is meant, add it here, as
narrowly as it can be said, and put what users must do about it in CHANGELOG.md.
"""

import re

from tests.upgrade.comparison import ABSENT, Intended

FORMER_DEFAULTS = (
    *("project", "all", "ignore", "TERM", {"signal": "TERM"}),
    *({}, "group", {"send_to": "group"}, "keep", "local"),
)

AFTER_UPGRADING = [
    Intended(
        "capacity/needed",
        "Advice no longer needs a host for new ones to resemble.",
        lambda before, now: before is None and now["like"] is None,
    ),
    Intended(
        "*/run/user | */run/publish | */run/image_health | */run/stop | */run/stop/signal"
        " | */run/stop/send_to | */run/limits | */run/hooks/leftovers | */run/*/mode",
        "A stored service's defaults are written down, since new services get others.",
        lambda before, now: before in (ABSENT, None) and now in FORMER_DEFAULTS,
    ),
    Intended(
        "*/run/artifact/url | */gates/*/http",
        "A URL's login has moved into a secret.",
        lambda before, now: now == re.sub("//[^/]*@", "//", before),
    ),
    Intended(
        "export/*-login-* | secrets/*-login-*",
        "These secrets hold the logins.",
        lambda before, now: before == ABSENT and now["kind"] == "Secret",
    ),
    Intended(
        "export/*/snapshot/tainted_for/*",
        "Time has passed since the host was tainted.",
        lambda before, now: now != ABSENT and now != before,
    ),
]

AFTER_RESTORING = [
    Intended(
        "events/*",
        "A restore is recorded.",
        lambda before, now: before == ABSENT and now["type"] == "installation.restored",
    ),
    Intended(
        "restore/held | restore/differences/*",
        "Scheduling is held, and no host has been heard yet.",
        lambda _, now: now is True or now["heard"] is False,
    ),
    Intended(
        "services/*/status/pending",
        "Migrating gives each service a pass, which waits while scheduling is held.",
        lambda _, now: now is True,
    ),
    Intended(
        "services/*/wait/*outcome | services/*/wait/*/message",
        "Waiting for a service says that its pass is held.",
        lambda _, now: now == "blocked" or now.startswith("Scheduling is held"),
    ),
    Intended(
        "discovery/*",
        "Until the hosts have reported, proxies get no answer, and so keep what they have.",
        lambda _, now: now == 503,
    ),
]
