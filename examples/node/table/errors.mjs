/** A failure that the caller can act on (A4). Anything else that a call throws is a bug. */
export class BacklogError extends Error {
  constructor(code, action, subject, recovery) {
    super(`cannot ${action}: ${subject}. ${recovery}`);
    Object.assign(this, { code, action, subject, recovery });
  }
}

/** Thrown into a call by its driver when a system call fails. */
export class Refused extends Error {}

/** Thrown into a call by its driver when Ctrl-C strikes a wait (W7). */
export class Interrupted extends Error {
  code = "interrupted";
}

export const invalid = (...words) => new BacklogError("E_INVALID_ARGS", ...words);
export const unavailable = (...words) => new BacklogError("E_TOOL_UNAVAILABLE", ...words);
export const fatal = (...words) => new BacklogError("E_STORAGE_FATAL", ...words);
