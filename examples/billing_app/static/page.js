// Sign in, then show a customer the chat, and a reviewer the way to the inbox.

import { openChat } from "./chat.js";
import { byId, handler, request } from "./common.js";

byId("sign-in").onsubmit = handler(async ({ submitter }) => {
  await request("POST", "session", { user: submitter.value });
  location.reload();
});
byId("sign-out").onclick = handler(async () => {
  await request("DELETE", "session");
  location.reload();
});

const session = await fetch("session");
if (session.ok) {
  const { shop, login, is_staff } = await session.json();
  byId("who").textContent = `${shop} ${login}`;
  byId("sign-out").hidden = false;
  byId(is_staff ? "staff" : "chat").hidden = false;
  if (!is_staff) openChat(`${shop}/${login}`);
} else {
  byId("sign-in").hidden = false;
}
