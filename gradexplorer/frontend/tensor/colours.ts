/** Elements as pixels. Signs are green and brown, so that red, purple and blue keep their meaning. */

import { TROUBLE_COLOURS } from "../format";

type Pixel = [red: number, green: number, blue: number, opacity: number];

export const SIGN_COLOURS = { negative: "#c47a1c", positive: "#159a6a" };
const FAINTEST = 14;
const ZERO_OPACITY = 150;

function pixel(hex: string, opacity: number): Pixel {
  const part = (at: number) => Number.parseInt(hex.slice(at, at + 2), 16);
  return [part(1), part(3), part(5), opacity];
}

export function largestOf(cells: Iterable<number>): number {
  let largest = 0;
  for (const cell of cells) if (Number.isFinite(cell)) largest = Math.max(largest, Math.abs(cell));
  return largest;
}

/** Sizes show as opacity, which suits any background. In a difference, zero is no trouble. */
export function colourOf(cell: number, largest: number, isDifference: boolean): Pixel {
  if (Number.isNaN(cell)) return pixel(TROUBLE_COLOURS.nan, 255);
  if (!Number.isFinite(cell)) return pixel(TROUBLE_COLOURS.inf, 255);
  if (cell === 0) return pixel(TROUBLE_COLOURS.zero, isDifference ? 0 : ZERO_OPACITY);
  const floor = isDifference ? 4 * FAINTEST : FAINTEST;
  const opacity = floor + (255 - floor) * (Math.abs(cell) / largest) ** 0.7;
  return pixel(cell < 0 ? SIGN_COLOURS.negative : SIGN_COLOURS.positive, Math.round(opacity));
}

/** The kernel writes 1 for NaN and 2 for Inf in the place of a pixel's opacity. */
export function markTrouble(pixels: Uint8ClampedArray): void {
  for (let at = 0; at < pixels.length; at += 4) {
    const code = pixels[at + 3];
    if (code !== 255) pixels.set(colourOf(code === 1 ? Number.NaN : Infinity, 1, false), at);
  }
}
