name: a refused look gives an unknown ending, and the process is killed
rules: [W5]
window: {polls: 2, interval_ms: 20}
cases:
  - {nth: 2, verdict: {why: wait_refused, exit_code: null, stdout: "up\n"}, later: []}
  - {nth: 3, verdict: {outcome: backgrounded}, later: [{why: wait_refused, stdout: "up\n"}]}
programs:
  server: [{out: "up\n"}, hang]
faults:
  - {at: poll, nth: $nth}
actors:
  alice:
    - run: server
      expect: $verdict
    - harvest: alice
      expect: $later
finally:
  - alive: server
    expect: 0
  - standing: /
    expect: []
