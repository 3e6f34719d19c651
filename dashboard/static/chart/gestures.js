// Tells pointing, a click and a drag apart, for a mouse and for a finger.

/** A shorter move is a shaky click. */
const LEAST_DRAG = 12;

/**
 * Places are in pixels from the element's corner.
 * @param {HTMLElement} element
 * @param {object} on
 * @param {(x: number, y: number) => boolean} on.point Gives whether that is something new.
 * @param {() => void} on.click
 * @param {(from: number, to: number | null) => void} on.drag Gets null when the drag ends.
 * @param {(from: number, to: number) => void} on.drop
 */
export function watchGestures(element, on) {
  /** @type {{ x: number, isNew: boolean } | null} */
  let press = null;
  /** @param {PointerEvent} event */
  function follow(event) {
    const box = element.getBoundingClientRect();
    const x = event.clientX - box.left;
    return { x, isNew: on.point(x, event.clientY - box.top) };
  }
  function release() {
    on.drag(0, null);
    press = null;
  }
  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    press = follow(event);
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointermove", (event) => {
    const { x } = follow(event);
    // A finger reads the values as it slides.
    if (press && event.pointerType !== "touch") on.drag(press.x, x);
  });
  element.addEventListener("pointerup", (event) => {
    const [began, { x }, isTouch] = [press, follow(event), event.pointerType === "touch"];
    release();
    if (!began) return;
    if (Math.abs(x - began.x) >= LEAST_DRAG) return isTouch || on.drop(began.x, x);
    // A finger's first tap only shows the value.
    if (!(isTouch && began.isNew)) on.click();
  });
  element.addEventListener("pointercancel", release);
}
