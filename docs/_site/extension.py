"""Has Sphinx write the frame around each of the gallery's reports."""

from collections.abc import Iterator

from sphinx.application import Sphinx

from docs._site import contents, exhibits


def setup(app: Sphinx) -> None:
    app.connect("html-collect-pages", _frames)


def _frames(app: Sphinx) -> Iterator[tuple[str, dict[str, object], str]]:
    shown = list(exhibits.by_page().values())
    for exhibit, following in zip(shown, [*shown[1:], shown[0]], strict=True):
        context = {"exhibit": exhibit, "following": following, "gallery": contents.GALLERY}
        yield exhibit.frame, context, "frame.html"
