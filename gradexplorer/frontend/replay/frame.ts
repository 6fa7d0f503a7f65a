/** Explains one frame: what was computed, or the chain rule with the recorded numbers. */

import type {
  BackwardFrame,
  ForwardFrame,
  Frame,
  LeafFrame,
  LinkData,
  OperandData,
  RuleData,
  SumData,
  TensorData,
  Term,
} from "../data/schema";
import { button, type Child, dotted, el, prose } from "../dom";
import type { Fit } from "./fitting";
import { compactView, summarised, tensorView } from "./grid";
import { type Part, partsOf, type Split, titleOf } from "./parts";
import type { Passage, Shown } from "./passages";
import {
  type Drawn,
  INVITATION,
  type Origins,
  originsByRule,
  originsOfSum,
  pointAt,
} from "./pointing";

export interface Scene {
  tensor(id: number): TensorData | undefined;
  wirings: number[][];
  source(site: number): HTMLElement;
  predicting: boolean;
  /** Whether predict mode hides this box, this contribution to one, or this local derivative. */
  covered(key: string): boolean;
  uncover(key: string): void;
  showPart(part: number): void;
  stepInside(unit: string): void;
}

/** Any one of these keys uncovers a number. A click uncovers the first. */
type Keys = (string | null | undefined)[];

function keysOf({ box, part }: LinkData): Keys {
  return part ? [`${box}:${part}`, box] : [box];
}

/** What is gathered while one operand's chain rule is drawn. */
interface Working {
  keys: Keys;
  incoming: SumData | undefined;
  notes: Child[];
  drawn: Map<Term | "product", Drawn>;
}

const LONGEST_CAPTION = 22;
const MOST_TABS = 6;

const PHASES: Record<Frame["kind"], string> = {
  start: "Start",
  forward: "Forward",
  seed: "Backward begins",
  backward: "Backward",
  leaf: "Leaf",
  end: "End",
};

export function frameTitle(frame: Frame): string {
  return [PHASES[frame.kind], subjectOf(frame)].filter(Boolean).join(": ");
}

function subjectOf(frame: Frame): string {
  return "op" in frame && frame.kind !== "seed" ? frame.op : "";
}

/** With a split, only its chosen part is drawn. */
export function frameView(frame: Shown, scene: Scene, fit: Fit, split: Split | null): Child[] {
  const painter = new Painter(scene, fit, split?.parts[split.chosen]);
  const [subject, { passage }] = [subjectOf(frame), frame];
  return [
    el(
      "div",
      "gx-chain-title",
      el("span", "gx-phase", PHASES[frame.kind]),
      subject && el("code", "", subject),
      split && tabs(split, scene),
    ),
    passage &&
      el(
        "div",
        "gx-passage",
        passage.facts,
        button("Step inside", "", () => scene.stepInside(passage.unit)),
      ),
    typeof frame.site === "number" && scene.source(frame.site),
    ...painter.body(frame),
    painter.readout,
  ];
}

function tabs({ parts, chosen }: Split, scene: Scene): HTMLElement {
  if (parts.length > MOST_TABS) return el("div", "gx-parts", `${chosen + 1} of ${parts.length}`);
  const buttons = parts.map((part, at) => {
    const tab = button(String(at + 1), titleOf(part), () => scene.showPart(at));
    tab.setAttribute("aria-pressed", String(at === chosen));
    return tab;
  });
  return el("div", "gx-parts", ...buttons);
}

function sign(text: string): HTMLElement {
  return el("span", text.length > 1 ? "gx-operator gx-worded" : "gx-operator", text);
}

function term(role: string, content: HTMLElement, text = ""): HTMLElement {
  const element = el(
    "div",
    "gx-term",
    el("span", "gx-role", role),
    el("div", "gx-amount", content),
    el("span", "gx-formula", text),
  );
  element.dataset.role = role;
  return element;
}

/** Keeps a sign on one line with the term after it. */
function signed(text: string, next: HTMLElement): HTMLElement {
  return el("div", "gx-signed", sign(text), next);
}

function equation(...parts: Child[]): HTMLElement {
  return el("div", "gx-equation", ...parts);
}

/** Stands where "=" would, for an operand that was broadcast. */
function summing(dims: number[], next: HTMLElement): HTMLElement {
  const arrow = term("sum", sign("→"), `dim${dims.length > 1 ? "s" : ""} ${dims.join(", ")}`);
  return el("div", "gx-signed", arrow, next);
}

function heading(text: string): HTMLElement {
  return el("div", "gx-lead", ...prose(text));
}

function savedNote(sentences: string[]): Child {
  const lines = sentences.map((sentence) => el("div", "", ...prose(sentence)));
  return lines.length > 0 && el("div", "gx-saved", ...lines);
}

class Painter {
  /** The line that spells out the sum behind an element, if there is one to point at. */
  readout: HTMLElement | null = null;

  constructor(
    private readonly scene: Scene,
    private readonly fit: Fit,
    private readonly part: Part | undefined,
  ) {}

