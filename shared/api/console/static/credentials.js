// An account's live tokens and its authenticators. Each list needs a scope of its own.
import { post } from "./api.js";
import { badge, button, card, count, el, foreign, note, table, time } from "./dom.js";
import { fill } from "./live.js";
import { session } from "./session.js";

const firstShown = 20;

const needs = (title, scope) => card(title, [], note(`To see these, sign in with a key that also has the scope ${scope}.`));

export async function sessionsCard({ userId }) {
  if (!session.may("tokens")) return needs("Sessions", "tokens");
  const list = el("div", { id: "sessions" });
  const tokens = [];
  let cursor;
  let more = true;
  let rows = 0;
  const showMore = async () => {
    const wanted = rows * 2 || firstShown;
    // A page may be empty while more follow.
    while (more && tokens.length <= wanted) {
      const page = await post("tokens/list", { subject: userId, cursor });
      tokens.push(...page.tokens);
      cursor = page.cursor;
      more = Boolean(cursor);
    }
    rows = wanted;
    fill(list, tokens.length > 0 ? tokenTable(tokens.slice(0, rows)) : note("No live tokens, codes or links."),
      tokens.length > rows && button("Show more", showMore, "quiet"));
  };
  await showMore();
  return card("Sessions", [], list);
}

// Release 1 stored neither a token's purpose nor the time of its refresh.
function tokenTable(tokens) {
  return table(["Purpose", "Kind", "Label", "Created", "Expires"], tokens.map((t) => [
    t.purpose ? foreign(t.purpose) : badge("plain", "Not recorded"), t.kind, foreign(t.label ?? ""), t.createdAt && time(t.createdAt), time(t.expiresAt),
  ]));
}

export async function authenticatorsCard({ userId, state }) {
  if (!session.may("authenticators")) return needs("Authenticators", "authenticators");
  const { authenticators, recoveryCodesLeft } = await post("authenticators/list", { subject: userId });
  const confirmed = () => (state === "active" ? badge("plain", "Confirmed") : badge("bad", "Disabled"));
  const rows = authenticators.map((a) => [
    a.type.toUpperCase(), foreign(a.label ?? a.issuer ?? ""), a.active ? confirmed() : badge("plain", "Not confirmed"),
    time(a.createdAt), a.lastUsedAt ? time(a.lastUsedAt) : "never",
  ]);
  return card("Authenticators", [], rows.length > 0 && table(["Type", "Name", "State", "Added", "Last used"], rows),
    note(rows.length === 0 && "No authenticators. ", `${count(recoveryCodesLeft, "recovery code")} left.`));
}
