"""Copies the pages into one tree for Sphinx, laid out as the repository is."""

import re
import shutil
from pathlib import Path

from docs._site import REPOSITORY, cards, contents, exhibits, lessons

_LINK_TO_NOTEBOOK = re.compile(r"(\]\([^):\s]+)\.ipynb\b")
_LINK_TO_README = re.compile(r"(\]\((?:\.\./)*)README\.md\b")
# On GitHub it leads to the gallery's description. Here it becomes the page's own exhibit.
_LONE_LINK_TO_GALLERY = re.compile(r"^\[([^]]+)\]\([./\w]*gallery\.md\)$", re.MULTILINE)
_EXHIBITS = "<!-- site: exhibits -->"


def stage(source: Path) -> None:
    shutil.copytree(REPOSITORY / "docs/images", source / "docs/images")
    for page, text in _pages().items():
        path = source / f"{page}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_for_site(page, text) + contents.toctrees_of(page), "utf-8")
    for page in contents.LESSONS:
        shutil.copy(REPOSITORY / f"{page}.ipynb", source / "notebooks")


def _pages() -> dict[str, str]:
    paths = [*REPOSITORY.glob("docs/**/*.md"), REPOSITORY / "CHANGELOG.md"]
    pages = {
        path.relative_to(REPOSITORY).with_suffix("").as_posix(): path.read_text("utf-8")
        for path in paths
    }
    pages["index"] = (REPOSITORY / "README.md").read_text("utf-8")
    # What follows the mark is for those who read the repository.
    introduction, _ = pages[contents.GALLERY].split(_EXHIBITS)
    pages[contents.GALLERY] = introduction + cards.gallery()
    return pages | {p: lessons.as_markdown(REPOSITORY / f"{p}.ipynb") for p in contents.LESSONS}


def _for_site(page: str, text: str) -> str:
    text = _LINK_TO_README.sub(r"\1index.md", _LINK_TO_NOTEBOOK.sub(r"\1.md", text))
    if exhibit := exhibits.by_page().get(page):
        text, count = _LONE_LINK_TO_GALLERY.subn(lambda m: cards.invitation(exhibit, m[1]), text)
        if not count:
            raise SystemExit(f"{page}.md needs a line that is only a link to gallery.md.")
    return text
