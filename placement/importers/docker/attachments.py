"""The files that a Compose or Kamal file names. They come with it: the server reads no path."""

import posixpath
import re
from collections.abc import Callable, Iterable

File = tuple[str, bytes]
Fetch = Callable[[str], Iterable[File]]  # the file at a path, or the files under it
# The command line adds an empty file of this name to a folder that it may be sending in part.
INCOMPLETE = ".berth-incomplete"


def joined(*parts: str) -> str:
    """A path among the attachments. It is never absolute, unlike a path on a host."""
    return posixpath.normpath(posixpath.join(*parts).replace("\\", "/").lstrip("/"))


def with_line_feeds(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


class Attachments:
    def __init__(self, files: Iterable[File], encoding: str, fetch: Fetch | None = None) -> None:
        """Only the command line has `fetch`, with which it finds out what to attach."""
        self.files = {joined(name): data for name, data in files}
        self.encoding, self.fetch = encoding, fetch
        self.used: dict[str, str] = {}  # by attachment, the path that it stands for
        self.unfetched: set[str] = set()  # the folders of which `fetch` gave no files

    def peek(self, path: str) -> str | None:
        """The attachment at this path. A browser sends no folders, so a bare name matches too."""
        return next((name for name in (path, posixpath.basename(path)) if name in self.files), None)

    def find(self, path: str) -> str | None:
        """As `peek`, but one attachment stands for only one path."""
        self._fetch(path)
        name = self.peek(path)
        return name if name and self.used.setdefault(name, path) == path else None

    def text(self, path: str) -> str | None:
        """None if the file is missing, or is not text."""
        name = self.find(path)
        try:
            text = self.files[name].decode(self.encoding) if name else None
        except UnicodeDecodeError:
            return None
        return None if text is None or "\0" in text else text.removeprefix("\ufeff")

    def under(self, folder: str) -> list[str]:
        """All of a folder's files, or none if it is known to have more."""
        if not self._fetch(folder):
            self.unfetched.add(folder)
        if (mark := f"{folder}/{INCOMPLETE}") in self.files:
            self.used[mark] = mark
            return []
        return sorted(name for name in self.files if name.startswith(f"{folder}/"))

    def _fetch(self, path: str) -> bool:
        fetched = list(self.fetch(path)) if self.fetch else []
        for name, data in fetched:
            self.files.setdefault(name, data)
        return bool(fetched)
