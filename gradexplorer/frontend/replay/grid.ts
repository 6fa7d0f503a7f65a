/** Draws a tensor: a number, a coloured grid of its elements, or a summary. */

import type { Health, TensorData } from "../data/schema";
import { el } from "../dom";
import { short } from "../format";

const SPECIAL: Record<string, Health> = { NaN: "nan", Inf: "inf", "-Inf": "inf", "0": "zero" };
const SPECIAL_NAMES = { nan: "NaN", inf: "Inf", zero: "zero" };

/** How much of a tensor an equation has room for. */
export interface Detail {
  /** A grid of more elements than this keeps only its colours. At 0, it is one figure. */
  mostWritten: number;
  /** Whether a grid's numbers are rounded to two digits. */
  rounded: boolean;
}

export function healthOf(number: string): Health | undefined {
  return SPECIAL[number];
}

export function tensorView(tensor: TensorData | undefined, rounded = false): HTMLElement {
  if (!tensor) return marked(el("span", "gx-scalar", "None"), "none");
  if (tensor.cells === undefined) {
    const shape = tensor.shape.length > 0 && el("div", "gx-muted", shapeOf(tensor));
    return marked(el("div", "gx-scalar gx-summary", tensor.summary, shape), tensor.health);
  }
  const cells = tensor.cells.split(" ");
  if (cells.length === 1) return marked(el("span", "gx-scalar", cells[0]), SPECIAL[tensor.cells]);
  return grid(cells, tensor.shape, rounded);
}

/** For an equation, where several tensors share a line. */
export function compactView(tensor: TensorData | undefined, detail: Detail): HTMLElement {
  if (tensor && detail.mostWritten === 0) return tensorView(summarised(tensor));
  const view = tensorView(tensor, detail.rounded);
  const cells = tensor?.cells?.split(" ") ?? [];
  if (!tensor || cells.length <= detail.mostWritten) return view;
  view.classList.add("gx-tiles");
  if (tensor.shape.length > 1)
    view.style.setProperty("--gx-side", String(Math.max(...tensor.shape)));
  const counts = Object.entries(SPECIAL_NAMES).flatMap(([health, name]) => {
    const count = cells.filter((cell) => SPECIAL[cell] === health).length;
    return count ? [`${count} ${name}`] : [];
  });
  const legend = el("div", "gx-role", [shapeOf(tensor), ...counts].join(" · "));
  return el("div", "gx-tiled", view, legend);
}

/** One figure in place of its elements, in the words of `views/replay/tensors.py`. */
export function summarised(tensor: TensorData): TensorData {
  const [{ shape }, cells] = [tensor, tensor.cells?.split(" ") ?? []];
  if (cells.length < 2) return tensor;
  const count = (health: Health) => cells.filter((cell) => SPECIAL[cell] === health).length;
  const bad = (["nan", "inf"] as const).filter(count);
  const summary = bad.map((health) => `${count(health)} ${SPECIAL_NAMES[health]}`).join(", ");
  if (summary) return { shape, summary, health: bad[0] };
  const norm = Math.hypot(...cells.map(Number));
  return norm
    ? { shape, summary: `norm ${short(norm, 3)}` }
    : { shape, summary: "all 0", health: "zero" };
}

function shapeOf(tensor: TensorData): string {
  return `(${tensor.shape.join(", ")})`;
}

export function position(index: (number | string)[]): string {
  return `[${index.join(", ")}]`;
}

function marked(element: HTMLElement, health: Health | undefined): HTMLElement {
  if (health) element.dataset.health = health;
  return element;
}

export function unravel(flat: number, shape: number[]): number[] {
  let rest = flat;
  const index: number[] = [];
  for (const size of [...shape].reverse()) {
    index.unshift(rest % size);
    rest = Math.floor(rest / size);
  }
  return index;
}

/** A very small number keeps one digit, so that a column stays narrow. */
function twoDigits(text: string): string {
  const number = Number(text);
  if (!Number.isFinite(number) || (Number.isInteger(number) && !text.includes("e"))) return text;
  const size = Math.abs(number);
  if (size >= 10 && size < 1e4) return number.toFixed(0);
  return size < 0.01 && size > 0 ? number.toExponential(0) : short(number, 2);
}

/** A vector is a row that wraps. More dimensions become one matrix for each leading index. */
function grid(texts: string[], shape: number[], rounded: boolean): HTMLElement {
  const numbers = texts.map(Number);
  const written = rounded ? texts.map(twoDigits) : texts;
  const largest = Math.max(0, ...numbers.filter(Number.isFinite).map(Math.abs));
  const cells = texts.map((text, flat) => {
    const cell = marked(el("span", "gx-cell", written[flat]), SPECIAL[text]);
    cell.title = `${position(unravel(flat, shape))} = ${text}`;
    const number = numbers[flat];
    if (number && Number.isFinite(number)) {
      cell.classList.add(number > 0 ? "gx-positive" : "gx-negative");
      cell.style.setProperty("--gx-shade", String(Math.abs(number) / largest));
    }
    return cell;
  });
  const whole = el("div", "gx-grid");
  if (shape.length === 1) {
    whole.style.setProperty("--gx-digits", String(Math.max(...written.map((text) => text.length))));
    whole.append(el("div", "gx-vector", ...cells));
    return whole;
  }
  // A 1 × 1 convolution's weight would otherwise be a matrix for each element.
  const rank = Math.max(2, shape.findLastIndex((size) => size > 1) + 1);
  const [rows = 1, columns = 1] = shape.slice(rank - 2, rank);
  for (let start = 0; start < cells.length; start += rows * columns) {
    if (rank > 2) {
      const index = unravel(start, shape).map((at, dim) => (dim < rank - 2 ? at : ":"));
      whole.append(el("span", "gx-muted", position(index)));
    }
    const matrix = el("div", "gx-matrix", ...cells.slice(start, start + rows * columns));
    matrix.style.setProperty("--gx-columns", String(columns));
    whole.append(matrix);
  }
  return whole;
}
