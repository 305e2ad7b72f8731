import { REFUSED } from "./system.mjs";

const unknown = (why, detail) => ({ outcome: "unknown", why, detail });

/** W5: the ending that a look has found. */
export function ending(status) {
  if (status === REFUSED) return unknown("wait_refused", "The system would not say how the command ended.");
  if (status.exit_code === null) return { outcome: "signalled", detail: "A signal killed the command." };
  return { exit_code: status.exit_code };
}

export const leftTheTable = () => ({
  ...unknown("left_the_table", "The command was released or collected while this call waited."),
  stdout: "",
  stderr: "",
});

export const backgrounded = ({ handle, what }) => ({
  outcome: "backgrounded",
  handle,
  what,
  detail: "The command runs on. Do not wait for it: its result will come with a later one.",
});
