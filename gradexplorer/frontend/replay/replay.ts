/** Runs a replay: moves the playhead, and keeps the picture, the panel and the bar in step. */

import { button } from "../dom";
import type { Concealed, Host, Variant } from "../host";
import { WhatIf } from "../whatif";
import { stepOf } from "./clicker";
import { Controls } from "./controls";
import type { Scene } from "./frame";
import { Overlay } from "./overlay";
import { FramePanel } from "./panel";
import { Playhead } from "./playhead";

const FORWARD_MS = 900;
const BACKWARD_MS = 2200; // there is more to read
const LAST_PART = Number.POSITIVE_INFINITY;
const IN_PLAIN_SIGHT: Concealed = { value: false, gradient: false };

/** What is beside the picture: a frame, the details of a node, or What if's bench. */
type Beside = "frame" | "details" | "bench";

export class Replay {
  private isOpen = false;
  private playhead: Playhead | null = null;
  private timer: number | undefined;
  private beside: Beside = "frame";
  private readonly overlay: Overlay;
  private readonly whatIf: WhatIf;
  private readonly controls: Controls;
  private readonly opener = button("Teach", "", () => this.toggle());
  private readonly back = button("", "", () => this.goBack(), "gx-button gx-back");
  private readonly panel = new FramePanel();

  constructor(private readonly host: Host) {
    this.overlay = new Overlay(host);
    this.whatIf = new WhatIf(host, (variant) => this.wear(variant));
    this.controls = new Controls({
      seek: (position) => this.seek(position),
      move: (by) => this.move(by),
      togglePlay: () => this.togglePlay(),
      togglePredict: () => this.togglePredict(),
      togglePresent: () => void this.togglePresent(),
      toggleWhatIf: host.whatIf && (() => this.toggleWhatIf()),
    });
    this.opener.title = "Replay forward and backward, one operation at a time";
    this.opener.setAttribute("aria-pressed", "false");
    host.slots.toolbar.append(this.opener);
    host.on("step", () => this.isOpen && this.load());
    host.on("picture", () => this.redrawn());
    host.on("select", () => this.selected(host.selected()));
    host.on("press", () => this.pressed(host.selected()));
    // On the window, because a click on text or a redrawn button leaves the focus on the page.
    const listening = new AbortController();
    const options = { capture: true, signal: listening.signal };
    window.addEventListener("keydown", (event) => this.key(event), options);
    window.addEventListener("keyup", (event) => this.key(event), options);
    window.addEventListener("resize", () => this.presenting && this.render(), options);
    host.on("dispose", () => {
      listening.abort();
      this.pause();
    });
    host.root.addEventListener("fullscreenchange", () => this.resized());
  }

  concealed(box: string): Concealed {
    return this.playhead?.concealed(box) ?? IN_PLAIN_SIGHT;
  }

  openPredicting(): void {
    this.setOpen(true);
    this.setPredicting(true);
  }

  private toggle(): void {
    this.setOpen(!this.isOpen);
    if (!this.isOpen) return;
    this.controls.focus();
    this.host.root.scrollIntoView({ block: "nearest" });
  }

  private setOpen(isOpen: boolean): void {
    const { root, slots } = this.host;
    this.isOpen = isOpen;
    this.opener.setAttribute("aria-pressed", String(isOpen));
    root.classList.toggle("gx-replaying", isOpen);
    if (isOpen) {
      slots.below.append(this.controls.element);
      slots.aside.append(this.back, this.panel.element, this.whatIf.element);
      this.load();
    } else {
      this.pause();
      this.whatIf.stop();
      this.playhead = null;
      for (const part of [this.controls, this.panel, this.whatIf]) part.element.remove();
      this.back.remove();
      this.host.conceal(null);
      this.host.wear(null);
      this.host.fit();
      delete root.dataset.beside;
    }
  }

  private get presenting(): boolean {
    return this.host.root.matches(":fullscreen");
  }

  /** Starts on the recording. */
  private load(): void {
    const predicting = Boolean(this.playhead?.revealed);
    this.pause();
    this.whatIf.stop();
    this.wear(this.recording());
    const { playhead } = this;
    if (playhead && predicting) playhead.revealed = new Set();
    this.go(predicting ? (playhead?.turningPoint ?? 0) : 0);
    this.fit();
  }

  private recording(): Variant {
    const { teaching, boxes = [] } = this.host.recorded() ?? {};
    if (!teaching) return { data: {} };
    const { picture, homes } = teaching;
    return { data: { picture, boxes: boxes.map((box) => ({ ...box, groups: homes[box.id] })) } };
  }

  private wear(variant: Variant): void {
    const { host } = this;
    this.playhead = null;
    host.wear(variant);
    const step = host.step();
    const data = step?.replay;
    if (step && data)
      this.playhead = new Playhead(data, step.boxes, (box) => host.foldedAround(box));
    const hasGrids = data?.tensors.some((tensor) => tensor.cells?.includes(" "));
    host.root.classList.toggle("gx-has-grids", hasGrids ?? false);
    if (this.whatIf.isOn) this.showBench();
  }

  private fit(): void {
    const first = this.host.step()?.replay?.frames.find((frame) => frame.box);
    this.host.fit(this.playhead?.frame.box ?? first?.box);
  }

  private redrawn(): void {
    if (!this.playhead) return;
    this.playhead.regroup();
    this.render();
  }

  private toggleWhatIf(): void {
    if (this.whatIf.isOn) {
      this.load();
    } else {
      void this.whatIf.start().then(() => this.fit());
      this.showBench();
    }
  }

  private showBench(): void {
    this.pause();
    this.beside = "bench";
    this.render();
  }

  private goBack(): void {
    if (this.beside === "frame") this.showBench();
    else this.move(0);
    this.controls.focus();
  }

