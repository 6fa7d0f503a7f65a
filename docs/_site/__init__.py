"""Builds the manual as a static site.

The Markdown is written for GitHub. `staging` copies it and adds what only the site has, Sphinx
renders the copy, `recording` makes the gallery's pages, and `links` checks the result.
"""

from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
SITE = REPOSITORY / "site"
