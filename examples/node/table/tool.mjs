// What an agent sees of the table.

/** T1 to T3: runs a command, and adds the owner's others that have finished. */
export function* exec(table, owner, scope, what, argv) {
  const verdict = yield* table.run(owner, scope, what, argv);
  const background = yield* table.harvest(owner, verdict.handle);
  return background.length > 0 ? { ...verdict, background } : verdict;
}

/** T4 */
export function* status(table, scope) {
  const oneLine = (text) => text.replace(/[\s\p{Cc}]+/gu, " ").trim();
  const members = yield* table.standing(scope);
  const entries = members.map(({ handle, what, kind }) => `${handle} ${oneLine(what)} (${kind})`);
  return `backlog: ${entries.join("; ") || "none"}`;
}
