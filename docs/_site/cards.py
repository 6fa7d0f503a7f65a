"""The links to the gallery's pages, as HTML within Markdown."""

from html import escape

from docs._site import contents, exhibits
from docs._site.exhibits import Exhibit

_WHAT_OPENS = "Opens the explorer. Click a node for its details, or press Teach to step through."


def gallery() -> str:
    sections = []
    for heading, section in exhibits.by_section().items():
        links = "".join(_card(each, contents.GALLERY, each.title, each.summary) for each in section)
        sections.append(f'## {heading}\n\n<div class="cards">{links}</div>\n')
    return "\n".join(sections)


def invitation(exhibit: Exhibit, label: str) -> str:
    return f'<div class="invitation">{_card(exhibit, exhibit.page, label, _WHAT_OPENS)}</div>'


def _card(exhibit: Exhibit, on_page: str, title: str, summary: str) -> str:
    root = "../" * on_page.count("/")
    return (
        f'<a class="card" href="{escape(root + exhibit.frame)}.html">'
        f'<img src="{escape(root + exhibit.picture)}" alt="" loading="lazy">'
        f"<span><strong>{escape(title)}</strong> <small>{escape(summary)}</small></span></a>"
    )
