"""What the gallery shows, and the page of the manual to which each exhibit belongs."""

import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath

from docs._site import REPOSITORY, contents
from gradexplorer.model.finding import KINDS

FOLDER = "gallery"


@dataclass(frozen=True)
class Exhibit:
    page: str
    title: str
    summary: str = ""

    @property
    def name(self) -> str:
        return PurePosixPath(self.page).name

    @property
    def frame(self) -> str:
        """The page that puts the site's links above the report."""
        return f"{FOLDER}/{self.name}"

    @property
    def report(self) -> str:
        return f"{FOLDER}/runs/{self.name}.html"

    @property
    def picture(self) -> str:
        return f"{FOLDER}/runs/{self.name}.svg"


@cache
def guide() -> Exhibit:
    return Exhibit(contents.GUIDE, _title(_read(f"{contents.GUIDE}.md")))


@cache
def questions() -> list[Exhibit]:
    return [Exhibit(page, _title(_read(f"{page}.md"))) for page in contents.QUESTIONS]


@cache
def kinds() -> list[Exhibit]:
    rows = re.findall(r"^\| \[`(.+?)`\]\(kinds/\S+ \| (.+) \|$", _read("docs/diagnosis.md"), re.M)
    summaries = dict(rows)
    if missing := [kind for kind in KINDS if kind not in summaries]:
        raise SystemExit(f"The table of kinds in docs/diagnosis.md lacks {', '.join(missing)}.")
    return [Exhibit(f"docs/kinds/{k}", k, summaries[k].replace("`", "")) for k in KINDS]


@cache
def lessons() -> list[Exhibit]:
    firsts = {page: json.loads(_read(f"{page}.ipynb"))["cells"][0] for page in contents.LESSONS}
    return [Exhibit(page, _title("".join(cell["source"]))) for page, cell in firsts.items()]


def by_section() -> dict[str, list[Exhibit]]:
    return {"Questions": questions(), "Kinds of finding": kinds(), "Lessons": [guide(), *lessons()]}


def by_page() -> dict[str, Exhibit]:
    return {exhibit.page: exhibit for section in by_section().values() for exhibit in section}


def _read(path: str) -> str:
    return (REPOSITORY / path).read_text("utf-8")


def _title(markdown: str) -> str:
    return markdown.partition("\n")[0].removeprefix("# ")
