/** The keys that step through a replay. */

const IN_THE_BAR: Record<string, number> = {
  ArrowLeft: -1,
  ArrowRight: 1,
  PageUp: -1,
  PageDown: 1,
};
const ON_THE_FULL_SCREEN: Record<string, number> = {
  ...IN_THE_BAR,
  ArrowUp: -1,
  ArrowDown: 1,
  " ": 1,
};

/**
 * How far a key steps, if it does. Slide clickers send any of these, so on the full screen they
 * step wherever the focus is, and press no button.
 */
export function stepOf(
  event: KeyboardEvent,
  bar: HTMLElement,
  presenting: boolean,
): number | undefined {
  const [path, { key }] = [event.composedPath(), event];
  if (!presenting) return path.includes(bar) ? IN_THE_BAR[key] : undefined;
  const [target] = path;
  const isTyping = target instanceof HTMLInputElement && target.type !== "range";
  if (isTyping && !key.startsWith("Page")) return undefined;
  return key === " " && event.shiftKey ? -1 : ON_THE_FULL_SCREEN[key];
}
