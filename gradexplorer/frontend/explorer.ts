/** Ties the panels together, and holds what they share: the step, the folding and the selection. */

import { faultsStrip } from "./compare";
import type { LayerData, Match, PageData, Refolding, StepData } from "./data/schema";
import { LoadedStep, orderOf, stepOf } from "./data/step";
import type { Transport } from "./data/transport";
import { button, type Child, el, fill, refill } from "./dom";
import type { Concealed, Host, HostEvent, Section, Variant } from "./host";
import { Banner } from "./panels/banner";
import { describe } from "./panels/details";
import { Flow } from "./panels/flow";
import { Footer } from "./panels/footer";
import { Legend } from "./panels/legend";
import { Parameters } from "./panels/parameters";
import { Search } from "./panels/search";
import { sourceBlock } from "./panels/source";
import { Status } from "./panels/status";
import { stepSelectors } from "./panels/steps";
import { markConcealed, markFinding, markHealths, showWanted } from "./picture/marks";
import { ends, Stage } from "./picture/stage";
import { READABLE } from "./picture/viewport";
import { Questions } from "./questions";
import { attachReplay } from "./replay";
import { Viewer } from "./tensor/viewer";

const IN_PLAIN_SIGHT: Concealed = { value: false, gradient: false };
const NOTHING_RECORDED = "There is no graph to draw: no tensor operation was recorded.";
/** In px, at the usual font size: what the flow view takes from the picture. */
const FLOW_WIDTH = 315;

export class Explorer implements Host {
  readonly root = el("div", "gx-root");
  readonly slots = {
    toolbar: el("div", "gx-slot-toolbar"),
    below: el("div", "gx-slot-below"),
    aside: el("div", "gx-slot-aside"),
  };
  private readonly stage = new Stage({
    pick: (node) => {
      const group = this.loaded?.picture.groups[node];
      this.select(group?.output ?? node, group && node);
    },
    press: () => this.emit("press"),
    open: (group) => void this.refold("open", group),
    close: (group) => void this.refold("close", group),
    closeAroundSelection: () => {
      const group = this.openAroundSelection().at(-1);
      if (group) void this.refold("close", group);
    },
    search: () => this.search.input.focus(),
  });
  private readonly search = new Search(
    () => this.searchable(),
    ({ box, group }) => {
      this.stage.element.focus({ preventScroll: true });
      void this.goTo(box, group);
    },
  );
  private readonly flow = new Flow(
    ({ box, group }) => void this.goTo(box, group),
    () => this.fit(),
  );
  private readonly parameters = new Parameters(
    (box) => void this.goTo(box),
    (box) => this.concealed(box).gradient,
  );
  private readonly legend = new Legend(() => {
    this.markPicture();
    showWanted(this.stage);
  });
  private readonly viewer = new Viewer(
    (request) => this.transport.tensor(request),
    () => {
      this.showSelection();
      this.fit();
    },
  );
  readonly whatIf: Host["whatIf"];
  private readonly status = new Status();
  private readonly details = el("div", "gx-details");
  private readonly crumbs = el("div", "gx-crumbs");
  private readonly selectors = el("div", "gx-selectors");
  private readonly faults: HTMLElement;
  private readonly banner: Banner;
  private readonly footer: Footer;
  private readonly questions: Questions;

  private readonly observer = new ResizeObserver(() => this.shareRoom());
  private readonly events = new EventTarget();
  private readonly sections: Section[] = [];
  private readonly loadedSteps = new Map<string, LoadedStep>();
  private original: LoadedStep | null = null;
  private variant: Variant | null = null;
  /** What is shown: the recorded step, or its variant. */
  private loaded: LoadedStep | null = null;
  private selection: string | null = null;
  /** The recorded step's, while a variant is shown. It starts at the culprit. */
  private selectionBefore: string | null = null;
  /** The group that was chosen, whose output is the selection. */
  private group: string | undefined;
  private concealment: ((box: string) => Concealed) | null = null;
  private pictureWidth: number | undefined; // of the first
  /** Counts requests, so that a slow answer never undoes a later click. */
  private turn = 0;

