/** The panel that describes the selected node. */

import { bothSides, changeTag } from "../compare";
import type {
  BoxData,
  GroupData,
  Health,
  Neighbour,
  OutputData,
  SavedTensor,
  SiteData,
} from "../data/schema";
import type { LoadedStep } from "../data/step";
import { button, type Child, dotted, el, prose } from "../dom";
import { bytes, count, dot, healthTag } from "../format";
import type { Concealed, Section } from "../host";
import type { Viewer } from "../tensor/viewer";
import { sourceBlock } from "./source";
import { type Column, statistics } from "./statistics";

export interface DetailsContext {
  site(index: number | undefined): SiteData | undefined;
  concealed(box: string): Concealed;
  goTo(box: string): void;
  leadsNowhere(box: string): boolean;
  /** The name of the folded group that hides the box, if one does. */
  foldedIn: string | undefined;
  sections: Section[];
  /** Null where the numbers are not the recording's. */
  viewer: Viewer | null;
}

/** The selected box, or the group whose output it is. `isLeftOut` tells of that group's inside. */
export function describe(
  loaded: LoadedStep,
  selection: string | null,
  group: string,
  isLeftOut: boolean,
  given: Omit<DetailsContext, "site" | "foldedIn">,
): Child[] {
  const box = loaded.boxes.get(selection ?? "");
  if (!box) return [el("p", "gx-muted", "Click a node to see its value and its gradient.")];
  const { groups } = loaded.picture;
  const foldedIn = groups[loaded.holder(box.id) ?? ""]?.label;
  const context = { ...given, site: (index?: number) => loaded.site(index), foldedIn };
  const data = groups[group];
  if (!data) return details(box, context);
  const inside = [...loaded.boxes.values()].filter((each) => each.groups?.includes(group));
  const hidden = inside.some(({ id }) => given.concealed(id).gradient);
  return groupDetails(data, box, { hidden, isLeftOut }, context);
}

function groupDetails(
  group: GroupData,
  output: BoxData,
  { hidden, isLeftOut }: { hidden: boolean; isLeftOut: boolean },
  context: DetailsContext,
): Child[] {
  const made = output.title === output.name ? "" : ` · ${output.title}`;
  return [
    heading(group.label, !hidden && (group.worst ?? output).health, output, context),
    el("p", "gx-facts", group.facts, group.savedBytes > 0 && ` · holds ${bytes(group.savedBytes)}`),
    isLeftOut && el("p", "gx-caveat", "Its inside was left out of this report to keep it small."),
    group.worst && !hidden && links("Worst", [group.worst], 1, context),
    el("p", "gx-output", "Its output: ", el("code", "", output.name), made),
    ...body(output, context),
  ];
}

function details(box: BoxData, context: DetailsContext): Child[] {
  const title = box.title !== box.name && box.title;
  const home = context.foldedIn ? `inside ${context.foldedIn}` : box.module;
  return [
    heading(box.name, !context.concealed(box.id).gradient && box.health, box, context),
    el("p", "gx-facts", [title, box.role, home].filter(Boolean).join(" · ")),
    ...body(box, context),
  ];
}

function heading(
  name: string,
  health: Health | false,
  box: BoxData,
  context: DetailsContext,
): HTMLElement {
  const { compared } = box;
  const title = el("strong", "gx-details-name", ...dotted(name));
  const tag = compared ? changeTag(compared.change) : health && healthTag(health);
  return el("div", "gx-details-top", title, canOpen(box, context) && context.viewer?.toggle, tag);
}

/** A single number has nothing to open, and a riddle must not give away its answer. */
function canOpen({ id, outputs }: BoxData, context: DetailsContext): boolean {
  const { value, gradient } = context.concealed(id);
  const sizes = outputs.flatMap((output) => [output.value?.count, output.gradient?.count]);
  return !value && !gradient && sizes.some((size) => (size ?? 0) > 1);
}

