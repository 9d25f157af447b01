// What the browser remembers. It may refuse, as in a sandboxed preview; the page then works without.

export function recall(name, store = "localStorage") {
  try {
    return window[store].getItem(`unbraid.${name}`);
  } catch {
    return null;
  }
}

/** The values of all the names that start with `prefix`. */
export function recallAll(prefix) {
  try {
    const names = Object.keys(localStorage).filter((name) => name.startsWith(`unbraid.${prefix}`));
    return names.map((name) => localStorage.getItem(name));
  } catch {
    return [];
  }
}

/** `null` forgets. */
export function retain(name, value, store = "localStorage") {
  try {
    if (value === null) window[store].removeItem(`unbraid.${name}`);
    else window[store].setItem(`unbraid.${name}`, value);
  } catch {
    // Forgotten at the next visit.
  }
}
