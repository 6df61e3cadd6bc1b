// One visitor: their token, their calls to the server, and the chats that this browser has of theirs.
// Another link makes another Session, so nothing that is on its way can reach the next visitor.

import { ApiError, send } from "../common.js";
import { redraw } from "./state.js";
import { inBrowser, inTab } from "./storage.js";

const PATIENCE_SECONDS = 15;
const MOST_CHATS = 10;
const CUSTOMER_TOKEN = "agentkit-customer";
const REVIEWER_TOKEN = "agentkit-reviewer"; // The inbox puts it there.
const ONLY_THREAD = "agentkit-thread"; // Where 0.2.0 kept its one conversation.

// A shop links here with #token=..., which no server log ever sees. An empty one signs out.
export function takeLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return false;
  inTab.setText(CUSTOMER_TOKEN, token.trim());
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

export class Session {
  who = null; // As /whoami gives it.
  isExpired = false;
  problem = "";
  #tokenKey = inTab.text(CUSTOMER_TOKEN) ? CUSTOMER_TOKEN : REVIEWER_TOKEN;
  #token = inTab.text(this.#tokenKey);

  get isCurrent() {
    return this.#token === (inTab.text(CUSTOMER_TOKEN) ?? inTab.text(REVIEWER_TOKEN));
  }

  dropToken() {
    inTab.setText(this.#tokenKey, "");
  }

  // With a token that is refused, it still learns where to sign in.
  async identify() {
    this.who = await this.call("whoami").catch((error) => {
      if (error.status !== 401) throw error;
      return this.call("whoami", { token: null });
    });
  }

  async call(path, { seconds = PATIENCE_SECONDS, token = this.#token, ...options } = {}) {
    try {
      // A header holds nothing else, so such a token would fail as if the server were away.
      if (/[^!-~]/.test(token ?? "")) throw new ApiError("The token is not valid.", 401);
      const signal = AbortSignal.timeout(seconds * 1000);
      return await send(path, (response) => response.json(), { ...options, token, signal });
    } catch (error) {
      if (error.status === 401 && token) {
        this.isExpired = true;
        redraw();
      }
      throw error;
    }
  }

  key(name) {
    return `agentkit-${name}:${this.who.storage_key}`;
  }

  // The latest first, each with `id`, `at` and `isWaiting`. Read anew each time, as tabs share them.
  get chats() {
    return inBrowser.list(this.key("chats"));
  }

  // Each tab stays with its own chat, and a new tab opens the latest.
  get openId() {
    return inTab.text(this.key("open")) ?? this.chats[0]?.id ?? inBrowser.text(ONLY_THREAD);
  }

  set openId(id) {
    inTab.setText(this.key("open"), id);
  }

  remember(id, changes) {
    const { chats } = this;
    const chat = { id, at: Date.now(), ...chats.find((each) => each.id === id), ...changes };
    const all = [chat, ...chats.filter((each) => each.id !== id)].sort((one, other) => other.at - one.at);
    const kept = all.filter((each, place) => place < MOST_CHATS || each.isWaiting);
    inBrowser.setList(this.key("chats"), kept);
  }

  forget(id) {
    const others = this.chats.filter((each) => each.id !== id);
    inBrowser.setList(this.key("chats"), others);
  }
}
