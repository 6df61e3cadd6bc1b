// Who is reviewing: the sign-in form, and in the demo a name of one's own choosing.

import { draftOf, dropDrafts } from "./drafts.js";
import { html, nothing } from "./lit.js";
import { loadItem, loadList } from "./loading.js";
import { call, remember, remembered, signedOut } from "./server.js";
import { state, update } from "./state.js";
import { visible } from "./values.js";

let isOwnApp = false;

export async function signIn() {
  try {
    const who = await call("whoami");
    isOwnApp = "demo" in who;
    if (!who.reviewer)
      return signedOut(
        remembered("token")
          ? "That is not a reviewer's token."
          : isOwnApp
            ? ""
            : "You are signed in, but not as a reviewer.",
      );
    if (state.item && who.reviewer !== state.who.reviewer) draftOf(state.item.id).problem = null;
    update({ who, signInProblem: "" });
  } catch (error) {
    if (error.status === 400) remember("name", "");
    if (error.status === 401 || error.status === 403)
      return signedOut(remembered("token") ? error.message : "");
    return update(state.who ? { banner: { text: error.message } } : { signInProblem: error.message });
  }
  await Promise.all([loadList(), loadItem()]);
}

function submitted(event) {
  event.preventDefault();
  for (const [key, value] of new FormData(event.target)) remember(key, value.trim());
  // A header holds nothing else, so such a token would fail as if the server were away.
  if (/[^!-~]/.test(remembered("token")))
    return signedOut("A token has no spaces, and only ASCII characters.");
  return signIn();
}

export function signInView() {
  return html`<form class="panel fields sign-in" @submit=${submitted}>
    <h2>Sign in</h2>
    ${isOwnApp ? nothing : html`<p class="muted">Sign in to the app as a reviewer, and then reload this page. Or use a token.</p>`}
    <label
      >Reviewer token <input id="token" name="token" type="password" autocomplete="off" required
    /></label>
    <p class="error" role="alert">${state.signInProblem}</p>
    <button class="primary">Sign in</button>
  </form>`;
}

export function whoView() {
  const { who } = state;
  if (who?.demo) {
    return html`<form
      class="demo"
      aria-label="Who you are in the demo"
      @submit=${submitted}
      @change=${({ target }) => target.form.requestSubmit()}
    >
      <label
        >You are
        <input name="name" maxlength="100" autocomplete="off" placeholder="demo" .value=${remembered("name")}
      /></label>
      <label
        >Roles <input name="roles" maxlength="200" autocomplete="off" .value=${remembered("roles")}
      /></label>
      <button>Switch</button>
    </form>`;
  }
  const signOut = () => {
    dropDrafts();
    signedOut("");
  };
  return html`<span class="muted">${visible(who?.reviewer)}</span>
    ${who && remembered("token") ? html`<button type="button" @click=${signOut}>Sign out</button>` : nothing}`;
}
