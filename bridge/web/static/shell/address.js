// Where the person is, kept in the address so that Back, reload and bookmarks work: `#rooms?room=Hall&sheet=villa.2-1`.

import { emit } from "../hub-client/house-state.js";

export function place() {
  const [path, search] = location.hash.slice(1).split(/\?(.*)/);
  return { ...Object.fromEntries(new URLSearchParams(search)), path };
}

export function addressOf(path, params = {}) {
  const search = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `#${path || "rooms"}${search && "?"}${search}`;
}

/** Change parts of the address. With `replace`, Back skips what was there. */
export function go(changes, { replace = false } = {}) {
  const { path, ...params } = changes.path ? changes : { ...place(), ...changes };
  history[replace ? "replaceState" : "pushState"](
    { openedSheet: !replace && "sheet" in changes },
    "",
    addressOf(path, params),
  );
  emit("address");
}

export const openSheet = (entity) => go({ sheet: entity.id });

export function closeSheet() {
  if (!place().sheet) return;
  // A sheet that a link opened has nothing of this page to go back to.
  if (history.state?.openedSheet) history.back();
  else go({ sheet: null }, { replace: true });
}

addEventListener("hashchange", () => emit("address"));
