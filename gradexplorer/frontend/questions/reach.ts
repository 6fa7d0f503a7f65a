/** What trains what: the losses and their terms against the layers. */

import type { ReachCell, ReachData } from "../data/schema";
import { button, type Child, el, fill, prose } from "../dom";
import { count, numeric, short } from "../format";
import { labelElement, labelsOf } from "../panels/labels";

const HINT = "Select a term or any node to light the paths that its gradient takes.";
/** Cosines nearer to 0 than this are what unrelated gradients give. */
const CLEAR = 0.1;
const DECADES = 4;

export function pullOf(cosine: number): "against" | "with" | "across" {
  return cosine <= -CLEAR ? "against" : cosine >= CLEAR ? "with" : "across";
}

export class Reach {
  readonly element = el("div", "gx-drawer gx-reach");
  data: ReachData | null = null;
  private step = "";

  constructor(
    private readonly ask: (step: string) => Promise<ReachData>,
    private readonly goTo: (box: string) => void,
    private readonly onData: () => void,
  ) {}

  async show(step: string): Promise<void> {
    if (step === this.step) return;
    [this.step, this.data] = [step, null];
    // The table of the last step stays meanwhile, so that nothing jumps.
    if (!this.element.firstChild) fill(this.element, el("p", "gx-caveat", "Asking the kernel…"));
    try {
      const data = await this.ask(step);
      if (step !== this.step) return;
      const buttons = () => [...this.element.querySelectorAll("button")];
      const focused = buttons().findIndex((each) => each.matches(":focus"));
      this.data = data;
      const caveat = el("p", "gx-caveat", ...prose(`${HINT} ${data.caveat}`));
      const none = el("p", "gx-caveat", "This step has no backward pass.");
      fill(this.element, ...(data.terms.length ? [this.table(data), caveat] : [none]));
      buttons()[focused]?.focus({ preventScroll: true });
    } catch (error) {
      this.step = "";
      fill(this.element, el("p", "gx-caveat", (error as Error).message));
    }
    this.onData();
  }

  select(box: string | null): void {
    for (const each of this.element.querySelectorAll<HTMLElement>("thead button")) {
      each.setAttribute("aria-pressed", String(each.dataset.box === box));
    }
  }

  private table({ terms, rows }: ReachData): HTMLElement {
    const isSpread = new Set(terms.map(({ step }) => step)).size > 1;
    const heads = terms.map(({ name, box, step }) => {
      const head = button(name, "", () => box && this.goTo(box));
      head.dataset.box = box ?? "";
      head.disabled = !box;
      return el("th", "", head, isSpread && el("span", "gx-muted", ` step ${count(step)}`));
    });
    const norms = rows.flatMap(({ cells }) => cells.map(({ norm }) => numeric(norm ?? 0)));
    const largest = Math.max(...norms.filter(Number.isFinite));
    const labels = labelsOf(rows.map(({ name }) => name));
    const body = rows.map(({ name, box, cells }, at) => {
      const label = button(labelElement(labels[at] ?? ["", name]), name, () => this.goTo(box), "");
      return el("tr", "", el("th", "", label), ...cells.map((each) => cell(each, largest)));
    });
    const head = el("tr", "", el("th", "gx-muted", "gradient of →"), ...heads);
    return el("table", "", el("thead", "", head), el("tbody", "", ...body));
  }
}

function cell({ reached, of, cut, cutAt, norm, cosine }: ReachCell, largest: number): HTMLElement {
  const parts: Child[] = [];
  if (reached) {
    const bar = el("i", "gx-reach-bar");
    const size = numeric(norm ?? 0);
    const share = Number.isFinite(size) ? 1 + Math.log10(size / largest) / DECADES : 1;
    bar.style.setProperty("--gx-share", String(size ? Math.max(0.03, share) : 0));
    bar.dataset.health = norm === "nan" ? "nan" : Number.isFinite(size) ? "ok" : "inf";
    parts.push(norm !== null && bar, el("b", "", norm === null ? "arrives" : short(norm, 2)));
    parts.push(reached < of && el("span", "gx-muted", `in ${count(reached)} of ${count(of)}`));
  }
  if (cosine !== null) {
    const word = pullOf(cosine);
    const pull = el("span", "gx-pull", `${word} the rest, ${cosine.toFixed(2)}`);
    pull.title = "The cosine between this gradient and the rest of the layer's";
    pull.dataset.pull = word;
    parts.push(pull);
  }
  if (cut) {
    const words = reached ? "one way cut by " : "✕ cut by ";
    parts.push(el("span", "gx-reach-cut", words, el("code", "", cut), cutAt && ` ${cutAt}`));
  }
  if (!reached && !cut) parts.push(el("span", "gx-muted", of ? "no path" : "frozen"));
  return el("td", "", el("div", "", ...parts));
}
