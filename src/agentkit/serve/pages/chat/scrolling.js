// The conversation follows what is new, unless the visitor has scrolled up to read.

const NEAR_PIXELS = 40;

const scroller = () => document.querySelector("#scroller");
let restedAt = Infinity;

export function isFollowing() {
  const box = scroller();
  return !box || box.scrollTop > Math.min(restedAt, box.scrollHeight - box.clientHeight) - NEAR_PIXELS;
}

// To the end, but never past the first line of the latest reply.
export function showLatest() {
  const box = scroller();
  if (!box) return;
  const reply = box.querySelector(".message.agent:last-child");
  restedAt = Math.min(reply ? reply.offsetTop - 8 : Infinity, box.scrollHeight - box.clientHeight);
  box.scrollTop = Math.max(box.scrollTop, restedAt);
}

export function following(draw) {
  const [box, wasFollowing] = [scroller(), isFollowing()];
  const sizeOf = () => `${box?.scrollHeight} ${box?.clientHeight}`;
  const size = sizeOf();
  draw();
  if (box !== scroller() || (wasFollowing && size !== sizeOf())) showLatest();
}
