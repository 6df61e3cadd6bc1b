export const byId = (id) => document.getElementById(id);

// It throws an error with the server's own explanation, and with its `status` if it answered.
export async function request(method, path, body, headers = {}) {
  const response = await fetch(path, {
    method,
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json", ...headers },
  }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  const { detail = `The server answered ${response.status}.` } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail), { status: response.status });
}

// An event handler whose failure is shown on the page.
export const handler = (work) => async (event) => {
  event?.preventDefault();
  byId("error").textContent = "";
  try {
    await work(event);
  } catch (error) {
    byId("error").textContent = error.message;
  }
};
