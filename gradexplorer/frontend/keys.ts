/**
 * Keeps the explorer's keys from the notebook, which takes a key on any focused element as a command:
 * "dd" deletes the cell, and Ctrl+Z undoes its code.
 */

const EDITING_KEYS = new Set("zyaxv-_");

/** The notebook gets the keys that run the cell, and the shortcuts that edit nothing. */
function isOurs(event: KeyboardEvent, target: EventTarget | undefined): boolean {
  const key = event.key.toLowerCase();
  const isShortcut = event.ctrlKey || event.metaKey;
  const runsCell = key === "enter" && (event.shiftKey || isShortcut);
  const edits = target instanceof HTMLInputElement ? key !== "s" : EDITING_KEYS.has(key);
  return !runsCell && (!isShortcut || edits);
}

export function keepKeys(root: HTMLElement, signal: AbortSignal): void {
  // Notebook 7 takes keys on their way down. It heeds the mark only on the very target.
  const mark = (event: KeyboardEvent) => {
    const [target] = event.composedPath();
    if (target instanceof Element && root.contains(target)) {
      target.toggleAttribute("data-lm-suppress-shortcuts", isOurs(event, target));
    }
  };
  const stop = (event: KeyboardEvent) => {
    if (isOurs(event, event.composedPath()[0])) event.stopPropagation();
  };
  window.addEventListener("keydown", mark, { capture: true, signal });
  root.addEventListener("keydown", stop, { signal });
}
