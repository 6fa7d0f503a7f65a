/** Spells out a sum on one line. One that is too long keeps the terms that weigh the most. */

const LONGEST = 72; // characters

/** One number, or two with the sign between them. "?" is a number that is hidden. */
type Summand = string[];
type Sign = "×" | "−";

export function written(terms: Summand[], sign: Sign = "×"): string {
  if (terms.length === 0) return "0, as nothing is sent here";
  const spelt = (some: Summand[]) =>
    some.map((term) => term.map(bracketed).join(` ${sign} `)).join(" + ");
  if (spelt(terms).length <= LONGEST) return spelt(terms);

  const weight = (term: Summand) => weightOf(term, sign);
  const weighty = terms.filter(weight).sort((a, b) => weight(b) - weight(a));
  if (weighty.length === 0) return `${spelt(terms.slice(0, 1))} + … (${terms.length} terms, all 0)`;
  const [zeros, isKnown] = [terms.length - weighty.length, !terms.flat().includes("?")];
  const upTo = (count: number) => {
    const others = weighty.length - count;
    const rest = [
      others > 0 && `${others} ${isKnown ? "smaller" : "more"}`,
      zeros > 0 && `${zeros} ${zeros === 1 ? "zero" : "zeros"}`,
    ];
    return [spelt(weighty.slice(0, count)), ...rest].filter(Boolean).join(" + ");
  };
  let count = 1;
  while (count < weighty.length && upTo(count + 1).length <= LONGEST) count++;
  return upTo(count);
}

function bracketed(text: string): string {
  return text.startsWith("-") ? `(${text})` : text;
}

function weightOf(term: Summand, sign: Sign): number {
  if (term.includes("?")) return 1;
  const [left = 0, right] = term.map((text) => Number(text.replace("Inf", "Infinity")));
  const value = right === undefined ? left : sign === "×" ? left * right : left - right;
  return Number.isFinite(value) ? Math.abs(value) : Number.MAX_VALUE;
}
