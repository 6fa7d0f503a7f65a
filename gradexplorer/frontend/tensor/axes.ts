/** A row for each axis: its part in the plane, and its norms, zeros and NaN as a strip. */

import type { AxisData, Slicing } from "../data/schema";
import { el, svg } from "../dom";
import { count, numeric, percent, short } from "../format";
import { binOf, type Role, roleOf, withRole } from "./plane";

const ROLES: Record<Role, string> = { rows: "↓ rows", columns: "→ columns", at: "at index" };

export interface AxisActions {
  slice(slicing: Slicing): void;
  say(text: string): void;
}

export function axisRows(axes: AxisData[], slicing: Slicing | null, actions: AxisActions) {
  return axes.flatMap((data, axis) => {
    if (data.size < 2) return [];
    const track = el("div", "gx-axis-track", strip(data));
    const place = el("span", "gx-axis-place", count(data.size));
    track.addEventListener("mousemove", ({ clientX }) => {
      const { left, width } = track.getBoundingClientRect();
      const index = Math.floor((Math.max(0, clientX - left) / width) * data.size);
      actions.say(describe(data, axis, index));
    });
    if (slicing && roleOf(slicing, axis) === "at") {
      track.append(slider(data, axis, slicing, place, actions));
    }
    const role = slicing ? roleChoice(slicing, axis, actions) : el("span");
    return el("div", "gx-axis", el("span", "", `dim ${axis}`), role, track, place);
  });
}

export function describe(data: AxisData, axis: number, index: number): string {
  const { bin, first, last } = binOf(index, data);
  const where = first === last ? `index ${count(first)}` : `${count(first)} to ${count(last)}`;
  const norm = `${first === last ? "norm" : "norms up to"} ${short(data.norms[bin] ?? 0, 3)}`;
  const [zeros, broken] = [data.zeros[bin], data.broken[bin]];
  const shares = [zeros && `${percent(zeros)} zero`, broken && `${percent(broken)} NaN or Inf`];
  return `dim ${axis}, ${where}: ${[norm, ...shares].filter(Boolean).join(", ")}`;
}

function roleChoice(slicing: Slicing, axis: number, actions: AxisActions): HTMLElement {
  const roles = Object.keys(ROLES) as Role[];
  const choice = el("select", "gx-select", ...roles.map((role) => el("option", "", ROLES[role])));
  choice.selectedIndex = roles.indexOf(roleOf(slicing, axis));
  choice.dataset.control = `role ${axis}`;
  choice.setAttribute("aria-label", `How dimension ${axis} is shown`);
  choice.addEventListener("change", () =>
    actions.slice(withRole(slicing, axis, roles[choice.selectedIndex] ?? "at")),
  );
  return choice;
}

function slider(
  data: AxisData,
  axis: number,
  slicing: Slicing,
  place: HTMLElement,
  actions: AxisActions,
): HTMLElement {
  const input = el("input");
  Object.assign(input, { type: "range", max: data.size - 1, value: slicing.at[axis] });
  input.style.setProperty("--gx-indices", String(data.size));
  input.dataset.control = `index ${axis}`;
  input.setAttribute("aria-label", `Index along dimension ${axis}`);
  const tell = () => {
    place.textContent = `${count(input.valueAsNumber)} of ${count(data.size)}`;
    input.setAttribute("aria-valuetext", describe(data, axis, input.valueAsNumber));
  };
  input.addEventListener("input", () => {
    tell();
    slicing.at[axis] = input.valueAsNumber;
    actions.slice(slicing);
  });
  tell();
  return input;
}

/** Bars of the norm, over a band whose strength is the share of zeros, or which marks a NaN. */
function strip({ norms, zeros, broken }: AxisData): SVGSVGElement {
  const sizes = norms.map(numeric);
  const largest = Math.max(...sizes.filter(Number.isFinite)) || 1;
  const bars = sizes.flatMap((norm, bin) => {
    const height = norm ? Math.max(0.8, 15 * Math.min(1, norm / largest)) : 0;
    const [x, width] = [bin + 0.06, 0.88];
    const [health, opacity] = broken[bin] ? ["nan", 1] : ["zero", zeros[bin] ?? 0];
    return [
      svg("rect", { x, width, y: 15 - height, height }),
      svg("rect", { x, width, y: 16, height: 4, opacity, "data-health": health }),
    ];
  });
  return svg("svg", { viewBox: `0 0 ${sizes.length} 20`, preserveAspectRatio: "none" }, ...bars);
}
