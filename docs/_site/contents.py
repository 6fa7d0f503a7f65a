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
    "Teaching": ["docs/replay", "docs/workshop", *LESSONS],
    "Kinds of finding": [f"{kind} <docs/kinds/{kind}>" for kind in KINDS],
    "Project": ["docs/platforms", "docs/development", "CHANGELOG"],
}


def toctrees() -> str:
    return "".join(
        "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}\n", *pages, "```\n"])
        for caption, pages in SECTIONS.items()
    )