  /** Steps through the parts of a frame that was split, and then to the next frame. */
  private move(by: number): void {
    const { playhead, panel } = this;
    if (!playhead) return;
    const part = panel.part + by;
    const position = playhead.position + by;
    if (part >= 0 && part < panel.parts.length) this.seek(playhead.position, part);
    else if (position <= playhead.last) this.seek(position, by < 0 ? LAST_PART : 0);
  }

  private seek(position: number, part = 0): void {
    this.pause();
    this.go(position, part);
  }

  private go(position: number, part = 0): void {
    this.panel.part = part;
    const { playhead } = this;
    if (playhead) playhead.position = Math.max(0, Math.min(position, playhead.last));
    this.beside = "frame";
    this.render();
    this.panel.element.scrollTop = 0;
    if (!playhead) return;
    // Where the gradient goes, if that fits. The running node comes last, so it is always in sight.
    const { frame } = playhead;
    const targets = frame.kind === "backward" ? frame.links.map((link) => link.box) : [];
    for (const box of [...targets, frame.box]) if (box) this.host.show(box);
  }

  private pause(): void {
    window.clearTimeout(this.timer);
    this.timer = undefined;
  }

  private togglePlay(): void {
    const { playhead } = this;
    if (!playhead) return;
    if (this.timer === undefined) {
      this.playFrom(playhead, playhead.position < playhead.last ? playhead.position + 1 : 0);
    } else {
      this.pause();
      this.render();
    }
  }

  private playFrom(playhead: Playhead, position: number, part = 0): void {
    this.pause();
    const next = () =>
      part + 1 < this.panel.parts.length
        ? this.playFrom(playhead, position, part + 1)
        : this.playFrom(playhead, position + 1);
    if (position < playhead.last) {
      const delay = position < playhead.turningPoint ? FORWARD_MS : BACKWARD_MS;
      this.timer = window.setTimeout(next, delay);
    }
    this.go(position, part);
  }

  /** The focus leaves both buttons, so that a clicker's next key cannot press them again. */
  private togglePredict(): void {
    this.setPredicting(!this.playhead?.revealed);
    this.controls.focus();
  }

  private async togglePresent(): Promise<void> {
    this.controls.focus();
    await (this.presenting ? document.exitFullscreen() : this.host.root.requestFullscreen());
  }

  private setPredicting(predicting: boolean): void {
    const { playhead } = this;
    if (!playhead) return;
    playhead.revealed = predicting ? new Set() : null;
    // A prediction needs the forward values.
    this.seek(Math.max(playhead.position, predicting ? playhead.turningPoint : 0));
  }

  private resized(): void {
    this.host.root.classList.toggle("gx-fill", this.presenting);
    this.render();
    requestAnimationFrame(() => this.fit());
  }

  private selected(box: string | null): void {
    if (!this.isOpen || box === null || this.beside === "bench") return;
    this.pause();
    this.beside = "details";
    this.render();
  }

  /** Reveals a predicted gradient, and goes to its working. */
  private pressed(box: string | null): void {
    const { playhead, panel } = this;
    if (box === null || this.beside === "bench" || !playhead?.reveal(box)) return;
    const working = playhead.workingOf(box);
    if (!working) {
      this.render();
      return;
    }
    this.seek(working);
    const part = panel.parts.findLastIndex(({ of }) => of.box === box);
    if (part > 0) this.seek(working, part);
  }

  /** Where a file lacks the picture, its frames are still shown one by one. */
  private async stepInside(playhead: Playhead, unit: string): Promise<void> {
    playhead.enter(unit);
    this.seek(playhead.position);
    this.controls.focus();
    if (!(await this.host.refold("open", unit)) || playhead !== this.playhead) return;
    playhead.leave(unit); // so that folding it again passes it in one step
    this.seek(playhead.position);
  }

  /** Some browsers press a button when Space comes up, whatever became of it going down. */
  private key(event: KeyboardEvent): void {
    const by = this.isOpen && stepOf(event, this.controls.element, this.presenting);
    if (!by) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.type === "keydown") this.move(by);
  }

  private render(): void {
    const { host, playhead, beside, presenting } = this;
    const supposing = this.whatIf.isOn;
    const replayed = beside === "bench" ? null : playhead;
    host.root.dataset.beside = beside;
    this.back.textContent = `‹ Back to ${beside === "frame" ? "What if" : "the replay"}`;
    this.back.hidden = beside === "bench" || (beside === "frame" && !supposing);
    // Until What if has answered, the recording's gradients stay as they were.
    const hides = this.whatIf.hasAnswered ? replayed : playhead;
    host.conceal(hides && ((box) => hides.concealed(box)));
    this.controls.update(playhead, { playing: this.timer !== undefined, presenting, supposing });
    this.overlay.draw(hides);
    const data = host.step()?.replay;
    if (!playhead || !data) {
      const why = host.step() ? "This step is too large to replay." : "Nothing was recorded.";
      this.panel.say(why);
    }
    if (!playhead || !data || beside !== "frame") return;
    const scene: Scene = {
      tensor: (id) => data.tensors[id],
      wirings: data.wirings,
      source: (site) => host.source(site),
      predicting: playhead.revealed !== null,
      covered: (key) => playhead.revealed !== null && !playhead.revealed.has(key),
      uncover: (key) => {
        playhead.revealed?.add(key);
        this.render();
        (this.panel.element.querySelector<HTMLElement>(".gx-cover") ?? this.controls).focus();
      },
      stepInside: (unit) => void this.stepInside(playhead, unit),
      showPart: (part) => {
        this.seek(playhead.position, part);
        this.controls.focus();
      },
    };
    this.panel.show(playhead.frame, scene, presenting);
  }
}
