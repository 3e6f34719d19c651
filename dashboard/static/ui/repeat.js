// A timer for refreshing.

/**
 * Calls `work` at an interval. It rests while the tab is hidden, and catches up when it is shown.
 * @param {number} seconds
 * @param {() => void} work
 * @returns {() => void} Stops it.
 */
export function repeat(seconds, work) {
  const tick = () => document.hidden || work();
  const timer = setInterval(tick, seconds * 1000);
  document.addEventListener("visibilitychange", tick);
  return () => {
    clearInterval(timer);
    document.removeEventListener("visibilitychange", tick);
  };
}
