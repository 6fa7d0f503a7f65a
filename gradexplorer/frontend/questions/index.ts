/** The questions that can be put to the graph. Each has a drawer, and marks the picture while open. */

import type { LoadedStep } from "../data/step";
import type { Transport } from "../data/transport";
import { el, fill } from "../dom";
import type { Flow } from "../panels/flow";
import type { Footer } from "../panels/footer";
import { markLit, markMemory } from "../picture/marks";
import type { Stage } from "../picture/stage";
import { memoryLines } from "./memory";
import { litFrom } from "./paths";
import { Reach } from "./reach";
import "./questions.css";

interface Surroundings {
  stage: Stage;
  flow: Flow;
  footer: Footer;
  transport: Transport;
  goTo(box: string): void;
}

export class Questions {
  private readonly reach: Reach;
  private readonly memory = el("div", "gx-drawer gx-memory");
  private readonly memoryToggle: HTMLElement;
  private loaded: LoadedStep | null = null;
  private selection: string | null = null;

  constructor(private readonly around: Surroundings) {
    const { footer, transport, goTo } = around;
    const refresh = () => this.refresh();
    this.reach = new Reach(
      (step) => transport.reach(step),
      goTo,
      () => this.mark(),
    );
    footer.addQuestion("Reach", "Which loss trains which layer", this.reach.element, refresh);
    this.memoryToggle = footer.addQuestion(
      "Memory",
      "What is held until backward",
      this.memory,
      refresh,
    );
  }

  /** After each change of the step, the folding or the selection. */
  show(loaded: LoadedStep, selection: string | null): void {
    const { memory } = loaded.data;
    if (loaded.data.key !== this.loaded?.data.key) {
      const none = el(
        "p",
        "gx-caveat",
        "This step holds nothing for backward, as far as is known.",
      );
      fill(this.memory, ...(memory ? memoryLines(memory, this.around.goTo) : [none]));
      this.memoryToggle.hidden = !memory && Boolean(this.memory.hidden);
    }
    [this.loaded, this.selection] = [loaded, selection];
    this.refresh();
  }

  private refresh(): void {
    if (this.loaded && !this.reach.element.hidden) void this.reach.show(this.loaded.data.key);
    this.around.flow.showMemory(!this.memory.hidden);
    this.mark();
  }

  private mark(): void {
    const { loaded, selection, reach } = this;
    if (!loaded) return;
    const isDrawn = selection !== null && loaded.holder(selection) !== null;
    const data = reach.element.hidden ? null : reach.data;
    const lit = data && isDrawn ? litFrom(data, selection, loaded.picture.open) : null;
    // With data or a weight selected there is no path, and nothing to dim the rest for.
    markLit(this.around.stage, lit?.edges.size ? lit : null);
    markMemory(this.around.stage, loaded, !this.memory.hidden);
    reach.select(selection);
  }
}
