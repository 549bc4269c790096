// Who is signed in. sessionStorage survives a reload and ends with the tab.
const keySlot = "lockstep.key";
const callerSlot = "lockstep.caller";

let calls = new AbortController();

export const session = {
  get key() { return sessionStorage.getItem(keySlot); },
  // caller is the key's name and scopes, and the time of the sign-in. It is null when nobody is signed in.
  get caller() { return JSON.parse(sessionStorage.getItem(callerSlot)); },
  get admin() { return this.caller?.scopes.includes("admin") ?? false; },
  // signal aborts at sign-out, so that no work goes on under the next person's key.
  get signal() { return calls.signal; },

  may(scope) { return this.admin || this.caller?.scopes.includes(scope); },

  begin(key, { name, scopes }) {
    sessionStorage.setItem(keySlot, key);
    sessionStorage.setItem(callerSlot, JSON.stringify({ name, scopes, since: Date.now() }));
  },

  end() {
    sessionStorage.removeItem(keySlot);
    sessionStorage.removeItem(callerSlot);
    calls.abort();
    calls = new AbortController();
  },
};
