// The table does no I/O. Each call is a generator that yields requests such as `{ seam: "lock" }`, and a driver
// resumes it with the answer, or throws `Refused` or `Interrupted` into it.
import { Refused } from "./errors.mjs";

export const REFUSED = Symbol("refused");

/** Makes a request whose failure is no exception: its answer is then `REFUSED`. */
export function* attempt(request) {
  try {
    return yield request;
  } catch (error) {
    if (error instanceof Refused) return REFUSED;
    throw error;
  }
}

export function* succeeds(request) {
  return (yield* attempt(request)) !== REFUSED;
}

/** `items.filter(test)`, for a test that makes requests. */
export function* filter(items, test) {
  const passed = [];
  for (const item of items) if (yield* test(item)) passed.push(item);
  return passed;
}
