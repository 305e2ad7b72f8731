name: a table that is poisoned while a result is being read still delivers it, and cleans up
rules: [R3, S5]
window: {polls: 1}
result_limit: 128
cases:
  - output: {text: x, times: 200}
    faults: [&slow {at: read, nth: 1, stall: 10}]
  - output: short
    faults: [*slow, {at: remove, nth: 1}]
programs:
  build: [{out: $output}]
actors:
  alice:
    - run: build
      expect: {exit_code: 0, lost: null}
  other:
    - sleep: 5
    - poison
faults: $faults
finally:
  - close
  - scratch:
    expect: 0
