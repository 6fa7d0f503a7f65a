/** A tensor's value and gradient, side by side. */

import type { Histogram, StatsData } from "../data/schema";
import { type Child, el, svg } from "../dom";
import { count, short } from "../format";

export interface Column {
  title: string;
  stats: StatsData | undefined;
  hidden: boolean;
}

const MOMENTS = ["min", "max", "mean", "std", "norm"] as const;
const COUNTS = [
  ["NaN", "nan", "nan"],
  ["Inf", "inf", "inf"],
  ["zeros", "zeros", "zero"],
] as const;

export function statistics(columns: Column[]): Child[] {
  const measured = columns.flatMap(({ stats, hidden }) =>
    stats?.measured && !hidden ? [stats] : [],
  );
  const row = (label: string, cell: (stats: StatsData) => Child) => {
    const cells = columns.map(({ stats, hidden }) =>
      el("td", "", hidden ? "?" : (stats?.measured && cell(stats)) || "–"),
    );
    const element = el("tr", "", el("th", "", label), ...cells);
    element.dataset.figure = label;
    return element;
  };
  const rows: HTMLElement[] = [];
  // With `stats=False` a scalar has a norm but no sign, and is shown like any other tensor.
  if (measured.every((stats) => stats.count === 1 && only(stats))) {
    rows.push(row("number", only));
  } else {
    for (const name of MOMENTS) {
      if (!measured.some((stats) => name in stats)) continue;
      rows.push(row(name, (stats) => stats[name] !== undefined && short(stats[name])));
    }
    for (const [label, name, health] of COUNTS) {
      rows.push(row(label, (stats) => tally(stats[name], stats.count, health)));
    }
    if (measured.some((stats) => stats.histogram)) {
      rows.push(row("spread", (stats) => stats.histogram && histogram(stats.histogram)));
    }
  }
  const head = el("tr", "", el("td"), ...columns.map(({ title }) => el("th", "", title)));
  const table = el("table", "gx-statistics", el("thead", "", head), el("tbody", "", ...rows));
  return [measured.length > 0 && table, ...caveats(columns)];
}

function only(stats: StatsData): string | undefined {
  return stats.number;
}

function tally(number: number | undefined, total: number, health: string): Child {
  if (number === undefined) return null;
  if (number === 0) return el("span", "gx-muted", "0");
  const text = number === total ? `all ${count(total)}` : count(number);
  // Some zeros are ordinary. Any NaN or Inf is not.
  if (health === "zero" && number < total) return text;
  const element = el("span", "gx-alarm", text);
  element.dataset.health = health;
  return element;
}

function histogram({ low, high, bins }: Histogram): HTMLElement {
  const tallest = Math.max(...bins);
  const bars = bins.map((bin, x) => {
    const height = bin && Math.max(1, (20 * bin) / tallest);
    return svg("rect", { x: x + 0.08, y: 20 - height, width: 0.84, height });
  });
  const chart = svg(
    "svg",
    { viewBox: `0 0 ${bins.length} 20`, preserveAspectRatio: "none" },
    ...bars,
  );
  const ends = el("div", "gx-ends", el("span", "", short(low, 2)), el("span", "", short(high, 2)));
  return el("div", "gx-histogram", chart, ends);
}

function caveats(columns: Column[]): HTMLElement[] {
  const sentences = new Set<string>();
  for (const { title, stats, hidden } of columns) {
    if (!stats || hidden) continue;
    const note = [stats.measured ? "" : "not measured", stats.note].filter(Boolean).join(", ");
    if (note) sentences.add(`The ${title}: ${note}.`);
    if ((stats.nan || stats.inf) && stats.norm !== undefined) {
      sentences.add("Figures describe the finite elements.");
    }
    const sample = stats.histogram?.sample;
    if (sample) sentences.add(`The spread is from a sample of ${sample}.`);
  }
  return sentences.size ? [el("p", "gx-caveat", [...sentences].join(" "))] : [];
}
