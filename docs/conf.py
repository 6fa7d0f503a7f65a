"""Sphinx's settings. Build with `scripts/site`, which first stages the pages."""

from gradexplorer import __version__

project = "gradexplorer"
release = __version__
extensions = ["myst_parser", "docs._site.extension"]
myst_heading_anchors = 4  # as on GitHub
highlight_language = "text"
smartquotes = False  # they turn `--` in a heading into a dash

html_theme = "furo"
html_title = project
html_static_path = ["_site/static"]
templates_path = ["_site/templates"]
html_css_files = ["site.css"]
html_favicon = "_site/static/icon.svg"
html_copy_source = False
html_use_index = False
html_show_copyright = False
html_show_search_summary = False  # summaries are fetched, which file:// forbids
html_theme_options = {
    "top_of_page_buttons": [],
    "light_css_variables": {
        "color-brand-primary": "#0b6b57",
        "color-brand-content": "#0b6b57",
        "color-brand-visited": "#0b6b57",
    },
    "dark_css_variables": {
        "color-brand-primary": "#5fd0b3",
        "color-brand-content": "#5fd0b3",
        "color-brand-visited": "#5fd0b3",
    },
}
pygments_style = "default"
pygments_dark_style = "github-dark"
