from __future__ import annotations

from collections.abc import Iterator

from gradexplorer.diagnosis.analysis.evidence import Evidence
from gradexplorer.diagnosis.rule import Fault, Rule
from gradexplorer.diagnosis.words import code, listing, names_of, sentences
from gradexplorer.model.finding import Anchor


def check(evidence: Evidence) -> Iterator[Fault]:
    for load in evidence.trace.loads if evidence.is_whole else ():
        used = [leaf for leaf in load.missing if leaf.used]
        # A new head is left out on purpose, and then trained. So is an adapter's whole base.
        untrained = [x for x in used if not (x.updates or x.passes)]
        is_most = len(load.missing) > load.loaded
        if load.lookalikes:
            leaves = used if is_most else untrained
        else:
            leaves = [leaf for leaf in untrained if leaf.random and not is_most]
        if leaves:
            keys = listing(map(code, load.lookalikes))
            cure = "rename those keys to the model's" if keys else "load or train these weights too"
            yield Fault(
                "warning",
                f"the checkpoint does not fill {names_of(leaves)}",
                sentences(
                    "with `strict=False`, weights that have no key are passed over in silence",
                    keys and f"so are {keys}, which have their shapes",
                ),
                sentences(cure, "without `strict=False`, torch lists all that differ"),
                (load.site, "loaded here"),
                Anchor(evidence.steps[-1], 0, node=leaves[0].node),
                [(leaves[0].site, "created here")],
            )


RULE = Rule(
    "partial-load",
    check,
    meaning="""
        `load_state_dict(..., strict=False)` left weights as they were, and the program then ran
        them without training them. It is also reported if most weights were left out while the
        checkpoint has tensors of their shapes under other names, as with a `module.` prefix.
    """,
    location="loaded the checkpoint",
    example="""
          model = nn.Sequential(nn.Linear(4, 1))
          saved = {"module." + key: torch.ones_like(x) for key, x in model.state_dict().items()}
        - model.load_state_dict(saved, strict=False)  # at fault
        + model.load_state_dict({key.removeprefix("module."): x for key, x in saved.items()})
          model(torch.randn(8, 4)).square().mean().backward()
    """,
    blind_spots=("A load before the block, or inside a library, and buffers that were left out.",),
)
