// An account's locks, and the ways to lift them.
import { post } from "./api.js";
import { announce, button, card, el, foreign, note, table, time } from "./dom.js";
import { render } from "./router.js";

const kinds = { password: "password", authenticator: "authenticators", token: "codes" };

export function locksCard(account, current) {
  const lift = (kind, purpose) => unlock(account, kind, purpose, current);
  const row = ({ kind, purpose, until }) => [
    [`The ${kinds[kind]}`, forPurpose(purpose)],
    until ? time(until) : "only when it is unlocked",
    // Release 1 did not store a code's purpose.
    kind === "token" && !purpose ? "Type its purpose below." : button("Unlock", () => lift(kind, purpose), "primary"),
  ];
  const purpose = el("input", { id: "purpose", placeholder: "default", autocomplete: "off", autocapitalize: "none" });
  const byKind = (kind) => button(`Unlock ${kinds[kind]}`, () => lift(kind, kind === "token" ? purpose.value || "default" : undefined));
  return card("Locks", [],
    account.locks.length > 0 ? table(["Locked", "Ends", "Lift"], account.locks.map(row)) : el("p", {}, "Nothing is locked."),
    note("An unlock also clears wrong guesses that have not led to a lock yet."),
    el("div", { className: "actions unlock" }, byKind("password"), byKind("authenticator"),
      el("div", { className: "actions" }, el("label", { htmlFor: "purpose" }, "Purpose"), purpose, byKind("token"))));
}

const forPurpose = (purpose) => purpose && [" for ", foreign(purpose)];

async function unlock({ userId, locks }, kind, purpose, current) {
  const { unlocked } = await post("unlock", { kind, subject: userId, purpose });
  if (current()) render();
  const what = [`the ${kinds[kind]} of `, foreign(userId), forPurpose(purpose), "."];
  // The answer does not tell a lock from a mere count of wrong guesses.
  const wasLocked = locks.some((lock) => lock.kind === kind && lock.purpose === purpose);
  if (unlocked) announce("good", wasLocked ? "Unlocked " : "Cleared the wrong guesses and any lock on ", what);
  else announce("plain", "Nothing to unlock: there is no lock and no wrong guess on ", what);
}
