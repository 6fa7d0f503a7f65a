/** Numbers and health as text. */

import type { Figure, Health, SiteData } from "./data/schema";
import { el } from "./dom";

export const HEALTH_WORDS: Record<Health, string> = {
  ok: "ok",
  none: "None",
  nan: "NaN",
  inf: "Inf",
  zero: "zero",
  unknown: "unseen",
  untracked: "untracked",
};

export function numeric(figure: Figure): number {
  if (typeof figure === "number") return figure;
  return { nan: Number.NaN, inf: Infinity, "-inf": -Infinity }[figure];
}

/** Four significant digits, as `views/numbers.py` writes them on the nodes. */
export function short(figure: Figure, digits = 4): string {
  if (typeof figure !== "number") return { nan: "NaN", inf: "Inf", "-inf": "-Inf" }[figure];
  const rounded = Number(figure.toPrecision(digits));
  const size = Math.abs(rounded);
  const plain = size === 0 || (size >= 1e-4 && size < 1e4);
  return plain ? String(rounded) : rounded.toExponential().replace("e+", "e");
}

export function count(number: number): string {
  return number.toLocaleString("en-US");
}

/** Only none is 0% and only all is 100%. */
export function percent(share: number): string {
  if (share > 0.999 && share < 1) return ">99.9%";
  return share > 0 && share < 0.001 ? "<0.1%" : `${short(100 * share, 3)}%`;
}

export function place(site: SiteData): string {
  return `${site.label}, line ${site.line}`;
}

export function healthTag(health: Health): HTMLElement {
  const tag = el("span", "gx-health", HEALTH_WORDS[health]);
  tag.dataset.health = health;
  return tag;
}

export function dot(health: Health): HTMLElement {
  const element = el("span", "gx-dot");
  element.dataset.health = health;
  element.title = HEALTH_WORDS[health];
  return element;
}

/** As `views/numbers.py` writes them. */
export function bytes(size: number): string {
  const power = Math.min(3, Math.max(0, Math.floor(Math.log10(size / 999.5) / 3) + 1));
  return `${Number((size / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB"][power]}`;
}

/** For a canvas, which cannot read the theme. They hold up on light and on dark. */
export const TROUBLE_COLOURS = { none: "#e9a93a", nan: "#d62f47", inf: "#8f4fd8", zero: "#3b82e0" };
