/** The lines that hold the most memory until backward. */

import type { MemoryData } from "../data/schema";
import { button, type Child, el } from "../dom";
import { bytes, count, percent } from "../format";

export function memoryLines({ total, lines }: MemoryData, goTo: (box: string) => void): Child[] {
  const rows = lines.map(({ place, text, bytes: size, nodes, box }) => {
    const bar = el("i", "gx-reach-bar");
    bar.style.setProperty("--gx-share", String(size / (lines[0]?.bytes ?? size)));
    const cells = [
      el("b", "", bytes(size)),
      el(
        "div",
        "",
        bar,
        el("span", "gx-muted", percent(Number((size / total).toFixed(2)) || size / total)),
      ),
      button(place, "", () => goTo(box), "gx-link"),
      el(
        "div",
        "",
        el("code", "", text),
        nodes > 1 && el("span", "gx-muted", `${count(nodes)} nodes`),
      ),
    ];
    return el("tr", "", ...cells.map((each) => el("td", "", each)));
  });
  const rest = "Each storage counts once, and weights do not count.";
  return [
    el(
      "p",
      "",
      el("strong", "", `${bytes(total)} is held until backward. `),
      el("span", "gx-muted", rest),
    ),
    el("table", "", el("tbody", "", ...rows)),
  ];
}
