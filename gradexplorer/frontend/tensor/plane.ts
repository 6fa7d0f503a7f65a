/** The arithmetic of a heat map: which elements a cell stands for, and what a change asks for. */

import type { AxisData, PlaneData, Slicing } from "../data/schema";

export type Cell = [row: number, column: number];
export type Role = "rows" | "columns" | "at";

/** An empty window asks for the whole plane. */
export const WHOLE: Slicing["window"] = [0, 0, 0, 0];
const ZOOM = 8;
const CLOSEST = 12; // elements along a side

export function decoded(base64: string): Uint8ClampedArray<ArrayBuffer> {
  return Uint8ClampedArray.from(atob(base64), (character) => character.charCodeAt(0));
}

/** From and up to: the rows, then the columns. */
function extentOf({ slicing, block }: PlaneData, [row, column]: Cell): Slicing["window"] {
  const [top, bottom, left, right] = slicing.window;
  const [y, x] = [top + row * block[0], left + column * block[1]];
  return [y, Math.min(y + block[0], bottom), x, Math.min(x + block[1], right)];
}

/** As Python would index it, such as "[0, 3, 40:48]". */
export function indexOf(plane: PlaneData, cell: Cell): string {
  const { rows, columns, at } = plane.slicing;
  const [top, bottom, left, right] = extentOf(plane, cell);
  const span = (from: number, to: number) => (to - from > 1 ? `${from}:${to}` : `${from}`);
  const along = (index: number, axis: number) =>
    axis === rows ? span(top, bottom) : axis === columns ? span(left, right) : index;
  return `[${at.map(along).join(", ")}]`;
}

/** Around a cell, closer (1) or further out (-1). */
export function zoomed(plane: PlaneData, shape: number[], cell: Cell, way: 1 | -1): Slicing {
  const { slicing } = plane;
  const [own, seen] = [extentOf(plane, cell), slicing.window];
  const around = (side: 0 | 2, axis: number | null): [number, number] => {
    const size = axis === null ? 1 : (shape[axis] ?? 1);
    const length = (seen[side + 1] ?? 0) - seen[side];
    const wanted = Math.min(size, Math.max(CLOSEST, Math.ceil(length / ZOOM ** way)));
    const middle = (own[side] + (own[side + 1] ?? 0)) / 2;
    const start = Math.max(0, Math.min(size - wanted, Math.round(middle - wanted / 2)));
    return [start, start + wanted];
  };
  return { ...slicing, window: [...around(0, slicing.rows), ...around(2, slicing.columns)] };
}

export function roleOf({ rows, columns }: Slicing, axis: number): Role {
  return axis === rows ? "rows" : axis === columns ? "columns" : "at";
}

/** The axis that had the role takes this one's old role. There are always columns. */
export function withRole(slicing: Slicing, axis: number, role: Role): Slicing {
  let { rows, columns } = slicing;
  const was = roleOf(slicing, axis);
  if (role === "columns") [rows, columns] = [was === "rows" ? columns : rows, axis];
  else if (was !== "columns") rows = role === "rows" ? axis : was === "rows" ? null : rows;
  else if (rows !== null) [rows, columns] = [role === "rows" ? axis : null, rows];
  return { ...slicing, rows, columns, window: WHOLE };
}

/** The plane of one image's first colour. */
export function planeOfImage(shape: number[], channels: number, image: number): Slicing {
  const sides = shape.map((_, axis) => axis).filter((axis) => axis !== channels);
  const at = shape.map((_, axis) => (shape.length === 4 && axis === 0 ? image : 0));
  return { rows: sides.at(-2) ?? null, columns: sides.at(-1) ?? 0, at, window: WHOLE };
}

/** Which of an axis's bins holds this index, and the indices that share it. */
export function binOf(index: number, { size, width }: AxisData) {
  const bin = Math.floor(Math.min(index, size - 1) / width);
  return { bin, first: bin * width, last: Math.min(size, (bin + 1) * width) - 1 };
}
