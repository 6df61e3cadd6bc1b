// What the page shows. Whoever changes it calls `redraw`.

export const state = {
  who: undefined, // As /whoami gives it; null when nobody is signed in.
  signInProblem: "",
  list: null,
  listProblem: "",
  filterChoices: { names: [], graphs: [] },
  item: null,
  itemProblem: "",
  conversations: null,
  confirming: null,
  banner: null,
  clockOffset: 0,
};

let draw = () => {};

export const redraw = () => draw();
export const drawWith = (given) => (draw = given);

export function update(changes) {
  Object.assign(state, changes);
  redraw();
}

export function focus(selector, options) {
  document.querySelector(selector)?.focus(options);
}

// Gives a loader whose result counts only if no later call has been made.
export function latestOnly(load, take, fail) {
  let calls = 0;
  const loader = async (...args) => {
    const call = ++calls;
    loader.isBusy = true;
    try {
      const result = await load(...args);
      if (call === calls && state.who) take(result, ...args);
    } catch (error) {
      if (error.status === undefined) throw error;
      if (call === calls && state.who) fail(error);
    } finally {
      if (call === calls) loader.isBusy = false;
    }
  };
  return loader;
}
