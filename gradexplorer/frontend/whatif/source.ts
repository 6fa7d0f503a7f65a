/** An input or a weight on the bench: its elements, each with its gradient beneath. */

import type { Element, SourceData } from "../data/schema";
import { el } from "../dom";
import { count } from "../format";
import { healthOf, position, unravel } from "../replay/grid";
import { Field, notchFor } from "./field";

const MOST_OPEN = 24; // elements
const MOST_COLUMNS = 8;

export interface SourceActions {
  set(element: Element, to: number): void;
  /** The student has turned to an element that has a gradient to check. */
  choose(element: Element, name: string): void;
}

export function nameOf({ name, shape }: SourceData, at: number): string {
  return shape.some((size) => size > 1) ? `${name}${position(unravel(at, shape))}` : name;
}

export class Source {
  readonly element = el("details", "gx-what-source");
  private readonly cells: { field: Field; slope: HTMLElement }[];

  constructor(source: SourceData, actions: SourceActions) {
    const { box, shape, numbers, whole } = source;
    const notch = whole ? 1 : notchFor(numbers);
    this.cells = numbers.map((_, at) => {
      const name = nameOf(source, at);
      const field = new Field(name, notch, whole, (to) => actions.set({ box, at }, to));
      if (source.slopes)
        field.input.addEventListener("focus", () => actions.choose({ box, at }, name));
      return { field, slope: el("span", "gx-slope") };
    });
    const size = shape.reduce((product, each) => product * each, 1);
    const facts = [
      size > 1 && `(${shape.join(", ")})`,
      size > numbers.length && `the first ${numbers.length} of ${count(size)}`,
    ];
    const grid = el(
      "div",
      "gx-fields",
      ...this.cells.map((c) => el("div", "", c.field.input, c.slope)),
    );
    const columns = Math.min(shape.at(-1) ?? 1, numbers.length);
    if (shape.length > 1 && columns <= MOST_COLUMNS)
      grid.style.setProperty("--gx-columns", String(columns));
    const about = el("span", "gx-muted", facts.filter(Boolean).join(", "));
    this.element.append(el("summary", "", el("code", "", source.name), " ", about), grid);
    this.element.open = numbers.length <= MOST_OPEN;
  }

  show({ numbers, changed, slopes }: SourceData): void {
    this.cells.forEach(({ field, slope }, at) => {
      field.show(numbers[at] ?? 0);
      field.input.classList.toggle("gx-changed", changed.includes(at));
      const text = slopes && (slopes[at] ?? "None");
      slope.textContent = text && `∇ ${text}`;
      slope.dataset.health = text === "None" ? "none" : (healthOf(text ?? "") ?? "");
    });
  }
}
