/** What is laid over the picture: the finding's path, what is hidden, picked out, lit or heavy. */

import type { FindingData, Health } from "../data/schema";
import type { LoadedStep } from "../data/step";
import { svg } from "../dom";
import { bytes } from "../format";
import type { Concealed } from "../host";
import { GLYPHS } from "../panels/banner";
import { edgeKey, type Lit } from "../questions/paths";
import type { Stage } from "./stage";

export function markFinding(
  stage: Stage,
  loaded: LoadedStep,
  current: { finding: FindingData; index: number } | null | undefined,
): void {
  const path = new Set(current ? loaded.picture.paths[current.index] : []);
  const line = current?.finding.place?.site.line;
  const glyph = current ? GLYPHS[current.finding.severity] : "";
  stage.blame(loaded.holder(current?.finding.box), line ? `${glyph} line ${line}` : glyph);
  stage.mark("gx-on-path", (node) => path.has(node));
  stage.markEdges("gx-on-path", (from, to) => path.has(from) && path.has(to));
}

export function markConcealed(stage: Stage, loaded: LoadedStep, of: (box: string) => Concealed) {
  // A folded group has the colour of the worst that it holds.
  const hidden = new Set<string | null>();
  for (const box of loaded.boxes.keys()) {
    if (of(box).gradient) hidden.add(box).add(loaded.holder(box));
  }
  stage.mark("gx-hide-value", (node) => of(loaded.representative(node)).value);
  stage.mark("gx-hide-gradient", (node) => hidden.has(node));
  stage.markStubs("gx-hide-gradient", (box) => hidden.has(box));
  stage.markEdges("gx-hide-gradient", (from) => hidden.has(stage.real(from)));
}

/** The nodes that hold a box of one of these healths. */
export function markHealths(stage: Stage, loaded: LoadedStep, chosen: Set<Health>): void {
  stage.element.classList.toggle("gx-filtering", chosen.size > 0);
  stage.mark("gx-wanted", (node) => loaded.healths(node).some((each) => chosen.has(each)));
}

/** Pans to one of those, unless one is in sight. */
export function showWanted(stage: Stage): void {
  const wanted = [...stage.nodes].filter(([, node]) => node.matches(".gx-wanted"));
  const rects = wanted.flatMap(([id]) => stage.rect(id) ?? []);
  const last = rects.at(-1);
  if (last && !rects.some((rect) => stage.viewport.sees(rect))) stage.viewport.show(last);
}

export function markLit(stage: Stage, lit: Lit | null): void {
  stage.element.classList.toggle("gx-lighting", lit !== null);
  stage.mark("gx-reached", (node) => lit?.nodes.has(node) ?? false);
  stage.markStubs("gx-reached", (box) => lit?.nodes.has(box) ?? false);
  stage.markEdges("gx-reached", (from, to) => !!lit?.edges.has(edgeKey(stage.real(from), to)));
}

export function markMemory(stage: Stage, loaded: LoadedStep, isOn: boolean): void {
  stage.element.classList.toggle("gx-shading", isOn);
  for (const old of stage.element.querySelectorAll(".gx-held")) old.remove();
  if (!isOn) return;
  const sizeOf = (id: string) =>
    (loaded.picture.groups[id] ?? loaded.boxes.get(id))?.savedBytes ?? 0;
  const largest = Math.max(1, ...[...stage.nodes.keys()].map(sizeOf));
  for (const [id, node] of stage.nodes) {
    const [size, rect] = [sizeOf(id), stage.rect(id)];
    node.style.setProperty("--gx-share", String(Math.sqrt(size / largest)));
    if (!size || !rect) continue;
    const width = bytes(size).length * 7 + 10;
    const transform = `translate(${rect.width - width + 6} -12)`;
    const label = svg("text", { x: width / 2, y: 12 }, bytes(size));
    const pill = svg("rect", { width, height: 16, rx: 8 });
    node.append(svg("g", { class: "gx-held", transform }, pill, label));
  }
}
