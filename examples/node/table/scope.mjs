import { invalid } from "./errors.mjs";

// Empty, ending in a dot or a space (which takes in `.` and `..`), or with a forbidden character.
const BAD_SEGMENT = /^$|[. ]$|[\\:\p{Cc}]/u;

/** A1 */
export function checkScope(scope) {
  if (typeof scope !== "string" || scope.split("/").some((segment) => BAD_SEGMENT.test(segment))) {
    throw invalid("use the scope", JSON.stringify(scope), "Give segments joined by /, such as lab/room1.");
  }
}

/** A2: a test for what lies under `scope`. With no scope, everything does. */
export function under(scope) {
  if (scope == null) return () => true;
  checkScope(scope);
  return (member) => member.scope === scope || member.scope.startsWith(`${scope}/`);
}
