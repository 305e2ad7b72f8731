name: a cut result whose table closed meanwhile says that the rest is gone
rules: [S5, S6, R5]
window: {polls: 1, interval_ms: 20}
result_limit: 128
programs:
  flood: [{out: {text: "x", times: 500}}]
faults:
  - {at: read, nth: 1, stall: 50}
actors:
  alice:
    - run: flood
      expect: {exit_code: 0, lost: unreadable, stdout_path: null}
  host:
    - sleep: 10
    - close
finally:
  - scratch:
    expect: 0
