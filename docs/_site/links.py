"""Finds broken links, and anything that a page would load from the network, in built HTML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

_IN_CSS = re.compile(r"""(?:url\(\s*|@import\s+(?=["']))(?:"([^"]*)"|'([^']*)'|([^)\s]*))""")
_ADDRESSES = {"href", "xlink:href", "src", "data", "poster", "action"}


@dataclass(frozen=True)
class Result:
    pages: int
    links: int  # within the site; the others cannot be followed offline
    problems: list[str]


class _File(HTMLParser):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.anchors = {""}
        self.links: list[str] = []  # followed on a click
        self.resources: list[str] = []  # loaded with the page
        (self._read_css if path.suffix == ".css" else self.feed)(path.read_text("utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in ((name, value) for name, value in attrs if value):
            if name == "id":
                self.anchors.add(value)
            elif name == "style":
                self._read_css(value)
            elif name == "srcset":
                self.resources += [each.split()[0] for each in value.split(", ")]
            elif name in _ADDRESSES:
                (self.links if tag == "a" else self.resources).append(value)

    def handle_data(self, data: str) -> None:
        if self.cdata_elem == "style":
            self._read_css(data)

    def _read_css(self, css: str) -> None:
        # A bare fragment is looked up in whichever page uses the style.
        urls = ("".join(found) for found in _IN_CSS.findall(css))
        self.resources += [url for url in urls if not url.startswith("#")]


def check(site: Path) -> Result:
    site = site.resolve()
    files = {p: _File(p) for p in sorted(site.rglob("*")) if p.suffix in (".html", ".css", ".svg")}
    problems = [
        f"{path.relative_to(site).as_posix()}: {problem}"
        for path in files
        for problem in dict.fromkeys(_problems_of(path, files, site))
    ]
    urls = [urlsplit(each) for file in files.values() for each in (*file.links, *file.resources)]
    inner = sum(not (url.scheme or url.netloc) for url in urls)
    return Result(sum(path.suffix == ".html" for path in files), inner, problems)


def _problems_of(path: Path, files: dict[Path, _File], site: Path) -> Iterator[str]:
    for address in (*files[path].links, *files[path].resources):
        url = urlsplit(address)
        if url.scheme == "data":
            continue
        if url.netloc or url.scheme == "mailto":
            if address in files[path].resources:
                yield f"loads {address} from the network"
            continue
        target = (path.parent / unquote(url.path)).resolve() if url.path else path
        # From file:// a folder has no index, and an absolute path breaks when the site moves.
        if url.path.startswith("/") or not (target.is_relative_to(site) and target.is_file()):
            yield f"{address} is no file of the site"
        elif target in files and unquote(url.fragment) not in files[target].anchors:
            yield f"{address} names no anchor there"
