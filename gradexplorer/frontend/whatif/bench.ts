/** What if's panel: the loss, the numbers to change, and what comes of it for one node. */

import type { Element, LossTrail, SlopeData, VariantData } from "../data/schema";
import { button, type Child, el, fill, prose, refill, svg } from "../dom";
import { healthTag, numeric, short } from "../format";
import { elementsSection } from "../replay/elements";
import { parsed } from "./field";
import { nameOf, Source } from "./source";

export interface BenchActions {
  set(element: Element, to: number): void;
  snip(handle: string): void;
  descend(rate: number): void;
  check(element: Element | null): void;
  reset(): void;
}

const INVITATION = "Type or drag a number. Click an edge to snip it, or a node to watch it.";
const PROMISE = "Your tensors are untouched. Python’s branches and arithmetic stay as they ran.";

export class Bench {
  readonly element = el("section", "gx-bench");
  private readonly loss = el("div", "gx-bench-loss");
  private readonly rate = el("input", "gx-field");
  private readonly descend = button("Take a step", "", () => this.takeStep());
  private readonly check = button("Check", "", () => this.toggleCheck());
  private readonly reset: HTMLButtonElement;
  private readonly list = el("div", "gx-bench-sources");
  private readonly problem = el("p", "gx-bench-problem");
  private readonly watched = el("div", "gx-bench-watched");
  private readonly slope = el("div", "gx-bench-slope");
  private readonly sources = new Map<string, Source>();
  private data: VariantData | null = null;
  private chosen: Element | null = null;

  constructor(private readonly actions: BenchActions) {
    this.reset = button("Reset", "", actions.reset);
    this.reset.title = "Return to the recording";
    this.descend.title = "Move each weight against its gradient, as plain SGD does";
    this.rate.addEventListener("keydown", ({ key }) => key === "Enter" && this.takeStep());
    this.problem.setAttribute("role", "alert");
  }

  clear(): void {
    this.data = null;
    fill(this.element, el("p", "gx-muted", "Working it out…"));
  }

  /** Says why the last move was not made, and puts the numbers back. */
  refuse(problem: string): void {
    if (this.data) this.showSources(this.data);
    else fill(this.element, this.problem);
    fill(this.problem, ...prose(problem));
  }

  show(data: VariantData, isChanged: boolean, selected: string | null): void {
    if (!this.data) this.build(data);
    this.data = data;
    this.showSources(data);
    fill(this.loss, ...lossView(data.loss));
    fill(this.problem, ...(data.raised ? prose(`\`backward()\` raises: ${data.raised}`) : []));
    fill(this.slope, ...(data.slope ? slopeView(data.slope) : []));
    this.descend.ariaDisabled = String(!data.learns);
    this.reset.ariaDisabled = String(!isChanged && !data.slope);
    this.check.ariaPressed = String(data.slope !== null);
    this.showWatched(selected);
  }

  watch(box: string | null): void {
    this.showWatched(box);
    const source = this.sources.get(box ?? "")?.element;
    if (!source) return;
    source.open = true;
    this.list.scrollTop = source.offsetTop - this.list.offsetTop;
  }

  private build({ sources, rate }: VariantData): void {
    const [{ set }, choose] = [this.actions, this.choose.bind(this)];
    this.sources.clear();
    for (const source of sources) this.sources.set(source.box, new Source(source, { set, choose }));
    fill(this.list, ...[...this.sources.values()].map((source) => source.element));
    const weight = sources.find((source) => source.slopes);
    this.check.hidden = !weight;
    if (weight) this.choose({ box: weight.box, at: 0 }, nameOf(weight, 0));
    this.rate.value = short(rate);
    const rated = el("label", "gx-muted", "at rate ", this.rate);
    fill(
      this.element,
      el("div", "gx-bench-row", this.loss, this.reset),
      el("div", "gx-bench-row", this.descend, rated, this.check),
      this.list,
      this.problem,
      this.slope,
      this.watched,
      el("p", "gx-bench-promise", PROMISE),
    );
  }

  private showSources({ sources }: VariantData): void {
    for (const source of sources) this.sources.get(source.box)?.show(source);
  }

  private choose(element: Element, name: string): void {
    this.chosen = element;
    this.check.textContent = `Check ${name}`;
    this.check.title = `Nudge ${name} both ways, and measure the slope of the loss`;
    if (this.data?.slope) this.actions.check(element);
  }

  private toggleCheck(): void {
    this.actions.check(this.data?.slope ? null : this.chosen);
  }

  private takeStep(): void {
    const rate = parsed(this.rate.value);
    if (rate === undefined) this.refuse("The rate must be a number, such as 0.1.");
    else if (!this.data?.learns) this.refuse("No weight has a gradient to follow.");
    else this.actions.descend(rate);
  }

  private showWatched(id: string | null): void {
    const { data } = this;
    const box = data?.boxes.find((each) => each.id === id);
    for (const [own, source] of this.sources)
      source.element.classList.toggle("gx-chosen", own === id);
    if (!data || !box) {
      fill(this.watched, el("p", "gx-invitation", INVITATION));
      return;
    }
    const snips = data.edges
      .filter(({ target }) => target === id)
      .map(({ handle, source, snipped }) =>
        button(`${snipped ? "Mend" : "Snip"} ${source}`, "", () => this.actions.snip(handle)),
      );
    const sentences = [box.why ?? [], box.sends ?? []].flat().join(" ");
    const inSight = { value: false, gradient: false };
    refill(this.watched, this.reset, () => [
      el("div", "gx-bench-row", el("code", "", box.name), healthTag(box.health), ...snips),
      sentences && el("p", "", ...prose(sentences)),
      !this.sources.has(box.id) && elementsSection(data.replay, box.id, inSight),
    ]);
  }
}

function lossView({ name, recorded, trail }: LossTrail): Child[] {
  const [now, before] = [trail.at(-1) ?? recorded, trail.at(-2)];
  const earlier = before === undefined ? `recorded ${short(recorded)}` : `was ${short(before)}`;
  const isSame = before === undefined && short(now) === short(recorded);
  return [
    el("code", "", name),
    el("strong", "gx-bench-now", short(now)),
    el("span", "gx-muted", isSame ? "as recorded" : earlier),
    curve(trail.map(numeric).filter(Number.isFinite)),
  ];
}

function curve(losses: number[]): Child {
  if (losses.length < 2) return null;
  const [low, high] = [Math.min(...losses), Math.max(...losses)];
  const points = losses.map(
    (loss, at) => `${at / (losses.length - 1)},${(high - loss) / (high - low || 1)}`,
  );
  const attributes = { viewBox: "0 0 1 1", preserveAspectRatio: "none", class: "gx-trail" };
  return svg("svg", attributes, svg("polyline", { points: points.join(" ") }));
}

function slopeView({
  name,
  nudge,
  below,
  above,
  measured,
  autograd,
  agrees,
  words,
}: SlopeData): Child[] {
  const figure = (title: string, text: string) =>
    el("span", "", el("span", "gx-muted", `${title} `), el("span", "gx-scalar", text));
  const verdict = el("span", "gx-bench-verdict", words);
  verdict.dataset.health = agrees === null ? "unknown" : agrees ? "ok" : "none";
  return [
    el(
      "p",
      "gx-muted",
      el("code", "", name),
      ` ∓ ${nudge} moves the loss from ${below} to ${above}.`,
    ),
    el("div", "gx-bench-row", figure("measured", measured), figure("autograd", autograd), verdict),
  ];
}
