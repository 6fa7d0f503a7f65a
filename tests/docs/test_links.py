"""The site's link checker, on sites of two pages."""

import pytest

from docs._site import links


def check(folder, html):
    (folder / "docs").mkdir()
    (folder / "docs/other.html").write_text('<h1 id="top">Top</h1>')
    (folder / "index.html").write_text(html)
    return links.check(folder)


def test_sound_links_are_counted(tmp_path):
    result = check(
        tmp_path,
        '<a id="here" href="#here"></a><a href="docs/other.html#top"></a>'
        '<a href="https://example.org"></a><img src="data:image/png;base64,">',
    )
    assert result == links.Result(pages=2, links=2, problems=[])


@pytest.mark.parametrize(
    ("html", "problem"),
    [
        ('<a href="gone.html"></a>', "is no file of the site"),
        ('<a href="docs/"></a>', "is no file of the site"),
        ('<a href="/index.html"></a>', "is no file of the site"),
        ('<iframe src="gone.html"></iframe>', "is no file of the site"),
        ('<a href="docs/other.html#gone"></a>', "names no anchor there"),
        ('<a href="#gone"></a>', "names no anchor there"),
        ('<script src="https://example.org/a.js"></script>', "from the network"),
        ("<style>p { background: url(//example.org/a.png) }</style>", "from the network"),
    ],
)
def test_a_broken_link_is_told(tmp_path, html, problem):
    (told,) = check(tmp_path, html).problems
    assert told.startswith("index.html: ")
    assert told.endswith(problem)
