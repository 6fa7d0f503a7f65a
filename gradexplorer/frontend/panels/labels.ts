/** Short labels for the layers of a model, which keep what tells one from another. */

import { el } from "../dom";

/** The block, such as "layer.3", and the rest of the name. */
export type Label = [block: string, rest: string];

const BLOCK = /(?<=^|\.)(?:[^.]+\.)?\d+(?=\.|$)/;

export function labelsOf(names: string[]): Label[] {
  const prefix = sharedPrefix(names);
  const stems = new Map<string, Set<string>>(); // the last parts that follow each
  for (const name of names)
    stems.set(stemOf(name), (stems.get(stemOf(name)) ?? new Set()).add(name));
  return names.map((whole) => {
    const name = whole.slice(prefix);
    const found = BLOCK.exec(name);
    if (!found) return ["", name];
    const rest = name.slice(found.index + found[0].length);
    // Deep in a name, a last part that sets nothing apart is noise, as an adapter's "default" is.
    const isNoise = rest.split(".").length > 4 && stems.get(stemOf(whole))?.size === 1;
    const block = names.some((other) => isRival(other, whole, prefix, found.index))
      ? `${name.split(".")[0]}…${found[0]}`
      : found[0];
    return [block, isNoise ? stemOf(rest) : rest];
  });
}

/** The block always shows. If there is no room for the rest, that keeps its end. */
export function labelElement([block, rest]: Label): HTMLElement {
  return el(
    "span",
    "gx-label",
    block && el("i", "", block),
    rest && el("i", "", el("bdi", "", rest)),
  );
}

const stemOf = (name: string) => name.replace(/\.[^.]*$/, "");

/** Whether another stack has blocks of the same name, as an encoder and a decoder do. */
function isRival(other: string, name: string, prefix: number, start: number): boolean {
  const [theirs, ours] = [other, name].map((each) => BLOCK.exec(each.slice(prefix)));
  const end = prefix + start;
  return start > 0 && theirs?.[0] === ours?.[0] && other.slice(0, end) !== name.slice(0, end);
}

/** The length of the dotted path that all the names start with. */
function sharedPrefix(names: string[]): number {
  let prefix = names[0]?.replace(/[^.]*$/, "") ?? "";
  // A number needs the name before it.
  const serves = (name: string) =>
    name.startsWith(prefix) && !/^\d+(\.|$)/.test(name.slice(prefix.length));
  while (prefix && !names.every(serves)) prefix = prefix.replace(/[^.]*\.$/, "");
  return prefix.length;
}
