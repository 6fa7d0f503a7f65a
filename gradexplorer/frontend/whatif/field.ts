/** One element of an input or a weight: type a number, drag sideways, or press Up and Down. */

import type { Figure } from "../data/schema";
import { el } from "../dom";
import { numeric, short } from "../format";

const DRAG_THRESHOLD = 3; // px
const NOTCH_WIDTH = 5;
const WHOLE_NOTCH_WIDTH = 20;

/** A tenth of the size of a tensor's numbers, as a power of ten. */
export function notchFor(numbers: Figure[]): number {
  const largest = Math.max(0, ...numbers.map(numeric).filter(Number.isFinite).map(Math.abs));
  return 10 ** (Math.round(Math.log10(largest || 1)) - 1);
}

/** It lands on a notch, so that 0 can be hit. */
export function turned(from: number, notches: number, notch: number): number {
  const start = Number.isFinite(from) ? Math.round(from / notch) : 0;
  return Number(((start + notches) * notch).toPrecision(12));
}

/** Undefined unless it is a finite number. A comma may be its decimal point. */
export function parsed(text: string): number | undefined {
  const number = Number(text.replace("−", "-").replace(",", "."));
  return text.trim() && Number.isFinite(number) ? number : undefined;
}

export class Field {
  readonly input = el("input", "gx-field");
  private number: Figure = 0;
  /** While the student types or drags, an answer must not overwrite the number. */
  private isHeld = false;

  constructor(
    label: string,
    private readonly notch: number,
    private readonly isWhole: boolean,
    private readonly onSet: (to: number) => void,
  ) {
    const { input } = this;
    input.spellcheck = false;
    input.setAttribute("aria-label", label);
    input.addEventListener("input", () => {
      this.isHeld = true;
    });
    input.addEventListener("change", () => this.commit());
    input.addEventListener("blur", () => this.commit());
    input.addEventListener("pointerdown", (event) => this.onPress(event));
    input.addEventListener("keydown", (event) => this.onKey(event));
  }

  show(number: Figure): void {
    if (this.isHeld) return;
    this.number = number;
    // Writing the same text again would drop the selection in it.
    if (this.input.value !== short(number)) this.input.value = short(number);
  }

  private set(to: number): void {
    this.number = to;
    this.input.value = short(to);
    this.onSet(to);
  }

  private commit(): void {
    if (!this.isHeld) return;
    this.isHeld = false;
    const typed = parsed(this.input.value);
    if (typed === undefined) this.show(this.number);
    else this.set(this.isWhole ? Math.round(typed) : typed);
  }

  private onKey(event: KeyboardEvent): void {
    const by = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    this.commit();
    this.set(turned(numeric(this.number), by, this.notch));
  }

  private onPress(press: PointerEvent): void {
    if (press.button !== 0 || this.isHeld) return;
    const { input } = this;
    const start = numeric(this.number);
    const done = new AbortController();
    const options = { signal: done.signal };
    press.preventDefault();
    input.focus({ preventScroll: true });
    input.setPointerCapture(press.pointerId);
    const onMove = ({ clientX }: PointerEvent) => {
      const moved = clientX - press.clientX;
      if (!this.isHeld && Math.abs(moved) < DRAG_THRESHOLD) return;
      this.isHeld = true;
      const notches = Math.round(moved / (this.isWhole ? WHOLE_NOTCH_WIDTH : NOTCH_WIDTH));
      const to = turned(start, notches, this.notch);
      if (to !== this.number) this.set(to);
    };
    const onRelease = () => {
      done.abort();
      if (!this.isHeld) input.select();
      this.isHeld = false;
    };
    input.addEventListener("pointermove", onMove, options);
    input.addEventListener("pointerup", onRelease, options);
    input.addEventListener("pointercancel", onRelease, options);
  }
}
