"""The manual. A package, so that the tests and mypy can import `docs._site`."""
