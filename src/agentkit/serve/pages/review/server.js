// Calls to the server, as whoever is signed in.

import { ApiError, send } from "../common.js";
import { parseExactly } from "./numbers.js";
import { state, update } from "./state.js";

const PATIENCE_MS = 20_000;
const KEYS = { token: "agentkit-reviewer", name: "agentkit-demo-name", roles: "agentkit-demo-roles" };

export const remembered = (key) => sessionStorage.getItem(KEYS[key]) ?? "";
export const remember = (key, value) => sessionStorage.setItem(KEYS[key], value);

export function signedOut(signInProblem) {
  remember("token", "");
  update({
    who: null,
    signInProblem,
    list: null,
    item: null,
    conversations: null,
    confirming: null,
    banner: null,
  });
}

// `read` takes the response. By default it is JSON, whose numbers keep all their digits.
export async function call(path, { body, key, read = exactJson, patience = PATIENCE_MS } = {}) {
  const demo = ["name", "roles"]
    .filter(remembered)
    .map((what) => [`X-Demo-${what}`, encodeURIComponent(remembered(what))]);
  const headers = { ...Object.fromEntries(demo), ...(key && { "Idempotency-Key": key }) };
  const options = { body, token: remembered("token"), headers };
  try {
    // An app's own sign-in may answer with a redirect to its page.
    return await send(path, read, {
      ...options,
      redirect: "manual",
      signal: patience ? AbortSignal.timeout(patience) : null,
    });
  } catch (error) {
    const isShutOut = error.status === 401 || (error.status === 403 && body === undefined);
    if (isShutOut && state.who && options.token === remembered("token")) {
      signedOut("You are no longer signed in. What you typed is kept.");
    }
    throw error;
  }
}

export const about = (route, id) => `review/${route}?${new URLSearchParams({ id })}`;
export const ofThread = (id, route) => `threads/${encodeURIComponent(id)}/${route}`;

// After such an error, only reading the item again can tell whether the call took effect.
export const isInconclusive = (error) =>
  error instanceof ApiError && (error.status === 0 || error.status >= 500);

const exactJson = async (response) => parseExactly(await response.text());
