"""The sidebar. Sphinx fails on a page that is not listed here."""

from docs._site import REPOSITORY
from gradexplorer.model.finding import KINDS

GUIDE = "docs/guide"
GALLERY = "docs/gallery"
QUESTIONS = [
    f"docs/questions/{name}"
    for name in (
        *("gradient-is-none", "loss-is-nan", "does-not-learn"),
        *("loss-spiked", "out-of-memory", "refactor"),
    )
]
REFERENCE = [
    f"docs/{name}"
    for name in (
        *("explorer", "diagnosis", "fixes", "learning", "tensors", "compare", "notebooks", "api"),
        *("command-line", "reports", "records", "libraries", "distributed", "performance"),
        "invisibility",
    )
]
LESSONS = [
    "notebooks/tour",
    *sorted(f"notebooks/{path.stem}" for path in REPOSITORY.glob("notebooks/[0-9]*.ipynb")),
]

SECTIONS = {
    "Start": ["Overview <self>", GUIDE, GALLERY],
    "Questions": QUESTIONS,
    "Reference": REFERENCE,
    "Teaching": ["docs/replay", "docs/workshop"],
    "Project": ["docs/platforms", "docs/development", "CHANGELOG"],
}
# These long lists stay folded under their page.
CHILDREN = {
    "docs/diagnosis": [f"{kind} </docs/kinds/{kind}>" for kind in KINDS],
    "docs/workshop": [f"/{lesson}" for lesson in LESSONS],
}


def toctrees_of(page: str) -> str:
    if page == "index":
        return "".join(_toctree(f":caption: {name}", "", *each) for name, each in SECTIONS.items())
    return _toctree("", *CHILDREN[page]) if page in CHILDREN else ""


def _toctree(*lines: str) -> str:
    return "\n".join(["\n```{toctree}", ":hidden:", *lines, "```\n"])