  constructor(
    private readonly page: PageData,
    private readonly transport: Transport,
    omitted = "",
  ) {
    const { root, slots, stage } = this;
    const { whatIf } = transport;
    this.whatIf = whatIf && ((request) => this.status.during(whatIf(request)));
    this.faults = faultsStrip(page);
    this.banner = new Banner(page, () => void this.visitFinding());
    const openStep = (key: string) => void this.openStep(key);
    this.footer = new Footer(this.legend.element, this.parameters.element, omitted, openStep, () =>
      this.showSelected(),
    );
    const [{ flow, footer }, goTo] = [this, (box: string) => void this.goTo(box)];
    this.questions = new Questions({ stage, flow, footer, transport, goTo });
    stage.element.append(this.status.element);
    fill(
      root,
      this.faults,
      this.banner.element,
      el(
        "div",
        "gx-toolbar",
        this.search.element,
        this.crumbs,
        this.selectors,
        stage.zoom,
        this.flow.toggle,
        slots.toolbar,
      ),
      el(
        "div",
        "gx-main",
        el("div", "gx-pictures", this.flow.element, stage.element),
        el("div", "gx-side", slots.aside, this.details),
      ),
      slots.below,
      this.footer.element,
    );
    this.observer.observe(this.banner.element);
    if (page.faults) root.classList.add("gx-comparing");
    else attachReplay(this);
    if (page.first) {
      this.enter(this.load(page.first));
    } else {
      root.classList.add("gx-nothing");
      stage.draw("", NOTHING_RECORDED);
      if (page.ranks[0]) this.footer.show(page.ranks[0], null, false);
    }
  }

  step(): StepData | null {
    return this.loaded?.data ?? null;
  }

  recorded(): StepData | null {
    return this.original?.data ?? null;
  }

  foldedAround(box: string): string[] {
    return this.loaded?.foldedAround(box) ?? [];
  }

  element(box: string): SVGGElement | null {
    return this.stage.nodes.get(this.loaded?.holder(box) ?? "") ?? null;
  }

  edges(from: string, to: string): SVGGElement[] {
    const wanted = [this.loaded?.holder(from), this.loaded?.holder(to)];
    return this.stage.edges.filter((edge) => ends(edge).every((end, i) => end === wanted[i]));
  }

  selected(): string | null {
    return this.selection;
  }

  select(box: string | null, group?: string): void {
    if (box !== this.selection) this.details.parentElement?.scrollTo(0, 0);
    this.selection = box;
    this.group = group;
    this.showSelection();
    this.emit("select");
  }

  show(box: string): void {
    this.stage.show(this.loaded?.holder(box) ?? null);
  }

  /** Where a report lacks the picture, it gets as near as it can. */
  private async reveal(box: string, group?: string): Promise<void> {
    const { loaded } = this;
    if (!loaded?.boxes.get(box)?.groups) return; // it is not in the picture
    const home = loaded.around(box, group).findLast((id) => this.can("open", id));
    if (home && !loaded.picture.open.includes(home) && !(await this.refold("open", home))) return;
    this.stage.focus(group && group in loaded.picture.groups ? group : loaded.holder(box));
  }

  /** Selects a box of any step, or a group by its output, and brings it into sight. */
  async goTo(box: string, group?: string): Promise<void> {
    if (stepOf(box) !== this.loaded?.data.key && !(await this.openStep(stepOf(box), box))) return;
    const loaded = this.loaded;
    if (loaded && !loaded.boxes.has(box)) {
      const turn = ++this.turn;
      const found = await this.status.during(this.transport.box(box));
      if (!found || turn !== this.turn) return;
      loaded.learn(found);
    }
    this.select(box, group);
    await this.reveal(box, group);
  }

  fit(box = this.selection): void {
    this.stage.focus(this.loaded?.holder(box) ?? null);
  }

