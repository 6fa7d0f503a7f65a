/** Pointing at an element of a gradient lights the elements that it came from. */

import type { RuleData, TensorData, Term } from "../data/schema";
import { position, unravel } from "./grid";
import { written } from "./sums";

/** A tensor as it is drawn. While it is covered, its element has no cells. */
export interface Drawn {
  element: HTMLElement;
  tensor: TensorData | undefined;
}

/** What an element came from: positions in other tensors, and the sum in figures. */
export interface Origins {
  lit: [Drawn | undefined, number[]][];
  sum: string;
}

export const INVITATION = "Point at a gradient's element to see where it came from.";
const CELL = ".gx-cell, .gx-scalar";

function cellsOf(drawn: Drawn | undefined): HTMLElement[] {
  if (!drawn) return [];
  const { element } = drawn;
  return element.matches(CELL) ? [element] : [...element.querySelectorAll<HTMLElement>(CELL)];
}

function numberAt(drawn: Drawn | undefined, at: number): string {
  return (cellsOf(drawn).length > 0 && drawn?.tensor?.cells?.split(" ")[at]) || "?";
}

function without(index: number[], dims: number[] = []): string {
  return index.filter((_, dim) => !dims.includes(dim)).join();
}

function indices(drawn: Drawn | undefined): number[][] {
  const shape = drawn?.tensor?.shape ?? [];
  return cellsOf(drawn).map((_, flat) => unravel(flat, shape));
}

/** The positions in the step of working before `term` that these positions in it were made from. */
function madeFrom(term: Term, drawn: Drawn | undefined, lit: number[], before: Drawn | undefined) {
  const wanted = lit.map((flat) => {
    const index = unravel(flat, drawn?.tensor?.shape ?? []);
    if (term.transposed) index.push(...index.splice(-2).reverse());
    return without(index, term.along);
  });
  return indices(before).flatMap((index, flat) =>
    wanted.includes(without(index, term.along)) ? [flat] : [],
  );
}

/** The products that are summed into one element, where broadcasting is undone. */
function summedInto(product: Drawn | undefined, dims: number[], at: number): number[] {
  const kept = (product?.tensor?.shape ?? []).filter((_, dim) => !dims.includes(dim));
  const wanted = unravel(at, kept).join();
  return indices(product).flatMap((index, flat) => (without(index, dims) === wanted ? [flat] : []));
}

export function originsByRule(
  rule: RuleData,
  wiring: number[],
  drawn: Map<Term | "product", Drawn>,
  at: number,
): Origins {
  const starts = wiring.flatMap((to, place) => (place % 3 === 2 && to === at ? [place - 2] : []));
  const lefts = starts.map((start) => wiring[start] ?? 0);
  const rights = starts.map((start) => wiring[start + 1] ?? 0);
  const left = drawn.get(rule.left);
  const right = rule.right ? drawn.get(rule.right) : undefined;
  const product = drawn.get("product");
  const lit: Origins["lit"] = [
    [left, lefts],
    [right, rights],
    [product, summedInto(product, rule.summed ?? [], at)],
  ];
  let [term, positions] = [rule.left, lefts];
  for (const earlier of [...(rule.before ?? [])].reverse()) {
    positions = madeFrom(term, drawn.get(term), positions, drawn.get(earlier));
    lit.push([drawn.get(earlier), positions]);
    term = earlier;
  }
  const onlyMoves = !right || rule.operator === "routed by";
  const terms = lefts.map((from, n) =>
    onlyMoves ? [numberAt(left, from)] : [numberAt(left, from), numberAt(right, rights[n] ?? 0)],
  );
  return { lit, sum: written(terms, rule.operator === "−" ? "−" : "×") };
}

export function originsOfSum(parts: Drawn[], at: number): Origins {
  return {
    lit: parts.map((part) => [part, [at]]),
    sum: written(parts.map((part) => [numberAt(part, at)])),
  };
}

/** Returns false if there is no grid to point at. `say` gets the sum, or null when it leaves. */
export function pointAt(
  target: Drawn,
  originsOf: (at: number) => Origins,
  say: (text: string | null) => void,
): boolean {
  const cells = cellsOf(target);
  if (cells.length < 2) return false;
  let lit: HTMLElement[] = [];
  const light = (next: HTMLElement[]) => {
    for (const cell of lit) cell.classList.remove("gx-lit");
    for (const cell of next) cell.classList.add("gx-lit");
    lit = next;
  };
  target.element.classList.add("gx-pointable");
  target.element.addEventListener("pointerover", (event) => {
    const cell = event.target as HTMLElement;
    const at = cells.indexOf(cell);
    if (at < 0) return;
    const origins = originsOf(at);
    const sources = origins.lit.flatMap(([drawn, positions]) =>
      cellsOf(drawn).filter((_, flat) => positions.includes(flat)),
    );
    light([cell, ...sources]);
    say(`${position(unravel(at, target.tensor?.shape ?? []))} = ${origins.sum}`);
  });
  target.element.addEventListener("pointerleave", (event) => {
    if (event.pointerType === "touch") return; // a finger leaves as soon as it has tapped
    light([]);
    say(null);
  });
  return true;
}
