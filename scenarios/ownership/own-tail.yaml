name: a call's own command follows the next result, never its own
rules: [T1, T2, T3]
profile: core
window: {polls: 0, interval_ms: 20}
programs:
  first: [{out: "one\n"}]
  second: [{out: "two\n"}]
actors:
  alice:
    - exec: first
      expect: {outcome: backgrounded, handle: bg-1, what: first, background: null}
    - sleep: 50
    - exec: second
      expect: {handle: bg-2, background: [{handle: bg-1, what: first, exit_code: 0, stdout: "one\n"}]}
finally:
  - harvest: alice
    expect: [{handle: bg-2, stdout: "two\n"}]