function words({ outputs }: BoxData, hidden: Concealed): Child[] {
  return outputs.flatMap(({ name, words: bySide }) => {
    const sentences = (["value", "gradient"] as const).flatMap((side) =>
      hidden[side] ? [] : (bySide?.[side] ?? []),
    );
    const whose = outputs.length > 1 && el("strong", "", `${name || "output"} `);
    return sentences.length ? [el("p", "gx-words", whose, sentences.join(" "))] : [];
  });
}

function body(box: BoxData, context: DetailsContext): Child[] {
  const neighbours = [
    links("Inputs", box.inputs, box.inputCount, context),
    links("Used by", box.uses, box.useCount, context),
  ];
  const viewer = canOpen(box, context) && context.viewer?.section(box);
  if (box.compared) return [viewer, ...bothSides(box.compared, context.site), ...neighbours];
  const hidden = context.concealed(box.id);
  const site = context.site(box.site);
  const library = context.site(box.librarySite);
  const hidesInput = box.inputs.some(({ id }) => context.concealed(id).gradient);
  const sends = (!hidesInput && box.sends) || [];
  const sentences = hidden.gradient ? [] : [...sends, ...(box.remarks ?? [])];
  const why = box.why && !hidden.gradient && el("p", "gx-why", ...prose(box.why));
  if (why) why.dataset.health = box.health;
  const more = box.outputCount - box.outputs.length;
  return [
    why,
    ...words(box, hidden),
    viewer,
    ...sentences.map((sentence) => el("p", "gx-remark", ...prose(sentence))),
    site && sourceBlock(site),
    library && sourceBlock(library, 0),
    ...box.outputs.flatMap((output) => tensor(box, output, hidden)),
    more > 0 && el("p", "gx-caveat", `It has ${count(more)} more outputs.`),
    ...context.sections.map((section) => section(box.id, box.elements)),
    box.arguments && listed("Given", ...box.arguments.map((text) => el("code", "", text))),
    box.saved &&
      el(
        "table",
        "gx-saved-sizes",
        el(
          "caption",
          "",
          "Saved for backward",
          box.savedBytes !== undefined && `: ${bytes(box.savedBytes)} of its own`,
        ),
        ...box.saved.map(savedRow),
      ),
    ...neighbours,
  ];
}

function tensor(box: BoxData, output: OutputData, hidden: Concealed): Child[] {
  const columns: Column[] = [
    { title: "value", stats: output.value, hidden: hidden.value },
    { title: "gradient", stats: output.gradient, hidden: hidden.gradient },
  ];
  if (box.total && !hidden.gradient)
    columns.push({ title: ".grad", stats: box.total, hidden: false });
  const name = box.outputCount > 1 && el("strong", "", `${output.name || "output"} `);
  const facts = [output.shape, output.dtype, output.device].filter(Boolean).join("  ");
  return [el("p", "gx-tensor", name, facts), ...statistics(columns)];
}

function links(title: string, boxes: Neighbour[], total: number, context: DetailsContext): Child {
  if (total === 0) return null;
  const buttons = boxes.map(({ id, label, health, note }) => {
    const content = [
      !context.concealed(id).gradient && dot(health),
      el("span", "gx-link-label", label),
      note && el("em", "", note),
    ];
    const link = button(content, "", () => context.goTo(id), "gx-link");
    link.disabled = context.leadsNowhere(id);
    return link;
  });
  const more = total > boxes.length && el("span", "gx-muted", `+${count(total - boxes.length)}`);
  return listed(title, ...buttons, more);
}

function savedRow({ name, shape, size }: SavedTensor): HTMLElement {
  const cells = [name, shape || "size not seen", size].map((text) => el("td", "", text));
  return el("tr", "", ...cells);
}

function listed(title: string, ...items: Child[]): HTMLElement {
  return el("div", "gx-links", el("span", "gx-links-title", title), el("div", "", ...items));
}
