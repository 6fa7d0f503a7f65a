/** What lies under the picture: the legend, the drawers, and what went unobserved. */

import type { RankData } from "../data/schema";
import { button, el, fill, prose } from "../dom";
import { history } from "./history";

/** A run of this many steps opens with its history showing. */
const LONG_RUN = 10;

export class Footer {
  private readonly history = el("div");
  private readonly historyToggle = this.drawerToggle("History", this.history);
  private readonly parametersToggle: HTMLButtonElement;
  private readonly caveats = el("div", "gx-unobserved");
  readonly element: HTMLElement;
  private rank: RankData | null = null;
  private readonly questions = new Map<HTMLElement, HTMLElement>(); // each drawer's toggle

  constructor(
    legend: HTMLElement,
    parameters: HTMLElement,
    private readonly omitted: string,
    private readonly openStep: (key: string) => void,
    private readonly onToggle: () => void,
  ) {
    this.parametersToggle = this.drawerToggle("Parameters", parameters);
    const bar = el("div", "gx-footer-bar", legend, this.parametersToggle, this.historyToggle);
    this.element = el("div", "gx-footer", bar, parameters, this.history, this.caveats);
  }

  show(rank: RankData, step: string | null, hasParameters: boolean): void {
    this.parametersToggle.disabled = !hasParameters;
    if (rank !== this.rank) {
      if (!this.rank && rank.history && rank.stepCount >= LONG_RUN) {
        setOpen(this.history, this.historyToggle, true);
      }
      this.rank = rank;
      this.historyToggle.hidden = !rank.history;
      fill(this.history, rank.history && history(rank.history, rank.steps, this.openStep));
      const lines = rank.unobserved.map((sentence) => caveat("Not observed", sentence));
      fill(this.caveats, ...lines, this.omitted && caveat("Left out", this.omitted));
    }
    for (const marker of this.history.querySelectorAll<HTMLElement>("[data-step]")) {
      marker.classList.toggle("gx-selected", marker.dataset.step === step);
    }
  }

  /** Both mark the picture, so one closes when another opens. Gives its toggle. */
  addQuestion(title: string, hint: string, drawer: HTMLElement, onToggle: () => void): HTMLElement {
    const toggle = this.drawerToggle(title, drawer, () => {
      for (const [other, its] of this.questions) {
        if (other === drawer || drawer.hidden) continue;
        setOpen(other, its, false);
        other.classList.remove("gx-pulled");
      }
      onToggle();
    });
    toggle.title = hint;
    toggle.classList.add("gx-question");
    this.questions.set(drawer, toggle);
    this.parametersToggle.before(toggle);
    this.element.firstElementChild?.after(drawer);
    return toggle;
  }

  /** A drawer that is asked for takes room from the picture, and scrolls into sight. */
  private drawerToggle(title: string, drawer: HTMLElement, then = () => {}): HTMLButtonElement {
    const toggle = button(title, "", () => {
      // One that opened by itself below the screen's edge is wanted, not to be shut unseen.
      const unseen =
        !drawer.matches(".gx-pulled") && drawer.getBoundingClientRect().bottom > window.innerHeight;
      setOpen(drawer, toggle, Boolean(drawer.hidden) || unseen);
      drawer.classList.toggle("gx-pulled", !drawer.hidden);
      then();
      this.onToggle();
      if (!drawer.hidden) drawer.scrollIntoView({ block: "nearest" });
    });
    setOpen(drawer, toggle, false);
    return toggle;
  }
}

function caveat(title: string, sentence: string): HTMLElement {
  return el("p", "", el("strong", "", `${title}: `), ...prose(sentence));
}

function setOpen(drawer: HTMLElement, toggle: HTMLElement, open: boolean): void {
  drawer.hidden = !open;
  toggle.setAttribute("aria-expanded", String(open));
}