  body(frame: Shown): Child[] {
    switch (frame.kind) {
      case "start":
      case "end":
        return [el("p", "", ...prose(frame.text))];
      case "forward":
        return this.forward(frame);
      case "seed":
        if (frame.sums.length === 0) return [heading(`\`${frame.op}\` is called here.`)];
        return [
          heading(`\`${frame.op}\` starts here and walks the graph in reverse.`),
          equation(...frame.sums.map((sum) => this.total("first gradient", sum))),
          this.scene.predicting &&
            el("p", "gx-invitation", "Predict each gradient, then click its node to check."),
        ];
      case "backward":
        return frame.passage ? this.passage(frame, frame.passage) : this.backward(frame);
      case "leaf":
        return this.leaf(frame);
    }
  }

  /** The button that hides a number, or null if it is in sight. */
  private cover(keys: Keys): HTMLElement | null {
    const known = keys.filter((key): key is string => Boolean(key));
    const [first] = known;
    if (!first || !known.every((key) => this.scene.covered(key))) return null;
    return button("?", "Reveal", () => this.scene.uncover(first), "gx-button gx-cover");
  }

  private drawn(id: number | null, keys: Keys = []): Drawn {
    const tensor = id === null ? undefined : this.scene.tensor(id);
    return { tensor, element: this.cover(keys) ?? compactView(tensor, this.fit) };
  }

  private pointable(target: Drawn, originsOf: (at: number) => Origins): void {
    const line = this.readout ?? el("div", "gx-readout", INVITATION);
    const say = (text: string | null) => {
      line.textContent = text ?? INVITATION;
      line.classList.toggle("gx-pointing", text !== null);
    };
    if (pointAt(target, originsOf, say)) this.readout = line;
  }

  private cellsOf({ tensor }: Term): string | undefined {
    return tensor === null ? undefined : this.scene.tensor(tensor)?.cells;
  }

  private total(role: string, sum: SumData): HTMLElement {
    return term(role, this.drawn(sum.total, [sum.box]).element, sum.caption);
  }

  private forward(frame: ForwardFrame): Child[] {
    const named = ({ role, name, tensor }: OperandData) =>
      term(role, this.drawn(tensor).element, name);
    const stage = this.part?.stage;
    const inputs = stage === 1 ? frame.inputs.slice(0, 1) : frame.inputs;
    const [result, ...others] = stage === 0 ? [] : frame.outputs.map(named);
    const settings = frame.settings.map((setting) => `\`${setting}\``).join(", ");
    return [
      equation(
        ...inputs.map(named),
        result && (frame.inputs.length ? signed("→", result) : result),
        ...others,
      ),
      settings && el("div", "gx-settings", ...prose(`with ${settings}`)),
      frame.cut && heading(`\`${frame.cut}\` cuts the graph here: no gradient will come back.`),
      !this.fit.terse && savedNote(frame.saved),
    ];
  }

  private contributions(sum: SumData): Child {
    if (!sum.parts) return null;
    const count = sum.partCount ?? sum.parts.length;
    const parts = sum.parts.map(({ tensor }, at) =>
      this.drawn(tensor, [`${sum.box}:${at + 1}`, sum.box]),
    );
    const terms = parts.map(({ element }, at) => {
      const part = term("contribution", element, `from ${sum.parts?.[at]?.source}`);
      return at ? signed("+", part) : part;
    });
    const more = count - terms.length;
    const total = this.drawn(sum.total, [sum.box]);
    if (more === 0) this.pointable(total, (at) => originsOfSum(parts, at));
    return el(
      "div",
      "gx-sum",
      heading(
        `\`${sum.name}\` is used ${count === 2 ? "twice" : `${count} times`}, so these add up`,
      ),
      equation(
        ...terms,
        more > 0 && signed("+", term("", el("span", "gx-muted", `${more} more`))),
        signed("=", term("total", total.element, sum.caption)),
      ),
    );
  }

  private backward(frame: BackwardFrame): Child[] {
    const more = frame.linkCount - frame.links.length;
    // Without a formula to carry it, the incoming gradient stands alone.
    const alone = frame.sums.length > 1 || frame.links.length === 0;
    const parts = (this.part ? [this.part] : partsOf(frame)).map((part) => part.of);
    return [
      ...parts.map((part) => "total" in part && this.contributions(part)),
      alone && equation(...frame.sums.map((sum) => this.total("incoming", sum))),
      ...parts.map(
        (part) => "tensor" in part && this.link(part, alone ? undefined : frame.sums[0]),
      ),
      more > 0 && el("p", "gx-muted", `and ${more.toLocaleString("en")} more`),
      !this.fit.terse && savedNote(frame.saved),
    ];
  }

