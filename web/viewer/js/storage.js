// What the browser remembers. It may refuse, as in a sandboxed preview; the page then works without.

export function recall(name, store = "localStorage") {
  try {
    return window[store].getItem(`unbraid.${name}`);
  } catch {
    return null;
  }
}

/** `onKept(values)` gets those whose names start with `prefix`: first all, then each that another tab changes. */
export function follow(prefix, onKept) {
  const isFollowed = (key) => key?.startsWith(`unbraid.${prefix}`);
  const read = (keys) => new Map(keys.map((key) => key.slice("unbraid.".length)).map((name) => [name, recall(name)]));
  addEventListener("storage", ({ key }) => isFollowed(key) && onKept(read([key])));
  onKept(read(keptKeys().filter(isFollowed)));
}

function keptKeys() {
  try {
    return Object.keys(localStorage);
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
