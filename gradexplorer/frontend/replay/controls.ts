/** The bar under the picture. */

import { button, el, fill, svg } from "../dom";
import { frameTitle } from "./frame";
import type { Playhead } from "./playhead";

export interface Actions {
  seek(position: number): void;
  move(by: number): void;
  togglePlay(): void;
  togglePredict(): void;
  togglePresent(): void;
  /** Absent where there is no kernel. */
  toggleWhatIf?: () => void;
}

interface State {
  playing: boolean;
  presenting: boolean;
  supposing: boolean;
}

const ICONS = {
  previous: "M10 3 5 8l5 5",
  next: "M6 3l5 5-5 5",
  play: "M5 3.5v9l7.5-4.5z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
};

function icon(name: keyof typeof ICONS): SVGElement {
  const attributes = { viewBox: "0 0 16 16", class: `gx-replay-icon gx-icon-${name}` };
  return svg("svg", attributes, svg("path", { d: ICONS[name] }));
}

export class Controls {
  readonly element: HTMLElement;
  private readonly previous: HTMLButtonElement;
  private readonly play: HTMLButtonElement;
  private readonly next: HTMLButtonElement;
  private readonly predict: HTMLButtonElement;
  private readonly present: HTMLButtonElement;
  private readonly whatIf: HTMLButtonElement | undefined;
  private readonly slider = el("input", "gx-replay-slider");
  private readonly track = el(
    "div",
    "gx-replay-track",
    el("span", "", "forward"),
    el("span", "", "backward"),
    this.slider,
  );
  private readonly count = el("span", "gx-replay-count");

  constructor(actions: Actions) {
    this.previous = button(icon("previous"), "Step back", () => actions.move(-1));
    this.play = button(icon("play"), "Play", actions.togglePlay);
    this.next = button(icon("next"), "Step forward", () => actions.move(1));
    this.predict = button("Predict", "", actions.togglePredict);
    this.predict.title = "Hide each gradient until it is clicked";
    this.present = button("Present", "", actions.togglePresent);
    this.present.title = "Fill the screen, in large type";
    this.whatIf = actions.toggleWhatIf && button("What if", "", actions.toggleWhatIf);
    this.whatIf?.setAttribute("title", "Change a number or snip an edge, and see what follows");
    this.slider.type = "range";
    this.slider.setAttribute("aria-label", "Replay position");
    this.slider.addEventListener("input", () => actions.seek(this.slider.valueAsNumber));
    this.element = el(
      "div",
      "gx-replay",
      this.previous,
      this.play,
      this.next,
      this.track,
      this.count,
      this.whatIf,
      this.predict,
      // A frame that embeds the page may forbid full screen.
      document.fullscreenEnabled && this.present,
    );
  }

  focus(): void {
    this.next.focus({ preventScroll: true });
  }

  update(playhead: Playhead | null, { playing, presenting, supposing }: State): void {
    this.whatIf?.setAttribute("aria-pressed", String(supposing));
    this.whatIf?.toggleAttribute("disabled", !playhead);
    this.present.setAttribute("aria-pressed", String(presenting));
    for (const control of [this.previous, this.play, this.next, this.slider, this.predict]) {
      control.disabled = !playhead;
    }
    this.count.textContent = playhead ? `${playhead.position} / ${playhead.last}` : "";
    if (!playhead) return;
    // Not `disabled`, which would drop the keyboard's focus at either end.
    this.previous.setAttribute("aria-disabled", String(playhead.position === 0));
    this.next.setAttribute("aria-disabled", String(playhead.position === playhead.last));
    this.predict.setAttribute("aria-pressed", String(playhead.revealed !== null));
    const label = playing ? "Pause" : "Play";
    if (this.play.title !== label) {
      fill(this.play, icon(playing ? "pause" : "play"));
      this.play.title = label;
      this.play.setAttribute("aria-label", label);
    }
    this.slider.max = String(playhead.last);
    this.slider.value = String(playhead.position);
    this.slider.setAttribute("aria-valuetext", frameTitle(playhead.frame));
    this.track.style.setProperty("--gx-turn", `${(100 * playhead.turningPoint) / playhead.last}%`);
  }
}