  wear(variant: Variant | null): void {
    const { original, selection } = this;
    if (!original) return;
    const isFirst = !this.variant;
    if (isFirst) this.selectionBefore = selection;
    if (isFirst || !variant) this.group = undefined;
    this.variant = variant;
    this.loaded = variant ? original.varied(variant.data) : original;
    this.draw();
    if (!variant) this.select(selection ?? this.selectionBefore);
    else if (isFirst) this.select(null);
  }

  source(site: number): HTMLElement {
    const data = this.loaded?.site(site);
    return data ? sourceBlock(data) : el("div");
  }

  on(event: HostEvent, listener: () => void): void {
    this.events.addEventListener(event, listener);
  }

  addDetails(section: Section): void {
    this.sections.push(section);
  }

  conceal(rule: ((box: string) => Concealed) | null): void {
    this.concealment = rule;
    this.root.classList.toggle("gx-concealing", rule !== null);
    this.markPicture();
    this.showSelection();
    this.parameters.render();
  }

  dispose(): void {
    this.emit("dispose");
    this.observer.disconnect();
    this.stage.viewport.dispose();
  }

  private emit(event: HostEvent): void {
    this.events.dispatchEvent(new Event(event));
  }

  private concealed(box: string): Concealed {
    return this.concealment?.(box) ?? IN_PLAIN_SIGHT;
  }

  private can(action: Refolding["action"], group: string): boolean {
    const change = this.loaded?.change(action, group);
    return !!change && !this.transport.lacks?.picture(change, this.variant !== null);
  }

  private searchable(): Match[] {
    return this.step()?.matches.filter(({ box }) => !this.transport.lacks?.box(box)) ?? [];
  }

  /** The picture gets the height that the banner leaves. The flow view opens if there is width. */
  private shareRoom(): void {
    const { offsetHeight, offsetWidth } = this.banner.element;
    if (offsetWidth === 0) return;
    this.root.style.setProperty("--gx-banner", `${offsetHeight + this.faults.offsetHeight}px`);
    this.pictureWidth ??= this.stage.viewport.size()[0];
    const picture = this.pictureWidth;
    const layers = this.step()?.flow.layers.length ?? 0;
    const room = this.stage.element.offsetWidth + this.flow.element.offsetWidth - FLOW_WIDTH;
    this.flow.suggest(!this.page.faults && layers > 2 && room >= READABLE * picture);
  }

  private load(data: StepData): LoadedStep {
    const loaded = new LoadedStep(data);
    this.loadedSteps.set(data.key, loaded);
    return loaded;
  }

  private async openStep(key: string, selection?: string): Promise<boolean> {
    const turn = ++this.turn;
    const data = this.loadedSteps.has(key)
      ? null
      : await this.status.during(this.transport.step(key));
    const loaded = data ? this.load(data) : this.loadedSteps.get(key);
    if (turn !== this.turn) return false;
    if (loaded) this.enter(loaded, selection);
    else this.showStepControls(); // puts the selector back
    return loaded !== undefined;
  }

  private enter(loaded: LoadedStep, selection = loaded.data.start): void {
    this.loaded = this.original = loaded;
    this.variant = null;
    this.selection = selection;
    this.legend.show(loaded.data);
    this.parameters.show(loaded.data.parameters);
    this.flow.show(loaded.data.flow, this.page.faults ? "after only" : "input ↓ loss");
    this.showStepControls();
    this.emit("step");
    if (this.variant) return; // replay has drawn its own
    this.draw();
    this.select(selection);
    this.stage.viewport.instantly(() => this.fit());
  }

  private showStepControls(): void {
    const step = this.step();
    const { ranks } = this.page;
    const rank = ranks.find((each) => each.steps.some(({ key }) => key === step?.key));
    if (!step || !rank) return;
    const focused = [...this.selectors.children].findIndex((child) => child.matches(":focus"));
    fill(this.selectors, ...stepSelectors(ranks, rank, step.key, (key) => void this.openStep(key)));
    (this.selectors.children[focused] as HTMLElement | undefined)?.focus();
    this.footer.show(rank, step.key, step.parameters.length > 0);
  }

