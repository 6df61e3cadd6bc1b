// What the page shows. Whoever changes it calls `redraw`.

export const state = {
  session: null, // Who is here.
  conversation: null, // The open one, once the server has said who is here.
  dialog: null,
};

let draw = () => {};

export const redraw = () => draw();
export const drawWith = (given) => (draw = given);

export function update(changes) {
  Object.assign(state, changes);
  redraw();
}
