"""Builds site/ anew, and fails on any warning or broken link."""

import multiprocessing
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from sphinx.cmd.build import build_main

from docs._site import REPOSITORY, SITE, exhibits, lessons, links, recording, staging


def main() -> None:
    shutil.rmtree(SITE, ignore_errors=True)
    print("Rendering the pages")
    _render()
    print(f"Recording the gallery's {len(exhibits.by_page())} runs")
    _record()
    checked = links.check(SITE)
    if checked.problems:
        sys.exit("\n".join(checked.problems))
    print(f"None of the {checked.links:,} links on {checked.pages} pages is broken.")
    print(f"Open {(SITE / 'index.html').as_uri()}")


def _render() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "source")
        staging.stage(source)
        options = ["--quiet", "--fail-on-warning", "--doctree-dir", f"{folder}/doctrees"]
        if build_main([*options, "--conf-dir", str(REPOSITORY / "docs"), str(source), str(SITE)]):
            sys.exit("Sphinx warned. Its paths are those of a copy, in which README is index.md.")


def _record() -> None:
    (SITE / exhibits.lessons()[0].report).parent.mkdir(parents=True)
    # Processes, since a recorded script must have its interpreter to itself.
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        jobs = [pool.submit(recording.record_scripts)]
        jobs += [pool.submit(lessons.record_lesson, lesson) for lesson in exhibits.lessons()]
        try:
            for job in jobs:
                job.result(timeout=1200)
        except TimeoutError:
            for worker in multiprocessing.active_children():
                worker.kill()  # or leaving the pool would wait for it
            raise


if __name__ == "__main__":
    main()
