/** Finds the most legible way to draw a frame in the room that the panel has. */

import type { Detail } from "./grid";

export interface Fit extends Detail {
  /** Of the type's size. */
  scale: number;
  /** Whether the source shrinks to its marked lines. */
  crowded: boolean;
  /** Whether numbers stand closer, and a formula wraps to their width. */
  narrow: boolean;
  /** Whether what was saved, and the product before a sum, are left out. */
  terse: boolean;
}

const EVERY_ELEMENT = Number.POSITIVE_INFINITY;

function fit(scale: number, rounded: boolean, mostWritten = EVERY_ELEMENT): Fit {
  return { scale, rounded, mostWritten, crowded: true, narrow: false, terse: false };
}

const ROOMY = { ...fit(1, false), crowded: false };

/** Any smaller, and the back row cannot read a grid. */
const SMALLEST = 0.85;

/** Each list gives up as little as it can, in order. */
export const IN_LARGE_TYPE = [ROOMY, fit(1, false), fit(1, true), fit(SMALLEST, true)];
export const ON_A_PROJECTOR = [
  ...IN_LARGE_TYPE,
  { ...fit(SMALLEST, true), narrow: true },
  { ...fit(SMALLEST, true), narrow: true, terse: true },
  ...[EVERY_ELEMENT, 64, 32, 16, 1, 0].map((most) => ({
    ...fit(SMALLEST, true, most),
    terse: true,
  })),
];
/** A notebook's panel can scroll, so its type stays as it is. */
export const IN_A_NOTEBOOK = [
  ROOMY,
  fit(1, false),
  fit(1, true),
  ...[64, 36, 18].map((most) => fit(1, true, most)),
];

function overflows(panel: HTMLElement): boolean {
  const isCropped = (element: Element) => element.scrollWidth > element.clientWidth + 1;
  const parts = [panel, ...panel.querySelectorAll(".gx-grid")];
  return panel.scrollHeight > panel.clientHeight || parts.some(isCropped);
}

/** Draws with each fit in turn, and stops at the first that leaves nothing out of sight. */
export function firstThatFits(
  panel: HTMLElement,
  fits: Fit[],
  draw: (fit: Fit) => void,
): Fit | undefined {
  return fits.find((each) => {
    draw(each);
    return !overflows(panel);
  });
}
