"""Inside a transaction, Berth leaves its cache of the fleet as it is, and each test runs in one.

Every pass and page would read the whole fleet again, so this moves the cache on as a commit would.
"""

import re

from django.db import connection

from placement.models import Installation
from placement.store import cache, queries

# The cache holds nothing of the installation's own row, nor of tokens.
WRITE = re.compile(r'(UPDATE|INSERT INTO|DELETE FROM) "placement_(?!installation"|token")')

_installation = queries.Objects(Installation, Installation.objects.all)


class WarmCache:
    """Install it with `connection.execute_wrapper`."""

    def __init__(self):
        self.outermost = self._depth()

    def catch_up(self):
        if self._depth() == self.outermost:  # or the rows may yet be rolled back
            cache._cache.refresh(_installation()[0])

    def __call__(self, execute, sql, *rest):
        # A test that writes rows directly raises no version, so a refresh would miss them.
        if WRITE.match(sql) and self._depth() == self.outermost:
            cache._cache.clear()
        return execute(sql, *rest)

    def _depth(self):
        return sum(map(bool, connection.savepoint_ids))
