name: a harvest takes only its owner's results, in id order
rules: [O2, O3, A3]
profile: core
window: {polls: 1, interval_ms: 20}
programs:
  slow: [{sleep: 150}, {out: "slow\n"}]
  secret: [{sleep: 90}, {out: "secret\n"}]
  fast: [{sleep: 50}, {err: "fast\n"}, {exit: 1}]
actors:
  alice:
    - run: slow
    - run: secret
      owner: bob
    - run: fast
      scope: elsewhere
    - sleep: 200
    - harvest: alice
      expect:
        - {handle: bg-1, what: slow, exit_code: 0, stdout: "slow\n", stderr: ""}
        - {handle: bg-3, what: fast, exit_code: 1, stdout: "", stderr: "fast\n"}
    - harvest: bob
      expect: [{handle: bg-2, stdout: "secret\n"}]
