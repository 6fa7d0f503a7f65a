/** What if: keeps the student's moves, and has the kernel work out what follows from them. */

import type { Element, Move, Refolding, VariantData } from "../data/schema";
import type { Host, Variant } from "../host";
import { Bench } from "./bench";
import "./whatif.css";

/** What has been asked of one step. */
interface Session {
  step: string;
  moves: Move[];
  /** The last moves that the kernel could make. */
  made: Move[];
  check: Element | null;
  /** The groups that are open, once there is a picture. */
  open: string[] | null;
}

export class WhatIf {
  private readonly bench = new Bench({
    set: (element, to) => this.set(element, to),
    snip: (handle) => this.add({ move: "snip", handle }),
    descend: (rate) => this.add({ move: "step", rate }),
    check: (check) => this.change({ check }),
    reset: () => this.change({ moves: [], check: null }),
  });
  readonly element = this.bench.element;
  private session: Session | null = null;
  /** One request runs at a time, and one waits. So a drag never outruns the kernel. */
  private queue: Promise<unknown> = Promise.resolve();
  private isWaiting = false;

  constructor(
    private readonly host: Host,
    private readonly wear: (variant: Variant) => void,
  ) {
    host.on("select", () => this.hasAnswered && this.bench.watch(host.selected()));
    host.root.addEventListener("click", ({ target }) => {
      const edge = target instanceof SVGElement && target.closest<SVGGElement>("[data-handle]");
      if (edge) this.add({ move: "snip", handle: edge.dataset.handle ?? "" });
    });
  }

  get isOn(): boolean {
    return this.session !== null;
  }

  get hasAnswered(): boolean {
    return Boolean(this.session?.open);
  }

  async start(): Promise<void> {
    const step = this.host.step()?.key;
    if (!step) return;
    this.session = { step, moves: [], made: [], check: null, open: null };
    this.bench.clear();
    this.change({});
    await this.queue;
  }

  stop(): void {
    this.session = null;
  }

  /** The moves of one drag are one move. */
  private set({ box, at }: Element, to: number): void {
    const last = this.session?.moves.at(-1);
    const isSame = last?.move === "set" && last.box === box && last.at === at;
    this.add({ move: "set", box, at, to }, isSame);
  }

  private add(move: Move, replacesLast = false): void {
    const moves = this.session?.moves ?? [];
    this.change({ moves: [...(replacesLast ? moves.slice(0, -1) : moves), move] });
  }

  private change(changes: Partial<Session>): void {
    if (!this.session) return;
    Object.assign(this.session, changes);
    if (this.isWaiting) return;
    this.isWaiting = true;
    void this.inTurn(async () => {
      this.isWaiting = false;
      const data = await this.ask(null);
      if (data) this.wear(this.variantOf(data));
    });
  }

  private inTurn<Result>(task: () => Promise<Result>): Promise<Result> {
    this.element.ariaBusy = "true";
    const done = this.queue.then(task, task).finally(() => {
      if (this.queue === done) this.element.ariaBusy = "false";
    });
    this.queue = done;
    return done;
  }

  private async ask(refold: Refolding | null): Promise<VariantData | undefined> {
    const { session, host, bench } = this;
    if (!session) return;
    const { moves, open, check } = session;
    const request = { step: session.step, moves, open, refold, check };
    const answer = await host.whatIf?.({ ask: "whatIf", ...request });
    if (session !== this.session) return;
    if (!answer?.variant) {
      session.moves = session.made;
      bench.refuse(answer?.problem ?? "What if needs the kernel that recorded this run.");
      return;
    }
    [session.made, session.open] = [moves, answer.variant.picture.open];
    bench.show(answer.variant, moves.length > 0, host.selected());
    return answer.variant;
  }

  private variantOf({ picture, replay, boxes, sites }: VariantData): Variant {
    const refold = async (change: Refolding) => {
      const data = await this.inTurn(() => this.ask(change));
      if (!data) throw new Error("That group could not be drawn.");
      return data.picture;
    };
    return { data: { picture, replay, boxes, sites }, refold };
  }
}
