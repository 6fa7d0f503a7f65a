/** The explorer in a notebook, where the kernel draws further pictures on request. */

import type { PageData, Request, WhatIfRequest } from "./data/schema";
import type { Transport } from "./data/transport";
import { el } from "./dom";
import { Explorer } from "./explorer";
import { keepKeys } from "./keys";

const BROWSER_BARS = 130; // px

interface Traits {
  selected: string | null;
  _page: PageData;
  _token: string;
  _has_still: boolean;
}

interface Reply {
  ticket: string;
  answer?: unknown;
  error?: string;
}

interface Model {
  get<Name extends keyof Traits>(name: Name): Traits[Name];
  set(name: "selected", value: string | null): void;
  save_changes(): void;
  send(message: object): void;
  on(event: string, listener: (reply: Reply) => void): void;
  off(event: string, listener: (reply: Reply) => void): void;
  /** The host's own model. marimo's has no `comm_live`. */
  widget_manager: { get_model(id: string): Promise<{ comm_live?: boolean }> };
}

/** Colab's and VS Code's frames grow with their content, so `100vh` there is no measure of the screen. */
function measureScreen(root: HTMLElement): void {
  if (window.self === window.top) return;
  const height = Math.min(window.outerHeight || Infinity, window.screen.availHeight);
  root.style.setProperty("--gx-screen", `${height - BROWSER_BARS}px`);
}

/** A copy of the notebook has the same token but no live widget, so it keeps its still picture. */
function hideStill(token: string): HTMLElement {
  const elsewhere = `.jp-OutputArea:not(:has(.gx-live-${token})) *`;
  return el("style", `gx-live-${token}`, `.gx-still-${token}:not(${elsewhere}) { display: none }`);
}

/** marimo boxes outputs at 610 px. It draws widgets in a shadow root, so our CSS cannot reach. */
function liftOutOfBox(output: HTMLElement): HTMLElement | null {
  const root = output.getRootNode();
  if (!(root instanceof ShadowRoot)) return null;
  root.host.classList.add("gx-host");
  const rule =
    ":is(.output-area, .console-output-area):has(.gx-host) { max-height: none !important }";
  return document.head.appendChild(el("style", "", rule));
}

export async function render({ model, el: output }: { model: Model; el: HTMLElement }) {
  // A widget's state may be saved with the notebook, or in a page that nbconvert wrote.
  const connection = await model.widget_manager.get_model(model.get("_token"));
  const hasKernel = () => connection.comm_live !== false;
  if (!hasKernel() && model.get("_has_still")) return;

  // Every view of a widget hears every reply, so tickets must differ between views.
  const view = Math.random().toString(36);
  const waiting = new Map<string, (reply: Reply) => void>();
  let asked = 0;

  function ask<Answer>(request: Request | WhatIfRequest): Promise<Answer> {
    if (!hasKernel()) return Promise.reject(new Error("The kernel is gone. Run the cell again."));
    const ticket = `${view}:${asked++}`;
    return new Promise((resolve, reject) => {
      waiting.set(ticket, (reply) => {
        waiting.delete(ticket);
        if (reply.error) reject(new Error(reply.error));
        else resolve(reply.answer as Answer);
      });
      model.send({ ticket, ...request });
    });
  }

  const transport: Transport = {
    step: (step) => ask({ ask: "step", step }),
    picture: (request, teaching) => ask({ ask: "picture", ...request, teaching }),
    box: (id) => ask({ ask: "box", id }),
    reach: (step) => ask({ ask: "reach", step }),
    tensor: ask,
    whatIf: ask,
  };
  const explorer = new Explorer(model.get("_page"), transport);

  const onReply = (reply: Reply) => waiting.get(reply.ticket)?.(reply);
  const onSelected = () => {
    const box = model.get("selected");
    if (box === explorer.selected()) return;
    if (box) void explorer.goTo(box);
    else explorer.select(null);
  };
  model.on("msg:custom", onReply);
  model.on("change:selected", onSelected);
  onSelected();
  explorer.on("select", () => {
    model.set("selected", explorer.selected());
    model.save_changes();
  });

  const listening = new AbortController();
  keepKeys(explorer.root, listening.signal);
  measureScreen(explorer.root);

  const hider = hideStill(model.get("_token"));
  output.append(hider, explorer.root);
  const lift = liftOutOfBox(output);
  return () => {
    model.off("msg:custom", onReply);
    model.off("change:selected", onSelected);
    explorer.dispose();
    listening.abort();
    hider.remove();
    lift?.remove();
  };
}