  private passage(frame: BackwardFrame, { weights, moreWeights }: Passage): Child[] {
    const more = (count: number) => count > 0 && term("", el("span", "gx-muted", `${count} more`));
    const sent = frame.links.map((link, at) => {
      const outgoing = this.outgoing(link, this.drawn(link.tensor, keysOf(link)));
      return at ? outgoing : signed("→", outgoing);
    });
    const incoming = frame.sums.map((sum) => this.total("incoming", sum));
    const rows = weights.map(({ box, name, total }) => {
      const tensor = total === null ? undefined : this.scene.tensor(total);
      const amount = this.cover([box]) ?? tensorView(tensor && summarised(tensor));
      return el("div", "gx-weight", el("span", "gx-formula", ...dotted(name)), amount);
    });
    return [
      equation(...incoming, ...sent, more(frame.linkCount - sent.length)),
      rows.length > 0 &&
        el(
          "div",
          "gx-send",
          heading("To its weights"),
          el("div", "gx-weights", ...rows, more(moreWeights)),
        ),
    ];
  }

  private outgoing({ part, caption }: LinkData, sent: Drawn): HTMLElement {
    return term("outgoing", sent.element, `${part ? "part of " : ""}${caption}`);
  }

  /** The formula is half of the answer, so it is hidden with the local derivative. */
  private localCover(keys: Keys): HTMLElement | null {
    return this.cover([keys[0] && `${keys[0]}:local`, ...keys]);
  }

  /** A formula too long to sit under its number is added to the working's notes. */
  private factor(factor: Term, { keys, incoming, notes, drawn }: Working): HTMLElement {
    const { role, text, tensor } = factor;
    const isIncoming = role.startsWith("incoming");
    const cover = !isIncoming && this.localCover(keys);
    if (cover) return term(role, cover);
    let amount: HTMLElement = el("span", "gx-muted", "not listed");
    if (tensor !== null) {
      const shown = this.drawn(tensor, isIncoming ? [incoming?.box] : []);
      drawn.set(factor, shown);
      amount = shown.element;
    }
    if (text === null) return term(role, amount, incoming?.caption);
    if (text.replace("−", "-") === this.cellsOf(factor)) return term(role, amount);
    if (text.length <= LONGEST_CAPTION) return term(role, amount, text);
    notes.push(el("div", "gx-long-formula", el("span", "gx-muted", `${role} = `), text));
    return term(role, amount);
  }

  /** The chain rule, from the incoming gradient to `outgoing`. */
  private chain(rule: RuleData, outgoing: HTMLElement, working: Working): Child[] {
    const { before = [], left, operator, right, product, summed, words } = rule;
    const stage = this.part?.stage;
    const steps = [...before, left].slice(stage, stage === undefined ? undefined : stage + 2);
    const parts = steps.map((step, at) =>
      at ? signed("→", this.factor(step, working)) : this.factor(step, working),
    );
    if (stage !== undefined && stage < before.length) return parts;
    const isCovered = this.localCover(working.keys) !== null;
    if (right) parts.push(signed(operator, this.factor(right, working)));
    // Times 1, the product would only repeat the incoming gradient.
    const adds = right && !isCovered && this.cellsOf(right) !== "1";
    if (typeof product === "number" && adds && !this.fit.terse) {
      const shown = this.drawn(product, working.keys);
      working.drawn.set("product", shown);
      parts.push(signed("=", term("product", shown.element)));
    }
    parts.push(summed ? summing(summed, outgoing) : signed(right ? "=" : "→", outgoing));
    if (words && !isCovered) {
      working.notes.push(el("div", "gx-long-formula gx-words", words));
    }
    return parts;
  }

  private link(link: LinkData, incoming: SumData | undefined): HTMLElement {
    const [{ rule }, keys] = [link, keysOf(link)];
    const working: Working = { keys, incoming, notes: [], drawn: new Map() };
    const sent = this.drawn(link.tensor, keys);
    const outgoing = this.outgoing(link, sent);
    const parts = rule
      ? this.chain(rule, outgoing, working)
      : [incoming && this.total("incoming", incoming), signed("→", outgoing)];
    const wiring = this.scene.wirings[rule?.wiring ?? -1];
    if (rule && wiring && outgoing.parentElement)
      this.pointable(sent, (at) => originsByRule(rule, wiring, working.drawn, at));
    const lead = heading(`To \`${link.name}\``);
    if (rule?.summed) lead.append(el("span", "gx-muted", ", with a sum that undoes broadcasting"));
    const element = el("div", "gx-send", lead, equation(...parts), ...working.notes);
    element.dataset.to = link.name;
    return element;
  }

  private leaf({ sums: [sum], stored }: LeafFrame): Child[] {
    const arrived = this.total("arrived", sum);
    if (!stored) return [this.contributions(sum) ?? equation(arrived)];
    const { name, before, after } = stored;
    const key = before === null ? sum.box : `${sum.box}:stored`; // a sum is its own prediction
    return [
      this.contributions(sum),
      el(
        "div",
        "gx-stored",
        heading(
          before === null
            ? `\`${name}\` was None, so it takes the gradient`
            : `Backward adds to what \`${name}\` already holds`,
        ),
        equation(
          before !== null && term("before", this.drawn(before).element, name),
          before === null ? arrived : signed("+", arrived),
          signed(
            before === null ? "→" : "=",
            term("after", this.drawn(after, [key]).element, name),
          ),
        ),
      ),
    ];
  }
}
