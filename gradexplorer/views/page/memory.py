"""The lines that hold the most until backward."""

from __future__ import annotations

from gradexplorer.views.graph.boxes import Box
from gradexplorer.views.graph.memory import by_line
from gradexplorer.views.page.schema import MemoryData
from gradexplorer.views.sites import place

_MOST_LINES = 8


def memory_data(sizes: dict[Box, int]) -> MemoryData | None:
    if not any(sizes.values()):
        return None
    return {
        "total": sum(sizes.values()),
        "lines": [
            {
                "place": place(site) if site else "before the block",
                "text": site.line if site else "",
                "bytes": size,
                "nodes": len(boxes),
                "box": max(boxes, key=sizes.__getitem__).id,
            }
            for site, size, boxes in by_line(sizes)[:_MOST_LINES]
        ],
    }
