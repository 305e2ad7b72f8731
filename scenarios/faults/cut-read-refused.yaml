name: a long stream that cannot be read to its end is reported as lost
rules: [S5, S6]
window: {polls: 1, interval_ms: 20}
result_limit: 128
programs:
  flood: [{out: {text: "x", times: 500}}]
faults:
  - {at: read, stream: out, nth: 2}
actors:
  alice:
    - run: flood
      expect: {exit_code: 0, lost: unreadable}
