/** What the explorer shows only for a comparison of two runs. */

import type {
  Change,
  ComparedData,
  Figure,
  PageData,
  SideData,
  SiteData,
  StepData,
} from "../data/schema";
import { type Child, el, prose } from "../dom";
import { count, short } from "../format";
import { sourceBlock } from "../panels/source";
import { statistics } from "../panels/statistics";
import "./compare.css";

export const CHANGE_WORDS: Record<Change, string> = {
  changed: "changed",
  gradient: "grad changed",
  added: "added",
  removed: "removed",
  same: "same",
  unknown: "not compared",
};
const MOST_FAULTS = 4;
const SIDES = ["before", "after"] as const;

/** Above the banner: the faults that went, and those that came. */
export function faultsStrip({ faults, findings, verdict }: PageData): HTMLElement {
  if (!faults?.length) return el("div");
  const rows = faults.slice(0, MOST_FAULTS).map(({ fixed, headline }) => {
    const word = el("span", "gx-fault-word", fixed ? "fixed" : "introduced");
    const row = el("p", "gx-fault", word, el("span", "", ...prose(headline)));
    row.dataset.health = fixed ? "ok" : "nan";
    return row;
  });
  const more = faults.length - rows.length;
  const strip = el(
    "div",
    "gx-faults",
    findings.length > 0 && el("strong", "gx-faults-headline", ...prose(verdict)),
    ...rows,
    more > 0 && el("p", "gx-muted", `and ${count(more)} more`),
  );
  strip.dataset.health = faults.every(({ fixed }) => fixed) ? "ok" : "nan";
  return strip;
}

export function changeTag(change: Change): HTMLElement {
  const tag = el("span", "gx-health", CHANGE_WORDS[change]);
  tag.dataset.change = change;
  return tag;
}

export function changeLegend(counts: NonNullable<StepData["changes"]>): HTMLElement[] {
  const present = (Object.keys(CHANGE_WORDS) as Change[]).filter((change) => counts[change]);
  return present.map((change) => {
    const number = el("b", "", count(counts[change] ?? 0));
    const chip = el("span", "gx-chip", el("span", "gx-dot"), CHANGE_WORDS[change], number);
    chip.dataset.change = change;
    return chip;
  });
}

/** Both runs' source and figures, side by side. */
export function bothSides(
  compared: ComparedData,
  site: (index: number | undefined) => SiteData | undefined,
): Child[] {
  const column = (title: "before" | "after", side: SideData | null) => {
    const [own, library] = [side?.site, side?.librarySite].map((index) => site(index ?? undefined));
    const element = el(
      "div",
      "gx-run",
      el("p", "gx-run-title", el("strong", "", title), el("span", "gx-tensor", side?.facts)),
      !side && el("p", "gx-caveat", "Nothing in this run corresponds."),
      own && sourceBlock(own, 0),
      library && sourceBlock(library, 0),
    );
    element.dataset.run = title;
    return element;
  };
  return [
    el("div", "gx-runs", column("before", compared.before), column("after", compared.after)),
    compared.update && update(compared),
    figures(compared, "value"),
    figures(compared, "gradient"),
    figures(compared, "total"),
  ];
}

/** A weight's value and gradient may agree, and the optimizer yet move it otherwise. */
function update(compared: ComparedData): Child {
  const row = (title: string, figure: "size" | "rate") => {
    const [was, now] = SIDES.map((side) => shown(compared[side]?.update?.[figure]));
    return el(
      "tr",
      was === now ? "" : "gx-differs",
      el("th", "", title),
      el("td", "", was),
      el("td", "", now),
    );
  };
  const head = el("tr", "", el("td"), ...SIDES.map((side) => el("th", "", side)));
  const rows = el("tbody", "", row("size", "size"), row("rate", "rate"));
  const title = el("p", "gx-figures-title", el("strong", "", "update"), compared.update);
  const element = el(
    "div",
    "gx-figures",
    title,
    el("table", "gx-statistics", el("thead", "", head), rows),
  );
  element.dataset.of = "update";
  return element;
}

/** Such as "0.1 → 0.2", or one figure where both runs have the same. */
export function beforeAndAfter(
  compared: ComparedData | undefined,
  figure: (side: SideData) => Figure | null | undefined,
): string {
  const [was, now] = SIDES.map((name) => compared?.[name]).map((side) =>
    shown(side && figure(side)),
  );
  return was === now ? `${now}` : `${was} → ${now}`;
}

const shown = (figure: Figure | null | undefined) => (figure == null ? "–" : short(figure));

function figures(compared: ComparedData, of: "value" | "gradient" | "total"): Child {
  const columns = SIDES.map((title) => ({
    title,
    stats: compared[title]?.[of] ?? undefined,
    hidden: false,
  }));
  if (!columns.some(({ stats }) => stats)) return null;
  const [table] = statistics(columns);
  const title = el(
    "p",
    "gx-figures-title",
    el("strong", "", of === "total" ? ".grad" : of),
    compared[of],
  );
  const element = el("div", "gx-figures", title, table);
  element.dataset.of = of;
  for (const row of element.querySelectorAll<HTMLTableRowElement>("tbody tr")) {
    const [, was, now] = [...row.cells].map((cell) => cell.textContent);
    const isMarked = was !== now && !compared[of].startsWith("same") && compared[of] !== "";
    row.classList.toggle("gx-differs", isMarked && row.dataset.figure !== "spread");
  }
  return element;
}
