"""Writes docs/kinds from the rules: `python -m tests.diagnosis.reference`."""

import difflib
import textwrap
from pathlib import Path

from gradexplorer.diagnosis import RULES
from tests.diagnosis.harness import record

FOLDER = Path(__file__).parents[2] / "docs" / "kinds"
IMPORTS = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n\n"


def example(rule, fixed):
    lines = textwrap.dedent(rule.example).strip("\n").splitlines()
    kept = [line[2:] for line in lines if not line.startswith("-" if fixed else "+")]
    source = "\n".join(kept) + "\n"
    return source.replace("  # at fault", "") if fixed else source


def fix(rule):
    """The lines that change. A line that is only added or removed gets its neighbours."""
    broken = example(rule, fixed=False).replace("  # at fault", "").splitlines()
    fixed = example(rule, fixed=True).splitlines()
    changes = {tag for tag, *_ in difflib.SequenceMatcher(None, broken, fixed).get_opcodes()}
    context = 1 if changes & {"insert", "delete"} else 0
    _, _, _, *lines = difflib.unified_diff(broken, fixed, n=context, lineterm="")
    return "".join(" ...\n" if line.startswith("@@") else f"{line.rstrip()}\n" for line in lines)


def run_example(rule, fixed, folder):
    path = Path(folder) / "example.py"
    path.write_text(IMPORTS + example(rule, fixed))
    return *record(
        exec, compile(path.read_text(), str(path), "exec"), {}, probe=rule.needs_probe
    ), path


def page(rule):
    blind_spots = "\n".join(
        textwrap.fill(spot, 100, initial_indent="- ", subsequent_indent="  ")
        for spot in rule.blind_spots
    )
    location = textwrap.fill(f"The finding points at the line that {rule.location}.", 100)
    return f"""\
<!-- Made from {rule.check.__module__}: edit that. -->

# `{rule.kind}`

{textwrap.dedent(rule.meaning).strip()}

{location}

## Broken

```python
{example(rule, fixed=False)}```

[Explore this run](../gallery.md)

## The fix

```diff
{fix(rule)}```

## What it cannot see

{blind_spots}

[All kinds](../diagnosis.md)
"""


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for rule in RULES.values():
        (FOLDER / f"{rule.kind}.md").write_text(page(rule))