  async refold(action: Refolding["action"], target: string): Promise<boolean> {
    const { loaded, stage, variant } = this;
    if (!loaded || !this.can(action, target)) return false;
    const turn = ++this.turn;
    stage.nodes.get(target)?.classList.add("gx-busy");
    const change = loaded.change(action, target);
    const asked = variant?.refold?.(change) ?? this.transport.picture(change, variant !== null);
    const drawn = asked.then((picture) => {
      if (picture.problem) throw new Error(picture.problem);
      return picture;
    });
    const picture = await this.status.during(drawn);
    stage.nodes.get(target)?.classList.remove("gx-busy");
    if (!picture || turn !== this.turn || loaded !== this.loaded) return false;
    const place = stage.rect(target);
    const before = place && stage.viewport.onScreen(place);
    loaded.picture = picture;
    loaded.learn(picture);
    this.draw();
    const after = stage.rect(target);
    if (before && after) stage.viewport.replace(before, after);
    if (action === "close") stage.show(target);
    return true;
  }

  private draw(): void {
    const picture = this.loaded?.picture;
    const source = this.step()?.size ? picture?.svg : "";
    this.stage.draw(source ?? "", picture?.problem ?? NOTHING_RECORDED);
    this.stage.markFixed((group, open) => !this.can(open ? "close" : "open", group));
    this.markPicture();
    this.showSelection();
    this.emit("picture");
  }

  private async visitFinding(): Promise<void> {
    const finding = this.banner.current?.finding;
    this.markPicture();
    if (finding?.box) await this.goTo(finding.box);
    else if (finding?.step) await this.openStep(finding.step);
  }

  private markPicture(): void {
    const { loaded, stage } = this;
    if (!loaded) return;
    const current = this.variant ? null : this.banner.current;
    this.root.dataset.tone = current?.finding.severity ?? "";
    markFinding(stage, loaded, current);
    markConcealed(stage, loaded, (box) => this.concealed(box));
    markHealths(stage, loaded, this.variant ? new Set() : this.legend.chosen);
  }

  private openAroundSelection(): string[] {
    const groups = this.loaded?.boxes.get(this.selection ?? "")?.groups ?? [];
    return groups.filter((group) => this.loaded?.picture.open.includes(group));
  }

  private showSelected(): void {
    if (this.selection) this.show(this.selection);
  }

  private showSelection(): void {
    const { loaded, selection, stage } = this;
    if (!loaded) return;
    const holder = loaded.holder(selection);
    stage.mark("gx-selected", (node) => node === holder);
    stage.markFrame(this.group ?? null);
    this.parameters.select(selection);
    const isInside = (layer: LayerData) =>
      [layer.box, ...layer.weights].includes(selection ?? "") ||
      layer.groups.includes(this.group ?? "");
    this.flow.select(isInside, ({ box }) => !!holder && orderOf(box) <= orderOf(selection ?? ""));

    const crumbs = this.openAroundSelection().map((id) => {
      const { label = "", crumb = "" } = loaded.picture.groups[id] ?? {};
      const fold = button(crumb, `Fold ${label}`, () => void this.refold("close", id), "gx-crumb");
      fold.disabled = !this.can("close", id);
      return fold;
    });
    this.questions.show(loaded, this.variant ? null : selection);
    refill(this.crumbs, stage.element, () => crumbs);
    refill(this.details, stage.element, () => this.described(loaded));
  }

  private described(loaded: LoadedStep): Child[] {
    const { group = "" } = this;
    return describe(loaded, this.selection, group, !this.can("open", group), {
      concealed: (id) => this.concealed(id),
      goTo: (id) => void this.goTo(id),
      leadsNowhere: (id) => this.transport.lacks?.box(id) ?? false,
      sections: this.sections,
      viewer: this.variant?.refold ? null : this.viewer,
    });
  }
}
