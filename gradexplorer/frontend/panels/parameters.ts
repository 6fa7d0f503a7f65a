/** The sortable table of parameters. */

import { beforeAndAfter, CHANGE_WORDS, changeTag } from "../compare";
import type { Figure, ParameterRow, SideData, StatsData } from "../data/schema";
import { button, type Child, el, fill, moved } from "../dom";
import { healthTag, numeric, percent, short } from "../format";

interface Heading {
  title: string;
  key(row: ParameterRow, position: number): number;
  cell(row: ParameterRow): Child;
  /** Whether it gives the gradient away. */
  gradient?: boolean;
}

const BEST_FIRST = ["untracked", "ok", "unknown", "zero", "none", "inf", "nan"];

function size(figure: Figure | null): number {
  if (figure === null) return -1;
  return figure === "nan" ? Infinity : Math.min(numeric(figure), Number.MAX_VALUE);
}

const shown = (figure: Figure | null) => (figure === null ? "–" : short(figure));

/** A figure of `.grad` that this step's backward had no part in says so. */
function dated(row: ParameterRow, figure: string, note = ""): Child {
  if (!row.stale) return el("span", "", figure, note && el("span", "gx-muted", ` ${note}`));
  const element = el("span", "gx-muted", `old: ${figure}`);
  element.title = "No gradient arrived in this step. An earlier backward pass left this one.";
  return element;
}

const HEADINGS: Heading[] = [
  { title: "Parameter", key: (_, position) => -position, cell: (row) => row.name },
  { title: "Shape", key: (row) => row.size, cell: (row) => row.shape },
  {
    title: "Gradient",
    key: (row) => BEST_FIRST.indexOf(row.health),
    cell: (row) => el("span", "", healthTag(row.health), el("span", "gx-muted", ` ${row.why}`)),
    gradient: true,
  },
  {
    title: "Grad norm",
    key: (row) => size(row.stale ? null : row.gradNorm),
    cell: (row) => dated(row, shown(row.gradNorm), row.before),
    gradient: true,
  },
  {
    title: "Zeros in grad",
    key: (row) => row.zeroShare ?? -1,
    cell: (row) => (row.zeroShare === null ? "–" : dated(row, percent(row.zeroShare))),
    gradient: true,
  },
  { title: "Value norm", key: (row) => size(row.valueNorm), cell: (row) => shown(row.valueNorm) },
];

const CHANGES = Object.keys(CHANGE_WORDS);

function ofBoth(title: string, figure: (side: SideData) => Figure | null | undefined): Heading {
  return {
    title: `${title}, before → after`,
    key: ({ compared }) => size((compared?.after && figure(compared.after)) ?? null),
    cell: ({ compared }) => beforeAndAfter(compared, figure),
  };
}

const COMPARING: Heading[] = [
  ...HEADINGS.slice(0, 2),
  {
    title: "Change",
    key: ({ compared }) => -CHANGES.indexOf(compared?.change ?? "unknown"),
    cell: ({ compared }) => changeTag(compared?.change ?? "unknown"),
  },
  ofBoth("Grad norm", ({ total, gradient }) => normOf(total ?? gradient)),
  ofBoth("Update", ({ update }) => update?.size),
  ofBoth("Value norm", ({ value }) => normOf(value)),
];

function normOf(stats: StatsData | null): Figure | undefined {
  return stats?.nan ? "nan" : stats?.inf ? "inf" : stats?.norm;
}

export class Parameters {
  private readonly body = el("tbody");
  private readonly head = el("tr");
  readonly element = el(
    "div",
    "gx-parameters",
    el("table", "", el("thead", "", this.head), this.body),
  );
  private headings: Heading[] = [];
  private rows: ParameterRow[] = [];
  private selected: string | null = null;
  private order: Heading | null = null;
  private descending = true;

  constructor(
    private readonly choose: (box: string) => void,
    private readonly hidden: (box: string) => boolean,
  ) {
    this.body.addEventListener("keydown", (event) => this.onKey(event));
  }

  show(rows: ParameterRow[]): void {
    this.rows = rows;
    const headings = rows[0]?.compared ? COMPARING : HEADINGS;
    if (headings !== this.headings) {
      this.headings = headings;
      const sorters = headings.map((each) =>
        button(each.title, "", () => this.sortBy(each), "gx-sort"),
      );
      fill(this.head, ...sorters.map((sorter) => el("th", "", sorter)));
    }
    this.render();
  }

  select(box: string | null): void {
    this.selected = box;
    const lines = [...this.body.rows];
    const stop = lines.find((line) => line.dataset.id === box) ?? lines[0];
    for (const line of lines) {
      line.classList.toggle("gx-selected", line.dataset.id === box);
      line.tabIndex = line === stop ? 0 : -1; // the table is one stop for Tab
    }
  }

  render(): void {
    const keyed = this.rows.map((row, index) => ({ row, key: this.order?.key(row, index) ?? 0 }));
    const sign = this.descending ? -1 : 1;
    keyed.sort((a, b) => sign * (Number(a.key > b.key) - Number(a.key < b.key)));
    fill(this.body, ...keyed.map(({ row }) => this.line(row)));
    this.select(this.selected);
  }

  private line(row: ParameterRow): HTMLElement {
    const hidden = this.hidden(row.id);
    const cells = this.headings.map(({ cell, gradient }) =>
      el("td", "", gradient && hidden ? "?" : cell(row)),
    );
    const line = el("tr", "", ...cells);
    line.dataset.id = row.id;
    line.addEventListener("click", () => this.choose(row.id));
    return line;
  }

  private onKey(event: KeyboardEvent): void {
    const lines = [...this.body.rows];
    const from = lines.indexOf(event.target as HTMLTableRowElement);
    const line = lines[event.key === "Enter" ? from : (moved(event.key, from, lines.length) ?? -1)];
    if (!line?.dataset.id) return;
    event.preventDefault();
    line.focus();
    this.choose(line.dataset.id);
  }

  private sortBy(heading: Heading): void {
    this.descending = heading === this.order ? !this.descending : true;
    this.order = heading;
    [...this.head.cells].forEach((header, index) => {
      const direction = this.descending ? "descending" : "ascending";
      header.setAttribute("aria-sort", this.headings[index] === heading ? direction : "none");
    });
    this.render();
  }
}
